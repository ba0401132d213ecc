"""The pack as a whole: its settings, its table, what it imports, and how its work grows."""

import cProfile
import pstats
import re
import subprocess
import sys
from copy import deepcopy
from functools import reduce
from typing import get_args

import pytest
import yaml

from policies.model.dra.support import table
from policies.settings.dra import Autoscaler
from tests.policies.dra import families
from tests.policies.dra.large import large_stack
from tests.policies.dra.stacks import (
    DRA,
    GKE_DRA,
    check,
    claim,
    deployment,
    driver,
    levels,
    pod,
    pool,
    release,
    template,
)
from tests.policies.packs import UNKNOWN
from tests.stacks import H100, L40S, ROOT, edited, production, waiver
from tests.stacks import check as check_file

RULE = "dra-scale-from-zero"


def test_the_message_gives_the_harm_the_reasons_and_the_fixes():
    (found,) = check(pool(labels=DRA, size=1))
    assert found.message.splitlines() == [
        "Pool gpu cannot wake from zero nodes, so pods with a GPU claim would stay Pending.",
        "  It uses DRA: it has the node label nvidia.com/dra-kubelet-plugin.",
        "  It can reach zero nodes: minSize is 0.",
        "  No node would be added: Kapsule's autoscaler predicts no ResourceSlices for a node that does not exist yet.",
        "  See the row scaleway of the support table of 2026-12-25, in docs/dra.md.",
        "  Fix: remove its node labels nvidia.com/dra-kubelet-plugin and nvidia.com/gpu.deploy.device-plugin, "
        "and have its pods ask for nvidia.com/gpu",
        "  Or:  set minSize: 1, and pay for one node that is always on",
    ]


def test_it_cannot_be_waived():
    (found,) = check(pool(labels=DRA), **waiver(RULE, "gpu"))
    assert found.level == "block"
    assert "cannot be waived" in found.message


@pytest.mark.parametrize(("waking", "expected"), [("works", []), ("unconfirmed", ["warn"]), ("fails", ["block"])])
def test_the_table_can_be_overridden(waking, expected):
    assert levels(pool(labels=DRA), draSupport={"scaleway": waking}) == expected
    assert levels(*families.nebius(fixed=False), config={RULE: {"draSupport": {"nebius": waking}}}) == expected
    assert levels(pool(labels=DRA), draSupport={"aws": waking}) == ["block"]


def test_an_override_does_not_supply_what_a_pool_lacks():
    assert levels(families.gke_pool(DRA), draSupport={"gke": "works"}) == ["block"]


def test_what_is_unchecked_stops_the_run_unless_allowed():
    for allowed in (True, False):
        (found,) = check(pool(labels=DRA, size=1, minSize=UNKNOWN), allowUnchecked=allowed)
        assert (found.level, found.mandatory) == ("unchecked", not allowed)


@pytest.mark.parametrize(
    ("config", "hint"),
    [
        ({"rollbackVerison": "1.33"}, "Did you mean rollbackVersion?"),
        ({"rollbackVersion": 1.3}, "must be in quotes"),
        ({"rollbackVersion": "previous"}, 'a version such as "1.35"'),
        ({"draSupport": {"scalway": "works"}}, "Did you mean scaleway?"),
        ({"draSupport": {"aws": True}}, "works, fails, unconfirmed"),
        ({"draPools": "gpu"}, "must be a list"),
    ],
)
def test_a_misspelt_setting_is_an_error(config, hint):
    pools = [pool("a"), pool("b")]
    for (found,) in (check(*pools, config={RULE: config}), check(*pools, **config)):
        assert (found.level, found.mandatory) == ("error", True)
        assert hint in found.message


def test_the_table_has_a_dated_source_for_every_autoscaler():
    assert set(table().autoscalers) == set(get_args(Autoscaler))
    for row in table().autoscalers.values():
        assert row.source.startswith("https://")
        assert row.read <= table().date
        assert bool(row.why) != bool(row.releases)
        assert not row.releases or row.releases[0].since == "0.0.0"


def stack_file_findings(**edits):
    findings = [each for each in check_file(production(**edits)) if each.rule.startswith("dra-")]
    return [(finding.level, finding.rule, finding.pool, ".".join(finding.path)) for finding in findings]


ALWAYS_ON = {H100: {"gpuAccess": "dra", "minSize": 1}}
PLUGIN_OFF = {"nvidia.com/gpu.deploy.device-plugin": "false"}


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, []),
        ({"pools": ALWAYS_ON}, []),
        ({"pools": {H100: {"gpuAccess": "dra"}}}, [("block", RULE, H100, f"pools.{H100}.minSize")]),
        ({"pools": {H100: {"labels": DRA}}}, [("block", RULE, H100, f"pools.{H100}.minSize")]),
        ({"pools": {H100: {"labels": GKE_DRA | PLUGIN_OFF}}}, [("block", RULE, H100, f"pools.{H100}.minSize")]),
        (
            {"pools": ALWAYS_ON, "guardrails": {"draPools": ["l40"]}},
            [("unchecked", RULE, None, "guardrails.draPools")],
        ),
        ({"pools": {H100: {"gpuAccess": "dra", "enabled": False}}}, []),
        ({"pools": {H100: {"gpuAccess": "dra", "autoscaling": False}}}, []),
        ({"pools": ALWAYS_ON, "workloads": {"infer": {"pool": H100, "sharedClaim": "gpu", "replicas": 256}}}, []),
        (
            {"pools": ALWAYS_ON, "workloads": {"infer": {"pool": H100, "sharedClaim": "gpu", "replicas": 257}}},
            [("block", "dra-claim-consumers", H100, "workloads.infer.replicas")],
        ),
        (
            {"pools": ALWAYS_ON, "guardrails": {"rollbackVersion": "1.33"}},
            [("block", "dra-api-version", None, f"pools.{H100}.gpuAccess")],
        ),
        ({"pools": ALWAYS_ON, "guardrails": {"rollbackVersion": "1.33"}, "cluster": {"inCluster": False}}, []),
    ],
)
def test_the_stack_file_is_judged_by_the_same_rules(api, edits, expected):
    assert stack_file_findings(**edits) == expected


@pytest.mark.parametrize("guardrails", [{"usesDra": True}, {"draPools": [H100]}])
def test_a_setting_alone_brings_the_rules_to_a_stack_file(api, guardrails):
    assert ("block", RULE, H100, f"pools.{H100}.minSize") in stack_file_findings(guardrails=guardrails)


AFFORDED = {"pools": {L40S: ALWAYS_ON[H100]}, "guardrails": {"budget": {"idleMonthly": 3000}}}


@pytest.mark.parametrize(
    "stack",
    [
        production(pools={L40S: {"gpuAccess": "dra"}}),
        edited(production(**AFFORDED), {"guardrails": {"rollbackVersion": "1.33"}}),
        production(**AFFORDED, workloads={"infer": {"pool": L40S, "sharedClaim": "gpu", "replicas": 300}}),
    ],
)
def test_each_edit_that_a_finding_names_passes_every_rule(api, stack):
    def blocking(sections):
        return [finding for finding in check_file(sections) if finding.level == "block"]

    (finding,) = blocking(stack)
    assert finding.fixes[0].startswith("set ")
    for fix in (fix for fix in finding.fixes if fix.startswith("set ")):
        fixed = stack
        for path, value in re.findall(r"([\w.-]+): ([^ ,]+)", fix):
            edit = reduce(lambda inner, key: {key: inner}, reversed(path.split(".")), yaml.safe_load(value))
            fixed = edited(fixed, edit)
        assert blocking(fixed) == [], fix


def test_the_fix_that_keeps_a_node_says_when_none_can_be_had(api):
    (finding,) = [each for each in check_file(production(pools={H100: {"gpuAccess": "dra"}})) if each.rule == RULE]
    assert finding.fixes[-1].endswith("once it can get a node: H100-1-80G is out of stock in fr-par-2")


def test_a_stack_with_no_dra_loads_none_of_its_model(api):
    script = """
import sys
from tests.stacks import check, production
check(production())
print(*[name for name in sys.modules if ".dra." in name or name.endswith("dra_plan")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == []


def test_the_rules_import_no_pulumi_and_the_pack_no_cloud_sdk():
    script = """
import sys
import policies.rules, pools.checks.dra_plan
policies.rules.rules_of("dra")
print(*[name for name in sys.modules if name.startswith("pulumi")])
import policies.dra
print(*sorted({name.split(".")[0] for name in sys.modules if name.startswith(("pulumi", "scaleway", "requests"))}))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["", "pulumi pulumi_policy"]


def places(value):
    for key in list(value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()):
        yield value, key
        yield from places(value[key])


def blocked_stacks():
    yield from ((name, family(fixed=False)) for name, family in families.FAMILIES.items())
    yield "pods", [pool(), template(), pod(), driver(), release("gpu-operator")]
    yield "consumers", [claim(), deployment(replicas=300)]


@pytest.mark.parametrize("resources", [pytest.param(stack, id=name) for name, stack in blocked_stacks()])
def test_no_unknown_value_turns_a_finding_into_silence_and_no_odd_value_crashes(resources):
    resources = deepcopy(resources)
    for resource in resources:
        for holder, key in places(resource.inputs):
            original = holder[key]
            holder[key] = UNKNOWN
            assert check(*resources), f"{resource.name}: {key}"
            holder[key] = [{}] if isinstance(original, dict | str) else "odd"
            check(*resources)
            holder[key] = original


def test_work_grows_in_step_with_the_stack():
    def calls(size):
        resources, workloads = large_stack(size)
        with cProfile.Profile() as profile:
            found = check(*resources, workloads=workloads)
        assert len(found) >= size // 10
        return pstats.Stats(profile).total_calls

    calls(10)
    assert calls(500) <= 5.1 * calls(100)
