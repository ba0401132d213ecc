"""Each adapter, by what `dra-scale-from-zero` makes of its pools."""

import base64

import pytest

from tests.policies.dra import families as f
from tests.policies.dra.stacks import DRA, GKE_DRA, LABEL_TAG, check, levels, manifest, pod, pool, release, template
from tests.policies.packs import UNKNOWN, Declared

RULE = "dra-scale-from-zero"


@pytest.mark.parametrize("name", f.ALONE | f.TOGETHER)
def test_a_dra_pool_that_cannot_wake_is_blocked_once(name):
    (found,) = check(*f.FAMILIES[name](fixed=False))
    assert (found.level, found.mandatory) == ("block", True)
    assert found.policy == (RULE if name in f.ALONE else f"{RULE}-stack")
    assert found.message.startswith(f"Pool {name} ")


@pytest.mark.parametrize("name", f.FAMILIES)
def test_the_fixed_stack_gets_no_finding(name):
    assert check(*f.FAMILIES[name](fixed=True)) == []


def test_nebius_is_unconfirmed():
    (found,) = check(*f.nebius(fixed=False))
    assert (found.level, found.mandatory) == ("warn", False)
    assert "template.gpuSettings.dra is true" in found.message
    assert "set autoscaling.minNodeCount: 1" in found.message


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"size": 1, "minSize": 0}, ["block"]),
        ({"size": 0, "minSize": 1}, ["block"]),
        ({"size": 0, "minSize": None}, ["block"]),
        ({"size": 2, "minSize": None}, []),
        ({"autoscaling": False}, []),
        ({"autoscaling": None}, []),
        ({"nodeType": "l40s_1_48g"}, ["block"]),
        ({"nodeType": "POP2-HC-32C-64G"}, []),
        ({"nodeType": "B400-1-300G"}, ["block"]),
        ({"nodeType": UNKNOWN}, ["block"]),
        ({"labels": {}}, []),
        ({"labels": {"nvidia.com/dra-kubelet-plugin": "false"}}, []),
        ({"labels": {}, "tags": ["noprefix=nvidia.com/dra-kubelet-plugin=true"]}, ["block"]),
        ({"labels": DRA | {"cluster": UNKNOWN}}, ["block"]),
        ({"labels": {"cluster": UNKNOWN}}, []),
        ({"labels": UNKNOWN}, ["unchecked"]),
        ({"labels": UNKNOWN, "nodeType": "DEV1-L"}, []),
        ({"labels": UNKNOWN, "size": 1, "minSize": 1}, []),
        ({"labels": {"nvidia.com/dra-kubelet-plugin": UNKNOWN}}, ["unchecked"]),
        ({"labels": {}, "tags": UNKNOWN}, ["unchecked"]),
        ({"labels": {}, "tags": ["team", UNKNOWN]}, ["warn"]),
        ({"size": 1, "minSize": UNKNOWN}, ["unchecked"]),
        ({"size": UNKNOWN, "minSize": 1}, ["unchecked"]),
        ({"size": UNKNOWN, "minSize": None}, ["unchecked"]),
        ({"size": UNKNOWN, "minSize": 0}, ["block"]),
        ({"autoscaling": UNKNOWN}, ["unchecked"]),
        ({"autoscaling": UNKNOWN, "size": 1, "minSize": 1}, []),
    ],
)
def test_scaleway(inputs, expected):
    assert levels(pool(**{"labels": DRA} | inputs), rule=RULE) == expected


def test_scaleways_older_token_is_read_too():
    older = Declared("scaleway:index/kubernetesNodePool:KubernetesNodePool", "gpu", pool(labels=DRA).inputs)
    assert levels(older) == ["block"]


def test_a_pool_that_our_own_program_imported_passes_at_a_minimum_of_one():
    class Imported(Declared):
        urn = "urn:pulumi:test::test::kapsule-pools:index:Pool$scaleway:kubernetes/pool:Pool::gpu"

    held = pool(labels=DRA, size=0, minSize=1)
    assert levels(Imported(held.type, held.name, held.inputs), rule=RULE) == []


def test_an_ignored_initial_size_does_not_block_the_cure():
    fixed = pool(labels=DRA, size=0, minSize=1)
    fixed.ignore_changes = ("size",)
    assert levels(fixed) == ["warn"]
    fixed.inputs["minSize"] = 0
    assert levels(fixed) == ["block"]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"instanceTypes": ["m7i.large"]}, []),
        ({"instanceTypes": ["m7g.large", "inf2.xlarge", "trn1.2xlarge"]}, []),
        ({"instanceTypes": ["m7i.large", "p6-b200.48xlarge"]}, ["block"]),
        ({"instanceTypes": ["gr6.4xlarge"]}, ["block"]),
        ({"instanceTypes": None}, []),
        ({"instanceTypes": None, "amiType": "AL2023_x86_64_NVIDIA"}, ["block"]),
        ({"labels": None}, []),
        ({"labels": None, "tags": {f"{LABEL_TAG}nvidia.com/dra-kubelet-plugin": "true"}}, ["block"]),
        ({"scalingConfig": {"minSize": 1, "desiredSize": 0, "maxSize": 2}}, ["block"]),
        ({"scalingConfig": UNKNOWN}, ["unchecked"]),
    ],
)
def test_eks_node_groups(inputs, expected):
    assert levels(f.node_group(**inputs)) == expected


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"machine": "c7i.large"}, []),
        ({"machine": "g5.xlarge"}, ["block"]),
        ({"machine": None, "instanceRequirements": {"acceleratorTypes": ["gpu"]}}, ["block"]),
        ({"machine": None, "instanceRequirements": {"acceleratorTypes": ["inference"]}}, []),
        ({"machine": None, "instanceRequirements": {"acceleratorCount": {"min": 1}}}, ["block"]),
        ({"machine": None, "instanceRequirements": {"acceleratorCount": {"max": 0}}}, []),
        ({"machine": None, "instanceRequirements": {"allowedInstanceTypes": ["g6.*"]}}, ["block"]),
        ({"machine": None, "instanceRequirements": {"allowedInstanceTypes": ["m7i*", "c7i.*"]}}, []),
        ({"machine": None, "instanceRequirements": {"vcpuCount": {"min": 4}}}, ["unchecked"]),
    ],
)
def test_a_launch_template_says_whether_there_are_gpus(inputs, expected):
    launch = f.launch_template("nodes", **inputs)
    group = f.scaling_group(links={"launchTemplate": [launch]}, labels={}, launchTemplate={"id": UNKNOWN})
    assert levels(f.launch_template("unrelated"), launch, group, usesDra=True) == expected


def test_a_launch_template_is_found_by_a_name_that_is_written_out():
    launch = f.launch_template("nodes", "c7i.large")
    launch.inputs["name"] = "cpu-nodes"
    assert levels(launch, f.scaling_group(launchTemplate={"name": "cpu-nodes"})) == []
    assert levels(launch, f.scaling_group(launchTemplate={"name": "elsewhere"})) == ["block"]


@pytest.mark.parametrize(
    ("overrides", "expected"), [([], ["block"]), (["c7i.large"], []), (["c7i.large", "g6.xlarge"], ["block"])]
)
def test_overrides_replace_the_templates_type(overrides, expected):
    launch = f.launch_template("nodes")
    mixed = {"launchTemplateSpecification": {"launchTemplateId": UNKNOWN}}
    mixed["overrides"] = [{"instanceType": machine} for machine in overrides]
    group = f.scaling_group(links={"mixedInstancesPolicy": [launch]}, mixedInstancesPolicy={"launchTemplate": mixed})
    assert levels(launch, group) == expected


def test_labels_are_read_from_a_tag_resource():
    group = f.node_group(labels=None)
    tag = {"key": f"{LABEL_TAG}nvidia.com/dra-kubelet-plugin", "value": "true"}
    links = {"autoscalingGroupName": [group]}
    tag = Declared("aws:autoscaling/tag:Tag", "tag", {"autoscalingGroupName": UNKNOWN, "tag": tag}, links)
    assert levels(group, tag) == ["block"]


def test_labels_are_read_from_a_boot_script():
    script = "bootstrap.sh ci --kubelet-extra-args '--node-labels=team=ml,nvidia.com/dra-kubelet-plugin=true'"
    inputs = {"instanceType": "g6.xlarge", "userData": base64.b64encode(script.encode()).decode()}
    launch = Declared("aws:ec2/launchConfiguration:LaunchConfiguration", "nodes", inputs)
    group = f.scaling_group(links={"launchConfiguration": [launch]}, labels={}, launchConfiguration=UNKNOWN)
    assert levels(launch, group) == ["block"]


@pytest.mark.parametrize("shows_inputs", [True, False])
def test_a_managed_node_group_and_its_child_are_one_pool(shows_inputs):
    component = Declared("eks:index:ManagedNodeGroup", "gpu", f.node_group().inputs if shows_inputs else {})
    assert levels(component, f.node_group("gpu", parent=component)) == ["block"]


@pytest.mark.parametrize(
    ("token", "inputs", "expected"),
    [
        ("NodeGroup", {"gpu": True, "minSize": 0, "labels": DRA}, ["block"]),
        ("NodeGroup", {"gpu": True, "labels": DRA}, []),
        ("NodeGroup", {"minSize": 0, "labels": DRA}, []),
        ("ManagedNodeGroup", {"gpu": True, "scalingConfig": {"minSize": 0}, "labels": DRA}, ["block"]),
        ("ManagedNodeGroup", {"gpu": True, "labels": DRA}, []),
        ("Cluster", {"nodeGroupOptions": {"instanceType": "g6.xlarge", "minSize": 0, "labels": DRA}}, ["block"]),
        ("Cluster", {"nodeGroupOptions": {"gpu": True, "minSize": 0, "labels": DRA}, "skipDefaultNodeGroup": True}, []),
    ],
)
def test_a_component_without_a_visible_child(token, inputs, expected):
    assert levels(Declared(f"eks:index:{token}", "gpu", inputs)) == expected


def test_a_clusters_default_group_is_one_pool():
    cluster = Declared("eks:index:Cluster", "ci", {"instanceType": "g6.xlarge", "minSize": 0})
    assert levels(cluster, f.scaling_group("ci", parent=cluster, labels={}), usesDra=True) == ["block"]
    assert levels(cluster, f.node_group("always-on", 1, parent=cluster), usesDra=True) == ["block"]


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (GKE_DRA, {}, []),
        ({"cloud.google.com/gke-nvidia-gpu-dra-driver": "True"}, {}, ["block"]),
        ({"cloud.google.com/gke-gpu-dra-driver": "true"}, {}, ["block"]),
        (DRA, {"resourceLabels": GKE_DRA}, ["block"]),
        (DRA, {"min_nodes": 1}, []),
        (DRA, {"machine": "n1-standard-8"}, []),
        (DRA, {"machine": "n1-standard-8", "guestAccelerators": [{"type": "nvidia-tesla-t4", "count": 1}]}, ["block"]),
        (DRA, {"machine": "n1-standard-8", "guestAccelerators": [{"type": "nvidia-tesla-t4", "count": 0}]}, []),
        (DRA, {"machine": "a4x-highgpu-4g"}, ["block"]),
        (DRA | {"cloud.google.com/gke-nvidia-gpu-dra-driver": UNKNOWN}, {}, ["unchecked"]),
        ({}, {}, []),
    ],
)
def test_gke(labels, options, expected):
    assert levels(f.gke_pool(labels, **options)) == expected


@pytest.mark.parametrize(
    ("autoscaling", "expected"), [({"totalMinNodeCount": 1}, []), ({"totalMaxNodeCount": 2}, ["block"])]
)
def test_gke_totals(autoscaling, expected):
    resource = f.gke_pool(DRA)
    resource.inputs["autoscaling"] = autoscaling
    assert levels(resource) == expected


def test_each_inline_pool_gets_its_own_finding():
    pools = [{"name": name, **f.gke_inputs(DRA)} for name in ("a", "b")]
    found = check(Declared("gcp:container/cluster:Cluster", "gke", {"nodePools": pools}))
    assert [one.message.split()[1] for one in found] == ["a", "b"]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, ["block"]),
        ({"vmSize": "Standard_ND96isr_H100_v5"}, ["block"]),
        ({"vmSize": "Standard_NP10s"}, []),
        ({"vmSize": "Standard_D4s_v5"}, []),
        ({"enableAutoScaling": False}, []),
        ({"minCount": 1, "count": 0}, ["block"]),
    ],
)
def test_aks_under_a_versioned_token(inputs, expected):
    inputs = f.aks_inputs(False, "enableAutoScaling") | inputs
    assert levels(Declared("azure-native:containerservice/v20250201:AgentPool", "gpu", inputs)) == expected


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        *[(version, ["block"]) for version in ("1.32.7", "1.35.0", "1.35.2", "1.36.0", "1.36.1")],
        *[(version, []) for version in ("1.33.0", "1.34", "v1.34.5")],
        *[(version, ["warn"]) for version in (None, "1.35", "1.35.3", "1.36.2", "1.37.0")],
    ],
)
def test_cluster_api_depends_on_the_autoscalers_release(version, expected):
    machines = f.machine_deployment(dra_driver="gpu.nvidia.com", gpu_count="1")
    assert levels(machines, clusterAutoscalerVersion=version) == expected
    assert levels(machines, release("cluster-autoscaler", {"image": {"tag": version}}, "9.52.0")) == expected
    spec = {"containers": [{"image": f"registry.k8s.io/autoscaling/cluster-autoscaler:{version}"}]}
    assert levels(machines, manifest("apps/v1:Deployment", "autoscaler", {"template": {"spec": spec}})) == expected


def test_cluster_api_without_its_annotations():
    assert levels(f.machine_deployment(gpu_count="1")) == []
    (found,) = check(f.machine_deployment(gpu_count="1"), template(), pod())
    assert found.level == "block"
    assert "lacks the annotations capacity.cluster-autoscaler.kubernetes.io/dra-driver" in found.message


@pytest.mark.parametrize(("machine", "expected"), [("g6.xlarge", ["block"]), ("m7i.large", [])])
def test_cluster_api_reads_the_machine_template(machine, expected):
    token = "infrastructure.cluster.x-k8s.io/v1beta2:AWSMachineTemplate"
    machines = f.machine_deployment({"template": {"spec": {"infrastructureRef": {"name": "nodes"}}}})
    machine_template = manifest(token, "nodes", {"template": {"spec": {"instanceType": machine}}})
    assert levels(machine_template, machines, usesDra=True) == expected


def test_cluster_api_reads_a_topology():
    workers = [{"name": "gpu", "metadata": {"annotations": f.machine_annotations(dra_driver="gpu.nvidia.com")}}]
    spec = {"topology": {"workers": {"machineDeployments": workers}}}
    assert levels(manifest("cluster.x-k8s.io/v1beta2:Cluster", "work", spec)) == ["block"]


def test_a_patch_counts_as_part_of_its_object():
    machines = f.machine_deployment(gpu_count="1")
    annotations = f.machine_annotations(dra_driver="gpu.nvidia.com")
    patch = manifest("cluster.x-k8s.io/v1beta2:MachineDeploymentPatch", "cluster-api", {}, annotations=annotations)
    assert levels(machines, patch, clusterAutoscalerVersion="1.34.0") == []
    assert levels(machines, patch, clusterAutoscalerVersion="1.35.0") == ["block"]


@pytest.mark.parametrize(
    ("installed", "settings", "expected"),
    [
        ([], {}, ["block"]),
        ([], {"karpenterDra": True}, ["warn"]),
        ([], {"karpenterDra": True, "karpenterVersion": "1.15.1"}, []),
        ([], {"karpenterDra": True, "karpenterVersion": "1.15.1", "kubernetesVersion": "1.33"}, ["block"]),
        ([f.karpenter_release()], {}, ["block"]),
        ([f.karpenter_release("1.14.2", enableDRA=True)], {}, ["block"]),
        ([f.karpenter_release(None, enableDRA=True)], {}, ["warn"]),
        ([f.karpenter_release(enableDRA="true")], {}, []),
        ([f.karpenter_release(enableDRA=UNKNOWN)], {}, ["unchecked"]),
        ([f.karpenter_release(awsFeatureGates={"draNVIDIAGPU": True})], {}, ["block"]),
        ([f.karpenter_release(awsFeatureGates={"draNVIDIAGPU": True}, ignoreDRARequests=False)], {}, []),
        ([release("karpenter", version="1.15.0", valueYamlFiles=["values.yaml"])], {}, ["unchecked"]),
    ],
)
def test_karpenter_needs_its_opt_in(installed, settings, expected):
    assert levels(f.node_pool(), *installed, **settings) == expected


@pytest.mark.parametrize(("gates", "expected"), [("DRANVIDIAGPU=true", []), ("DRANVIDIAGPU=false", ["block"])])
def test_karpenter_from_rendered_manifests(gates, expected):
    env = [{"name": "AWS_FEATURE_GATES", "value": gates}, {"name": "IGNORE_DRA_REQUESTS", "value": "false"}]
    spec = {"containers": [{"image": "public.ecr.aws/karpenter/controller:1.15.0@sha256:00", "env": env}]}
    assert levels(f.node_pool(), manifest("apps/v1:Deployment", "karpenter", {"template": {"spec": spec}})) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"replicas": 2}, []),
        ({"node_class": "AKSNodeClass"}, ["warn"]),
        ({"node_class": "NodeClass"}, ["warn"]),
        ({"requirement": ("instance-family", "In", "m7i", "c7g")}, []),
        ({"requirement": ("instance-category", "In", "c", "m")}, []),
        ({"requirement": ("instance-category", "In", "p")}, ["block"]),
        ({"requirement": ("instance-category", "NotIn", "g", "p")}, []),
        ({"requirement": ("instance-gpu-count", "Gt", "0")}, ["block"]),
        ({"requirement": ("instance-gpu-name", "DoesNotExist")}, []),
        ({"requirement": ("instance-generation", "Gt", "5")}, ["unchecked"]),
    ],
)
def test_karpenter_pools(options, expected):
    assert levels(f.node_pool(labels={}, **options), usesDra=True) == expected


@pytest.mark.parametrize(
    ("source", "sizes", "expected"),
    [
        ("AKS", {"maxNodeCount": 2}, ["block"]),
        ("GKE", {"maxNodeCount": 2}, []),
        ("EKS", {"nodeCount": 2}, []),
        ("EKS", {"nodeCount": 0, "minNodeCount": 1, "maxNodeCount": 2}, ["block"]),
        ("Vultr", {"maxNodeCount": 2}, []),
        ("Vultr", {"minNodeCount": 0, "maxNodeCount": 2}, ["block"]),
        ("Nebius", {"minNodeCount": 0, "maxNodeCount": 2}, ["warn"]),
        ("Existing", {"minNodeCount": 0, "maxNodeCount": 2}, []),
        (UNKNOWN, {"minNodeCount": 0, "maxNodeCount": 2}, ["unchecked"]),
        (UNKNOWN, {"maxNodeCount": 2}, ["unchecked"]),
    ],
)
def test_modelplane(source, sizes, expected):
    assert levels(f.inference_class({"driver": "gpu.nvidia.com"}), f.inference_cluster(source, **sizes)) == expected


def test_modelplane_needs_a_class_that_claims_gpus():
    cluster = f.inference_cluster(maxNodeCount=2)
    assert levels(f.inference_class({"driver": "dra.cpu"}), cluster) == []
    assert levels(f.inference_class({"driver": "gpu.nvidia.com", "claim": "Synthetic"}), cluster) == []
    assert levels(cluster) == ["unchecked"]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"minNodes": None}, ["block"]),
        ({"nodeCount": 1}, ["block"]),
        ({"nodeCount": 0, "minNodes": 1}, []),
        ({"autoScale": None, "nodeCount": 1}, []),
        ({"size": "s-4vcpu-8gb"}, []),
        ({"labels": {}}, []),
        ({"nodeCount": 1, "minNodes": UNKNOWN}, ["unchecked"]),
    ],
)
def test_digitalocean(inputs, expected):
    assert levels(f.doks_pool(**inputs), rule=RULE) == expected


def test_an_oke_pool_with_no_gpu_passes_at_zero():
    assert levels(f.oke_pool(shape="VM.Standard.E5.Flex")) == []


def test_a_first_preview_cannot_show_an_oke_pools_minimum_and_only_warns():
    scaled = f.oke_pool(size=1)
    (found,) = check(scaled, f.oke_addon(UNKNOWN, scaled))
    assert found.level == "warn"
    assert "set the ClusterAutoscaler add-on's min: 1" in found.message


def test_an_oke_pool_that_exists_has_the_minimum_of_its_autoscaler():
    assert (levels(*f.oke_scaled(fixed=False)), levels(*f.oke_scaled(fixed=True))) == (["block"], [])
