"""The spec, the state and the cloud must agree on which cluster, pools and network are meant."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from capacity.scaleway.names import bare_id
from capacity.scaleway.records import LiveCluster, NetworkPart
from policies.findings import Finding, rule
from pools.changes.change import Change, about_cluster, about_pool
from pools.spec import ClusterSpec
from pools.spec.network import VpcSpec
from pools.state.ownership import ADDRESS, ATTACHMENT, GATEWAY, NETWORK, VPC, Owned

if TYPE_CHECKING:
    from capacity.live import LiveAccount


def of_cluster(change: Change) -> Iterator[Finding]:
    spec, live = change.stack.cluster, change.live_cluster
    is_missing = not live and not change.outages
    if owned := change.owned and change.owned.cluster:
        if is_missing:
            yield Finding(
                "unchecked",
                "The state holds a cluster that these credentials do not find.",
                detail=f"The cluster is {owned}.",
                fixes=[
                    "use the credentials of the account that has it",
                    "run `pulumi refresh`, if the cluster was deleted",
                ],
            )
        if spec.import_id not in (None, owned):
            yield about_cluster(
                "block",
                "The stack owns a cluster already, and importId names another.",
                "importId",
                detail=f"It owns {owned}.",
                fixes=["remove cluster.importId", "import the other cluster into a new stack"],
            )
    elif spec.import_id and is_missing:
        yield about_cluster(
            "block",
            f"There is no cluster {spec.import_id} to import.",
            "importId",
            fixes=["correct cluster.importId", "remove it, to create a cluster"],
        )
    elif change.owned and live and live.name != spec.name:
        yield about_cluster(
            "block",
            f"importId names the cluster {live.name}, and this stack is for {spec.name}.",
            "importId",
            fixes=[
                "remove every import id, if they were copied from another stack",
                f"{change.set(None, {'name': live.name})} for the import, and rename it later",
            ],
        )
    elif change.owned and live and not spec.import_id:
        yield _second_cluster(change, change.owned, live)


def _second_cluster(change: Change, owned: Owned, live: LiveCluster) -> Finding:
    id, summary = (
        f"{live.region}/{live.id}",
        f"`up` would create a second cluster named {live.name}.",
    )
    rename = change.set(None, {"name": f"{live.name}-2"})
    if former := owned.components.get(live.id):
        detail = f"The state holds the first ({id}) at another place, as {former}."
        fixes = [*_for_a_moved_component(former), f"{rename}, for a cluster of its own"]
    else:
        detail = f"One is running ({id}), and this stack's state does not hold it."
        fixes = [
            f"rename it, if this was copied from another stack: {rename}",
            "log in to the right backend, and select the right stack",
            f"{change.set(None, {'importId': id})}, if an interrupted `up` created it",
            f"run `poolctl adopt --cluster {live.name}`, to take over one that no stack owns",
        ]
    return about_cluster("block", summary, "name", detail=detail, fixes=fixes)


def _for_a_moved_component(former: str) -> list[str]:
    return [
        f"declare it as {former!r} again, under the parent that it had",
        f"give the component `aliases=[pulumi.Alias(name={former!r})]`, with `parent=` if it moved",
    ]


def of_pools(change: Change) -> Iterator[Finding]:
    cluster, owned = change.stack.cluster, change.owned.pools if change.owned else {}
    owners = change.owned.components if change.owned else {}
    owners = {**owners, **{bare_id(id): name for name, id in owned.items()}}
    live_by_name = {pool.name: pool for pool in change.live_pools.values()}
    for name, pool in change.stack.enabled_pools.items():
        live, namesake = change.live_pool(name), live_by_name.get(name)
        remove = f"remove the importId of pool {name}"
        if (importer := owners.get(bare_id(pool.import_id or ""), name)) != name:
            summary = f"Pool {name} imports what the stack owns as {importer}, and would lose it."
            yield about_pool("block", name, summary, "importId", fixes=remove)
        elif name in owned and namesake and not live:
            summary = f"Pool {name} was deleted and made again outside Pulumi."
            yield about_pool("block", name, summary, fixes="run `pulumi refresh`, then import it")
        elif pool.import_id and live and live.id != bare_id(pool.import_id):
            summary = f"The importId of pool {name} is out of date."
            detail = f"The pool is {cluster.region}/{live.id} now."
            yield about_pool("warn", name, summary, "importId", detail=detail, fixes=remove)
        elif pool.import_id and not live and change.states is not None:
            summary = f"There is no pool {pool.import_id} to import."
            fixes = [f"correct the importId of pool {name}", "remove it, to create a pool"]
            yield about_pool("block", name, summary, "importId", fixes=fixes)
        elif namesake and not live:
            summary = f"Scaleway would refuse a second pool named {name}."
            if former := owners.get(namesake.id):
                detail = f"The state holds the first at another place, as {former}."
                fixes = _for_a_moved_component(former)
            else:
                detail = f"Cluster {cluster.name} has one that this stack's state does not hold."
                take_over = change.set(name, {"importId": f"{cluster.region}/{namesake.id}"})
                fixes = [f"{take_over}, to take it over", "give the new pool another name"]
            yield about_pool("block", name, summary, detail=detail, fixes=fixes)


@rule("disruptive-change", scope="stack")
def leftovers(context: tuple[ClusterSpec, "LiveAccount", Owned]) -> Iterator[Finding]:
    """The network's parts that are about to be created must not exist already.

    Scaleway lets names repeat, so `up` would make a second VPC, network or gateway and leave the
    first behind.
    """
    cluster, account, owned = context
    region, spec, vpc = cluster.region, cluster.network, cluster.network.vpc or VpcSpec()
    vpc_id = bare_id(spec.vpc_id) if spec.vpc_id else owned.in_effect(VPC, vpc.import_id)
    network_id = owned.in_effect(NETWORK, spec.id or spec.import_id)
    if not vpc_id and not spec.id:
        for part in account.network_parts("vpcs", region):
            if part.name == (vpc.name or cluster.name):
                yield _found(f"A VPC named {part.name}", "network.vpc.importId", region, part)
    elif not network_id:
        for part in account.network_parts("private_networks", region):
            if (part.name, part.vpc_id) == (spec.name or cluster.name, vpc_id):
                yield _found(
                    f"A Private Network named {part.name}", "network.importId", region, part
                )
    if not (gateway := cluster.declared_gateway):
        return
    zone = gateway.zone or cluster.zone
    address_id = owned.in_effect(ADDRESS, gateway.ip_import_id)
    gateway_id = owned.in_effect(GATEWAY, gateway.import_id)
    if not address_id:
        # An address has no name, so it may well be somebody else's.
        addresses = account.network_parts("ips", zone)
        if unused := [f"{zone}/{part.id}" for part in addresses if not part.gateway_id]:
            yield Finding(
                "warn",
                "This run reserves a gateway address, and the account has some that are unused.",
                detail=f"An interrupted `up` may have left one of these: {', '.join(unused)}.",
                fixes=[
                    f"set cluster.gateway.ipImportId: {unused[0]}",
                    "release those that are yours",
                ],
            )
    elif not gateway_id:
        for part in account.network_parts("gateways", zone):
            if part.name == (gateway.name or cluster.name):
                yield _found(f"A Public Gateway named {part.name}", "gateway.importId", zone, part)
    elif not owned.in_effect(ATTACHMENT, gateway.attachment_import_id):
        for part in account.network_parts("gateway_networks", zone):
            if (part.gateway_id, part.private_network_id) == (gateway_id, network_id):
                yield _found(
                    "The gateway's link to the network", "gateway.attachmentImportId", zone, part
                )


def _found(what: str, key: str, place: str, part: NetworkPart) -> Finding:
    rename = f"set cluster.{key.removesuffix('importId')}name, if it is not this stack's"
    return about_cluster(
        "block",
        f"{what} exists, and this run would make a second.",
        key,
        detail="This stack's state does not hold it, as after an interrupted `up`.",
        fixes=[f"set cluster.{key}: {place}/{part.id}", rename if part.name else ""],
    )
