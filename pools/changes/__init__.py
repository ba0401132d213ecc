"""The rule `disruptive-change`. It needs the state, so a pack can only warn of what it sees."""

from collections.abc import Iterator

from policies.findings import Example, Finding, rule, unavailable
from pools.changes import cluster, identity, pools, versions
from pools.changes.change import Change
from pools.changes.pools import disrupted_pools

__all__ = ["Change", "disrupted_pools", "disruptive_change", "disruptive_to_pools"]

EXAMPLE = Example(
    account="live: {ci-compile-cpu: 1}",
    refused="pools: {ci-compile-cpu: {rootVolumeGb: 150}}",
    accepted="pools: {ci-compile-cpu: {rootVolumeGb: 150, allowDisruption: true}}",
)


@rule("disruptive-change", scope="stack", example=EXAMPLE)
def disruptive_change(change: Change) -> Iterator[Finding]:
    """An edit must not replace the cluster, nor replace, drain, shrink or remove a pool with running nodes.

    A named pool is deleted before its replacement is created. Running jobs die, and if the new type
    is out of stock, no pool is left. `allowDisruption: true` on a pool lets the edit through,
    with a warning that names the nodes, or says that it has nothing to allow. The program also
    refuses to create a cluster, pool, network or gateway that exists already and is not in its
    state. When the API does not answer, it compares the file with the state and takes every pool to
    be busy, even with `allowUnchecked`.
    """
    mix_ups = list(identity.of_cluster(change))
    yield from mix_ups
    if change.owns_cluster or not mix_ups:
        yield from cluster.check(change)
        yield from versions.of_cluster(change)
        yield from pools.of_others(change)
        yield from disruptive_to_pools.check(change)
    yield from map(unavailable, change.outages)


@rule("disruptive-change", scope="stack")
def disruptive_to_pools(change: Change) -> Iterator[Finding]:
    """The part of the rule that a pool can ask alone, in a cluster that has others."""
    yield from versions.of_pools(change)
    yield from identity.of_pools(change)
    yield from pools.check(change)
    yield from map(unavailable, change.outages)
