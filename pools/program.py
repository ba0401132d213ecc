"""The Pulumi program: read the stack config, run the rules, and only then declare anything."""

from pathlib import Path

import pulumi

from capacity.background import start
from capacity.errors import UserError
from capacity.startup import collect_garbage_seldom
from capacity.text import printable
from policies import stack_config
from pools.spec import StackSpec
from pools.stack_file import StackFile
from pools.state import import_only_once, read_owned
from pools.unread_inputs import hold_unread_inputs


def main() -> None:
    collect_garbage_seldom()
    try:
        # The engine hands over what is under `config:` and says nothing of the rest.
        if (file := Path(f"Pulumi.{pulumi.get_stack()}.yaml")).is_file():
            StackFile(file).refuse_misplaced_sections()
        _run(StackSpec.from_sections(stack_config.sections()))
    except UserError as error:
        # Never log and return: the engine reads a clean exit as "delete the rest".
        raise pulumi.RunError("\n".join(map(printable, str(error).split("\n")))) from None


def _run(stack: StackSpec) -> None:
    """Each SDK is imported where it is first needed. The provider's loads while the API answers."""
    from capacity.live import LiveAccount
    from pools import guard

    account, owned = LiveAccount(stack_config.namespace("scaleway")), read_owned()
    findings = start(lambda: guard.examine(stack, account, owned))
    from pools.resources import declare

    guard.enforce(findings.result(), stack, account.source)
    import_only_once(owned)
    hold_unread_inputs(stack, account, owned)
    for name, value in declare(stack, account, owned).items():
        pulumi.export(name, value)
