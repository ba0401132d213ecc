"""`poolctl verify`: start a pod on each pool, and compare its node with what was assumed."""

import math
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from capacity.durations import parse_seconds
from capacity.errors import Unavailable, UserError
from policies.findings import Finding
from poolctl import options
from poolctl.commands.why import Kubeconfig
from poolctl.markup import Screen, note, print_json
from poolctl.sandbox.autoscaler import AUTOSCALER_VARIABLE
from poolctl.sandbox.folder import FOLDER_VARIABLE
from poolctl.target import ClusterName, Target
from poolctl.verify.probes import LABEL, Launcher
from poolctl.verify.report import Outcome, progress, show_plan
from poolctl.verify.trials import MARGIN_SECONDS, Trial, follow, plan
from poolctl.why.kube import Access
from poolctl.why.report import read_states, read_view
from poolctl.why.view import View

IMAGE = "registry.k8s.io/pause:3.10"
MOST_SECONDS = 24 * 3600
# CI cancels a job with SIGTERM, and a terminal that closes sends SIGHUP.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
INTERRUPTED = 128 + signal.SIGINT


def command(
    pools: Annotated[
        list[str] | None, typer.Argument(metavar="[POOL]...", help="[default: all]")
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
    if not 0 < seconds <= MOST_SECONDS:
        raise UserError(f"--timeout {timeout} must be a duration such as 90s or 15m, up to 24h.")
    if not namespace.strip() or not image.strip():
        raise UserError("--namespace or --image is empty. Give a name, or leave the option out.")
    target, node_names = Target.of(stack, config, cluster), set[str]()

    def look() -> View:
        account = options.open_account(None, target.file)
        live = target.find(account)
        states = read_states(account, live)
        view = read_view(account, live, states, target.stack, kubeconfig)
        node_names.update(node.name for state in states for node in state.nodes)
        node_names.update(machine.name for machine in view.machines)
        return view

    view = look()
    trials = plan(view, pools or [], namespace, image)
    is_simulated = FOLDER_VARIABLE in os.environ
    if is_simulated and AUTOSCALER_VARIABLE not in os.environ:
        _skip_empty_pools(trials)
    show_plan(trials, view.cluster, seconds + MARGIN_SECONDS)
    if not yes and not sys.stdin.isatty():
        raise UserError("There is no terminal to ask on, so nothing was started. Add --yes.")
    tried, code = [trial for trial in trials if trial.is_open], 0
    if tried:
        launcher = Launcher(Access.to(view.cluster, view.account, kubeconfig))
        for probe in filter(None, (trial.probe for trial in tried)):
            launcher.rehearse(probe)
        if not yes and not _agrees():
            note("Nothing was started.")
            raise typer.Exit(1)
        code = _run(tried, launcher, look, view.priority_cutoff, seconds)
    woken = [trial.name for trial in tried if trial.wakes]
    outcome = Outcome(trials, view.cluster, woken, is_simulated)
    if format == "json":
        print_json(outcome.document(node_names))
    else:
        note("")
        outcome.show(Screen())
    levels = {trial.failure.level for trial in trials if trial.failure}
    raise typer.Exit(code or (2 if "unchecked" in levels else 1 if levels else 0))


def _run(
    trials: Sequence[Trial],
    launcher: Launcher,
    look: Callable[[], View],
    priority: int,
    seconds: int,
) -> int:
    """Leaves nothing behind. Gives the exit code of an interruption, or 0."""
    probes = [trial.probe for trial in trials if trial.probe]
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        _on_stop(_interrupt_once)
        with progress(trials) as show:
            launcher.launch(probes, priority, seconds + MARGIN_SECONDS)
            follow(trials, launcher, look, seconds, show)
    except KeyboardInterrupt:
        cause = Finding("queued", "The run was stopped.", rule="interrupted", fixes="run it again")
        for trial in trials:
            if trial.is_open:
                trial.fail("started no pod", cause)
        return INTERRUPTED
    finally:
        _on_stop(signal.SIG_IGN)
        try:
            launcher.remove_all()
        except Unavailable as error:
            note(f"warning: The pods may be left until their deadline. {error}")
            note(f"To remove them now: kubectl delete jobs,priorityclasses -A -l {LABEL}")
        for number, handler in before.items():
            signal.signal(number, handler)
    return 0


def _on_stop(handler: Any) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, handler)


def _interrupt_once(*_: object) -> None:
    """A second signal must not cut the removal short."""
    _on_stop(signal.SIG_IGN)
    raise KeyboardInterrupt


def _agrees() -> bool:
    print("Start the pods? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _skip_empty_pools(trials: Sequence[Trial]) -> None:
    for trial in trials:
        if trial.is_open and trial.wakes:
            fixes = [
                f"play the wake-up first, with `poolctl sandbox scale {trial.name} 1`",
                "give `poolctl sandbox` the option --autoscaler",
            ]
            summary = "This sandbox runs no autoscaler to wake it."
            trial.fail("was not tried", Finding("stuck", summary, rule="sandbox", fixes=fixes))
