"""What a kubelet and NVIDIA's operator and DRA driver would publish for the simulated nodes."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from capacity.nodes import Amounts, NodeTemplate, Reserve, node_template
from capacity.pools import NodePool
from capacity.scaleway.records import InstanceType, LivePool
from capacity.scheduling import DEVICE_PLUGIN_LABEL, GPU
from poolctl.sandbox.cloud.state import CloudState
from poolctl.sandbox.cloud.wire import Json, where

DRIVER = "gpu.nvidia.com"
DEVICE_CLASS = {
    "apiVersion": "resource.k8s.io/v1",
    "kind": "DeviceClass",
    # Marked as the driver release's own, or the real plugin would refuse to install that.
    "metadata": {
        "name": DRIVER,
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {
            "meta.helm.sh/release-name": "dra-driver-nvidia-gpu",
            "meta.helm.sh/release-namespace": "kube-system",
        },
    },
    "spec": {"selectors": [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]},
}
# The autoscaler's Scaleway provider knows a GPU node by this label.
GPU_NODE_LABEL = "k8s.scw.cloud/gpu"


def template(cloud: CloudState, pool: Json) -> NodeTemplate:
    live = LivePool.model_validate(pool)
    offer = cloud.catalog.get(live.node_type)
    found = node_template(
        NodePool.of_live(live), _instance_type(live.node_type, offer) if offer else None, Reserve()
    )
    labels = {**found.labels, "k8s.scaleway.com/kapsule": pool["cluster_id"]}
    if not found.slices.is_known and found.whole_gpus:  # The sandbox reads no operator's settings.
        whole = {GPU: Decimal(found.whole_gpus)}
        found = replace(
            found, capacity={**found.capacity, **whole}, allocatable={**found.allocatable, **whole}
        )
    # Without the device plugin, a node offers its GPUs through DRA alone.
    absent = GPU if labels.get(DEVICE_PLUGIN_LABEL) == "false" else None
    capacity, allocatable = (
        {name: amount for name, amount in amounts.items() if amount is not None and name != absent}
        for amounts in (found.capacity, found.allocatable)
    )
    if GPU in capacity:
        labels[GPU_NODE_LABEL] = "true"
    return replace(found, labels=labels, capacity=capacity, allocatable=allocatable)


def _instance_type(name: str, offer: Json) -> InstanceType:
    return InstanceType(
        name=name,
        cpus=offer["ncpus"],
        memory=offer["ram"],
        hourly_price=offer["hourly_price"],
        gpus=offer["gpu"],
        gpu_name=(offer["gpu_info"] or {}).get("gpu_name"),
        arch=offer["arch"],
    )


def manifests(cloud: CloudState, cluster_id: str) -> Iterator[Json]:
    for pool in where(cloud.pools.values(), cluster_id=cluster_id):
        shape = template(cloud, pool)
        if shape.dra_gpus:
            yield DEVICE_CLASS
        for node in where(cloud.nodes.values(), pool_id=pool["id"], status="ready"):
            yield _node(node, shape, pool["version"])
            if shape.dra_gpus:
                yield _resource_slice(node["name"], shape.dra_gpus)


def _node(node: Json, shape: NodeTemplate, version: str) -> Json:
    own = {"kubernetes.io/hostname": node["name"], "k8s.scaleway.com/node": node["id"]}
    labels = {
        key: value
        for key, value in {**shape.labels, **shape.boot_labels, **own}.items()
        if value is not None
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node["name"], "labels": labels},
        "spec": {
            "providerID": node["provider_id"],
            "taints": [taint.model_dump() for taint in shape.taints],
        },
        "status": {
            "capacity": _quantities(shape.capacity),
            "allocatable": _quantities(shape.allocatable),
            "conditions": [
                {"type": "Ready", "status": "True", "lastTransitionTime": node["updated_at"]}
            ],
            "nodeInfo": {"kubeletVersion": f"v{version}"},
        },
    }


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {name: f"{amount:f}" for name, amount in amounts.items()}


def _resource_slice(node: str, gpus: int) -> Json:
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceSlice",
        "metadata": {"name": f"{node}-{DRIVER}"},
        "spec": {
            "driver": DRIVER,
            "nodeName": node,
            "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
            "devices": [
                {"name": f"gpu-{i}", "attributes": {"type": {"string": "gpu"}}} for i in range(gpus)
            ],
        },
    }
