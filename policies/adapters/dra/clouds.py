"""The node pools of Kapsule, GKE, AKS, Nebius, DigitalOcean and OKE."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capacity.scaleway.names import family_has_gpus, type_name
from capacity.scheduling import POOL_LABEL, node_labels, node_taints
from capacity.values import UNKNOWN, any_of, count, dig, each, first, items, switch, text
from policies.adapters.dra.nodes import NodeTraits, size_of
from policies.adapters.resource import Resource
from policies.adapters.scaleway import POOLS
from policies.adapters.stack_index import StackIndex
from policies.model.dra.plan import DraPool, DraUse, PoolBounds
from policies.settings.dra import GKE_DRA_LABEL

# It creates a pool at its minimum. The size of 0 that it sends for an imported one only avoids an
# update.
OWN_COMPONENT = "kapsule-pools:index:Pool$"

GKE_DEFAULT_TYPE = "e2-medium"
ZONES_OF_A_REGION = 3

AKS_POOL = "azure:containerservice/kubernetesClusterNodePool:KubernetesClusterNodePool"
AKS_NAME_LABELS = ("kubernetes.azure.com/agentpool", "agentpool")

NEBIUS_USES = {
    True: DraUse("sure", "template.gpuSettings.dra is true", "set template.gpuSettings.dra: false"),
    None: DraUse("unknown", "template.gpuSettings.dra is not known until `up`"),
}

DOKS_CLUSTER = "digitalocean:index/kubernetesCluster:KubernetesCluster"
DOKS_NAME_LABEL = "doks.digitalocean.com/node-pool"

OKE_POOL = "oci:ContainerEngine/nodePool:NodePool"
OKE_ADDON = "oci:ContainerEngine/addon:Addon"
OKE_MINIMUM = "the ClusterAutoscaler add-on's min"


def kapsule_pools(stack: StackIndex) -> Iterator[DraPool]:
    for resource in stack.all(*POOLS):
        nodes, tags = NodeTraits(), [text(tag) for tag in items(resource.get("tags"))]
        nodes.note_unknown_tags(resource.get("tags"))
        nodes.label(node_labels({}, tags))
        nodes.label(resource.get("labels"))
        nodes.taint([taint.model_dump() for taint in node_taints([], tags)])
        nodes.taint(resource.get("taints"))
        start = count(resource.get("size"), 0)
        size = size_of(
            resource, resource.inputs, "minSize", "size", "maxSize", unset=int(start != 0)
        )
        autoscaled = switch(resource.get("autoscaling"))
        size = replace(
            size, autoscaled=autoscaled, maximum=start if autoscaled is False else size.maximum
        )
        if OWN_COMPONENT in resource.urn:
            size = replace(size, initial=size.minimum)
        pool = nodes.pool(resource, resource.get("name"), "scaleway", size)
        type = type_name(text(resource.get("nodeType")))
        yield replace(
            pool,
            gpus=family_has_gpus(type),
            has_machine_type=bool(type),
            labels={**pool.labels, POOL_LABEL: (pool.name,)},
            cluster=stack.cluster_of_pool(resource, "clusterId"),
        )


def gke_pools(stack: StackIndex) -> Iterator[DraPool]:
    for resource in stack.all("gcp:container/nodePool:NodePool"):
        yield _gke_pool(resource, resource.inputs, stack.cluster_of_pool(resource, "cluster"))
    for cluster in stack.all("gcp:container/cluster:Cluster"):
        for index, inline in enumerate(items(cluster.get("nodePools"))):
            pool = _gke_pool(cluster, inline, cluster.urn)
            yield replace(pool, alias="", path=("nodePools", str(index)))


def _gke_pool(resource: Resource, source: Any, cluster: str | None) -> DraPool:
    config = first(dig(source, "nodeConfig"), resource.get("nodeConfig"))
    nodes = NodeTraits([first(dig(config, "machineType"), GKE_DEFAULT_TYPE)])
    nodes.label(dig(config, "labels"))
    nodes.taint(dig(config, "taints"))
    accelerators = dig(config, "guestAccelerators")
    if models := tuple(filter(text, each(accelerators, "type"))):
        nodes.labels["cloud.google.com/gke-accelerator"] = models
    pool = nodes.pool(
        resource,
        dig(source, "name"),
        "gke",
        _gke_size(resource, source),
        ["cloud.google.com/gke-nodepool"],
    )
    attached = [
        None if number is UNKNOWN else bool(count(number, 0))
        for number in each(accelerators, "count")
    ]
    label = nodes.labels.get(GKE_DRA_LABEL, None if nodes.doubt else ())
    prepared = None if label is None else label == ("true",)
    return replace(pool, gpus=any_of([pool.gpus, *attached]), prepared=prepared, cluster=cluster)


def _gke_size(resource: Resource, source: Any) -> PoolBounds:
    autoscaling = dig(source, "autoscaling")
    in_total = bool(dig(autoscaling, "totalMaxNodeCount") or dig(autoscaling, "totalMinNodeCount"))
    minimum, maximum = (
        ("totalMinNodeCount", "totalMaxNodeCount") if in_total else ("minNodeCount", "maxNodeCount")
    )
    initial = "initialNodeCount" if dig(source, "nodeCount") is None else "nodeCount"
    size = size_of(resource, source, f"autoscaling.{minimum}", initial, f"autoscaling.{maximum}")
    max_nodes = size.maximum if autoscaling else size.initial
    zones = first(dig(source, "nodeLocations"), resource.get("nodeLocations"))
    zonal = text(resource.get("location")).count("-") == 2
    times = len(zones) if isinstance(zones, list) and zones else 1 if zonal else ZONES_OF_A_REGION
    if max_nodes and not in_total:
        max_nodes *= times
    return replace(size, autoscaled=bool(autoscaling), maximum=max_nodes)


def aks_pools(stack: StackIndex) -> Iterator[DraPool]:
    for resource in stack.all(AKS_POOL):
        yield _aks_pool(
            resource, resource.inputs, stack.cluster_of_pool(resource, "kubernetesClusterId")
        )
    for resource in stack.all("azure-native:containerservice:AgentPool"):
        yield _aks_pool(resource, resource.inputs, stack.cluster_of_pool(resource, "resourceName"))
    for cluster in stack.all("azure:containerservice/kubernetesCluster:KubernetesCluster"):
        if inline := cluster.get("defaultNodePool"):
            yield replace(
                _aks_pool(cluster, inline, cluster.urn), alias="", path=("defaultNodePool",)
            )
    for cluster in stack.all("azure-native:containerservice:ManagedCluster"):
        for index, inline in enumerate(items(cluster.get("agentPoolProfiles"))):
            yield replace(
                _aks_pool(cluster, inline, cluster.urn),
                alias="",
                path=("agentPoolProfiles", str(index)),
            )


def _aks_pool(resource: Resource, source: Any, cluster: str | None) -> DraPool:
    nodes = NodeTraits([dig(source, "vmSize")])
    nodes.label(dig(source, "nodeLabels"), "nodeLabels")
    nodes.taint(dig(source, "nodeTaints"))
    initial = "count" if resource.type.startswith("azure-native:") else "nodeCount"
    size = size_of(resource, source, "minCount", initial, "maxCount")
    autoscaled = switch(first(dig(source, "autoScalingEnabled"), dig(source, "enableAutoScaling")))
    size = replace(
        size,
        autoscaled=autoscaled,
        maximum=size.initial or None if autoscaled is False else size.maximum,
    )
    name = first(dig(source, "agentPoolName"), dig(source, "name"))
    return replace(nodes.pool(resource, name, "azure", size, AKS_NAME_LABELS), cluster=cluster)


def nebius_pools(stack: StackIndex) -> Iterator[DraPool]:
    for resource in stack.all("nebius:index/mk8sV1NodeGroup:Mk8sV1NodeGroup"):
        nodes = NodeTraits([resource.get("template", "resources", "platform")])
        nodes.label(resource.get("template", "metadata", "labels"))
        nodes.taint(resource.get("template", "taints"))
        size = size_of(
            resource,
            resource.inputs,
            "autoscaling.minNodeCount",
            "fixedNodeCount",
            "autoscaling.maxNodeCount",
        )
        if not resource.get("autoscaling"):
            size = replace(size, autoscaled=False, maximum=size.initial)
        pool = nodes.pool(resource, resource.get("name"), "nebius", size)
        yield replace(
            pool,
            use=NEBIUS_USES.get(switch(resource.get("template", "gpuSettings", "dra")), pool.use),
            cluster=stack.cluster_of_pool(resource, "parentId"),
        )


def doks_pools(stack: StackIndex) -> Iterator[DraPool]:
    for resource in stack.all("digitalocean:index/kubernetesNodePool:KubernetesNodePool"):
        sources = stack.sources(resource, "clusterId", DOKS_CLUSTER)
        cluster = sources[0] if sources else stack.named(resource.get("clusterId"), DOKS_CLUSTER)
        yield _doks_pool(resource, resource.inputs, cluster)
    for cluster in stack.all(DOKS_CLUSTER):
        if inline := cluster.get("nodePool"):
            yield replace(_doks_pool(cluster, inline, cluster), alias="", path=("nodePool",))


def _doks_pool(resource: Resource, source: Any, cluster: Resource | None) -> DraPool:
    droplet = dig(source, "size")
    nodes = NodeTraits([droplet])
    nodes.label(dig(source, "labels"))
    nodes.taint(dig(source, "taints"))
    size = size_of(resource, source, "minNodes", "nodeCount", "maxNodes")
    if size.initial == 0:  # DigitalOcean raises a count that is under the minimum.
        size = replace(size, initial=size.minimum, initial_key="")
    autoscaled = switch(dig(source, "autoScale"))
    maximum = size.initial if autoscaled is False else size.maximum
    size = replace(size, autoscaled=autoscaled, maximum=maximum)
    pool = nodes.pool(resource, dig(source, "name"), "digitalocean", size, [DOKS_NAME_LABEL])
    return replace(
        pool,
        gpus=droplet.startswith("gpu-") if text(droplet) else None,
        use=pool.use or _doks_driver(cluster, text(droplet)),
        cluster=cluster.urn if cluster else None,
    )


def _doks_driver(cluster: Resource | None, droplet: str) -> DraUse | None:
    """The cluster's own DRA driver takes the place of its device plugin."""
    key = "amdGpuDraDriver" if droplet.startswith("gpu-mi") else "nvidiaGpuDraDriver"
    is_on = switch(cluster.get(key, "enabled")) if cluster else False
    if is_on is None:
        return DraUse("unknown", f"its cluster's {key} is not known until `up`")
    return (
        DraUse("sure", f"its cluster's {key} is enabled", f"set its cluster's {key}.enabled: false")
        if is_on
        else None
    )


def oke_pools(stack: StackIndex) -> Iterator[DraPool]:
    """They have no bounds of their own: the autoscaler is given `min:max:id` for each."""
    addons = stack.all(OKE_ADDON)  # Only the autoscaler's names a node pool.
    values = [
        text(dig(entry, "value"))
        for addon in addons
        for entry in items(addon.get("configurations"))
    ]
    bounds = {
        id: (int(low), int(high))
        for low, high, id in re.findall(r"(\d+):(\d+):([\w.-]+)", " ".join(values))
    }
    scaled = {
        pool.urn for addon in addons for pool in stack.sources(addon, "configurations", OKE_POOL)
    }
    for resource in stack.all(OKE_POOL):
        size = _oke_size(resource)
        if found := bounds.get(text(resource.outputs.get("id"))):
            size = replace(size, minimum=found[0], maximum=found[1], minimum_key=OKE_MINIMUM)
        elif resource.urn in scaled and size.initial:
            size = replace(size, minimum_key=OKE_MINIMUM, minimum_pending=True)
        pool = _oke_nodes(resource).pool(resource, resource.get("name"), "oci", size, ["name"])
        yield replace(pool, cluster=stack.cluster_of_pool(resource, "clusterId"))


def _oke_size(resource: Resource) -> PoolBounds:
    """Its autoscaler may be installed from elsewhere, so a pool is known to go as low as the size that it starts at."""
    key = (
        "quantityPerSubnet"
        if resource.get("nodeConfigDetails") is None
        else "nodeConfigDetails.size"
    )
    size = size_of(resource, resource.inputs, key, key, key)
    return replace(size, maximum=None)


def _oke_nodes(resource: Resource) -> NodeTraits:
    nodes, labels = NodeTraits([resource.get("nodeShape")]), resource.get("initialNodeLabels")
    if labels is UNKNOWN or UNKNOWN in each(labels, "key"):
        nodes.label(UNKNOWN, "initialNodeLabels")
    nodes.label({text(dig(label, "key")): dig(label, "value") for label in items(labels)})
    nodes.read_boot_script(resource.get("nodeMetadata", "user_data"))
    nodes.read_boot_script(resource.get("nodeMetadata", "kubelet-extra-args"))
    return nodes
