"""An edit that a message advises ends that refusal, and causes no other."""

import os
import re
from dataclasses import replace
from functools import reduce
from inspect import cleandoc
from unittest.mock import patch

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.live import LiveAccount
from policies.model.context import Context
from policies.quota_advice import quota_edits
from policies.rules import rules_of
from poolctl.sandbox.cloud import Cloud, serve
from pools.changes.change import plan_of
from pools.spec import StackSpec
from tests.stacks import COMPILE, TODAY, bring_up, check, edited, production

TYPE = "POP2-HC-32C-64G"
RULES = ("zero-quota", "quota-headroom", "out-of-stock")


@st.composite
def entries(draw):
    min_size = draw(st.integers(0, 3))
    bounds = {"minSize": min_size, "maxSize": max(min_size + draw(st.integers(0, 3)), 1)}
    sizes = draw(st.sampled_from([bounds, bounds, {"autoscaling": False, "size": min_size}]))
    surge, disk = draw(st.sampled_from([0, 0, 1])), draw(st.sampled_from([100, 100, 100, 150]))
    return {"kind": "compile-cpu", "upgradePolicy": {"maxSurge": surge}, "rootVolumeGb": disk, **sizes}


def stack(entry, budget=None):
    return edited(production(pools={COMPILE: None}, guardrails={"budget": budget}), {"pools": {COMPILE: entry}})


def advised(finding, stack):
    """The stack after each fix that sets keys."""
    for fix in finding.fixes:
        after = stack
        for path, value in re.findall(r"(?:^set| and) ([\w.-]+): ([^ ,]+)", fix):
            edit = reduce(lambda inner, key: {key: inner}, reversed(path.split(".")), yaml.safe_load(value))
            after = edited(after, edit)
        if after is not stack:
            yield edited(after, {"pools": {finding.pool: {"size": None}}}) if "remove its size" in fix else after


def refusals(findings):
    return {finding.rule for finding in findings if finding.level in ("block", "unchecked")}


@settings(max_examples=80)
@given(entries(), st.data())
def test_an_advised_edit_passes(before, data):
    cloud = Cloud.open()
    cloud.quota[TYPE] = 9
    owned = bring_up(cloud, stack(before))
    live = cloud.pool(COMPILE)
    cloud.scale(COMPILE, data.draw(st.integers(live["min_size"], live["max_size"]), "running"))
    cloud.quota[TYPE] = data.draw(st.sampled_from([0, 0, 1, 2, 4]), "quota")
    cloud.stock[TYPE] = data.draw(st.sampled_from(["available", "shortage"]), "stock")
    if live["size"] < live["max_size"] and data.draw(st.booleans(), "it asks for one more"):
        cloud.scale(COMPILE, live["size"] + 1)
    entry = data.draw(st.just(before) | entries(), "edit")
    budget = data.draw(st.sampled_from([None, {}]), "budget")
    with serve(cloud) as api, patch.dict(os.environ, api.environment):
        findings = check(stack(entry, budget), owned)
        for finding in (each for each in findings if each.rule in RULES and each.pool == COMPILE):
            for fixed in advised(finding, stack(entry, budget)):
                after = refusals(check(fixed, owned))
                assert after <= refusals(findings), finding.message
                assert finding.rule not in after, finding.message


@pytest.mark.usefixtures("api")
@pytest.mark.parametrize(
    "rule", [each for each in rules_of("kapsule") if "pod" not in each.name], ids=lambda each: each.name
)
def test_the_fixes_of_each_rules_example_end_its_finding(cloud, rule):
    account = yaml.safe_load(rule.example.account)
    cloud.quota = edited(cloud.quota, account.get("quota", {}))
    refused = production(**yaml.safe_load(cleandoc(rule.example.refused)))
    findings = check(refused)
    finding = next(each for each in findings if each.rule == rule.name)
    assert finding.fixes
    for fixed in advised(finding, refused) if "[" not in finding.fixes[0] else ():
        after = check(fixed)
        assert (finding.rule, finding.pool) not in [(each.rule, each.pool) for each in after], finding.message
        assert refusals(after) <= refusals(findings), finding.message


def quota_edits_of(sections, pool, owned=None, **changes):
    stack = StackSpec.from_sections(sections)
    plan = plan_of(stack, owned)
    plan = replace(plan, pools=[replace(each, **changes) if each.name == pool else each for each in plan.pools])
    context = Context(plan, LiveAccount(), stack.guardrails, TODAY)
    return [edit.changes for edit in quota_edits(context, next(each for each in plan.pools if each.name == pool))]


@pytest.mark.usefixtures("api")
@pytest.mark.parametrize(("protected", "dropped"), [(False, [{"enabled": False}]), (True, [])])
def test_a_protected_pool_is_parked_and_not_dropped(cloud, protected, dropped):
    owned = bring_up(cloud, production())
    cloud.quota[TYPE] = 0
    edits = quota_edits_of(production(), COMPILE, owned, protected=protected)
    assert edits == [*dropped, {"autoscaling": False, "size": 0}]


@pytest.mark.usefixtures("api")
@pytest.mark.parametrize(("budget", "offered"), [(None, True), ({}, False)])
def test_a_type_that_another_rule_refuses_is_not_advised(budget, offered):
    sections = production(pools={"sxm": {"kind": "h100", "type": "H100-SXM-2-80G"}}, guardrails={"budget": budget})
    assert ({"type": "H100-2-80G"} in quota_edits_of(sections, "sxm")) == offered


@pytest.mark.usefixtures("api")
def test_an_upgrade_keeps_a_way_to_proceed_without_surge():
    sections = production(pools={"platform": {"upgradePolicy": {"maxSurge": 500}}})
    edits = quota_edits_of(sections, "platform", max_unavailable=0)
    assert edits == [{"upgradePolicy": {"maxUnavailable": 1, "maxSurge": 0}}]


@pytest.mark.usefixtures("api")
def test_a_lower_maximum_takes_a_larger_warm_window_with_it(cloud):
    cloud.quota[TYPE] = 2
    warm = [{"days": "mon-fri", "from": "08:00", "to": "18:00", "timeZone": "UTC", "nodes": 3}]
    sections = production(pools={COMPILE: {"warm": warm}}, guardrails={"budget": None})
    (finding,) = [each for each in check(sections) if each.level == "block"]
    assert [refusals(check(fixed)) for fixed in advised(finding, sections)] == [set()]
