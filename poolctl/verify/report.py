"""What `verify` can cost, and what came of it."""

import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import Any

from capacity.durations import parse_seconds
from capacity.pricing import HOURS_A_MONTH, disks_monthly, euros, ips_monthly, monthly
from capacity.scaleway.records import LiveCluster
from capacity.text import counted, listed
from policies import report
from policies.findings import Finding
from poolctl.markup import Screen, Span
from poolctl.verify.comparison import RESOURCES, shown
from poolctl.verify.trials import Trial

KEPT = "cluster.autoscaler.disableScaleDown keeps new nodes"
SANDBOX = (
    "This is the sandbox. It shows that Kubernetes admits each pod and finds it a node. No "
    "container ran, and the times and nodes are simulated, so it shows nothing about Scaleway."
)
_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def show_plan(trials: Sequence[Trial], cluster: LiveCluster, seconds: int) -> None:
    """A pool that has room counts too, since a job may take that room first."""
    linger, rows, total = _linger_minutes(cluster), [], Decimal()
    hours = 1 if linger is None else math.ceil((seconds / 60 + linger) / 60)
    for trial in trials:
        cost, step = Decimal(), "wake a node" if trial.wakes else "use a node that is up"
        if trial.failure:
            step = f"skip: {trial.failure.rule}"
        elif trial.probe and (type := trial.probe.pool.type):
            pool = trial.probe.pool.pool
            month = monthly(type, 1) + disks_monthly(pool, 1) + ips_monthly(pool, 1)
            cost = month / HOURS_A_MONTH * hours if pool.min_nodes < pool.max_nodes else cost
        rows.append((trial.name, step, euros(cost)))
        total += cost
    (screen := Screen(stderr=True)).table(("Pool", "Plan", ">At most"), rows)
    limit = f"at most {euros(total)}" if linger is not None else f"{euros(total)} an hour: {KEPT}"
    screen.line((f"At list prices, this can cost cluster {cluster.name} {limit}.", "bold"))


def notes(woken: Sequence[str], cluster: LiveCluster, is_simulated: bool) -> Iterator[str]:
    if woken and (linger := _linger_minutes(cluster)) is not None:
        yield f"New nodes of {listed(woken, 10)} go after about {counted(linger, 'minute')} idle."
    elif woken:
        yield f"{KEPT}, so those of {listed(woken, 10)} stay until you turn it off."
    if is_simulated:
        yield SANDBOX


def show(trials: Sequence[Trial], screen: Screen) -> None:
    titles = (">To a node", ">To a pod", ">CPUs for pods", ">Memory", ">Disk", ">GPUs")
    screen.table(("Pool", "Started", *titles), map(_row, trials))
    screen.line()
    for trial in trials:
        for finding in _findings(trial, trials):
            screen.finding(finding)
    started = sum(not trial.failure for trial in trials)
    screen.line((f"{started} of {counted(len(trials), 'pool')} started a pod.", "bold"))


def document(trials: Sequence[Trial], node_names: Collection[str], **about: object) -> Any:
    """It is made to be passed on, so it holds no id. A node's name ends in a part of one."""
    text = json.dumps({**about, "pools": [_pool(trial, trials) for trial in trials]}, default=float)
    for name in sorted(filter(None, node_names), key=len, reverse=True):
        text = text.replace(name, "(node)")
    return json.loads(_ID.sub("(id)", text))


def _pool(trial: Trial, trials: Sequence[Trial]) -> dict[str, Any]:
    node = trial.node and {
        "capacity": trial.node.real.capacity,
        "allocatable": trial.node.allocatable,
        "daemonSets": trial.node.daemons,
        "assumed": trial.node.expected,
        "labels": sorted(trial.node.real.labels),  # Their values hold ids and addresses.
        "taints": list(map(str, trial.node.real.taints)),
    }
    return {
        "name": trial.name,
        "type": trial.probe and trial.probe.pool.pool.type,
        "started": not trial.failure,
        "seconds": trial.seconds,
        "nodeSeconds": trial.node_seconds,
        "reason": trial.failure and trial.failure.rule,
        "node": node,
        "findings": [
            {"level": x.level, "rule": x.rule, "message": x.message, **report.document(x)}
            for x in _findings(trial, trials)
        ],
    }


def _findings(trial: Trial, trials: Sequence[Trial]) -> list[Finding]:
    differences = trial.node.findings([x.node for x in trials if x.node]) if trial.node else []
    return [trial.failure, *differences] if trial.failure else differences


def _row(trial: Trial) -> list[Span]:
    sizes = [shown(key, trial.node.room[key]) if trial.node else "" for key in RESOURCES]
    if trial.failure:
        return [trial.name, ("no", "red"), "", "", *sizes]
    to_node = "was up" if trial.node_seconds is None else f"{trial.node_seconds} s"
    return [trial.name, ("yes", "green"), to_node, f"{trial.seconds} s", *sizes]


def _linger_minutes(cluster: LiveCluster) -> int | None:
    """How long the autoscaler keeps a new node that nothing needs. None is for ever."""
    if not (config := cluster.autoscaler_config):
        return 20  # Kapsule's ten of delay, and its ten of idling
    waits = (config.scale_down_delay_after_add, config.scale_down_unneeded_time)
    minutes = math.ceil(sum(parse_seconds(wait) or 0 for wait in waits) / 60)
    return None if config.scale_down_disabled else minutes
