"""Which version the cluster will run, and the version changes that Kapsule does not make."""

from collections.abc import Iterator

from capacity.scaleway.names import satisfies, version_numbers
from policies.findings import Finding
from policies.model.versions import next_minor, version_fixes
from pools.changes.change import Change, about_cluster, about_pool
from pools.state.ownership import CLUSTER


def of_cluster(change: Change) -> Iterator[Finding]:
    live, wanted = change.live_cluster, _wanted(change)
    if not live:
        return
    if version_numbers(wanted)[:2] > version_numbers(next_minor(live.version)):
        listed = change.ask(change.account.versions, live.region) or []
        yield about_cluster(
            "block",
            f"Kapsule would refuse to upgrade cluster {live.name}.",
            "version",
            detail=f"It runs {live.version}, and {wanted} skips a minor version.",
            fixes=version_fixes(
                change.context.plan.clusters[0], live.version, [each.name for each in listed]
            ),
        )
    elif same := _if_downgraded(live.version, wanted):
        yield about_cluster(
            "block",
            f"Kapsule would refuse to downgrade cluster {live.name}.",
            "version",
            detail=f"It runs {live.version}, and Kubernetes cannot go down to {wanted}.",
            fixes=change.set(None, {"version": same}),
        )


def of_pools(change: Change) -> Iterator[Finding]:
    for name, pool in change.stack.enabled_pools.items():
        is_pinned = pool.version and "version" not in change.options_of(name).ignored
        if is_pinned and _wanted(change) and not any(of_cluster(change)):
            for detail, *fixes in _pool_faults(change, name, str(pool.version)):
                summary = f"Pool {name} cannot have the version {pool.version}."
                yield about_pool("block", name, summary, "version", detail=detail, fixes=fixes)


def target(change: Change) -> str:
    """What the control plane will run, as x.y.z where that can be told."""
    live, wanted = change.live_cluster, _wanted(change)
    recorded = change.recorded(CLUSTER).get("version", wanted)
    if live and wanted == live.declared_version == recorded:
        return live.version
    if wanted.count(".") != 1 or (not live and change.recorded(CLUSTER)):
        return wanted
    # The provider reads a change to x.y as "the listed patch".
    listed = change.ask(change.account.versions, change.stack.cluster.region) or []
    return next((each.name for each in listed if satisfies(each.name, wanted)), wanted)


def upgrade_of_pools(change: Change) -> str | None:
    """In words, if the cluster may go to a new version and take every pool with it."""
    spec, live = change.stack.cluster, change.live_cluster
    running = live.version if live else change.recorded(CLUSTER).get("version")
    if not running or not spec.upgrade_pools or running == target(change):
        return None
    return None if any(of_cluster(change)) else f"from {running} to {target(change)}"


def _wanted(change: Change) -> str:
    declared = {"version": change.stack.cluster.version}
    return str(change.options_of(None).outcome(change.recorded(CLUSTER), declared)["version"])


def _pool_faults(change: Change, name: str, wanted: str) -> Iterator[tuple[str, ...]]:
    """The reason, and then the fixes."""
    live, control_plane = change.live_pool(name), target(change)
    unpin = f"remove the version of pool {name}"
    if live and (same := _if_downgraded(live.version, wanted)):
        reason = f"It runs {live.version}, and Kubernetes cannot go down to {wanted}."
        yield reason, change.set(name, {"version": same})
    elif satisfies(wanted, control_plane):
        return
    elif name not in change.managed_pools and not change.outages:
        yield f"A new pool gets its control plane's, {control_plane}.", unpin
    elif upgrade_of_pools(change):
        reason = f"The cluster's upgrade takes every pool to {control_plane}."
        yield reason, change.set(None, {"upgradePools": False}), unpin
    elif live and wanted != live.version:
        reason = f"A pool can only go to its control plane's, {control_plane}."
        yield reason, change.set(name, {"version": control_plane})


def _if_downgraded(running: str, wanted: str) -> str | None:
    """The running version in the form of the wanted one, if that is lower."""
    now, then = version_numbers(running), version_numbers(wanted)
    return None if then >= now[: len(then)] else ".".join(running.split(".")[: len(then)])
