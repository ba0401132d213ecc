import pulumiverse_scaleway as scaleway
from pulumiverse_scaleway import kubernetes

from tests.cloud_sdks.programs.inside import claiming_pod, version
from tests.policies.dra.stacks import DRA


def declare(fixed):
    n = int(fixed)
    network = scaleway.network.PrivateNetwork("network")
    cluster = kubernetes.Cluster(
        "cluster",
        version=version(fixed),
        cni="cilium",
        delete_additional_resources=False,
        private_network_id=network.id,
    )
    claiming_pod(cluster.id)

    def pool(name, kind=kubernetes.Pool, **inputs):
        inputs = {"node_type": "L4-1-24G", "size": 1, "min_size": 0, "labels": DRA, **inputs}
        kind(name, name=name, cluster_id=cluster.id, autoscaling=True, max_size=2, **inputs)

    pool("at-zero", min_size=n)
    pool("starts-empty", min_size=1, size=n)
    pool("by-tag", min_size=n, labels=None, tags=[f"noprefix={key}={value}" for key, value in DRA.items()])
    pool("older-token", scaleway.KubernetesNodePool, min_size=n)
    pool("cpu", node_type="PRO2-S")
    pool("tainted", labels=None, taints=[kubernetes.PoolTaintArgs(key="team", value="web", effect="NoSchedule")])
