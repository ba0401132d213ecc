"""Slices on the real scheduler, and what `why`, `doctor` and the admission policy make of them and of placeholders."""

import pytest
import yaml

from capacity.scheduling import BURST_TAINT, GPU
from capacity.slices import USE_CONFIG_MAP
from capacity.warm import DAY, Window
from pools.components.in_cluster import warm
from tests.e2e.kube import Kube, pod, until, wrapped
from tests.poolctl.operating import minutes_ago, nodes_of, poolctl
from tests.stacks import COMPILE, H100, L40S, edited, production

ANY = {"operator": "Exists"}
NIGHTS = {"days": "sun", "from": "23:30", "to": "1:15", "timeZone": "America/New_York"}
STACK = production(
    cluster={"admission": "deny"},
    pools={H100: {"sharing": {"mig": "1g.10gb"}}, L40S: {"sharing": {"timeSlices": 4}}, COMPILE: {"warm": [NIGHTS]}},
)


@pytest.fixture(scope="module")
def box(open_sandbox):
    with open_sandbox(control_plane=True) as box:
        box.cloud.stock["H100-1-80G"] = "available"
        box.write_stack(STACK)
        result = box.pulumi("up", "--skip-preview")
        assert result.returncode == 0, result.output
        assert USE_CONFIG_MAP in result.output
        # The packs read the CronJobs too, and have nothing to say of them.
        assert "CronJob kube-system" not in result.output
        yield box


@pytest.fixture
def kube(box, no_real_account, monkeypatch):
    for name, value in box.api.environment.items():
        monkeypatch.setenv(name, value)
    yield (kube := Kube(box))
    for space in ("default", "kube-system"):
        kube.send("DELETE", f"/api/v1/namespaces/{space}/pods", {"gracePeriodSeconds": 0}, "").raise_for_status()
    for pool in (H100, L40S, COMPILE):
        wake(box, pool, 0)


def wake(box, pool, size=1, minutes=90):
    with box.cloud.writing():
        box.cloud.scale(pool, size)
        for node in nodes_of(box.cloud, pool):
            node["created_at"] = minutes_ago(minutes)


def run(box, *arguments):
    return poolctl(*arguments, "--format=json", cwd=box.project)


def is_tried(live):
    return live["status"].get("conditions")


def placeholder(pool):
    (cron_job,) = warm.cron_jobs(pool, [Window((0,), 0, DAY, "UTC")], [BURST_TAINT])
    template = cron_job["spec"]["jobTemplate"]["spec"]["template"]
    template["spec"]["tolerations"].append(ANY)
    return edited(template, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "it", "namespace": "kube-system"}})


def test_seven_pods_run_on_one_mig_node_and_the_eighth_waits_as_check_said(box, kube, tmp_path):
    def said(replicas):
        notebooks = wrapped("Deployment", pod(H100, ANY, limits={GPU: 1}))
        notebooks["spec"] |= {"replicas": replicas, "strategy": {"type": "Recreate"}}
        (file := tmp_path / "notebooks.yaml").write_text(yaml.safe_dump(notebooks))
        return [each for each in run(box, "check", "-f", file).json["findings"] if each["rule"] == "pod-placement"]

    assert said(7) == []
    (finding,) = said(8)
    assert "7" in finding["message"]

    wake(box, H100)
    pods = [kube.settle(pod(H100, ANY, name=f"notebook-{n}", limits={GPU: 1}), is_tried) for n in range(8)]
    (node,) = nodes_of(box.cloud, H100)
    assert [each["spec"].get("nodeName") for each in pods] == [node["name"]] * 7 + [None]
    (waiting,) = run(box, "why").json["pods"]
    assert (waiting["name"], waiting["reason"]) == ("notebook-7", "at-maximum")


def test_a_second_preview_changes_nothing(box):
    result = box.pulumi("preview", "--expect-no-changes", packs=False)
    assert result.returncode == 0, result.output


def test_the_admission_policy_counts_slices(kube):
    kube.wait_for("denied", pod(H100, ANY, limits={GPU: 8}))
    kube.wait_for("warned", pod(H100, ANY, limits={GPU: 7}))
    assert "more slices than a node has GPUs" in kube.ask(pod(L40S, ANY, limits={GPU: 2}))[1]
    assert kube.ask(pod(H100, ANY, limits={GPU: 1})) == kube.ask(pod()) == ("admitted", "")
    assert kube.ignored_errors() == []


def test_a_placeholder_would_pass_the_admission_policy_in_any_namespace(kube):
    kube.wait_for("denied", pod("nowhere"))
    cron_jobs = kube.get("/apis/batch/v1/namespaces/kube-system/cronjobs")["items"]
    assert len(cron_jobs) == 3
    copy = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "copy"}, "spec": cron_jobs[0]["spec"]}
    assert kube.ask(copy) == ("admitted", "")


@pytest.mark.parametrize(("pool", "fix"), [(L40S, USE_CONFIG_MAP), (H100, "nvidia-mig-manager")])
def test_doctor_notices_a_node_that_lacks_its_slices_once_it_has_had_time(box, kube, pool, fix):
    def found():
        return [each for each in run(box, "doctor").json["findings"] if each["kind"] == "no-slices"]

    wake(box, pool)
    assert found() == []
    name, whole = nodes_of(box.cloud, pool)[0]["name"], {GPU: "1"}
    status = {"capacity": whole, "allocatable": whole}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}
    kube.manifests.apply(node, status=True)
    (finding,) = found()
    assert (finding["level"], finding["pool"]) == ("problem", pool)
    assert fix in finding["fixes"][0]
    wake(box, pool, minutes=2)
    assert found() == []


def test_a_placeholder_is_no_pod_that_waits_or_that_will_make_room(box, kube):
    kube.settle(placeholder(L40S), is_tried)
    assert run(box, "why").json["pods"] == []

    wake(box, L40S)
    until(lambda: "nodeName" in kube.get(kube.path(placeholder(L40S)))["spec"])
    (node,) = run(box, "why").json["nodes"]
    assert node["heldBy"] == ["its pool's warm window, until 24:00 UTC"]
    kube.schedule(pod(L40S, ANY, name="server", limits={"cpu": 7}, restartPolicy="Always"))
    kube.settle(pod(L40S, ANY, limits={"cpu": 7}), is_tried)
    (waiting,) = run(box, "why").json["pods"]
    assert waiting["summary"].startswith("It stays Pending")


def test_a_window_that_gets_no_node_is_a_stuck_pool(box, kube, monkeypatch):
    monkeypatch.setitem(box.cloud.stock, "POP2-HC-32C-64G", "shortage")
    kube.settle(placeholder(COMPILE), is_tried)
    result = run(box, "doctor")
    (finding,) = (each for each in result.json["findings"] if each["level"] == "problem")
    assert (result.code, finding["pool"]) == (1, COMPILE)
    assert "warm window" in finding["message"]
    assert "out of stock" in finding["message"]
