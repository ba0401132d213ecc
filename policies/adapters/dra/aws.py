"""EKS node groups and Auto Scaling groups, of the aws and aws-native providers and of pulumi-eks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capacity.values import UNKNOWN, any_of, count, dig, each, entries, first, items, text
from policies.adapters.dra.pool_reader import PoolReader, by_key, have_gpus, standalone
from policies.adapters.resource import Resource
from policies.adapters.stack_index import StackIndex
from policies.model.dra.plan import DraPool

NODE_GROUPS = ("aws:eks/nodeGroup:NodeGroup", "aws-native:eks:Nodegroup")
SCALING_GROUPS = ("aws:autoscaling/group:Group", "aws-native:autoscaling:AutoScalingGroup")
TEMPLATES = (
    "aws:ec2/launchTemplate:LaunchTemplate",
    "aws-native:ec2:LaunchTemplate",
    "aws:ec2/launchConfiguration:LaunchConfiguration",
)
NAME_LABEL = "eks.amazonaws.com/nodegroup"
NODE_TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"
NODE_GROUP_SIZES = ("scalingConfig.minSize", "scalingConfig.desiredSize", "scalingConfig.maxSize")
SCALING_GROUP_SIZES = ("minSize", "desiredCapacity", "maxSize")
DEFAULT_TYPE = "t3.medium"

MANAGED = "eks:index:ManagedNodeGroup"


def aws_pools(stack: StackIndex) -> list[DraPool]:
    """A component of pulumi-eks and the group that it creates are one pool."""
    pools = list(_groups(stack))
    # Alone, a component cannot tell whether its child is about to be reported too.
    components = {pool.urn: pool for pool in _components(stack)} if stack.whole else {}
    if not components:
        return pools
    by_urn = {pool.urn: pool for pool in pools}
    merged, parents = {}, set()
    for group in stack.all(*NODE_GROUPS, *SCALING_GROUPS):
        parent = stack.parent(group)
        # A node group that a program puts under a cluster is not that cluster's default group.
        if (
            parent
            and parent.urn in components
            and (parent.type == MANAGED) == (group.type in NODE_GROUPS)
        ):
            merged[by_urn[group.urn]] = _merged(by_urn[group.urn], components[parent.urn])
            parents.add(parent.urn)
    return [
        *(merged.get(pool, pool) for pool in pools),
        *(one for urn, one in components.items() if urn not in parents),
    ]


def _groups(stack: StackIndex) -> Iterator[DraPool]:
    tags: dict[str, list[Any]] = defaultdict(list)
    for tag in stack.all("aws:autoscaling/tag:Tag"):
        named = stack.named(tag.get("autoscalingGroupName"), *SCALING_GROUPS)
        sources = stack.sources(tag, "autoscalingGroupName", *SCALING_GROUPS, *NODE_GROUPS)
        for group in [named] if named else sources:
            tags[group.urn].append(tag.get("tag"))
    for nodes in standalone(stack, "clusterName", *NODE_GROUPS):
        _read_tags(nodes, by_key(tags[nodes.resource.urn]))
        yield _node_group(stack, nodes)
    for resource in stack.all(*SCALING_GROUPS):
        yield _scaling_group(stack, resource, tags[resource.urn])


def _node_group(stack: StackIndex, nodes: PoolReader, unset: int = 0) -> DraPool:
    reference = nodes.get("launchTemplate")
    template = _template(stack, nodes.resource, "launchTemplate", reference)
    gpu_image = bool(re.search("GPU|NVIDIA", text(nodes.get("amiType"))))
    default = [DEFAULT_TYPE] if reference is None and not gpu_image else []
    nodes.machines = (
        items(nodes.get("instanceTypes")) or _given([template], "instanceType") or default
    )
    # Labels are the usual place, so tags that are unknown raise no doubt.
    _read_tags(nodes, entries(nodes.get("tags")))
    nodes.read_boot_script(template.get("userData"))
    nodes.label(nodes.get("labels"))
    nodes.taint(nodes.get("taints"))
    name = first(nodes.get("nodeGroupName"), nodes.get("nodegroupName"))
    pool = nodes.pool(name, "aws", nodes.size(*NODE_GROUP_SIZES, unset), NAME_LABEL)
    asks_for_gpus = _asks_for_gpus(template.get("instanceRequirements"))
    return replace(pool, gpus=first(pool.gpus, gpu_image or None, asks_for_gpus))


def _read_tags(nodes: PoolReader, tags: dict[str, Any]) -> None:
    """The tags that tell cluster-autoscaler what a node will carry."""
    for key, value in tags.items():
        kind, _, name = key.removeprefix(NODE_TEMPLATE).partition("/")
        if key.startswith(NODE_TEMPLATE) and kind == "label":
            nodes.label({name: value})
        elif key.startswith(NODE_TEMPLATE) and kind == "taint":
            nodes.taint([f"{name}={text(value)}"])


def _scaling_group(stack: StackIndex, resource: Resource, more_tags: list[Any]) -> DraPool:
    mixed = resource.get("mixedInstancesPolicy", "launchTemplate")
    references = {
        "mixedInstancesPolicy": dig(mixed, "launchTemplateSpecification"),
        "launchTemplate": resource.get("launchTemplate"),
        "launchConfiguration": {"name": resource.get("launchConfiguration")},
    }
    templates = (_template(stack, resource, *reference) for reference in references.items())
    template = next(filter(None, templates), {})
    choices = dig(mixed, "overrides")
    if not _given(choices, "instanceType") and not _given(choices, "instanceRequirements"):
        choices = [template]
    machines, demands = _given(choices, "instanceType"), _given(choices, "instanceRequirements")
    # Its labels are set by a boot script, which the tags need not repeat.
    nodes = PoolReader(resource, resource.inputs, machines=machines, complete=False)
    nodes.note_unknown_tags(resource.get("tags"))
    nodes.read_boot_script(template.get("userData"))
    _read_tags(nodes, by_key(resource.get("tags")) | by_key(more_tags))
    name = first(resource.get("name"), resource.get("autoScalingGroupName"))
    pool = nodes.pool(name, "aws", nodes.size(*SCALING_GROUP_SIZES))
    if demands and not machines:
        return replace(pool, gpus=any_of(map(_asks_for_gpus, demands)))
    return pool


def _template(stack: StackIndex, resource: Resource, key: str, reference: Any) -> dict[str, Any]:
    """The launch template's own settings, or nothing if it is declared elsewhere."""
    names = (
        dig(reference, name) for name in ("id", "name", "launchTemplateId", "launchTemplateName")
    )
    found = [
        *filter(None, (stack.named(name, *TEMPLATES) for name in names)),
        *stack.sources(resource, key, *TEMPLATES),
    ]
    return entries(first(found[0].get("launchTemplateData"), found[0].inputs)) if found else {}


def _given(choices: Any, key: str) -> list[Any]:
    return list(filter(None, each(choices, key)))


def _asks_for_gpus(requirements: Any) -> bool | None:
    fewest, most = (
        count(dig(requirements, "acceleratorCount", end), None) for end in ("min", "max")
    )
    kinds = items(dig(requirements, "acceleratorTypes"))
    may_be_gpu = any(kind is UNKNOWN or kind == "gpu" for kind in kinds)
    if most == 0 or (kinds and not may_be_gpu):
        return False
    if "gpu" in kinds or fewest:
        return True
    patterns = [text(pattern) for pattern in items(dig(requirements, "allowedInstanceTypes"))]
    # A pattern that stops before the family's digit, such as `g*`, settles nothing.
    return have_gpus(
        [f"{pattern}." if re.match(r"[a-z]+\d", pattern) else None for pattern in patterns]
    )


def _components(stack: StackIndex) -> Iterator[DraPool]:
    """Older releases of pulumi-eks register a component without its inputs."""
    for nodes in standalone(stack, "cluster", MANAGED):
        if nodes.source:
            pool = _node_group(stack, nodes, unset=1)
            guessed = nodes.get("gpu") is True and not nodes.get("instanceTypes")
            yield replace(pool, gpus=guessed or pool.gpus)
    for nodes in standalone(stack, "cluster", "eks:index:NodeGroupV2", "eks:index:NodeGroup"):
        if nodes.source:
            yield _self_managed(nodes)
    for cluster in stack.all("eks:index:Cluster"):
        has_none = cluster.get("skipDefaultNodeGroup") or cluster.get("fargate")
        if cluster.inputs and not has_none and not cluster.get("autoMode", "enabled"):
            options = first(cluster.get("nodeGroupOptions"), cluster.inputs)
            yield _self_managed(PoolReader(cluster, options, cluster.urn))


def _self_managed(nodes: PoolReader) -> DraPool:
    gpu = nodes.get("gpu") is True
    nodes.machines = [first(nodes.get("instanceType"), None if gpu else DEFAULT_TYPE)]
    _read_tags(nodes, entries(nodes.get("autoScalingGroupTags")))
    nodes.label(nodes.get("labels"))
    nodes.taint([{**entries(one), "key": key} for key, one in entries(nodes.get("taints")).items()])
    pool = nodes.pool(None, "aws", nodes.size(*SCALING_GROUP_SIZES, unset=1))
    return replace(pool, gpus=first(pool.gpus, gpu or None))


def _merged(child: DraPool, component: DraPool) -> DraPool:
    """The child has the real name and sizes.

    The component has the labels that the child hides in a boot script.
    """
    uses = sorted(filter(None, [child.use, component.use]), key=lambda use: use.certainty != "sure")
    return replace(
        child,
        alias=component.alias,
        cluster=child.cluster or component.cluster,
        gpus=first(child.gpus, component.gpus),
        has_machine_type=child.has_machine_type or component.has_machine_type,
        labels={**component.labels, **child.labels},
        labels_complete=component.labels_complete,
        taints=tuple(dict.fromkeys(child.taints + component.taints)),
        use=first(*uses),
    )
