"""The rule `disruptive-change`. It needs the whole stack file and the state, so no pack has it."""

from collections.abc import Iterator

from capacity.errors import Unavailable
from policies.findings import Finding, rule
from pools.disruption import cluster, identity, pools, versions
from pools.disruption.change import Change

__all__ = ["Change", "disruptive_change"]


@rule("disruptive-change", scope="stack")
def disruptive_change(change: Change) -> Iterator[Finding]:
    """An edit must not replace the cluster, nor replace, drain or remove a pool with running nodes.

    A named pool is deleted before its replacement is created. Running jobs die, and if the new type is out of
    stock, no pool is left. `allowDisruption: true` on a pool lets the edit through. The program also refuses to
    create a cluster, pool, network or gateway that exists already and is not in its state.
    """
    if mix_ups := list(identity.of_cluster(change)):
        yield from mix_ups
        if not change.owns_cluster:
            return
    if live := change.live_cluster:
        for check in (cluster.check, versions.check, identity.of_pools, pools.check):
            try:
                yield from check(change, live)
            except Unavailable as error:
                yield Finding("unchecked", str(error))
