import pulumi_nebius as nebius

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA


async def no_package():
    return None


def declare(fixed):
    # The SDK asks for a parameterized plugin, which the sandbox's Pulumi is too old for. Inputs are unchanged.
    nebius._utilities.get_package = no_package
    n = int(fixed)
    control_plane = nebius.Mk8sV1ClusterControlPlaneArgs(subnet_id="subnet", version=version(fixed))
    cluster = nebius.Mk8sV1Cluster("cluster", parent_id="project", control_plane=control_plane)
    claiming_pod(cluster.id)

    def group(name, min_nodes=0, platform="gpu-h100-sxm", **template):
        resources = nebius.Mk8sV1NodeGroupTemplateResourcesArgs(platform=platform)
        nebius.Mk8sV1NodeGroup(
            name,
            parent_id=cluster.id,
            autoscaling=nebius.Mk8sV1NodeGroupAutoscalingArgs(min_node_count=min_nodes, max_node_count=2),
            template=nebius.Mk8sV1NodeGroupTemplateArgs(resources=resources, **template),
        )

    labelled = nebius.Mk8sV1NodeGroupTemplateMetadataArgs(labels=DRA)
    group("at-zero", n, gpu_settings=nebius.Mk8sV1NodeGroupTemplateGpuSettingsArgs(dra=True))
    group("by-label", n, metadata=labelled)
    group("cpu", platform="cpu-d3", metadata=labelled)
    group("tainted", taints=[nebius.Mk8sV1NodeGroupTemplateTaintArgs(key="team", value="web", effect="NO_SCHEDULE")])
