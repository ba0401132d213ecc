"""Version changes that Kapsule does not make. No pool's `allowDisruption` lets these through."""

from collections.abc import Iterator

from capacity.names import version_numbers
from capacity.records import LiveCluster
from policies.findings import Finding
from pools.disruption.change import Change, about_cluster, about_pool


def check(change: Change, live: LiveCluster) -> Iterator[Finding]:
    spec = change.stack.cluster
    if fault := _fault(live.version, spec.version):
        yield about_cluster("block", f"Cluster {live.name} {fault}", "version")
        return
    target = change.target_version(live)
    for name, pool in change.stack.enabled_pools.items():
        if not pool.version:
            continue
        running = change.managed_pools.get(name)
        if running and (fault := _fault(running.version, pool.version)):
            yield about_pool("block", name, f"Pool {name} {fault}", "version")
        elif pool.version != target and spec.upgrade_pools and target != live.version:
            message = (
                f"Pool {name} is pinned to {pool.version}, but the cluster's upgrade takes every pool to {target}. "
                "Set cluster.upgradePools: false, or remove the pool's version."
            )
            yield about_pool("block", name, message, "version")
        elif pool.version not in (target, running and running.version):
            message = (
                f"Pool {name} asks for {pool.version}, and can only go to its control plane's. Set it to {target}."
            )
            yield about_pool("block", name, message, "version")


def _fault(running: str, wanted: str) -> str | None:
    now, then = version_numbers(running), version_numbers(wanted)
    if then < now[: len(then)]:
        same_form = ".".join(running.split(".")[: len(then)])
        return f'runs {running}, and Kubernetes cannot go down to {wanted}. Set its version to "{same_form}".'
    if then[:2] > (now[0], now[1] + 1):
        return f"runs {running}, and {wanted} skips a minor version. Upgrade to {now[0]}.{now[1] + 1} first."
    return None
