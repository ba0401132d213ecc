from pulumi_azure import containerservice as aks

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA

POOL = {"vm_size": "Standard_NC24ads_A100_v4", "auto_scaling_enabled": True, "max_count": 2, "node_labels": DRA}


def declare(fixed):
    n = int(fixed)
    cluster = aks.KubernetesCluster(
        "cluster",
        resource_group_name="group",
        kubernetes_version=version(fixed),
        default_node_pool=aks.KubernetesClusterDefaultNodePoolArgs(name="inline", min_count=n, **POOL),
    )
    claiming_pod(cluster.kube_config_raw)

    def pool(name, **inputs):
        aks.KubernetesClusterNodePool(name, kubernetes_cluster_id=cluster.id, **POOL | {"min_count": 0} | inputs)

    pool("at-zero", min_count=n)
    pool("starts-empty", min_count=1, node_count=n)
    pool("cpu", vm_size="Standard_D4s_v5")
    pool("tainted", node_labels=None, node_taints=["team=web:NoSchedule"])
