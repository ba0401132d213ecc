"""Edits that would replace the cluster or its gateway.

No pool's `allowDisruption` lets these through.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from capacity.scaleway.names import bare_id, region_of
from capacity.scaleway.records import LiveGateway, Record
from policies.findings import Finding
from policies.model.differences import Difference, compare, from_api, from_spec, from_state
from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS, Effect, Field
from pools.changes.change import Change, about_cluster
from pools.spec.network import GatewaySpec
from pools.state.ownership import ADDRESS, CLUSTER, GATEWAY, NETWORK, VPC

NEW = "a new one"
PUT_IT_BACK = (
    "Put the value back. "
    "To start afresh, make a second cluster in a new stack and move the work there."
)
REFRESH = (
    "That is by the state. "
    "If the cluster has been changed outside Pulumi, run `pulumi refresh` first."
)


def check(change: Change) -> Iterator[Finding]:
    spec, live = change.stack.cluster, change.live_cluster
    if not live and not change.owns_cluster and not spec.import_id:
        return
    if live and spec.name != live.name:
        message = (
            f"Renaming cluster {live.name} to {spec.name} redeploys its control plane, "
            "which can disturb workloads for an hour or two. Pick a quiet time."
        )
        yield about_cluster("warn", message, "name")
    yield from _replacements(change, "cluster", CLUSTER, CLUSTER_FIELDS, live)
    # What would replace a network or a gateway cannot be edited outside Pulumi, so the state is
    # enough.
    names_its_network = spec.network.subnet or spec.network.vpc_id or spec.network.vpc
    if change.recorded(NETWORK):
        yield from _replacements(change, "network", NETWORK, NETWORK_FIELDS, None)
    elif live and live.private_network_id and (change.owned or names_its_network):
        yield from _replacements(
            change, "network", NETWORK, NETWORK_FIELDS, change.ask(change.account.network, live)
        )
    if spec.declared_gateway:
        yield from _gateway_replacements(change, spec.declared_gateway)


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
        message = (
            f"The {what} cannot be read and is not in the state, "
            "so nothing shows that this edit would keep it."
        )
        yield Finding("block", f"{message} Try again when the API answers.")
    declared = from_spec(fields, change.stack.cluster)
    told = set()
    for before, way_out in ((in_cloud, PUT_IT_BACK), (in_state, REFRESH if live else PUT_IT_BACK)):
        for after in (declared, _ids_in_effect(change)):
            for difference in compare(fields, before, after):
                if difference.key not in told and _replaces(change, difference):
                    told.add(difference.key)
                    yield _refusal(change, difference, way_out)


def _ids_in_effect(change: Change) -> dict[str, Any]:
    """The parts that `up` will use: those in the state, else those that it imports, else new ones."""
    spec, owned = change.stack.cluster, change.owned
    if not owned:
        return {}
    ids = {"network.importId": owned.in_effect(NETWORK, spec.network.import_id)}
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


def _refusal(change: Change, difference: Difference, way_out: str) -> Finding:
    spec, key = change.stack.cluster, difference.key
    name = change.live_cluster.name if change.live_cluster else spec.name
    harm, place = f"replace cluster {name}, with all its pools and all that runs on it", spec.region
    if difference.effect is Effect.REPLACES_GATEWAY:
        harm = "replace the gateway, which cuts off nodes that have no public IP"
        place = from_spec(GATEWAY_FIELDS, spec)["gateway.zone"]
        # A gateway cannot stay behind when its cluster moves to another region.
        if key != "gateway.zone" or region_of(str(difference.before)) == spec.region:
            way_out = f"Set cluster.{key} to {difference.before}."
    if not difference.before and key.endswith("Id"):
        way_out = "It has no Private Network, so it cannot be adopted."
    elif difference.after == NEW:
        way_out = f"Set cluster.{key} to {place}/{difference.before}."
    elif change.owned and difference.after in change.owned.ids:
        way_out = (
            "The state holds that one, as it may after a first `up` that failed. "
            "Import into a new, empty stack instead."
        )
    elif key.endswith("Id"):
        way_out = PUT_IT_BACK
    return about_cluster("block", f"Changing {difference} would {harm}. {way_out}", key)
