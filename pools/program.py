"""The Pulumi program: read the stack config, hand it to `Kapsule`, and export its outputs."""

import os
from pathlib import Path

import pulumi

from capacity.account import Account
from policies.settings import stack_config
from pools.components.stack import CLUSTER_NAME
from pools.guard.run import current_run
from pools.kapsule import Kapsule
from pools.spec import StackSpec
from pools.spec.stack_file import StackFile, load_yaml
from pools.state import runtime


def main(*, config: str | os.PathLike[str] | None = None, account: Account | None = None) -> None:
    """Check the stack, and declare it. A refusal raises `pulumi.RunError`.

    The arguments are for tests. `config` is a stack file to read in place of the config that Pulumi
    hands over, and `account` gives the account data in place of the API.
    """
    run = current_run()
    with run.refusing_errors():
        file = Path(config) if config else _stack_file()
        stack = StackFile(file).spec if config else _read_config(file)
    run.folder = file.parent
    for name, value in Kapsule(CLUSTER_NAME, stack, account=account).outputs.items():
        pulumi.export(name, value)


def _read_config(file: Path) -> StackSpec:
    if file.is_file():
        StackFile(file).refuse_misreadings()
    return StackSpec.from_sections(stack_config.sections())


def _stack_file() -> Path:
    """Where Pulumi keeps it.

    With `main:` in Pulumi.yaml, the program runs in a folder below the project's.
    """
    name = f"Pulumi.{pulumi.get_stack()}.yaml"
    folders = [Path.cwd(), *Path.cwd().parents] if runtime.is_started_by_the_cli() else []
    for folder in folders:
        if (project := folder / "Pulumi.yaml").is_file():
            return Path(
                os.path.relpath(folder), str(load_yaml(project).get("stackConfigDir") or ""), name
            )
    return Path(name)
