from collections.abc import Iterator

from capacity.scaleway.names import family_has_gpus
from capacity.scheduling import repels
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import ClusterPlan, PoolPlan

EXAMPLE = Example(
    refused="pools: {platform: {minSize: 0}}",
    accepted="pools: {platform: {minSize: 1}}",
)


@rule("platform-pool", scope="stack", example=EXAMPLE)
def platform_pool(context: Context) -> Iterator[Finding]:
    """Some pool must keep a node at all times.

    DNS and the other system pods need a node, and Scaleway refuses to create an empty pool in a
    cluster that has no node.
    """
    for cluster in context.plan.clusters:
        yield from _check(context, cluster)


def _check(context: Context, cluster: ClusterPlan) -> Iterator[Finding]:
    pools = [pool for pool in context.plan.pools if pool.cluster is cluster]
    if any(pool.is_external for pool in pools):
        # Machines join it by hand, so its size tells nothing.
        return
    if always_on := [pool for pool in pools if pool.min_nodes and not pool.unknown]:
        if cluster.declared and all(map(_is_tainted, always_on)):
            yield cluster.finding(
                "warn",
                f"DNS may have nowhere to run in {cluster.label}.",
                detail="Every pool that keeps a node is tainted.",
                fixes=_fix(context, cluster, pools),
            )
        return
    if unknown := next((pool for pool in pools if pool.unknown), None):
        yield unknown.not_known()
        return
    live = context.live_pools(cluster)
    keeping = {name for name, pool in live.items() if pool.min_nodes}
    # Where the cluster is declared elsewhere, so may its platform pool be. `up` will have its id.
    if not cluster.declared and (not cluster.id or keeping - {pool.name for pool in pools}):
        return
    yield Finding(
        "block",
        f"DNS would have nowhere to run: no pool of {cluster.label} keeps a node.",
        detail="Scaleway also refuses to create an empty pool in a cluster that has no node.",
        fixes=_fix(context, cluster, pools),
        pre_existing=bool(live) and not keeping,
        path=("pools",),
        urn=cluster.urn,
    )


def _is_tainted(pool: PoolPlan) -> bool:
    return any(map(repels, pool.node_taints))


def _fix(context: Context, cluster: ClusterPlan, pools: list[PoolPlan]) -> str:
    for pool in pools:
        if not pool.unknown and not _is_tainted(pool) and family_has_gpus(pool.type) is False:
            sizes = ["minSize"] if pool.autoscaling else []
            return pool.set(
                dict.fromkeys(["size", *sizes] if pool.is_raw else sizes or ["size"], 1)
            )
    if cluster.is_raw:
        return "add a pool with nodeType: DEV1-L, size: 1 and no taints"
    if not cluster.in_file:
        return "add a platform pool with minSize: 1"
    taken = {pool.name for pool in pools} | context.plan.dropped
    name = next((name for name in ("platform", "system") if name not in taken), "always-on")
    return f"set pools.{name}: {{kind: platform, minSize: 1}}"
