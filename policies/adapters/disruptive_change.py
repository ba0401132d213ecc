"""What the pack can see of an edit that stops running nodes: it compares inputs with the live cloud.

Our components have the state, and refuse such edits themselves. This is for raw resources alone.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from capacity.pool_state import pool_states
from capacity.scaleway.names import version_numbers
from capacity.scaleway.records import LivePool, Record
from capacity.text import counted, listed
from capacity.values import UNKNOWN
from policies.findings import Finding, rule
from policies.model.context import Context
from policies.model.differences import POOL_INPUTS, Difference, compare, from_api, from_state
from policies.model.fields import CLUSTER_FIELDS, Effect, Field
from policies.model.plan import ClusterPlan, PoolPlan

# The provider reads these from the cloud when they are left out. Our components always send them.
KEPT_IF_LEFT_OUT = ("name", "zone", "rootVolumeType", "rootVolumeGb", "containerRuntime")
BY_THE_CLOUD = "The pack compares with what is live, so a change made outside Pulumi shows too."


@rule("disruptive-change", scope="resource", can_block=False)
def disruptive_change(context: Context) -> Iterator[Finding]:
    """An edit should not replace, drain or shrink a pool that has running nodes."""
    for cluster in context.plan.clusters:
        if cluster.declared and cluster.is_raw:
            yield from _check_cluster(context, cluster)
    for pool in context.plan.pools:
        if pool.is_raw and pool.input("name") and (live := context.live_pool(pool)):
            yield from _check_pool(context, pool, live)


def _check_pool(context: Context, pool: PoolPlan, live: LivePool) -> Iterator[Finding]:
    # With autoscaling the size is the autoscaler's. Without it, the bounds do not count.
    autoscales = live.autoscaling if "autoscaling" in pool.ignored else pool.input("autoscaling")
    unused = ["size"] if autoscales else ["minSize", "maxSize"]
    if pool.inputs.get("autoscaling") is UNKNOWN:
        unused.append("size")
    inputs = {key: value for key, value in pool.inputs.items() if key not in unused}
    inputs["rootVolumeType"] = pool.root_volume_type
    kept = [field for field in POOL_INPUTS if field.computed or field.key in KEPT_IF_LEFT_OUT]
    changes = _differences(pool, POOL_INPUTS, live, inputs, kept)
    changes = [each for each in changes if each.key != "version" or _is_upgrade(live.version, each)]
    if not changes or not (running := context.running(pool)):
        return
    nodes, wait = f"its {counted(running, 'running node')}", "wait until the pool is empty"
    key = "maxSize" if autoscales else "size"
    limit = None if key in pool.ignored else inputs.get(key)
    if causes := [each for each in changes if each.replaces]:
        harm = f"replace pool {pool.name}, and stop the work on {nodes}"
        fixes = [
            _undo(pool, causes),
            "add a second pool instead, and remove this one once it is empty",
        ]
    elif causes := [each for each in changes if each.effect is Effect.DRAINS]:
        harm = f"drain pool {pool.name}, and stop the work on {nodes}"
        fixes = [wait, _undo(pool, causes)]
    elif isinstance(limit, int | float) and limit < running:
        causes = [each for each in changes if each.effect is Effect.SHRINKS]
        harm = f"shrink pool {pool.name}, and stop the work on {running - int(limit)} of {nodes}"
        fixes = [f"{pool.set({key: running})} until the work is done"]
    if causes:
        detail = [*_described(pool, causes), BY_THE_CLOUD]
        yield pool.finding("warn", f"This edit would {harm}.", detail=detail, fixes=fixes)


def _check_cluster(context: Context, cluster: ClusterPlan) -> Iterator[Finding]:
    live = context.live_cluster(cluster)
    # On a network that is yet to be made, it is more likely a new cluster with a name in use.
    if not live or live.name != cluster.name or not cluster.network_id:
        return
    changes = _differences(cluster, CLUSTER_FIELDS, live, cluster.settings, CLUSTER_FIELDS)
    causes = [
        each
        for each in changes
        if each.replaces
        and each.before
        and (each.key != "type" or each.after not in context.account.cluster_types(live))
    ]
    harm, fixes = f"replace {cluster.label}", ["make a second cluster, and move the work there"]
    if not causes and cluster.settings.get("upgradePools") in (None, True):
        causes = [
            each for each in changes if each.key == "version" and _is_upgrade(live.version, each)
        ]
        harm = f"drain the pools of {cluster.label}"
        fixes = [f"{cluster.set(upgradePools=False)}, and upgrade each pool when it is empty"]
    busy = (
        [state for state in pool_states(context.account, live) if state.running] if causes else []
    )
    if busy:
        nodes = counted(sum(state.running for state in busy), "running node")
        pools = listed([f"{state.pool.name} ({state.running})" for state in busy], 10)
        yield cluster.finding(
            "warn",
            f"This edit would {harm}, and stop the work on {nodes}.",
            detail=[
                *_described(cluster, causes),
                f"The busy pools are {pools}.",
                "The pack takes the live cluster of that name to be this resource.",
            ],
            fixes=[_undo(cluster, causes), *fixes],
        )


def _differences(
    owner: ClusterPlan | PoolPlan,
    fields: Sequence[Field],
    live: Record,
    inputs: dict[str, Any],
    kept_if_left_out: Sequence[Field],
) -> list[Difference]:
    """An input that is unknown, or under `ignoreChanges`, counts as it is live."""
    unseen = {key for key, value in inputs.items() if _has_unknown(value)} | set(owner.ignored)
    after = from_state(fields, {key: inputs[key] for key in inputs.keys() - unseen})
    for field in fields:
        is_left_out = field in kept_if_left_out and after.get(field.key) in (None, "")
        if is_left_out or unseen & {"*", (field.input or field.key).partition(".")[0]}:
            after.pop(field.key, None)
    before = from_api(fields, live)
    return list(compare(fields, before, before | after))


def _has_unknown(value: Any) -> bool:
    inner = list(value.values()) if isinstance(value, dict) else value
    return any(map(_has_unknown, inner)) if isinstance(inner, list) else value is UNKNOWN


def _is_upgrade(running: str, version: Difference) -> bool:
    """`x.y` asks for nothing new of what runs `x.y.z`."""
    return version_numbers(version.after) > version_numbers(running)


def _described(owner: ClusterPlan | PoolPlan, changes: list[Difference]) -> list[str]:
    return [f"It changes {each._replace(key=owner.key(each.key))}." for each in changes]


def _undo(owner: ClusterPlan | PoolPlan, changes: list[Difference]) -> str:
    values = {each.key: each.before for each in changes}
    if all(isinstance(value, str | int) for value in values.values()):
        return owner.set(values)
    return f"undo the change to {' and '.join(map(owner.key, values))} of {owner.source}"
