"""What every stack runs inside its cluster."""

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core
from pulumi_kubernetes.resource import v1 as resource


def version(fixed):
    return "1.36.1" if fixed else "1.33.5"


def gpus(count=1):
    exactly = resource.ExactDeviceRequestArgs(device_class_name="gpu.nvidia.com", count=count)
    requests = [resource.DeviceRequestArgs(name="gpu", exactly=exactly)]
    return resource.ResourceClaimSpecArgs(devices=resource.DeviceClaimArgs(requests=requests))


def pod_spec(**claim):
    containers = [core.ContainerArgs(name="main", image="train")]
    return core.PodSpecArgs(containers=containers, resource_claims=[core.PodResourceClaimArgs(name="gpu", **claim)])


def claiming_pod(cluster):
    """It tolerates no taint. Returns the options of a resource in that cluster."""
    inside = pulumi.ResourceOptions(provider=k8s.Provider("inside", kubeconfig=cluster))
    template = resource.ResourceClaimTemplate(
        "gpu", spec=resource.ResourceClaimTemplateSpecArgs(spec=gpus()), opts=inside
    )
    core.Pod("train", spec=pod_spec(resource_claim_template_name=template.metadata.name), opts=inside)
    return inside
