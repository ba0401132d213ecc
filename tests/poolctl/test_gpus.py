import json
import re
import threading

import pytest

from poolctl import main
from poolctl.commands import gpus
from poolctl.sandbox.cloud import Cloud, Reply
from tests.poolctl.operating import COMPILE, H100, JAMMED, L40S, add_pool, poolctl, unjam, write_snapshot, write_stack


@pytest.fixture
def cloud():
    return Cloud.open(scenario="quota-jam")


def test_on_the_recorded_stock_the_best_pool_is_the_l40s(api, cloud, recordings):
    def replay(request):
        if match := re.search(r"zones/(.+)/products/(?:servers/)?(\w+)$", request.path):
            page = json.loads(
                (recordings / f"instance/{match[2]}/{match[1]}.page-{request.query['page']}.json").read_text()
            )
            return Reply(200, page["body"], page["headers"])
        return None

    unjam(cloud).stock.clear()
    api.intercept = replay
    result = poolctl("--best", entry=main.check_gpu_availability)
    assert (result.code, result.out, result.err) == (0, f"{L40S}\n", "")


def test_the_report_has_every_part(api, cloud):
    cloud.scale(L40S, 1)
    result = poolctl("gpus")
    assert result.code == 0
    for line in (
        r"GPUs in fr-par-2, for cluster ci",
        r"Account data: the Scaleway API at .*, \d{4}-\d\d-\d\d \d\d:\d\d UTC",
        rf"H100-1-80G +H100 PCIe 1x80GB +756 +2\.87 +out of stock +0/1 +{H100}",
        r"H100-SXM-8-80G +H100 SXM 8x80GB +7,912 +25\.33 +available +0/0 +-",
        rf"L40S-1-48G +L40S 1x48GB +362 +1\.47 +low stock +1/1 +{L40S}",
        rf"{JAMMED} +H100-SXM-2-80G +fr-par-2 +1 +1 +warning",
        rf"scw-\S+ +{L40S} +ready",
        rf"{JAMMED}, node scw-\S+: Quota exceeded on cp_servers_type_H100_SXM_2_80G 0/0",
        rf"{H100}: H100-1-80G is out of stock in fr-par-2\.",
        rf"Recommended: {L40S} \(L40S 1x48GB, 1\.47 EUR/h\): it has 1 ready node\.",
    ):
        assert re.search(f"^{line}$", result.out, re.MULTILINE), line
    assert not api.writes


def test_a_warm_node_counts_without_stock_and_json_says_how_to_reach_it(api, cloud):
    cloud.stock["H100-1-80G"] = "available"
    cloud.scale(H100, 1)
    cloud.stock["H100-1-80G"] = "shortage"
    cloud.pool(H100)["tags"] = ["taint=noprefix=team=ml:NoExecute"]
    assert poolctl("gpus", "--best", "--format", "json").json == {
        "pool": H100,
        "type": "H100-1-80G",
        "nodeSelector": {"k8s.scaleway.com/pool-name": H100},
        "tolerations": [
            {"key": "nvidia.com/gpu", "operator": "Equal", "value": "present", "effect": "NoSchedule"},
            {"key": "team", "operator": "Equal", "value": "ml", "effect": "NoExecute"},
        ],
    }


@pytest.mark.parametrize(
    ("arguments", "pool"),
    [
        (["--best", "l40s 1x"], L40S),
        (["PCIE", "--best", "--min-gpu-memory", "80"], H100),
        (["--best", "--prefer", "cheapest"], L40S),
        (["--best", "--max-price", "2"], L40S),
    ],
)
def test_options_narrow_the_choice(api, cloud, arguments, pool):
    cloud.stock["H100-1-80G"] = "available"
    assert poolctl("gpus", *arguments).out == f"{pool}\n"


def test_with_nothing_usable_it_names_what_has_stock_and_quota(api, cloud):
    cloud.stock["H100-1-80G"] = {"fr-par-2": "shortage"}
    cloud.add_server("L40S-1-48G")  # It takes the quota, from outside the cluster.
    api.intercept = lambda request: Reply(403, {"message": "no"}) if "nl-ams-3" in request.path else None
    result = poolctl("gpus", "--best", "h100")
    assert (result.code, result.out) == (1, "")
    named = re.findall(r"^(\S+) in (\S+) \(", result.err, re.MULTILINE)
    assert named[:2] == [("H100-1-80G", "pl-waw-2"), ("L4-1-24G", "fr-par-1")]
    assert ("L40S-1-48G", "fr-par-2") not in named
    assert "Could not look at nl-ams-3" in result.err
    asked = [(request.path, str(request.query)) for request in api.requests]
    assert len(asked) == len(set(asked))


def test_a_new_gpu_in_another_zone_needs_no_release(api, cloud, tmp_path):
    gpu = {"gpu_manufacturer": "NVIDIA", "gpu_name": "R200-SXM", "gpu_memory": 2**39}
    cloud.catalog["R200-1-512G"] = cloud.catalog["L4-1-24G"] | {"gpu_info": gpu}
    add_pool(cloud, "new", "R200-1-512G", zone="fr-par-1")
    waiver = {"rule": "quota-unknown", "pool": "new", "reason": "seen in the console", "until": "2999-01-01"}
    report = poolctl(
        "gpus", "r200 sxm", "--format=json", "--config", write_stack(tmp_path, guardrails={"waivers": [waiver]})
    )
    assert report.json["pool"] == "new"
    assert [(each["zone"], each["tflops"], each["pools"]) for each in report.json["types"]] == [
        ("fr-par-1", None, ["new"]),
        ("fr-par-2", None, []),
    ]


def test_the_cluster_is_never_guessed(api, cloud, tmp_path):
    assert poolctl("gpus", "--best", cwd=tmp_path).out == f"{L40S}\n"
    other = cloud.add_cluster("ci-staging")
    cloud.add_pool(other["id"], "theirs", "L4-1-24G", size=1)
    cloud.clusters = dict(reversed(cloud.clusters.items()))
    assert poolctl("gpus", "--best").out == f"{L40S}\n"
    unsure = poolctl("gpus", "--best", cwd=tmp_path)
    assert (unsure.code, unsure.out) == (2, "")
    assert re.search(r"There are 2 clusters: ci-staging .*, ci .* Say which one with --cluster", unsure.err)
    (tmp_path / "Pulumi.production.yaml").write_text("config: [")
    assert poolctl("gpus", "--best", "--cluster", "ci-staging", cwd=tmp_path).out == "theirs\n"
    assert poolctl("gpus", "--best", "--cluster", f"fr-par/{other['id']}").out == "theirs\n"


def test_a_missing_cluster_is_an_error_after_the_stock(api, tmp_path):
    result = poolctl("gpus", "--config", write_stack(tmp_path, cluster={"name": "cii"}))
    assert result.code == 2
    assert "L40S-1-48G" in result.out
    assert "no cluster cii in fr-par. Did you mean ci?" in result.err


def test_wait_reports_progress_until_stock_returns_or_time_is_up(api, cloud, monkeypatch):
    clock = [0.0]

    class Time:
        monotonic = staticmethod(lambda: clock[0])

        @staticmethod
        def sleep(seconds):
            clock[0] += seconds
            cloud.stock["H100-1-80G"] = "scarce" if clock[0] > 2 else "shortage"

    monkeypatch.setattr(gpus, "time", Time)
    gave_up = poolctl("gpus", "--best", "pcie", "--wait", "1")
    assert (gave_up.code, clock) == (1, [1])
    found = poolctl("gpus", "--best", "pcie", "--wait", "1m30s")
    assert (found.code, found.out) == (0, f"{H100}\n")
    assert found.err.startswith("Waiting, 90 s left.")
    assert "out of stock" in found.err


def test_independent_calls_run_side_by_side(api):
    """Each of these is held until all have come, which calls in a row would never do."""
    paths = ("/quota", "/clusters", "-2/products/servers", "-2/products/servers/availability", "-2/servers")
    together = threading.Barrier(len(paths), timeout=5)

    def hold(request):
        if request.path.endswith(paths):
            together.wait()

    api.intercept = hold
    assert poolctl("gpus", "--best").code == 0
    assert not together.broken


def test_a_snapshot_serves_until_it_is_stale(api, tmp_path):
    assert poolctl("gpus", "--best", "--account", write_snapshot(tmp_path), cwd=tmp_path).out == f"{L40S}\n"
    stale = poolctl("gpus", "--best", "--account", write_snapshot(tmp_path, days_old=40))
    assert (stale.code, stale.out) == (2, "")
    assert "40 days old" in stale.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--wait", "soon"], "such as 90s"),
        (["--wait", "-5m"], "such as 90s"),
        (["--wait", "5m", "--account", "a.json"], "A snapshot never changes"),
        (["--max-price", "nan"], "must be a price"),
        (["--min-gpu-memory", "lots"], "must be an amount of memory"),
        (["--zone", "paris"], "There is no zone paris"),
        (["--cluster", ""], "--cluster is empty"),
        (["--prefer", "best"], "fastest"),
    ],
)
def test_bad_options(arguments, message):
    result = poolctl("gpus", *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_group_is_ranked_in_its_own_order(api, cloud, tmp_path):
    unjam(cloud)
    stack = write_stack(tmp_path, groups={"training": [L40S, H100], "builds": [COMPILE]})

    def best(group):
        return poolctl("gpus", "--best", "--group", group, "--config", stack)

    cloud.stock["H100-1-80G"] = "available"
    assert (poolctl("gpus", "--best").out, best("training").out) == (f"{H100}\n", f"{L40S}\n")
    cloud.stock["L40S-1-48G"] = "shortage"
    assert (best("training").out, best("builds").out) == (f"{H100}\n", f"{COMPILE}\n")
    listed = poolctl("gpus", "--group", "training", "--config", stack, "--format", "json").json["pools"]
    assert [(pool["name"], pool["outcome"]) for pool in listed] == [(L40S, "unusable"), (H100, "recommended")]
    cloud.quota["H100-1-80G"] = 0
    assert (best("training").code, "No pool of the group training" in best("training").err) == (1, True)
    assert (best("trainig").code, "Did you mean training?" in best("trainig").err) == (2, True)


@pytest.mark.parametrize(
    ("groups", "quota", "said"),
    [
        ({}, 1, f"add `{H100}-or-next: [{H100}, {L40S}]` to kapsule-pools:groups"),
        ({"training": [H100, L40S]}, 1, f"Fix: select group.kapsule-pools/training=true to fall back on pool {L40S}"),
        ({"cheap": [L40S, H100]}, 1, f"Fix: select group.kapsule-pools/cheap=true to fall back on pool {L40S}"),
        ({"training": [H100, L40S]}, 0, None),
    ],
)
def test_a_type_that_is_out_of_stock_gets_a_group_that_has_stock_and_quota(api, cloud, tmp_path, groups, quota, said):
    unjam(cloud).quota["L40S-1-48G"] = quota
    out = poolctl("gpus", "--config", write_stack(tmp_path, groups=groups)).out
    assert said in out if said else "group" not in out
