from collections.abc import Iterator

from capacity.durations import parse_seconds
from capacity.text import counted
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan

# A placeholder leaves an idle node within a minute, and the autoscaler looks again within five.
IDLE_NODE_IS_SEEN_WITHIN = 6 * 60

EXAMPLE = Example(
    refused="""
        pools:
          ci-compile-cpu:
            warm: [{days: mon-fri, from: "08:00", to: "12:00", timeZone: Europe/Paris}]
        cluster: {autoscaler: {scaleDownUnneededTime: 2m, scaleDownUtilizationThreshold: 0.5}}
        guardrails: {budget: {idleMonthly: 300}}
    """,
    accepted="""
        pools:
          ci-compile-cpu:
            warm: [{days: mon-fri, from: "08:00", to: "12:00", timeZone: Europe/Paris}]
        guardrails: {budget: {idleMonthly: 300}}
    """,
)


@rule("warm-hours", scope="stack", can_block=False, example=EXAMPLE)
def warm_hours(context: Context) -> Iterator[Finding]:
    """A warm window should add a node, and the autoscaler should have time to tell which node is spare.

    A window does nothing on a pool of a fixed size, or with as many nodes as the pool's minimum.
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    if not pool.warm:
        return
    nodes = [window.nodes for window in pool.warm]
    if not pool.autoscaling or max(nodes) <= pool.min_nodes:
        has = "always has" if pool.autoscaling else "is fixed at"
        yield pool.finding(
            "warn",
            f"The warm windows of pool {pool.name} do nothing.",
            "warm",
            detail=f"It {has} {counted(pool.min_nodes, 'node')}.",
            fixes=f"remove {pool.place('warm')}",
        )
        return
    key = "autoscaler.scaleDownUnneededTime"
    seconds = parse_seconds(idle_time := pool.cluster.setting(key) or "")
    is_hasty = seconds is not None and seconds <= IDLE_NODE_IS_SEEN_WITHIN
    if is_hasty and pool.max_nodes > min(nodes) and _moves_jobs(context, pool):
        yield pool.finding(
            "warn",
            f"The autoscaler may evict a job of pool {pool.name}, to move it to a warm node.",
            "warm",
            detail="It can take 6 minutes to see that the warm node is the spare one, "
            f"and removes a node after {idle_time}.",
            fixes=[
                pool.cluster.set({key: "10m"}),
                'give its jobs the annotation cluster-autoscaler.kubernetes.io/safe-to-evict: "false"',
            ],
        )


def _moves_jobs(context: Context, pool: PoolPlan) -> bool:
    """Whether the autoscaler would empty a node that runs one small job."""
    # Few stacks get this far, and the others need not load the model of pods.
    from capacity.placement import is_busy
    from capacity.pods import Pod

    threshold = pool.cluster.setting("autoscaler.scaleDownUtilizationThreshold")
    job = Pod.needing(memory=0, cpu=2, gpus=int(context.is_gpu(pool)))
    return not is_busy(context.node(pool), [job], threshold)
