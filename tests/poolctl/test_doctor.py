"""What `doctor` finds."""

import json
import re

import pytest

from poolctl.sandbox.cloud import Cloud, Reply
from tests.poolctl.operating import (
    COMPILE,
    H100,
    JAMMED,
    L40S,
    add_pool,
    minutes_ago,
    nodes_of,
    poolctl,
    unjam,
    write_snapshot,
    write_stack,
)


@pytest.fixture
def cloud():
    return unjam(Cloud.open(scenario="quota-jam"))


def examine(*arguments, **options):
    """The exit code, and each finding by level, kind and pool."""
    result = poolctl("doctor", "--format", "json", *arguments, **options)
    assert all(each["blocks"] and each["fixes"][0] in each["mend"] for each in result.json["findings"])
    return result.code, {(each["level"], each["kind"], each["pool"]): each for each in result.json["findings"]}


def test_the_production_cluster_is_healthy(api):
    assert examine("--strict") == (0, {})


def test_the_cause_of_a_failed_node_comes_from_its_message_or_else_the_account(api, cloud):
    add_pool(cloud, JAMMED, "H100-SXM-2-80G", size=1)
    cloud.scale(H100, 1)
    cloud.scale(L40S, 1)
    nodes_of(cloud, L40S)[0].update(status="creation_error", error_message="internal error")

    def causes():
        code, found = examine()
        assert code == 1
        return [found["problem", "creation-error", pool]["cause"] for pool in (JAMMED, H100, L40S)]

    assert causes() == ["quota", "stock", "unknown"]
    for node in cloud.nodes.values():
        node["error_message"] = ""
    assert causes() == ["quota", "stock", "unknown"]
    nodes_of(cloud, JAMMED)[0]["error_message"] = "out of stock"
    nodes_of(cloud, H100)[0]["error_message"] = "Quota exceeded"
    assert causes() == ["stock", "quota", "unknown"]
    assert not api.writes


def test_a_node_is_stuck_only_once_it_is_overdue(api, cloud):
    cloud.scale(COMPILE, 2)
    young, old = nodes_of(cloud, COMPILE)
    young.update(status="creating", created_at=minutes_ago(10))
    old.update(created_at=minutes_ago(600))
    assert examine() == (0, {})
    old["status"] = "registering"
    code, found = examine()
    assert (code, list(found)) == (1, [("problem", "stuck-node", COMPILE)])
    assert f"{old['name']} is still registering after 600 minutes" in str(found)


def test_statuses(api, cloud):
    cloud.pool("platform").update(status="warning", error_message="a node is unwell")
    nodes_of(cloud, "platform")[0]["status"] = "not_ready"
    cloud.pool(H100)["status"] = "locked"
    cloud.pool(L40S)["status"] = "scaling"
    next(iter(cloud.clusters.values()))["status"] = "locked"
    code, found = examine()
    assert (code, [key[1:] for key in found]) == (
        1,
        [("cluster", None), ("pool-status", "platform"), ("pool-status", H100)],
    )
    assert found["problem", "pool-status", "platform"]["message"].endswith("is not_ready.")
    assert "pulumi up" not in str(found["problem", "pool-status", "platform"])


def test_quota_that_has_dropped(api, cloud, tmp_path):
    cloud.quota |= {"POP2-HC-32C-64G": 2, "H100-1-80G": 0, "DEV1-L": 0}
    cloud.add_server("L40S-1-48G")
    code, found = examine()
    assert code == 1
    assert {key: each["fixes"][0] for key, each in found.items()} == {
        ("problem", "quota", COMPILE): f"set pools.{COMPILE}.maxSize: 2",
        ("problem", "quota", H100): "run `poolctl doctor --fix`",
        ("warn", "quota", L40S): f"set pools.{L40S}.enabled: false",
        ("warn", "quota", "platform"): "ask Scaleway to raise cp_servers_type_DEV1_L in fr-par-2 to 3",
    }
    waiver = {"rule": "quota-headroom", "pool": COMPILE, "reason": "asked for more", "until": "2999-01-01"}
    assert ("warn", "quota", COMPILE) in examine("--config", write_stack(tmp_path, guardrails={"waivers": [waiver]}))[1]


def test_drift_is_a_warning(api, cloud, tmp_path):
    cloud.pool(COMPILE)["max_size"] = 2
    add_pool(cloud, "by-hand", "L4-1-24G")
    pools = {"new": {"kind": "cpu", "type": "PRO2-S"}, H100: {"kind": "h100", "type": "H100-2-80G"}}
    stack = write_stack(tmp_path, pools, cluster={"version": "1.37"})
    code, found = examine("--config", stack)
    assert code == 0
    assert {key[2]: re.split(", and |It ", each["message"])[-1] for key, each in found.items()} == {
        None: "would change version from 1.36.5 to 1.37.",
        H100: "would change type from H100-1-80G to H100-2-80G.",
        COMPILE: "would change maxSize from 2 to 4.",
        "by-hand": "not in the stack file.",
        "new": "not in the cluster.",
    }
    assert "replaces" in found["warn", "drift", H100]["blocks"]
    assert examine("--config", stack, "--strict")[0] == 1


def test_another_cluster_is_not_held_to_the_stack_file(api, cloud):
    cloud.add_pool(cloud.add_cluster("staging")["id"], "nodes", "DEV1-M", size=1)
    result = poolctl("doctor", "--cluster", "staging")
    assert result.code == 0
    assert "0 warnings" in result.out
    assert "Drift was not checked" in result.out


def test_a_pool_that_stayed_below_a_raised_minimum_is_a_problem(api, cloud):
    cloud.pool(L40S)["min_size"] = 1
    code, found = examine()
    assert (code, "size=1" in found["problem", "below-minimum", L40S]["mend"]) == (1, True)


@pytest.mark.parametrize(("kind", "code", "words"), [("pools", 2, "lists no pool"), ("nodes", 1, "[missing-nodes]")])
def test_an_empty_list_is_never_healthy(api, kind, code, words):
    empty = Reply(200, {kind: [], "total_count": 0})
    api.intercept = lambda request: empty if request.path.endswith(f"/{kind}") else None
    result = poolctl("doctor")
    assert (result.code, "is healthy" in result.out) == (code, False)
    assert words in result.out + result.err


def test_a_snapshot_with_no_pool_is_not_healthy(api, cloud, tmp_path):
    snapshot = write_snapshot(tmp_path)
    data = json.loads(snapshot.read_text())
    data["clusters"][0].update(pools=[], nodes=[])
    snapshot.write_text(json.dumps(data))
    code, found = examine("--account", snapshot)
    assert (code, ("problem", "cluster", None) in found) == (1, True)


def test_a_node_that_the_list_lacks_is_a_problem_unless_its_pool_is_scaling(api, cloud):
    del cloud.nodes[nodes_of(cloud, "platform")[0]["id"]]
    code, found = examine()
    assert (code, list(found)) == (1, [("problem", "missing-nodes", "platform")])
    cloud.pool("platform")["status"] = "scaling"
    assert list(examine()[1]) == [("warn", "missing-nodes", "platform")]


def test_a_half_finished_upgrade_shows(api, cloud):
    cloud.pool("platform")["version"] = "1.35.3"
    code, found = examine()
    assert (code, list(found)) == (0, [("warn", "upgrade", "platform")])
    assert "runs 1.35.3, behind the control plane's 1.36.5" in str(found)
    assert "drains its 3 nodes" in str(found)


def test_parked_and_fixed_pools_do_not_drift(api, cloud, tmp_path):
    pools = {}
    for name, kind, size in ((L40S, "l40s", 0), (COMPILE, "compile-cpu", 2)):
        cloud.pool(name)["autoscaling"] = False
        cloud.scale(name, size)
        pools[name] = {"kind": kind, "maxSize": 4, "autoscaling": False, "size": size}
    code, found = examine("--config", write_stack(tmp_path, pools))
    assert (code, list(found)) == (0, [("warn", "parked", L40S)])


def test_a_pool_that_no_file_declares_is_fixed_with_scaleways_cli(api, cloud):
    add_pool(cloud, "by-hand", "L4-1-24G", max_size=3)
    fix = examine()[1]["problem", "quota", "by-hand"]["fixes"][0]
    assert fix == f"run `scw k8s pool update {cloud.pool('by-hand')['id']} max-size=1 region=fr-par`"


@pytest.mark.parametrize("format", ["text", "json"])
@pytest.mark.parametrize("command", ["doctor", "gpus"])
def test_no_line_is_a_command_for_ci_at_any_width(api, cloud, monkeypatch, command, format):
    said = "::error::a ##[error]b ##vso[c]\n::warning::d"
    add_pool(cloud, "::error::pool", "H100-SXM-2-80G", size=1)
    nodes_of(cloud, "::error::pool")[0].update(error_message=said, name="::error::node")
    monkeypatch.setenv("COLUMNS", "1")
    result = poolctl(command, "--format", format)
    assert not re.search(r"^\s*::\w|##(vso)?\[", result.out, re.MULTILINE)
    assert repr(said)[1:-1] in str(result.json) if format == "json" else "warning::d" in result.out
