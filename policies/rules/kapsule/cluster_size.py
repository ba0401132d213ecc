from collections.abc import Iterator

from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import MAX_NODES, ClusterPlan

EXAMPLE = Example(
    account="quota: {DEV1-L: 200}",
    refused="pools: {platform: {maxSize: 160}}\nguardrails: {budget: null}",
    accepted="pools: {platform: {maxSize: 160}}\n"
    "guardrails: {budget: null}\n"
    "cluster: {type: kapsule-dedicated-4}",
)


@rule("cluster-size", scope="stack", can_block=False, example=EXAMPLE)
def cluster_size(context: Context) -> Iterator[Finding]:
    """The pools' maxima should add up to no more nodes than the control plane takes.

    That is 150 for `kapsule`, 250 for `kapsule-dedicated-4`, and 500 for `-8` and `-16`.
    """
    for cluster in context.plan.clusters:
        yield from _check(context, cluster)


def _check(context: Context, cluster: ClusterPlan) -> Iterator[Finding]:
    offer = context.cluster_type(cluster)
    peak = sum(pool.max_nodes for pool in context.pools_after_up(cluster))
    if offer not in MAX_NODES or peak <= MAX_NODES[offer]:
        return
    limit = MAX_NODES[offer]
    larger = next((name for name, nodes in MAX_NODES.items() if nodes >= peak), None)
    own = [pool for pool in context.plan.pools if pool.cluster is cluster]
    largest = max(own, key=lambda pool: pool.max_nodes, default=None)
    yield cluster.finding(
        "warn",
        f"The pools of {cluster.label} can grow to {peak:,} nodes, and none gets a node past {limit}.",
        "type",
        detail=f"That is the most that a {offer} control plane takes.",
        fixes=[
            (largest and context.shrink(largest, peak - limit))
            or f"lower the pools' maxSize by {peak - limit:,} in all",
            f"{cluster.set(type=larger)}, a paid offer"
            if larger
            else "move some pools to a second cluster",
        ],
    )
