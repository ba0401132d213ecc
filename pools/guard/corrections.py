"""Adjusts the declared inputs to the state and the live pools, so that the provider writes only what an edit asks for.

The provider never reads back `upgrade_pools`, `wait_for_pool_ready` or an autoscaled pool's `size`.
An import records none of them, and any value but 0 or false then counts as an edit. So each keeps
its recorded value until an edit gives it something to do. `ignore_changes` would not do: it drops
the required `size` from an import, and carries an old one into a replacement.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import pulumi

from capacity.scaleway.names import bare_id
from capacity.scaleway.records import Taint
from policies.model.differences import POOL_INPUTS, from_api, from_pool_spec, from_state
from policies.model.fields import Effect
from policies.rules.kapsule.pool_tags import TAGS_END
from pools.changes.change import Change
from pools.guard.options import unaltered
from pools.spec.pool import PoolSpec, TaintSpec
from pools.state.ownership import CLUSTER, Outputs


def size_inputs(spec: PoolSpec, *, exists: bool) -> dict[str, Any]:
    # Created above its minimum, a pool would lose a minimum of 0.
    inputs = {"autoscaling": spec.autoscaling, "size": spec.min_nodes}
    if spec.autoscaling:
        return inputs | {"min_size": spec.min_size, "max_size": spec.max_size}
    # Scaleway pins both bounds to the size, so declared ones would differ for ever.
    # The provider does insist on a maximum when it creates an empty pool.
    return inputs | {
        "min_size": None,
        "max_size": None if exists or spec.min_nodes else spec.max_size,
    }


def scheduling_inputs(spec: PoolSpec, *, converted: bool) -> dict[str, Any]:
    """`converted` adds the labels and taints that the tags stand for.

    Left out, `up` would strip them.
    """
    return {
        "labels": (spec.node_labels if converted else spec.pool_labels) or None,
        "taints": _taints(spec.node_taints if converted else spec.pool_taints),
        "startup_taints": _taints(spec.startup_taints),
    }


def tags_have_ended() -> bool:
    return datetime.now(UTC).date() >= TAGS_END


def _taints(taints: Iterable[Taint | TaintSpec]) -> list[dict[str, str]] | None:
    return [taint.model_dump() for taint in taints] or None


def correct_pool(
    change: Change, name: str, declared: Mapping[str, Any], args: pulumi.ResourceTransformationArgs
) -> None:
    props: Any = args.props
    if inputs := unaltered(pool_inputs(change, name), declared, props):
        props.update(_if_the_cluster_is_kept(change, inputs, props))
        if "version" in inputs and _has_followed_the_cluster(change, name):
            args.opts.ignore_changes = [*(args.opts.ignore_changes or ()), "version"]


def cluster_inputs(change: Change) -> dict[str, Any]:
    """`upgrade_pools` counts only with a new version."""
    recorded, live = change.recorded(CLUSTER), change.live_cluster
    if change.stack.cluster.version != recorded.get("version", live and live.declared_version):
        return {}
    return {"upgrade_pools": bool(recorded.get("upgradePools"))}


def pool_inputs(change: Change, name: str) -> dict[str, Any]:
    """What differs from a new pool's inputs.

    Where the API does not answer, it goes by the state.
    """
    spec, live, recorded = (
        change.stack.enabled_pools[name],
        change.live_pool(name),
        change.recorded_pool(name),
    )
    if name not in change.managed_pools or not (live or recorded):
        return {}
    in_the_state = from_state(POOL_INPUTS, recorded)
    declared = from_pool_spec(name, spec, change.stack.cluster)
    edits, state_differences = (
        list(change.options_of(name).compare(POOL_INPUTS, before, declared, Effect.REPLACES_POOL))
        for before in (from_api(POOL_INPUTS, live) if live else in_the_state, in_the_state)
    )

    was_converted = _is_converted(spec, recorded)
    converted = (
        _is_converted(spec, live.model_dump()) if live else was_converted or tags_have_ended()
    )
    if any(each.replaces for each in [*edits, *state_differences]):
        return scheduling_inputs(spec, converted=converted or tags_have_ended())
    inputs = size_inputs(spec, exists=True) | scheduling_inputs(spec, converted=converted)
    may_be_updated = bool(edits or state_differences) or converted != was_converted

    # Given no version, the provider upgrades a pool on any update if the state shows it behind its
    # control plane.
    version = recorded.get("version") or (live and live.version)
    if not spec.version and (may_be_updated or not live or version == live.version):
        inputs["version"] = version
    # The provider fails an update that leaves a pool in `warning`, which would block the fix.
    is_ready = (live.status if live else recorded.get("status")) == "ready"
    if edits:
        return inputs | {"wait_for_pool_ready": is_ready}
    if spec.autoscaling:
        inputs["size"] = int(recorded.get("size") or 0)
    waited = bool(recorded.get("waitForPoolReady"))
    return inputs | {"wait_for_pool_ready": waited and (is_ready or not may_be_updated)}


def _is_converted(spec: PoolSpec, pool: Outputs) -> bool:
    """Whether Scaleway has turned the pool's tags into labels and taints, which the file does not list."""
    labels = spec.node_labels.items() - spec.pool_labels.items()
    taints = set(spec.node_taints) - set(spec.pool_taints)
    if not labels.isdisjoint((pool.get("labels") or {}).items()):
        return True
    return not taints.isdisjoint(map(Taint.model_validate, pool.get("taints") or []))


def _has_followed_the_cluster(change: Change, name: str) -> bool:
    """Whether the pool was upgraded to its control plane's version after the state was written.

    With `--refresh`, the recorded version would then read as a downgrade. No upgrade is due, so it
    can be ignored.
    """
    cluster, live, recorded = (
        change.live_cluster,
        change.live_pool(name),
        change.recorded_pool(name),
    )
    if not cluster or not live or change.stack.cluster.version != cluster.declared_version:
        return False
    return cluster.version == live.version != recorded.get("version", live.version)


def _if_the_cluster_is_kept(
    change: Change, inputs: dict[str, Any], declared: Mapping[str, Any]
) -> dict[str, Any]:
    """A new cluster gets new pools, which start with the sizes that were declared."""
    old_id = change.live_cluster.id if change.live_cluster else change.context.plan.clusters[0].id
    cluster_id: pulumi.Output[str] = pulumi.Output.from_input(declared["cluster_id"])

    def choose(kept: Any, new: Any) -> Any:
        return (
            kept
            if kept == new
            else cluster_id.apply(lambda id: kept if bare_id(id) == old_id else new)
        )

    return inputs | {
        key: choose(inputs[key], declared[key]) for key in ("size", "max_size") if key in inputs
    }
