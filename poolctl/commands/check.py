"""`poolctl check`: run the rules on a stack file, without the engine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from capacity.account import Account
from capacity.errors import BadFile, UserError
from policies.findings import Finding
from policies.settings.validation import InvalidSettings
from poolctl import options
from poolctl.check.other_stacks import same_cluster
from poolctl.check.result import CheckResult, annotation
from poolctl.markup import Screen, markdown_text, print_json
from pools.checks.preflight import Outcome, check_stack_and_pods
from pools.spec import StackSpec
from pools.spec.stack_file import StackFile

Format = Literal["text", "json", "github", "markdown"]


def command(
    stack: options.Stack = None,
    config: options.Config = None,
    account: options.AccountFile = None,
    manifests: Annotated[
        list[Path] | None,
        typer.Option(
            "--manifests",
            "-f",
            metavar="PATH",
            help="Also place these pods: a file, a folder, or - for standard input.",
        ),
    ] = None,
    format: Annotated[
        Format, typer.Option(help="github annotates the file and writes the job's summary.")
    ] = "text",
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The stack file before the edit: report the nodes of pools removed since, "
            "and in github and markdown the change in cost.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on warnings too, unless the edit asks for them.")
    ] = False,
) -> None:
    """Run every rule on a stack file, and see whether pods would run."""
    file = options.stack_file(stack, config)
    earlier, unread = _earlier_stack(against)
    with _annotating_errors(file) if format == "github" else nullcontext():
        spec = file.spec
        data = options.open_account(account, file)
        outcome = check_stack_and_pods(
            spec,
            data,
            options.today(),
            folder=file.path.parent,
            paths=manifests or (),
            earlier=earlier,
        )
    stale = options.too_old(data, spec.guardrails.account_max_age)
    result = CheckResult(
        file,
        [*same_cluster(file), *outcome.findings, *filter(None, [unread, stale])],
        data.source,
        strict,
        outcome.placements,
        names_manifests=bool(manifests or spec.guardrails.manifests),
    )
    if format == "text":
        result.show(Screen())
    elif format == "json":
        print_json(result.document())
    else:
        cost = _cost(spec, earlier, data, outcome)
        summary = f"{result.markdown()}\n\n### Cost a month\n\n{cost}\n"
        if format == "github":
            print(*result.annotations(), *result.ending(), sep="\n")
        _write_summary(
            summary, os.environ.get("GITHUB_STEP_SUMMARY") if format == "github" else None
        )
    raise typer.Exit(result.exit_code)


def _earlier_stack(path: Path | None) -> tuple[StackSpec | None, Finding | None]:
    """A fault in it fails no check: this pull request may be the one that fixes it."""
    try:
        return StackFile(path).spec if path else None, None
    except UserError as error:
        return None, Finding(
            "warn",
            "The change is not known, so a pool removed since --against would go unreported.",
            detail=[line.strip() for line in str(error).splitlines()],
            fixes=["give --against the stack file from before the edit", "leave --against out"],
            rule="earlier-file",
            intended=True,
        )


@contextmanager
def _annotating_errors(file: StackFile) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        print(annotation("error", (error.file, error.line), "manifest", [error.problem]))
        raise
    except InvalidSettings as error:
        for each in error.errors:
            place = (str(file.path), file.line_of(each.path))
            print(annotation("error", place, "stack file", [str(each)]))
        raise


def _cost(spec: StackSpec, earlier: StackSpec | None, account: Account, outcome: Outcome) -> str:
    """The same pods count on both sides, so that the change is that of the pools."""
    from poolctl.cost import estimate, report  # Only a pull request needs them.

    try:
        now = estimate.costs_of(spec, account, outcome.manifests)
    except UserError as error:
        return markdown_text(f"Not known. {error}")
    try:
        before = estimate.costs_of(earlier, account, outcome.manifests) if earlier else None
        return report.markdown(now, before)
    except UserError as error:
        return f"{report.markdown(now)}\n\n{markdown_text(f'The change is not known. {error}')}"


def _write_summary(summary: str, job_summary: str | None) -> None:
    if not job_summary:
        print(summary, end="")
        return
    try:
        with Path(job_summary).open("a", encoding="utf-8") as file:
            file.write(summary)
    except OSError as error:
        raise UserError(
            f"Cannot write {job_summary}: {error.strerror}. Check GITHUB_STEP_SUMMARY."
        ) from None
