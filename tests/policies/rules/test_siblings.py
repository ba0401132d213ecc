"""Two clusters in one program use one quota, and each is judged on its own."""

from dataclasses import replace

import pytest

from capacity.live import LiveAccount
from policies.evaluation import evaluate
from policies.model.context import Context
from policies.rules import rules_of
from pools.changes.change import plan_of
from pools.spec import StackSpec
from tests.stacks import COMPILE, TODAY, bring_up, summarize

TYPE = "POP2-HC-32C-64G"
OVER = [("block", "quota-headroom", COMPILE)]


@pytest.fixture(autouse=True)
def _quota(cloud, api):
    cloud.quota[TYPE] = 4


def stack(name, max_size, **pools):
    pools |= {
        f"{name}-platform": {"kind": "platform"},
        COMPILE if name == "ci" else name: {"kind": "compile-cpu", "maxSize": max_size},
    }
    return {"cluster": {"name": name, "zone": "fr-par-2", "version": "1.36"}, "pools": pools}


def check(own, other):
    spec = StackSpec.from_sections(own)
    plan = replace(plan_of(spec), siblings=plan_of(StackSpec.from_sections(other)).pools)
    return evaluate(rules_of("kapsule"), Context(plan, LiveAccount(), spec.guardrails, TODAY), spec.guardrails, TODAY)


def test_their_maxima_add_up():
    assert check(stack("ci", 2), stack("lab", 2)) == []
    (finding,) = check(stack("ci", 3), stack("lab", 2))
    assert summarize([finding]) == OVER
    assert "2 for pool lab of cluster lab" in finding.message
    assert finding.fixes[0] == f"set pools.{COMPILE}.maxSize: 2"


def test_a_siblings_running_nodes_count_once(cloud):
    bring_up(cloud, stack("lab", 2))
    cloud.scale("lab", 2)
    assert check(stack("ci", 2), stack("lab", 2)) == []


def test_a_pool_made_by_hand_in_the_other_cluster_still_counts(cloud):
    bring_up(cloud, stack("lab", 2))
    cloud.add_pool(*cloud.clusters, "by-hand", TYPE, size=1)
    assert summarize(check(stack("ci", 2), stack("lab", 2))) == OVER


def test_a_sibling_that_grows_is_refused_though_this_cluster_is_unchanged(cloud):
    bring_up(cloud, stack("ci", 2))
    bring_up(cloud, stack("lab", 2))
    assert summarize(check(stack("ci", 2), stack("lab", 3))) == OVER


def test_no_rule_judges_a_sibling():
    assert check(stack("ci", 2), stack("lab", 2, sxm={"kind": "h100", "type": "H100-SXM-2-80G", "minSize": 1})) == []


def test_they_share_the_quota_of_addresses(cloud):
    cloud.quota["instances_ips"] = 5
    (finding,) = check(stack("ci", 2), stack("lab", 2))
    assert "they need 6" in finding.message


def test_a_new_cluster_on_a_shared_network_is_not_taken_for_its_neighbour(cloud):
    bring_up(cloud, stack("lab", 2))
    spec = StackSpec.from_sections(stack("ci", 2))
    cluster = replace(plan_of(spec).clusters[0], network_id=next(iter(cloud.private_networks)))
    assert Context(plan_of(spec), LiveAccount(), spec.guardrails, TODAY).live_cluster(cluster) is None
