import pulumi_digitalocean as do

from tests.cloud_sdks.programs.inside import claiming_pod, version


def declare(fixed):
    bounds = {"auto_scale": True, "min_nodes": int(fixed), "max_nodes": 2}
    cluster = do.KubernetesCluster(
        "cluster",
        region="tor1",
        version=f"{version(fixed)}-do.0",
        node_pool=do.KubernetesClusterNodePoolArgs(name="inline", size="gpu-l40sx1-48gb", **bounds),
        nvidia_gpu_dra_driver=do.KubernetesClusterNvidiaGpuDraDriverArgs(enabled=True),
    )
    claiming_pod(cluster.id)
    do.KubernetesNodePool("at-zero", cluster_id=cluster.id, size="gpu-h100x1-80gb", **bounds)
    do.KubernetesNodePool("cpu", cluster_id=cluster.id, size="s-4vcpu-8gb", **bounds | {"min_nodes": 0})
