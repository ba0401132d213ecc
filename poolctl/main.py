"""The entry points: pick the command, run it, and turn known failures into one message and exit 2."""

import atexit
import errno
import gc
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from capacity.errors import UserError
from capacity.text import printable
from poolctl.streams import guarded_streams

# What `poolctl -h` lists. Each command is a module of `poolctl.commands`.
OVERVIEW = {
    "To start": {
        "init": "Write a new project, or add a stack to one.",
        "adopt": "Print a stack file for a cluster that runs already.",
        "sandbox": "Run Pulumi or any command with no Scaleway account.",
        "packs": "Write the two policy packs, for any Pulumi program.",
    },
    "Before a change": {
        "check": "Run every rule on a stack file, and see whether pods would run.",
        "cost": "Show the cost of an idle and a peak month.",
        "account": "Print a snapshot of the account, for checks with no credentials.",
    },
    "Before a job": {
        "gpus": "Show GPU stock, quota and prices, and the pool to use now.",
        "fit": "Name the cheapest pool that can run a job now.",
    },
    "While the cluster runs": {
        "why": "Say why a pod is Pending, or why a node is still up.",
        "doctor": "Find and fix what keeps pools from scaling.",
        "verify": "Start a pod on each pool, to prove that it really starts.",
        "metrics": "Print or serve Prometheus metrics, with alert rules.",
    },
}
COMMANDS = tuple(name for group in OVERVIEW.values() for name in group)
# Only these log under --verbose. A library's debug log could hold a request's headers, and so the
# secret key.
OUR_LOGGERS = ("capacity", "policies", "pools", "poolctl")


def main() -> None:
    _run(sys.argv[1:])


def check_gpu_availability() -> None:
    arguments = sys.argv[1:]
    _run(arguments if arguments == ["--version"] else ["gpus", *arguments])


def _run(arguments: list[str]) -> None:
    # Collecting garbage while modules load, and again on exit, is a fifth of a short run. `check`
    # also keeps all that it reads, whereas a command that polls has old sockets to let go of.
    gc.set_threshold(1_000_000 if arguments[:1] == ["check"] else 100_000)
    atexit.register(gc.freeze)
    try:
        with guarded_streams():
            _command_line(arguments)(arguments, prog_name="poolctl")
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        fix = (
            " Free some space, and run it again."
            if error.errno in (errno.ENOSPC, errno.EDQUOT)
            else ""
        )
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}.{fix}")


def _fail(message: str) -> NoReturn:
    print("error: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)


def _print_version(asked: bool) -> None:
    if asked:
        print("poolctl", import_module("importlib.metadata").version("kapsule-pools"))
        raise typer.Exit


def _start_logging(asked: bool) -> None:
    if asked:
        import logging

        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))
        for logger in map(logging.getLogger, OUR_LOGGERS):
            logger.handlers = [handler]
            logger.setLevel(logging.DEBUG)


VERSION = typer.Option(
    "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
)
VERBOSE = typer.Option(
    "--verbose",
    callback=_start_logging,
    expose_value=False,
    help="Log each API call to standard error.",
)


def _options(
    version: Annotated[bool, VERSION] = False, verbose: Annotated[bool, VERBOSE] = False
) -> None:
    """Check and operate GPU and CPU pools on Scaleway Kapsule."""


class _Overview(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, group in OVERVIEW.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), line) for name, line in group.items()])


def _command_line(arguments: list[str]) -> Any:
    application = typer.Typer(
        cls=_Overview,
        callback=_options,
        epilog="`poolctl COMMAND -h` gives a command's options.",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    # Loading every command would cost more than running most of them. Only a typo's hint needs all.
    asked = [argument for argument in arguments if not argument.startswith("-")][:1]
    for name in asked if set(asked) <= set(COMMANDS) else COMMANDS:
        command = import_module(f"poolctl.commands.{name}").command
        if isinstance(command, typer.Typer):
            application.add_typer(command, name=name)
        else:
            application.command(name)(command)

    group = typer.main.get_group(application)
    for command in group.commands.values():
        # --verbose may come before the command's name or after it.
        command.params += [option for option in group.params if option.name == "verbose"]
    return group
