"""Counts the pods that can share each ResourceClaim."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from capacity.manifests.demand import share
from capacity.text import counted
from policies.model.dra.plan import DraContext, DraPlan, MorePodsIf, PodSet
from policies.model.dra.pool_index import PoolIndex

SHOWN = 3
HIDDEN_POOLS = MorePodsIf(
    "it runs on pools whose labels the stack does not show", "select its pools by name"
)


@dataclass
class Consumers:
    namespace: str | None
    claim: str | None
    workloads: list[PodSet] = field(default_factory=list)
    strays: int = 0  # more pods that may be on this claim, as their claim or namespace is unknown

    @property
    def total(self) -> int:
        return sum(pods.count for pods in self.workloads)

    @property
    def largest(self) -> PodSet:
        return max(self.workloads, key=lambda pods: pods.count)

    @property
    def uncounted(self) -> PodSet | None:
        return next((pods for pods in self.workloads if not pods.count_known), None)

    @property
    def title(self) -> str:
        return f"ResourceClaim {self.namespace or '(unknown)'}/{self.claim or '(unknown)'}"

    def counts(self) -> list[str]:
        """A sentence for each of the largest workloads."""
        ranked = sorted((pods for pods in self.workloads if pods.count), key=lambda p: -p.count)
        lines = [
            f"{pods} runs up to {counted(pods.count, 'pod')}"
            f"{pods.counted_as and ': '}{pods.counted_as}."
            for pods in ranked[:SHOWN]
        ]
        rest = [f"The rest come from {counted(len(ranked) - SHOWN, 'more workload')}."]
        return lines + rest if len(ranked) > SHOWN else lines


def consumers(context: DraContext) -> list[Consumers]:
    named: dict[object, Consumers] = {}
    unnamed: list[Consumers] = []
    one_site = len({pods.site for pods in context.plan.pods}) <= 1
    for pods in _with_declared(context):
        for claim in dict.fromkeys(claim.name for claim in pods.claims if claim.shared):
            if claim is None or pods.namespace is None:
                unnamed.append(Consumers(pods.namespace, claim, [pods]))
            else:
                key = (None if one_site else pods.site, pods.namespace, claim)
                named.setdefault(key, Consumers(pods.namespace, claim)).workloads.append(pods)

    strays: Counter[str | None] = Counter()
    for group in unnamed:
        strays[group.claim] += group.total
    all_strays = strays.total()
    for group in named.values():
        group.strays = strays[None] + strays[group.claim]
    for group in unnamed:
        group.strays = (
            strays[None] + strays[group.claim] if group.claim else all_strays
        ) - group.total
    return [*named.values(), *unnamed]


def _with_declared(context: DraContext) -> list[PodSet]:
    """A declared workload that the stack also deploys, under the same name, counts once."""
    declared = {(pods.name, pods.namespace, pods.claims[0].name): pods for pods in context.declared}
    deployed = []
    for pods in _counted(context.plan):
        keys = [
            key
            for claim in pods.claims
            if (key := (pods.name, pods.namespace, claim.name)) in declared
        ]
        if keys and declared[keys[0]].count > pods.count:
            pods = replace(
                pods, claims=tuple(claim for claim in pods.claims if claim.name != keys[0][2])
            )
        elif keys:
            del declared[keys[0]]
        deployed.append(pods)
    return [*deployed, *declared.values()]


def _counted(plan: DraPlan) -> Iterator[PodSet]:
    """A DaemonSet has a pod on each node.

    The maxima are added one binary digit at a time, with no scan of pools.
    """
    index, maxima = PoolIndex(plan.pools), [pool.size.maximum for pool in plan.pools]
    unbounded = index.where(maximum is None for maximum in maxima)
    digits = range(max(filter(None, maxima), default=0).bit_length())
    having = [index.where((maximum or 0) >> digit & 1 for maximum in maxima) for digit in digits]
    for pods in plan.pods:
        if pods.per_node:
            reach = index.reach(pods.pod, pods.cluster)
            nodes = (
                sum((pools & having[digit]).bit_count() << digit for digit in digits)
                for pools in reach
            )
            surely, perhaps = (n and n + (share(pods.max_surge, n, up=True) or 0) for n in nodes)
            known = pods.count_known and reach.perhaps != 0 and not reach.perhaps & unbounded
            pods = replace(
                pods,
                count=surely,
                count_known=known,
                maybe_more=perhaps - surely,
                maybe_if=HIDDEN_POOLS,
            )
        yield pods
