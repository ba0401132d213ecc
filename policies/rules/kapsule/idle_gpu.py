from collections.abc import Iterator

from capacity.pricing import euros, monthly
from capacity.text import counted
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import ClusterPlan, PoolPlan

EXAMPLE = Example(
    refused="pools: {ci-training-l40s: {minSize: 1}}",
    accepted="pools: {ci-training-l40s: {minSize: 0}}",
)


@rule("idle-gpu", scope="both", can_block=False, example=EXAMPLE)
def idle_gpu(context: Context) -> Iterator[Finding]:
    """A GPU pool is paid for while it idles if its minimum is above 0, or if `disableScaleDown` is set.

    That can be right, for a warm node or for DRA. A waiver records that it is meant.
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    can_grow = pool.max_nodes > pool.min_nodes
    keeps_woken_nodes = can_grow and _never_scales_down(context, pool.cluster)
    type = context.instance_type(pool) if pool.min_nodes or keeps_woken_nodes else None
    if not type or not type.gpus:
        return
    # With no quota, `zero-quota` asks for a fixed size, and would refuse a minimum of 0.
    if pool.min_nodes and context.supply(pool).quota != 0:
        reason = "DRA needs a node" if pool.dra else "a warm node"
        yield pool.finding(
            "warn",
            f"Pool {pool.name} costs {euros(monthly(type, pool.min_nodes))} a month even when idle.",
            "minSize" if pool.autoscaling else "size",
            detail=f"It keeps {counted(pool.min_nodes, f'{pool.type} node')} at all times.",
            fixes=[
                _scale_to_zero(pool) if context.can_empty(pool) else "",
                context.waive("idle-gpu", pool, reason),
            ],
        )
    if keeps_woken_nodes:
        yield Finding(
            "warn",
            f"Pool {pool.name} can cost {euros(monthly(type, pool.max_nodes))} a month "
            "even when idle.",
            pool.name,
            detail="With disableScaleDown it keeps every node that it wakes, "
            f"up to {counted(pool.max_nodes, f'{pool.type} node')}.",
            fixes=pool.cluster.set({"autoscaler.disableScaleDown": False}),
            path=("cluster", "autoscaler", "disableScaleDown"),
            urn=pool.urn,
        )


def _scale_to_zero(pool: PoolPlan) -> str:
    if pool.autoscaling:
        return pool.set(pool.starting_at(0))
    bounds = {"autoscaling": True, "minSize": 0, "maxSize": pool.max_nodes}
    return pool.set(bounds, size=0) if pool.is_raw else f"{pool.set(bounds)}, and remove its size"


def _never_scales_down(context: Context, cluster: ClusterPlan) -> bool:
    if cluster.declared or not context.plan.whole:
        return cluster.setting("autoscaler.disableScaleDown") is True
    live = context.live_cluster(cluster)
    return bool(live and live.autoscaler_config and live.autoscaler_config.scale_down_disabled)
