"""Edits that would replace, drain, shrink or remove a pool.

They pass only if it is shown to have no node to lose.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from capacity.scaleway.names import satisfies
from capacity.scaleway.records import LivePool
from capacity.text import counted
from policies.findings import Finding
from policies.model.differences import (
    POOL_INPUTS,
    Difference,
    compare,
    from_api,
    from_pool_spec,
    from_state,
)
from policies.model.fields import Effect, Values
from pools.changes import versions
from pools.changes.change import Change, about_pool
from pools.spec import PoolSpec
from pools.state.ownership import GATEWAY

ALLOW = "set allowDisruption: true on the pool"
WAIT = "Wait until it is empty"


@dataclass(frozen=True)
class Disruption:
    what: str
    way_out: str
    key: str
    spared: int = 0  # nodes that stay
    is_harmless_now: bool = False  # a shrink that leaves room for the nodes that run


def check(change: Change) -> Iterator[Finding]:
    disruptions = {name: next(_disruptions(change, name), None) for name in change.managed_pools}
    for name, disruption in disruptions.items():
        pool = change.stack.pools.get(name)
        if disruption and not disruption.is_harmless_now and not (pool and pool.allow_disruption):
            allow = (
                ALLOW if pool else "keep its entry, with enabled: false and allowDisruption: true"
            )
            yield from _if_busy(change, name, change.managed_pools[name], disruption, allow)
    yield from _unmanaged_pools(change)
    for name, pool in change.stack.pools.items():
        if pool.allow_disruption and not disruptions.get(name) and not change.outages:
            message = (
                f"Pool {name} has allowDisruption: true, and this edit does not need it. It would "
                "let any later edit stop the pool's work. Remove "
                f"{'it' if pool.enabled else 'the entry'}."
            )
            yield about_pool("warn", name, message, "allowDisruption")


def disrupted_pools(change: Change) -> set[str]:
    """The pools that the edit would disturb if they woke, or grew, after the check."""
    managed = {name for name in change.managed_pools if any(_disruptions(change, name))}
    return managed | {live.name for live, _ in _unmanaged_disruptions(change)}


def _if_busy(
    change: Change, name: str, id: str, disruption: Disruption, allow: str
) -> Iterator[Finding]:
    what, key = disruption.what, disruption.key
    if not change.account.is_live:
        message = (
            f"{what}. A snapshot cannot tell whether it has running nodes: if it has, `up` refuses."
        )
        yield about_pool("warn", name, message, key)
    elif change.states is None:
        message = (
            f"{what}, and it may have running nodes. Try again when the API answers, or {allow}."
        )
        yield about_pool("block", name, message, key)
    elif running := change.states[id].running:
        some = f"{running - disruption.spared} of " if disruption.spared else ""
        message = f"{what}, and stop the work on {some}its {counted(running, 'running node')}."
        yield about_pool("block", name, f"{message} {disruption.way_out}, or {allow}.", key)


def _disruptions(change: Change, name: str) -> Iterator[Disruption]:
    """The gravest first."""
    if not (pool := change.stack.enabled_pools.get(name)):
        edit = "This edit" if change.owned else "If the stack owns it, this edit"
        yield Disruption(f"{edit} would remove pool {name}", WAIT, "enabled")
        return
    live, recorded = change.live_pool(name), from_state(POOL_INPUTS, change.recorded_pool(name))
    before = from_api(POOL_INPUTS, live) if live else recorded
    if not before:
        yield Disruption(
            f"Pool {name} cannot be read, so its import might change it in any way",
            WAIT,
            "importId",
        )
        return
    after = from_pool_spec(name, pool, change.stack.cluster)
    differences = list(compare(POOL_INPUTS, before, after))
    # Without a refresh, it is the state that decides on a replacement.
    by_state = [each for each in compare(POOL_INPUTS, recorded, after) if each.replaces]
    if replacing := [each for each in differences if each.replaces] or by_state:
        what = (
            f"Changing {_listed(replacing)} would delete pool {name} before making its replacement"
        )
        way_out = "Add a second pool under a new name instead, wait until this one is empty"
        yield Disruption(what, way_out, replacing[0].key)
    yield from _cluster_wide(change, name, is_private=before["publicIpDisabled"])
    if draining := [each for each in differences if each.effect is Effect.DRAINS]:
        yield Disruption(
            f"Changing {_listed(draining)} would drain pool {name}", WAIT, draining[0].key
        )
    control_plane = versions.target(change)
    is_behind = not pool.version and not satisfies(before["version"] or "", control_plane)
    if differences and is_behind and change.states is None:
        # The provider takes any update of a pool that is behind its control plane as the moment to
        # upgrade it.
        what = (
            f"Changing {_listed(differences)} could upgrade pool {name} to {control_plane}, "
            "which drains it"
        )
        yield Disruption(what, WAIT, differences[0].key)
    yield from _shrinking(
        change, name, pool, before, [each for each in differences if each.effect is Effect.SHRINKS]
    )


def _cluster_wide(change: Change, name: str, *, is_private: bool) -> Iterator[Disruption]:
    """Edits to the cluster that reach a pool, whoever made it."""
    if upgrade := versions.upgrade_of_pools(change):
        way_out = "Set cluster.upgradePools: false to upgrade the control plane alone"
        yield Disruption(
            f"Upgrading the cluster {upgrade} would drain pool {name}", way_out, "version"
        )
    if is_private and _loses_its_gateway(change):
        what = f"Removing the gateway would cut pool {name} off from the control plane"
        yield Disruption(what, "Keep it with cluster.gateway: {}", "publicIpDisabled")


def _loses_its_gateway(change: Change) -> bool:
    if change.stack.cluster.declared_gateway or not change.owned or not change.owned.only(GATEWAY):
        return False
    gateways = (
        change.ask(change.account.gateways, change.live_cluster) if change.live_cluster else None
    )
    return not any(
        each.routes_traffic and each.id not in change.owned.ids for each in gateways or []
    )


def _shrinking(
    change: Change, name: str, pool: PoolSpec, before: Values, differences: list[Difference]
) -> Iterator[Disruption]:
    id, live = change.managed_pools[name], change.live_pool(name)
    if live and not differences:
        return
    limit = int(before["maxSize" if before["autoscaling"] else "size"] or 0)
    if change.states is not None:
        nodes = change.states[id].running
    elif live:
        nodes = live.size
    else:  # It may be at its limit, or have been grown outside Pulumi.
        servers = change.ask(change.account.servers, before["zone"]) or []
        nodes = max(limit, sum(server.pool_id == id for server in servers))
    if pool.max_nodes < max(limit, nodes):
        key = "maxSize" if pool.autoscaling else "size"
        cause = f"Changing {_listed(differences)}" if differences else "With --refresh, this run"
        way_out = f"Set {key}: {nodes} until the work is done"
        what = f"{cause} would shrink pool {name} to {counted(pool.max_nodes, 'node')}"
        yield Disruption(
            what, way_out, key, spared=pool.max_nodes, is_harmless_now=nodes <= pool.max_nodes
        )


def _unmanaged_disruptions(change: Change) -> Iterator[tuple[LivePool, Disruption]]:
    managed = set(change.managed_pools.values())
    for live in change.live_pools.values():
        if live.id not in managed:
            name = f"{live.name}, which the stack file does not declare"
            yield from (
                (live, each)
                for each in _cluster_wide(change, name, is_private=live.public_ip_disabled)
            )


def _unmanaged_pools(change: Change) -> Iterator[Finding]:
    for live, disruption in _unmanaged_disruptions(change):
        yield from _if_busy(change, live.name, live.id, disruption, "add a waiver")
    if change.owned and change.states is None:
        for disruption in _cluster_wide(change, "", is_private=True):
            message = (
                "This edit reaches every pool of the cluster, and those that were made outside "
                f"this stack cannot be read. {disruption.way_out}, or try again when the API "
                "answers."
            )
            yield Finding("block", message, path=("cluster", disruption.key))


def _listed(differences: list[Difference]) -> str:
    return " and ".join(map(str, differences))
