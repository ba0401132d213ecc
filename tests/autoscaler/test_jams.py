"""The two ways in which one pool that cannot get a node stalls a healthy one, and a stuck rollout."""

import yaml

from capacity.scheduling import GPU
from tests.e2e.kube import pod, wrapped
from tests.stacks import COMPILE, H100, L40S, edited

SIZE_REPAIR_FAILED = "Failed to fix node group sizes"


def pools_with_problems(rig):
    code, report = rig.poolctl("doctor")
    found = {finding["pool"] for finding in report["findings"] if finding["level"] == "problem"}
    assert code == bool(found)
    return found


def fix(rig):
    _, report = rig.poolctl("doctor", "--fix", "--yes")
    return [each["pool"] for each in report["fixed"]]


def test_a_failed_node_that_counts_as_on_its_way_stalls_the_pods_that_fit_it(rig):
    rig.cloud.quota["H100-1-80G"] = 0
    rig.submit("train", "training", limits={GPU: 1})
    rig.until(rig.resized)
    if not rig.deletes_failed_nodes:
        rig.let_it_think(30)
        assert (rig.resized(), rig.statuses(H100), rig.has_started("train")) == ([H100], ["creation_error"], [])
        assert pools_with_problems(rig) == {H100}
        assert fix(rig) == [H100]

    assert rig.runs_on("train") == L40S
    assert rig.statuses(H100) == []


def test_a_pool_that_cannot_reach_its_minimum_stalls_every_pool(rig):
    rig.box.autoscaler.flags["max-node-provision-time"] = "10s"
    rig.cloud.quota["POP2-HC-32C-64G"] = 1
    rig.edit_pool(COMPILE, min_size=2, size=2)
    rig.until(lambda: SIZE_REPAIR_FAILED in rig.log)

    rig.submit("train", L40S, limits={GPU: 1})
    rig.let_it_think(20)
    assert rig.resized() == []
    assert sorted(rig.statuses(COMPILE)) == ["creation_error", "ready"]
    assert pools_with_problems(rig) == {COMPILE}

    assert fix(rig) == [COMPILE]
    assert rig.runs_on("train") == L40S


def test_why_names_a_stuck_rollout_and_its_fix_ends_it(rig):
    def server(image, **spec):
        template = pod(L40S, {"operator": "Exists"}, name="server", limits={GPU: 1})
        template["spec"]["containers"][0]["image"] = image
        return edited(wrapped("Deployment", template), {"spec": spec})

    def running():
        pods = rig.kube.get("/api/v1/namespaces/default/pods")["items"]
        return [each["spec"]["containers"][0]["image"] for each in pods if each["status"]["phase"] == "Running"]

    def stuck():
        return [each for each in rig.poolctl("why")[1]["pods"] if "rollout" in each["summary"]]

    try:
        rig.kube.apply(server("old"))
        rig.until(lambda: running() == ["old"])
        rig.kube.apply(server("new"))
        (answer,) = rig.until(stuck)
        rig.let_it_think()
        assert running() == ["old"]
        strategy = yaml.safe_load(answer["fixes"][0].removeprefix("set spec."))
        rig.kube.apply(server("new", **strategy))
        rig.until(lambda: running() == ["new"])
    finally:
        rig.kube.delete("/apis/apps/v1/namespaces/default/deployments/server")
        rig.kube.delete("/apis/apps/v1/namespaces/default/replicasets")
