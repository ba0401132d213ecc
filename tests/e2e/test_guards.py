"""The program and both packs on the real engine, from a first `up` through refusals to fixes."""

import json

import pytest

from poolctl.sandbox.cloud import Reply
from tests.stacks import COMPILE, H100, L40S, edited, production, waiver

STACK = production(
    cluster={"inCluster": False, "publicIpDisabled": True, "allowedIps": ["203.0.113.0/24"]},
    guardrails={"budget": {"idleMonthly": 200}},
)
SXM = {"kind": "h100", "type": "H100-SXM-2-80G"}


def up(box, **edits):
    box.write_stack(edited(STACK, edits))
    box.api.requests.clear()
    return box.pulumi("up", "--skip-preview")


def writes(box):
    return [(request.method, request.path.rpartition("/")[2]) for request in box.api.writes]


@pytest.fixture(scope="module")
def running(open_sandbox):
    with open_sandbox() as box:
        first = up(box)
        assert first.returncode == 0, first.output
        box.cloud.scale(L40S, 1)
        yield box


@pytest.fixture
def box(running):
    quota = dict(running.cloud.quota)
    yield running
    running.api.intercept, running.cloud.quota = None, quota


def outputs(box):
    return next(resource for resource in box.state() if resource["type"] == "pulumi:pulumi:Stack")["outputs"]


def test_outputs(box):
    (cluster_id,), exported = box.cloud.clusters, outputs(box)
    assert exported["clusterId"] == f"fr-par/{cluster_id}"
    assert "ciphertext" in exported["kubeconfig"]
    assert exported["pools"].keys() == STACK["pools"].keys()
    assert exported["pools"][H100] == {
        "id": f"fr-par/{box.cloud.pool(H100)['id']}",
        "nodeSelector": {"k8s.scaleway.com/pool-name": H100},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Equal", "value": "present", "effect": "NoSchedule"}],
    }


def test_urns_stay_as_released(box):
    """A change here replaces users' resources, unless it comes with an alias."""
    cluster = "kapsule-pools:index:Cluster$"
    assert {each["urn"].split("::", 2)[2] for each in box.state() if each["type"].startswith("scaleway:")} == {
        f"{cluster}scaleway:kubernetes/cluster:Cluster::cluster",
        f"{cluster}scaleway:kubernetes/acl:Acl::cluster",
        *(
            f"{cluster}kapsule-pools:index:Network$scaleway:network/{kind[0].lower()}{kind[1:]}:{kind}::cluster-network"
            for kind in ("Vpc", "PrivateNetwork", "PublicGatewayIp", "PublicGateway", "GatewayNetwork")
        ),
        *(f"kapsule-pools:index:Pool$scaleway:kubernetes/pool:Pool::{name}" for name in STACK["pools"]),
    }


def test_a_second_up_passes_while_a_gpu_node_runs_whatever_the_kind_and_order(box):
    stack = edited(STACK, {"pools": {L40S: {"kind": "gpu", "type": "L40S-1-48G"}}})
    box.write_stack(stack | {"pools": dict(reversed(stack["pools"].items()))})
    box.api.requests.clear()
    result = box.pulumi("up", "--skip-preview", "--expect-no-changes")
    assert (result.returncode, writes(box)) == (0, []), result.output


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"pools": {COMPILE: {"maxsize": 2}}, "cluster": {"version": 1.3}}, ["Did you mean maxSize?", "in quotes"]),
        (
            {"pools": {"sxm": SXM, H100: {"gpuAccess": "dra"}, L40S: None}, "cluster": {"name": "renamed"}},
            ["block [zero-quota]", "block [dra-scale-from-zero]", "would remove pool ci-training-l40s"],
        ),
        ({"pools": {COMPILE: None}}, ["answered 503", "guardrails.allowUnchecked"]),
    ],
    ids=["a bad file", "blocked rules", "an outage"],
)
def test_a_refusal_makes_no_write_call_and_keeps_the_state(box, edits, said):
    if "answered 503" in said:
        box.api.intercept = lambda request: Reply(503) if request.path.startswith("/iam") else None
    before = [resource["urn"] for resource in box.state()], outputs(box)["pools"]
    result = up(box, **edits)
    assert (result.returncode != 0, writes(box)) == (True, [])
    assert all(text in result.output for text in said), result.output
    assert "Traceback" not in result.output
    assert ([resource["urn"] for resource in box.state()], outputs(box)["pools"]) == before


def test_a_section_that_pulumi_would_ignore_is_refused(box):
    box.write_stack(STACK)
    with (box.workspace / "Pulumi.production.yaml").open("a") as file:
        file.write("kapsule-pools:workloads: {}\n")
    result = box.pulumi("preview", packs=False)
    (box.workspace / "Pulumi.production.yaml").unlink()
    assert (result.returncode != 0, "is outside `config:`" in result.output) == (True, True)


def test_allow_unchecked_lets_no_removal_through_while_the_api_is_down(box):
    box.api.intercept = lambda request: Reply(403) if request.path.endswith("/clusters") else None
    result = up(box, pools={L40S: None}, cluster={"cni": "calico"}, guardrails={"allowUnchecked": True})
    assert (result.returncode != 0, writes(box), "2 blocking" in result.output) == (True, [], True), result.output
    assert "pool ci-training-l40s, which may have running nodes" in result.output


def test_no_guard_blocks_its_own_cure(box):
    box.cloud.quota |= {"POP2-HC-32C-64G": 1, "H100-1-80G": 0, "DEV1-L": 0}
    lapsed = {"budget": {"nodeHourly": 1, "peakMonthly": 1000}} | waiver("budget", L40S, "2020-01-01")
    result = up(box, pools={COMPILE: {"maxSize": 2}, H100: {"enabled": False}}, guardrails=lapsed)
    assert result.returncode == 0, result.output
    assert sorted(method for method, _ in writes(box)) == ["DELETE", "PATCH"]
    assert all(f"warn [{rule}]" in result.output for rule in ("quota-headroom", "zero-quota", "budget"))
    assert "expired on 2020-01-01" in result.output


def test_values_set_by_pulumi_config_read_the_same_to_poolctl_and_the_program(box):
    box.write_stack(edited(STACK, {"guardrails": waiver("budget", H100, "2099-01-31")}))
    (copy := box.workspace / "Pulumi.production.yaml").write_text(
        copy.read_text().replace("'2099-01-31'", "2099-01-31")
    )
    paths = {f"pools.{H100}.type": "h100_2_80g", f"pools.{COMPILE}.maxSize": "9", f"pools.{L40S}.labels.spot": "true"}
    box.run("pulumi", "config", "set-all", "--path", *(f"--plaintext={key}={value}" for key, value in paths.items()))
    box.run("pulumi", "config", "set", "--secret", "other:token", "hunter2")
    copy.write_bytes(copy.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    findings = json.loads(box.run("poolctl", "check", "--format", "json").output)["findings"]
    assert {(each["level"], each["rule"]) for each in findings} == {
        ("waived", "budget"),
        ("block", "budget"),
        ("block", "quota-headroom"),
    }
    output = box.pulumi("preview", packs=False).output
    assert all(words in output for each in findings for words in (each["summary"], *each["fixes"])), output
