"""How many pods the pools hold: of one template, and of several side by side."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from capacity.candidates import Attempt, CandidatePool
from capacity.nearest import Advice
from capacity.nodes import Amounts
from capacity.placement import (
    Reason,
    keeps_apart,
    low_priority,
    needs,
    offers,
    pods_per_node,
    pods_within,
)
from capacity.pods import HOSTNAME, Pod, Spread
from capacity.text import counted

if TYPE_CHECKING:
    from capacity.manifests.demand import PodDemand

MAX_COMPARED = 16  # A gang's templates, each with all the others. Packing covers the rest.

Attempts = Sequence[Attempt]  # one pod, on the pools


class Room(NamedTuple):
    pods: int
    limit: Reason | None = None  # what keeps it below what the nodes' sizes would allow


class _Domains(NamedTuple):
    """Values of a topology key that are alike."""

    pods: int  # that each holds
    number: int
    is_up: bool  # it has a node at all times


def most_pods(attempts: Attempts) -> Room | None:
    """With every pool at its maximum, and nothing else there. None where that is not known."""
    sizes = {}
    for each in attempts:
        size = 0 if each.fails else pods_per_node(by_size(each.pod), each.node)
        if size is None or not (each.fits or each.fails):
            return None
        sizes[each] = size
    whole = Room(sum(size * each.candidate.pool.max_nodes for each, size in sizes.items()))
    return min([whole, *_limits(sizes)], key=lambda room: room.pods)


def by_size(pod: Pod) -> Pod:
    """Without what keeps it away from its own kind."""
    if pod.spread or pod.apart or pod.host_ports:
        return replace(pod, spread=(), apart=(), host_ports=())
    return pod


def across_revisions(pod: Pod) -> Pod:
    """With only the constraints that hold between a rollout's old and new pods."""
    spread = tuple(each for each in pod.spread if not each.per_revision)
    apart = tuple(each for each in pod.apart if not each.per_revision)
    return replace(pod, spread=spread, apart=apart) if pod.spread or pod.apart else pod


def stuck_rollout(demand: "PodDemand") -> Advice | None:
    """For a workload that has no room beyond its steady pods. None if its rollout needs none."""
    if not (rollout := demand.rollout).needs:
        return None
    new = "a new pod" if rollout.needs == 1 else f"{rollout.needs:,} new pods"
    line = f"Its strategy stops no old pod until it has started {new}, so no room ever comes free."
    return Advice([line], [rollout.fix])


def _limits(sizes: dict[Attempt, int]) -> Iterator[Room]:
    """Each is an upper bound by itself."""
    fits = [each for each, size in sizes.items() if size]
    if not fits:
        return
    pod = fits[0].pod
    if reason := low_priority(pod, fits[0].node):
        yield Room(sum(sizes[each] * each.most_nodes for each in fits), reason)
    for port in pod.host_ports[:1]:
        text = f"has host port {port.port}, so a node holds one such pod"
        reason = Reason("port", HOSTNAME, text, "use a Service in place of its host ports")
        yield Room(sum(each.most_nodes for each in fits), reason)
    for key, _ in pod.apart:
        # A node without the key is in no domain, and takes any number.
        inside = {each: sizes[each] for each in fits if _has(each, key)}
        outside = sum(sizes[each] * each.most_nodes for each in fits if each not in inside)
        domains = sum(each.number for each in _domains(key, inside))
        text = f"has an anti-affinity that allows one pod to each {key}, and can reach {domains:,}"
        fix = "move that anti-affinity to preferredDuringSchedulingIgnoredDuringExecution"
        yield Room(domains + outside, Reason("topology", key, text, fix))
    for spread in pod.spread:
        if spread.counts_itself and all(_has(each, spread.key) for each in fits):
            yield from _spread_limit(spread, sizes)


def _spread_limit(spread: Spread, sizes: dict[Attempt, int]) -> Iterator[Room]:
    """No domain gets more than `maxSkew` pods beyond the emptiest, which may be one that takes none."""
    left_out = {"topology", *["label"] * spread.honors_affinity, *["taint"] * spread.honors_taints}
    counting = {
        each: size
        for each, size in sizes.items()
        if _has(each, spread.key) and not any(reason.kind in left_out for reason in each.reasons)
    }
    domains = [each for each in _domains(spread.key, counting) if each.pods or each.is_up]
    floors = [each.pods for each in domains if each.is_up]
    why = f"one that counts takes {counted(min(floors, default=0), 'such pod')}"
    if (number := sum(each.number for each in domains)) < spread.min_domains:
        floors, why = [0], f"the pools have {number:,} where minDomains is {spread.min_domains:,}"
    if floors:
        most = min(floors) + spread.max_skew
        text = f"must spread over {spread.key} with a maxSkew of {spread.max_skew}, and {why}"
        fix = f"set whenUnsatisfiable: ScheduleAnyway for {spread.key}"
        pods = sum(min(each.pods, most) * each.number for each in domains)
        yield Room(pods, Reason("topology", spread.key, text, fix))


def _has(attempt: Attempt, key: str) -> bool:
    return key == HOSTNAME or attempt.node.labels.get(key) is not None


def _domains(key: str, sizes: dict[Attempt, int]) -> list[_Domains]:
    if key == HOSTNAME:
        return [
            _Domains(size, each.most_nodes if size else each.candidate.pool.min_nodes, is_up)
            for each, size in sizes.items()
            for is_up in [not each.node.from_zero]
        ]
    pods: Counter[str | None] = Counter()
    for each, size in sizes.items():
        pods[each.node.labels[key]] += size * each.most_nodes
    up = {each.node.labels[key] for each in sizes if not each.node.from_zero}
    return [_Domains(held, 1, value in up) for value, held in pods.items()]


_Nodes = list[tuple[Amounts, int]]  # what a node has left, and how many nodes are like it


class Packing:
    """Pods on nodes, each on the first that has room. A node is added only when none has."""

    def __init__(self, base: "Packing | None" = None) -> None:
        """It starts as `base`, and leaves that unchanged."""
        self._nodes: ChainMap[CandidatePool, _Nodes] = (
            base._nodes.new_child() if base else ChainMap()
        )

    def size(self, pool: CandidatePool) -> int:
        return sum(number for _, number in self._of(pool))

    def add(self, fits: Attempts, pods: int) -> Counter[CandidatePool]:
        """How many of the pods each pool took. `fits` are in the autoscaler's order."""
        taken: Counter[CandidatePool] = Counter()
        for grows in (False, True):
            for each in fits:
                if not pods:
                    return +taken
                pool, nodes = each.candidate, self._of(each.candidate)
                if not grows:
                    self._nodes[pool], left = _fill(nodes, each.pod, pods)
                elif (spare := each.most_nodes - self.size(pool)) <= 0:
                    continue
                else:
                    wanted = nodes_for(each, pods)
                    added, left = _fill([(offers(each.node), min(wanted, spare))], each.pod, pods)
                    self._nodes[pool] = nodes + added
                taken[pool] += pods - left
                pods = left
        return +taken

    def unplaced(self, wanted: Iterable[tuple[Attempts, int]]) -> int:
        """How many of these pods would find no room beside those that are there."""
        trial = Packing(self)
        ordered = sorted(wanted, key=lambda each: packing_order(each[0]))
        return sum(pods - trial.add(fits, pods).total() for fits, pods in ordered)

    def _of(self, pool: CandidatePool) -> _Nodes:
        if pool in self._nodes:
            return self._nodes[pool]
        return [(offers(pool.node), pool.pool.min_nodes)]


def nodes_for(attempt: Attempt, pods: int) -> int:
    """How many more of the pool's nodes that many such pods need."""
    return -(-pods // (pods_per_node(attempt.pod, attempt.node) or 1))


def packing_order(fits: Attempts) -> tuple[float, ...]:
    """Sorts first the pods with the fewest pools, and then the biggest."""
    pod = by_size(fits[0].pod)
    return len(fits), -pod.gpus, pods_per_node(pod, fits[0].node) or 0


def _fill(nodes: _Nodes, pod: Pod, pods: int) -> tuple[_Nodes, int]:
    """The nodes with as many of the pods as they hold, and how many pods are left."""
    filled: _Nodes = []
    need, most = needs(pod), 1 if keeps_apart(pod) else pods
    ports = dict.fromkeys(map(str, pod.host_ports))  # A node keeps those that are taken as keys.
    for free, number in nodes:
        each = pods_within(need, free) if pods and number and free.keys().isdisjoint(ports) else 0
        if each is None:  # A node of unknown size may hold them all.
            each = pods
        each = min(each, most)
        full, rest = min(divmod(pods, each), (number, 0)) if each else (0, 0)
        for count, held in ((full, each), (min(rest, 1), rest)):
            if count:
                left = {name: has and has - need.get(name, 0) * held for name, has in free.items()}
                filled.append((left | ports, count))
                number, pods = number - count, pods - count * held
        if number:
            filled.append((free, number))
    return filled, pods


class Shortfall(NamedTuple):
    template: int  # which of them shows it
    needed: int
    room: Room
    certain: bool = True  # False where another order of packing might hold them


def shortfall(wanted: Sequence[tuple[Attempts, int]]) -> Shortfall | None:
    """Why so many pods of each template cannot all run at once, with nothing else on the pools."""
    rooms = {
        at: room
        for at, (attempts, pods) in enumerate(wanted)
        if pods and any(each.fits for each in attempts) and (room := most_pods(attempts))
    }
    alone = [Shortfall(at, wanted[at][1], room) for at, room in rooms.items()]
    found = _side_by_side({at: wanted[at] for at in rooms}) if len(rooms) > 1 else None
    if found and found.certain:
        return found
    return next((each for each in alone if each.needed > each.room.pods), found)


def _side_by_side(wanted: dict[int, tuple[Attempts, int]]) -> Shortfall | None:
    fitting = {at: ([e for e in all if e.fits], pods) for at, (all, pods) in wanted.items()}
    numbers: Counter[tuple[Attempt, ...]] = Counter()
    first: dict[tuple[Attempt, ...], int] = {}
    for at, (fits, pods) in fitting.items():
        alike = tuple(each._replace(pod=by_size(each.pod)) for each in fits)
        numbers[alike] += pods
        first.setdefault(alike, at)
    for alike, at in list(first.items())[:MAX_COMPARED]:
        needed = sum(pods for other, pods in numbers.items() if _takes_as_much(other, alike))
        if (room := most_pods(alike)) and needed > room.pods:
            return Shortfall(at, needed, room)
    if left := Packing().unplaced(fitting.values()):
        return Shortfall(min(wanted), numbers.total(), Room(numbers.total() - left), certain=False)
    return None


def _takes_as_much(fits: Attempts, other: Attempts) -> bool:
    """Whether each such pod takes the place of one of the other's, at least."""
    has = needs(fits[0].pod)
    is_as_big = all(has.get(name, 0) >= amount for name, amount in needs(other[0].pod).items())
    return is_as_big and {each.candidate for each in fits} <= {each.candidate for each in other}
