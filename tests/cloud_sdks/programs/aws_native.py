from pulumi_aws_native import autoscaling, ec2, eks

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA, LABEL_TAG


def declare(fixed):
    n = int(fixed)
    network = eks.ClusterResourcesVpcConfigArgs(subnet_ids=["subnet"])
    cluster = eks.Cluster("cluster", version=version(fixed), role_arn="role", resources_vpc_config=network)
    claiming_pod(cluster.endpoint)
    gpus, cpus = (
        ec2.LaunchTemplate(name, launch_template_data=ec2.LaunchTemplateDataArgs(instance_type=name))
        for name in ("g6.xlarge", "c7i.large")
    )

    def node_group(name, min_nodes=0, start=1, labels=DRA, **inputs):
        sizes = eks.NodegroupScalingConfigArgs(min_size=min_nodes, desired_size=start, max_size=2)
        common = {"cluster_name": cluster.id, "node_role": "role", "subnets": ["subnet"]}
        eks.Nodegroup(f"group-{name}", nodegroup_name=name, scaling_config=sizes, labels=labels, **common, **inputs)

    node_group("at-zero", n, instance_types=["g6.xlarge"])
    node_group("starts-empty", 1, n, ami_type="AL2023_x86_64_NVIDIA")
    node_group("by-template", n, launch_template=eks.NodegroupLaunchTemplateSpecificationArgs(id=gpus.id))
    node_group("cpu", launch_template=eks.NodegroupLaunchTemplateSpecificationArgs(id=cpus.id))
    taint = eks.NodegroupTaintArgs(key="team", value="web", effect="NO_SCHEDULE")
    node_group("tainted", labels=None, instance_types=["g6.xlarge"], taints=[taint])

    def launch(template):
        return autoscaling.AutoScalingGroupLaunchTemplateSpecificationArgs(launch_template_id=template.id, version="1")

    def mixed(template, *machines):
        overrides = [autoscaling.AutoScalingGroupLaunchTemplateOverridesArgs(instance_type=one) for one in machines]
        return autoscaling.AutoScalingGroupMixedInstancesPolicyArgs(
            launch_template=autoscaling.AutoScalingGroupLaunchTemplateArgs(
                launch_template_specification=launch(template), overrides=overrides
            )
        )

    def group(name, min_nodes=0, **inputs):
        tags = [
            autoscaling.AutoScalingGroupTagPropertyArgs(key=LABEL_TAG + key, value=value, propagate_at_launch=True)
            for key, value in DRA.items()
        ]
        autoscaling.AutoScalingGroup(
            f"group-{name}", auto_scaling_group_name=name, min_size=str(min_nodes), max_size="2", tags=tags, **inputs
        )

    group("asg", n, launch_template=launch(gpus))
    group("asg-starts-empty", 1, launch_template=launch(gpus), desired_capacity=str(n))
    group("asg-mixed", n, mixed_instances_policy=mixed(cpus, "p5.48xlarge"))
    group("asg-cpu", launch_template=launch(cpus))
    group("asg-mixed-cpu", mixed_instances_policy=mixed(cpus))
