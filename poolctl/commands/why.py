"""`poolctl why`: why a pod is Pending, or a node is still up."""

from pathlib import Path
from typing import Annotated

import typer

from capacity.errors import UserError
from capacity.text import counted
from poolctl import options
from poolctl.markup import Screen, print_json
from poolctl.target import ClusterName, Target, trusted_account
from poolctl.why.report import Report, read_states, read_view

Kubeconfig = Annotated[
    Path | None,
    typer.Option("--kubeconfig", metavar="FILE", help="Use this one, not the one from Scaleway."),
]


def command(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="A pod, a workload, a node or a pool.  [default: all]"),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", metavar="NAMESPACE", help="Only its pods.  [default: all]"
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    cluster: ClusterName = None,
    stack: options.Stack = None,
    config: options.Config = None,
    account: options.AccountFile = None,
    format: options.Format = "text",
) -> None:
    """Say why a pod is Pending, or why a node is still up."""
    if "" in (name, namespace):  # An unset variable in CI must not read as "all is well".
        raise UserError("NAME or --namespace is empty. Give a name, or leave it out.")
    target = Target.of(stack, config, cluster)
    source = trusted_account(account, target.file)
    live = target.find(source)
    report = Report.of(
        read_view(source, live, read_states(source, live), target.stack, kubeconfig),
        name,
        namespace,
    )
    waiting = sum(answer.level != "starts" for answer in report.pods.values())
    if format == "json":
        print_json(report.document())
    else:
        screen = Screen()
        report.show_pods(screen)
        report.show_nodes(screen)
        if name and not report.pods and not report.nodes:
            screen.line(f"Pool {name} has no node.")
        if not name:
            pods = (
                f"{counted(len(report.pods), 'pod')} "
                f"waiting{f' in {namespace}' if namespace else ''}"
            )
            stuck = f", of which {waiting:,} will not start as things stand" if waiting else ""
            nodes = counted(len(report.nodes), "burst node")
            screen.line((f"Cluster {live.name} has {nodes} up and {pods}{stuck}.", "bold"))
    raise typer.Exit(1 if waiting else 0)
