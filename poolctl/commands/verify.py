"""`poolctl verify`: start a pod on each pool, and compare its node with what was assumed."""

import gc
import math
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from capacity.durations import parse_seconds
from capacity.errors import Unavailable, UserError
from capacity.text import printable
from poolctl import options
from poolctl.commands.why import Kubeconfig
from poolctl.markup import Screen, note, print_json
from poolctl.sandbox.autoscaler import AUTOSCALER_VARIABLE
from poolctl.sandbox.folder import FOLDER_VARIABLE
from poolctl.target import ClusterName, Target
from poolctl.verify import report
from poolctl.verify.probes import LABEL, Launcher
from poolctl.verify.trials import FAILED, SKIPPED, Trial, advance, plan
from poolctl.why.kube import Access
from poolctl.why.report import read_states, read_view
from poolctl.why.view import View
from pools.components.in_cluster.warm import IMAGE

POLL_SECONDS = 3
MARGIN_SECONDS = 15  # by which a Job outlives the timeout, so that the last poll finds its pod
EXIT_CODES = {"interrupted": 130, "unavailable": 2}


def command(
    pools: Annotated[
        list[str] | None, typer.Argument(metavar="POOL", help="[default: all]")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before spending.")] = False,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long a pod may take to start.")
    ] = "15m",
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAMESPACE", help="Where the pods run.")
    ] = "default",
    image: Annotated[
        str, typer.Option("--image", metavar="IMAGE", help="One that runs until it is stopped.")
    ] = IMAGE,
    kubeconfig: Kubeconfig = None,
    cluster: ClusterName = None,
    stack: options.Stack = None,
    config: options.Config = None,
    format: options.Format = "text",
) -> None:
    """Start a pod on each pool, and compare its node with what was assumed. This costs money."""
    seconds = math.ceil(parse_seconds(timeout) or 0)
    if not 0 < seconds <= 24 * 3600:
        raise UserError(f"--timeout {timeout} must be a duration such as 90s or 15m, up to 24h.")
    if not namespace.strip():
        raise UserError("--namespace is empty. Give a name, or leave the option out.")
    target, node_names = Target.of(stack, config, cluster), set[str]()

    def look() -> View:
        live = target.find(account := options.open_account(None, target.file))
        view = read_view(account, live, read_states(account, live), target.stack, kubeconfig)
        node_names.update((x.name for x in account.nodes(live)), (x.name for x in view.machines))
        return view

    view, is_simulated = look(), FOLDER_VARIABLE in os.environ
    trials = plan(view, pools or [], namespace, image=image, seconds=seconds + MARGIN_SECONDS)
    for trial in trials if is_simulated and AUTOSCALER_VARIABLE not in os.environ else ():
        if trial.is_open and trial.wakes:
            fix = f"run `poolctl sandbox scale {trial.name} 1` first, or use --autoscaler"
            trial.fail(SKIPPED, "sandbox", "This sandbox runs no autoscaler to wake it.", fix)
    report.show_plan(trials, view.cluster, seconds + MARGIN_SECONDS)
    if not yes and not sys.stdin.isatty():
        raise UserError("There is no terminal to ask on, so nothing was started. Add --yes.")
    if tried := [trial for trial in trials if trial.is_open]:
        launcher = Launcher(Access.to(view.cluster, view.account, kubeconfig))
        launcher.launch([trial.probe for trial in tried if trial.probe], dry_run=True)
        if not yes:
            print("Start the pods? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                note("Nothing was started.")
                raise typer.Exit(1)
        _run(tried, launcher, look, seconds)
    notes = list(report.notes([x.name for x in tried if x.wakes], view.cluster, is_simulated))
    if format == "json":
        about = {"kubernetes": view.cluster.version, "simulated": is_simulated, "notes": notes}
        print_json(report.document(trials, node_names, **about))
    else:
        report.show(trials, screen := Screen())
        screen.paragraph(" ".join(notes))
    raise typer.Exit(max(EXIT_CODES.get(x.failure.rule, 1) if x.failure else 0 for x in trials))


def _run(
    trials: Sequence[Trial], launcher: Launcher, look: Callable[[], View], seconds: int
) -> None:
    """A signal is only noted, so that it cuts no write short, and nothing is left behind."""
    signals, deadline = list[int](), time.monotonic() + seconds
    with ExitStack() as exits:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(number, lambda received, _: signals.append(received))
            exits.callback(signal.signal, number, before)
        status = exits.enter_context(Console(stderr=True).status("Creating the pods"))
        exits.callback(_remove, trials, launcher)
        launcher.launch([trial.probe for trial in trials if trial.probe])
        while not signals and (waiting := [trial for trial in trials if trial.is_open]):
            is_late = time.monotonic() >= deadline
            try:
                advance(waiting, look(), is_late)
            except Unavailable as error:  # A short outage does not end what is paid for.
                for trial in waiting if is_late else ():
                    trial.fail("could not be seen", "unavailable", str(error), "run this again")
            _remove([trial for trial in waiting if not trial.is_open], launcher)
            lines = [printable(f"{trial.name}: {trial.progress}") for trial in trials]
            status.update(Text("\n".join(["Ctrl-C removes the pods.", *lines])))
            gc.collect()  # poolctl collects rarely, and an old look holds sockets.
            time.sleep(POLL_SECONDS if not signals and any(x.is_open for x in trials) else 0)
    for trial in (trial for trial in trials if trial.is_open):
        trial.fail(FAILED, "interrupted", "The run was stopped.", "run this again")


def _remove(trials: Sequence[Trial], launcher: Launcher) -> None:
    try:
        launcher.remove([trial.probe for trial in trials if trial.probe])
    except UserError as error:
        note(f"warning: A pod may be left until its deadline. {error}")
        note(f"To remove it now: kubectl delete jobs,priorityclasses -A -l {LABEL}")
