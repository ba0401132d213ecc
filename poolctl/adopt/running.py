"""Finds a running cluster, and drafts the stack file whose first `up` imports it and changes nothing."""

from collections import Counter
from datetime import date
from functools import partial
from typing import cast

from capacity.account import Account
from capacity.errors import Unavailable, UserError
from capacity.scaleway.names import bare_id, family_has_gpus, region_of, zones_of
from capacity.scaleway.records import AllowRule, LiveCluster, LiveGateway, LiveNetwork, LivePool
from capacity.scheduling import DRA_LABEL, GROUP_PREFIX, node_taints, repels
from capacity.slices import mig_labels, slices_of
from policies.findings import Finding
from policies.model.differences import from_api, from_spec
from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS, POOL_FIELDS
from policies.settings.validation import InvalidSettings, validate
from poolctl.adopt.draft import DEFAULT_ZONE, Draft, Settings, defaults_lacking, settings_for
from pools.checks.preflight import check_stack
from pools.spec import ClusterSpec, PoolSpec, StackSpec
from pools.spec.kinds import KindName, burst_kind_for
from pools.spec.pool import BURST_LABELS, DRA_LABELS

# Written even where they equal the default. The default expander depends on `inCluster`.
CLUSTER_KEYS = (
    "type",
    "cni",
    "maintenanceWindow.day",
    "maintenanceWindow.hour",
    "autoscaler.expander",
)
# Written even where they equal the kind's default, so that another kind neither replaces nor
# shrinks the pool.
POOL_KEYS = ("type", "rootVolumeType", "rootVolumeGb", "size", "minSize", "maxSize")

CAUTIONS = [
    "Use Pulumi 3.252 or later: an older one can delete a resource that it has imported.",
    "The preview must show only imports for the scaleway: resources. "
    "Afterwards, make Terraform forget them with `terragrunt state rm`. Never run its `destroy`.",
]


def find_cluster(account: Account, region: str, wanted: str | None) -> LiveCluster | None:
    """By name or by id. With neither, the region's only cluster."""
    if wanted and "/" in wanted and wanted.startswith(f"{region}/"):
        return account.cluster_with_id(region, bare_id(wanted))
    matches = [each for each in account.clusters(region) if wanted in (None, each.name, each.id)]
    if len(matches) > 1:
        listed = "".join(f"\n  {region}/{each.id}  {each.name}" for each in matches)
        raise UserError(
            f"{len(matches)} clusters could be meant. Give --cluster with one of these:{listed}"
        )
    return matches[0] if matches else None


def draft_for(account: Account, live: LiveCluster, today: date) -> Draft:
    questions = (account.pools, account.network, account.allow_list, account.gateways)
    account.prefetch(account.quotas, *(partial(ask, live) for ask in questions))
    draft = Draft(f"cluster {live.name}, from {account.source}", {}, {}, cautions=list(CAUTIONS))
    _add_cluster(draft, account, live, account.pools(live))
    add_pools(draft, live, account.pools(live))
    _evaluate(draft, account, live, today)
    _warn_of_user_data(draft, account, live)
    draft.later += defaults_lacking(draft.spec)
    return draft


def _evaluate(draft: Draft, account: Account, live: LiveCluster, today: date) -> None:
    """A pool that the rules refuse would stop the whole import, so it is switched off and left as it is."""
    draft.findings = check_stack(draft.spec, account, today)
    ids = {pool.name: pool.id for pool in account.pools(live)}
    for finding in draft.findings:
        if finding.level == "block" and (name := finding.pool) and name in draft.pools:
            draft.pools[name] = {"enabled": False} | draft.pools[name]
            draft.cautions.append(
                f"Pool {name} breaks the rule {finding.rule}. It has enabled: false here, so `up` "
                "neither imports nor deletes it. To remove it, drop its entry and run:\n"
                f"scw k8s pool delete {ids[name]} region={live.region}"
            )


def _warn_of_user_data(draft: Draft, account: Account, live: LiveCluster) -> None:
    pools = [pool for pool in account.pools(live) if pool.name in draft.pools]
    account.prefetch(*(partial(account.user_data_keys, live, pool) for pool in pools))
    unknown: dict[str, Unavailable] = {}
    for pool in pools:
        try:
            keys = account.user_data_keys(live, pool)
        except Unavailable as error:
            unknown[pool.name] = error
            continue
        if keys:
            finding = Finding(
                "warn",
                f"Pool {pool.name} has user data, which is lost if the pool is ever replaced.",
                pool.name,
                detail=[
                    f"A stack file cannot hold user data (cloud-init). Its keys: {', '.join(keys)}.",
                    "If the first preview shows this pool as replaced, do not go on.",
                ],
                fixes=[
                    "move what it does into a DaemonSet, before any edit that replaces the pool",
                    f"leave the pool outside the stack: set pools.{pool.name}.enabled: false",
                ],
                rule="user-data",
            )
            draft.findings.append(finding)
    if unknown:
        draft.left_out.append(
            f"Any user data (cloud-init) of {', '.join(unknown)}, which a replacement would lose. "
            f"It is not known whether there is some. {next(iter(unknown.values()))}"
        )


def _add_cluster(draft: Draft, account: Account, live: LiveCluster, pools: list[LivePool]) -> None:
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
    return base | settings_for(found, usual, always=CLUSTER_KEYS) | {"inCluster": False}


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
        if reason := next((each for each in error.errors if each.path[0] == "allowedIps"), None):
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


def add_pools(draft: Draft, cluster: LiveCluster, pools: list[LivePool]) -> None:
    private = draft.cluster.get("publicIpDisabled", False)
    section = ClusterSpec.model_construct(
        name=cluster.name,
        version=cluster.version,
        zone=draft.cluster["zone"],
        public_ip_disabled=private,
    )
    for live in sorted(pools, key=lambda pool: (_kind(pool) != "platform", pool.name)):
        draft.running.append(live.name)
        settings = _pool(live, cluster, section)
        if reason := _why_left_out(live, cluster) or _refusal(live.name, settings, draft.cluster):
            draft.left_out.append(
                f"Pool {live.name} stays as it is, outside the stack, and uses quota. {reason}"
            )
            continue
        draft.pools[live.name] = settings
        for group in _groups(live).values():
            draft.groups.setdefault(group, []).append(live.name)
    if draft.groups:
        draft.cautions.append(
            "Labels do not tell a group's order, so its pools are listed by name. "
            "Put them in order."
        )


def _kind(live: LivePool) -> str:
    is_tainted = any(map(repels, node_taints(live.taints, live.tags)))
    is_home = live.min_nodes and not is_tainted and not family_has_gpus(live.node_type)
    return "platform" if is_home else burst_kind_for(live.node_type)


def _pool(live: LivePool, cluster: LiveCluster, section: ClusterSpec) -> Settings:
    kind = cast(KindName, _kind(live))
    usual = PoolSpec.model_construct(kind=kind, type=live.node_type, version=cluster.version)
    uses_dra = usual.is_gpu and DRA_LABELS.items() <= live.labels.items()
    has_burst_label = not usual.is_platform and BURST_LABELS.items() <= live.labels.items()
    # Time slices stay a label, because an adopted stack declares nothing inside the cluster.
    mig = (
        None if live.labels.get(DRA_LABEL) == "true" else slices_of(live.node_type, live.labels).mig
    )
    implied = {
        *(mig_labels(mig) if mig else ()),
        *(BURST_LABELS if has_burst_label else ()),
        *(DRA_LABELS if uses_dra else ()),
        *_groups(live),
    }
    found = from_api(POOL_FIELDS, live)
    found |= {
        key: f"{live.zone}/{found[key]}" for key in found if key.endswith("Id") and found[key]
    }
    found |= {
        "maxSize": live.max_size if live.autoscaling else max(live.max_size, live.min_size, 1),
        "labels": {key: value for key, value in live.labels.items() if key not in implied},
        "burstLabel": has_burst_label,
        "gpuAccess": "dra" if uses_dra else None,
        "sharing.mig": mig,
    }
    if live.autoscaling:
        del found["size"]
    defaults = from_spec(POOL_FIELDS, usual, section)
    defaults.update(labels={}, gpuAccess=None, burstLabel=not usual.is_platform)
    identity = {"kind": kind, "importId": f"{cluster.region}/{live.id}"}
    return identity | settings_for(found, defaults, always=POOL_KEYS)


def _groups(live: LivePool) -> dict[str, str]:
    """The groups that the pool's labels put it in, by label."""
    labels = (
        key
        for key, value in live.labels.items()
        if key.startswith(GROUP_PREFIX) and value == "true"
    )
    return {label: label.removeprefix(GROUP_PREFIX) for label in labels}


def _why_left_out(live: LivePool, cluster: LiveCluster) -> str | None:
    if live.status == "deleting":
        return "It is being deleted."
    if live.container_runtime != "containerd":
        return f"It runs {live.container_runtime}, and importing it would replace it."
    if live.private_network_id and live.private_network_id != cluster.private_network_id:
        return "It has a Private Network of its own, which a stack file cannot name."
    if live.labels.keys() - BURST_LABELS.keys() == {"secure"}:
        return (
            "Pulumi would take its one label, `secure`, for an encrypted value. Add a second label."
        )
    return None


def _refusal(name: str, settings: Settings, cluster: Settings) -> str | None:
    try:
        StackSpec.from_sections({"cluster": cluster, "pools": {name: settings}})
    except InvalidSettings as error:
        return " ".join(str(each) for each in error.errors if each.path[0] == "pools") or None
    return None
