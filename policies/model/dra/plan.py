"""What the DRA rules read, in terms that hold on any cloud.

A stack may leave any value unknown until `up`. Such a value is None here, unless a field says
otherwise.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from capacity.pods import Pod
from capacity.scaleway.records import Taint
from capacity.scheduling import DEVICE_PLUGIN_LABEL
from policies.findings import Finding, Level
from policies.settings.dra import DRA_LABELS, Autoscaler, DraSettings, Version
from policies.settings.guardrails import Workload

# No real label: it selects pools by resource, for a pod whose selector is built from a pool's
# unknown outputs.
URN_LABEL = "(urn)"

# The values that a node's label can have: several where the pool mixes instance types.
Labels = Mapping[str, tuple[str, ...] | None]


class DraUse(NamedTuple):
    """A reason to think that a pool hands out its GPUs through DRA."""

    certainty: Literal["sure", "unknown", "suspected"]
    reason: str
    undo: str = ""  # the edit that ends it, where the pool has one


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanEntry:
    name: str
    cluster: str | None = None  # None: any cluster of the stack
    urn: str | None = None
    path: tuple[str, ...] = ()
    pool: str | None = None  # by which a waiver can single it out

    def finding(
        self, level: Level, summary: str, detail: Sequence[str], fixes: Sequence[str]
    ) -> Finding:
        return Finding(
            level, summary, self.pool, detail=detail, fixes=fixes, path=self.path, urn=self.urn
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class DraCluster(PlanEntry):
    version: Version | None = None  # None: not stated
    version_pending: bool = False  # stated, but unknown
    beta_apis: tuple[str, ...] = ()


@dataclass(frozen=True)
class PoolBounds:
    minimum: int | None
    initial: int | None
    maximum: int | None  # None also where there is no limit
    minimum_key: str  # what the user's own source calls these
    initial_key: str = ""  # empty where the pool starts at its minimum
    autoscaled: bool | None = True
    minimum_unset: bool = False
    # It is written beside the pool's id, so no first preview can show it.
    minimum_pending: bool = False
    # Under `ignoreChanges`, so a live pool shows the size that it once began with.
    initial_ignored: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class DraPool(PlanEntry):
    autoscaler: Autoscaler
    size: PoolBounds
    gpus: bool | None
    has_machine_type: bool = False
    alias: str = ""  # the name in the Pulumi program, by which settings can name a pool too
    labels: Labels = field(default_factory=dict)
    labels_complete: bool = True
    taints: tuple[Taint, ...] = ()
    use: DraUse | None = None  # what the pool itself shows
    prepared: bool | None = True  # it has what the support table says that its autoscaler needs
    # What a node that is always on also takes. It reads on from "set minSize: 1".
    always_on: str = ", and pay for one node that is always on"

    def finding(
        self, level: Level, summary: str, detail: Sequence[str], fixes: Sequence[str]
    ) -> Finding:
        return replace(super().finding(level, summary, detail, fixes), pool=self.name)


@dataclass(frozen=True, eq=False, kw_only=True)
class DraObject(PlanEntry):
    """An object of resource.k8s.io. `name` includes its kind."""

    api: str
    devices: int = 0  # the fewest that satisfy it, as far as is known
    devices_known: bool = True
    shape: Literal["flat", "nested"] | None = None  # whether its requests use `exactly`
    shared_as: tuple[str | None, str | None] | None = None  # a ResourceClaim's namespace and name


class ClaimUse(NamedTuple):
    """An entry of a pod's `resourceClaims`."""

    name: str | None
    shared: bool  # a ResourceClaim, and not a template
    gpu: bool | None
    declared: bool = True  # the claim is in this stack
    reads: frozenset[str] = frozenset()  # what its selectors ask of a device


class MorePodsIf(NamedTuple):
    condition: str = ""
    fix: str = ""  # rules it out


@dataclass(frozen=True, eq=False, kw_only=True)
class PodSet(PlanEntry):
    """The pods of one workload."""

    kind: str
    namespace: str | None
    claims: tuple[ClaimUse, ...]
    count: int  # the most at once, as far as is known
    count_known: bool = True
    counted_as: str = ""
    per_node: bool = False  # the count is to be taken from the pools
    max_surge: object = None  # as written, where `per_node`; otherwise it is in the count
    maybe_more: int = 0
    maybe_if: MorePodsIf = field(default_factory=MorePodsIf)
    pod: Pod = field(default_factory=Pod)  # its selector, affinity and tolerations alone
    asks_plugin: bool = False  # for nvidia.com/gpu
    site: str | None = None  # tells clusters apart, even those that are declared elsewhere

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True, eq=False, kw_only=True)
class GpuDaemon(PlanEntry):
    """Hands out the GPUs of the nodes that it runs on."""

    role: Literal["driver", "plugin", "class"]  # a DeviceClass only suggests a driver
    pod: Pod


@dataclass(frozen=True, eq=False, kw_only=True)
class InstalledAutoscaler(PlanEntry):
    """An autoscaler that the stack installs: `name` is cluster-autoscaler or karpenter."""

    version: Version | None  # None: not stated
    dra: bool | None = True


class DraPlan(NamedTuple):
    clusters: Sequence[DraCluster] = ()
    pools: Sequence[DraPool] = ()
    objects: Sequence[DraObject] = ()
    pods: Sequence[PodSet] = ()
    daemons: Sequence[GpuDaemon] = ()
    installed: Sequence[InstalledAutoscaler] = ()
    # The stack turns off the GPU operator's device plugin everywhere.
    cloud_plugin_off: bool = False


class DraContext(NamedTuple):
    plan: DraPlan
    settings: DraSettings
    declared: Sequence[PodSet] = ()  # from the `workloads` section
    # False for one resource alone. Rules then report only what the rest of the stack cannot
    # overturn.
    whole: bool = True


def use_shown_by(labels: Labels) -> DraUse | None:
    plugin_is_off = labels.get(DEVICE_PLUGIN_LABEL) == ("false",)
    for key in DRA_LABELS:
        if "true" in [value.lower() for value in labels.get(key) or ()]:
            both = f"s {key} and {DEVICE_PLUGIN_LABEL}" if plugin_is_off else f" {key}"
            return DraUse("sure", f"it has the node label {key}", f"remove its node label{both}")
    for key in DRA_LABELS:
        if labels.get(key, ()) is None:
            return DraUse("unknown", f"its label {key} is not known until `up`")
    return None


def declared_pods(workloads: Mapping[str, Workload]) -> Iterator[PodSet]:
    """The `workloads` section stands for pods that are deployed from elsewhere."""
    for name, workload in workloads.items():
        if workload.shared_claim:
            yield PodSet(
                name=name,
                kind="Workload",
                namespace=workload.namespace,
                claims=(ClaimUse(workload.shared_claim, shared=True, gpu=True),),
                count=workload.replicas,
                pool=workload.pool,
                path=("workloads", name, "replicas"),
            )
