import pytest

from tests.policies.dra.families import node_group
from tests.policies.dra.stacks import DRA, GPU_TAINT, check, driver, levels, manifest, pool, release
from tests.policies.packs import UNKNOWN

RULE = "dra-plugin-conflict"
MARKED = {"nvidia.com/dra-kubelet-plugin": "true"}
OPERATOR = release("gpu-operator")


def flux(chart, **spec):
    return manifest("helm.toolkit.fluxcd.io/v2:HelmRelease", chart, {"chart": {"spec": {"chart": chart}}, **spec})


def daemon_set(name, image, *command):
    spec = {"containers": [{"image": image, "command": list(command)}]}
    return manifest("apps/v1:DaemonSet", name, {"template": {"spec": spec}})


@pytest.mark.parametrize(
    ("labels", "installed", "expected"),
    [
        (DRA, [driver(MARKED)], []),
        (MARKED, [driver(MARKED)], ["block"]),
        (MARKED, [], ["warn"]),
        (MARKED | {"nvidia.com/gpu.deploy.device-plugin": "true"}, [], ["block"]),
        (MARKED, [driver(MARKED), release("gpu-operator", {"devicePlugin": {"enabled": False}})], []),
        ({}, [], []),
        ({}, [driver()], ["warn"]),
        ({}, [driver(MARKED)], []),
        ({}, [driver(resources={"gpus": {"enabled": False}})], []),
    ],
)
def test_kapsule_brings_its_own_plugin(labels, installed, expected):
    assert levels(pool("gpu", 1, labels), pool("cpu", 1, nodeType="DEV1-L"), *installed, rule=RULE) == expected


def test_the_message_names_both_and_the_label():
    (found,) = check(pool("gpu", 1, MARKED), driver(MARKED))
    assert found.message.splitlines() == [
        "Pool gpu would give one GPU to two pods.",
        "  Its nodes would run both the DRA driver of Release dra-driver-nvidia-gpu and the device plugin "
        "that Kapsule installs.",
        "  Neither knows which GPUs the other has handed out.",
        '  Fix: set nvidia.com/gpu.deploy.device-plugin: "false" in its node labels',
    ]


@pytest.mark.parametrize(
    ("labels", "installed", "expected"),
    [
        (MARKED, [driver()], []),
        ({}, [OPERATOR], []),
        ({}, [driver(), OPERATOR], ["block"]),
        (DRA, [driver(), OPERATOR], []),
        (MARKED, [OPERATOR], ["block"]),
        ({}, [driver(), release("gpu-operator", {"devicePlugin": {"enabled": UNKNOWN}})], ["warn"]),
        ({}, [driver(), release("gpu-operator", valueYamlFiles=["values.yaml"])], ["warn"]),
        ({}, [release("gpu-operator", {"gpuCluster": {"deployCR": True}, "clusterPolicy": {"deployCR": False}})], []),
        ({}, [driver(), manifest("nvidia.com/v1:ClusterPolicy", "policy", {})], ["block"]),
        (DRA, [driver(), release("nvidia-device-plugin")], ["block"]),
        ({}, [flux("dra-driver-nvidia-gpu"), flux("gpu-operator")], ["block"]),
        ({}, [flux("dra-driver-nvidia-gpu"), flux("gpu-operator", valuesFrom=[{"name": "values"}])], ["warn"]),
        ({}, [driver(), flux("gpu-operator", values={"devicePlugin": {"enabled": False}})], []),
        ({}, [manifest("nvidia.com/v1alpha1:GPUCluster", "gpus", {}), release("nvidia-device-plugin")], ["block"]),
        (DRA, [driver(), release("nvidia-device-plugin", {"nodeSelector": {"gpus": "plugin"}})], []),
        (DRA, [daemon_set("plugin", "nvcr.io/nvidia/k8s-device-plugin:v0.18.0")], ["block"]),
        (DRA, [daemon_set("labels", "nvcr.io/nvidia/k8s-device-plugin:v0.18.0", "gpu-feature-discovery")], []),
        ({}, [daemon_set("driver", "driver:v0.5.0", "gpu-kubelet-plugin"), OPERATOR], ["block"]),
    ],
)
def test_a_plugin_that_the_stack_installs(labels, installed, expected):
    assert levels(node_group(min_nodes=1, labels=labels), *installed, rule=RULE) == expected


def test_a_plugin_stays_off_a_pool_whose_taint_it_does_not_tolerate():
    plugin = release("nvidia-device-plugin")
    assert levels(node_group(min_nodes=1, taints=[GPU_TAINT | {"effect": "NO_SCHEDULE"}]), plugin) == ["block"]
    assert levels(node_group(min_nodes=1, taints=[{"key": "dra", "effect": "NO_SCHEDULE"}]), plugin) == []


@pytest.mark.parametrize(
    ("installed", "expected"),
    [
        ([driver(), OPERATOR], ["block"]),
        ([driver(), release("nvidia-device-plugin", {"nodeSelector": {"gpus": "plugin"}})], ["block"]),
        ([driver(), release("gpu-operator", {"devicePlugin": {"enabled": False}})], []),
        ([driver(), release("gpu-operator", valueYamlFiles=["values.yaml"])], ["warn"]),
        ([driver(UNKNOWN), OPERATOR], ["warn"]),
        ([driver(MARKED), OPERATOR], ["warn"]),
        ([driver(DRA), OPERATOR], []),
        ([driver(MARKED), release("nvidia-device-plugin")], ["block"]),
        ([driver({"gpus": "dra"}), release("nvidia-device-plugin", {"nodeSelector": {"gpus": "plugin"}})], []),
    ],
)
def test_where_the_pools_are_declared_elsewhere(installed, expected):
    assert levels(*installed, rule=RULE) == expected
