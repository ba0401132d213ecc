from pulumi_aws import autoscaling, ec2, eks

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA, LABEL_TAG

MARK = {"key": f"{LABEL_TAG}nvidia.com/dra-kubelet-plugin", "value": "true", "propagate_at_launch": True}


def declare(fixed):
    n = int(fixed)
    network = eks.ClusterVpcConfigArgs(subnet_ids=["subnet"])
    cluster = eks.Cluster("cluster", version=version(fixed), role_arn="role", vpc_config=network)
    claiming_pod(cluster.endpoint)
    gpus, cpus = (ec2.LaunchTemplate(name, instance_type=name) for name in ("g6.xlarge", "c7i.large"))
    no_gpus = ec2.LaunchTemplateInstanceRequirementsArgs(
        memory_mib=ec2.LaunchTemplateInstanceRequirementsMemoryMibArgs(min=1),
        vcpu_count=ec2.LaunchTemplateInstanceRequirementsVcpuCountArgs(min=1),
        accelerator_count=ec2.LaunchTemplateInstanceRequirementsAcceleratorCountArgs(max=0),
    )
    any_cpus = ec2.LaunchTemplate("any-cpus", instance_requirements=no_gpus)

    def node_group(name, min_nodes=0, start=1, labels=DRA, **inputs):
        sizes = eks.NodeGroupScalingConfigArgs(min_size=min_nodes, desired_size=start, max_size=2)
        common = {"cluster_name": cluster.name, "node_role_arn": "role", "subnet_ids": ["subnet"]}
        eks.NodeGroup(f"group-{name}", node_group_name=name, scaling_config=sizes, labels=labels, **common, **inputs)

    node_group("at-zero", n, instance_types=["g6.xlarge"])
    node_group("starts-empty", 1, n, ami_type="AL2023_x86_64_NVIDIA")
    node_group("by-template", n, launch_template=eks.NodeGroupLaunchTemplateArgs(id=gpus.id, version="1"))
    node_group("cpu", launch_template=eks.NodeGroupLaunchTemplateArgs(id=cpus.id, version="1"))
    taint = eks.NodeGroupTaintArgs(key="team", value="web", effect="NO_SCHEDULE")
    node_group("tainted", labels=None, instance_types=["g6.xlarge"], taints=[taint])

    def group(name, min_nodes=0, template=None, marked=True, **inputs):
        tags = [autoscaling.GroupTagArgs(**MARK)] * marked
        launch = template and autoscaling.GroupLaunchTemplateArgs(id=template.id)
        return autoscaling.Group(name, min_size=min_nodes, max_size=2, tags=tags, launch_template=launch, **inputs)

    def mixed(template, *machines):
        specification = autoscaling.GroupMixedInstancesPolicyLaunchTemplateLaunchTemplateSpecificationArgs
        override = autoscaling.GroupMixedInstancesPolicyLaunchTemplateOverrideArgs
        return autoscaling.GroupMixedInstancesPolicyArgs(
            launch_template=autoscaling.GroupMixedInstancesPolicyLaunchTemplateArgs(
                launch_template_specification=specification(launch_template_id=template.id),
                overrides=[override(instance_type=machine) for machine in machines],
            )
        )

    group("asg", n, gpus)
    group("asg-starts-empty", 1, gpus, desired_capacity=n)
    group("asg-mixed", n, mixed_instances_policy=mixed(cpus, "p5.48xlarge"))
    tagged = group("asg-by-tag", n, gpus, marked=False)
    autoscaling.Tag("mark", autoscaling_group_name=tagged.name, tag=autoscaling.TagTagArgs(**MARK))
    group("asg-cpu", 0, cpus)
    group("asg-any-cpu", 0, any_cpus)
    group("asg-mixed-cpu", mixed_instances_policy=mixed(cpus))
    older = ec2.LaunchConfiguration("older", image_id="ami", instance_type="c7i.large")
    group("asg-older-cpu", launch_configuration=older.name)
