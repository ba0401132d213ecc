import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from capacity.availability import Supply
from capacity.errors import Unavailable
from capacity.pools import NodePool
from capacity.scaleway.records import LiveCluster, LivePool
from capacity.text import counted, listed
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.other_limits import other_limits
from policies.model.plan import ClusterPlan, PoolPlan
from policies.quota_advice import ask_for, quota_fixes

EXAMPLE = Example(
    refused="pools: {ci-compile-cpu: {upgradePolicy: {maxSurge: 1}}}",
    accepted="pools: {ci-compile-cpu: {maxSize: 3, upgradePolicy: {maxSurge: 1}}}",
)


@rule("quota-headroom", scope="both", example=EXAMPLE)
def quota_headroom(context: Context) -> Iterator[Finding]:
    """The quota of a type must cover every pool at its maximum, upgrade surge, and all other servers.

    The autoscaler cannot see quota. The node that goes over it sticks in `creation_error`, at the
    busiest moment. The rule warns when another cluster can grow into the same quota, and when the
    quota holds only if another pool shrinks, which `up --target` can leave out. It also warns when
    the pools at their maxima would overfill a placement group, or the account's quota of IP
    addresses or Block Storage if it lists one.
    """
    quotas: dict[tuple[str, tuple[str, ...]], _Quota] = {}

    def check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
        supply = context.supply(pool)
        if supply.quota and pool.max_nodes:  # A quota that is 0 or missing has a rule of its own.
            quota = quotas.setdefault((supply.type, supply.zones), _Quota(context, supply))
            yield from _check(context, pool, quota, supply.quota)

    yield from context.each_pool(check)
    if context.plan.whole:
        yield from other_limits(context)


@dataclass(frozen=True, eq=False)
class _Quota:
    """What an edit does to one quota besides its `Demand`, worked out once for all the pools that share it."""

    context: Context
    supply: Supply

    @cached_property
    def pools(self) -> list[PoolPlan]:
        return list(filter(self.supply.is_used_by, self.context.plan.pools))

    @cached_property
    def siblings(self) -> list[PoolPlan]:
        return list(filter(self.supply.is_used_by, self.context.plan.siblings))

    @cached_property
    def undeclared(self) -> dict[NodePool, int]:
        """With the servers that each runs."""
        running = Counter(server.pool_id for server in self.supply.servers)
        return {
            pool: running[pool.id]
            for pool in self.context.undeclared_pools()
            if self.supply.is_used_by(pool)
        }

    @cached_property
    def grows(self) -> bool:
        return any(map(self._grows, self.pools))

    @cached_property
    def sibling_grows(self) -> bool:
        return any(map(self._grows, self.siblings))

    def _grows(self, pool: PoolPlan) -> bool:
        return bool(pool.max_nodes) and not self.context.pre_existing(pool)

    @cached_property
    def during_up(self) -> int:
        """The servers in the program's clusters.

        Pools are removed only after the new ones are made.
        """
        minima = sum(pool.min_nodes for pool in (*self.pools, *self.siblings))
        return minima + sum(self.undeclared.values())

    @cached_property
    def uncertain(self) -> int:
        """What undeclared pools can add, where there is no telling whether the stack removes them."""
        unsure = (pool for pool in self.undeclared if self.context.plan.removes(pool) is None)
        return sum(max(pool.max_nodes - self.undeclared[pool], 0) for pool in unsure)

    @cached_property
    def freed(self) -> dict[str, int]:
        """By the name of each live pool that the edit shrinks, removes or moves off this quota."""
        plan = self.context.plan
        freed = {pool.name: _peak(pool) for pool in self.undeclared if plan.removes(pool)}
        for pool in plan.pools:
            live = self.context.live_pool(pool)
            if (
                live
                and not pool.unknown
                and self.supply.is_used_by(before := NodePool.of_live(live))
            ):
                after = _peak(pool) if self.supply.is_used_by(pool) else 0
                freed[pool.name] = _peak(before) - after
        return {name: nodes for name, nodes in freed.items() if nodes > 0}

    @cached_property
    def elsewhere(self) -> dict[str, int]:
        """The nodes that each pool of another cluster can add."""
        growth = self.supply.growth_elsewhere(self.context.live_cluster_ids())
        return {_in_cluster(pool, cluster): nodes for cluster, pool, nodes in growth}


def _peak(pool: NodePool) -> int:
    return pool.max_nodes + pool.surge


def _check(context: Context, pool: PoolPlan, quota: _Quota, limit: float) -> Iterator[Finding]:
    demand, pre_existing = context.demand(pool), context.pre_existing(pool)
    during_up = quota.during_up + demand.outside
    if demand.total > limit:
        if not pre_existing or not quota.grows:  # The pools that grow are the ones to report.
            yield pool.finding(
                "block",
                f"Pool {pool.name} can outgrow its quota, and a node would then fail to start.",
                "maxSize",
                detail=_sum(context, pool, quota, int(limit)),
                fixes=quota_fixes(context, pool),
                # The sibling's own check may have come first, and not have seen this pool.
                pre_existing=pre_existing and not quota.sibling_grows,
                quota=context.quota_need(pool),
            )
    elif during_up > limit and pool.min_nodes and not pre_existing:
        room = max(pool.min_nodes - int(during_up - limit), 0)
        yield pool.finding(
            "block",
            f"Pool {pool.name} would go over its quota during `up`, and a node would fail to start.",
            "minSize",
            detail=[
                f"It needs {counted(pool.min_nodes, 'node')} of {pool.type} before the pools that "
                "this edit removes are gone.",
                f"That makes {during_up}, and the quota is {limit}.",
            ],
            fixes=[
                f"{pool.set(pool.starting_at(room))} for this `up`"
                if room or not context.is_needed(pool)
                else "",
                "remove those pools first, in an `up` of their own",
            ],
        )
    elif context.plan.whole and limit < math.inf:
        yield from _warnings(pool, quota, demand.total, int(limit), pre_existing)


def _sum(context: Context, pool: PoolPlan, quota: _Quota, limit: int) -> list[str]:
    demand, of_siblings = context.demand(pool), sum(each.max_nodes for each in quota.siblings)
    parts = [
        (pool.max_nodes, "for its maximum"),
        (demand.maxima - pool.max_nodes - of_siblings, "for the maxima of other pools"),
        (
            of_siblings,
            f"for {listed([_in_cluster(each, each.cluster) for each in quota.siblings])}",
        ),
        (demand.surge, "for upgrade surge"),
        (demand.undeclared, "for pools that the stack does not declare"),
        (demand.outside, "running outside this cluster"),
    ]
    shares = [f"{count} {what}" for count, what in parts if count]
    return [
        f"{pool.type} in {pool.zone} can reach {counted(demand.total, 'server')}, "
        f"and the quota is {limit}.",
        f"That is {', '.join(shares)}." if shares[1:] else "",
    ]


def _warnings(
    pool: PoolPlan, quota: _Quota, total: int, limit: int, pre_existing: bool
) -> Iterator[Finding]:
    context = quota.context

    def shared(summary: str, detail: str, peak: int) -> Finding:
        need = context.quota_need(pool)._replace(needed=peak)
        return pool.finding(
            "warn",
            f"Pool {pool.name} can run out of quota, which it shares with {summary}.",
            "maxSize",
            detail=[detail, f"Together they can ask for {peak}, and the quota is {limit}."],
            fixes=[context.shrink(pool, peak - limit), ask_for(need)],
            quota=need,
        )

    if total + quota.uncertain > limit:
        more = f"{counted(quota.uncertain, 'more node')} of {pool.type}"
        detail = f"Unless this edit removes those pools, they can ask for {more}."
        finding = shared("pools that the stack does not declare", detail, total + quota.uncertain)
        yield replace(finding, quota=None)  # Too uncertain for a ticket.
    freed = {} if pre_existing or pool.name in quota.freed else quota.freed
    if (partial := total + sum(freed.values())) > limit:
        others = listed([f"pool {name}" for name in freed])
        yield pool.finding(
            "warn",
            f"Pool {pool.name} stays within its quota only if the whole edit is applied.",
            "maxSize",
            detail=[
                f"It needs the {pool.type} quota that the change to {others} frees.",
                f"Without that, as with `up --target`, the pools can ask for {partial} of {limit}.",
            ],
            fixes=["run `pulumi up` without --target", f"apply the change to {others} first"],
        )
    try:
        elsewhere = quota.elsewhere
    except Unavailable as error:
        yield Finding(
            "warn",
            "Other clusters may be able to grow into this stack's quotas.",
            detail=["Their pools could not be read.", str(error)],
            fixes="give the API key KubernetesReadOnly on every Project of the Organization",
        )
        return
    if (peak := total + sum(elsewhere.values())) > limit:
        detail = f"{pool.type} is also the type of {listed(list(elsewhere))}."
        yield shared("another cluster", detail, peak)


def _in_cluster(pool: PoolPlan | LivePool, cluster: ClusterPlan | LiveCluster) -> str:
    return f"pool {pool.name} of cluster {cluster.name}"
