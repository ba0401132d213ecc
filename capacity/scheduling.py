"""The labels and taints of a Kapsule pool's nodes, and what a pod needs in order to land on one."""

from collections.abc import Iterable, Mapping

from capacity.scaleway.records import Taint
from capacity.scaleway.tags import label_from_tag, taint_from_tag

POOL_LABEL = "k8s.scaleway.com/pool-name"
GROUP_PREFIX = "group.kapsule-pools/"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
DRA_LABEL = "nvidia.com/dra-kubelet-plugin"  # "true" runs NVIDIA's DRA driver on the node
# "false" keeps NVIDIA's device plugin off it.
DEVICE_PLUGIN_LABEL = "nvidia.com/gpu.deploy.device-plugin"

CUTOFF_KEY = "autoscaler.expendablePodsPriorityCutoff"  # no node is added for a pod below it

GPU = "nvidia.com/gpu"
# The one taint that NVIDIA's operator and DRA driver tolerate as they come.
GPU_TAINT = Taint(key=GPU, value="present", effect="NoSchedule")
BURST_TAINT = Taint(key="kapsule-pools/burst", value="true", effect="NoSchedule")


def node_selector(pool: str) -> dict[str, str]:
    return {POOL_LABEL: pool}


def group_selector(group: str) -> dict[str, str]:
    return {GROUP_PREFIX + group: "true"}


def tolerations(taints: Iterable[Taint]) -> list[dict[str, str]]:
    return [
        {"key": taint.key, "operator": "Equal", "value": taint.value, "effect": taint.effect}
        for taint in taints
    ]


def repels(taint: Taint) -> bool:
    return taint.effect != "PreferNoSchedule"


def node_labels(labels: Mapping[str, str], tags: Iterable[str]) -> dict[str, str]:
    """A pool's own labels, and those that Kapsule makes from its tags."""
    return dict(filter(None, map(label_from_tag, tags))) | dict(labels)


def node_taints(taints: Iterable[Taint], tags: Iterable[str]) -> list[Taint]:
    """A pool's own taints, and those that Kapsule makes from its tags."""
    return list(dict.fromkeys([*taints, *filter(None, map(taint_from_tag, tags))]))
