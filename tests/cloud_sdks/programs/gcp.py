from pulumi_gcp import container

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA, GKE_DRA


def declare(fixed):
    labels = DRA | GKE_DRA if fixed else DRA
    inline = container.ClusterNodePoolArgs(
        name="inline",
        autoscaling=container.ClusterNodePoolAutoscalingArgs(total_min_node_count=0, total_max_node_count=2),
        node_config=container.ClusterNodePoolNodeConfigArgs(machine_type="a3-highgpu-8g", labels=labels),
    )
    cluster = container.Cluster("cluster", min_master_version=f"{version(fixed)}-gke.100", node_pools=[inline])
    claiming_pod(cluster.endpoint)

    def pool(name, sizes=None, start=1, **config):
        container.NodePool(
            name,
            cluster=cluster.id,
            initial_node_count=start,
            autoscaling=container.NodePoolAutoscalingArgs(**sizes or {"min_node_count": 0, "max_node_count": 2}),
            node_config=container.NodePoolNodeConfigArgs(
                **{"machine_type": "g2-standard-8", "labels": labels} | config
            ),
        )

    pool("at-zero")
    pool("starts-empty", {"min_node_count": 1, "max_node_count": 2}, 0)
    t4 = container.NodePoolNodeConfigGuestAcceleratorArgs(type="nvidia-tesla-t4", count=1)
    pool("attached", machine_type="n1-standard-8", guest_accelerators=[t4])
    pool("always-on", {"min_node_count": 1, "max_node_count": 2}, labels=DRA)
    pool("always-on-in-total", {"total_min_node_count": 1, "total_max_node_count": 2}, labels=DRA)
    pool("cpu", machine_type="e2-standard-4", labels=DRA)
    taint = container.NodePoolNodeConfigTaintArgs(key="team", value="web", effect="NO_SCHEDULE")
    pool("tainted", labels=None, taints=[taint])
