"""The options that several commands share, and what they stand for."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from capacity.account import Account
from capacity.errors import UserError
from capacity.snapshot import Snapshot
from policies.findings import Finding
from pools.spec.stack_file import StackFile, find_stack_file

DEFAULT_STACK = "production"

Stack = Annotated[
    str | None,
    typer.Option("--stack", metavar="NAME", help="Read Pulumi.NAME.yaml.  [default: production]"),
]
Config = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Read this stack file instead.")
]
AccountFile = Annotated[
    Path | None,
    typer.Option(
        "--account", metavar="FILE", help="Use a snapshot by `poolctl account`, not the API."
    ),
]
Format = Annotated[
    Literal["text", "json"], typer.Option("--format", help="How to print the result.")
]


def today() -> date:
    return datetime.now(UTC).date()


def stacks_in(folder: Path) -> dict[str, Path]:
    """The stack files, by their stacks' names."""
    files = sorted(folder.glob("Pulumi.*.yaml"))
    return {file.stem.removeprefix("Pulumi."): file for file in files}


def stack_file(stack: str | None, config: Path | None) -> StackFile:
    if stack and config:
        raise UserError("--stack and --config each name a stack file. Give only one.")
    path = config or find_stack_file(stack or DEFAULT_STACK)
    if not config and not path.exists():
        fix = "Go to a project, start one with `poolctl init DIR`, or give --config FILE"
        if others := stacks_in(path.parent):
            fix = f"Use --stack with one of {', '.join(others)}"
        raise UserError(f"There is no stack file {path}. {fix}.")
    return StackFile(path)


def optional_stack_file(stack: str | None, config: Path | None) -> StackFile | None:
    """None where the user named none and the default one is absent."""
    return (
        stack_file(stack, config)
        if stack or config or find_stack_file(DEFAULT_STACK).exists()
        else None
    )


def open_account(snapshot: Path | None, file: StackFile | None) -> Account:
    if snapshot:
        return Snapshot.read(snapshot)
    from capacity.live import LiveAccount  # The SDK takes longer to load than a check takes to run.

    return LiveAccount(file.provider_config if file else None)


def too_old(account: Account, max_age_days: int) -> Finding | None:
    age = (today() - account.taken_at.date()).days
    if -1 <= age <= max_age_days or not isinstance(account, Snapshot):
        return None
    fault = "is dated in the future"
    if age > 0:
        fault = f"is {age} days old, and guardrails.accountMaxAge is {max_age_days}"
    return Finding(
        "unchecked",
        "The snapshot cannot be trusted to show today's quota, stock and nodes.",
        detail=f"The data in {account.origin} {fault}.",
        fixes="write a new one with `poolctl account`",
        rule="account-age",
        path=("guardrails", "accountMaxAge"),
    )
