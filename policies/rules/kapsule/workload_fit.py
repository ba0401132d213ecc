from collections.abc import Iterator
from dataclasses import replace

from capacity.errors import Unavailable
from capacity.nodes import NodeTemplate
from capacity.placement import pods_per_node, preference, why_not
from capacity.pools import Pool
from capacity.scheduling import GROUP_PREFIX
from capacity.text import counted
from policies.findings import Example, Finding, Level, rule, unavailable
from policies.model.context import Context, not_known
from policies.model.plan import PoolPlan
from policies.settings.guardrails import Workload

EXAMPLE = Example(
    refused="workloads: {full-rebuild: {pool: ci-compile-cpu, memory: 60G}}",
    accepted="workloads: {full-rebuild: {pool: ci-compile-cpu, memory: 40G}}",
)


@rule("workload-fit", scope="both", example=EXAMPLE)
def workload_fit(context: Context) -> Iterator[Finding]:
    """A declared workload must fit on one node of its pool, or of some pool of its group.

    The autoscaler adds no node for a pod that would not fit on it, so the pod stays Pending. What a
    node keeps for itself is an assumption, set by `guardrails.nodeReserve`. The rule warns when the
    `replicas` exceed what the pools can hold, when only some pools of a group fit, and when the
    autoscaler would not follow a group's order.
    """
    plan = context.plan
    targets: dict[str, list[PoolPlan]] = {}
    for pool in plan.pools if plan.whole else []:
        # One resource alone does not tell who else is in a group.
        for label in pool.labels:
            if label.startswith(GROUP_PREFIX):
                targets.setdefault(label.removeprefix(GROUP_PREFIX), []).append(pool)
    targets |= {name: [] for name in plan.dropped} | {pool.name: [pool] for pool in plan.pools}
    for name, workload in plan.workloads.items():
        pools = [
            pool
            for pool in targets.get(workload.pool, [])
            if pool.max_nodes or pool.unknown or pool.is_external
        ]
        try:
            yield from _check(context, name, workload, pools)
        except Unavailable as error:
            yield unavailable(error)


def _check(
    context: Context, name: str, workload: Workload, pools: list[PoolPlan]
) -> Iterator[Finding]:
    is_pool = any(pool.name == workload.pool for pool in pools)
    target = f"{'pool' if is_pool else 'group'} {workload.pool}"

    def finding(level: Level, message: str, *keys: str) -> Finding:
        urn = pools[0].urn if is_pool else None
        return Finding(
            level,
            f"Workload {name} {message}",
            workload.pool,
            path=("workloads", name, *keys),
            urn=urn,
        )

    if not pools and context.plan.whole:
        gone = "every pool of its group" if workload.pool in context.plan.groups else "its pool"
        message = (
            f"has nowhere to run: {gone} {workload.pool} is dropped or parked. Move or remove it."
        )
        yield finding("warn", message, "pool")
    if unknown := [pool for pool in pools if pool.unknown]:
        yield from (
            pool.finding("unchecked", not_known(f"pool {pool.name}", pool.unknown))
            for pool in unknown
        )
    if not pools or unknown or any(pool.is_external for pool in pools):
        return
    misfits = {pool: lacking for pool in pools if (lacking := _lacking(context, workload, pool))}
    reasons = "; ".join(
        ("it " if is_pool else f"on {pool.name} it ") + lacking for pool, lacking in misfits.items()
    )
    fitting = [pool for pool in pools if pool not in misfits]
    if not fitting:
        # The cloud does not know workloads. Only a waiver shows that this one was there before.
        was_waived = context.guardrails.waiver("workload-fit", workload.pool, (name,)) is not None
        message = (
            f"does not fit {target}: {reasons}. "
            "Its pods would stay Pending, and no node would start."
        )
        refusal = finding("block", f"{message} {_cure(context, workload, pools[0].zone)}")
        yield replace(refusal, pre_existing=was_waived and all(map(context.pre_existing, pools)))
        return
    if misfits:
        message = f"fits only {', '.join(pool.name for pool in fitting)} in {target}: {reasons}."
        yield finding("warn", f"{message} Lower its request to use the whole group.", "pool")
    if (room := _room(context, workload, fitting)) is not None and workload.replicas > room:
        yield finding(
            "warn",
            f"has {workload.replicas:,} replicas, and {target} holds at most {room:,} of them, on "
            f"{counted(sum(pool.max_nodes for pool in fitting), 'node')}. The rest would stay "
            f"Pending. Lower its replicas to {room}, or give it more nodes.",
            "replicas",
        )


def _node(context: Context, pool: Pool) -> NodeTemplate:
    """A workload is known by its size alone, so the labels that say how a pool offers its GPUs are left out."""
    return context.node(replace(pool, labels={}, tags=()))


def _lacking(context: Context, workload: Workload, pool: Pool) -> str:
    """Empty when it fits."""
    reasons = why_not(workload.pod, _node(context, pool)) if context.instance_type(pool) else []
    return "; and ".join(str(reason) for reason in reasons if reason.certain)


def _room(context: Context, workload: Workload, pools: list[PoolPlan]) -> int | None:
    """None where that is not known. The DRA rules count the pods of a shared claim."""
    room = 0
    for pool in pools:
        if workload.shared_claim:
            return None
        if not (per_node := pods_per_node(workload.pod, _node(context, pool))):
            return None
        room += per_node * pool.max_nodes
    return room


def _cure(context: Context, workload: Workload, zone: str) -> str:
    def best(pools: list[Pool]) -> str | None:
        fitting = [
            (preference(workload.pod, type), pool.name)
            for pool in pools
            if (type := context.instance_type(pool)) and not _lacking(context, workload, pool)
            if not type.end_of_service and context.supply(pool).quota != 0
        ]
        return min(fitting)[1] if fitting else None

    declared = context.plan.one_pool_of_each_type
    if name := best([pool for pool in declared if pool.dra or not workload.shared_claim]):
        return f"Move it to pool {name}, or lower its request."
    new = (
        Pool(name=type, type=type, zone=zone, min_nodes=0, max_nodes=1)
        for type in context.account.catalog(zone)
    )
    if name := best([pool for pool in new if context.supply(pool).quota]):
        return f"Give it a pool of {name}, or lower its request."
    return "Lower its request."
