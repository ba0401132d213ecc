"""`verify` against the real API server, scheduler and controllers. The tests play the autoscaler."""

import json
import re
import signal
import subprocess
import threading
from contextlib import contextmanager
from copy import deepcopy

import pytest
import yaml

from capacity.errors import Unavailable
from capacity.scheduling import DRA_LABEL, GPU
from poolctl.commands import verify as command
from poolctl.sandbox.cloud import wire
from poolctl.sandbox.kube import credentials
from poolctl.verify import trials
from poolctl.verify.probes import LABEL
from tests.e2e.kube import Kube, namespace, pod, until, wrapped
from tests.poolctl.operating import COMPILE, H100, JAMMED, L40S, Terminal, add_pool, nodes_of, poolctl, write_stack

ANY = {"operator": "Exists"}
DRA = "dra"
OURS = [
    "/api/v1/pods",
    "/apis/batch/v1/jobs",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/resource.k8s.io/v1/resourceclaims",
    "/apis/resource.k8s.io/v1/resourceclaimtemplates",
]


@pytest.fixture(scope="module")
def box(open_sandbox):
    with open_sandbox(scenario="quota-jam", control_plane=True, runs_pods=True) as box:
        Kube(box).apply(namespace("default", **{"pod-security.kubernetes.io/enforce": "restricted"}), namespace("ml"))
        yield box


@pytest.fixture
def cloud(box):
    saved = deepcopy({name: getattr(box.cloud, name) for name in ("pools", "nodes", "quota", "stock", "servers")})
    yield box.cloud
    with box.cloud.writing():
        vars(box.cloud).update(saved)


@pytest.fixture(autouse=True)
def kube(box, cloud, no_real_account, monkeypatch):
    """Whatever a test does, the run leaves nothing behind."""
    for name, value in box.api.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(command, "POLL_SECONDS", 0.5)
    yield (kube := Kube(box))
    assert left(kube) == []
    for path in ("/apis/apps/v1/namespaces/ml/daemonsets", "/api/v1/namespaces/ml/pods"):
        kube.send("DELETE", path, {"gracePeriodSeconds": 0}, "").raise_for_status()


def left(kube, paths=OURS):
    return [each for path in paths for each in kube.get(f"{path}?labelSelector={LABEL}")["items"]]


def verify(*arguments, **options):
    """The exit code, and the JSON of each pool."""
    result = poolctl("verify", "--yes", "--format=json", *arguments, **options)
    assert result.out, result.err
    return result.code, {each["name"]: each for each in result.json["pools"]}


def wake(cloud, pool):
    with cloud.writing():
        cloud.scale(pool, 1)
    return nodes_of(cloud, pool)[0]["name"]


@contextmanager
def once_pods_wait(kube, count, act):
    """Gives the pods that were seen."""
    seen = []

    def watch():
        seen.extend(until(lambda: len(pods := left(kube, OURS[:1])) == count and pods))
        act()

    (thread := threading.Thread(target=watch)).start()
    yield seen
    thread.join()


def test_pools_are_tried_side_by_side_and_hopeless_ones_are_skipped(kube, cloud):
    with once_pods_wait(kube, 2, lambda: [wake(cloud, each) for each in (L40S, COMPILE)]) as pods:
        code, pools = verify(L40S, COMPILE, H100, JAMMED, L40S)
    outcomes = [(name, each["started"], each["reason"], bool(each["findings"])) for name, each in pools.items()]
    assert (code, outcomes) == (
        1,
        [
            (L40S, True, None, False),
            (COMPILE, True, None, False),
            (H100, False, "out-of-stock", True),
            (JAMMED, False, "zero-quota", True),
        ],
    )
    assert 0 <= pools[L40S]["nodeSeconds"] <= pools[L40S]["seconds"]
    assert {(each["spec"]["preemptionPolicy"], each["spec"]["priority"]) for each in pods} == {("Never", -10)}
    assert sorted(GPU in each["spec"]["containers"][0]["resources"]["requests"] for each in pods) == [False, True]


def test_a_dra_pool_gets_a_claim_which_goes_with_its_pod(cloud, tmp_path):
    with cloud.writing():
        labels = {DRA_LABEL: "true", "nvidia.com/gpu.deploy.device-plugin": "false"}
        add_pool(cloud, DRA, "L4-1-24G", size=1, min_size=1, max_size=1, labels=labels)
    code, pools = verify(DRA, cwd=tmp_path)
    assert (code, pools[DRA]["findings"], pools[DRA]["node"]["allocatable"][GPU]) == (0, [], 1)


def low_job(kube, pool):
    kube.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "low"}, "value": -99}
    )
    job = pod(pool, ANY, name="job", namespace="ml", limits={GPU: 1}, priorityClassName="low")
    until(lambda: kube.create(job).is_success)
    until(lambda: "nodeName" in kube.get(kube.path(job))["spec"])
    return job


def test_a_pool_whose_gpus_are_busy_is_reported_even_if_it_could_grow(kube, cloud):
    with cloud.writing():
        cloud.pool(L40S)["max_size"] = cloud.quota["L40S-1-48G"] = 2
    wake(cloud, L40S)
    low_job(kube, L40S)
    code, pools = verify(L40S)
    assert (code, pools[L40S]["reason"]) == (1, "busy")
    assert "GPUs are all busy, and no job is evicted. It runs ml/job." in pools[L40S]["findings"][0]["message"]


def test_a_job_of_any_priority_that_takes_the_gpu_first_keeps_it(kube, cloud, monkeypatch):
    monkeypatch.setattr(trials, "GRACE_SECONDS", 3)
    wake(cloud, L40S)
    jobs, show_plan = [], command.report.show_plan
    monkeypatch.setattr(command.report, "show_plan", lambda *plan: (show_plan(*plan), jobs.append(low_job(kube, L40S))))
    assert verify(L40S)[1][L40S]["reason"] == "busy"
    assert "deletionTimestamp" not in kube.get(kube.path(jobs[0]))["metadata"]


def test_of_two_pools_that_share_a_quota_of_one_only_the_first_is_tried(cloud):
    with cloud.writing():
        add_pool(cloud, "twin", "L40S-1-48G", size=0, max_size=1)
    _, pools = verify(L40S, "twin", "--timeout=3")
    assert [each["reason"] for each in pools.values()] == ["waking", "quota-used"]
    assert pools[L40S]["findings"][0]["summary"] == f"Pool {L40S} started no pod in time."


def test_a_node_that_fails_gets_whys_answer_and_the_json_holds_no_id(box, kube, cloud, monkeypatch):
    def fail():
        cloud.stock["L40S-1-48G"] = "shortage"
        wake(cloud, L40S)

    monkeypatch.setattr(trials, "GRACE_SECONDS", 0)
    with cloud.writing():  # `why` then quotes the id of the cluster that uses the quota.
        other = cloud.add_cluster("other", project_id="99999999-9999-4999-8999-999999999999")
        cloud.add_pool(other["id"], "big", "POP2-HM-32C-256G", size=1)
    try:
        node = wake(cloud, COMPILE)
        patch(
            kube,
            node,
            {"spec": {"unschedulable": True}, "metadata": {"labels": {"k8s.scaleway.com/pool": wire.PROJECT_ID}}},
        )
        with cloud.writing():
            cloud.pool(COMPILE)["max_size"] = 1
            nodes_of(cloud, COMPILE)[0]["created_at"] = "2026-01-01T00:00:00+00:00"
        with once_pods_wait(kube, 1, fail):
            _, pools = verify(L40S, COMPILE, "ci-compile-cpu-hm")
    finally:
        del cloud.clusters[other["id"]]
    text = json.dumps(pools)
    assert [each["reason"] for each in pools.values()] == ["out-of-stock", "at-maximum", "quota-used"]
    assert ("poolctl doctor --fix" in text, "Node (node) is of no use" in text, "pool=(id)" in text) == (True,) * 3
    secrets = [wire.SECRET_KEY, wire.ACCESS_KEY, credentials(cloud.kubeconfig)["token"], node]
    assert [each for each in secrets if each in text] == re.findall(r"[0-9a-f]{8}-[0-9a-f]{4}", text) == []


def patch(kube, node, body, part=""):
    merge = {"Content-Type": "application/merge-patch+json"}
    kube.manifests.http.patch(f"/api/v1/nodes/{node}{part}", json=body, headers=merge).raise_for_status()


def test_a_smaller_node_gets_a_reserve_that_fixes_it(kube, cloud, tmp_path):
    patch(kube, wake(cloud, COMPILE), {"status": {"allocatable": {"memory": "50Gi", "cpu": "31"}}}, "/status")
    kube.apply(
        wrapped("DaemonSet", pod(COMPILE, ANY, name="logs", namespace="ml", limits={"memory": "2Gi", "cpu": "250m"}))
    )
    until(lambda: any("nodeName" in each["spec"] for each in kube.get("/api/v1/namespaces/ml/pods")["items"]))
    (job := tmp_path / "job.yaml").write_text(yaml.safe_dump(pod(COMPILE, ANY, limits={"memory": "49Gi"})))
    write_stack(tmp_path)
    assert poolctl("check", "-f", job, cwd=tmp_path).code == 0

    code, pools = verify(COMPILE, cwd=tmp_path)
    (finding,) = pools[COMPILE]["findings"]
    assert (code, finding["rule"]) == (0, "node-reserve")
    assert "memory: it leaves pods 48 GiB, and 54.4 GiB was assumed. DaemonSets take 2 GiB." in finding["detail"]
    assert finding["fixes"] == ["set guardrails.nodeReserve: {memoryPercent: 25, cpu: 1.25}"]

    write_stack(tmp_path, guardrails={"nodeReserve": yaml.safe_load(finding["fixes"][0].partition(": ")[2])})
    assert verify(COMPILE, cwd=tmp_path)[1][COMPILE]["findings"] == []
    assert "pod-placement" in poolctl("check", "-f", job, cwd=tmp_path).out


def test_every_other_difference_is_a_finding(kube, cloud):
    node = wake(cloud, L40S)
    patch(kube, node, {"status": {"allocatable": {"memory": "94Gi", "ephemeral-storage": "99Gi", GPU: "4"}}}, "/status")
    labels = {"kubernetes.io/arch": "arm64", "nvidia.com/gpu.count": None, "team": "a", "nvidia.com/cuda": "12"}
    patch(kube, node, {"metadata": {"labels": labels}, "spec": {"taints": []}})
    found = {each["rule"]: each["message"] for each in verify(L40S)[1][L40S]["findings"]}
    assert list(found) == ["node-reserve", "node-disk", "node-gpus", "node-labels", "node-taints"]
    assert "more room than assumed" in found["node-reserve"]
    assert "request at most ephemeral-storage: 99Gi" in found["node-disk"]
    assert "leaves pods 4, and 1 was assumed" in found["node-gpus"]
    lines = "It lacks nvidia.com/gpu.count. It has kubernetes.io/arch=arm64, and amd64 was assumed. It also has team."
    assert lines in found["node-labels"]
    assert "It lacks nvidia.com/gpu=present:NoSchedule" in found["node-taints"]


def test_it_shows_the_cost_and_asks():
    unasked = poolctl("verify", L40S, COMPILE, H100, "--timeout=1h")
    assert (unasked.code, "Add --yes" in unasked.err) == (2, True)
    assert re.search(rf"{L40S} +wake a node +3\.00 EUR", unasked.err)  # two hours, with a disk and an address
    declined = poolctl("verify", L40S, stdin=Terminal("n\n"))
    assert (declined.code, "Nothing was started." in declined.err, declined.out) == (1, True, "")
    agreed = poolctl("verify", "platform", stdin=Terminal("y\n"), terminal=True)
    assert (agreed.code, "1 of 1 pool started a pod." in agreed.out) == (0, True)


def test_an_outage_does_not_end_the_run_and_is_no_verdict(monkeypatch):
    looks, read_view = iter([True, False, *[True] * 8]), command.read_view

    def flaky(*arguments):
        if next(looks, False):
            return read_view(*arguments)
        raise Unavailable("It is down.")

    monkeypatch.setattr(command, "read_view", flaky)
    code, pools = verify("platform", COMPILE, "--timeout=12")
    assert (code, [each["reason"] for each in pools.values()]) == (2, [None, "unavailable"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["platfrom"], "Did you mean platform?"),
        ([""], "has no pool ''"),
        (["--timeout=soon"], "must be a duration"),
        (["--timeout=0"], "must be a duration"),
        (["--namespace="], "is empty"),
        (["--namespace=absent"], 'refused: namespaces "absent" not found'),
    ],
)
def test_bad_input(arguments, words):
    result = poolctl("verify", "--yes", *arguments)
    assert (result.code, words in result.err) == (2, True), result.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_pending_pod_goes_however_the_command_ends(box, kube, monkeypatch, number):
    monkeypatch.setitem(box.environment, command.AUTOSCALER_VARIABLE, "true")
    timeout = "--timeout=5" if number == signal.SIGKILL else "--timeout=10m"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with box.start("poolctl", "verify", L40S, "--yes", timeout, **pipes) as process:
        until(lambda: left(kube, OURS[:1]) and not left(kube, OURS[2:3]))
        for _ in range(2):
            process.send_signal(number)
        output, _ = process.communicate()
    if number == signal.SIGKILL:
        assert left(kube, OURS[:1])[0]["status"]["phase"] == "Pending"
        until(lambda: not left(kube))
    else:
        assert (process.returncode, f"New nodes of {L40S} go after about 10 minutes" in output) == (130, True)


def test_the_sandbox_says_what_it_shows(box):
    result = box.run("poolctl", "verify", "platform", COMPILE, "--yes")
    assert (result.returncode, "No container ran" in result.output) == (1, True)
    assert f"`poolctl sandbox scale {COMPILE} 1`" in result.output
