from collections.abc import Iterator
from dataclasses import replace

from capacity.text import counted
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan
from policies.model.versions import minor_of

WAIT = "wait until there is stock"

EXAMPLE = Example(
    refused="pools: {ci-training-h100: {minSize: 1}}",
    accepted="pools: {ci-training-h100: {minSize: 0}}",
)


@rule("out-of-stock", scope="both", example=EXAMPLE)
def out_of_stock(context: Context) -> Iterator[Finding]:
    """An edit must not need a node at once, of a type that is out of stock.

    `up` would wait 30 minutes for the node, and fail. Stock changes by the hour, so a snapshot
    gives only a warning. So do a minor upgrade, which replaces each node, and a pool that
    `doctor --fix` has parked or capped.
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    missing, renewal = _missing_nodes(context, pool), _renewal(context, pool)
    supply = context.supply(pool)
    if not (missing or renewal) or supply.stock != "shortage" or supply.quota == 0:
        return
    shortage = f"{pool.type} is out of stock in {pool.zone}."
    if not context.account.is_live:
        shortage = f"{pool.type} was out of stock in {pool.zone} when the snapshot was taken."
    if missing:
        finding = _waiting(context, pool, counted(missing, "new node"), shortage)
        yield finding if context.account.is_live else replace(finding, level="warn")
    elif running := context.running(pool):
        yield pool.finding(
            "warn",
            f"Pool {pool.name} would give up its {counted(running, 'running node')}, "
            "and may get no new one.",
            "type",
            detail=[renewal, shortage],
            fixes=[WAIT, context.undo(pool)],
        )


def _missing_nodes(context: Context, pool: PoolPlan) -> int:
    """Those that `up` would wait for."""
    live = context.live_pool(pool)
    if not live or context.is_created(pool):
        return max(pool.min_nodes, int(pool.input("size") or 0))
    # A resource that gives no minimum keeps the live one.
    is_left_out = pool.autoscaling and pool.inputs and "minSize" not in pool.inputs
    if is_left_out or pool.min_nodes <= live.min_nodes:
        return 0
    return max(pool.min_nodes - context.running(pool), 0)


def _renewal(context: Context, pool: PoolPlan) -> str:
    """Why the edit exchanges the live pool's nodes for new ones. Empty if it does not."""
    if not (live := context.live_pool(pool)):
        return ""
    if context.is_created(pool):
        return "The edit replaces the pool."
    stays_behind = (
        pool.version == pool.cluster.version and pool.cluster.setting("upgradePools") is False
    )
    if pool.version and not stays_behind and minor_of(pool.version) != minor_of(live.version):
        return f"The upgrade to {pool.version} replaces each node."
    return ""


def _waiting(context: Context, pool: PoolPlan, nodes: str, shortage: str) -> Finding:
    key = "minSize" if pool.autoscaling else "size"
    detail = [f"The pool needs {nodes} at once.", shortage]
    # `doctor --fix` caps a pool that cannot reach its minimum at the nodes that it has. The
    # program, which has the state, has already put such pools at their live bounds.
    live, has_state = context.live_pool(pool), context.plan.owned is not None
    if not live:
        fix = pool.set(pool.starting_at(0)) if context.can_empty(pool) else context.other_type(pool)
    elif fix := context.undo(pool):
        detail.append("The live pool would be deleted first.")
    elif not live.autoscaling and (live.is_parked or (pool.autoscaling and not has_state)):
        return pool.finding(
            "warn",
            f"Pool {pool.name} stays capped below its {key} until there is stock.",
            key,
            detail=detail,
            fixes=pool.set(pool.starting_at(live.size))
            if pool.is_raw
            else "run `poolctl doctor --fix` once there is stock",
        )
    else:
        running = context.running(pool)
        fix = pool.set({key: live.min_nodes if pool.autoscaling else running})
        if live.max_nodes == running and not has_state and not pool.is_raw:
            detail.append("If `poolctl doctor --fix` capped the pool, `up` leaves it so.")
    summary = f"`up` would wait 30 minutes for a node of pool {pool.name}, and then fail."
    return pool.finding("block", summary, key, detail=detail, fixes=[fix, WAIT])
