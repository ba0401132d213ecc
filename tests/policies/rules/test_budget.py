import pytest

from tests.policies.rules import placing
from tests.policies.rules.placing import GPU, ONE_GPU, job, spec
from tests.stacks import COMPILE, H100, L40S, bring_up, check, production, summarize, waiver

pytestmark = pytest.mark.usefixtures("api")
place = placing.place

TWO_GPUS = {H100: {"type": "H100-2-80G"}}
NODE_ONLY = {"budget": {"peakMonthly": None}}


def test_the_production_budget_refuses_two_h100s_in_a_node():
    node, peak = check(production(pools=TWO_GPUS))
    assert summarize([node, peak]) == [("block", "budget", H100), ("block", "budget", None)]
    assert node.summary == "A node of pool ci-training-h100 costs 5.73 EUR an hour, over the limit of 3.00 EUR."
    assert peak.summary == "A peak month would cost 9,040.49 EUR, over the limit of 7,500.00 EUR."
    assert node.fixes[0] == "set guardrails.budget.nodeHourly: 5.74"
    assert peak.fixes == ("set pools.ci-compile-cpu.maxSize: 1", "set guardrails.budget.peakMonthly: 9041")


@pytest.mark.parametrize(
    ("budget", "refused"),
    [
        ({"idleMonthly": 93.82, "peakMonthly": 6947.95, "nodeHourly": 2.8665}, False),
        ({"idleMonthly": 93.81}, True),
        ({"peakMonthly": 6947.94}, True),
        ({"nodeHourly": 2.86}, True),
        ({"idleMonthly": 0}, True),
        (None, False),
    ],
)
def test_limits_are_inclusive(budget, refused):
    assert [finding.level for finding in check(production(guardrails={"budget": budget}))] == ["block"] * refused


@pytest.mark.parametrize(("max_size", "peak"), [(4, "warn"), (3, "warn"), (5, "block")])
def test_a_price_rise_blocks_only_growth(cloud, max_size, peak):
    owned = bring_up(cloud, production())
    cloud.quota["POP2-HC-32C-64G"] = 5
    cloud.catalog["H100-1-80G"]["hourly_price"] = 6
    findings = check(production(pools={COMPILE: {"maxSize": max_size}}), owned)
    assert summarize(findings) == [("warn", "budget", H100), (peak, "budget", None)]


def test_a_missing_price_is_not_a_free_node(cloud):
    cloud.catalog["H100-1-80G"]["hourly_price"] = 0
    assert summarize(check(production())) == [("unchecked", "budget", None)]


@pytest.mark.parametrize(
    ("until", "level", "ending"),
    [
        ("2026-12-25", "waived", "Waived until 2026-12-25: a trial"),
        ("2026-12-25 00:00:00 +0000 UTC", "waived", "Waived until 2026-12-25: a trial"),
        ("2026-12-24", "block", "Its waiver (a trial) expired on 2026-12-24."),
    ],
)
def test_a_waiver_holds_through_its_last_day(until, level, ending):
    (finding,) = check(production(pools=TWO_GPUS, guardrails=NODE_ONLY | waiver("budget", H100, until)))
    assert (finding.level, finding.detail[-1]) == (level, ending)


def test_a_waiver_covers_its_own_pool_alone():
    findings = check(production(pools=TWO_GPUS, guardrails=waiver("budget")))
    assert summarize(findings) == [("block", "budget", H100), ("waived", "budget", None)]


def test_an_expired_waiver_on_a_live_pool_is_a_warning(cloud):
    stack = production(pools=TWO_GPUS, guardrails=NODE_ONLY | waiver("budget", H100, "2026-01-01"))
    assert summarize(check(stack, bring_up(cloud, stack))) == [("warn", "budget", H100)]


def test_a_waiver_that_matches_nothing_is_still_printed():
    (finding,) = check(production(guardrails=waiver("budget", "gone")))
    assert (finding.level, "matches no finding" in finding.summary) == ("waived", True)
    assert "a trial" in finding.message


@pytest.mark.parametrize(
    ("edit", "level"),
    [
        ({"autoscaling": False, "size": 3}, "warn"),
        ({"autoscaling": False, "size": 4}, "block"),
        ({"minSize": 3}, "block"),
    ],
)
def test_a_pool_can_be_capped_at_its_running_nodes_whatever_the_budget(cloud, edit, level):
    owned = bring_up(cloud, production())
    cloud.scale(COMPILE, 3)
    assert summarize(check(production(pools={COMPILE: edit}), owned)) == [(level, "budget", None)]


@pytest.mark.parametrize(
    ("kind", "limit", "warns"), [("Deployment", 150, True), ("Deployment", 1167, False), ("Job", 150, False)]
)
def test_a_pod_that_never_ends_counts_in_the_idle_month(place, kind, limit, warns):
    place(job(spec(L40S, GPU, ONE_GPU), kind), guardrails={"budget": {"idleMonthly": limit}})
    findings = [finding for finding in place.others if finding.rule == "budget"]
    assert [(each.level, each.fixes[0]) for each in findings] == [
        ("warn", "set guardrails.budget.idleMonthly: 1167")
    ] * warns
