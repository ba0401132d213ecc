"""`poolctl cost`: the idle and peak month of each pool, against the budget."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from capacity.errors import Unavailable
from policies.findings import Finding
from poolctl import options
from poolctl.cost import report
from poolctl.cost.estimate import costs_of
from poolctl.markup import Screen, markdown_text, print_json
from poolctl.target import trusted_account
from pools.spec.stack_file import StackFile

if TYPE_CHECKING:
    from capacity.manifests.objects import Manifest


def command(
    against: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Give the change from this stack file.")
    ] = None,
    manifests: Annotated[
        list[Path] | None,
        typer.Option(
            "--manifests",
            "-f",
            metavar="PATH",
            help="Also count these always-on pods: a file, a folder, or - for standard input.",
        ),
    ] = None,
    stack: options.Stack = None,
    config: options.Config = None,
    account: options.AccountFile = None,
    format: Annotated[
        Literal["text", "markdown", "json"], typer.Option(help="How to print the result.")
    ] = "text",
) -> None:
    """Show what each pool costs in an idle month and at peak, against the budget."""
    file = options.stack_file(stack, config)
    other = StackFile(against).spec if against else None
    data = trusted_account(account, file)
    pods: list[Manifest] = []
    unread: list[Finding] = []
    if manifests or file.spec.guardrails.manifests:
        from pools.checks.manifests import read_manifests

        pods, unread = read_manifests(file.spec, file.path.parent, manifests or ())
    if other:
        data.prefetch(partial(costs_of, other, data))
    costs = costs_of(file.spec, data, pods)
    costs = replace(costs, uncounted=[*costs.uncounted, *(each.explanation for each in unread)])
    # The same pods count on both sides, so that the change is that of the pools.
    before = costs_of(other, data, pods) if other else None
    if format == "json":
        print_json(report.document(costs, before) | {"source": data.source})
    elif format == "markdown":
        print(f"{report.markdown(costs, before)} Account data: {markdown_text(data.source)}.")
    else:
        report.show(costs, before, screen := Screen())
        screen.line((f"Account data: {data.source}.", "dim"))
    if report.left_out(costs, before):
        raise Unavailable(
            "The totals leave out a pool that has no price. "
            "`poolctl check` says what is wrong with it."
        )
    if manifests and costs.uncounted:
        raise Unavailable("The idle month leaves out pods that could not be read or placed.")
