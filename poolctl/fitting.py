"""The cheapest place for a job now: a declared pool, or else a type that a new pool could have."""

import math
from dataclasses import dataclass
from functools import partial

from capacity.account import Account
from capacity.availability import Supply, why_unusable
from capacity.nodes import node_template
from capacity.placement import why_not
from capacity.pods import Pod
from capacity.pool_state import PoolState, pool_states
from capacity.pools import NodePool
from capacity.scaleway.records import InstanceType
from policies.rules.kapsule.instance_type import LEAST_MEMORY
from poolctl.target import declared_cluster, trusts_quota
from pools.spec import StackSpec


@dataclass(frozen=True)
class PoolFit:
    name: str
    type: str
    hourly: float | None
    misfits: list[str]  # why its nodes do not suit the job
    unusable: list[str]  # why the job should not go there now
    slice: str | None = None  # what the job gets for a GPU, if not a whole one

    @property
    def reasons(self) -> list[str]:
        return [*self.misfits, *self.unusable]


def try_pools(job: Pod, stack: StackSpec, account: Account) -> list[PoolFit]:
    """Those that can run the job come first, and the cheapest of them before the rest."""
    zones = {pool.zone for pool in stack.node_pools}
    questions = (account.catalog, account.stock, account.servers)
    account.prefetch(account.quotas, *(partial(ask, zone) for zone in zones for ask in questions))
    cluster = declared_cluster(stack, account)
    states = {state.pool.name: state for state in pool_states(account, cluster)} if cluster else {}
    fits = [
        _try_pool(job, pool, states.get(pool.name), stack, account) for pool in stack.node_pools
    ]
    return sorted(fits, key=lambda fit: (bool(fit.reasons), fit.hourly or math.inf))


def cheapest_type(
    job: Pod, stack: StackSpec, account: Account, *, available: bool = True
) -> InstanceType | None:
    """With `available`, of those with stock and quota."""
    zone = stack.cluster.zone
    suitable = [
        type
        for type in account.catalog(zone).values()
        if bool(type.gpus) == bool(job.gpus)
        and type.memory >= LEAST_MEMORY
        and type.arch == "x86_64"  # An ARM node is cheap, and would not run the job's image.
        and type.hourly_price
        and not _shortfalls(
            job,
            NodePool(name="new", type=type.name, zone=zone, min_nodes=0, max_nodes=1),
            type,
            stack,
        )
        and not (available and Supply(account, type.name, zone).obstacles())
    ]
    return min(suitable, key=lambda type: type.hourly_price, default=None)


def _try_pool(
    job: Pod, pool: NodePool, state: PoolState | None, stack: StackSpec, account: Account
) -> PoolFit:
    if state and (state.pool.node_type, state.pool.zone) != (pool.type, pool.zone):
        state = None  # `up` will replace the live pool.
    # A job sent now meets the live pool, unless the file is about to park it.
    now = NodePool.of_live(state.pool) if state and not pool.is_parked else pool
    trust_quota = trusts_quota(stack, pool, account)
    unusable = [
        str(obstacle) for obstacle in why_unusable(now, account, state, trust_quota=trust_quota)
    ]
    if not (type := account.catalog(pool.zone).get(pool.type)):
        return PoolFit(
            pool.name, pool.type, None, [], unusable or [f"{pool.type} has left the catalog"]
        )
    misfits = _shortfalls(job, pool, type, stack)
    if type.gpus and not job.gpus:
        misfits.append("it is kept for jobs that use a GPU")
    slice = str(pool.slices) if pool.slices.is_shared else None
    if slice and job.gpus > type.gpus:
        misfits = [f"the job needs {job.gpus} GPUs, and its slices are cut from {type.gpus}"]
    return PoolFit(pool.name, pool.type, type.hourly_price or None, misfits, unusable, slice)


def _shortfalls(job: Pod, pool: NodePool, type: InstanceType, stack: StackSpec) -> list[str]:
    node = node_template(pool.by_size, type, stack.guardrails.reserve)
    return [f"the job {reason}" for reason in why_not(job, node)]
