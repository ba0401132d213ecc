"""Counts the pods that can share each ResourceClaim."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from policies.dra.placement import PoolIndex
from policies.model.dra import DraCase, Pods, declared_pods


@dataclass
class Consumers:
    cluster: str | None
    namespace: str | None
    claim: str | None
    counts: dict[Pods, int | None] = field(default_factory=dict)
    strays: int = 0  # more pods that may be on this claim, as their claim or namespace is unknown

    @property
    def total(self) -> int:
        return sum(filter(None, self.counts.values()))

    @property
    def largest(self) -> Pods:
        return max(self.counts, key=lambda pods: self.counts[pods] or 0)

    def __str__(self) -> str:
        ranked = sorted(self.counts.items(), key=lambda item: -(item[1] or 0))
        parts = [
            f"{pods}: {'unknown' if count is None else count}{f', as {pods.counted_as}' if pods.counted_as else ''}"
            for pods, count in ranked[:3]
        ]
        return "; ".join(parts + [f"and {len(ranked) - 3} more"] * (len(ranked) > 3))


def consumers(case: DraCase) -> Iterator[Consumers]:
    claims: dict[object, Consumers] = {}
    nodes = _Nodes(case)
    everything = _all_pods(case)
    one_cluster = len({pods.site for pods in case.plan.pods}) <= 1
    for pods in everything:
        for name in dict.fromkeys(claim.name for claim in pods.claims if claim.shared):
            named = name is not None and pods.namespace is not None
            key: object = (None if one_cluster else pods.site, pods.namespace, name) if named else pods
            group = claims.setdefault(key, Consumers(pods.cluster, pods.namespace, name))
            group.counts[pods] = nodes.count(pods) if pods.per_node else pods.count

    strays: dict[str | None, int] = defaultdict(int)
    for key, group in claims.items():
        if isinstance(key, Pods):
            strays[group.claim] += group.total
    all_strays = sum(strays.values())
    for key, group in claims.items():
        others = all_strays if group.claim is None else strays[None] + strays[group.claim]
        group.strays = others - group.total * isinstance(key, Pods)
        yield group


def _all_pods(case: DraCase) -> list[Pods]:
    """A declared workload that the stack also deploys, under the same name, counts once."""
    deployed = {(pods.name, pods.namespace, claim.name): pods for pods in case.plan.pods for claim in pods.claims}
    everything = dict.fromkeys(case.plan.pods)
    claims = {manifest.shared_as for manifest in case.plan.manifests}
    for pods in declared_pods(case.settings):
        claim = pods.claims[0].name
        twin = deployed.get((pods.name, pods.namespace, claim))
        if twin and (twin.count or 0) >= (pods.count or 0):
            continue
        # One resource alone answers for a workload only if it is that workload's claim.
        if case.whole or (pods.namespace, claim) in claims:
            everything.pop(twin or pods, None)
            everything[pods] = None
    return list(everything)


class _Nodes:
    """Adds up the maxima of a set of pools one binary digit at a time, with no scan of the pools."""

    def __init__(self, case: DraCase) -> None:
        maxima = [pool.size.maximum for pool in case.plan.pools]
        self._index = index = PoolIndex(case.plan.pools)
        self._unbounded = index.where(maximum is None for maximum in maxima)
        digits = max(filter(None, maxima), default=0).bit_length()
        self._digits = [index.where((maximum or 0) >> digit & 1 for maximum in maxima) for digit in range(digits)]

    def count(self, pods: Pods) -> int | None:
        pools = self._index.reach(pods.placement, pods.cluster).perhaps
        if not pools or pools & self._unbounded:
            return None
        nodes = sum((pools & having).bit_count() << digit for digit, having in enumerate(self._digits))
        return pods.surge.added_to(nodes)
