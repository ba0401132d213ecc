"""Pools that are Kubernetes objects: those of Cluster API, Karpenter and Modelplane."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capacity.manifests.claims import names_a_gpu
from capacity.values import UNKNOWN, count, dig, first, items, text
from policies.adapters.dra.pool_reader import (
    INSTANCE_TYPE,
    PoolReader,
    have_gpus,
    inline,
    label_value,
)
from policies.adapters.resource import Resource
from policies.adapters.stack_index import StackIndex, object_name
from policies.model.dra.plan import DraPool, DraUse, PoolBounds
from policies.settings.dra import Autoscaler

MACHINE_KINDS = ("MachineDeployment", "MachineSet", "MachinePool")
MACHINE_TEMPLATES = [
    f"infrastructure.cluster.x-k8s.io/{cloud}MachineTemplate" for cloud in ("AWS", "Azure", "GCP")
]
MINIMUM = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
MAXIMUM = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"

BY_NODE_CLASS: dict[str, Autoscaler] = {
    "": "karpenter",
    "EC2NodeClass": "karpenter",
    "NodeClass": "eks-auto-mode",
}
GPU_CATEGORIES = {"instance-category": {"g", "gr", "p"}, "sku-family": {"N"}}

INFERENCE_CLASS = "modelplane.ai/InferenceClass"
BY_MODELPLANE_SOURCE: dict[str, Autoscaler] = {
    "EKS": "aws",
    "AKS": "azure",
    "GKE": "gke",
    "Nebius": "nebius",
}
ZERO_IF_UNSET = ("EKS", "AKS", "GKE", "")
MACHINE_KEYS = ("instanceType", "machineType", "vmSize", "platform", "plan")


def cluster_api_pools(stack: StackIndex) -> Iterator[DraPool]:
    """cluster-autoscaler learns all that it knows of an empty pool from annotations."""
    templates = {object_name(template): template for template in stack.all(*MACHINE_TEMPLATES)}
    for resource in stack.all(*(f"cluster.x-k8s.io/{kind}" for kind in MACHINE_KINDS)):
        named = templates.get(
            text(resource.get("spec", "template", "spec", "infrastructureRef", "name"))
        )
        template = first(named, *stack.sources(resource, "spec", *MACHINE_TEMPLATES))
        machine = template and template.get("spec", "template", "spec")
        nodes = PoolReader(resource, resource.inputs)
        nodes.machines = [first(dig(machine, "instanceType"), dig(machine, "vmSize"))]
        yield _cluster_api_pool(nodes, nodes.get("metadata", "name"), nodes.get("spec", "replicas"))
    for kind in ("machineDeployments", "machinePools"):
        for nodes in inline(stack, "cluster.x-k8s.io/Cluster", "spec", "topology", "workers", kind):
            nodes.cluster = None  # No provider's kubeconfig can be traced to such a cluster.
            yield _cluster_api_pool(nodes, nodes.get("name"), nodes.get("replicas"))


def _cluster_api_pool(nodes: PoolReader, name: Any, replicas: Any) -> DraPool:
    annotations = nodes.get("metadata", "annotations")
    min_nodes, max_nodes = dig(annotations, MINIMUM), dig(annotations, MAXIMUM)
    driver = dig(annotations, f"{CAPACITY}dra-driver")
    gpus = count(dig(annotations, f"{CAPACITY}gpu-count"), 0)
    autoscaled = min_nodes is not None and max_nodes is not None
    start = count(replicas, count(min_nodes, 1))
    size = PoolBounds(
        count(min_nodes, 0),
        start,
        count(max_nodes, None) if autoscaled else start,
        MINIMUM,
        "" if replicas is None else "spec.replicas",
        autoscaled,
        initial_ignored=not {"spec", "spec.replicas"}.isdisjoint(nodes.resource.ignored),
    )
    nodes.complete = False
    nodes.label_from_text(dig(annotations, f"{CAPACITY}labels"), "annotations")
    nodes.taint(text(dig(annotations, f"{CAPACITY}taints")).split(","))
    pool = nodes.pool(name, "clusterapi", size)
    if driver is UNKNOWN:
        doubt = DraUse("unknown", "its dra-driver annotation is not known until `up`")
        return replace(pool, gpus=bool(gpus) or pool.gpus, use=pool.use or doubt, prepared=None)
    annotation = f"the annotation {CAPACITY}dra-driver"
    return replace(
        pool,
        gpus=bool(driver or gpus) or pool.gpus,
        use=DraUse("sure", f"it has {annotation}", f"remove {annotation}") if driver else pool.use,
        prepared=bool(driver) and (None if gpus is None else gpus > 0),
    )


def karpenter_pools(stack: StackIndex) -> Iterator[DraPool]:
    for resource in stack.all("karpenter.sh/NodePool"):
        template = resource.get("spec", "template")
        requirements = items(dig(template, "spec", "requirements"))
        nodes = PoolReader(resource, resource.inputs, stack.cluster_of_object(resource))
        # Karpenter gives a node any label that a pod asks for, if the requirements allow it.
        for requirement in requirements:
            values = items(dig(requirement, "values"))
            if dig(requirement, "operator") == "In" and UNKNOWN not in values:
                nodes.labels[text(dig(requirement, "key"))] = tuple(map(label_value, values))
            elif dig(requirement, "operator") in ("In", "Exists"):
                nodes.labels[text(dig(requirement, "key"))] = None
        nodes.machines = nodes.labels.get(INSTANCE_TYPE) or ()
        nodes.label(dig(template, "metadata", "labels"))
        nodes.taint(dig(template, "spec", "taints"))
        replicas = resource.get("spec", "replicas")
        max_nodes = count(resource.get("spec", "limits", "nodes"), count(replicas, None))
        autoscaled = None if resource.get("spec") is UNKNOWN else replicas is None
        size = PoolBounds(
            0, 0, max_nodes, "spec.replicas", autoscaled=autoscaled, minimum_unset=True
        )
        autoscaler = BY_NODE_CLASS.get(
            text(dig(template, "spec", "nodeClassRef", "kind")), "karpenter-other"
        )
        pool = nodes.pool(nodes.get("metadata", "name"), autoscaler, size, "karpenter.sh/nodepool")
        answers = {pool.gpus, *map(_allows_gpus, requirements)}
        tainted = any(taint.key == "nvidia.com/gpu" for taint in pool.taints)
        gpus = False if False in answers else True if True in answers or tainted else None
        yield replace(pool, gpus=gpus)


def _allows_gpus(requirement: Any) -> bool | None:
    """True if it asks for GPU types, False if it rules them all out, and None if it says neither."""
    key, operator = text(dig(requirement, "key")).rpartition("/")[2], dig(requirement, "operator")
    if UNKNOWN in items(dig(requirement, "values")):
        return None
    values = set(map(label_value, items(dig(requirement, "values"))))
    if key.startswith(("instance-gpu-", "sku-gpu-")):
        if operator == "DoesNotExist" or (operator, values) in (("In", {"0"}), ("Lt", {"1"})):
            return False
        return operator in ("In", "Exists", "Gt", "Gte") or None
    if operator == "NotIn" and key in GPU_CATEGORIES:
        return False if GPU_CATEGORIES[key] - {"gr"} <= values else None
    if operator != "In":
        return None
    if key in GPU_CATEGORIES:
        return bool(GPU_CATEGORIES[key] & values)
    return (
        have_gpus([f"{value}." for value in values])
        if key in ("instance-family", "sku-name")
        else None
    )


def modelplane_pools(stack: StackIndex) -> Iterator[DraPool]:
    """Each names an InferenceClass, which has its machine and devices.

    Modelplane gives GKE pools their DRA label itself.
    """
    classes = {object_name(resource): resource for resource in stack.all(INFERENCE_CLASS)}
    for nodes in inline(stack, "modelplane.ai/InferenceCluster", "spec", "nodePools"):
        cloud, name = nodes.resource.get("spec", "cluster", "source"), nodes.get("className")
        # Modelplane does not scale the pools of a cluster that it did not create.
        if cloud == "Existing":
            continue
        named = [classes[name]] if text(name) in classes else []
        found = stack.sources(nodes.resource, "spec", INFERENCE_CLASS) if name is UNKNOWN else named
        pool = _modelplane_pool(nodes, text(cloud), found)
        doubt = DraUse("unknown", "its cluster's source is not known until `up`")
        yield replace(pool, use=doubt) if cloud is UNKNOWN else pool


def _modelplane_pool(nodes: PoolReader, cloud: str, classes: list[Resource]) -> DraPool:
    start = count(nodes.get("nodeCount"), 1)
    unset = 0 if cloud in ZERO_IF_UNSET else int(start != 0)
    size = nodes.size("minNodeCount", "nodeCount", "maxNodeCount", unset)
    size = replace(size, initial=start, autoscaled=nodes.get("maxNodeCount") is not None)
    nodes.machines = [
        first(*(one.get("spec", "provisioning", cloud.lower(), key) for key in MACHINE_KEYS))
        for one in classes
    ]
    pool = nodes.pool(nodes.get("name"), BY_MODELPLANE_SOURCE.get(cloud, "other"), size)
    answers = set(map(_claims_gpus, classes))
    if answers == {True}:
        return replace(
            pool, gpus=True, use=DraUse("sure", "its InferenceClass claims GPUs through DRA")
        )
    if answers == {False}:
        return replace(pool, gpus=False)
    return replace(pool, use=DraUse("unknown", "the stack does not show its InferenceClass"))


def _claims_gpus(inference_class: Resource) -> bool | None:
    devices = [
        (dig(one, "claim"), dig(one, "driver"))
        for one in items(inference_class.get("spec", "devices"))
    ]
    drivers = [driver for claim, driver in devices if claim in (None, "DRA")]
    if any(driver is None or names_a_gpu(text(driver)) for driver in drivers):
        return True
    return None if any(UNKNOWN in device for device in devices) else False
