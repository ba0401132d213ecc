import pulumi_aws as aws
import pulumi_eks as eks

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA


def declare(fixed):
    n = int(fixed)
    default = eks.ClusterNodeGroupOptionsArgs(instance_type="g6.xlarge", min_size=n, max_size=2, labels=DRA)
    cluster = eks.Cluster("cluster", version=version(fixed), node_group_options=default)
    claiming_pod(cluster.kubeconfig_json)

    def managed(name, min_nodes, machine):
        sizes = aws.eks.NodeGroupScalingConfigArgs(min_size=min_nodes, desired_size=1, max_size=2)
        eks.ManagedNodeGroup(name, cluster=cluster, instance_types=[machine], scaling_config=sizes, labels=DRA)

    managed("managed", n, "g6.xlarge")
    managed("cpu", 0, "c7i.large")
    eks.NodeGroupV2("v2", cluster=cluster, instance_type="g6.xlarge", min_size=n, labels=DRA)
    eks.NodeGroupV2("v2-starts-empty", cluster=cluster, gpu=True, desired_capacity=n, labels=DRA)
    eks.NodeGroup("v1", cluster=cluster, instance_type="g6.xlarge", min_size=n, labels=DRA)
    taints = {"team": eks.TaintArgs(value="web", effect="NoSchedule")}
    eks.NodeGroupV2("tainted", cluster=cluster, instance_type="g6.xlarge", min_size=0, taints=taints)
