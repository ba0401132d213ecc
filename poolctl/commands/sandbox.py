"""`poolctl sandbox`: the real Pulumi, or any command, against a local Scaleway API."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from capacity.errors import UserError
from capacity.text import printable
from poolctl.sandbox import Sandbox
from poolctl.sandbox.folder import FOLDER_VARIABLE

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Stack = Annotated[
    str | None, typer.Option("--stack", metavar="NAME", help="The stack.  [default: production]")
]
Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "--config-file",
        metavar="FILE",
        help="A stack file other than Pulumi.NAME.yaml.",
    ),
]
Type = Annotated[str, typer.Argument(metavar="TYPE", help="An Instance type, such as H100-1-80G.")]
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@command.callback()
def options(
    context: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="D", help="Where to keep its state.  [default: .sandbox]"),
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option(
            metavar="S", help="The account to start from: default, quota-jam, or a YAML file."
        ),
    ] = None,
    account: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Start from a snapshot by `poolctl account`."),
    ] = None,
    real_plugins: Annotated[
        bool, typer.Option("--real-plugins", help="Use the real providers.")
    ] = False,
    autoscaler: Annotated[
        bool, typer.Option("--autoscaler", help="Also run the real cluster-autoscaler from PATH.")
    ] = False,
    stack: Stack = None,
    config: Config = None,
) -> None:
    """Run Pulumi, or any command, against a local Scaleway API. It needs no account and touches none."""
    here = Path.cwd()
    # Like Pulumi, which would otherwise find the real project from one of its subfolders.
    project = next(
        (each for each in (here, *here.parents) if (each / "Pulumi.yaml").exists()), here
    )
    # In a sandbox's own shell, `scale`, `stock` and `quota` change that sandbox.
    enclosing = (
        os.environ.get(FOLDER_VARIABLE)
        if context.invoked_subcommand in ("scale", "stock", "quota")
        else None
    )
    context.obj = {
        "folder": folder or Path(enclosing or project / ".sandbox"),
        "project": project,
        "stack": stack or "production",
        "config": config,
        "scenario": scenario,
        "account": account,
        "real_plugins": real_plugins,
        "autoscaler": autoscaler,
    }


@command.command("destroy", context_settings=PASS_THROUGH, help="Run `pulumi destroy`.")
@command.command(
    "up", context_settings=PASS_THROUGH, help="Run `pulumi up` with both policy packs."
)
@command.command(
    "preview", context_settings=PASS_THROUGH, help="Run `pulumi preview` with both policy packs."
)
def pulumi(context: typer.Context, stack: Stack = None, config: Config = None) -> NoReturn:
    verb, settings = str(context.info_name), context.obj
    settings |= {"stack": stack or settings["stack"], "config": config or settings["config"]}
    sandbox = _sandbox(settings)
    sandbox.require_stack_file()
    with sandbox:
        _say_what_is_real(sandbox, settings["real_plugins"])
        confirmed = [] if verb == "preview" else ["--yes"]
        packs = [] if verb == "destroy" else sandbox.pack_arguments()
        words = ["pulumi", verb, "--non-interactive", *confirmed, *packs, *context.args]
        run_pulumi = partial(_run, sandbox, words, relay=not sys.stdout.isatty())
        code = sandbox.up(run_pulumi) if verb == "up" else run_pulumi()
    raise typer.Exit(1 if code else 0)


@command.command(context_settings={**PASS_THROUGH, "allow_interspersed_args": False})
def run(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="-- CMD...")],
    stack: Stack = None,
    config: Config = None,
) -> NoReturn:
    """Run any command with the sandbox's environment.

    It runs in the sandbox's copy of the project.
    """
    settings = context.obj
    settings |= {"stack": stack or settings["stack"], "config": config or settings["config"]}
    needs_kubernetes = settings["autoscaler"] or _may_call_kubernetes(words)
    with _sandbox({**settings, "control_plane": needs_kubernetes, "runs_pods": True}) as sandbox:
        if needs_kubernetes:
            _say_what_is_real(sandbox, settings["real_plugins"])
        else:
            print("Sandbox: the Scaleway account is simulated.", file=sys.stderr)
        code = _run(sandbox, words)
    raise typer.Exit(code if code >= 0 else 128 - code)


@command.command()
def scale(
    context: typer.Context,
    pool: Annotated[str, typer.Argument(metavar="POOL", help="The pool's name.")],
    size: Annotated[int, typer.Argument(metavar="N", min=0, help="Its number of nodes.")],
) -> None:
    """Resize a pool, as the autoscaler would. New nodes fail on quota and stock."""
    _change_account(context, pool=pool, size=size)


@command.command()
def stock(
    context: typer.Context,
    type: Type,
    state: Annotated[str, typer.Argument(metavar="STATE", help="available, scarce or shortage.")],
) -> None:
    """Set a type's stock in every zone. Running nodes stay."""
    if state.lower() not in ("available", "scarce", "shortage"):
        raise UserError(f"{state!r} is not a state of stock. Use available, scarce or shortage.")
    _change_account(context, type=type, value=state.lower())


@command.command()
def quota(
    context: typer.Context,
    type: Type,
    limit: Annotated[
        str, typer.Argument(metavar="N", help="A number of Instances, or `unlimited`.")
    ],
) -> None:
    """Set a type's quota in every zone. Running nodes stay."""
    if limit != "unlimited" and not re.fullmatch(r"[0-9]{1,9}", limit):
        raise UserError(f"{limit!r} is not a quota. Use a whole number from 0, or `unlimited`.")
    _change_account(context, type=type, value=limit if limit == "unlimited" else int(limit))


def _change_account(context: typer.Context, **fields: object) -> None:
    message = Sandbox(**context.obj).change_account(str(context.info_name), **fields)
    print("\n".join(map(printable, message.split("\n"))))


def _may_call_kubernetes(words: list[str]) -> bool:
    """Most of poolctl's commands never do, so they need not install a control plane and wait for it."""
    is_ours = Path(words[0]).name in ("poolctl", "check-gpu-availability")
    return not is_ours or bool({"why", "doctor", "verify", "metrics"}.intersection(words))


def _sandbox(settings: dict[str, Any]) -> Sandbox:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    return Sandbox(**settings)


def _say_what_is_real(sandbox: Sandbox, real_plugins: bool) -> None:
    real, simulated = ["the Pulumi engine"], ["Scaleway's API", "the nodes"]
    (real if real_plugins else simulated).append("the provider plugins")
    note = "" if real_plugins else " Helm releases are recorded, not installed."
    if sandbox.control_plane:
        real.append("the Kubernetes control plane")
        real += ["the cluster-autoscaler"] if sandbox.autoscaler else []
    else:
        note = " There is no Kubernetes control plane for this platform"
        note += "." if real_plugins else ": its objects and Helm releases are only recorded."
    print(
        f"Sandbox. Real: {', '.join(real)}.\nSimulated: {', '.join(simulated)}.{note}",
        file=sys.stderr,
    )


def _run(sandbox: Sandbox, words: list[str], *, relay: bool = False) -> int:
    """Run the command to its end, whatever signal comes, so that the services outlive it."""
    early: list[int] = []  # Exiting while the command starts would leave it running.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: early.append(received))
    # Pulumi dies of a closed pipe, and leaves its lock and its plugins behind.
    process = sandbox.start(*words, stdout=subprocess.PIPE if relay else None, encoding="utf-8")

    def pass_on(number: int, _: object) -> None:
        if number != signal.SIGINT or not _in_foreground():
            # A terminal sends Ctrl-C to the command itself.
            # Only on SIGINT does Pulumi release its lock and stop its plugins.
            process.send_signal(signal.SIGINT if Path(words[0]).name == "pulumi" else number)

    for number in STOP_SIGNALS:
        signal.signal(number, pass_on)
    for received in early:
        pass_on(received, None)
    sys.stdout.writelines(process.stdout or [])
    return process.wait()


def _in_foreground() -> bool:
    with suppress(OSError), Path("/dev/tty").open() as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
