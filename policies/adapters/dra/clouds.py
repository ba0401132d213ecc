"""The node pools of Kapsule, GKE, AKS, Nebius, DigitalOcean and OKE."""

import re
from collections.abc import Iterator
from dataclasses import replace

from capacity.scaleway.names import family_has_gpus, type_name
from capacity.scheduling import POOL_LABEL, node_labels, node_taints
from capacity.values import UNKNOWN, any_of, count, dig, each, first, items, switch, text
from policies.adapters.dra.pool_reader import PoolReader, by_key, inline, standalone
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
AKS_CLUSTER = "azure:containerservice/kubernetesCluster:KubernetesCluster"
AKS_NATIVE = "azure-native:containerservice:"

NEBIUS_SIZES = ("autoscaling.minNodeCount", "fixedNodeCount", "autoscaling.maxNodeCount")
NEBIUS_USES = {
    True: DraUse("sure", "template.gpuSettings.dra is true", "set template.gpuSettings.dra: false"),
    None: DraUse("unknown", "template.gpuSettings.dra is not known until `up`"),
}

DOKS_CLUSTER = "digitalocean:index/kubernetesCluster:KubernetesCluster"
DOKS_POOL = "digitalocean:index/kubernetesNodePool:KubernetesNodePool"
DOKS_NAME_LABEL = "doks.digitalocean.com/node-pool"

OKE_POOL = "oci:ContainerEngine/nodePool:NodePool"
OKE_ADDON = "oci:ContainerEngine/addon:Addon"
OKE_MINIMUM = "the ClusterAutoscaler add-on's min"


def kapsule_pools(stack: StackIndex) -> Iterator[DraPool]:
    for nodes in standalone(stack, "clusterId", *POOLS):
        tags = [text(tag) for tag in items(nodes.get("tags"))]
        nodes.note_unknown_tags(nodes.get("tags"))
        nodes.label(node_labels({}, tags))
        nodes.label(nodes.get("labels"))
        nodes.taint([taint.model_dump() for taint in node_taints([], tags)])
        nodes.taint(nodes.get("taints"))
        unset = int(count(nodes.get("size"), 0) != 0)
        size = nodes.size("minSize", "size", "maxSize", unset, switch(nodes.get("autoscaling")))
        if OWN_COMPONENT in nodes.resource.urn:
            size = replace(size, initial=size.minimum)
        pool = nodes.pool(nodes.get("name"), "scaleway", size)
        type = type_name(text(nodes.get("nodeType")))
        labels = {**pool.labels, POOL_LABEL: (pool.name,)}
        yield replace(pool, gpus=family_has_gpus(type), has_machine_type=bool(type), labels=labels)


def gke_pools(stack: StackIndex) -> Iterator[DraPool]:
    for nodes in (
        *standalone(stack, "cluster", "gcp:container/nodePool:NodePool"),
        *inline(stack, "gcp:container/cluster:Cluster", "nodePools"),
    ):
        config = first(nodes.get("nodeConfig"), nodes.resource.get("nodeConfig"))
        nodes.machines = [first(dig(config, "machineType"), GKE_DEFAULT_TYPE)]
        nodes.label(dig(config, "labels"))
        nodes.taint(dig(config, "taints"))
        accelerators = dig(config, "guestAccelerators")
        if models := tuple(filter(text, each(accelerators, "type"))):
            nodes.labels["cloud.google.com/gke-accelerator"] = models
        pool = nodes.pool(
            nodes.get("name"), "gke", _gke_size(nodes), "cloud.google.com/gke-nodepool"
        )
        attached = [
            None if n is UNKNOWN else bool(count(n, 0)) for n in each(accelerators, "count")
        ]
        label = nodes.labels.get(GKE_DRA_LABEL, None if nodes.doubt else ())
        prepared = None if label is None else label == ("true",)
        yield replace(pool, gpus=any_of([pool.gpus, *attached]), prepared=prepared)


def _gke_size(nodes: PoolReader) -> PoolBounds:
    autoscaling = nodes.get("autoscaling")
    in_total = dig(autoscaling, "totalMaxNodeCount") or dig(autoscaling, "totalMinNodeCount")
    ends = ("totalMin", "totalMax") if in_total else ("min", "max")
    minimum, maximum = (f"autoscaling.{end}NodeCount" for end in ends)
    initial = "initialNodeCount" if nodes.get("nodeCount") is None else "nodeCount"
    size = nodes.size(minimum, initial, maximum, autoscaled=bool(autoscaling))
    zones = first(nodes.get("nodeLocations"), nodes.resource.get("nodeLocations"))
    zonal = text(nodes.resource.get("location")).count("-") == 2
    times = len(zones) if isinstance(zones, list) and zones else 1 if zonal else ZONES_OF_A_REGION
    return size if in_total else replace(size, maximum=size.maximum and size.maximum * times)


def aks_pools(stack: StackIndex) -> Iterator[DraPool]:
    for nodes in (
        *standalone(stack, "kubernetesClusterId", AKS_POOL),
        *standalone(stack, "resourceName", f"{AKS_NATIVE}AgentPool"),
        *inline(stack, AKS_CLUSTER, "defaultNodePool"),
        *inline(stack, f"{AKS_NATIVE}ManagedCluster", "agentPoolProfiles"),
    ):
        nodes.machines = [nodes.get("vmSize")]
        nodes.label(nodes.get("nodeLabels"), "nodeLabels")
        nodes.taint(nodes.get("nodeTaints"))
        initial = "count" if nodes.resource.type.startswith("azure-native:") else "nodeCount"
        autoscaled = switch(first(nodes.get("autoScalingEnabled"), nodes.get("enableAutoScaling")))
        size = nodes.size("minCount", initial, "maxCount", autoscaled=autoscaled)
        if autoscaled is False and not size.initial:
            size = replace(size, maximum=None)
        name = first(nodes.get("agentPoolName"), nodes.get("name"))
        yield nodes.pool(name, "azure", size, "kubernetes.azure.com/agentpool", "agentpool")


def nebius_pools(stack: StackIndex) -> Iterator[DraPool]:
    for nodes in standalone(stack, "parentId", "nebius:index/mk8sV1NodeGroup:Mk8sV1NodeGroup"):
        nodes.machines = [nodes.get("template", "resources", "platform")]
        nodes.label(nodes.get("template", "metadata", "labels"))
        nodes.taint(nodes.get("template", "taints"))
        size = nodes.size(*NEBIUS_SIZES, autoscaled=bool(nodes.get("autoscaling")))
        pool = nodes.pool(nodes.get("name"), "nebius", size)
        has_dra = switch(nodes.get("template", "gpuSettings", "dra"))
        yield replace(pool, use=NEBIUS_USES.get(has_dra, pool.use))


def doks_pools(stack: StackIndex) -> Iterator[DraPool]:
    clusters = {cluster.urn: cluster for cluster in stack.all(DOKS_CLUSTER)}
    for nodes in (
        *standalone(stack, "clusterId", DOKS_POOL),
        *inline(stack, DOKS_CLUSTER, "nodePool"),
    ):
        droplet = text(nodes.get("size"))
        nodes.machines = [droplet]
        nodes.label(nodes.get("labels"))
        nodes.taint(nodes.get("taints"))
        # DigitalOcean raises a count of 0 to the minimum.
        initial = "minNodes" if count(nodes.get("nodeCount"), None) == 0 else "nodeCount"
        size = nodes.size("minNodes", initial, "maxNodes", 0, switch(nodes.get("autoScale")))
        pool = nodes.pool(nodes.get("name"), "digitalocean", size, DOKS_NAME_LABEL)
        use = pool.use or _doks_driver(clusters.get(nodes.cluster or ""), droplet)
        yield replace(pool, gpus=droplet.startswith("gpu-") if droplet else None, use=use)


def _doks_driver(cluster: Resource | None, droplet: str) -> DraUse | None:
    """The cluster's own DRA driver takes the place of its device plugin."""
    key = "amdGpuDraDriver" if droplet.startswith("gpu-mi") else "nvidiaGpuDraDriver"
    is_on = switch(cluster.get(key, "enabled")) if cluster else False
    if is_on is None:
        return DraUse("unknown", f"its cluster's {key} is not known until `up`")
    undo = f"set its cluster's {key}.enabled: false"
    return DraUse("sure", f"its cluster's {key} is enabled", undo) if is_on else None


def oke_pools(stack: StackIndex) -> Iterator[DraPool]:
    """They have no bounds of their own: the autoscaler is given `min:max:id` for each."""
    addons = stack.all(OKE_ADDON)  # Only the autoscaler's names a node pool.
    values = [text(v) for addon in addons for v in each(addon.get("configurations"), "value")]
    bounds = {
        id: (int(low), int(high))
        for low, high, id in re.findall(r"(\d+):(\d+):([\w.-]+)", " ".join(values))
    }
    scaled = {
        pool.urn for addon in addons for pool in stack.sources(addon, "configurations", OKE_POOL)
    }
    for nodes in standalone(stack, "clusterId", OKE_POOL):
        # Its autoscaler may be installed from elsewhere, so it is known to go as low as it starts.
        is_older = nodes.get("nodeConfigDetails") is None
        key = "quantityPerSubnet" if is_older else "nodeConfigDetails.size"
        size = replace(nodes.size(key, key, key), maximum=None)
        if found := bounds.get(text(nodes.resource.outputs.get("id"))):
            size = replace(size, minimum=found[0], maximum=found[1], minimum_key=OKE_MINIMUM)
        elif nodes.resource.urn in scaled and size.initial:
            size = replace(size, minimum_key=OKE_MINIMUM, minimum_pending=True)
        nodes.machines, labels = [nodes.get("nodeShape")], nodes.get("initialNodeLabels")
        if UNKNOWN in each(labels, "key"):
            nodes.label(UNKNOWN, "initialNodeLabels")
        nodes.label(by_key(labels))
        nodes.read_boot_script(nodes.get("nodeMetadata", "user_data"))
        nodes.read_boot_script(nodes.get("nodeMetadata", "kubelet-extra-args"))
        yield nodes.pool(nodes.get("name"), "oci", size, "name")
