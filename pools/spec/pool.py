"""One entry of the `pools` section."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from capacity import scheduling
from capacity.pools import NodePool
from capacity.scaleway.names import bare_id, type_name
from capacity.scaleway.records import Taint
from capacity.scheduling import BURST_TAINT, DEVICE_PLUGIN_LABEL, DRA_LABEL, GPU_TAINT
from policies.model import bounds
from policies.settings.validation import NUMERIC, Count, Settings, Text
from pools.spec.cluster import ClusterSpec
from pools.spec.kinds import GPU_KINDS, KINDS, KindName, burst_kind_for
from pools.spec.sharing import SharingSpec, check_profile
from pools.spec.values import (
    LabelKey,
    LabelValue,
    OrOutput,
    RegionalId,
    Tags,
    Version,
    ZonalId,
    Zone,
    lower_case,
    matching,
)
from pools.spec.warm import WarmSpec

# A CUDA image with a framework in it unpacks to tens of GB; Kapsule's own default is 20.
ROOT_VOLUME_GB = {"cpu": 100, "gpu": 200}
BURST_LABELS = {BURST_TAINT.key: BURST_TAINT.value}
MAX_WINDOWS = 50
DRA_LABELS = {DRA_LABEL: "true", DEVICE_PLUGIN_LABEL: "false"}


class TaintSpec(Settings):
    key: LabelKey
    value: LabelValue = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


def _taint_from_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"([^=:]+)(?:=([^:]*))?:(\w+)", value.strip())):
        raise ValueError("must be key=value:Effect, or a map with key, value and effect")
    return {"key": match[1], "value": match[2], "effect": match[3]}


Taints = list[Annotated[TaintSpec, BeforeValidator(_taint_from_text, str | TaintSpec)]]
PatchVersion = Annotated[Version, matching(r"\d+\.\d+\.\d+", 'a full version, "x.y.z"')]


def _is_gpu(data: dict[str, Any]) -> bool:
    return "kind" in data and KINDS[data["kind"]].gpu


class UpgradePolicySpec(Settings):
    max_unavailable: Count = Field(1, description="Nodes that an upgrade drains at once.")
    max_surge: Count = Field(0, description="Extra nodes during an upgrade. They need quota.")


class PoolSpec(Settings):
    kind: Annotated[KindName, BeforeValidator(lower_case)] = Field(description="Sets the defaults.")
    type: str = Field(
        default_factory=lambda: None,
        validate_default=True,
        description="The Instance type. Each kind but gpu and cpu has a default.",
    )
    min_size: Count = Field(
        default_factory=lambda data: int(data.get("kind") == "platform"),
        description="The minimum of nodes: 1 for a platform pool, else 0.",
    )
    max_size: Count = Field(
        default_factory=lambda data: max(data.get("min_size", 0), 1),
        description="The maximum of nodes: minSize if left out, and at least 1.",
    )
    enabled: bool = Field(True, description="False drops the pool.")
    zone: Zone | None = Field(
        None, description="A zone of the cluster's region; the cluster's if left out."
    )
    gpu_access: Annotated[Literal["device-plugin", "dra"], BeforeValidator(lower_case)] = Field(
        "device-plugin", description="How pods ask for a GPU. GPU kinds only."
    )
    root_volume_gb: Annotated[
        int, Field(ge=bounds.MIN_ROOT_VOLUME_GB, le=bounds.MAX_ROOT_VOLUME_GB), NUMERIC
    ] = Field(
        default_factory=lambda data: ROOT_VOLUME_GB["gpu" if _is_gpu(data) else "cpu"],
        description="The root disk's size: 200 for GPU kinds, else 100.",
    )
    root_volume_type: Literal["sbs_5k", "sbs_15k", "l_ssd", "b_ssd"] = Field(
        "sbs_5k", description="The root disk's type. New pools cannot have b_ssd."
    )
    labels: OrOutput[dict[LabelKey, OrOutput[LabelValue]]] = Field(
        {}, description="Further node labels."
    )
    burst_label: bool = Field(
        True, description="Label the nodes kapsule-pools/burst=true, except on platform."
    )
    taints: Taints | None = Field(
        None, description="Replaces the kind's taint. Each is key=value:Effect, or a map."
    )
    startup_taints: Taints = Field(
        [], description="Set once on a new node, for something else to remove."
    )
    protect: bool | None = Field(
        None, description="Refuse deletion. Platform pools follow the cluster's protect."
    )
    allow_disruption: bool = Field(
        False, description="Let an edit replace, drain or remove running nodes."
    )
    import_id: RegionalId | None = Field(None, description="Take over this live pool.")
    autoscaling: bool = Field(True, description="False holds the pool at `size`.")
    size: Count | None = Field(None, description="Nodes without autoscaling; minSize if left out.")
    autohealing: bool = Field(True, description="Let Kapsule restart and replace unhealthy nodes.")
    version: PatchVersion | None = Field(
        None, description="x.y.z, to upgrade this pool apart from the cluster."
    )
    upgrade_policy: UpgradePolicySpec = Field(
        default_factory=UpgradePolicySpec, description="The pace of upgrades."
    )
    public_ip_disabled: bool | None = Field(None, description="The cluster's setting if left out.")
    tags: Tags = Field(
        [], description="Scaleway tags. Until 2027-02-28, some also set labels and taints."
    )
    kubelet_args: dict[str, Text] = Field({}, description="Kubelet arguments that Kapsule offers.")
    placement_group_id: OrOutput[ZonalId] | None = Field(
        None, description="An existing placement group."
    )
    security_group_id: OrOutput[ZonalId] | None = Field(
        None, description="An existing security group."
    )
    sharing: SharingSpec | None = Field(None, description="Run several pods on each GPU.")
    warm: list[WarmSpec] = Field(
        [], max_length=MAX_WINDOWS, description="Windows in which the pool keeps nodes up."
    )

    @field_validator("type", mode="before")
    @classmethod
    def _suits_the_kind(cls, value: Any, info: ValidationInfo) -> Any:
        if "kind" not in info.data:  # That error is reported already.
            return value or ""
        name, kind = info.data["kind"], KINDS[info.data["kind"]]
        if value is None:
            if not kind.default_type:
                raise ValueError(
                    f"is required for the kind {name}, "
                    f"which takes any of Scaleway's {kind.accepted}"
                )
            return kind.default_type
        type = type_name(value) if isinstance(value, str) else ""
        if not re.fullmatch(r"[A-Z0-9][-A-Z0-9.]{0,62}", type):
            raise ValueError(
                f"must be an Instance type such as {kind.default_type or 'L4-1-24G or PRO2-S'}"
            )
        if not kind.accepts(type):
            raise ValueError(
                f"the kind {name} takes {kind.accepted}. "
                f"For this one, use kind: {burst_kind_for(type)}"
            )
        return type

    @field_validator("max_size")
    @classmethod
    def _is_at_least_the_minimum(cls, max_size: int, info: ValidationInfo) -> int:
        if max_size < 1:
            raise ValueError("must be at least 1. To drop the pool, set enabled: false")
        if max_size < info.data.get("min_size", 0):
            raise ValueError(f"must be at least minSize, which is {info.data['min_size']}")
        return max_size

    @field_validator("gpu_access")
    @classmethod
    def _has_a_gpu(cls, access: str, info: ValidationInfo) -> str:
        if access == "dra" and "kind" in info.data and not _is_gpu(info.data):
            raise ValueError(f"is for the kinds {GPU_KINDS}")
        return access

    @field_validator("size")
    @classmethod
    def _is_for_a_fixed_pool(cls, size: int | None, info: ValidationInfo) -> int | None:
        if info.data.get("autoscaling"):
            raise ValueError("counts only with autoscaling: false. Use minSize and maxSize")
        return size

    @field_validator("sharing")
    @classmethod
    def _suits_the_gpu(
        cls, sharing: SharingSpec | None, info: ValidationInfo
    ) -> SharingSpec | None:
        if not sharing or not {"kind", "type"} <= info.data.keys():
            return sharing
        labels = info.data.get("labels")
        labels = labels if isinstance(labels, dict) else {}  # They may be an Output.
        if not _is_gpu(info.data):
            raise ValueError(f"is for the kinds {GPU_KINDS}")
        if info.data.get("gpu_access") == "dra" or labels.get(DRA_LABEL) == "true":
            raise ValueError(
                "does not work with DRA. Set gpuAccess: device-plugin, or remove sharing and "
                "let pods share a claim"
            )
        if twice := sharing.labels.keys() & labels.keys():
            raise ValueError(f"sets the label {twice.pop()} itself. Remove that from labels")
        if sharing.mig is not None:
            check_profile(sharing.mig, info.data["type"])
        return sharing

    @field_validator("warm")
    @classmethod
    def _fits_the_pool(cls, warm: list[WarmSpec], info: ValidationInfo) -> list[WarmSpec]:
        nodes = max((window.nodes for window in warm), default=0)
        if info.data.get("autoscaling") and nodes > info.data.get("max_size", nodes):
            raise ValueError(
                f"keeps {nodes} nodes up, and maxSize is {info.data['max_size']}. "
                f"Set nodes: {info.data['max_size']}, or maxSize: {nodes}"
            )
        return warm

    def as_pool(self, name: str, cluster: ClusterSpec) -> NodePool:
        return NodePool(
            name=name,
            type=self.type,
            zone=self.zone_in(cluster),
            min_nodes=self.min_nodes,
            max_nodes=self.max_nodes,
            autoscaling=self.autoscaling,
            surge=self.upgrade_policy.max_surge,
            labels=self.pool_labels,
            taints=self.pool_taints,
            tags=self.tags,
            kubelet_args=self.kubelet_args,
            private=self.is_private_in(cluster),
            root_volume_type=self.root_volume_type,
            root_volume_gb=self.root_volume_gb,
            placement_group_id=bare_id(self.placement_group_id)
            if self.placement_group_id
            else None,
            version=self.version or cluster.version,
            dra=self.uses_dra,
            warm=[each.window for each in self.warm],
        )

    def in_groups(self, groups: Iterable[str]) -> Self:
        """The same pool, with the label of each group."""
        labels = {
            key: value
            for group in groups
            for key, value in scheduling.group_selector(group).items()
        }
        return self.model_copy(update={"labels": self.labels | labels}) if labels else self

    def zone_in(self, cluster: ClusterSpec) -> str:
        return self.zone or cluster.zone

    def is_private_in(self, cluster: ClusterSpec) -> bool:
        return (
            cluster.public_ip_disabled
            if self.public_ip_disabled is None
            else self.public_ip_disabled
        )

    def is_protected_in(self, cluster: ClusterSpec) -> bool:
        if self.protect is not None:
            return self.protect
        return self.is_platform and cluster.protect

    @property
    def is_gpu(self) -> bool:
        return KINDS[self.kind].gpu

    @property
    def is_platform(self) -> bool:
        return self.kind == "platform"

    @property
    def uses_dra(self) -> bool:
        return self.gpu_access == "dra"

    @property
    def in_cluster_keys(self) -> list[str]:
        """Those of its keys that do nothing without `InCluster`."""
        time_slices = self.sharing and self.sharing.time_slices
        return ["sharing.timeSlices"] * bool(time_slices) + ["warm"] * bool(self.warm)

    @property
    def min_nodes(self) -> int:
        """The nodes that it always has, and is created with."""
        return self.min_size if self.size is None else self.size

    @property
    def has_minimum(self) -> bool:
        """Whether to send `min_size`.

        On a new pool with nodes, the provider turns 0 into 1 and then sees drift.
        """
        return bool(self.min_size or not self.min_nodes)

    @property
    def max_nodes(self) -> int:
        return self.max_size if self.autoscaling else self.min_nodes

    @property
    def fewest(self) -> int:
        """The released name of `min_nodes`."""
        return self.min_nodes

    @property
    def most(self) -> int:
        """The released name of `max_nodes`."""
        return self.max_nodes

    @property
    def pool_labels(self) -> dict[str, str]:
        burst = BURST_LABELS if self.burst_label and not self.is_platform else {}
        sharing = self.sharing.labels if self.sharing else {}
        return burst | (DRA_LABELS if self.uses_dra else {}) | sharing | self.labels

    @property
    def pool_taints(self) -> list[Taint]:
        if self.taints is not None:
            return [Taint.model_validate(taint) for taint in self.taints]
        if self.is_platform:
            return []
        return [GPU_TAINT if self.is_gpu else BURST_TAINT]

    @property
    def node_labels(self) -> dict[str, str]:
        """The pool's labels, and those that Kapsule makes from its tags."""
        return scheduling.node_labels(self.pool_labels, self.tags)

    @property
    def node_taints(self) -> list[Taint]:
        return scheduling.node_taints(self.pool_taints, self.tags)


class PlatformPoolSpec(PoolSpec):
    kind: Literal["platform"] = "platform"


class H100PoolSpec(PoolSpec):
    kind: Literal["h100"] = "h100"


class L40sPoolSpec(PoolSpec):
    kind: Literal["l40s"] = "l40s"


class CompileCpuPoolSpec(PoolSpec):
    kind: Literal["compile-cpu"] = "compile-cpu"


class HighMemoryPoolSpec(PoolSpec):
    kind: Literal["high-memory"] = "high-memory"


class GpuPoolSpec(PoolSpec):
    kind: Literal["gpu"] = "gpu"


class CpuPoolSpec(PoolSpec):
    kind: Literal["cpu"] = "cpu"
