"""What changing each key of the stack file does.

The guard, drift, `adopt` and the manual all read this table.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from capacity import scheduling
from capacity.quantities import GB
from capacity.scaleway.names import bare_id, family_has_gpus, type_name
from capacity.scaleway.records import LiveCluster, Taint
from capacity.scaleway.tags import label_from_tag, taint_from_tag
from capacity.slices import MIG_LABEL, MIG_OFF, PLUGIN_CONFIG_LABEL

Values = Mapping[str, Any]  # by stack key. A key that is absent is unknown, or left to Scaleway.

# When one of these changes, NVIDIA's operator sets the node's GPUs up anew, and stops what uses
# them. Each has the value that means the same as leaving it out.
GPU_SETUP_LABELS = {
    MIG_LABEL: MIG_OFF,
    PLUGIN_CONFIG_LABEL: "",
    scheduling.DRA_LABEL: "false",
    scheduling.DEVICE_PLUGIN_LABEL: "true",
    "nvidia.com/gpu.deploy.driver": "true",
    "nvidia.com/gpu.deploy.operands": "true",
}


class Effect(Enum):
    REPLACES_CLUSTER = "Replaces the cluster"
    REPLACES_GATEWAY = "Replaces the gateway"
    REPLACES_POOL = "Replaces the pool"
    REMOVES_POOL = "Removes the pool"
    DRAINS = "Drains nodes"
    SHRINKS = "Shrinks the pool"
    IN_PLACE = "In place"


@dataclass(frozen=True)
class Field:
    key: str
    effect: Effect = Effect.IN_PLACE
    note: str = ""  # for the manual
    # The provider's input, where it is not named as the key is. None for a key that sets no input
    # of this resource.
    input: str | None = ""
    # Reads the API's record, where that does not have the value under the input's name.
    live: Callable[[Any], Any] | None = None
    # Reads the spec, where the value sent is not the one written. A pool's gets the pool and the
    # cluster.
    declared: Callable[..., Any] | None = None
    computed: bool = False  # left out of the file, it stays as it is
    form: Callable[[Any], Any] | None = None  # brings the value to one spelling
    # An edit that leaves this alone is no difference.
    meaning: Callable[[Values], object] | None = None
    # Of before and after; otherwise it is in place.
    only_if: Callable[[Values, Values], bool] | None = None


def _in_place(keys: str, *, under: str = "", inputs_under: str | None = "") -> list[Field]:
    return [
        Field(under + key, input=None if inputs_under is None else inputs_under + key)
        for key in keys.split()
    ]


def _taints(taints: Iterable[object]) -> list[Taint]:
    return [Taint.model_validate(taint) for taint in taints]


def _node_labels(pool: Values) -> dict[str, str]:
    return scheduling.node_labels(pool.get("labels") or {}, pool.get("tags") or [])


def _node_taints(pool: Values) -> set[Taint]:
    return set(scheduling.node_taints(pool.get("taints") or [], pool.get("tags") or []))


def _tag_effects(pool: Values) -> object:
    inert = [
        tag for tag in pool.get("tags") or [] if not label_from_tag(tag) and not taint_from_tag(tag)
    ]
    return inert, _node_labels(pool), _node_taints(pool)


def _evicts(before: Values, after: Values) -> bool:
    return any(taint.effect == "NoExecute" for taint in _node_taints(after) - _node_taints(before))


def _gpu_setup(pool: Values) -> dict[str, str]:
    labels = _node_labels(pool)
    return {key: labels.get(key, unset) for key, unset in GPU_SETUP_LABELS.items()}


def _resets_gpus(before: Values, after: Values) -> bool:
    has_gpus = family_has_gpus(before.get("type") or "") is not False
    return has_gpus and _gpu_setup(before) != _gpu_setup(after)


def _window(cluster: LiveCluster) -> tuple[str, int]:
    window = cluster.auto_upgrade and cluster.auto_upgrade.maintenance_window
    return (window.day, window.start_hour) if window else ("any", 0)


FOLLOWED = "For each pool that follows it."
BELOW_RUNNING = "If it leaves room for fewer nodes than are running."
EVICTING = "If the nodes get a new `NoExecute` taint."
RESETS_GPUS = "If a label for MIG, time-slicing, DRA or the GPU driver changes."

CLUSTER_FIELDS = [
    Field("region", Effect.REPLACES_CLUSTER),
    Field("cni", Effect.REPLACES_CLUSTER),
    Field("podCidr", Effect.REPLACES_CLUSTER, computed=True),
    Field("serviceCidr", Effect.REPLACES_CLUSTER, computed=True),
    Field("serviceDnsIp", Effect.REPLACES_CLUSTER, computed=True, form=str),
    Field("importId", Effect.REPLACES_CLUSTER, input=None),
    *(
        Field(key, Effect.REPLACES_CLUSTER, input="privateNetworkId", computed=True, form=bare_id)
        for key in ("network.id", "network.importId")
    ),
    Field(
        "type",
        Effect.REPLACES_CLUSTER,
        "Unless Scaleway lists it as an offer that the cluster can move to.",
    ),
    Field("zone", Effect.REPLACES_POOL, FOLLOWED, input=None),
    Field("publicIpDisabled", Effect.REPLACES_POOL, FOLLOWED, input=None),
    Field(
        "version",
        Effect.DRAINS,
        "Of every pool, unless `upgradePools: false`. "
        "Going from `x.y.z` to `x.y` installs the listed patch.",
        live=lambda cluster: cluster.declared_version,
    ),
    Field(
        "name", note="Redeploys the control plane, which can take an hour or two. The guard warns."
    ),
    *_in_place("description tags featureGates admissionPlugins apiserverCertSans"),
    Field(
        "maintenanceWindow.day",
        input="autoUpgrade.maintenanceWindowDay",
        live=lambda each: _window(each)[0],
    ),
    Field(
        "maintenanceWindow.hour",
        input="autoUpgrade.maintenanceWindowStartHour",
        live=lambda each: _window(each)[1],
    ),
    Field(
        "autoscaler.expander",
        input="autoscalerConfig.expander",
        declared=lambda cluster: cluster.expander,
    ),
    Field(
        "autoscaler.disableScaleDown",
        input="autoscalerConfig.disableScaleDown",
        live=lambda cluster: cluster.autoscaler_config.scale_down_disabled,
    ),
    Field(
        "autoscaler.scaleDownUtilizationThreshold",
        input="autoscalerConfig.scaleDownUtilizationThreshold",
        # The API keeps a 32-bit float, which the provider reads to six places.
        form=lambda share: round(share, 6),
    ),
    *_in_place(
        "scaleDownDelayAfterAdd scaleDownUnneededTime ignoreDaemonsetsUtilization "
        "skipNodesWithLocalStorage maxGracefulTerminationSec expendablePodsPriorityCutoff "
        "balanceSimilarNodeGroups estimator logLevel",
        under="autoscaler.",
        inputs_under="autoscalerConfig.",
    ),
    *_in_place(
        "issuerUrl clientId usernameClaim usernamePrefix groupsPrefix",
        under="openIdConnect.",
        inputs_under="openIdConnectConfig.",
    ),
    Field(
        "openIdConnect.groupsClaims",
        input="openIdConnectConfig.groupsClaims",
        live=lambda cluster: cluster.open_id_connect_config.groups_claim,
    ),
    Field(
        "openIdConnect.requiredClaims",
        input="openIdConnectConfig.requiredClaims",
        live=lambda cluster: cluster.open_id_connect_config.required_claim,
    ),
    *_in_place(
        "allowedIps allowListImportId protect upgradePools deleteAdditionalResources",
        inputs_under=None,
    ),
    *_in_place("inCluster admission claimNamespaces", inputs_under=None),
    *_in_place("chart version driverRoot", under="draDriver.", inputs_under=None),
]

NETWORK_FIELDS = [
    Field(
        "network.subnet",
        Effect.REPLACES_CLUSTER,
        input="ipv4Subnet.subnet",
        live=lambda network: next((cidr for cidr in network.subnets if "." in cidr), None),
        computed=True,
    ),
    *(
        Field(
            key,
            Effect.REPLACES_CLUSTER,
            input="vpcId",
            live=lambda each: each.vpc.id,
            computed=True,
            form=bare_id,
        )
        for key in ("network.vpcId", "network.vpc.importId")
    ),
    *_in_place("name tags", under="network."),
    Field(
        "network.defaultRoutePropagation",
        input="enableDefaultRoutePropagation",
        live=lambda network: network.default_route_propagation_enabled,
        computed=True,
    ),
    Field("network.vpc.name", input=None, live=lambda network: network.vpc.name),
    Field("network.vpc.tags", input=None, live=lambda network: network.vpc.tags),
    Field("network.vpc.routing", input=None, live=lambda network: network.vpc.routing_enabled),
]

GATEWAY_FIELDS = [
    Field(
        "gateway.zone",
        Effect.REPLACES_GATEWAY,
        "So does `cluster.zone`, while the gateway follows it.",
        input="zone",
        declared=lambda cluster: cluster.declared_gateway.zone or cluster.zone,
    ),
    Field("gateway.ipImportId", Effect.REPLACES_GATEWAY, input="ipId", computed=True, form=bare_id),
    *_in_place("name type tags", under="gateway."),
    Field("gateway.ipTags", input=None, live=lambda gateway: gateway.ip_tags),
    Field("gateway.bastion", input="bastionEnabled"),
    Field(
        "gateway.bastionPort",
        input="bastionPort",
        live=lambda gateway: gateway.bastion_port if gateway.bastion_enabled else None,
        computed=True,
    ),
    Field("gateway.smtp", input="enableSmtp", live=lambda gateway: gateway.smtp_enabled),
    *_in_place("importId attachmentImportId", under="gateway.", inputs_under=None),
]

POOL_FIELDS = [
    Field("type", Effect.REPLACES_POOL, input="nodeType", form=type_name),
    Field("zone", Effect.REPLACES_POOL, declared=lambda pool, cluster: pool.zone_in(cluster)),
    Field("rootVolumeType", Effect.REPLACES_POOL),
    Field(
        "rootVolumeGb",
        Effect.REPLACES_POOL,
        input="rootVolumeSizeInGb",
        live=lambda pool: (pool.root_volume_size or 0) // GB,
    ),
    Field(
        "publicIpDisabled",
        Effect.REPLACES_POOL,
        declared=lambda pool, cluster: pool.is_private_in(cluster),
    ),
    Field("placementGroupId", Effect.REPLACES_POOL, form=bare_id),
    Field(
        "kind",
        Effect.REPLACES_POOL,
        "If the default `type` or `rootVolumeGb` changes with it.",
        input=None,
    ),
    Field(
        "enabled", Effect.REMOVES_POOL, "So does deleting or renaming the pool's entry.", input=None
    ),
    Field("version", Effect.DRAINS, computed=True),
    Field(
        "taints",
        Effect.DRAINS,
        EVICTING,
        declared=lambda pool, _: pool.pool_taints,
        form=_taints,
        meaning=_node_taints,
        only_if=_evicts,
    ),
    Field(
        "labels",
        Effect.DRAINS,
        RESETS_GPUS,
        declared=lambda pool, _: pool.pool_labels,
        meaning=_node_labels,
        only_if=_resets_gpus,
    ),
    Field(
        "tags",
        Effect.DRAINS,
        "If a tag sets such a taint or label.",
        meaning=_tag_effects,
        only_if=lambda before, after: _evicts(before, after) or _resets_gpus(before, after),
    ),
    # The API shows these as labels.
    *(
        Field(key, Effect.DRAINS, input=None)
        for key in ("gpuAccess", "sharing.mig", "sharing.timeSlices")
    ),
    # Without autoscaling Scaleway pins both bounds to the size. With it, the size is the
    # autoscaler's.
    Field("autoscaling", Effect.SHRINKS, BELOW_RUNNING),
    Field(
        "size",
        Effect.SHRINKS,
        BELOW_RUNNING,
        declared=lambda pool, _: None if pool.autoscaling else pool.min_nodes,
        computed=True,
    ),
    Field(
        "maxSize",
        Effect.SHRINKS,
        BELOW_RUNNING,
        declared=lambda pool, _: pool.max_size if pool.autoscaling else None,
        computed=True,
    ),
    Field(
        "minSize",
        note="A `size` or `maxSize` that is left out follows it, and can shrink the pool.",
        declared=lambda pool, _: pool.min_size if pool.autoscaling else None,
        computed=True,
    ),
    Field("startupTaints", form=_taints, meaning=lambda pool: set(pool["startupTaints"] or [])),
    Field("securityGroupId", computed=True, form=bare_id),
    *_in_place("autohealing kubeletArgs upgradePolicy.maxSurge upgradePolicy.maxUnavailable"),
    *_in_place("burstLabel protect allowDisruption importId", inputs_under=None),
    *_in_place("days from to timeZone nodes", under="warm.", inputs_under=None),
]

# Inputs of a pool that no key sets. They can differ only for a pool that is imported.
IMPLIED_POOL_FIELDS = [
    Field("name", Effect.REPLACES_POOL),
    Field("containerRuntime", Effect.REPLACES_POOL, declared=lambda *_: "containerd"),
]
