import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from capacity.pools import NodePool
from capacity.pricing import HOURS_A_MONTH, cents, euros, hourly, idle_size, monthly
from capacity.text import counted, listed
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan

Size = Literal["min_nodes", "max_nodes"]
MONTHS: dict[Size, tuple[str, str, str]] = {
    "min_nodes": ("idleMonthly", "An idle", "minimum"),
    "max_nodes": ("peakMonthly", "A peak", "maximum"),
}

EXAMPLE = Example(
    refused="pools: {ci-training-h100: {type: H100-2-80G}}",
    accepted="""
        pools: {ci-training-h100: {type: H100-2-80G}}
        guardrails: {budget: {nodeHourly: 6, peakMonthly: 9100}}
    """,
)


@rule("budget", scope="both", example=EXAMPLE)
def budget(context: Context) -> Iterator[Finding]:
    """A node's hourly price, and the stack's idle and peak month, must be within their limits.

    Prices are the catalog's, for instances alone, at 730 hours a month. A limit that is not set is
    not checked. It warns if the idle month passes its limit only with the nodes that always-on pods
    keep up.
    """
    limits = context.guardrails.budget
    if {limits.node_hourly, limits.idle_monthly, limits.peak_monthly} != {None}:
        yield from context.each_pool(_check_node)
    if limits.idle_monthly is not None:
        yield from _check_month(context, "min_nodes", limits.idle_monthly)
        if any(context.plan.manifests.values()):
            yield from _check_always_on(context, limits.idle_monthly)
    if limits.peak_monthly is not None:
        yield from _check_month(context, "max_nodes", limits.peak_monthly)


def _check_node(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    limit, type = context.guardrails.budget.node_hourly, context.instance_type(pool)
    if not type and context.pre_existing(pool):
        yield pool.finding(
            "warn",
            f"Pool {pool.name} is left out of the budget: {pool.type} has left the catalog.",
            fixes=context.other_type(pool),
        )
    if type and limit is not None and hourly(type) > Decimal(str(limit)):
        yield pool.finding(
            "block",
            f"A node of pool {pool.name} costs {euros(hourly(type))} an hour, "
            f"over the limit of {euros(limit)}.",
            "type",
            detail=f"Left running, one {pool.type} comes to {euros(monthly(type, 1))} a month.",
            fixes=[
                context.set_guardrail("budget.nodeHourly", math.ceil(hourly(type) * 100) / 100),
                context.other_type(pool, which=" that costs less"),
            ],
            pre_existing=context.pre_existing(pool),
        )


def _check_month(context: Context, size: Size, limit: float) -> Iterator[Finding]:
    plan = context.plan
    months = {pool: _month(context, pool, size) for pool in plan.pools if not pool.unknown}
    if cents(total := sum(months.values(), Decimal())) <= cents(limit):
        return
    # A policy that sees one resource cannot tell which live pools are the stack's, so it counts
    # them all.
    live = (
        map(context.live_pool, months)
        if plan.whole
        else context.live_pools(plan.clusters[0]).values()
    )
    before = sum(_month(context, NodePool.of_live(pool), size) for pool in live if pool)
    pre_existing = total <= before + sum(_cost_of_capping(context, pool, size) for pool in months)
    if pre_existing and not plan.whole:
        return
    key, month, bound = MONTHS[size]
    by_cost = sorted(months, key=months.__getitem__, reverse=True)
    warm = ", or warm" if size == "min_nodes" and any(pool.warm for pool in months) else ""
    excess = total - Decimal(str(limit))
    cuts = (_cut(context, pool, size, excess) for pool in by_cost if months[pool] >= excess)
    yield Finding(
        "block",
        f"{month} month would cost {'' if plan.whole else 'at least '}{euros(total)}, "
        f"over the limit of {euros(limit)}.",
        detail=[
            f"That is {HOURS_A_MONTH} hours with every pool at its {bound}{warm}.",
            f"Pool {by_cost[0].name} takes the most, {euros(months[by_cost[0]])}.",
        ],
        fixes=[
            next(filter(None, cuts), ""),
            context.set_guardrail(f"budget.{key}", math.ceil(total)),
        ],
        pre_existing=pre_existing,
        path=("guardrails", "budget", key),
    )


def _check_always_on(context: Context, limit: float) -> Iterator[Finding]:
    from policies.model.pods.always_on import idle_nodes

    pools = [pool for pool in context.plan.pools if not pool.unknown]
    if cents(sum(_month(context, pool, "min_nodes") for pool in pools)) > cents(limit):
        return  # That is reported already.
    kept, total = idle_nodes(context), Decimal()
    for pool in pools:
        if type := context.instance_type(pool):
            total += monthly(
                type, idle_size(pool, kept[pool.name].nodes if pool.name in kept else 0)
            )
    if cents(total) > cents(limit):
        workloads = [name for each in kept.values() for name in each.workloads]
        yield Finding(
            "warn",
            f"Always-on pods bring an idle month to {euros(total)}, over the limit of {euros(limit)}.",
            detail=[
                f"Pool {name} keeps {counted(each.nodes, 'node')} for {listed(each.workloads)}."
                for name, each in kept.items()
            ],
            fixes=[
                context.set_guardrail("budget.idleMonthly", math.ceil(total)),
                f"scale {listed(list(dict.fromkeys(workloads)))} to zero when idle",
            ],
            path=("guardrails", "budget", "idleMonthly"),
        )


def _cut(context: Context, pool: PoolPlan, size: Size, excess: Decimal) -> str:
    """The fix that saves that much on one pool, if there is one."""
    nodes = math.ceil(excess * _nodes(pool, size) / _month(context, pool, size))
    if size == "max_nodes" or not pool.autoscaling:
        return context.shrink(pool, nodes)
    if _nodes(pool, size) > pool.min_nodes:
        return f"shorten or remove {pool.place('warm')}"
    left = pool.min_nodes - nodes
    is_possible = left > 0 or (left == 0 and context.can_empty(pool))
    return pool.set(pool.starting_at(left)) if is_possible else ""


def _cost_of_capping(context: Context, pool: PoolPlan, size: Size) -> Decimal:
    """Other rules advise capping a pool at its running nodes with a `size`, so the budget must not refuse that."""
    live = context.live_pool(pool)
    if (
        not live
        or pool.autoscaling
        or getattr(pool, size) <= getattr(live, size)
        or not context.is_capped(pool)
    ):
        return Decimal()
    return _month(context, pool, size) - _month(context, NodePool.of_live(live), size)


def _nodes(pool: NodePool, size: Size) -> Decimal:
    return idle_size(pool) if size == "min_nodes" else Decimal(pool.max_nodes)


def _month(context: Context, pool: NodePool, size: Size) -> Decimal:
    type = context.instance_type(pool)
    return monthly(type, _nodes(pool, size)) if type else Decimal()
