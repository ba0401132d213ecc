"""Pools that `poolctl doctor --fix` parked or capped stay so until their type can be had again.

Bringing such a pool back to the file's bounds would leave it stuck again, or make `up` wait for a node that
cannot come.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from capacity.availability import Obstacle, Supply
from capacity.errors import Unavailable
from capacity.scaleway.records import LivePool
from capacity.text import counted
from policies.findings import Finding, rule
from policies.model.differences import pool_differences
from pools.changes.change import Change, about_pool
from pools.spec import PoolSpec, StackSpec


class Cap(NamedTuple):
    spec: PoolSpec  # the file's entry, with the live pool's bounds
    warning: Finding


def caps(change: Change) -> dict[str, Cap]:
    return {name: cap for name in change.stack.enabled_pools if (cap := _cap(change, name))}


def with_caps(stack: StackSpec, capped: Mapping[str, Cap]) -> StackSpec:
    """The stack as `up` will apply it."""
    sections = {name: getattr(stack, name) for name in StackSpec.model_fields}
    sections["pools"] = stack.pools | {name: cap.spec for name, cap in capped.items()}
    # A copy would keep what the stack has cached about its pools.
    return StackSpec.model_construct(**sections)


@rule("out-of-stock", scope="stack", can_block=False)
def still_parked(change: Change) -> Iterator[Finding]:
    """Pulumi compares the file with its state, so a plain `up` does not wake a pool that was parked outside it."""
    for name, spec in change.stack.enabled_pools.items():
        live = change.live_pool(name)
        if not live or not live.is_parked or not spec.max_nodes or live.node_type != spec.type:
            continue
        recorded = change.recorded_pool(name)
        if recorded and not (recorded.get("autoscaling") or recorded.get("size")):
            continue  # The state has it parked too, so this `up` wakes it.
        if spec.min_nodes and _obstacle(Supply(change.account, live.node_type, live.zone)):
            continue  # The rules about stock and quota tell that.
        yield about_pool(
            "warn",
            name,
            f"Pool {name} is parked in the cluster, so its pods wait.",
            fixes=[
                "run `poolctl doctor --fix`, which wakes it once stock and quota allow",
                "" if recorded else "run `pulumi up`, if the stack file parked it",
            ],
        )


def _cap(change: Change, name: str) -> Cap | None:
    spec, live = change.stack.pools[name], change.live_pool(name)
    if not live or not _was_lowered(spec, live, _last_declared(change, name, live)):
        return None
    if any(each.replaces for each in pool_differences(name, spec, change.stack.cluster, live)):
        return None
    if not (obstacle := _obstacle(Supply(change.account, live.node_type, live.zone))):
        return None
    state = "parked" if live.is_parked else f"at no more than {counted(live.max_nodes, 'node')}"
    warning = about_pool(
        "warn",
        name,
        f"Pool {name} stays {state}, below the file's bounds.",
        detail=f"That is because {obstacle}.",
        fixes="run `pulumi up` or `poolctl doctor --fix` once that is over",
        rule="out-of-stock",
    )
    return Cap(_with_live_bounds(spec, live), warning)


def _was_lowered(spec: PoolSpec, live: LivePool, last_declared: tuple[int, int]) -> bool:
    """Whether the live pool is below the file's bounds for another reason than an edit that raises them."""
    last_min, last_max = last_declared
    if live.size < spec.min_nodes:
        return live.is_parked or spec.min_nodes <= last_min
    return live.max_nodes < spec.max_nodes <= last_max


def _last_declared(change: Change, name: str, live: LivePool) -> tuple[int, int]:
    if change.owned and name in change.owned.declared_bounds:
        return change.owned.declared_bounds[name]
    # An older state has only the provider's record, which a refresh overwrites.
    recorded = change.recorded_pool(name)
    low, high = ("minSize", "maxSize") if recorded.get("autoscaling") else ("size", "size")
    return int(recorded.get(low, live.min_nodes)), int(recorded.get(high, live.max_nodes))


def _obstacle(supply: Supply) -> Obstacle | None:
    """A quota of 0 does not pass by itself, so `zero-quota` asks for an edit to the file."""
    with suppress(Unavailable):  # The rules report it.
        obstacles = {obstacle.kind: obstacle for obstacle in supply.obstacles()}
        if "zero-quota" not in obstacles:
            return obstacles.get("out-of-stock") or obstacles.get("quota-used")
    return None


def _with_live_bounds(spec: PoolSpec, live: LivePool) -> PoolSpec:
    """Never above the file's."""
    max_nodes = min(spec.max_nodes, live.max_nodes)
    if spec.autoscaling and live.autoscaling:
        return spec.model_copy(
            update={"min_size": min(spec.min_size, live.min_size), "max_size": max_nodes}
        )
    return spec.model_copy(
        update={"autoscaling": False, "size": min(max_nodes, live.size), "min_size": 0}
    )
