from pulumi_azure_native import containerservice as aks

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA

POOL = {"vm_size": "Standard_NC24ads_A100_v4", "enable_auto_scaling": True, "max_count": 2, "node_labels": DRA}


def declare(fixed):
    n = int(fixed)
    cluster = aks.ManagedCluster(
        "cluster",
        resource_group_name="group",
        kubernetes_version=version(fixed),
        agent_pool_profiles=[aks.ManagedClusterAgentPoolProfileArgs(name="inline", min_count=n, **POOL)],
    )
    claiming_pod(cluster.fqdn)

    def pool(name, **inputs):
        place = {"resource_group_name": "group", "resource_name_": cluster.name}
        aks.AgentPool(f"pool-{name}", agent_pool_name=name, **place, **POOL | {"min_count": 0} | inputs)

    pool("at-zero", min_count=n)
    pool("starts-empty", min_count=1, count=n)
    pool("cpu", vm_size="Standard_D4s_v5")
    pool("tainted", node_labels=None, node_taints=["team=web:NoSchedule"])
