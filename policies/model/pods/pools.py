"""The pools that a cluster's pods can go to: after the edit, and as they are live."""

import re
from collections.abc import Sequence
from dataclasses import replace

from capacity.availability import lasting_obstacles
from capacity.candidates import CandidatePool
from capacity.manifests.drivers import Driver, dra_drivers
from capacity.nodes import DEFAULT_PRIORITY_CUTOFF, NodeTemplate
from capacity.placement import Reason, why_not
from capacity.pools import NodePool
from capacity.scheduling import CUTOFF_KEY, POOL_LABEL
from policies.model.context import Context
from policies.model.plan import EXTERNAL, ClusterPlan, PoolPlan

ANYTHING = re.compile(".*")


def planned_pools(context: Context, cluster: ClusterPlan) -> list[CandidatePool]:
    """The plan's pools, and the live ones that it leaves alone."""
    drivers = list(dra_drivers(context.plan.manifests[cluster]))
    live = context.live_pools(cluster)
    planned = {pool.name: pool for pool in context.plan.pools if pool.cluster is cluster}
    newcomers = {(pool.type, pool.zone) for name, pool in planned.items() if name not in live}
    found = [_planned(context, pool, drivers) for pool in planned.values()]
    for pool in context.undeclared_pools(cluster):
        removes = context.plan.removes(pool)
        # With no state to read, a new pool of the same type is taken to be this one, renamed.
        is_renamed = removes is None and (pool.type, pool.zone) in newcomers
        if not removes and not is_renamed:
            candidate = _candidate(context, cluster, pool, drivers)
            found.append(replace(candidate, may_go=removes is None))
    cutoff = cluster.setting(CUTOFF_KEY)
    if not isinstance(cutoff, int | float):
        cutoff = _live_cutoff(context, cluster)
    return _with_cutoff(found, int(cutoff))


def live_pools(context: Context, cluster: ClusterPlan) -> list[CandidatePool]:
    # A stack file turns DRA on by a label, so its live pools without that label have none.
    from_file = {pool.name for pool in context.plan.pools if pool.dra is not None}
    pools = (
        replace(pool, dra=False) if pool.name in from_file else pool
        for pool in map(NodePool.of_live, context.live_pools(cluster).values())
    )
    # A driver among the checked-in manifests is no part of the edit. The stack's own may be.
    drivers = list(dra_drivers([each for each in context.plan.manifests[cluster] if each.guarded]))
    found = [_candidate(context, cluster, pool, drivers) for pool in pools]
    return _with_cutoff(found, _live_cutoff(context, cluster))


def _live_cutoff(context: Context, cluster: ClusterPlan) -> int:
    live = context.live_cluster(cluster)
    config = live.autoscaler_config if live else None
    return config.expendable_pods_priority_cutoff if config else DEFAULT_PRIORITY_CUTOFF


def _with_cutoff(pools: list[CandidatePool], cutoff: int) -> list[CandidatePool]:
    return [replace(each, node=replace(each.node, priority_cutoff=cutoff)) for each in pools]


def _planned(context: Context, pool: PoolPlan, drivers: Sequence[Driver]) -> CandidatePool:
    if pool.unknown:
        return _opaque(pool, f"its {', '.join(pool.unknown)} will not be known until `up`")
    return replace(_candidate(context, pool.cluster, pool, drivers), edit=pool.set)


def _candidate(
    context: Context, cluster: ClusterPlan, pool: NodePool, drivers: Sequence[Driver]
) -> CandidatePool:
    if pool.type == EXTERNAL:
        return _opaque(pool, "its machines come from elsewhere")
    node, no_driver = context.node(pool), None
    if drivers and node.dra_gpus != 0:
        faults = [_driver_fault(driver, replace(node, from_zero=False)) for driver in drivers]
        no_driver = faults[0] if all(faults) else None
        node = context.node(replace(pool, dra=True))
    live = context.live_pools(cluster).get(pool.name)
    has_nodes = bool(live and live.size and live.node_type == pool.type)
    obstacles = tuple(
        Reason("pool", each.kind, f"gets no node there, as {each}", each.fix)
        for each in lasting_obstacles(pool, context.account, has_nodes=has_nodes)
    )
    type = context.instance_type(pool)
    return CandidatePool(pool, node, type, context.supply(pool), obstacles, no_driver)


def _opaque(pool: NodePool, why: str) -> CandidatePool:
    """A pool of which little but the name is known."""
    node = NodeTemplate(
        pool=pool.name,
        type="its type",
        labels={POOL_LABEL: pool.name},
        maybe_labels=ANYTHING,
        maybe_boot_resources=ANYTHING,
        dra_gpus=None,
    )
    fix = f"try the pod on pool {pool.name} once it is up"
    doubt = Reason("pool", "", f"may not fit, as {why}", fix, certain=False)
    return CandidatePool(pool, node, obstacles=(doubt,))


def _driver_fault(driver: Driver, node: NodeTemplate) -> Reason | None:
    claims = f"claims a GPU, and the DRA driver ({driver.name})"
    if not driver.offers_gpus:
        fix = "set resources.gpus.enabled: true in the driver's chart"
        return Reason("claim", "", f"{claims} has GPUs off", fix)
    for reason in why_not(driver.pod, node):
        if reason.certain:
            fix = f"for the driver's pods, {reason.fix}"
            return Reason("claim", "", f"{claims} {reason}", fix)
    return None
