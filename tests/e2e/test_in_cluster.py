"""The real engine applies the stack to a real API server and scheduler. Later tests go on from earlier ones."""

import json
import shlex

import pytest
import yaml

from capacity.scheduling import group_selector
from poolctl.sandbox.kube import credentials
from pools.components.in_cluster import admission
from tests.e2e.admission_cases import ANY, CASES, DRA, GPU, NO_CLAIMS, STACK
from tests.e2e.kube import Kube, affinity, namespace, need, own_claim, pod, template, wrapped
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, ROOT, edited

PRIORITIES = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-priority-expander"
SHARED_CLAIM = "/apis/resource.k8s.io/v1/namespaces/ml/resourceclaims/model"


def succeeds(result):
    assert result.returncode == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def box(open_sandbox):
    with open_sandbox(control_plane=True) as box:
        box.cloud.quota["L4-2-24G"] = 1
        box.cloud.stock.clear()
        box.write_stack(STACK)
        box.first_up = succeeds(box.pulumi("up", "--skip-preview"))
        yield box


@pytest.fixture(scope="module")
def exported(box):
    return next(each for each in box.state() if each["type"] == "pulumi:pulumi:Stack")["outputs"]["pools"]


@pytest.fixture(scope="module")
def kube(box):
    kube = Kube(box)
    kube.apply(
        namespace("exempt", **{admission.OPT_OUT_LABEL: "off"}),
        own_claim("ResourceClaimTemplate", "mine", "gpu.nvidia.com"),
        own_claim("ResourceClaimTemplate", "whole-or-slice", "gpu.nvidia.com", "mig.nvidia.com"),
        own_claim("ResourceClaimTemplate", "gpu-or-not", "gpu.nvidia.com", "cpu.example.com"),
        own_claim("ResourceClaimTemplate", "gpu-nic", "rdma.example.com"),
        own_claim("ResourceClaim", "model", "rdma.example.com"),
        own_claim("ResourceClaim", "mine", "rdma.example.com"),
        own_claim("ResourceClaim", "slice", "mig.nvidia.com"),
    )
    for probe in (pod("nowhere"), *(pod(claim=each) for each in (template("mine"), {"resourceClaimName": "slice"}))):
        kube.wait_for("warned", probe)
    return kube


def test_the_stack_passes_both_packs_without_a_dra_finding(box):
    assert "Policies" in box.first_up
    assert [line for line in box.first_up.splitlines() if "[mandatory]" in line or "] dra-" in line] == []


def test_no_scaleway_resource_waits_for_kubernetes_and_kubernetes_waits_for_the_platform_and_allow_list(box):
    inside = [each for each in box.state() if "InCluster$" in each["urn"]]
    assert {each["type"].rpartition(":")[2] for each in inside} == {
        *("kubernetes", "Release", "Namespace", "ResourceClaimTemplate", "ResourceClaim", "ConfigMap"),
        *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
    }
    for each in inside:
        waits_for = {urn.rpartition(":")[0].rsplit(":", 2)[1] + urn.rpartition(":")[2] for urn in each["dependencies"]}
        assert {"Poolplatform", "Aclcluster"} <= waits_for
        assert each["type"] == "pulumi:providers:kubernetes" or "InCluster$" in each["provider"]
    assert "InCluster" not in json.dumps([each for each in box.state() if each["type"].startswith("scaleway:")])
    assert credentials(box.cloud.kubeconfig)["token"] not in json.dumps(box.state()) + box.first_up


def test_a_pod_lands_on_the_pool_whose_exports_it_has_and_a_plain_one_on_the_platform(box, kube, exported):
    for name in (H100, L40S, COMPILE, HIGH_MEMORY):
        box.cloud.scale(name, 1)
    assert set(exported) == set(STACK["pools"])
    for number, (name, pool) in enumerate(exported.items()):
        built = pod(None, *pool["tolerations"], name=f"built-{number}", nodeSelector=pool["nodeSelector"])
        assert kube.ask(built) == ("admitted", "")
        assert kube.pool_of(kube.schedule(built)) == name
    assert kube.pool_of(kube.schedule(pod(name="plain"))) == "platform"
    # Every other pool has a node with room, and none of them takes it.
    barred = pod(name="barred", affinity=affinity([need("NotIn", "platform")]))
    barred = kube.settle(barred, lambda live: "conditions" in live["status"])
    assert "nodeName" not in barred["spec"]
    assert "untolerated taint" in barred["status"]["conditions"][0]["message"]


def test_a_pod_with_the_exported_template_gets_a_device(kube, exported):
    assert [name for name, pool in exported.items() if "resourceClaimTemplate" in pool] == [DRA]
    pool = exported[DRA]
    claim = template(pool["resourceClaimTemplate"])
    built = pod(None, *pool["tolerations"], namespace="ci", nodeSelector=pool["nodeSelector"], claim=claim)
    live = kube.schedule(built)
    name = live["status"]["resourceClaimStatuses"][0]["resourceClaimName"]
    allocation = kube.client.get(f"/apis/resource.k8s.io/v1/namespaces/ci/resourceclaims/{name}")["status"][
        "allocation"
    ]
    (device,) = allocation["devices"]["results"]
    assert (kube.pool_of(live), device["driver"], device["pool"]) == (DRA, "gpu.nvidia.com", live["spec"]["nodeName"])


def test_a_shared_claim_holds_256_pods_and_not_257(kube):
    claim = kube.client.get(SHARED_CLAIM)
    device = {"request": "gpu", "driver": "gpu.nvidia.com", "pool": "node", "device": "gpu-0"}

    def reserve(pods):
        consumers = [{"resource": "pods", "name": f"pod-{i}", "uid": f"uid-{i}"} for i in range(pods)]
        status = {"allocation": {"devices": {"results": [device]}}, "reservedFor": consumers}
        return kube.send("PUT", f"{SHARED_CLAIM}/status", claim | {"status": status})

    assert len(reserve(256).json()["status"]["reservedFor"]) == 256
    assert "status.reservedFor: Too many: 257" in reserve(257).json()["message"]


def order(box, kube):
    names = {id: pool["name"] for id, pool in box.cloud.pools.items()}
    priorities = yaml.safe_load(kube.client.get(PRIORITIES)["data"]["priorities"])
    return [names[id] for _, ids in sorted(priorities.items(), reverse=True) for id in ids]


def test_the_expander_prefers_the_cheapest_pool_by_its_uuid(box, kube):
    assert order(box, kube) == ["platform", COMPILE, L40S, DRA, HIGH_MEMORY, H100]


@pytest.mark.parametrize(("manifest", "expected"), CASES.values(), ids=CASES)
def test_admission(kube, manifest, expected):
    verdict, message = kube.ask(manifest)
    assert (verdict, message.count("would stay Pending")) == (("warned", 1) if expected else ("admitted", 0)), message
    if expected:
        assert expected in message
        assert ", ".join(sorted(STACK["pools"])) in message


def test_no_case_was_admitted_through_an_error(kube):
    assert kube.ignored_errors() == []


def test_kubectl_shows_the_warning_for_the_exported_template_on_another_pool(box, kube, exported):
    job = wrapped("Job", pod(H100, GPU, claim=template(exported[DRA]["resourceClaimTemplate"])))
    output = succeeds(box.run("kubectl", "apply", "--validate=false", "--filename=-", input=json.dumps(job)))
    assert output.count(NO_CLAIMS) == 1
    assert "job.batch/probe created" in output


EDITS = {
    "cluster": {"admission": "deny", "claimNamespaces": ["default"]},
    "pools": {COMPILE: None},
    "kapsule-pools:groups": {"training": [H100, L40S]},
    "workloads": {"serve": {"gpus": 2}},
}


def test_an_edit_reaches_the_cluster_and_loses_nothing(box, kube):
    stale = wrapped("Deployment", pod(COMPILE, ANY, name="stale"))
    kube.apply(stale)
    box.cloud.scale(COMPILE, 0)
    box.cloud.quota["L4-1-24G"] = 1
    box.cloud.add_pool(*box.cloud.clusters, "by-hand", "L4-1-24G", autoscaling=True, taints=[GPU])
    priorities = kube.client.get(PRIORITIES)["metadata"]["uid"]
    box.write_stack(edited(STACK, EDITS))
    succeeds(box.pulumi("up", "--skip-preview", packs=False))

    assert order(box, kube) == ["platform", "by-hand", DRA, HIGH_MEMORY, H100, L40S]
    assert kube.client.get(PRIORITIES)["metadata"]["uid"] == priorities
    assert kube.client.get(SHARED_CLAIM)["spec"]["devices"]["requests"][0]["exactly"]["count"] == 2
    assert kube.client.get("/api/v1/namespaces/ci")["status"]["phase"] == "Active"
    assert kube.client.get("/apis/resource.k8s.io/v1/namespaces/ci/resourceclaimtemplates")["items"] == []
    for refused in (pod(COMPILE, ANY), pod(H100, GPU, claim=template("mine"))):
        kube.wait_for("denied", refused)
    assert kube.ask(pod("by-hand", GPU)) == ("admitted", "")
    assert kube.ask(pod(None, GPU, nodeSelector=group_selector("training"))) == ("admitted", "")
    kube.wait_for("warned", pod(None, GPU, nodeSelector=group_selector("training"), limits={"cpu": "16"}))

    # What was admitted before can still be scaled, but not given new pods that would hang.
    path = kube.client.path(stale)
    live = kube.client.get(path)
    assert kube.verdict(kube.send("PUT", path, edited(live, {"spec": {"replicas": 0}}))) == ("admitted", "")
    rolled = edited(live, {"spec": {"template": {"spec": {"hostname": "new"}}}})
    assert kube.verdict(kube.send("PUT", path, rolled))[0] == "denied"


def test_the_documented_steps_work_while_the_api_server_is_unreachable(box):
    def allowed():
        return [rule["ip"] for rules in box.cloud.acls.values() for rule in rules]

    def inside():
        return {each["urn"] for each in box.state() if "InCluster" in each["urn"]}

    def documented(*command):
        assert shlex.join(["pulumi", *command]) in (ROOT / "docs/in-cluster.md").read_text()
        return command

    box.control_plane.stop()
    before, pools = inside(), set(box.cloud.pools)
    # The edit to `admission` would need the API server.
    fixed = edited(edited(STACK, EDITS), {"cluster": {"allowedIps": ["198.51.100.9"], "admission": "warn"}})
    box.write_stack(fixed)
    succeeds(box.pulumi(*documented("up", "--target", "**:Acl::cluster"), packs=False))
    assert (allowed(), inside()) == (["198.51.100.9/32"], before)

    component = "urn:pulumi:production::kapsule-pools::kapsule-pools:index:InCluster::in-cluster"
    succeeds(box.pulumi(*documented("state", "delete", "--target-dependents", component), "--yes"))
    box.write_stack(edited(fixed, {"cluster": {"inCluster": False}}))
    succeeds(box.pulumi("up", "--skip-preview", packs=False))
    assert (inside(), set(box.cloud.pools)) == (set(), pools)
    assert [cluster["autoscaler_config"]["expander"] for cluster in box.cloud.clusters.values()] == ["least_waste"]
