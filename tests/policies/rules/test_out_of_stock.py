import pytest

from capacity.live import LiveAccount
from capacity.snapshot import take_snapshot
from tests.policies.rules.raw import BURST, check_raw
from tests.stacks import COMPILE, H100, L40S, bring_up, check, production, summarize, waiver

pytestmark = pytest.mark.usefixtures("api")

TYPE = "POP2-HC-32C-64G"


def stack(pool=None, **cluster):
    return production(pools={COMPILE: pool or {}}, cluster=cluster, guardrails={"budget": None})


def stock_out(cloud, before=None, running=0):
    owned = bring_up(cloud, stack(before))
    cloud.scale(COMPILE, running)
    cloud.stock[TYPE] = "shortage"
    return owned


def of_this_rule(findings):
    return [finding for finding in findings if finding.rule == "out-of-stock"]


def test_a_new_pool_that_needs_a_node_now():
    (finding,) = of_this_rule(check(production(pools={H100: {"minSize": 1}, L40S: {"minSize": 1}})))
    assert (finding.level, finding.pool, finding.path[-1]) == ("block", H100, "minSize")
    assert finding.summary == "`up` would wait 30 minutes for a node of pool ci-training-h100, and then fail."
    assert finding.detail == ("The pool needs 1 new node at once.", "H100-1-80G is out of stock in fr-par-2.")
    assert finding.fixes == ("set pools.ci-training-h100.minSize: 0", "wait until there is stock")


@pytest.mark.parametrize(
    ("before", "running", "edit", "level", "said"),
    [
        ({}, 0, {}, None, ""),
        ({}, 2, {"minSize": 2}, None, ""),
        ({"minSize": 2}, 2, {"minSize": 2, "labels": {"a": "b"}}, None, ""),
        ({}, 0, {"rootVolumeGb": 150}, None, ""),
        ({}, 2, {"minSize": 3}, "block", "needs 1 new node at once"),
        ({}, 1, {"autoscaling": False, "size": 3}, "block", "set pools.ci-compile-cpu.size: 1"),
        (
            {"minSize": 1},
            1,
            {"minSize": 1, "rootVolumeGb": 150},
            "block",
            "deleted first. Fix: set pools.ci-compile-cpu.rootVolumeGb: 100",
        ),
        ({}, 1, {"rootVolumeGb": 150}, "warn", "give up its 1 running node"),
        ({"autoscaling": False, "size": 0}, 0, {"minSize": 1}, "warn", "run `poolctl doctor --fix` once"),
        ({"autoscaling": False, "size": 1}, 1, {"minSize": 2}, "warn", "run `poolctl doctor --fix` once"),
    ],
)
def test_an_edit_to_a_live_pool(cloud, before, running, edit, level, said):
    stock_out(cloud, before, running)
    findings = of_this_rule(check(stack(edit)))
    assert [(finding.level, said in finding.message) for finding in findings] == [(level, True)] * bool(level)


@pytest.mark.parametrize(
    ("cluster", "running", "warns"),
    [
        ({"version": "1.37"}, 1, True),
        ({"version": "1.37"}, 0, False),
        ({"version": "1.37", "upgradePools": False}, 1, False),
        ({"version": "1.36.5"}, 1, False),
    ],
)
def test_a_minor_upgrade_needs_stock_for_the_nodes_that_it_replaces(cloud, cluster, running, warns):
    owned = stock_out(cloud, running=running)
    assert summarize(of_this_rule(check(stack(**cluster), owned))) == [("warn", "out-of-stock", COMPILE)] * warns


def test_a_snapshot_only_warns(cloud):
    cloud.stock[TYPE] = "shortage"
    (finding,) = check(stack({"minSize": 1}), account=take_snapshot(LiveAccount(), "fr-par")[0])
    assert (finding.level, "when the snapshot was taken" in finding.message) == ("warn", True)


def test_it_can_be_waived(cloud):
    cloud.stock["DEV1-L"] = "shortage"
    assert "change pools.platform.type" in check(production())[0].message
    findings = check(production(guardrails=waiver("out-of-stock", "platform")))
    assert summarize(findings) == [("waived", "out-of-stock", "platform")]


def test_a_raw_pool_is_created_at_its_size():
    findings = check_raw(gpu=BURST | {"nodeType": "H100-1-80G", "size": 1})
    assert summarize(of_this_rule(findings)) == [("block", "out-of-stock", "gpu")]


def test_a_live_raw_pool_that_gives_no_minimum_keeps_its_own(cloud):
    owned = stock_out(cloud)
    pools = {COMPILE: {"nodeType": TYPE, "autoscaling": True, "size": 1, "maxSize": 4}}
    assert of_this_rule(check_raw(live=owned.cluster, **pools)) == []
