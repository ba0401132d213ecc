"""EKS node groups and Auto Scaling groups, of the aws and aws-native providers and of pulumi-eks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capacity.values import UNKNOWN, any_of, count, dig, each, entries, first, items, text
from policies.adapters.dra.nodes import NodeTraits, have_gpus, size_of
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
DEFAULT_TYPE = "t3.medium"

MANAGED = "eks:index:ManagedNodeGroup"


def _groups(stack: StackIndex) -> Iterator[DraPool]:
    tags: dict[str, list[Any]] = defaultdict(list)
    for tag in stack.all("aws:autoscaling/tag:Tag"):
        named = stack.named(tag.get("autoscalingGroupName"), *SCALING_GROUPS)
        for group in (
            [named]
            if named
            else stack.sources(tag, "autoscalingGroupName", *SCALING_GROUPS, *NODE_GROUPS)
        ):
            tags[group.urn].append(tag.get("tag"))
    for resource in stack.all(*NODE_GROUPS):
        yield _node_group(stack, resource, tags[resource.urn])
    for resource in stack.all(*SCALING_GROUPS):
        yield _scaling_group(stack, resource, tags[resource.urn])


def _node_group(
    stack: StackIndex, resource: Resource, more_tags: list[Any], unset: int = 0
) -> DraPool:
    template = _template(stack, resource, "launchTemplate", resource.get("launchTemplate"))
    machines = items(resource.get("instanceTypes")) or _machines(template)
    gpu_image = bool(re.search("GPU|NVIDIA", text(resource.get("amiType"))))
    nodes = NodeTraits(
        machines or [DEFAULT_TYPE] * (resource.get("launchTemplate") is None and not gpu_image)
    )
    _read_tags(nodes, {text(dig(tag, "key")): dig(tag, "value") for tag in more_tags})
    # Labels are the usual place, so tags that are unknown raise no doubt.
    _read_tags(nodes, entries(resource.get("tags")))
    nodes.read_boot_script(template.get("userData"))
    nodes.label(resource.get("labels"))
    nodes.taint(resource.get("taints"))
    name = first(resource.get("nodeGroupName"), resource.get("nodegroupName"))
    pool = nodes.pool(
        resource,
        name,
        "aws",
        size_of(resource, resource.inputs, *NODE_GROUP_SIZES, unset),
        [NAME_LABEL],
    )
    gpus = first(
        pool.gpus, gpu_image or None, _asks_for_gpus(dig(template, "instanceRequirements"))
    )
    return replace(pool, gpus=gpus, cluster=stack.cluster_of_pool(resource, "clusterName"))


def _read_tags(nodes: NodeTraits, tags: dict[str, Any]) -> None:
    """The tags that tell cluster-autoscaler what a node will carry."""
    for key, value in tags.items():
        kind, _, name = key.removeprefix(NODE_TEMPLATE).partition("/")
        if key.startswith(NODE_TEMPLATE) and kind == "label":
            nodes.label({name: value})
        elif key.startswith(NODE_TEMPLATE) and kind == "taint":
            nodes.taint([f"{name}={text(value)}"])


def _scaling_group(stack: StackIndex, resource: Resource, more_tags: list[Any]) -> DraPool:
    mixed = resource.get("mixedInstancesPolicy", "launchTemplate")
    template = (
        _template(
            stack, resource, "mixedInstancesPolicy", dig(mixed, "launchTemplateSpecification")
        )
        or _template(stack, resource, "launchTemplate", resource.get("launchTemplate"))
        or _template(
            stack, resource, "launchConfiguration", {"name": resource.get("launchConfiguration")}
        )
    )
    overrides = dig(mixed, "overrides")
    demands = list(filter(None, each(overrides, "instanceRequirements")))
    machines = list(filter(None, each(overrides, "instanceType")))
    if not machines and not demands:
        machines, demands = (
            _machines(template),
            list(filter(None, [dig(template, "instanceRequirements")])),
        )
    # Its labels are set by a boot script, which the tags need not repeat.
    nodes = NodeTraits(machines, complete=False)
    nodes.note_unknown_tags(resource.get("tags"))
    nodes.read_boot_script(template.get("userData"))
    _read_tags(
        nodes,
        {
            text(dig(tag, "key")): dig(tag, "value")
            for tag in [*items(resource.get("tags")), *more_tags]
        },
    )
    name = first(resource.get("name"), resource.get("autoScalingGroupName"))
    pool = nodes.pool(
        resource,
        name,
        "aws",
        size_of(resource, resource.inputs, "minSize", "desiredCapacity", "maxSize"),
    )
    return (
        replace(pool, gpus=any_of(map(_asks_for_gpus, demands)))
        if demands and not machines
        else pool
    )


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


def _machines(template: dict[str, Any]) -> list[Any]:
    return list(filter(None, [template.get("instanceType")]))


def _asks_for_gpus(requirements: Any) -> bool | None:
    min_nodes, max_nodes = (
        count(dig(requirements, "acceleratorCount", end), None) for end in ("min", "max")
    )
    kinds = items(dig(requirements, "acceleratorTypes"))
    may_be_gpu = any(kind is UNKNOWN or kind == "gpu" for kind in kinds)
    if max_nodes == 0 or (kinds and not may_be_gpu):
        return False
    if "gpu" in kinds or min_nodes:
        return True
    patterns = [text(pattern) for pattern in items(dig(requirements, "allowedInstanceTypes"))]
    # A pattern that stops before the family's digit, such as `g*`, settles nothing.
    return have_gpus(
        [f"{pattern}." if re.match(r"[a-z]+\d", pattern) else None for pattern in patterns]
    )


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


def _components(stack: StackIndex) -> Iterator[DraPool]:
    """Older releases of pulumi-eks register a component without its inputs."""
    for resource in stack.all(MANAGED):
        if resource.inputs:
            pool = _node_group(stack, resource, [], unset=1)
            guessed = resource.get("gpu") is True and not resource.get("instanceTypes")
            yield replace(
                pool, gpus=guessed or pool.gpus, cluster=stack.cluster_of_pool(resource, "cluster")
            )
    for resource in stack.all("eks:index:NodeGroupV2", "eks:index:NodeGroup"):
        if resource.inputs:
            yield _self_managed(
                resource, resource.inputs, stack.cluster_of_pool(resource, "cluster")
            )
    for resource in stack.all("eks:index:Cluster"):
        switches = (
            resource.get("skipDefaultNodeGroup"),
            resource.get("fargate"),
            resource.get("autoMode", "enabled"),
        )
        if resource.inputs and not any(switches):
            yield _self_managed(
                resource, first(resource.get("nodeGroupOptions"), resource.inputs), resource.urn
            )


def _self_managed(resource: Resource, options: Any, cluster: str | None) -> DraPool:
    gpu = dig(options, "gpu") is True
    nodes = NodeTraits([first(dig(options, "instanceType"), None if gpu else DEFAULT_TYPE)])
    _read_tags(nodes, entries(dig(options, "autoScalingGroupTags")))
    nodes.label(dig(options, "labels"))
    nodes.taint(
        [{**entries(taint), "key": key} for key, taint in entries(dig(options, "taints")).items()]
    )
    pool = nodes.pool(
        resource,
        None,
        "aws",
        size_of(resource, options, "minSize", "desiredCapacity", "maxSize", 1),
    )
    return replace(pool, gpus=first(pool.gpus, gpu or None), cluster=cluster)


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
