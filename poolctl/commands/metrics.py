"""`poolctl metrics`: print Prometheus metrics once, or serve them."""

import math
import os
import re
import signal
from importlib.resources import files
from typing import Annotated

import typer
from prometheus_client import CollectorRegistry, generate_latest, start_http_server

from capacity import scheduling
from capacity.errors import Unavailable, UserError
from poolctl import options
from poolctl.commands.why import Kubeconfig
from poolctl.markup import note
from poolctl.metrics.exporter import Exporter
from poolctl.target import ClusterName, Target
from poolctl.templates import filled
from pools.spec import StackSpec

LOOPBACK = "127.0.0.1"


def command(
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Serve on PORT or :PORT of loopback, or on HOST:PORT."
        ),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(metavar="EUR", help="For a month.  [default: guardrails.budget.peakMonthly]"),
    ] = None,
    alerts: Annotated[bool, typer.Option("--alerts", help="Print the alert rules.")] = False,
    manifest: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="Print a manifest that runs this in the cluster."),
    ] = None,
    kubeconfig: Kubeconfig = None,
    cluster: ClusterName = None,
    stack: options.Stack = None,
    config: options.Config = None,
) -> None:
    """Print Prometheus metrics of pools, pods and cost, or serve them."""
    if alerts + (listen is not None) + (manifest is not None) > 1:
        raise UserError("--listen, --alerts and --manifest each do another job. Give only one.")
    if budget is not None and not 0 <= budget < math.inf:
        raise UserError(f"--budget {budget:g} must be an amount of euros, such as 2000.")
    if alerts:
        print((files("poolctl") / "metrics/alerts.yaml").read_text(encoding="utf-8"), end="")
        return
    address = None if listen is None else _address(listen)
    target = Target.of(stack, config, cluster)
    if budget is None and target.stack:
        budget = target.stack.guardrails.budget.peak_monthly
    if manifest is not None:
        print(_manifest(manifest, target.stack, budget), end="")
        return
    registry = CollectorRegistry()
    registry.register(exporter := Exporter(target, kubeconfig, budget))
    if address:
        _serve(registry, *address)
        exporter.keep_reading()
    pools_failure, failure = (part.exception() for part in exporter.reading)
    print(generate_latest(registry).decode(), end="")
    if isinstance(failure, Unavailable) and not pools_failure:
        note(f"warning: Pods were not read. {failure}")
    elif failure:
        raise failure


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(?:\[([\da-fA-F:]+)\]|([\w.-]*)):)?(\d{1,5})", text.strip(), re.ASCII)
    if not match or int(match[3]) > 65535:
        raise UserError(f"--listen {text!r} must be a port such as 9464, or such as 0.0.0.0:9464.")
    return match[1] or match[2] or LOOPBACK, int(match[3])


def _serve(registry: CollectorRegistry, host: str, port: int) -> None:
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "that is no host's name")
        raise UserError(f"Cannot listen on {host}:{port}: {cause}. Change --listen.") from None
    # The first process of a container is deaf to a signal that it does not handle. Python would
    # drop the exception of `sys.exit` if the signal came in a finalizer.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    shown = f"[{host}]" if ":" in host else host
    note(f"Serving metrics at http://{shown}:{server.server_port}/metrics")


def _manifest(image: str, stack: StackSpec | None, budget: float | None) -> str:
    """The pod has no stack file, so what it needs of one goes into its arguments."""
    if not stack:
        raise UserError(
            "--manifest takes the cluster and its platform pool from the stack file. "
            "Run it in the project, without --cluster."
        )
    if not re.fullmatch(r"\w[\w./:@-]*", image, re.ASCII):
        raise UserError(f"--manifest {image!r} must name an image, such as example.com/poolctl:1.")
    pools = stack.enabled_pools
    name = min(pools, key=lambda name: (not pools[name].min_nodes, not pools[name].is_platform))
    arguments = [f"--cluster={stack.cluster.import_id or stack.cluster.name}"]
    return filled(
        "metrics/manifest.yaml",
        image=image,
        arguments=arguments + ([] if budget is None else [f"--budget={budget}"]),
        selector=scheduling.node_selector(name),
        tolerations=scheduling.tolerations(pools[name].node_taints),
    )
