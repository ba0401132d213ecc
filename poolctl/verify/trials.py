"""The trial of each pool: whether to make it, and how it goes."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from capacity.availability import Supply
from capacity.errors import UserError
from capacity.manifests.claims import TEMPLATE
from capacity.placement import why_not
from capacity.pools import NodePool
from capacity.text import did_you_mean, listed
from capacity.values import dig, items
from policies.findings import Finding
from poolctl.verify.comparison import Comparison
from poolctl.verify.probes import LABEL, Probe
from poolctl.why.pods import answers
from poolctl.why.view import LivePod, View

GRACE_SECONDS = 60  # A pod can look stuck for a moment, as between two tries at an image.
SKIPPED, FAILED = "was not tried", "started no pod"


@dataclass
class Trial:
    name: str  # the pool's
    probe: Probe | None  # None where the cluster lacks the pool
    wakes: bool = False  # its pod needs a new node
    progress: str = ""  # empty until its pod is seen
    failure: Finding | None = None
    seconds: int | None = None  # to a started pod
    node_seconds: int | None = None  # None where the node was up already
    node: Comparison | None = None
    stuck_since: float = math.inf

    @property
    def is_open(self) -> bool:
        return self.seconds is None and not self.failure

    def fail(self, outcome: str, rule: str, reason: Sequence[str], *fixes: str) -> None:
        self.progress = summary = f"Pool {self.name} {outcome}."
        self.failure = Finding("problem", summary, rule=rule, detail=reason, fixes=fixes)

    def fail_for(self, outcome: str, cause: Finding) -> None:
        self.fail(outcome, cause.rule, [_of_its_pod(cause), *cause.detail], *cause.fixes)

    def see(self, pod: LivePod, answer: Finding, view: View, is_late: bool) -> None:
        self.progress, node_name = _of_its_pod(answer), pod.spec.get("nodeName", "")
        cause = _obstacle(pod, answer, view)
        self.stuck_since = min(self.stuck_since, time.monotonic()) if cause else math.inf
        if answer.rule == "running" and (node := view.find("Node", node_name)):
            # By the cluster's clock, so that the time between two looks does not count.
            status = next(iter(items(dig(pod.object, "status", "containerStatuses"))), None)
            started = datetime.fromisoformat(
                str(dig(status, "state", "running", "startedAt") or view.now)
            )
            self.seconds = max(
                round((view.age(pod.object) - (view.now - started)).total_seconds()), 0
            )
            to_node = round((view.age(pod.object) - view.age(node)).total_seconds())
            self.node_seconds = to_node if self.wakes and to_node >= 0 else None
        elif cause and (is_late or time.monotonic() - self.stuck_since >= GRACE_SECONDS):
            self.fail_for(FAILED, cause)
        elif is_late:
            self.fail_for(f"{FAILED} in time", replace(answer, fixes=["give a longer --timeout"]))
        self.node = Comparison.of(view, self.name, node_name)


def plan(view: View, names: Sequence[str], namespace: str, **values: object) -> list[Trial]:
    """Asks `why` about pods that do not exist yet, and skips the pools that it gives no hope."""
    probes = {pool.name: Probe(pool, view, namespace, **values) for pool in view.pools}
    known = [*(view.stack.enabled_pools if view.stack else ()), *probes]
    for name in (name for name in names if name not in known):
        hint = did_you_mean(name, known) or f" It has {listed(list(probes), 20)}."
        raise UserError(f"Cluster {view.cluster.name} has no pool {name!r}.{hint}")
    trials = [Trial(name, probes.get(name)) for name in dict.fromkeys(names or known)]
    added = {
        "Pod": [probe.pod(priority=view.priority_cutoff) for probe in probes.values()],
        TEMPLATE: [each for probe in probes.values() for each in probe.templates],
    }
    objects = {kind: [*found, *added.get(kind, [])] for kind, found in view.objects.items()}
    states = [pool.state for pool in view.pools]
    found = _answers(View(view.cluster, states, view.account, view.stack, objects))
    woken: list[NodePool] = []
    for trial in trials:
        if not trial.probe:
            trial.fail(SKIPPED, "missing", "Only the stack file has it.", "run `pulumi up`")
            continue
        pool, (pod, answer) = trial.probe.pool.pool, found[trial.probe.name]
        trial.wakes, trial.node = answer.rule != "scheduling", Comparison.of(view, trial.name)
        supply = Supply(view.account, pool.type, pool.zone)
        rivals = [each.name for each in woken if supply.is_used_by(each)]
        if cause := _obstacle(pod, answer, view):
            trial.fail_for(SKIPPED, cause)
        elif answer.rule == "waking" and len(rivals) >= (supply.quota_left or math.inf):
            # One node too many would fail, and could stall the autoscaler.
            reason = f"This run needs the rest of its quota to try {listed(rivals)}."
            trial.fail(SKIPPED, "quota-used", reason, f"run `poolctl verify {pool.name}` later")
        elif answer.rule == "waking":
            woken.append(pool)
    return trials


def advance(trials: Sequence[Trial], view: View, is_late: bool) -> None:
    found = _answers(view)
    for trial in trials:
        if trial.probe and trial.probe.name in found:
            trial.see(*found[trial.probe.name], view, is_late)
        elif trial.probe and (trial.progress or is_late):
            fix = f"read `kubectl events -n {trial.probe.namespace}` for {trial.probe.name}"
            trial.fail(FAILED, "no-pod", "Its pod was refused, failed, or gave way to a job.", fix)


def _obstacle(pod: LivePod, answer: Finding, view: View) -> Finding | None:
    """A busy pool gets no further node from us: the autoscaler might move a job onto it."""
    fitting = [each for each in view.machines if not why_not(pod.needs, each.empty)]
    if not fitting or pod.spec.get("nodeName") or any(x.has_room_for(pod.needs) for x in fitting):
        return None if answer.level == "starts" or answer.rule == "unknown" else answer
    jobs = [job for each in fitting for job in each.pods if not job.comes_with_its_node]
    return Finding(
        "queued",
        f"Its {'GPUs' if pod.needs.gpus else 'nodes'} are all busy, and no job is evicted.",
        rule="busy",
        detail=f"It runs {listed(jobs)}." * bool(jobs),
        fixes=f"run `poolctl verify {fitting[0].empty.pool}` once a job has ended",
    )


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
