"""What `verify` is about to do, how far it is, and what came of it."""

import json
import math
import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from importlib.metadata import version
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from capacity.pricing import euros
from capacity.scaleway.records import LiveCluster
from capacity.text import counted, listed, printable
from policies.findings import Finding
from policies.report import document
from poolctl.markup import Screen, Span, note
from poolctl.verify.comparison import RESOURCES, Comparison, differences, reserve_for, shown
from poolctl.verify.trials import Trial, linger_seconds

SANDBOX = (
    "This is the sandbox. It shows that Kubernetes admits each pod and finds it a node. No "
    "container ran, and the times and nodes are simulated, so it shows nothing about Scaleway."
)
_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def show_plan(trials: Sequence[Trial], cluster: LiveCluster, seconds: int) -> None:
    linger, screen = linger_seconds(cluster), Screen(stderr=True)
    rows, total = [], Decimal()
    for trial in trials:
        cost, step = Decimal(), f"skip: {trial.failure.rule}" if trial.failure else ""
        if trial.is_open:
            most = trial.most_cost(seconds + linger if linger is not None else 1)
            cost = most.quantize(Decimal("0.01"), ROUND_CEILING)
            step = "wake a node" if trial.wakes else "use a node that is up"
        rows.append((trial.name, step, f"{cost:,.2f}"))
        total += cost
    screen.table(("Pool", "Plan", ">At most EUR"), rows)
    limit = f"at most {euros(total)}, at list prices before tax"
    if linger is None and total:
        limit = (
            f"{euros(total)} an hour with no end, since cluster.autoscaler.disableScaleDown is on"
        )
    screen.line((f"On cluster {cluster.name}, this can cost {limit}.", "bold"))


@contextmanager
def progress(trials: Sequence[Trial]) -> Iterator[Callable[[], None]]:
    """Gives the function that shows it: in place on a terminal, and elsewhere a line for each change."""
    told = set()

    def lines() -> list[str]:
        return [printable(f"{trial.name}: {trial.progress}") for trial in trials]

    def tell_changes() -> None:
        for line in lines():
            if line not in told:
                told.add(line)
                note(line)

    if not sys.stderr.isatty():
        yield tell_changes
        return
    spinner = Spinner("dots")
    console = Console(stderr=True)
    with Live(spinner, console=console, transient=True, redirect_stdout=False):
        yield lambda: spinner.update(text=Text("\n".join(["Ctrl-C removes the pods.", *lines()])))


@dataclass(frozen=True)
class Outcome:
    trials: Sequence[Trial]
    cluster: LiveCluster
    woken: Sequence[str]  # the pools that were asked for a node
    is_simulated: bool

    @property
    def comparisons(self) -> list[Comparison]:
        return [trial.comparison for trial in self.trials if trial.comparison]

    def findings(self, trial: Trial) -> list[Finding]:
        found = [trial.failure] if trial.failure else []
        if trial.comparison:
            found += differences(trial.comparison, reserve_for(self.comparisons))
        return found

    @property
    def notes(self) -> Iterator[str]:
        linger, pools = linger_seconds(self.cluster), listed(self.woken, 10)
        if self.woken and linger is None:
            yield f"New nodes of {pools} stay, until you turn cluster.autoscaler.disableScaleDown off."
        elif self.woken and linger is not None:
            yield (
                f"New nodes of {pools} go after about {counted(math.ceil(linger / 60), 'minute')} "
                "of idling. `poolctl why` says what keeps one that stays."
            )
        if self.is_simulated:
            yield SANDBOX

    def show(self, screen: Screen) -> None:
        titles = (">To a node", ">To a pod", ">CPUs", ">Memory", ">Disk", ">GPUs")
        screen.table(("Pool", "Started", *titles), map(_row, self.trials))
        if self.comparisons:
            screen.line(("Sizes are what a node leaves pods, after its DaemonSets.", "dim"))
        screen.line()
        for trial in self.trials:
            for finding in self.findings(trial):
                screen.finding(finding)
        started = sum(trial.seconds is not None for trial in self.trials)
        screen.line((f"{started} of {counted(len(self.trials), 'pool')} started a pod.", "bold"))
        for line in self.notes:
            screen.paragraph(line)

    def document(self, node_names: Collection[str]) -> Any:
        """It is made to be passed on, so it holds no id. A node's name ends in a part of one."""
        whole = {
            "poolctl": version("kapsule-pools"),
            "kubernetes": self.cluster.version,
            "simulated": self.is_simulated,
            "pools": list(map(self._pool, self.trials)),
            "notes": list(self.notes),
        }
        text = json.dumps(whole)
        for name in sorted(filter(None, node_names), key=len, reverse=True):
            text = text.replace(name, "(node)")
        return json.loads(_ID.sub("(id)", text))

    def _pool(self, trial: Trial) -> dict[str, Any]:
        pool = trial.probe and trial.probe.pool.pool
        return {
            "name": trial.name,
            "type": pool and pool.type,
            "zone": pool and pool.zone,
            "started": trial.seconds is not None,
            "seconds": trial.seconds,
            "nodeSeconds": trial.node_seconds,
            "reason": trial.failure and trial.failure.rule,
            "node": trial.comparison and trial.comparison.document(),
            "findings": [
                {"level": each.level, "rule": each.rule, "message": each.message, **document(each)}
                for each in self.findings(trial)
            ],
        }


def _row(trial: Trial) -> list[Span]:
    node = trial.comparison
    sizes = [shown(each, node.room(each)) if node else "" for each in RESOURCES]
    if trial.seconds is None:
        return [trial.name, ("no", "red"), "", "", *sizes]
    to_node = "was up" if trial.node_seconds is None else f"{trial.node_seconds} s"
    return [trial.name, ("yes", "green"), to_node, f"{trial.seconds} s", *sizes]
