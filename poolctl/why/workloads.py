"""Pods that wait behind their own workload: its old revision, or replicas that they must keep away from."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from capacity.manifests.demand import PodDemand
from capacity.manifests.shapes import pod_templates
from capacity.placement import Reason
from capacity.pods import HOSTNAME
from capacity.room import Room, across_revisions, most_pods, stuck_rollout
from capacity.text import listed
from capacity.values import dig, text
from policies.findings import Finding
from poolctl.why.pools import PodOptions, fixes_for
from poolctl.why.view import REVISION, LivePod, Object, View, name_of, namespace_of

API_VERSIONS = {"Deployment": "apps/v1", "RayService": "ray.io/v1"}
RAY_CLUSTER = "ray.io/cluster"


class LiveRollout(NamedTuple):
    """One that stops no old pod until a new one runs."""

    title: str
    demand: PodDemand
    old: list[LivePod]
    running: int  # pods of any revision that have a node


class Workloads:
    def __init__(self, view: View) -> None:
        self._view = view
        pods = [pod for pod in view.pods if not pod.is_leaving]
        self._rollouts = dict(_rollouts(pods, view))
        self._replicas: dict[Hashable, list[LivePod]] = defaultdict(list)
        self._ahead = {}  # for each pod, how many of its replicas get a place before it
        for pod in sorted(pods, key=lambda pod: not pod.node):
            self._ahead[pod] = len(replicas := self._replicas[_kin(pod)])
            replicas.append(pod)

    def kept_apart(self, pod: LivePod, options: PodOptions) -> Finding | None:
        """Its anti-affinity, spread or host ports leave it no place, however many nodes come."""
        room = options.room if pod.refusal else None
        if not room or not (limit := _own_limit(room)) or self._ahead[pod] < room.pods:
            return None
        ahead = self._replicas[_kin(pod)][: room.pods]
        is_queued = any(each.ends for each in ahead)
        return Finding(
            "queued" if is_queued else "stuck",
            f"It {'waits' if is_queued else 'stays Pending'}, "
            f"because the pools can run only {room.pods:,} of its kind at once.",
            options.pools[0].name,
            rule="scheduler",
            detail=[
                f"It {limit}.",
                f"Ahead of it: {listed(ahead)}." if ahead else "",
                f'The scheduler says: "{pod.refusal}"',
            ],
            fixes=[limit.fix, *self._more_nodes(room, options)],
        )

    def in_a_rollout(self, pod: LivePod, options: PodOptions, answer: Finding) -> Finding:
        """Tells of the rollout, if the old revision has the only place that the pod could get."""
        rollout = self._rollouts.get(pod)
        if not rollout or not (advice := stuck_rollout(rollout.demand)):
            return answer
        needs, old = across_revisions(pod.needs), set(rollout.old)
        room = most_pods([each._replace(pod=needs) for each in options.attempts.values()])
        limit = _own_limit(room) if room and pod.refusal else None
        if room and limit and room.pods <= rollout.running:
            fixes = [limit.fix, *self._more_nodes(room, options)]
            answer = replace(answer, rule="scheduler", detail=f"It {limit}.", fixes=fixes)
        elif answer.level == "starts" or answer.rule in ("scheduler", "unknown", "not-woken"):
            return answer
        elif options.has_room_without(lambda each: each.ends and each not in old):
            return replace(answer, fixes=[*answer.fixes, *advice.fixes])
        elif not options.has_room_without(old.__contains__):
            return answer
        return replace(
            answer,
            level="stuck",
            summary=f"It stays Pending, and the rollout of {rollout.title} cannot finish.",
            detail=[
                f"The old revision has the place that it needs: {listed(rollout.old)}.",
                *advice.detail,
                *answer.detail,
            ],
            fixes=[*advice.fixes, *(fix for fix in answer.fixes if not fix.startswith("wait"))],
        )

    def _more_nodes(self, room: Room, options: PodOptions) -> list[str]:
        """They help only where each node takes one pod."""
        if not room.limit or room.limit.key != HOSTNAME:
            return []
        capped = (pool for pool in options.pools if pool.obstacles)
        return next((fixes_for(pool, self._view) for pool in capped), [])


def _own_limit(room: Room) -> Reason | None:
    """A low priority is none: such a pod still runs on nodes that others have woken."""
    return room.limit if room.limit and room.limit.kind != "priority" else None


def _kin(pod: LivePod) -> Hashable:
    return pod.namespace, pod.controller.get("name") or frozenset(pod.labels.items()), pod.needs


def _rollouts(pods: list[LivePod], view: View) -> Iterator[tuple[LivePod, LiveRollout]]:
    """For each pod of a new revision."""
    by_owner = defaultdict(list)
    for pod in pods:
        if pod.controller.get("kind") == "ReplicaSet" and REVISION in pod.labels:
            by_owner["Deployment", pod.namespace, pod.workload].append(pod)
        elif RAY_CLUSTER in pod.labels:
            by_owner["RayCluster", pod.namespace, pod.labels[RAY_CLUSTER]].append(pod)

    for deployment in view.objects.get("Deployment", []):
        own = by_owner["Deployment", namespace_of(deployment), name_of(deployment)]
        running = [pod for pod in own if pod.node]
        for revision in {pod.labels[REVISION] for pod in own if not pod.node}:
            old = [pod for pod in running if pod.labels[REVISION] != revision]
            found = _rollout(deployment, old, len(running)) if old else None
            # With fewer than its replicas running, no strategy would make room.
            if found and found.demand.is_rollout_stuck(len(running)):
                yield from ((pod, found) for pod in own if pod.labels[REVISION] == revision)

    for service in view.objects.get("RayService", []):
        active, pending = (
            by_owner["RayCluster", namespace_of(service), text(dig(status, "rayClusterName"))]
            for key in ("activeServiceStatus", "pendingServiceStatus")
            for status in [dig(service, "status", key)]
        )
        old = [pod for pod in active if pod.node]
        if pending and old and (found := _rollout(service, old, len(old))):
            yield from ((pod, found) for pod in pending)


def _rollout(owner: Object, old: list[LivePod], running: int) -> LiveRollout | None:
    templates = pod_templates(owner | {"apiVersion": API_VERSIONS[owner["kind"]]})
    demand = max((each.demand for each in templates), key=lambda d: d.rollout.needs, default=None)
    title = f"{owner['kind']} {namespace_of(owner)}/{name_of(owner)}"
    return LiveRollout(title, demand, old, running) if demand else None
