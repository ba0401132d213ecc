"""A running cluster, with its network and allow-list, as the `cluster` section."""

from collections import Counter

from capacity.account import Account
from capacity.errors import Unavailable, UserError
from capacity.scaleway.names import region_of, zones_of
from capacity.scaleway.records import AllowRule, LiveCluster, LiveGateway, LiveNetwork, LivePool
from policies.model.differences import from_api, from_spec
from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS
from policies.settings.validation import InvalidSettings, validate
from poolctl.adopt.draft import Draft, Settings, settings_for
from poolctl.adopt.terragrunt import DEFAULT_ZONE
from pools.spec import ClusterSpec

# Written even where they equal the default. The default expander depends on `inCluster`.
ALWAYS = ("type", "cni", "maintenanceWindow.day", "maintenanceWindow.hour", "autoscaler.expander")


def add_cluster(draft: Draft, account: Account, live: LiveCluster, pools: list[LivePool]) -> None:
    if not live.type_.startswith("kapsule") or not (network := account.network(live)):
        raise UserError(
            f"Cluster {live.name} ({live.type_}) cannot be adopted: "
            "this project runs Kapsule clusters that are on a Private Network."
        )
    draft.cluster |= _cluster(live, _main_zone(live.region, pools)) | {
        "network": _network(live, network)
    }
    for part, add in (("allow-list", _add_allow_list), ("gateway", _add_gateway)):
        try:
            add(draft, account, live)
        except Unavailable as error:
            draft.left_out.append(
                f"The {part}, if there is one, could not be read and stays as it is. {error}"
            )
    if "gateway" in draft.cluster and pools and all(pool.public_ip_disabled for pool in pools):
        draft.cluster["publicIpDisabled"] = True
    for other in account.clusters(live.region):
        if other.private_network_id == network.id and other.id != live.id:
            draft.cautions.append(
                f"Cluster {other.name} is on the same Private Network. "
                "Only one stack may import that network."
            )


def _cluster(live: LiveCluster, zone: str) -> Settings:
    base = {
        "name": live.name,
        "importId": f"{live.region}/{live.id}",
        "zone": zone,
        "version": live.declared_version,
    }
    usual = from_spec(
        CLUSTER_FIELDS,
        ClusterSpec.model_construct(name=live.name, zone=zone, version=base["version"]),
    )
    found = from_api(CLUSTER_FIELDS, live)
    if not found.get("openIdConnect.issuerUrl"):
        found = {key: value for key, value in found.items() if not key.startswith("openIdConnect.")}
    return base | settings_for(found, usual, always=ALWAYS) | {"inCluster": False}


def _main_zone(region: str, pools: list[LivePool]) -> str:
    """A cluster has no zone of its own."""
    fallback = DEFAULT_ZONE if region == region_of(DEFAULT_ZONE) else zones_of(region)[0]
    return next((zone for zone, _ in Counter(pool.zone for pool in pools).most_common()), fallback)


def _network(live: LiveCluster, network: LiveNetwork) -> Settings:
    ids = dict.fromkeys(
        ("network.vpcId", "network.vpc.importId"), f"{live.region}/{network.vpc.id}"
    )
    found = (
        {"network.importId": f"{live.region}/{network.id}"}
        | from_api(NETWORK_FIELDS, network)
        | ids
    )
    settings: Settings = settings_for(found, {"network.vpc.routing": True})["network"]
    is_its_own = not network.vpc.is_default and network.vpc.private_network_count <= 1
    del settings["vpcId" if is_its_own else "vpc"]
    return settings


def _add_allow_list(draft: Draft, account: Account, live: LiveCluster) -> None:
    rules = account.allow_list(live)
    if {rule.ip for rule in rules} - {None} == {"0.0.0.0/0"}:  # as Scaleway makes it
        return
    settings = {
        "allowListImportId": f"{live.region}/{live.id}",
        "allowedIps": list(map(_allowed_ip, rules)),
    }
    try:
        validate(ClusterSpec, draft.cluster | settings, "The allow-list")
    except InvalidSettings as error:
        if reason := next((each for each in error.mistakes if each.path[0] == "allowedIps"), None):
            draft.left_out.append(f"The allow-list stays as it is, outside the stack. {reason}")
            return
    draft.cluster |= settings


def _allowed_ip(rule: AllowRule) -> Settings | str:
    entry = settings_for(rule.model_dump(by_alias=True), {})
    return str(rule.ip) if list(entry) == ["ip"] else entry


def _add_gateway(draft: Draft, account: Account, live: LiveCluster) -> None:
    for gateway in account.gateways(live):
        if reason := _stays_outside(gateway, has_one="gateway" in draft.cluster):
            draft.left_out.append(
                f"The gateway {gateway.name} stays as it is, outside the stack: {reason}."
            )
            continue
        ids = {
            "importId": gateway.id,
            "ipImportId": gateway.ip_id,
            "attachmentImportId": gateway.attachment.id,
        }
        found = from_api(GATEWAY_FIELDS, gateway) | {
            f"gateway.{key}": f"{gateway.zone}/{ids[key]}" for key in ids
        }
        draft.cluster |= settings_for(found, {})
        if gateway.network_count > 1:
            draft.cautions.append(
                f"The gateway {gateway.name} serves other networks too, and destroying this stack "
                "would delete it. To leave it with its present owner, remove cluster.gateway, and "
                "move publicIpDisabled to the pools."
            )


def _stays_outside(gateway: LiveGateway, *, has_one: bool) -> str | None:
    if not gateway.routes_traffic:
        return "it gives the network no default route with NAT, and importing it would turn that on"
    if not gateway.ip_id:
        return "it has no IP address"
    return "a stack declares one gateway" if has_one else None
