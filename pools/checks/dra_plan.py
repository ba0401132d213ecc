"""From the stack file to the plan that the DRA rules read."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from capacity.errors import Unavailable
from capacity.pools import NodePool
from capacity.pricing import idle_size, monthly
from policies.model.context import Context
from policies.model.dra.plan import (
    DraCluster,
    DraContext,
    DraObject,
    DraPlan,
    DraPool,
    DraUse,
    PoolBounds,
    declared_pods,
    use_shown_by,
)
from policies.settings.dra import parse_version
from policies.settings.guardrails import Workload
from pools.spec import StackSpec


def dra_context(stack: StackSpec, priced: Context | None = None) -> DraContext:
    """With `priced`, a fix that keeps a node on says what the other rules would ask for."""
    workloads = [workload for workload in stack.workloads.values() if workload.shared_claim]
    sharing = {pool for workload in workloads for pool in _pools_of(stack, workload)}
    pools = {pool.name: _pool(stack, pool, sharing) for pool in stack.node_pools}
    with suppress(Unavailable):  # The kapsule rules report that.
        for name, edit in _always_on_edits(priced) if priced else ():
            pools[name] = replace(pools[name], always_on=edit)
    plan = DraPlan(
        clusters=[
            DraCluster(name=stack.cluster.name, version=parse_version(stack.cluster.version))
        ],
        pools=list(pools.values()),
        objects=list(_claims(stack)) if stack.cluster.in_cluster else [],
    )
    return DraContext(plan, stack.guardrails, list(declared_pods(stack.workloads)))


def _pool(stack: StackSpec, pool: NodePool, sharing: set[str]) -> DraPool:
    entry = f"pools.{pool.name}"
    undo = f"set {entry}.gpuAccess: device-plugin"
    if pool.dra and pool.name in sharing:
        undo += ", remove the sharedClaim of its workloads"
    labels = {key: (value,) for key, value in pool.node_labels.items()}
    return DraPool(
        name=pool.name,
        autoscaler="scaleway",
        size=PoolBounds(
            pool.min_nodes,
            pool.min_nodes,
            pool.max_nodes,
            f"{entry}.minSize",
            autoscaled=pool.autoscaling,
        ),
        gpus=stack.pools[pool.name].is_gpu,
        has_machine_type=True,
        labels=labels,
        use=DraUse("sure", "its gpuAccess is dra", undo) if pool.dra else use_shown_by(labels),
        path=("pools", pool.name, "minSize"),
    )


def _always_on_edits(context: Context) -> Iterator[tuple[str, str]]:
    """For each GPU pool at zero, what else it takes to keep one node."""
    limit = context.guardrails.budget.idle_monthly
    types = {pool: type for pool in context.plan.pools if (type := context.instance_type(pool))}
    idle = sum(monthly(type, idle_size(pool)) for pool, type in types.items())
    for pool, type in types.items():
        if pool.min_nodes or not context.is_gpu(pool):
            continue
        month = idle + monthly(type, idle_size(pool, 1) - idle_size(pool))
        is_over = limit is not None and month > limit
        edit = f" and guardrails.budget.idleMonthly: {math.ceil(month)}" if is_over else ""
        if not context.running(pool) and (obstacles := context.supply(pool).obstacles()):
            edit += f", once it can get a node: {obstacles[0].text}"
        if edit:
            yield pool.name, edit


def _claims(stack: StackSpec) -> Iterator[DraObject]:
    """Those that the program declares inside the cluster."""
    for name, spec in stack.enabled_pools.items():
        if spec.uses_dra:
            yield DraObject(
                name=f"The claim template of pool {name}",
                api="v1",
                path=("pools", name, "gpuAccess"),
            )
    for name, workload in stack.workloads.items():
        if workload.shared_claim and stack.enabled_pools.keys() & _pools_of(stack, workload):
            path = ("workloads", name, "sharedClaim")
            yield DraObject(
                name=f"ResourceClaim {workload.shared_claim}",
                api="v1",
                devices=workload.gpus,
                path=path,
            )


def _pools_of(stack: StackSpec, workload: Workload) -> list[str]:
    return [workload.pool] if workload.pool in stack.pools else stack.groups.get(workload.pool, [])
