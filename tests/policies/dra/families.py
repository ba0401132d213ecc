"""A DRA pool of each family, in a stack that is blocked and, with `fixed`, in one that passes.

tests/cloud_sdks has the same stacks, written with each cloud's own SDK.
"""

from tests.policies.dra.stacks import CAPACITY, DRA, GKE_DRA, LABEL_TAG, kapsule, manifest, pool, release
from tests.policies.packs import UNKNOWN, Declared


def scaleway(fixed):
    cluster = kapsule()
    return [cluster, pool("scaleway", int(fixed), DRA, cluster)]


def node_group(name="eks", min_nodes=0, token="aws:eks/nodeGroup:NodeGroup", links=None, parent=None, **inputs):
    inputs = {
        **{"clusterName": UNKNOWN, "instanceTypes": ["g6.xlarge"], "labels": DRA},
        **{"scalingConfig": {"minSize": min_nodes, "desiredSize": 1, "maxSize": 4}},
        **inputs,
    }
    return Declared(token, name, {key: value for key, value in inputs.items() if value}, links or {}, parent)


def launch_template(name, machine="p5.48xlarge", **inputs):
    return Declared("aws:ec2/launchTemplate:LaunchTemplate", name, {"instanceType": machine, **inputs})


def scaling_group(name="asg", min_nodes=0, links=None, parent=None, labels=DRA, **inputs):
    tags = [{"key": LABEL_TAG + key, "value": value, "propagateAtLaunch": True} for key, value in labels.items()]
    inputs = {"minSize": min_nodes, "maxSize": 4, "tags": tags, **inputs}
    return Declared("aws:autoscaling/group:Group", name, inputs, links or {}, parent)


def eks(fixed):
    cluster = Declared("aws:eks/cluster:Cluster", "eks-cluster", {"version": "1.36"})
    return [cluster, node_group("eks", int(fixed), links={"clusterName": [cluster]})]


def eks_template(fixed):
    template = launch_template("eks-gpus")
    inputs = {"instanceTypes": None, "launchTemplate": {"id": UNKNOWN, "version": "1"}}
    return [template, node_group("eks-template", int(fixed), links={"launchTemplate": [template]}, **inputs)]


def eks_native(fixed):
    return [node_group("eks-native", int(fixed), "aws-native:eks:Nodegroup")]


def asg(fixed):
    template = launch_template("asg-gpus")
    return [template, scaling_group("asg", int(fixed), {"launchTemplate": [template]}, launchTemplate={"id": UNKNOWN})]


def asg_native(fixed):
    data = {"launchTemplateData": {"instanceType": "g6e.xlarge"}}
    template = Declared("aws-native:ec2:LaunchTemplate", "native-gpus", data)
    inputs = scaling_group().inputs | {"minSize": str(int(fixed)), "maxSize": "4"}
    inputs["launchTemplate"] = {"launchTemplateId": UNKNOWN, "version": "1"}
    links = {"launchTemplate": [template]}
    return [template, Declared("aws-native:autoscaling:AutoScalingGroup", "asg-native", inputs, links)]


def pulumi_eks(fixed):
    inputs = {"instanceType": "g6.xlarge", "minSize": int(fixed), "maxSize": 4, "labels": DRA}
    component = Declared("eks:index:NodeGroupV2", "pulumi-eks", inputs)
    child = scaling_group("pulumi-eks", int(fixed), parent=component, labels={}, launchTemplate={"name": "gpus"})
    return [component, child]


def gke_inputs(labels, min_nodes=0, machine="g2-standard-8", **config):
    autoscaling = {"minNodeCount": min_nodes, "maxNodeCount": 4}
    return {"autoscaling": autoscaling, "nodeConfig": {"machineType": machine, "labels": labels, **config}}


def gke_pool(labels, name="gke", links=None, **options):
    inputs = {"cluster": UNKNOWN, **gke_inputs(labels, **options)}
    return Declared("gcp:container/nodePool:NodePool", name, inputs, links or {})


def gke(fixed):
    cluster = Declared("gcp:container/cluster:Cluster", "gke-cluster", {"minMasterVersion": "1.36.1-gke.100"})
    return [cluster, gke_pool(DRA | GKE_DRA if fixed else DRA, links={"cluster": [cluster]})]


def gke_inline(fixed):
    pools = [
        {"name": "system", **gke_inputs({}, machine="e2-standard-4")},
        {"name": "gke-inline", **gke_inputs(GKE_DRA if fixed else DRA)},
    ]
    return [Declared("gcp:container/cluster:Cluster", "gke-all-in-one", {"nodePools": pools})]


def aks_inputs(fixed, switch):
    return {"vmSize": "Standard_NC24ads_A100_v4", switch: True, "minCount": int(fixed), "nodeLabels": DRA}


def aks(fixed):
    cluster = Declared("azure:containerservice/kubernetesCluster:KubernetesCluster", "aks-cluster", {})
    inputs = {"kubernetesClusterId": UNKNOWN, "maxCount": 4, **aks_inputs(fixed, "autoScalingEnabled")}
    token = "azure:containerservice/kubernetesClusterNodePool:KubernetesClusterNodePool"
    return [cluster, Declared(token, "aks", inputs, {"kubernetesClusterId": [cluster]})]


def aks_native(fixed):
    inputs = {"resourceName": UNKNOWN, "maxCount": 4, "count": 1, **aks_inputs(fixed, "enableAutoScaling")}
    return [Declared("azure-native:containerservice:AgentPool", "aks-native", inputs)]


def aks_inline(fixed):
    pools = [{"name": "aks-inline", "maxCount": 4, **aks_inputs(fixed, "enableAutoScaling")}]
    return [Declared("azure-native:containerservice:ManagedCluster", "aks-all-in-one", {"agentPoolProfiles": pools})]


def nebius(fixed):
    """Waking is unconfirmed on Nebius, so this one is warned of and not blocked."""
    template = {"resources": {"platform": "gpu-h100-sxm"}, "gpuSettings": {"dra": True}}
    inputs = {
        "parentId": UNKNOWN,
        "template": template,
        "autoscaling": {"minNodeCount": int(fixed), "maxNodeCount": 4},
    }
    return [Declared("nebius:index/mk8sV1NodeGroup:Mk8sV1NodeGroup", "nebius", inputs)]


def droplets(min_nodes=0, **inputs):
    return {"size": "gpu-h100x1-80gb", "autoScale": True, "minNodes": min_nodes, "maxNodes": 2, "labels": DRA} | inputs


def doks_cluster(name, **inputs):
    return Declared("digitalocean:index/kubernetesCluster:KubernetesCluster", name, inputs)


def doks_pool(name="doks", links=None, **inputs):
    token = "digitalocean:index/kubernetesNodePool:KubernetesNodePool"
    return Declared(token, name, {"clusterId": UNKNOWN, **droplets(**inputs)}, links or {})


def doks(fixed):
    return [doks_pool(min_nodes=int(fixed))]


def doks_inline(fixed):
    return [doks_cluster("doks-all-in-one", version="1.36.1-do.0", nodePool=droplets(int(fixed), name="doks-inline"))]


def doks_driver(fixed):
    cluster = doks_cluster("doks-cluster", nvidiaGpuDraDriver={"enabled": not fixed})
    return [cluster, doks_pool("doks-driver", {"clusterId": [cluster]}, labels={})]


def oke_pool(name="oke", size=0, shape="VM.GPU.A10.1", **options):
    labels = [{"key": key, "value": value} for key, value in DRA.items()]
    inputs = {"nodeShape": shape, "nodeConfigDetails": {"size": size}, "initialNodeLabels": labels}
    return Declared("oci:ContainerEngine/nodePool:NodePool", name, inputs, **options)


def oke_addon(nodes, pool):
    inputs = {"addonName": "ClusterAutoscaler", "configurations": [{"key": "nodes", "value": nodes}]}
    return Declared("oci:ContainerEngine/addon:Addon", "autoscaler", inputs, {"configurations": [pool]})


def oke(fixed):
    return [oke_pool(size=int(fixed))]


def oke_scaled(fixed):
    scaled = oke_pool("oke-scaled", 1, outputs={"id": "ocid1.nodepool.gpu"})
    return [scaled, oke_addon(f"0:9:ocid1.nodepool.cpu, {int(fixed)}:2:ocid1.nodepool.gpu", scaled)]


def machine_annotations(**capacity):
    limits = {
        f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size": n for end, n in (("min", "0"), ("max", "4"))
    }
    return limits | {CAPACITY + key.replace("_", "-"): value for key, value in capacity.items()}


def machine_deployment(spec=None, **capacity):
    token = "cluster.x-k8s.io/v1beta2:MachineDeployment"
    return manifest(token, "cluster-api", spec or {"clusterName": "work"}, annotations=machine_annotations(**capacity))


def cluster_api(fixed):
    autoscaler = release("cluster-autoscaler", {"image": {"tag": "v1.34.2"}}, "9.52.0")
    return [autoscaler, machine_deployment(dra_driver="gpu.nvidia.com", **({"gpu_count": "2"} if fixed else {}))]


def node_pool(labels=DRA, node_class="EC2NodeClass", requirement=("instance-family", "In", "g6"), **spec):
    key, operator, *values = requirement
    requirements = [{"key": f"karpenter.k8s.aws/{key}", "operator": operator, "values": values}]
    template = {
        "metadata": {"labels": labels},
        "spec": {"requirements": requirements, "nodeClassRef": {"kind": node_class}},
    }
    return manifest("karpenter.sh/v1:NodePool", "karpenter", {"template": template, **spec})


def karpenter_release(version="1.15.0", **settings):
    return release("oci://public.ecr.aws/karpenter/karpenter", {"settings": settings}, version)


def karpenter(fixed):
    return [karpenter_release(enableDRA=fixed), node_pool()]


def inference_class(*devices):
    spec = {"provisioning": {"eks": {"instanceType": "g6.xlarge"}}, "devices": list(devices)}
    return manifest("modelplane.ai/v1alpha1:InferenceClass", "l4", spec)


def inference_cluster(source="EKS", **sizes):
    spec = {"cluster": {"source": source}, "nodePools": [{"name": "modelplane", "className": "l4", **sizes}]}
    return manifest("modelplane.ai/v1alpha1:InferenceCluster", "inference", spec)


def modelplane(fixed):
    sizes = {"minNodeCount": 1} if fixed else {}
    return [inference_class({"driver": "gpu.nvidia.com", "claim": "DRA"}), inference_cluster(maxNodeCount=4, **sizes)]


def _by_pool(*families):
    return {family.__name__.replace("_", "-"): family for family in families}


# By the name of the pool that is blocked, and by whether that takes one resource or the whole stack.
ALONE = _by_pool(scaleway, eks, eks_native, gke, gke_inline, aks, aks_native, aks_inline, cluster_api)
ALONE |= _by_pool(doks, doks_inline, oke)
TOGETHER = _by_pool(eks_template, asg, asg_native, pulumi_eks, karpenter, modelplane, doks_driver)
FAMILIES = ALONE | TOGETHER | _by_pool(nebius)
