"""What a node of a pool would look like, even while the pool has none."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from capacity.pools import NodePool
from capacity.quantities import GB, GIB, parse_quantity
from capacity.scaleway.names import family_has_gpus, region_of, version_numbers
from capacity.scaleway.records import InstanceType, Taint
from capacity.scheduling import DEVICE_PLUGIN_LABEL, DRA_LABEL, GPU, POOL_LABEL
from capacity.slices import Slices, mig_profiles

if TYPE_CHECKING:
    from capacity.pods import Pod

# By resource; None where the node has it, in an amount that is not known.
Amounts = Mapping[str, Decimal | None]

NOTHING = re.compile(r"(?!)")

# From here on, the scheduler meets a request for nvidia.com/gpu with a DRA device too.
FIRST_WITH_DRA_FOR_REQUESTS = (1, 36)
MAX_PODS = 110
DEFAULT_PRIORITY_CUTOFF = -10
# For each resource: the signal of `evictionHard` that withholds some of it, and the default.
EVICTION_SIGNALS = {
    "memory": ("memory.available", "0"),
    "ephemeral-storage": ("nodefs.available", "10%"),
}
ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}

# What NVIDIA's GPU feature discovery calls each GPU of the catalog.
GPU_PRODUCTS = {
    "B300-SXM": "NVIDIA-B300-SXM6-AC",
    "H100-PCIe": "NVIDIA-H100-PCIe",
    "H100-SXM": "NVIDIA-H100-80GB-HBM3",
    "L4": "NVIDIA-L4",
    "L40S": "NVIDIA-L40S",
    "P100": "Tesla-P100-PCIE-16GB",
}

# Node feature discovery comes with the GPU operator, and labels every node.
_FEATURE_LABELS = r"feature\.node\.kubernetes\.io/.+"
LABELS_AFTER_BOOT = re.compile(rf"{_FEATURE_LABELS}|nvidia\.com/.+")
# 10de is NVIDIA's PCI vendor id.
_LABELS_WITHOUT_GPU = re.compile(rf"(?!.*[-_]10de\b){_FEATURE_LABELS}")
# A device plugin can offer a resource of any name, but none can offer hardware that the node lacks.
_PLUGIN_RESOURCES = (
    r"(?!(nvidia\.com|amd\.com|(\w+\.)?intel\.com|habana\.ai|google\.com"
    r"|aws\.amazon\.com|vpc\.amazonaws\.com)/).+/.+"
)


@dataclass(frozen=True)
class Reserve:
    """What the system and DaemonSets take from a node.

    It is an assumption, not measured on Kapsule.
    """

    memory_percent: float = 15
    cpu: float = 0.5

    def memory(self, total: int) -> int:
        """A small node keeps as much as one of 12 GiB: a DEV1-M of 4 GiB is reported to leave pods 2274Mi."""
        share = self.memory_percent / 100
        floor = min(share, 0.15) * 12 * GIB
        return min(round(max(share * total, floor)), total)


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeTemplate:
    pool: str
    type: str
    # None where the node has the label, with a value that is not known.
    labels: Mapping[str, str | None]
    maybe_labels: re.Pattern[str] = NOTHING  # keys that it may have besides
    taints: Sequence[Taint] = ()
    capacity: Amounts = field(default_factory=dict)
    allocatable: Amounts = field(default_factory=dict)  # what is left for a pod that comes now
    # The part of the reserve that is only assumed. It stands for DaemonSets too, so theirs comes out
    # of it first. Empty where `allocatable` was measured.
    assumed: Mapping[str, Decimal] = field(default_factory=dict)
    daemons: Mapping[str, "Pod"] = field(default_factory=dict)  # by their DaemonSets' names
    priority_cutoff: int = DEFAULT_PRIORITY_CUTOFF  # no node is added for a pod below it
    # GPUs that a DRA driver offers once the node is up; None where that is not known.
    dra_gpus: int | None = 0
    slices: Slices = field(default_factory=Slices)  # what each of its `nvidia.com/gpu` is
    # Before it is sliced. An empty pool is sure to be woken only for a pod that asks for no more.
    whole_gpus: int | None = None
    # The pool keeps no node, so the autoscaler decides by the template, which lacks all that comes
    # after boot.
    from_zero: bool = False
    boot_labels: Mapping[str, str] = field(default_factory=dict)  # sure to come after boot
    maybe_boot_labels: re.Pattern[str] = NOTHING
    maybe_boot_resources: re.Pattern[str] = NOTHING

    def less(self, amounts: Mapping[str, Decimal]) -> "NodeTemplate":
        """Without amounts that are taken for certain. What was assumed for them is not taken twice."""
        allocatable, assumed = dict(self.allocatable), dict(self.assumed)
        for resource, amount in amounts.items():
            covered = min(amount, assumed.get(resource, Decimal()))
            if covered:
                assumed[resource] -= covered
            if left := allocatable.get(resource):
                allocatable[resource] = max(left - amount + covered, Decimal())
        return replace(self, allocatable=allocatable, assumed=assumed)


def node_template(
    pool: NodePool,
    type: InstanceType | None,
    reserve: Reserve,
    priority_cutoff: int = DEFAULT_PRIORITY_CUTOFF,
) -> NodeTemplate:
    """`type` is None where the catalog does not have it. The node's size is then unknown.

    `with_daemons` adds the pods that come with the node.
    """
    gpus = _gpus(pool, type)
    slices = pool.slices
    capacity = _capacity(pool, type, gpus and slices.per_gpu and gpus * slices.per_gpu)
    assumed = {}
    if type:
        assumed["memory"] = Decimal(reserve.memory(type.memory))
        assumed["cpu"] = min(Decimal(str(reserve.cpu)), Decimal(type.cpus))
    node = NodeTemplate(
        pool=pool.name,
        type=pool.type,
        labels=pool.node_labels | _system_labels(pool, type),
        maybe_labels=re.compile(r"k8s\.scw\.cloud/.+"),
        taints=pool.node_taints,
        capacity=capacity,
        allocatable={name: has and has - assumed.get(name, 0) for name, has in capacity.items()},
        assumed=assumed,
        priority_cutoff=priority_cutoff,
        dra_gpus=_dra_gpus(pool, gpus),
        slices=slices,
        whole_gpus=gpus,
        from_zero=pool.min_nodes == 0,
        boot_labels=_gpu_labels(type, slices) if type and type.gpus else {},
        maybe_boot_labels=_LABELS_WITHOUT_GPU if gpus == 0 else LABELS_AFTER_BOOT,
        maybe_boot_resources=_boot_resources(pool, gpus),
    )
    return node.less(_eviction_thresholds(pool, capacity))


def _eviction_thresholds(pool: NodePool, capacity: Amounts) -> dict[str, Decimal]:
    """The kubelet withholds these from pods. A pair may be written `a<1`, `a=1` or as JSON."""
    pairs = r"""([\w.]+)["']?\s*[<=:]\s*["']?([\w.%]+)"""
    given = dict(re.findall(pairs, pool.kubelet_args.get("evictionHard", "")))
    thresholds = {}
    for resource, (signal, default) in EVICTION_SIGNALS.items():
        for written in (default, given.get(signal, default)):
            with suppress(ValueError):
                amount = parse_quantity(written.removesuffix("%"))
                if written.endswith("%"):  # To the kubelet, 100% turns the threshold off.
                    amount = (capacity[resource] or 0) * (amount % 100) / 100
                thresholds[resource] = amount
    return thresholds


def _gpus(pool: NodePool, type: InstanceType | None) -> int | None:
    if type:
        return type.gpus
    return 0 if family_has_gpus(pool.type) is False else None


def _capacity(
    pool: NodePool, type: InstanceType | None, gpus: int | None
) -> dict[str, Decimal | None]:
    max_pods = pool.kubelet_args.get("maxPods", "")
    capacity = {
        "cpu": type.cpus if type else None,
        "memory": type.memory if type else None,
        "ephemeral-storage": pool.root_volume_gb * GB if pool.root_volume_gb else None,
        "pods": int(max_pods) if max_pods.isdecimal() else MAX_PODS,
    }
    if gpus != 0 and _serves_gpu_requests(pool):
        capacity[GPU] = gpus
    return {
        resource: None if amount is None else Decimal(amount)
        for resource, amount in capacity.items()
    }


def _serves_gpu_requests(pool: NodePool) -> bool:
    if pool.node_labels.get(DEVICE_PLUGIN_LABEL) != "false":
        return True
    is_recent = pool.version is None or version_numbers(pool.version) >= FIRST_WITH_DRA_FOR_REQUESTS
    return is_recent and _uses_dra(pool) is not False


def _uses_dra(pool: NodePool) -> bool | None:
    return pool.node_labels.get(DRA_LABEL) == "true" or pool.dra


def _dra_gpus(pool: NodePool, gpus: int | None) -> int | None:
    if gpus == 0 or _uses_dra(pool) is False:
        return 0
    return gpus if _uses_dra(pool) else None


def _system_labels(pool: NodePool, type: InstanceType | None) -> dict[str, str | None]:
    """Those that Kapsule and Kubernetes set."""
    architecture = ARCHITECTURES.get(type.arch) if type else None
    return {
        POOL_LABEL: pool.name,
        "k8s.scaleway.com/pool": pool.id,
        "k8s.scaleway.com/kapsule": None,
        "k8s.scaleway.com/node": None,
        "k8s.scaleway.com/managed": "true",
        "k8s.scaleway.com/runtime": "containerd",
        "kubernetes.io/hostname": None,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": architecture,
        "node.kubernetes.io/instance-type": pool.type,
        "topology.kubernetes.io/region": region_of(pool.zone),
        "topology.kubernetes.io/zone": pool.zone,
        "topology.csi.scaleway.com/zone": pool.zone,
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": architecture,
        "beta.kubernetes.io/instance-type": pool.type,
        "failure-domain.beta.kubernetes.io/region": region_of(pool.zone),
        "failure-domain.beta.kubernetes.io/zone": pool.zone,
    }


def _gpu_labels(type: InstanceType, slices: Slices) -> dict[str, str]:
    """Those that NVIDIA's GPU operator sets."""
    labels = {
        "feature.node.kubernetes.io/pci-10de.present": "true",
        "nvidia.com/gpu.present": "true",
    }
    if not slices.is_known:
        return labels
    labels["nvidia.com/gpu.count"] = str(type.gpus * slices.mig_count)
    if slices.is_shared:
        labels["nvidia.com/gpu.replicas"] = str(slices.time_slices)
    if type.gpu_name in GPU_PRODUCTS:
        labels["nvidia.com/gpu.product"] = GPU_PRODUCTS[type.gpu_name] + slices.product_suffix
    return labels


def _boot_resources(pool: NodePool, gpus: int | None) -> re.Pattern[str]:
    patterns = [_PLUGIN_RESOURCES]
    if gpus != 0:
        patterns.append(r"nvidia\.com/(?!gpu$|mig-).+")  # such as a shared GPU's
        if mig_profiles(pool.type) != {}:
            patterns.append(r"nvidia\.com/mig-.+")
    return re.compile("|".join(patterns))
