"""The `cluster` section."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyAddress,
    ValidationInfo,
    field_validator,
)

from capacity.scaleway.names import check_region, region_of
from policies.model import bounds
from policies.settings.validation import NUMERIC, Count, Settings, Text
from pools.spec.in_cluster import InClusterSpec
from pools.spec.network import GatewaySpec, NetworkSpec
from pools.spec.values import Cidr, Name, OrOutput, RegionalId, Tags, Version, Zone, lower_case

Day = Literal["any", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
Expander = Literal["priority", "least_waste", "price", "most_pods", "random"]
Duration = Annotated[Text, AfterValidator(bounds.DURATION.check)]


class MaintenanceWindowSpec(Settings):
    day: Annotated[Day, BeforeValidator(lower_case)] = Field(
        "sunday", description="The day of the week."
    )
    hour: Annotated[int, Field(ge=0, le=23), NUMERIC] = Field(
        3, description="The hour at which it opens, in UTC."
    )


class AutoscalerSpec(Settings):
    """Every value is sent: one that is left out reaches Scaleway as 0 or false."""

    expander: Expander | None = Field(
        None, description="Picks the pool to wake: priority, or least_waste with inCluster: false."
    )
    disable_scale_down: bool = Field(False, description="Never remove a node.")
    scale_down_delay_after_add: Duration = Field(
        "10m", description="No scale-down this soon after a scale-up."
    )
    scale_down_unneeded_time: Duration = Field(
        "10m", description="How long a node idles before it goes."
    )
    scale_down_utilization_threshold: Annotated[float, Field(ge=0, le=1), NUMERIC] = Field(
        0.5, description="Below this share, a node is idle."
    )
    ignore_daemonsets_utilization: bool = Field(True, description="DaemonSets do not keep a node.")
    skip_nodes_with_local_storage: bool = Field(
        True, description="A pod with an emptyDir keeps its node."
    )
    max_graceful_termination_sec: Count = Field(600, description="Seconds that a pod gets to stop.")
    expendable_pods_priority_cutoff: int = Field(
        -10, description="Pods below this priority wake no pool."
    )
    balance_similar_node_groups: bool = Field(False, description="Keep like pools the same size.")
    estimator: str = Field("binpacking", description="How it works out the number of nodes to add.")
    log_level: Count = Field(2, description="The autoscaler's verbosity.")


class AllowedIp(Settings):
    ip: Cidr | None = None
    scaleway_ranges: bool = Field(False, validate_default=True)
    description: Text | None = None

    @field_validator("scaleway_ranges")
    @classmethod
    def _is_one_or_the_other(cls, ranges: bool, info: ValidationInfo) -> bool:
        if "ip" in info.data and ranges == bool(info.data["ip"]):
            raise ValueError("an entry has either ip or scalewayRanges: true")
        return ranges


def _allowed_ip_from_text(value: Any) -> Any:
    return {"ip": value} if isinstance(value, str) else value


AllowedIps = list[Annotated[AllowedIp, BeforeValidator(_allowed_ip_from_text, str | AllowedIp)]]


class OpenIdConnectSpec(Settings):
    issuer_url: str
    client_id: Text
    username_claim: Text | None = None
    username_prefix: Text | None = None
    groups_claims: list[Text] | None = None
    groups_prefix: Text | None = None
    required_claims: list[Text] | None = None


class ClusterReference(Settings):
    """The arguments of `Cluster.get`."""

    id: OrOutput[RegionalId]
    zone: Zone


class ClusterSpec(InClusterSpec):
    name: Name = Field(description="The cluster's name at Scaleway.")
    zone: Zone = Field(description="Where pools go unless they say otherwise.")
    region: str = Field(
        default_factory=lambda data: region_of(data.get("zone", "")),
        description="Follows the zone.",
    )
    version: Version = Field(
        description='"x.y": patches install themselves, draining nodes. "x.y.z": pinned.'
    )
    public_ip_disabled: bool = Field(
        False, description="Nodes get no public IP. Declares a Public Gateway too."
    )
    maintenance_window: MaintenanceWindowSpec = Field(
        default_factory=MaintenanceWindowSpec, description="When patches install themselves."
    )
    allowed_ips: AllowedIps | None = Field(
        None,
        description="Who may reach the API server: ranges, or {ip or scalewayRanges, description}.",
    )
    protect: bool = Field(
        True, description="Refuse to delete the cluster, network, gateway, allow-list and platform."
    )
    import_id: RegionalId | None = Field(None, description="Take over this live cluster.")
    allow_list_import_id: RegionalId | None = Field(
        None, description="Take over its allow-list: the same id."
    )
    upgrade_pools: bool = Field(
        True, description="False lets a new version upgrade the control plane alone."
    )
    autoscaler: AutoscalerSpec = Field(
        default_factory=AutoscalerSpec, description="The cluster autoscaler."
    )
    network: NetworkSpec = Field(
        default_factory=NetworkSpec, description="The Private Network and its VPC."
    )
    gateway: GatewaySpec | None = Field(
        None, description="Declares a Public Gateway even if nodes have public IPs."
    )
    type: str = Field(
        "kapsule", description="The control plane's offer, such as kapsule-dedicated-4."
    )
    cni: Literal["cilium", "cilium_native", "calico", "kilo", "none"] = Field(
        "cilium", description="The network plugin."
    )
    description: Text | None = Field(None, description="Shown in the console.")
    tags: Tags = Field([], description="Scaleway tags.")
    feature_gates: list[str] = Field([], description="Feature gates that Kapsule offers.")
    admission_plugins: list[str] = Field([], description="Admission plugins that Kapsule offers.")
    apiserver_cert_sans: list[str] = Field(
        [], description="Further names in the API server's certificate."
    )
    open_id_connect: OpenIdConnectSpec | None = Field(
        None, description="Authentication by OpenID Connect: issuerUrl, clientId and the claims."
    )
    pod_cidr: Cidr | None = Field(None, description="The range of pod addresses.")
    service_cidr: Cidr | None = Field(None, description="The range of Service addresses.")
    service_dns_ip: IPvAnyAddress | None = Field(
        None, description="The address of the DNS Service."
    )
    delete_additional_resources: bool = Field(
        False, description="Let deletion take volumes and load balancers too."
    )

    @field_validator("region")
    @classmethod
    def _holds_the_zone(cls, region: str, info: ValidationInfo) -> str:
        region, zone = lower_case(region), info.data.get("zone")
        if zone and region != region_of(zone):
            raise ValueError(
                f"must be {region_of(zone)}, the region of the zone {zone}, or left out"
            )
        return check_region(region)

    @field_validator("allowed_ips")
    @classmethod
    def _lets_someone_in(cls, allowed: list[AllowedIp] | None) -> list[AllowedIp] | None:
        if allowed == []:
            raise ValueError(
                "would lock everyone out. List your addresses, or leave the key out to allow all"
            )
        return allowed

    @property
    def auto_upgrades(self) -> bool:
        return self.version.count(".") == 1

    @property
    def expander(self) -> Expander:
        """`priority` picks at random without its ConfigMap, which only `inCluster` declares."""
        return self.autoscaler.expander or ("priority" if self.in_cluster else "least_waste")

    @property
    def declared_gateway(self) -> GatewaySpec | None:
        return self.gateway or (GatewaySpec() if self.public_ip_disabled else None)
