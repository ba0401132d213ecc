"""Edits that would replace the cluster or its gateway.

No pool's `allowDisruption` lets these through.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from capacity.scaleway.names import bare_id, region_of
from capacity.scaleway.records import LiveGateway, Record
from policies.findings import Finding
from policies.model.differences import Difference, from_api, from_spec, from_state
from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS, Effect, Field
from pools.changes.change import Change, Options, about_cluster
from pools.spec.network import GatewaySpec
from pools.state.ownership import ADDRESS, CLUSTER, GATEWAY, NETWORK, VPC

NEW = "a new one"
AFRESH = "make a second cluster in a new stack, and move the work there"


def check(change: Change) -> Iterator[Finding]:
    spec, live = change.stack.cluster, change.live_cluster
    if not live and not change.owns_cluster and not spec.import_id:
        return
    if cause := change.options_of(None).cause:
        fixes = ["undo that", "give its component an alias, if it has moved", AFRESH]
        yield Finding("block", _replacing(change), detail=cause, fixes=fixes, path=("cluster",))
    if live and spec.name != live.name:
        yield about_cluster(
            "warn",
            f"Renaming cluster {live.name} can disturb its workloads for an hour or two.",
            "name",
            detail=f"Scaleway redeploys the control plane to call it {spec.name}.",
            fixes=["run it at a quiet time", change.set(None, {"name": live.name})],
        )
    yield from _replacements(change, "cluster", CLUSTER, CLUSTER_FIELDS, live)
    # What would replace a network or a gateway cannot be edited outside Pulumi, so the state is
    # enough.
    names_its_network = spec.network.subnet or spec.network.vpc_id or spec.network.vpc
    if spec.network.id:
        yield from _disowned_network(change, spec.network.id)
    elif change.recorded(NETWORK):
        yield from _replacements(change, "network", NETWORK, NETWORK_FIELDS, None)
    elif live and live.private_network_id and (change.owned or names_its_network):
        yield from _replacements(
            change, "network", NETWORK, NETWORK_FIELDS, change.ask(change.account.network, live)
        )
    if spec.declared_gateway:
        yield from _gateway_replacements(change, spec.declared_gateway)


def _disowned_network(change: Change, id: str) -> Iterator[Finding]:
    if change.owned and bare_id(id) in change.owned.ids:
        yield about_cluster(
            "block",
            "This edit would delete the Private Network that the cluster runs on.",
            "network.id",
            detail="network.id is for a network that the stack does not own, and it owns this one.",
            fixes=[
                "remove cluster.network.id",
                "first take the network and its VPC out of the state, with `pulumi state delete`",
            ],
        )


def _gateway_replacements(change: Change, declared: GatewaySpec) -> Iterator[Finding]:
    id = (change.owned and change.owned.only(GATEWAY)) or declared.import_id
    if change.owned and not id:
        return
    gateways: list[LiveGateway] = []
    if change.live_cluster and not change.recorded(GATEWAY):
        gateways = change.ask(change.account.gateways, change.live_cluster) or []
    # With no id to go by, one in the declared zone is taken to be the stack's.
    gateways = sorted(
        gateways, key=lambda each: each.zone != (declared.zone or change.stack.cluster.zone)
    )
    live = next((each for each in gateways if not id or each.id == bare_id(id)), None)
    if live or change.recorded(GATEWAY):
        yield from _replacements(change, "gateway", GATEWAY, GATEWAY_FIELDS, live)


def _replacements(
    change: Change, what: str, type: str, fields: Sequence[Field], live: Record | None
) -> Iterator[Finding]:
    """Pulumi compares the file with the state, and after a refresh with the cloud, so both count."""
    in_cloud, in_state = (
        from_api(fields, live) if live else {},
        from_state(fields, change.recorded(type)),
    )
    if change.owned and not in_cloud and not in_state:
        yield Finding(
            "block",
            f"Nothing shows that this edit would keep the {what}.",
            detail=f"The {what} cannot be read and is not in the state.",
            fixes="try again when the API answers",
        )
    declared, told = from_spec(fields, change.stack.cluster), set()
    options = change.options_of(None) if type == CLUSTER else Options()
    for before in (in_cloud, in_state):
        for after in (declared, _ids_in_effect(change)):
            for difference in options.compare(fields, before, after, Effect.REPLACES_CLUSTER):
                if difference.key not in told and _replaces(change, difference):
                    told.add(difference.key)
                    yield _refusal(change, difference, is_stale=bool(live) and before is in_state)


def _ids_in_effect(change: Change) -> dict[str, Any]:
    """The parts that `up` will use: those in the state, else those that it imports, else new ones."""
    spec, owned = change.stack.cluster, change.owned
    if not owned:
        return {}
    network = owned.in_effect(NETWORK, spec.network.import_id)
    ids = {} if spec.network.id else {"network.importId": network}
    if spec.network.vpc and spec.network.vpc.import_id:
        ids["network.vpc.importId"] = owned.in_effect(VPC, spec.network.vpc.import_id)
    elif not spec.network.vpc_id:
        ids["network.vpcId"] = owned.in_effect(VPC, None)
    if spec.declared_gateway:
        ids["gateway.ipImportId"] = owned.in_effect(ADDRESS, spec.declared_gateway.ip_import_id)
    return {key: id or NEW for key, id in ids.items()}


def _replaces(change: Change, difference: Difference) -> bool:
    if difference.key == "type" and change.live_cluster:
        # The list leaves out a dedicated cluster's own offer, so a file that catches up with it
        # replaces it.
        offers = change.ask(change.account.cluster_types, change.live_cluster)
        return difference.after not in (offers or [])
    return difference.replaces


def _replacing(change: Change) -> str:
    name = (change.live_cluster or change.stack.cluster).name
    return f"This edit would replace cluster {name}, with all its pools and all that runs on it."


def _refusal(change: Change, difference: Difference, *, is_stale: bool) -> Finding:
    spec, key, before = change.stack.cluster, difference.key, difference.before
    summary = _replacing(change)
    detail, place = [f"It changes {difference}."], spec.region
    fixes = [f"put cluster.{key} back", AFRESH]
    if is_stale:
        detail.append("That is by the state, and the cloud agrees with the edit.")
        fixes = ["run `pulumi refresh` first, if the cluster was changed outside Pulumi"]
    if difference.effect is Effect.REPLACES_GATEWAY:
        summary = (
            "This edit would replace the gateway, which cuts off nodes that have no public IP."
        )
        place = from_spec(GATEWAY_FIELDS, spec)["gateway.zone"]
        # A gateway cannot stay behind when its cluster moves to another region.
        if key == "gateway.zone" and region_of(str(before)) == spec.region:
            fixes = [change.set(None, {key: before})]
    if not before and key.endswith("Id"):
        detail.append("It has no Private Network, so it cannot be adopted.")
        fixes = [AFRESH]
    elif difference.after == NEW:
        fixes = [change.set(None, {key: f"{place}/{before}"})]
        if key == "network.importId":
            fixes.append(f"{change.set(None, {'network.id': f'{place}/{before}'})}, not to own it")
    elif (
        change.owned and isinstance(difference.after, str) and difference.after in change.owned.ids
    ):
        detail.append("The state holds that one, as it may after a first `up` that failed.")
        fixes = ["import into a new, empty stack"]
    return about_cluster("block", summary, key, detail=detail, fixes=fixes)
