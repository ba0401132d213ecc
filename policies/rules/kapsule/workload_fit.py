from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from capacity.availability import lasting_obstacles
from capacity.errors import Unavailable
from capacity.nodes import NodeTemplate
from capacity.placement import Reason, pods_per_node, preference, why_not
from capacity.pools import NodePool
from capacity.scheduling import GPU, GROUP_PREFIX
from capacity.text import counted
from policies.findings import Example, Finding, Level, rule, unavailable
from policies.model.context import Context
from policies.model.plan import PoolPlan
from policies.settings.guardrails import Workload

PoolT = TypeVar("PoolT", bound=NodePool)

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
    targets |= {name: [] for name in plan.dropped}
    targets |= {name: [pool] for pool in plan.pools for name in (pool.lasting_name, pool.name)}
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
    is_pool = any(workload.pool in (pool.name, pool.lasting_name) for pool in pools)
    target, place = f"{'pool' if is_pool else 'group'} {workload.pool}", f"workloads.{name}"

    def finding(
        level: Level, effect: str, detail: list[str], fixes: list[str], *keys: str
    ) -> Finding:
        return Finding(
            level,
            f"Workload {name} {effect}.",
            workload.pool,
            detail=detail,
            fixes=fixes,
            path=("workloads", name, *keys),
            urn=pools[0].urn if is_pool else None,
        )

    if not pools and context.plan.whole:
        gone = "Every pool of its group" if workload.pool in context.plan.groups else "Its pool"
        fixes = [*_other_pool(context, place, workload), f"remove {place}"]
        detail = [f"{gone} {workload.pool} is dropped or parked."]
        yield finding("warn", "has nowhere to run", detail, fixes, "pool")
    yield from (pool.not_known() for pool in pools if pool.unknown)
    if not pools or any(pool.unknown or pool.is_external for pool in pools):
        return
    misfits = {pool: lacking for pool in pools if (lacking := _lacking(context, workload, pool))}
    detail = [f"{pool.name}: it {each}." for pool, lacking in misfits.items() for each in lacking]
    less = [_less(place, lacking) for lacking in misfits.values()][:1]
    fitting = [pool for pool in pools if pool not in misfits]
    if not fitting:
        moves = _other_pool(context, place, workload) or _new_pool(context, workload, pools[0].zone)
        effect = f"does not fit {target}, and its pods would stay Pending"
        # The cloud does not know workloads. Only a waiver shows that this one was there before.
        was_waived = context.guardrails.waiver("workload-fit", workload.pool, (name,)) is not None
        is_old = was_waived or any(_only_live_thresholds(context, workload, pool) for pool in pools)
        yield replace(
            finding("block", effect, detail, [*moves, *less]),
            pre_existing=is_old and all(map(context.pre_existing, pools)),
        )
        return
    if misfits:
        fixes = [*less, f"set {place}.pool: {fitting[0].name}"]
        yield finding("warn", f"fits only some pools of {target}", detail, fixes, "pool")
    if (room := _room(context, workload, fitting)) is not None and workload.replicas > room:
        nodes = counted(sum(pool.max_nodes for pool in fitting), "node")
        yield finding(
            "warn",
            f"would leave {workload.replicas - room:,} of its pods Pending",
            [f"It has {workload.replicas:,} replicas, and {target} holds {room:,}, on {nodes}."],
            [f"set {place}.replicas: {room}", f"give {target} more nodes"],
            "replicas",
        )


def _node(context: Context, pool: NodePool) -> NodeTemplate:
    return context.node(pool.by_size)


def _lacking(context: Context, workload: Workload, pool: NodePool) -> list[Reason]:
    """Empty when it fits."""
    reasons = why_not(workload.pod, _node(context, pool)) if context.instance_type(pool) else []
    return [reason for reason in reasons if reason.certain]


def _only_live_thresholds(context: Context, workload: Workload, pool: PoolPlan) -> bool:
    """It fits but for an `evictionHard` that is live already, so it may have been there before."""
    live = context.live_pool(pool)
    is_live = live and live.kubelet_args.get("evictionHard") == pool.kubelet_args.get(
        "evictionHard"
    )
    return bool(is_live) and not _lacking(context, workload, replace(pool, kubelet_args={}))


def _less(place: str, lacking: list[Reason]) -> str:
    edits = (f"{place}.{each.key.replace(GPU, 'gpus')}: {each.at_most or 0}" for each in lacking)
    return f"set {' and '.join(edits)}"


def _room(context: Context, workload: Workload, pools: list[PoolPlan]) -> int | None:
    """None where that is not known. The DRA rules count the pods of a shared claim."""
    sizes = [pods_per_node(workload.pod, _node(context, pool)) for pool in pools]
    if workload.shared_claim or not all(sizes):
        return None
    return sum((size or 0) * pool.max_nodes for size, pool in zip(sizes, pools, strict=True))


def _other_pool(context: Context, place: str, workload: Workload) -> list[str]:
    declared = context.plan.one_pool_of_each_type
    pools = [
        pool for pool in declared if not pool.unknown and (pool.dra or not workload.shared_claim)
    ]
    return [f"set {place}.pool: {pool.lasting_name}" for pool in _best(context, workload, pools)]


def _new_pool(context: Context, workload: Workload, zone: str) -> list[str]:
    new = (
        NodePool(name=type, type=type, zone=zone, min_nodes=0, max_nodes=1)
        for type in context.account.catalog(zone)
    )
    best = _best(context, workload, [pool for pool in new if context.supply(pool).quota])
    return [f"move it to a new pool of type: {pool.type}" for pool in best]


def _best(context: Context, workload: Workload, pools: Sequence[PoolT]) -> list[PoolT]:
    """The one to prefer of those that can run it, or none."""
    fitting = {
        pool: (preference(workload.pod, type), pool.name)
        for pool in pools
        if (type := context.instance_type(pool)) and not _lacking(context, workload, pool)
        if not lasting_obstacles(pool, context.account)
    }
    return sorted(fitting, key=fitting.__getitem__)[:1]
