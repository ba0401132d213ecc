"""What `doctor --fix` changes, and all that it must not."""

from copy import deepcopy
from uuid import uuid4

import pytest

from capacity.live import LiveAccount
from capacity.scaleway.names import type_name
from poolctl.doctor import fixer
from poolctl.doctor.examination import examine
from poolctl.doctor.plan import plan
from poolctl.doctor.report import Edit, as_yaml
from poolctl.sandbox.cloud import Cloud, Reply
from poolctl.target import Target
from pools.spec.stack_file import load_yaml
from tests.poolctl.operating import (
    COMPILE,
    H100,
    JAMMED,
    L40S,
    POOLS,
    ROOT,
    add_pool,
    minutes_ago,
    nodes_of,
    poolctl,
    printed_edit,
    unjam,
    write_stack,
)

FIX = ("doctor", "--fix", "--yes")
PARKED = [False, 0, 0, 0]


@pytest.fixture
def cloud():
    return Cloud.open(scenario="quota-jam")


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(fixer, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(fixer, "PATIENCE_SECONDS", 5)


def ready_nodes(cloud):
    return {id for id, node in cloud.nodes.items() if node["status"] == "ready"}


def sizes(cloud, name):
    return [cloud.pool(name)[key] for key in ("autoscaling", "min_size", "size", "max_size")]


class Agreeing:
    """Standard input that says yes, but only after something has happened."""

    def __init__(self, meanwhile):
        self._meanwhile = meanwhile

    def readline(self):
        self._meanwhile()
        return "y\n"


def test_the_stuck_pool_is_cleared_once_and_nothing_else_is_touched(api, cloud):
    other = cloud.add_cluster("other")["id"]
    cloud.add_pool(other, "base", "DEV1-M", size=1)
    cloud.add_pool(other, "their-jam", "H100-SXM-2-80G", size=1, autoscaling=True)
    pool, (node,) = cloud.pool(JAMMED), nodes_of(cloud, JAMMED)
    expected = deepcopy((cloud.pools, cloud.nodes))
    del expected[1][node["id"]]
    expected[0][pool["id"]].update(autoscaling=False, size=0, max_size=0, status="ready")
    result = poolctl("doctor", "--fix", stdin="Y\n")
    assert result.code == 0
    assert f"{JAMMED}: remove node {node['name']}" in result.out
    assert (cloud.pools, cloud.nodes) == expected
    writes = len(api.writes)
    again = poolctl(*FIX, "--format", "json")
    assert (again.code, [each["kind"] for each in again.json["findings"]], len(api.writes)) == (0, ["parked"], writes)
    assert again.json["edits"][0]["entry"] == printed_edit(result.out)[JAMMED]


@pytest.mark.parametrize(
    ("arguments", "answer", "code", "message"),
    [
        (["--fix"], "n\n", 1, "Nothing was changed"),
        (["--fix", "--format=json"], "\n", 1, "Nothing was changed"),
        (["--fix"], "", 2, "In CI, add --yes"),
        (["--yes"], "", 2, "Give both"),
        (["--fix", "--yes", "--account", "account.json"], "", 2, "a snapshot is the past"),
        (["--fix", "--yes", "--cluster", "c"], "", 2, "no cluster c "),
    ],
)
def test_nothing_changes_without_a_yes(api, arguments, answer, code, message):
    result = poolctl("doctor", *arguments, stdin=answer)
    assert (result.code, api.writes) == (code, [])
    assert message in result.err


def named_in_the_stack(cloud):
    cloud.pool(JAMMED)["labels"] |= {"team": "ml"}
    return {JAMMED: {"kind": "h100", "type": "H100-SXM-2-80G", "labels": {"team": "ml"}}}


def over_quota(cloud):
    unjam(cloud).quota["POP2-HC-32C-64G"] = 2
    cloud.scale(COMPILE, 4)
    return {}


def over_quota_at_a_fixed_size(cloud):
    over_quota(cloud)
    cloud.pool(COMPILE)["autoscaling"] = False
    return {COMPILE: {"kind": "compile-cpu", "maxSize": 4, "autoscaling": False, "size": 4}}


def platform_short_of_its_minimum(cloud):
    unjam(cloud).quota["DEV1-L"] = 0
    nodes_of(cloud, "platform")[0].update(status="creation_error", provider_id="")
    return {}


def quota_gone_before_any_node(cloud):
    unjam(cloud).quota["H100-1-80G"] = 0
    return {}


def stuck_without_a_server(cloud):
    unjam(cloud).scale(COMPILE, 2)
    nodes_of(cloud, COMPILE)[0].update(status="creating", provider_id="", created_at=minutes_ago(60))
    return {}


def busy_and_protected_with_no_quota(cloud):
    unjam(cloud).scale(COMPILE, 1)
    cloud.quota["POP2-HC-32C-64G"] = 0
    return {COMPILE: {"kind": "compile-cpu", "maxSize": 4, "protect": True}}


@pytest.mark.parametrize(
    ("fault", "pool", "code", "live", "edit"),
    [
        (lambda cloud: {}, JAMMED, 0, PARKED, {"enabled": False}),
        (named_in_the_stack, JAMMED, 1, PARKED, {"labels": {"team": "ml"}, "enabled": False}),
        (over_quota, COMPILE, 0, [True, 0, 2, 2], {"maxSize": 2}),
        (over_quota_at_a_fixed_size, COMPILE, 0, [False, 2, 2, 2], {"size": 2}),
        (platform_short_of_its_minimum, "platform", 0, [False, 2, 2, 2], {"autoscaling": False, "size": 2}),
        (quota_gone_before_any_node, H100, 1, PARKED, {"enabled": False}),
        (busy_and_protected_with_no_quota, COMPILE, 0, [False, 1, 1, 1], {"autoscaling": False, "size": 1}),
    ],
)
def test_short_of_quota_ready_nodes_stay_and_the_printed_edit_passes(
    api, cloud, tmp_path, fault, pool, code, live, edit
):
    pools = fault(cloud)
    ready = ready_nodes(cloud)
    result = poolctl(*FIX, "--config", write_stack(tmp_path, pools))
    assert (result.code, sizes(cloud, pool), set(cloud.nodes)) == (code, live, ready)
    assert not any("size" in request.body for request in api.writes if live[2])
    assert "[drift]" not in result.out.partition("Afterwards")[2]
    printed = printed_edit(result.out)
    assert printed[pool].items() >= edit.items()
    edited = write_stack(tmp_path, pools | printed)
    assert poolctl("check", "--config", edited).code == 0
    after = poolctl("doctor", "--config", edited)
    assert (after.code, "[drift]" in after.out) == (0, False)


def test_a_fault_whose_cause_has_passed_leaves_the_files_bounds(api, cloud):
    stuck_without_a_server(cloud)
    ready = ready_nodes(cloud)
    assert (poolctl(*FIX, "--strict").code, sizes(cloud, COMPILE), set(cloud.nodes)) == (0, [True, 0, 1, 4], ready)


def burst_pool_out_of_stock(cloud):
    unjam(cloud).scale(H100, 1)
    return {}


def warm_pool_out_of_stock(cloud):
    burst_pool_out_of_stock(cloud)
    cloud.pool(H100)["min_size"] = 1
    return {H100: {"kind": "h100", "minSize": 1}}


def busy_pool_out_of_stock(cloud):
    unjam(cloud).scale(COMPILE, 2)
    cloud.stock["POP2-HC-32C-64G"] = "shortage"
    cloud.scale(COMPILE, 4)
    return {}


def platform_out_of_stock(cloud):
    unjam(cloud).stock["DEV1-L"] = "shortage"
    nodes_of(cloud, "platform")[0].update(status="creation_error", provider_id="")
    return {}


@pytest.mark.parametrize(
    ("fault", "pool", "finding", "meanwhile", "afterwards"),
    [
        (burst_pool_out_of_stock, H100, ("problem", "parked"), PARKED, [True, 0, 0, 1]),
        (warm_pool_out_of_stock, H100, ("problem", "parked"), PARKED, [True, 1, 1, 1]),
        (busy_pool_out_of_stock, COMPILE, ("warn", "held"), [True, 0, 2, 2], [True, 0, 2, 4]),
        (platform_out_of_stock, "platform", ("warn", "held"), [False, 2, 2, 2], [True, 3, 3, 3]),
    ],
)
def test_the_fix_for_a_stock_out_undoes_itself(api, cloud, tmp_path, fault, pool, finding, meanwhile, afterwards):
    fix = (*FIX, "--format", "json", "--config", write_stack(tmp_path, fault(cloud), guardrails={"budget": {}}))
    ready = ready_nodes(cloud)
    fixed = poolctl(*fix)
    assert [(each["level"], each["kind"]) for each in fixed.json["findings"]] == [finding]
    assert (fixed.code, fixed.json["edits"], sizes(cloud, pool)) == (int("problem" in finding), [], meanwhile)
    assert poolctl(*fix).json["fixed"] == []

    cloud.stock[type_name(cloud.pool(pool)["node_type"])] = "available"
    woken = poolctl(*fix)
    assert (woken.code, woken.json["findings"], sizes(cloud, pool)) == (0, [], afterwards)
    assert ready <= ready_nodes(cloud)


@pytest.mark.parametrize(
    ("entry", "sections", "outside", "code", "words"),
    [
        ({"autoscaling": False, "size": 0}, {}, 0, 0, "The stack file parks it"),
        ({"enabled": False}, {}, 0, 0, "`pulumi up`, which removes it"),
        ({"type": "L40S-2-48G"}, {}, 0, 0, "another type or zone"),
        ({}, {}, 1, 1, "is used up (1 of 1)"),
        ({"maxSize": 2}, {}, 0, 1, "can bring L40S-1-48G to 2, and the quota is 1"),
        ({"minSize": 1}, {"guardrails": {"budget": {"idleMonthly": 150}}}, 0, 1, "over its budget"),
    ],
)
def test_a_pool_stays_parked_unless_the_file_and_the_quota_allow(
    api, cloud, tmp_path, entry, sections, outside, code, words
):
    unjam(cloud).pool(L40S).update(autoscaling=False, max_size=0)
    for _ in range(outside):
        cloud.add_server("L40S-1-48G")
    result = poolctl(*FIX, "--config", write_stack(tmp_path, {L40S: {"kind": "l40s"} | entry}, **sections))
    assert (result.code, api.writes) == (code, [])
    assert words in result.out


def parked_with_stock(cloud):
    unjam(cloud).pool(L40S).update(autoscaling=False, max_size=0)


@pytest.mark.parametrize(
    ("fault", "pool", "live"),
    [
        (lambda cloud: None, JAMMED, PARKED),
        (busy_pool_out_of_stock, COMPILE, [True, 0, 2, 2]),
        (platform_out_of_stock, "platform", [False, 2, 2, 2]),
        (stuck_without_a_server, COMPILE, [True, 0, 1, 4]),
        (parked_with_stock, L40S, [True, 0, 0, 1]),
    ],
)
def test_two_runs_at_once_end_as_one_does(api, cloud, fault, pool, live):
    """A whole second run comes between the first one's look and its request, for each request in turn."""
    fault(cloud)
    start, ready = deepcopy((cloud.pools, cloud.nodes)), ready_nodes(cloud)
    account = LiveAccount()
    (cluster,) = account.clusters("fr-par")
    (planned,) = plan(examine(account, cluster, Target.of(None, ROOT / "Pulumi.production.yaml", None), None))

    class Overtaken(fixer.Fixer):
        def _send(self, step, pool):
            if step is late:
                assert fixer.Fixer(cluster, LiveAccount).apply(planned)
            return super()._send(step, pool)

    for late in planned.steps:
        cloud.pools, cloud.nodes = deepcopy(start)
        assert Overtaken(cluster, LiveAccount).apply(planned)
        assert (sizes(cloud, pool), set(cloud.nodes)) == (live, ready), late


def nodes_that_the_list_lacks(cloud):
    over_quota(cloud)
    del cloud.nodes[nodes_of(cloud, COMPILE)[0]["id"]]


def size_that_leaves_the_failed_node_out(cloud):
    over_quota(cloud)
    cloud.pool(COMPILE)["size"] = 2


def only_pool_that_keeps_a_node(cloud):
    unjam(cloud).scale(COMPILE, 1)
    for node in nodes_of(cloud, "platform"):
        node["status"] = "creation_error"


def stuck_with_a_server(cloud):
    nodes_of(unjam(cloud), "platform")[0].update(status="creating", created_at=minutes_ago(60))


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (size_that_leaves_the_failed_node_out, "could cost a live one"),
        (nodes_that_the_list_lacks, "could cost a live one"),
        (only_pool_that_keeps_a_node, "no other pool keeps a node"),
        (stuck_with_a_server, "It may have run before"),
        (lambda cloud: cloud.pool(JAMMED).update(status="locked"), "while the pool's status is locked"),
    ],
)
def test_what_is_unsafe_is_left_alone(api, cloud, fault, why):
    fault(cloud)
    result = poolctl(*FIX)
    assert (result.code, api.writes) == (1, [])
    assert why in result.out


def test_a_node_that_gets_ready_while_it_asks_is_spared(api, cloud):
    result = poolctl("doctor", "--fix", stdin=Agreeing(lambda: nodes_of(cloud, JAMMED)[0].update(status="ready")))
    assert (result.code, api.writes) == (1, [])
    assert "it now has 1 live node" in result.err


@pytest.mark.parametrize(
    ("fault", "pool", "live"),
    [
        (lambda cloud: None, JAMMED, PARKED),
        (over_quota, COMPILE, [True, 0, 2, 2]),
        (platform_short_of_its_minimum, "platform", [False, 2, 2, 2]),
        (stuck_without_a_server, COMPILE, [True, 0, 1, 4]),
    ],
)
def test_a_failed_node_that_takes_the_place_of_a_planned_one_goes_too(api, cloud, fault, pool, live):
    """The autoscaler deletes a failed node, and a pool that is at its minimum gets another at once."""
    fault(cloud)
    ready = ready_nodes(cloud)

    def swap():
        for id in set(cloud.nodes) - ready:
            node = cloud.nodes.pop(id) | {"id": str(uuid4()), "status": "creation_error"}
            cloud.nodes[node["id"]] = node

    result = poolctl("doctor", "--fix", stdin=Agreeing(swap))
    assert (result.code, sizes(cloud, pool), set(cloud.nodes)) == (0, live, ready)


def test_it_looks_again_before_every_step(api, cloud):
    over_quota(cloud)
    last = nodes_of(cloud, COMPILE)[-1]
    api.intercept = lambda request: last.update(status="ready") if request.method == "DELETE" else None
    result = poolctl(*FIX)
    assert (result.code, sizes(cloud, COMPILE), last["id"] in cloud.nodes) == (1, [True, 0, 3, 4], True)
    assert f"{last['name']} has come to life" in result.err


def test_a_size_that_falls_while_it_asks_stops_the_removal(api, cloud):
    over_quota(cloud)
    cloud.pool(COMPILE)["min_size"] = 2
    result = poolctl("doctor", "--fix", stdin=Agreeing(lambda: cloud.pool(COMPILE).update(size=2)))
    assert (result.code, api.writes) == (1, [])


def test_it_waits_for_a_slow_or_busy_api(api, cloud):
    (node,) = nodes_of(cloud, JAMMED)
    deletions, looks = [Reply(409, {"message": "transient state"}), Reply(200, node | {"status": "deleting"})], []

    def slowly(request):
        if request.method == "DELETE":
            reply = deletions.pop(0)
            node["status"] = reply.body.get("status", node["status"])
            return reply
        if node["status"] == "deleting" and request.path.endswith("/nodes"):
            looks.append(request)
            if len(looks) == 3:
                cloud.scale(JAMMED, 0)
        return None

    api.intercept = slowly
    assert poolctl(*FIX).code == 0
    assert [request.method for request in api.writes] == ["PATCH", "DELETE", "DELETE"]
    assert sizes(cloud, JAMMED) == PARKED


def test_a_change_that_does_not_take_is_no_success(api, cloud, monkeypatch):
    monkeypatch.setattr(fixer, "PATIENCE_SECONDS", 0)
    api.intercept = lambda request: Reply(200, nodes_of(cloud, JAMMED)[0]) if request.method == "DELETE" else None
    result = poolctl(*FIX)
    assert result.code == 1
    assert "did not remove node" in result.err


def test_a_failed_removal_is_not_repeated_and_a_second_run_finishes(api, cloud):
    api.intercept = lambda request: Reply(500, {"message": "oops"}) if request.method == "DELETE" else None
    result = poolctl(*FIX)
    assert (result.code, [request.method for request in api.writes]) == (2, ["PATCH", "DELETE"])
    assert f"error: Pool {JAMMED}: could not remove node" in result.err
    api.intercept = None
    assert poolctl(*FIX).code == 0


def test_a_name_that_no_stack_file_can_hold_gets_no_entry(api, cloud):
    add_pool(unjam(cloud), "a: b", "H100-SXM-2-80G", size=1)
    result = poolctl(*FIX)
    assert result.code == 0
    assert "The stack file needs no edit" in result.out


def test_the_edit_reads_back_as_it_was_meant(tmp_path):
    entry = {"kind": "cpu", "labels": {"a": "1e3", "b": "true", "c": "089", "d": ""}, "tags": ["x: y", "#\n"]}
    (tmp_path / "edit.yaml").write_text(as_yaml([Edit("007", entry)]))
    assert load_yaml(tmp_path / "edit.yaml") == {"config": {POOLS: {"007": entry}}}
