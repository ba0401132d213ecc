"""Edits that would replace, drain or remove a pool."""

from collections.abc import Iterator
from dataclasses import dataclass

from capacity.records import LiveCluster, LivePool
from capacity.text import counted
from policies.findings import Finding
from pools.differences import pool_differences
from pools.disruption.change import Change, about_pool

ALLOW = "set allowDisruption: true on the pool"


@dataclass(frozen=True)
class Disruption:
    what: str
    way_out: str
    key: str


def check(change: Change, cluster: LiveCluster) -> Iterator[Finding]:
    for name, live in change.managed_pools.items():
        pool = change.stack.pools.get(name)
        if (pool and pool.allow_disruption) or not (disruption := _disruption(change, cluster, name, live)):
            continue
        if not change.account.is_live:
            message = (
                f"{disruption.what}. A snapshot cannot tell whether it has running nodes: if it has, `up` refuses."
            )
            yield about_pool("warn", name, message, disruption.key)
        elif running := change.running_nodes[live.id]:
            message = f"{disruption.what}, and stop the work on its {counted(running, 'running node')}."
            yield about_pool("block", name, f"{message} {disruption.way_out}.", disruption.key)
    yield from _unmanaged_pools(change, cluster)


def _disruption(change: Change, cluster: LiveCluster, name: str, live: LivePool) -> Disruption | None:
    spec, pool = change.stack.cluster, change.stack.enabled_pools.get(name)
    if not pool:
        how = ALLOW if name in change.stack.pools else "keep its entry, with enabled: false and allowDisruption: true"
        return Disruption(f"This edit would remove pool {name}", f"Wait until it is empty, or {how}", "enabled")
    differences = pool_differences(name, pool, spec, live)
    if replacing := [difference for difference in differences if difference.replaces]:
        return Disruption(
            f"Changing {' and '.join(map(str, replacing))} would delete pool {name} before making its replacement",
            f"Add a second pool under a new name instead, wait until this one is empty, or {ALLOW}",
            replacing[0].key,
        )
    target = change.target_version(cluster)
    if target != cluster.version and spec.upgrade_pools:
        return Disruption(
            f"Upgrading the cluster from {cluster.version} to {target} would drain pool {name}",
            f"Set cluster.upgradePools: false to upgrade the control plane alone, or {ALLOW}",
            "version",
        )
    if pool.version not in (None, live.version):
        what = f"Upgrading from {live.version} to {pool.version} would drain pool {name}"
        return Disruption(what, f"Wait until it is empty, or {ALLOW}", "version")
    if not pool.version and live.version != target and differences:
        return Disruption(
            f"Changing {differences[0]} would also upgrade pool {name} from {live.version} to its control plane's "
            f"{target}, drain it",
            f'Set its version to "{live.version}" to hold it there, or {ALLOW}',
            differences[0].key,
        )
    return None


def _unmanaged_pools(change: Change, cluster: LiveCluster) -> Iterator[Finding]:
    """A cluster's upgrade takes every pool with it, whoever made the pool."""
    target = change.target_version(cluster)
    if target == cluster.version or not change.stack.cluster.upgrade_pools or not change.owned:
        return
    managed = {pool.id for pool in change.managed_pools.values()}
    for live in change.live_by_name.values():
        if live.id not in managed and (running := change.running_nodes[live.id]):
            yield Finding(
                "block",
                f"Upgrading the cluster to {target} would drain pool {live.name}, which was made outside this stack "
                f"and has {counted(running, 'running node')}. Set cluster.upgradePools: false, or add a waiver.",
                live.name,
                path=("cluster", "version"),
            )
