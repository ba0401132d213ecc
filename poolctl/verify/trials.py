"""The trial of each pool: whether to make it, what it can cost, and how it goes."""

import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from capacity.availability import Supply
from capacity.durations import parse_seconds
from capacity.errors import Unavailable, UserError
from capacity.manifests.claims import TEMPLATE
from capacity.placement import why_not
from capacity.pricing import HOURS_A_MONTH, disks_monthly, ips_monthly, monthly
from capacity.scaleway.records import LiveCluster
from capacity.text import did_you_mean, listed
from capacity.values import dig, items
from policies.findings import Finding
from poolctl.verify.comparison import Comparison
from poolctl.verify.probes import LABEL, Launcher, Probe
from poolctl.why.pods import answers
from poolctl.why.view import LivePod, Object, PoolView, View

POLL_SECONDS = 5
# A pod can look stuck for a moment, as between two tries at an image.
GRACE_SECONDS = 60
# The Job outlives the timeout by this, so that the last look still finds its pod.
MARGIN_SECONDS = 15
DEFAULT_LINGER_SECONDS = 1200  # Kapsule's ten minutes of delay, and its ten of idling


@dataclass
class Trial:
    name: str  # the pool's
    probe: Probe | None = None  # None where the cluster lacks the pool
    wakes: bool = False  # its pod needs a new node
    answer: Finding | None = None  # what `why` last said of its pod
    failure: Finding | None = None
    seconds: int | None = None  # to a started pod
    node_seconds: int | None = None  # None where the node was up already
    comparison: Comparison | None = None
    stuck_since: float = math.inf

    @property
    def is_open(self) -> bool:
        return self.seconds is None and not self.failure

    @property
    def progress(self) -> str:
        if self.seconds is not None:
            return f"Its pod started after {self.seconds} s."
        known = self.failure or self.answer
        return _of_its_pod(known) if known else "Its pod is being created."

    def fail(self, outcome: str, cause: Finding) -> None:
        self.failure = replace(
            cause,
            level="unchecked" if cause.level == "unchecked" else "problem",
            summary=f"Pool {self.name} {outcome}.",
            pool=self.name,
            detail=[_of_its_pod(cause), *cause.detail],
        )

    def most_cost(self, seconds: float) -> Decimal:
        """Of one more node for that long, in whole hours, with its disk and address.

        A pool with room counts too, since a job may take that room first.
        """
        assert self.probe
        pool, type = self.probe.pool.pool, self.probe.pool.type
        if pool.min_nodes == pool.max_nodes or not type:
            return Decimal()
        month = monthly(type, 1) + disks_monthly(pool, 1) + ips_monthly(pool, 1)
        return month / HOURS_A_MONTH * math.ceil(seconds / 3600)


def linger_seconds(cluster: LiveCluster) -> int | None:
    """How long the autoscaler keeps a new node that nothing needs. None is for ever."""
    if not (config := cluster.autoscaler_config):
        return DEFAULT_LINGER_SECONDS
    waits = (config.scale_down_delay_after_add, config.scale_down_unneeded_time)
    seconds = math.ceil(sum(parse_seconds(wait) or 0 for wait in waits))
    return None if config.scale_down_disabled else seconds


def plan(view: View, names: Sequence[str], namespace: str, image: str) -> list[Trial]:
    """Asks `why` about pods that do not exist yet, and fails the trials that it gives no hope."""
    live = {pool.name: pool for pool in view.pools}
    declared = view.stack.enabled_pools if view.stack else {}
    trials = [Trial(name) for name in dict.fromkeys(names or [*declared, *live])]
    for trial in trials:
        if pool := live.get(trial.name):
            taints = (declared.get(trial.name) or pool.pool).node_taints
            trial.probe = Probe(pool, taints, namespace, image)
        elif trial.name in declared:
            summary = "The stack file has it, and the cluster does not."
            missing = Finding("stuck", summary, rule="missing", fixes="run `pulumi up`")
            trial.fail("was not tried", missing)
        else:
            hint = did_you_mean(trial.name, live) or f" It has {listed(list(live), 20)}."
            raise UserError(f"Cluster {view.cluster.name} has no pool {trial.name!r}.{hint}")
    probes = {trial.name: trial.probe for trial in trials if trial.probe}
    rehearsal = _with_pods(view, list(probes.values()))
    found, woken = _answers(rehearsal), list[PoolView]()
    for trial in trials:
        if not (probe := trial.probe):
            continue
        pod, answer = found[probe.name]
        trial.wakes = answer.rule != "scheduling"
        cause = _obstacle(pod, answer, _pool(rehearsal, trial.name))
        if not cause and answer.rule == "waking":
            cause = _quota_taken(probe.pool, woken)
        if cause:
            trial.fail("was not tried", cause)
            trial.comparison = Comparison.of(view, trial.name)
        elif answer.rule == "waking":
            woken.append(probe.pool)
    return trials


def follow(
    trials: Sequence[Trial],
    launcher: Launcher,
    look: Callable[[], View],
    timeout: float,
    show: Callable[[], None],
) -> None:
    """Until each trial has ended. An API that fails for a while does not end what is paid for."""
    deadline, is_late = time.monotonic() + timeout, False
    while (waiting := [trial for trial in trials if trial.is_open]) and not is_late:
        show()
        time.sleep(max(min(POLL_SECONDS, deadline - time.monotonic()), 0))
        is_late = time.monotonic() >= deadline
        try:
            view = look()
        except Unavailable as error:
            for trial in waiting if is_late else ():
                again = "run this again when the API answers"
                cause = Finding("unchecked", "An API failed.", detail=str(error), fixes=again)
                trial.fail("may not have started a pod", replace(cause, rule="unavailable"))
            continue
        found = _answers(view)
        for trial in waiting:
            _update(trial, found, view, is_late)
            if trial.probe and not trial.is_open:
                with suppress(Unavailable):  # It is tried again at the end.
                    launcher.remove(trial.probe)


def _update(
    trial: Trial, found: Mapping[str, tuple[LivePod, Finding]], view: View, is_late: bool
) -> None:
    assert trial.probe
    if trial.probe.name not in found:
        if trial.answer or is_late:
            summary = "Its pod was refused, failed, or gave way to a job before it was seen to run."
            fix = f"read `kubectl events -n {trial.probe.namespace}` for {trial.probe.name}"
            trial.fail("started no pod", Finding("stuck", summary, rule="no-pod", fixes=fix))
        return
    pod, answer = found[trial.probe.name]
    trial.answer, node_name = answer, pod.spec.get("nodeName", "")
    cause = _obstacle(pod, answer, _pool(view, trial.name))
    trial.stuck_since = min(trial.stuck_since, time.monotonic()) if cause else math.inf
    if answer.rule == "running" and (node := view.find("Node", node_name)):
        (status,) = items(dig(pod.object, "status", "containerStatuses"))[:1] or [{}]
        started = dig(status, "state", "running", "startedAt") or view.now
        trial.seconds = max(_seconds_from(pod.object, started), 0)
        to_node = _seconds_from(pod.object, node["metadata"]["creationTimestamp"])
        trial.node_seconds = to_node if trial.wakes and to_node >= 0 else None
    elif cause and (is_late or time.monotonic() - trial.stuck_since >= GRACE_SECONDS):
        trial.fail("started no pod", cause)
    elif is_late:
        trial.fail("started no pod in time", replace(answer, fixes=["give a longer --timeout"]))
    if not trial.is_open:
        trial.comparison = Comparison.of(view, trial.name, node_name)


def _obstacle(pod: LivePod, answer: Finding, pool: PoolView | None) -> Finding | None:
    """A busy pool gets no further node from us: the autoscaler might move a job onto it."""
    machines = pool.machines if pool and not pod.spec.get("nodeName") else []
    fitting = [each for each in machines if not why_not(pod.needs, each.empty)]
    if fitting and not any(each.has_room_for(pod.needs) for each in fitting):
        jobs = [job for each in fitting for job in each.pods if not job.comes_with_its_node]
        return Finding(
            "queued",
            f"Its {'GPUs' if pod.needs.gpus else 'nodes'} are all busy, and no job is evicted.",
            rule="busy",
            detail=f"It runs {listed(jobs)}." * bool(jobs),
            fixes=f"run `poolctl verify {fitting[0].empty.pool}` once a job has ended",
        )
    return None if answer.level == "starts" or answer.rule == "unknown" else answer


def _quota_taken(pool: PoolView, woken: Sequence[PoolView]) -> Finding | None:
    """One node too many would fail, and could stall the autoscaler."""
    supply = Supply(pool.account, pool.pool.type, pool.pool.zone)
    rivals = [each.name for each in woken if supply.is_used_by(each.pool)]
    if supply.quota_left is None or len(rivals) < supply.quota_left:
        return None
    return Finding(
        "queued",
        f"This run needs the rest of the quota for {supply.type} to try {listed(rivals)}.",
        rule="quota-used",
        fixes=f"run `poolctl verify {pool.name}` once that node has gone",
    )


def _with_pods(view: View, probes: Sequence[Probe]) -> View:
    added = {
        "Pod": [probe.pod(priority=view.priority_cutoff) for probe in probes],
        TEMPLATE: [probe.claim_template() for probe in probes if probe.has_claim],
    }
    objects = {kind: [*found, *added.get(kind, [])] for kind, found in view.objects.items()}
    states = [pool.state for pool in view.pools]
    return View(view.cluster, states, view.account, view.stack, objects)


def _answers(view: View) -> dict[str, tuple[LivePod, Finding]]:
    """By the probe's name."""
    return {
        name: (pod, answer)
        for pod, answer in answers(view).items()
        if (name := dig(pod.object, "metadata", "labels", LABEL)) and not pod.is_leaving
    }


def _of_its_pod(answer: Finding) -> str:
    """To `why`, "it" is the pod. Here it is the pool."""
    return re.sub("^It ", "Its pod ", answer.summary)


def _pool(view: View, name: str) -> PoolView | None:
    return next((pool for pool in view.pools if pool.name == name), None)


def _seconds_from(pod: Object, moment: object) -> int:
    """By the cluster's clock, so that neither ours nor the time between two looks counts."""
    created = datetime.fromisoformat(str(pod["metadata"]["creationTimestamp"]))
    return round((datetime.fromisoformat(str(moment)) - created).total_seconds())
