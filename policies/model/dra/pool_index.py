"""Which pools of any cloud a pod can land on, as `why_not` says.

A set of pools is an int with a bit for each. The index splits the pools into the few sets that a
pod cannot tell apart, and asks `why_not` about one pool of each, so the work does not grow by pods
times pools.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import product
from operator import or_
from typing import NamedTuple

from capacity.nodes import NodeTemplate
from capacity.placement import rules_out, why_not
from capacity.pods import Pod, Requirement, Term
from capacity.scheduling import POOL_LABEL
from policies.model.dra.plan import URN_LABEL, DraPool, Labels
from policies.settings.dra import DRA_LABELS

POOL_NAMES = (
    *(POOL_LABEL, "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool"),
    *("kubernetes.azure.com/agentpool", "karpenter.sh/nodepool", "doks.digitalocean.com/node-pool"),
)
NEGATIONS = ("NotIn", "DoesNotExist")


def _none_of(*keys: str) -> str:
    return f"(?!({'|'.join(map(re.escape, keys))})$)"


# Labels that a node gets as it starts, so that a pool's definition does not show them.
ON_EVERY_GPU_NODE = re.compile(
    r"kubernetes\.io/(os|arch)|nvidia\.com/gpu\.(present|deploy\..*)|.*/pci-.*\.present"
)
SET_AT_RUN_TIME = re.compile(
    _none_of(*POOL_NAMES, *DRA_LABELS)
    + r"([^/]*\.)?(kubernetes\.io|k8s\.io|nvidia\.com|scaleway\.com|scw\.cloud|amazonaws\.com|k8s\.aws|karpenter\.sh"
    r"|google\.com|gke\.io|azure\.com|nebius\.com|x-k8s\.io|digitalocean\.com|oraclecloud\.com)/.*"
)
SET_BY_A_BOOT_SCRIPT = re.compile(_none_of(*POOL_NAMES) + ".*")


class Reach(NamedTuple):
    surely: int
    perhaps: int  # includes the sure ones


class PoolIndex:
    def __init__(self, pools: Sequence[DraPool]) -> None:
        self._pools = pools
        self._most_taints = max((len(pool.taints) for pool in pools), default=0)
        self._positions: dict[Hashable, list[int]] = defaultdict(list)
        self._values: dict[str, set[str]] = defaultdict(set)
        self._value_counts: dict[str, set[int]] = defaultdict(set)
        for position, pool in enumerate(pools):
            for trait in _traits(pool):
                self._positions[trait].append(position)
            for key, values in _labels(pool).items():
                self._values[key].update(values or ())
                self._value_counts[key].add(len(values or ()))
        # Keeping a set for every trait would take memory by the square of the number of pools.
        self._with = lru_cache(256)(lambda *trait: _set_of(self._positions.get(trait, ())))
        self.reach = lru_cache(256)(self._reach)

    def where(self, answers: Iterable[object]) -> int:
        """The pools whose answer is true, given one answer for each."""
        return _set_of(position for position, answer in enumerate(answers) if answer)

    def members(self, pools: int) -> Iterator[DraPool]:
        while pools:
            lowest = pools & -pools
            yield self._pools[lowest.bit_length() - 1]
            pools ^= lowest

    def _reach(self, pod: Pod, cluster: str | None) -> Reach:
        everywhere = (1 << len(self._pools)) - 1
        alike = [
            self._with("cluster", cluster) | self._with("cluster", None) if cluster else everywhere
        ]
        for trait in self._traits_seen_by(pod):
            having = self._with(*trait)
            alike = [part for pools in alike for part in (pools & having, pools & ~having) if part]
        surely = perhaps = 0
        for pools in alike:
            lands = _lands(pod, next(self.members(pools)))
            surely |= pools if lands else 0
            perhaps |= 0 if lands is False else pools
        return Reach(surely, perhaps)

    def _traits_seen_by(self, pod: Pod) -> Iterator[tuple[object, ...]]:
        yield ("incomplete",)
        for key, operator, values in requirements(pod):
            yield from (("values", key, number) for number in self._value_counts[key])
            compared = self._values[key] if operator in ("Gt", "Lt") else values or ()
            yield from (("label", key, value) for value in compared)
        for slot in range(self._most_taints):
            yield from (
                ("taint", slot, *toleration)
                for toleration in [(None, None, None), *pod.tolerations]
            )


def requirements(pod: Pod) -> list[Requirement]:
    return [*pod.selector, *(requirement for term in pod.affinity for requirement in term)]


def is_known(pod: Pod) -> bool:
    has_values = all(requirement.values is not None for requirement in requirements(pod))
    return has_values and not pod.unknown


def _lands(pod: Pod, pool: DraPool) -> bool | None:
    """None for "perhaps". A pool that allows several values of a label may start a node with any."""
    labels = _labels(pool)
    pod = replace(
        pod,
        selector=_without_assumed(pod.selector, labels),
        affinity=tuple(_without_assumed(term, labels) for term in pod.affinity),
    )
    choices = {key: labels[key] or (None,) for key, _, _ in requirements(pod) if key in labels}
    hidden = SET_AT_RUN_TIME if pool.labels_complete else SET_BY_A_BOOT_SCRIPT
    answer: bool | None = False
    for values in product(*choices.values()):
        node_labels = dict(zip(choices, values, strict=True))
        node = NodeTemplate(
            pool=pool.name, type="", labels=node_labels, maybe_labels=hidden, taints=pool.taints
        )
        if not (reasons := why_not(pod, node)):
            return True
        if not rules_out(reasons):
            answer = None
    return answer


def _without_assumed(term: Term, labels: Labels) -> Term:
    """Of a label that the pool does not show, every GPU node is taken to have the usual ones and to lack the rest."""
    return tuple(
        requirement
        for requirement in term
        if requirement.key in labels
        or not (requirement.operator in NEGATIONS or ON_EVERY_GPU_NODE.fullmatch(requirement.key))
    )


def _labels(pool: DraPool) -> Labels:
    return {**pool.labels, URN_LABEL: (pool.urn or "",)}


def _traits(pool: DraPool) -> Iterator[tuple[object, ...]]:
    yield ("cluster", pool.cluster)
    if not pool.labels_complete:
        yield ("incomplete",)
    for key, values in _labels(pool).items():
        yield ("values", key, len(values or ()))
        yield from (("label", key, value) for value in values or ())
    for slot, taint in enumerate(pool.taints):
        # Each toleration that would match the taint.
        matches = [(taint.key, taint.value), (taint.key, None), (None, None)]
        for match, effect in product(matches, [taint.effect, None]):
            yield ("taint", slot, *match, effect)


def _set_of(positions: Iterable[int]) -> int:
    return reduce(or_, (1 << position for position in positions), 0)
