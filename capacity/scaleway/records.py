"""Account data, as records.

Snapshots store these records, so a field once added keeps its name.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    WrapValidator,
)
from pydantic.alias_generators import to_camel

from capacity.scaleway.names import type_name

GLOBAL = "global"  # the place of a quota that is neither a zone's nor a region's

StockWord = Literal["available", "scarce", "shortage", "unknown"]


def stock_word(word: object) -> Any:
    return str(word) if str(word) in get_args(StockWord) else "unknown"


def _none_if_odd(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


TypeName = Annotated[str, AfterValidator(type_name)]
Version = Annotated[str, Field(pattern=r"^\d+\.\d+")]
Limit = NonNegativeInt | Literal["unlimited"]
Stock = Annotated[StockWord, BeforeValidator(stock_word)]
Time = Annotated[
    datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
]
QuotaKind = Literal["ips", "block_storage_gb"]


class Record(BaseModel):
    # Field names follow the SDK's, so that its objects are read as they are.
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        from_attributes=True,
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
    )


class InstanceType(Record):
    name: TypeName
    cpus: PositiveInt
    memory: PositiveInt  # bytes
    hourly_price: float = Field(ge=0)  # EUR; 0 where the catalog gives none
    gpus: NonNegativeInt = 0
    gpu_name: str | None = None
    gpu_memory: NonNegativeInt = 0  # bytes, for each GPU
    local_disk: NonNegativeInt = 0  # bytes
    arch: str = "x86_64"
    end_of_service: bool = False


class OtherQuota(Record):
    """A quota of something that every node needs besides its server."""

    name: str
    limits: dict[str, Limit]  # by zone, region or `GLOBAL`


class Server(Record):
    """An Instance of the Organization, in any Project. Kapsule nodes are Instances too."""

    type: TypeName
    cluster_id: str | None = None
    pool_id: str | None = None


class KubernetesVersion(Record):
    name: str = Field(pattern=r"^\d+\.\d+(\.\d+)?$")  # so a pre-release is not available
    deprecated_at: Time | None = None  # no new clusters from then
    end_of_life_at: Time | None = None  # forced upgrade from then
    # None in a snapshot from before these were kept.
    available_cnis: list[str] | None = None
    available_feature_gates: list[str] | None = None
    available_admission_plugins: list[str] | None = None
    available_kubelet_args: dict[str, str] | None = None  # each one's type


class AutoscalerConfig(Record):
    scale_down_disabled: bool
    scale_down_delay_after_add: str
    scale_down_unneeded_time: str
    scale_down_utilization_threshold: float
    estimator: str
    expander: str
    ignore_daemonsets_utilization: bool
    balance_similar_node_groups: bool
    expendable_pods_priority_cutoff: int
    max_graceful_termination_sec: int
    skip_nodes_with_local_storage: bool
    log_level: int


class MaintenanceWindow(Record):
    day: str
    start_hour: int


class AutoUpgrade(Record):
    enabled: bool
    maintenance_window: MaintenanceWindow | None = None


class OpenIdConnect(Record):
    issuer_url: str | None = None
    client_id: str | None = None
    username_claim: str | None = None
    username_prefix: str | None = None
    groups_claim: list[str] | None = None
    groups_prefix: str | None = None
    required_claim: list[str] | None = None


class LiveCluster(Record):
    id: str
    region: str
    name: str
    status: str
    version: Version
    type_: str = Field("kapsule", alias="type")
    cni: str = "cilium"
    description: str | None = None
    tags: list[str] = []
    private_network_id: str | None = None
    pod_cidr: str | None = None
    service_cidr: str | None = None
    service_dns_ip: str | None = None
    feature_gates: list[str] = []
    admission_plugins: list[str] = []
    apiserver_cert_sans: list[str] = []
    autoscaler_config: Annotated[AutoscalerConfig | None, WrapValidator(_none_if_odd)] = None
    auto_upgrade: AutoUpgrade | None = None
    open_id_connect_config: OpenIdConnect | None = None

    @property
    def declared_version(self) -> str:
        """As the provider and a stack file have it: x.y where patches install themselves."""
        is_automatic = self.auto_upgrade and self.auto_upgrade.enabled
        return ".".join(self.version.split(".")[:2]) if is_automatic else self.version


class Taint(Record):
    key: str
    value: str = ""
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}"


class UpgradePolicy(Record):
    max_unavailable: int = 1
    max_surge: int = 0


class LivePool(Record):
    id: str
    name: str
    status: str
    version: Version
    node_type: TypeName
    zone: str
    autoscaling: bool
    size: int
    min_size: int
    max_size: int
    autohealing: bool = False
    container_runtime: str = "containerd"
    root_volume_type: str | None = None
    root_volume_size: int | None = None  # bytes
    public_ip_disabled: bool = False
    placement_group_id: str | None = None
    security_group_id: str | None = None
    private_network_id: str | None = None
    tags: list[str] = []
    labels: dict[str, str] = {}
    taints: list[Taint] = []
    startup_taints: list[Taint] = []
    kubelet_args: dict[str, str] = {}
    upgrade_policy: UpgradePolicy | None = None
    error_message: str | None = None

    @property
    def min_nodes(self) -> int:
        """The bounds count only with autoscaling."""
        return self.min_size if self.autoscaling else self.size

    @property
    def max_nodes(self) -> int:
        return self.max_size if self.autoscaling else self.size

    @property
    def surge(self) -> int:
        return self.upgrade_policy.max_surge if self.upgrade_policy else 0

    @property
    def is_parked(self) -> bool:
        return self.max_nodes == 0

    @property
    def fewest(self) -> int:
        """The released name of `min_nodes`."""
        return self.min_nodes

    @property
    def most(self) -> int:
        """The released name of `max_nodes`."""
        return self.max_nodes


class LiveNode(Record):
    id: str
    pool_id: str
    name: str
    status: str
    provider_id: str | None = None  # empty until the node has a server
    error_message: str | None = None
    created_at: Time | None = None

    @property
    def may_hold_work(self) -> bool:
        """A status that we have never heard of counts: it is the safe side."""
        return self.status not in ("creation_error", "deleting", "deleted")


class AllowRule(Record):
    ip: str | None = None
    scaleway_ranges: bool | None = None
    description: str | None = None


class LiveVpc(Record):
    id: str
    name: str
    tags: list[str] = []
    is_default: bool = False
    routing_enabled: bool = True
    private_network_count: int = 1


class LiveNetwork(Record):
    id: str
    name: str
    vpc: LiveVpc
    tags: list[str] = []
    subnets: list[str] = []
    default_route_propagation_enabled: bool = False


class NetworkPart(Record):
    """A VPC, a Private Network, a gateway, its IP address or its attachment: enough to tell whose it is."""

    id: str
    name: str | None = None
    vpc_id: str | None = None
    gateway_id: str | None = None
    private_network_id: str | None = None


class Attachment(Record):
    id: str
    push_default_route: bool
    masquerade_enabled: bool


class LiveGateway(Record):
    """A Public Gateway, with its attachment to one cluster's network."""

    id: str
    zone: str
    name: str
    type_: str = Field(alias="type")
    attachment: Attachment
    ip_id: str | None = None
    ip_tags: list[str] = []
    network_count: int = 1  # the networks that it is attached to
    tags: list[str] = []
    bastion_enabled: bool = False
    bastion_port: int | None = None
    smtp_enabled: bool = False

    @property
    def routes_traffic(self) -> bool:
        return self.attachment.push_default_route and self.attachment.masquerade_enabled
