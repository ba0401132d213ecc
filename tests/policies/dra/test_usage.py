"""How the pack tells that a pool uses DRA."""

import pytest

from tests.policies.dra import families
from tests.policies.dra.stacks import (
    DRA,
    GKE_DRA,
    GPU_TAINT,
    TOLERATES_GPUS,
    check,
    claim,
    driver,
    kapsule,
    manifest,
    pod,
    pod_spec,
    pool,
    provider_of,
    release,
    request,
    template,
)
from tests.policies.packs import UNKNOWN

POOL_NAME = "k8s.scaleway.com/pool-name"


def verdicts(*resources, **settings):
    found = check(*resources, rule="dra-scale-from-zero", **settings)
    by_pool = {one.message.split()[1]: one.level for one in found}
    assert len(by_pool) == len(found)
    return by_pool


def two_pools():
    return [
        pool("a", labels={"team": "ml", "tier": "1"}),
        pool("b", labels={"team": "web"}),
        pool("cpu", nodeType="DEV1-L"),
    ]


def affinity(*terms):
    terms = [[{"key": key, "operator": op, "values": values} for key, op, *values in term] for term in terms]
    required = {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, {"a": "block", "b": "block"}),
        ({"nodeSelector": {POOL_NAME: "b"}}, {"b": "block"}),
        ({"nodeSelector": {POOL_NAME: "cpu"}}, {}),
        (
            {"nodeSelector": {"team": "ml", "kubernetes.io/os": "linux", "nvidia.com/gpu.present": "true"}},
            {"a": "block"},
        ),
        ({"nodeSelector": {"team": "data"}}, {}),
        ({"nodeSelector": {"owner": "me"}}, {}),
        ({"nodeSelector": {"eks.amazonaws.com/nodegroup": "a"}}, {}),
        ({"nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-L4"}}, {"a": "warn", "b": "warn"}),
        ({"nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-L4", "team": "ml"}}, {"a": "block"}),
        ({"nodeSelector": {POOL_NAME: UNKNOWN}}, {"a": "unchecked", "b": "unchecked"}),
        ({"nodeSelector": UNKNOWN}, {"a": "unchecked", "b": "unchecked"}),
        (affinity([("team", "In", "ml", "data")]), {"a": "block"}),
        (affinity([("team", "NotIn", "ml")]), {"b": "block"}),
        (affinity([("tier", "Exists")]), {"a": "block"}),
        (affinity([("tier", "DoesNotExist")]), {"b": "block"}),
        (affinity([("tier", "Gt", "0")]), {"a": "block"}),
        (affinity([("tier", "Gt", "1")]), {}),
        (affinity([("tier", "Lt", "2")]), {"a": "block"}),
        (affinity([("team", "In", "ml")], [("team", "In", "web")]), {"a": "block", "b": "block"}),
        (affinity([("team", "In", "web"), ("tier", "Exists")]), {}),
        (affinity([("team", "In", "ml")]) | {"nodeSelector": {"team": "web"}}, {}),
    ],
)
def test_a_gpu_claim_marks_the_pools_that_it_can_land_on(spec, expected):
    assert verdicts(*two_pools(), template(), pod(**spec)) == expected


@pytest.mark.parametrize(
    ("tolerations", "lands"),
    [
        ([], False),
        (TOLERATES_GPUS, False),
        ([{"operator": "Exists"}], True),
        ([GPU_TAINT, {"key": "team", "value": "ml"}], True),
        ([GPU_TAINT, {"key": "team", "value": "web"}], False),
        ([GPU_TAINT, {"key": "team", "operator": "Exists", "effect": "NoSchedule"}], False),
    ],
)
def test_it_must_tolerate_every_taint(tolerations, lands):
    taints = [GPU_TAINT, {"key": "spot", "value": "", "effect": "PreferNoSchedule"}]
    tainted = pool(taints=taints, tags=["taint=noprefix=team=ml:NoExecute"])
    assert verdicts(tainted, template(), pod(tolerations=tolerations)) == ({"gpu": "block"} if lands else {})


def test_an_unknown_selector_leads_to_the_pool_that_it_comes_from():
    a, b, _ = two_pools()
    assert verdicts(a, b, template(), pod(nodeSelector={POOL_NAME: UNKNOWN}, links={"spec": [b]})) == {"b": "block"}


@pytest.mark.parametrize(
    ("wish", "is_gpu"),
    [
        (request("mig.nvidia.com"), True),
        (request("gpu.amd.com"), True),
        (request("efa.networking.k8s.aws"), False),
        (request("gpudirect-rdma"), False),
        (request("compute-domain-default-channel.nvidia.com"), False),
        (request("big", 'device.attributes["gpu.nvidia.com"].type == "gpu"'), True),
        (request("h100"), True),
        (request("gpu-nic"), False),
        ({"name": "any", "firstAvailable": [{"name": "one", "deviceClassName": "gpu.nvidia.com"}]}, True),
    ],
)
def test_only_gpu_claims_count(wish, is_gpu):
    classes = [
        manifest("resource.k8s.io/v1:DeviceClass", name, {"selectors": [{"cel": {"expression": expression}}]})
        for name, expression in (
            ("h100", "device.driver == 'gpu.nvidia.com'"),
            ("gpu-nic", "device.driver == 'dra.net'"),
        )
    ]
    assert (verdicts(pool(), *classes, template("gpu", wish), pod()) == {"gpu": "block"}) is is_gpu


def test_a_network_claim_gets_no_finding():
    assert check(pool(), template("nic", request("dranet")), pod(template="nic")) == []


def test_a_compute_domains_template_is_no_gpu_claim():
    domain = manifest(
        "resource.nvidia.com/v1beta1:ComputeDomain", "d", {"channel": {"resourceClaimTemplate": {"name": "c"}}}
    )
    assert check(pool(), domain, pod(template="c")) == []


def test_a_claim_that_no_pod_uses_marks_nothing():
    assert check(pool(), template()) == []


def test_a_shared_claim_counts_too():
    assert verdicts(pool(), claim(), pod(template=None, shared="shared")) == {"gpu": "block"}


def test_a_claim_from_elsewhere_is_a_warning():
    assert verdicts(pool(), pod()) == {"gpu": "warn"}
    assert verdicts(pool(), template(namespace="other"), pod()) == {"gpu": "warn"}
    assert verdicts(pool(), pod(containers=[{"resources": {"limits": {"nvidia.com/gpu": "1"}}}])) == {}


def test_a_claim_whose_name_is_unknown_is_found_by_dependency():
    gpu, nic = template(), template("nic", request("dranet"))
    assert verdicts(pool(), gpu, nic, pod(template=UNKNOWN, links={"spec": [gpu]})) == {"gpu": "block"}
    assert verdicts(pool(), gpu, nic, pod(template=UNKNOWN, links={"spec": [nic]})) == {}
    assert verdicts(pool(), gpu, nic, pod(template=UNKNOWN)) == {"gpu": "unchecked"}


def test_an_unknown_spec_raises_no_doubt_in_a_stack_without_claims():
    assert check(pool(), manifest("apps/v1:Deployment", "web", UNKNOWN)) == []


def test_a_daemon_set_asks_for_no_node():
    daemons = manifest("apps/v1:DaemonSet", "monitor", {"template": {"spec": pod_spec("gpu")}})
    assert verdicts(pool(), template(), daemons) == {}


def test_pods_land_only_in_their_own_cluster():
    here, there = kapsule(name="here"), kapsule(name="there")
    provider = provider_of(here)
    resources = [here, there, provider, pool("a", cluster=here), pool("b", cluster=there)]
    assert verdicts(*resources, template(provider=provider), pod(provider=provider)) == {"a": "block"}


def test_a_device_plugin_pool_beside_a_dra_pool():
    resources = [pool("dra", 1, DRA), pool("plugin"), template(), pod()]
    assert verdicts(*resources) == {"plugin": "warn"}
    assert verdicts(*resources, driver({"nvidia.com/dra-kubelet-plugin": "true"})) == {}
    assert verdicts(*resources, devicePluginPools=["plugin"]) == {}


@pytest.mark.parametrize(
    ("installed", "expected"),
    [
        (driver(), {"a": "warn", "b": "warn"}),
        (driver({"team": "ml"}), {"a": "warn"}),
        (driver(resources={"gpus": {"enabled": False}}), {}),
        (release("nvidia-dra-driver-gpu-25.12.0.tgz"), {"a": "warn", "b": "warn"}),
        (release("gpu-operator", {"gpuCluster": {"deployCR": True}}), {"a": "warn", "b": "warn"}),
        (release("gpu-operator"), {}),
        (manifest("resource.k8s.io/v1:DeviceClass", "gpu.nvidia.com", {}), {"a": "warn", "b": "warn"}),
    ],
)
def test_a_driver_alone_is_a_warning(installed, expected):
    assert verdicts(*two_pools(), installed) == expected


def test_a_pool_that_may_hide_its_labels_does_not_excuse_the_pool_that_a_pod_selects():
    hiding = families.scaling_group(min_nodes=1, labels={})
    for selector in ({POOL_NAME: "a"}, {"team": "ml"}):
        assert verdicts(*two_pools(), hiding, driver({"dra": "yes"}), template(), pod(nodeSelector=selector)) == {
            "a": "block"
        }


def test_a_driver_says_nothing_of_a_pool_whose_pods_use_the_device_plugin():
    containers = [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]
    on_plugin = pod(template=None, containers=containers, nodeSelector={"team": "ml"})
    assert verdicts(*two_pools(), driver(), on_plugin) == {"b": "warn"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {}),
        ({"usesDra": True}, {"a": "block", "b": "block"}),
        ({"usesDra": True, "devicePluginPools": ["a"]}, {"b": "block"}),
        ({"draPools": ["a"]}, {"a": "block"}),
    ],
)
def test_settings_speak_for_pods_that_are_deployed_from_elsewhere(settings, expected):
    assert verdicts(*two_pools(), **settings) == expected
    assert verdicts(*two_pools(), config={"dra-scale-from-zero": settings}) == expected


def test_settings_know_a_pool_by_its_pulumi_name_too():
    generated = pool()
    generated.inputs["name"] = "gpu-1a2b3c4"
    assert verdicts(generated, draPools=["gpu"]) == {"gpu-1a2b3c4": "block"}


def test_no_setting_overrules_a_pools_own_label():
    assert verdicts(pool(labels=DRA), devicePluginPools=["gpu"]) == {"gpu": "block"}


def test_a_misspelt_pool_name_stops_the_run():
    (found,) = check(pool("training"), draPools=["trainig"])
    assert (found.level, found.mandatory) == ("unchecked", True)
    assert "Did you mean training?" in found.message


@pytest.mark.parametrize(
    ("expression", "warned_of"),
    [
        ("device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('20Gi')) >= 0", "memory"),
        ("device.attributes['gpu.nvidia.com'].productName == 'NVIDIA L4'", "productName"),
        ("device.attributes['gpu.nvidia.com'].type == 'gpu'", None),
    ],
)
def test_selectors_that_a_predicted_device_may_miss_are_a_warning(expression, warned_of):
    found = check(families.gke_pool(GKE_DRA), template("gpu", request(expression=expression)), pod())
    assert [(one.level, f"select on {warned_of}." in one.message) for one in found] == [("warn", True)] * bool(
        warned_of
    )


@pytest.mark.parametrize(("attribute", "levels"), [("driverVersion", ["warn"]), ("productName", [])])
def test_karpenter_predicts_a_gpus_model_and_not_its_driver(attribute, levels):
    claim = template("gpu", request(expression=f"device.attributes['gpu.nvidia.com'].{attribute} == wanted"))
    assert [one.level for one in check(*families.karpenter(fixed=True), claim, pod())] == levels
