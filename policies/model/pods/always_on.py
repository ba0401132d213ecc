"""The cluster when no job runs: the pods that never end, on the nodes that they keep up."""

from collections import defaultdict
from typing import NamedTuple

from capacity.candidates import CandidatePool
from capacity.room import Packing, most_pods, packing_order
from capacity.values import dig, text
from policies.model.context import Context
from policies.model.pods.placements import Placement, owners, placements


class IdleNodes(NamedTuple):
    nodes: int  # the pool's minimum included
    workloads: list[str]


class AlwaysOn:
    def __init__(self, context: Context) -> None:
        self.workloads = dict.fromkeys(_workloads(context))
        self.packing = Packing()
        self.holders: dict[CandidatePool, list[Placement]] = defaultdict(list)
        self.waiting: dict[Placement, int] = {}  # pods for which the others leave no room
        servers = [
            each
            for each in self.workloads
            if each.pod.demand.always_on and each.pod.demand.steady and each.fits
        ]
        for server in sorted(servers, key=lambda each: packing_order(each.fits)):
            pods = _pods(server)
            taken = self.packing.add(server.in_order, pods)
            for pool in taken:
                self.holders[pool].append(server)
            if taken.total() < pods:
                self.waiting[server] = pods - taken.total()
        self._lowest = {pool: min(map(_priority, all)) for pool, all in self.holders.items()}

    def can_preempt(self, placement: Placement) -> bool:
        """Whether the pod may make room for itself, by a priority above that of an always-on pod."""
        return any(
            each.pod.priority is None or each.pod.priority > self._lowest[each.candidate]
            for each in placement.fits
            if each.candidate in self._lowest
        )


def always_on(context: Context) -> AlwaysOn:
    return context.once(AlwaysOn)


def idle_nodes(context: Context) -> dict[str, IdleNodes]:
    """By name, the pools that always-on pods keep above their minimum. Raises `Unavailable`."""
    idle = always_on(context)
    return {
        pool.name: IdleNodes(nodes, [each.pod.title for each in holders])
        for pool, holders in idle.holders.items()
        if (nodes := idle.packing.size(pool)) > pool.pool.min_nodes
    }


def _workloads(context: Context) -> list[Placement]:
    """Each once. A cluster's objects come with those that they own, and a file may be given twice."""
    given = {
        text(dig(each.pod.manifest.object, "metadata", "uid")) for each in placements(context)
    } - {""}
    by_title = {
        (each.pools, each.pod.title, each.pod.path): each
        for each in placements(context)
        if not each.pod.template.per_node and given.isdisjoint(owners(each.pod, "uid"))
    }
    return list(by_title.values())


def _pods(server: Placement) -> int:
    """Those of its steady pods that would run if it had the pools to itself. 0 where that is unknown."""
    steady = server.pod.demand.steady or 0
    if steady == 1 and not server.may_fit and not server.fits[0].reasons:
        return 1
    room = most_pods(server.answer.attempts)
    return min(steady, room.pods) if room else 0


def _priority(placement: Placement) -> int:
    return placement.fits[0].pod.priority or 0
