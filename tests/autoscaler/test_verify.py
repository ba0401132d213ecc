from capacity.live import LiveAccount
from poolctl.target import Target
from poolctl.verify.trials import plan
from poolctl.why.report import read_states, read_view
from tests.autoscaler.conftest import DRA
from tests.e2e.kube import pod
from tests.stacks import COMPILE, H100, L40S


def test_verify_wakes_two_pools_skips_one_that_is_out_of_stock_and_the_pools_empty_again(rig):
    rig.cloud.stock["H100-1-80G"] = "shortage"
    code, report = rig.poolctl("verify", L40S, COMPILE, H100, DRA, "--yes")
    found = [(each["started"], each["nodeSeconds"] is not None, each["reason"]) for each in report["pools"]]
    assert found == [(True, True, None), (True, True, None), (False, False, "out-of-stock"), (True, False, None)]
    assert (code, report["simulated"], sorted(rig.resized())) == (1, True, [COMPILE, L40S])
    assert [each["name"] for each in report["pools"] if each["findings"]] == [H100]
    assert rig.kube.get("/api/v1/namespaces/default/pods")["items"] == []
    rig.until(lambda: rig.size(L40S) == rig.size(COMPILE) == 0)


def test_the_stacks_admission_policies_have_no_word_against_the_jobs(rig, monkeypatch):
    for name, value in rig.box.api.environment.items():
        monkeypatch.setenv(name, value)
    rig.kube.wait_for("warned", pod("no-such-pool"))
    target = Target.of(None, rig.box.project / "Pulumi.production.yaml", None)
    cluster = target.find(account := LiveAccount())
    view = read_view(account, cluster, read_states(account, cluster), target.stack, None)
    for trial in plan(view, [], "default", image="none", seconds=60):
        assert rig.kube.ask(trial.probe.job) == ("admitted", "")
