"""Edits that would replace the cluster, or cut its nodes off."""

from collections.abc import Iterator

from capacity.records import LiveCluster
from policies.findings import Finding
from pools.differences import Difference, cluster_replacements, gateway_replacements, network_replacements
from pools.disruption.change import Change, about_cluster

WAY_OUT = "Put the value back. To start afresh, make a second cluster in a new stack and move the work there."


def check(change: Change, live: LiveCluster) -> Iterator[Finding]:
    spec = change.stack.cluster
    if spec.name != live.name:
        yield about_cluster(
            "warn",
            f"Renaming cluster {live.name} to {spec.name} redeploys its control plane, which can disturb workloads "
            "for an hour or two. Pick a quiet time.",
            "name",
        )
    for difference in _replacements(change, live):
        yield about_cluster(
            "block",
            f"Changing {difference} would replace cluster {live.name}, with all its pools and all that runs on it. "
            + WAY_OUT,
            difference.key,
        )
    yield from _new_network(change, live)
    if spec.declared_gateway:
        yield from _gateway(change, live)


def _replacements(change: Change, live: LiveCluster) -> Iterator[Difference]:
    spec = change.stack.cluster
    yield from cluster_replacements(spec, live)
    if spec.type != live.type_ and spec.type not in change.account.cluster_types(live):
        yield Difference("type", live.type_, spec.type, replaces=True)
    if (spec.network.subnet or spec.network.vpc_id or spec.network.vpc) and (network := change.account.network(live)):
        yield from network_replacements(spec, network)


def _new_network(change: Change, live: LiveCluster) -> Iterator[Finding]:
    """A network or a VPC that is neither owned nor imported gets created, and the cluster would have to move."""
    spec, owned = change.stack.cluster.network, change.owned
    if not owned:
        return
    missing = {}
    if live.private_network_id not in owned.ids and not spec.import_id:
        missing["network.importId"] = live.private_network_id
    has_vpc = spec.vpc_id or (spec.vpc and spec.vpc.import_id) or owned.has_vpc
    if not has_vpc and (network := change.account.network(live)):
        missing["network.vpcId"] = network.vpc.id
    for key, id in missing.items():
        cure = (
            f"Set cluster.{key} to {live.region}/{id}." if id else "It has no Private Network, so it cannot be adopted."
        )
        yield about_cluster("block", f"Cluster {live.name} would be replaced, to move it to a new network. {cure}", key)


def _gateway(change: Change, live: LiveCluster) -> Iterator[Finding]:
    for gateway in change.account.gateways(live):
        if not change.owned or gateway.id in change.owned.ids:
            for difference in gateway_replacements(change.stack.cluster, gateway):
                yield about_cluster(
                    "block",
                    f"Changing {difference} would replace the gateway of {live.name} and its address, and cut off "
                    f"nodes that have no public IP. Set cluster.gateway.zone to {gateway.zone}.",
                    difference.key,
                )
