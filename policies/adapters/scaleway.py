"""Scaleway's resources, with the provider's defaults applied."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from capacity.scaleway.names import bare_id, type_name
from capacity.scaleway.records import Taint
from policies.adapters.resource import UNKNOWN, Resource
from policies.model.plan import ClusterPlan, PoolPlan

# The deprecated classes register tokens of their own.
CLUSTERS = (
    "scaleway:kubernetes/cluster:Cluster",
    "scaleway:index/kubernetesCluster:KubernetesCluster",
)
POOLS = ("scaleway:kubernetes/pool:Pool", "scaleway:index/kubernetesNodePool:KubernetesNodePool")
ATTACHMENTS = (
    "scaleway:network/gatewayNetwork:GatewayNetwork",
    "scaleway:index/vpcGatewayNetwork:VpcGatewayNetwork",
)
# The cluster's inputs that the stack file spells differently.
STACK_KEYS = {"autoscalerConfig": "autoscaler", "openIdConnectConfig": "openIdConnect"}


def known(value: Any) -> Any:
    return None if value is UNKNOWN else value


def known_id(value: Any) -> str | None:
    return bare_id(value) if known(value) else None


def pool_bounds(pool: Resource) -> tuple[Any, Any]:
    """The minimum and the maximum. Either may be `UNKNOWN`."""
    size, min_nodes, max_nodes = pool.get("size") or 0, pool.get("minSize"), pool.get("maxSize")
    if (autoscaling := pool.get("autoscaling")) is UNKNOWN:
        return UNKNOWN, UNKNOWN
    if not autoscaling:
        return size, size
    if min_nodes is None:
        min_nodes = size if size is UNKNOWN else min(size, 1)
    return min_nodes, max_nodes or size


def pool_taints(pool: Resource) -> list[Taint]:
    """Those that are known."""
    taints = [
        taint
        for taint in known(pool.get("taints")) or []
        if known(taint) and UNKNOWN not in taint.values()
    ]
    return [Taint.model_validate(taint) for taint in taints]


def _known_entries(value: Any) -> dict[str, Any]:
    return {key: entry for key, entry in (known(value) or {}).items() if entry is not UNKNOWN}


def _ignored_inputs(resource: Resource) -> frozenset[str]:
    """The first step of each path, such as `taints[0].key` or `["size"]`."""
    return frozenset(step[0] for path in resource.ignored if (step := re.search(r"[\w*]+", path)))


def pool_plan(pool: Resource, cluster: ClusterPlan, default_zone: str) -> PoolPlan:
    name = known(pool.get("name")) or pool.name
    min_nodes, max_nodes = pool_bounds(pool)
    inputs = {
        "nodeType": pool.get("nodeType") or "",
        "zone": pool.get("zone") or default_zone,
        "minimum size": min_nodes,
        "maximum size": max_nodes,
        "maxSurge": pool.get("upgradePolicy", "maxSurge") or 0,
        "publicIpDisabled": pool.get("publicIpDisabled"),
    }
    as_declared: dict[str, Any] = {
        "urn": pool.urn,
        "inputs": pool.inputs,
        "ignored": _ignored_inputs(pool),
        "protected": pool.protected,
    }
    if unknown := tuple(key for key, value in inputs.items() if value is UNKNOWN):
        return PoolPlan(
            name=name,
            cluster=cluster,
            type="",
            zone="",
            min_nodes=0,
            max_nodes=0,
            unknown=unknown,
            **as_declared,
        )
    volume_type = known(pool.get("rootVolumeType"))
    return PoolPlan(
        name=name,
        cluster=cluster,
        type=type_name(inputs["nodeType"]),
        zone=inputs["zone"],
        min_nodes=int(min_nodes),
        max_nodes=int(max_nodes),
        autoscaling=bool(pool.get("autoscaling")),
        surge=int(inputs["maxSurge"]),
        labels=_known_entries(pool.get("labels")),
        taints=pool_taints(pool),
        tags=list(filter(known, known(pool.get("tags")) or [])),
        kubelet_args=_known_entries(pool.get("kubeletArgs")),
        private=bool(inputs["publicIpDisabled"]),
        root_volume_type=None if volume_type == "default_volume_type" else volume_type,
        root_volume_gb=int(known(pool.get("rootVolumeSizeInGb")) or 0) or None,
        placement_group_id=known_id(pool.get("placementGroupId")),
        version=known(pool.get("version")) or cluster.version,
        max_unavailable=0 if pool.get("upgradePolicy", "maxUnavailable") == 0 else 1,
        **as_declared,
    )


def cluster_plan(
    cluster: Resource, default_region: str, attachments: Sequence[Resource] = ()
) -> ClusterPlan:
    return ClusterPlan(
        region=known(cluster.get("region")) or default_region,
        name=known(cluster.get("name")) or cluster.name,
        id=known_id(cluster.outputs.get("id")),
        find_by_name=True,
        version=known(cluster.get("version")),
        deletes_additional_resources=cluster.get("deleteAdditionalResources") is True,
        network_id=known_id(cluster.get("privateNetworkId")),
        gateway=gateway_state(links(cluster, "privateNetworkId"), attachments),
        unknown=tuple(
            key for key in ("version", "deleteAdditionalResources") if cluster.get(key) is UNKNOWN
        ),
        urn=cluster.urn,
        ignored=_ignored_inputs(cluster),
        settings={STACK_KEYS.get(key, key): value for key, value in cluster.inputs.items()},
    )


def links(resource: Resource, key: str) -> set[str]:
    """What an id input stands for: the id, or in a first preview the resources that it will come from."""
    id = known_id(resource.get(key))
    return {id} if id else set(resource.property_dependencies.get(key, ()))


def gateway_state(
    network: set[str], attachments: Sequence[Resource]
) -> Literal["routes", "does not route", "unknown"] | None:
    routes = [_routes(each) for each in attachments if network & links(each, "privateNetworkId")]
    if True in routes:
        return "routes"
    is_untraced = any(not network or not links(each, "privateNetworkId") for each in attachments)
    if UNKNOWN in routes or is_untraced:
        return "unknown"
    return "does not route" if routes else None


def _routes(attachment: Resource) -> Any:
    needed = (
        attachment.get("ipamConfigs", 0, "pushDefaultRoute"),
        attachment.get("enableMasquerade"),
    )
    if not needed[0] or needed[1] is False:
        return False
    return UNKNOWN if UNKNOWN in needed else True
