"""Edits that would replace, drain, shrink or remove a pool.

They pass only if it is shown to have no node to lose.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from capacity.pool_state import PoolState
from capacity.scaleway.names import satisfies
from capacity.scaleway.records import LivePool
from capacity.text import counted
from policies.findings import Finding, Level
from policies.model.differences import POOL_INPUTS, Difference, from_api, from_pool_spec, from_state
from policies.model.fields import Effect, Values
from pools.changes import versions
from pools.changes.change import Change, about_pool
from pools.spec import StackSpec
from pools.spec.values import NOT_KNOWN
from pools.state.ownership import GATEWAY

RETRY = "try again when the API answers"
MAX_NAMED_NODES = 10


class Disruption(NamedTuple):
    what: str  # a sentence
    key: str
    fixes: Sequence[str] = ()  # besides waiting, and allowing it
    deletes: bool = False  # which `protect` forbids
    spared: int = 0  # nodes that stay
    is_harmless_now: bool = False  # a shrink that leaves room for the nodes that run
    is_certain: bool = True  # False where an Output decides, which only `up` knows


def check(change: Change) -> Iterator[Finding]:
    disruptions = {name: list(_disruptions(change, name)) for name in change.managed_pools}
    for name, found in disruptions.items():
        if gravest := next((each for each in found if not each.is_harmless_now), None):
            fixes = change.options_of(name).fixes or _fixes(change, name, gravest)
            yield from _if_busy(change, name, change.managed_pools[name], gravest, fixes)
    for name, pool in change.stack.pools.items():
        if pool.allow_disruption and not disruptions.get(name) and not change.outages:
            yield about_pool(
                "warn",
                name,
                f"Any later edit may stop the work on pool {name}, unasked.",
                "allowDisruption",
                detail="It has allowDisruption, and this edit does not need it.",
                fixes=change.set(name, {"allowDisruption": False})
                if pool.enabled
                else f"remove pool {name} altogether",
            )


def of_others(change: Change) -> Iterator[Finding]:
    """Edits to the cluster reach the pools that others declare, too."""
    for live, disruption in _unmanaged_disruptions(change):
        fixes = [*disruption.fixes, f"add a waiver of disruptive-change for the pool {live.name}"]
        yield from _if_busy(change, live.name, live.id, disruption, fixes)
    if change.owned and change.states is None:
        for disruption in _cluster_wide(change, "", is_private=True):
            yield Finding(
                "block",
                "This edit reaches every pool of the cluster, and may stop work on some.",
                detail="Those that were made outside this stack cannot be read.",
                fixes=[*disruption.fixes, RETRY],
                path=("cluster", disruption.key),
            )


def removed_since(change: Change, earlier: StackSpec) -> Iterator[Finding]:
    """Without the state, only an earlier stack file shows that a pool's entry was deleted."""
    for name in sorted(earlier.enabled_pools.keys() - change.stack.pools.keys()):
        states = (each for each in (change.states or {}).values() if each.pool.name == name)
        state = next(states, None)
        if change.outages or not change.account.is_live or (state and state.running):
            disruption = Disruption(
                "`up` refuses that while the pool has running nodes.", "", (), True
            )
            yield about_pool(
                "warn",
                name,
                f"This edit removes pool {name}, {_with_nodes(change, state)}.",
                detail=[_named_nodes(state), disruption.what],
                fixes=["wait until the pool is empty", _allowing(change, name, disruption)],
                rule="disruptive-change",
                intended=True,
            )


def disrupted_pools(change: Change) -> set[str]:
    """The pools that the edit would disturb if they woke, or grew, after the check."""
    managed = {name for name in change.managed_pools if any(_disruptions(change, name))}
    return managed | {live.name for live, _ in _unmanaged_disruptions(change)}


def _if_busy(
    change: Change, name: str, id: str, disruption: Disruption, fixes: Sequence[str]
) -> Iterator[Finding]:
    state, pool = (change.states or {}).get(id), change.stack.pools.get(name)
    is_live, detail = change.account.is_live, [disruption.what]
    if state and is_live and not state.running:
        return
    if state and is_live and disruption.is_certain:
        some = f"{state.running - disruption.spared} of " if disruption.spared else ""
        harm = f"stop the work on {some}{counted(state.running, 'running node')} of pool {name}"
        summary = f"This edit would {harm}."
    else:
        summary = f"This edit may stop the work on pool {name}, {_with_nodes(change, state)}."
    if pool and pool.allow_disruption:
        detail += [_named_nodes(state), "allowDisruption lets it through."]
        fixes = [f"{change.set(name, {'allowDisruption': False})}, if the work must go on"]
        if disruption.deletes and _is_protected(change, name):
            detail.append("The pool is protected, so Pulumi will refuse to delete it.")
            fixes.insert(0, _allowing(change, name, disruption))
        parts = {"detail": detail, "fixes": fixes, "intended": True}
        yield about_pool("warn", name, summary, "allowDisruption", **parts)
        return
    if not is_live:
        detail.append(
            "A snapshot cannot tell whether it has running nodes now: if it has, `up` refuses."
        )
    elif not state:
        fixes = [RETRY, *fixes]
    level: Level = "block" if is_live and disruption.is_certain else "warn"
    yield about_pool(level, name, summary, disruption.key, detail=detail, fixes=fixes)


def _with_nodes(change: Change, state: PoolState | None) -> str:
    if not state:
        return "which may have running nodes"
    nodes = counted(state.running, "running node")
    return f"which has {nodes}" if change.account.is_live else f"which had {nodes} in the snapshot"


def _named_nodes(state: PoolState | None) -> str:
    names = [node.name for node in state.alive] if state else []
    more = ", and more" if len(names) > MAX_NAMED_NODES else ""
    return f"Its nodes: {', '.join(names[:MAX_NAMED_NODES])}{more}." if names else ""


def _fixes(change: Change, name: str, disruption: Disruption) -> list[str]:
    pool, live = change.stack.pools.get(name), change.live_pool(name)
    never_empties = live.min_nodes if live else pool and pool.min_nodes
    wait = "" if never_empties else "wait until the pool is empty"
    return [*disruption.fixes, wait, _allowing(change, name, disruption)]


def _allowing(change: Change, name: str, disruption: Disruption) -> str:
    """Protection is held in the state, so lifting it takes an `up` of its own."""
    if name in change.stack.pools:
        allow = change.set(name, {"allowDisruption": True})
    else:
        edits = change.set(name, {"enabled": False, "allowDisruption": True})
        allow = f"keep the pool for one `up`, and {edits}"
    if not disruption.deletes or not _is_protected(change, name):
        return f"{allow}, to let the work be stopped"
    unprotect = change.set(name, {"protect": False})
    return f"undo this edit, {unprotect} and run `pulumi up`; then redo it, and {allow}"


def _is_protected(change: Change, name: str) -> bool:
    """A pool that is no longer declared is taken for a platform pool if it looks like one."""
    if pool := change.stack.pools.get(name):
        return pool.is_protected_in(change.stack.cluster)
    live = change.live_pool(name)
    return bool(live and live.min_nodes and not live.taints and change.stack.cluster.protect)


def _disruptions(change: Change, name: str) -> Iterator[Disruption]:
    """The gravest first."""
    options = change.options_of(name)
    if options.cause:
        yield Disruption(options.cause, "enabled", deletes=True)
    if not (pool := change.stack.enabled_pools.get(name)):
        edit = "This edit" if change.owned else "If the stack owns it, this edit"
        yield Disruption(f"{edit} would remove pool {name}.", "enabled", deletes=True)
        return
    live, recorded = change.live_pool(name), from_state(POOL_INPUTS, change.recorded_pool(name))
    before = from_api(POOL_INPUTS, live) if live else recorded
    if not before:
        yield Disruption("It cannot be read, so its import might change it in any way.", "importId")
        return
    declared = from_pool_spec(name, pool, change.stack.cluster)
    differences, by_state = (
        list(options.compare(POOL_INPUTS, values, declared, Effect.REPLACES_POOL))
        for values in (before, recorded)
    )
    # Without a refresh, it is the state that decides on a replacement.
    if replacing := _having(Effect.REPLACES_POOL, differences) or _having(
        Effect.REPLACES_POOL, by_state
    ):
        what = (
            f"Changing {_listed(replacing)} would delete pool {name} before making its replacement."
        )
        fix = "undo it, and add a second pool with the new values under another name"
        yield Disruption(what, replacing[0].key, [fix], deletes=True)
    yield from _cluster_wide(change, name, is_private=before["publicIpDisabled"])
    if draining := _having(Effect.DRAINS, differences):
        yield Disruption(f"Changing {_listed(draining)} would drain pool {name}.", draining[0].key)
    control_plane = versions.target(change)
    is_behind = not pool.version and not satisfies(before["version"] or "", control_plane)
    if differences and is_behind and change.states is None:
        # The provider takes any update of a pool that is behind its control plane as the moment to
        # upgrade it.
        what = (
            f"Changing {_listed(differences)} could upgrade it to {control_plane}, which drains it."
        )
        yield Disruption(what, differences[0].key)
    after = options.outcome(before, declared)
    yield from _shrinking(change, name, before, after, _having(Effect.SHRINKS, differences))
    for key in ("tags", "labels"):
        if NOT_KNOWN in (after[key] or ()):
            what = f"Its {key} are not all known until `up`, which refuses them if they drain it."
            yield Disruption(what, key, [f"give plain values for its {key}"], is_certain=False)


def _having(effect: Effect, differences: list[Difference]) -> list[Difference]:
    return [each for each in differences if each.effect is effect]


def _cluster_wide(change: Change, name: str, *, is_private: bool) -> Iterator[Disruption]:
    """Edits to the cluster that reach a pool, whoever made it."""
    if upgrade := versions.upgrade_of_pools(change):
        fix = f"{change.set(None, {'upgradePools': False})}, to upgrade the control plane alone"
        yield Disruption(
            f"Upgrading the cluster {upgrade} would drain pool {name}.", "version", [fix]
        )
    if is_private and _loses_its_gateway(change):
        what = f"Removing the gateway would cut pool {name} off from the control plane."
        yield Disruption(what, "publicIpDisabled", [change.set(None, {"gateway": {}})])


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
    change: Change, name: str, before: Values, after: Values, differences: list[Difference]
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
    key = "maxSize" if after["autoscaling"] else "size"
    if (room := int(after.get(key, limit) or 0)) < max(limit, nodes):
        cause = f"Changing {_listed(differences)}" if differences else "With --refresh, this run"
        what = f"{cause} would shrink pool {name} to {counted(room, 'node')}."
        fix = f"{change.set(name, {key: nodes})} until the work is done"
        yield Disruption(what, key, [fix], spared=room, is_harmless_now=nodes <= room)


def _unmanaged_disruptions(change: Change) -> Iterator[tuple[LivePool, Disruption]]:
    managed = set(change.managed_pools.values())
    for live in change.live_pools.values():
        if live.id not in managed:
            name = f"{live.name}, which the stack does not declare"
            yield from (
                (live, each)
                for each in _cluster_wide(change, name, is_private=live.public_ip_disabled)
            )


def _listed(differences: list[Difference]) -> str:
    return " and ".join(map(_described, differences))


def _described(difference: Difference) -> str:
    """A tag or a label's value may be a secret, or have been one."""
    if difference.key != "labels":
        return "its tags" if difference.key == "tags" else str(difference)
    changed = dict((difference.before or {}).items() ^ (difference.after or {}).items())
    return f"its label {' and '.join(sorted(changed))}"
