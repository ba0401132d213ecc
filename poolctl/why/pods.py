"""One answer for each pod: a finding whose `rule` is the reason.

It does not name the pod, so that pods that wait alike have equal answers.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from fractions import Fraction
from functools import cache, partial

from capacity.durations import duration
from capacity.placement import low_priority, pods_per_node
from capacity.scheduling import POOL_LABEL
from capacity.text import listed
from capacity.values import dig, items, text
from policies.findings import Finding
from poolctl.why.attachments import ties, unserved
from poolctl.why.pools import (
    MAX_POOLS,
    RUN_FIX,
    PodOptions,
    about_groups,
    describe,
    find_options,
    fixes_for,
    why_blocked,
    why_no_pool,
)
from poolctl.why.view import LivePod, PoolView, View
from poolctl.why.workloads import Workloads

# After a failed scale-up, the autoscaler leaves a pool alone for up to 30 minutes.
WAKES_WITHIN = timedelta(minutes=35)
SCHEDULES_WITHIN = timedelta(minutes=2)
NORMAL_WAITS = ("", "ContainerCreating", "PodInitializing")
NO_DAEMONS = "DaemonSets could not be listed, and may leave a new node too little room."
NO_FIX = "none is needed"


def answers(view: View) -> dict[LivePod, Finding]:
    """For every pod that has not finished, the oldest first."""
    explainer = _Explainer(view)
    return {pod: explainer.answer(pod) for pod in view.pods} | dict(_cold_windows(view))


def _cold_windows(view: View) -> Iterator[tuple[LivePod, Finding]]:
    """A placeholder is worth a word only when its pool can get no node for it.

    A pool that was parked or capped is no news: `doctor` tells of that.
    """
    pools = {pool.name: pool for pool in view.pools}
    for pod in view.placeholders:
        pool = pools.get(pod.warms)
        if pod.node or not pod.refusal or not pool or pool.coming(pool.machines):
            continue
        if pool.obstacles and pool.obstacles[0].kind not in ("parked", "at-maximum"):
            finding = Finding(
                "stuck",
                f"It stays Pending, so pool {pool.name} lacks a node in its warm window.",
                pool.name,
                rule=pool.obstacles[0].kind,
                detail=list(describe(pool, view)),
                fixes=[fix for fix in fixes_for(pool, view) if not fix.startswith("select ")],
            )
            yield pod, finding


class _Explainer:
    def __init__(self, view: View) -> None:
        self._view = view
        # The share of each coming node that older pods will use.
        self._taken: dict[str, Fraction] = defaultdict(Fraction)
        self._options = cache(partial(find_options, view=view))
        self._blocked = cache(partial(why_blocked, view=view))
        self._emptying = {pod.node for pod in view.pods if pod.node and pod.is_leaving}
        self._workloads = Workloads(view)
        self._no_pool = cache(partial(why_no_pool, view=view))

    def answer(self, pod: LivePod) -> Finding:
        if pod.is_leaving:
            return Finding("starts", "It is being deleted.", rule="deleting", fixes=NO_FIX)
        if pod.node:
            return _bound(pod, self._view)
        if gates := [text(gate.get("name")) for gate in items(pod.spec.get("schedulingGates"))]:
            return Finding(
                "queued",
                "It waits for a scheduling gate, so no node is looked for yet.",
                rule="gated",
                detail=f"The gate is {listed(gates)}.",
                fixes="see the queue that set the gate",
            )
        if (node := dig(pod.object, "status", "nominatedNodeName")) in self._emptying:
            summary = f"It will start on node {node}, once pods of lower priority have left it."
            return Finding("starts", summary, rule="scheduling", fixes=NO_FIX)
        if answer := next(unserved(pod, self._view), None):
            return answer
        options = self._options(pod.needs, ties(pod, self._view), pod.comes_with_its_node)
        answer = (
            self._too_low(pod, options)
            or self._workloads.kept_apart(pod, options)
            or self._has_room(pod, options)
            or self._node_is_coming(pod, options)
            or self._wakes_a_pool(pod, options)
            or (self._blocked(options) if options.pools else self._no_pool(options))
        )
        answer = self._workloads.in_a_rollout(pod, options, answer)
        return replace(answer, detail=[*answer.detail, *about_groups(options)])

    def _has_room(self, pod: LivePod, options: PodOptions) -> Finding | None:
        machine = next((each for each in options.machines if each.has_room_for(pod.needs)), None)
        if not machine:
            return None
        room, pool = f"Node {machine.name} has room for it.", machine.empty.pool or None
        waited = min(self._view.age(pod.object), self._view.age(machine.object))
        if not pod.refusal and waited < SCHEDULES_WITHIN:
            summary = "It is about to be scheduled."
            return Finding("starts", summary, pool, rule="scheduling", detail=room, fixes=NO_FIX)
        if not pod.refusal:
            return Finding(
                "stuck",
                "It stays Pending, because its scheduler has not acted.",
                pool,
                rule="scheduler",
                detail=room,
                fixes=f"check that the scheduler {pod.spec.get('schedulerName')} runs",
            )
        if self._node_is_coming(pod, options, takes_room=False) or self._wakes_a_pool(pod, options):
            return None  # Pods that must keep apart can each get a new node.
        return Finding(
            "queued" if waited < WAKES_WITHIN else "stuck",
            "It waits, because the scheduler refuses the node that has room for it.",
            pool,
            rule="scheduler",
            detail=[room, f'The scheduler says: "{pod.refusal}"'],
            fixes="check its pod affinity, topology spread, host ports, claim selectors and gang size",
        )

    def _node_is_coming(
        self, pod: LivePod, options: PodOptions, takes_room: bool = True
    ) -> Finding | None:
        for pool in options.pools:
            share = Fraction(1, pods_per_node(pod.needs, pool.next_node) or 1)
            for node in pool.coming(options.machines):
                if self._taken[node.id] + share <= 1:
                    self._taken[node.id] += share if takes_room else 0
                    since = ""
                    if node.created_at:
                        age = duration(pool.state.age(node))
                        since = f" since {node.created_at:%H:%M} UTC ({age})"
                    return Finding(
                        "starts",
                        f"It will start on a new node of pool {pool.name}.",
                        pool.name,
                        rule="node-coming",
                        detail=f"Node {node.name} is on its way{since}.",
                        fixes="wait a few minutes for the node",
                    )
        return None

    def _too_low(self, pod: LivePod, options: PodOptions) -> Finding | None:
        """For a pod that wakes no pool, and that no node has room for or is coming for."""
        if not options.pools or not (reason := low_priority(pod.needs, options.pools[0].next_node)):
            return None
        if self._has_room(pod, options) or self._node_is_coming(pod, options, takes_room=False):
            return None
        return Finding(
            "queued",
            "It wakes no pool, and waits for room on a node that another pod has woken.",
            rule="low-priority",
            detail=[f"It {reason}.", "cluster.autoscaler.expendablePodsPriorityCutoff sets that."],
            fixes=reason.fix,
        )

    def _wakes_a_pool(self, pod: LivePod, options: PodOptions) -> Finding | None:
        view = self._view
        open_pools = [pool for pool in options.pools if not pool.obstacles]
        if not open_pools or view.is_expendable(pod):
            return None
        pool = min(open_pools, key=lambda pool: not options.attempts[pool].fits)
        can = f"Pool {pool.name} fits it and can get a node."
        stuck = [each for each in view.pools if each.stalls_the_autoscaler]
        stuck += [each for each in options.pools if each.state.failed and each.pool.autoscaling]
        if stuck:
            return Finding(
                "stuck",
                f"It can stay Pending, because pool {stuck[0].name} has a node in creation_error.",
                stuck[0].name,
                rule="jammed",
                detail=[can, "A failed node can stall the autoscaler.", *describe(stuck[0], view)],
                fixes=RUN_FIX,
            )
        is_late = view.age(pod.object) > WAKES_WITHIN
        if doubts := self._doubts(pod, pool, options):
            return Finding(
                "stuck" if is_late else "queued",
                f"It may stay Pending: whether it wakes pool {pool.name} is not known.",
                pool.name,
                rule="unknown",
                detail=[f"It {doubt}." for doubt in doubts],
                fixes=_see_events(pod),
            )
        if is_late:
            return Finding(
                "stuck",
                f"It is still Pending, and the autoscaler has added no node in {duration(WAKES_WITHIN)}.",
                pool.name,
                rule="not-woken",
                detail=can,
                fixes=_see_events(pod),
            )
        skipped = options.pools[: options.pools.index(pool)][:MAX_POOLS]
        return Finding(
            "starts",
            f"It will wake pool {pool.name}.",
            pool.name,
            rule="waking",
            detail=[
                can,
                *(line for each in skipped for line in describe(each, view)),
                "" if "DaemonSet" in view.objects else NO_DAEMONS,
            ],
            fixes="wait a minute for the autoscaler, or up to 30 if a node of the pool has just failed",
        )

    def _doubts(self, pod: LivePod, pool: PoolView, options: PodOptions) -> list[str]:
        if others := self._view.claims.of_pod(pod.spec, pod.namespace).other_classes:
            return [
                f"claims a device of the class {others[0]}, "
                "for which the autoscaler wakes no empty pool"
            ]
        return list(map(str, options.attempts[pool].reasons))


def _bound(pod: LivePod, view: View) -> Finding:
    node = pod.node
    if not (found := view.find("Node", node)):
        return Finding(
            "stuck",
            "It will never start, because its node is gone.",
            rule="no-pool",
            detail=f"It is bound to the node {node}.",
            fixes=f"run `kubectl delete pod -n {pod.namespace} {pod.name}`",
        )
    pool = dig(found, "metadata", "labels", POOL_LABEL)
    if dig(pod.object, "status", "phase") != "Pending":
        return Finding("starts", f"It runs on node {node}.", pool, rule="running", fixes=NO_FIX)
    for key in ("initContainerStatuses", "containerStatuses"):
        for container in items(dig(pod.object, "status", key)):
            if (waits := text(dig(container, "state", "waiting", "reason"))) not in NORMAL_WAITS:
                summary = f"It has a node, but its container {container['name']} is in {waits}."
                return Finding("stuck", summary, pool, rule="container", fixes=_see_events(pod))
    return Finding("starts", f"It is starting on node {node}.", pool, rule="starting", fixes=NO_FIX)


def _see_events(pod: LivePod) -> str:
    return f"read its events with `kubectl events -n {pod.namespace}`"
