from collections.abc import Iterator

from capacity.scheduling import BURST_TAINT
from capacity.text import counted
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan
from policies.quota_advice import ask_for, quota_edits, quota_fixes

EXAMPLE = Example(
    refused="pools: {ci-training-h100: {type: H100-SXM-2-80G}}",
    accepted="pools: {ci-training-h100: {type: H100-1-80G}}",
)


@rule("zero-quota", scope="resource", waivable=False, example=EXAMPLE)
def zero_quota(context: Context) -> Iterator[Finding]:
    """A pool's type must have a quota above 0 in its zone.

    Scaleway accepts the pool all the same. Its first node then sticks in `creation_error`, and the
    autoscaler can stop scaling the healthy pools too. A live pool that is parked, or capped at its
    running nodes with `autoscaling: false` and a `size`, asks for no new node and gets a warning.
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    if context.supply(pool).quota != 0:
        return
    fact = f"The account's quota for {pool.type} in {pool.zone} is 0."
    need = context.quota_need(pool)
    if context.is_capped(pool):
        nodes = counted(pool.max_nodes, "running node")
        yield pool.finding(
            "warn",
            f"Pool {pool.name} has no quota, and must stay parked."
            if pool.is_parked
            else f"Pool {pool.name} has no quota, so a node that fails or is upgraded will not return.",
            "type",
            detail=[fact, "" if pool.is_parked else f"The pool is capped at its {nodes}."],
            fixes=[ask_for(need), *(edit.words for edit in quota_edits(context, pool))],
            quota=need,
        )
        return
    # Capping or dropping a burst pool is a small edit. The pool that carries the cluster must not
    # stop every `up`.
    is_tainted = any(taint.key == BURST_TAINT.key for taint in pool.node_taints)
    is_burst = not pool.min_nodes or context.is_gpu(pool) or is_tainted
    yield pool.finding(
        "block",
        f"Pool {pool.name} would never get a new node, because it has no quota.",
        "type",
        detail=[
            fact,
            "Scaleway accepts the pool, but its nodes stick in creation_error.",
            "That can stall the autoscaler for the other pools.",
        ],
        fixes=quota_fixes(context, pool),
        pre_existing=not is_burst and context.is_kept(pool),
        quota=need,
    )
