import subprocess
import sys
from threading import Event

import pytest
from pulumi_policy import EnforcementLevel, ResourceValidationPolicy, StackValidationPolicy

from policies.server import forwarding, roster_of

POLICIES = [
    ResourceValidationPolicy("one", "Of a resource.", lambda args, report: report(f"one: {args}", None)),
    StackValidationPolicy(
        "whole", "Of the stack.", lambda args, report: report(f"whole: {args}", "urn"), EnforcementLevel.ADVISORY
    ),
]


def test_policies_are_declared_before_they_load_and_answer_afterwards():
    may_load, reports = Event(), []
    served = forwarding(roster_of(POLICIES), lambda: may_load.wait(30) and POLICIES)
    assert [(type(policy), policy.name, policy.enforcement_level) for policy in served] == [
        (ResourceValidationPolicy, "one", EnforcementLevel.MANDATORY),
        (StackValidationPolicy, "whole", EnforcementLevel.ADVISORY),
    ]
    may_load.set()
    for policy in served:
        policy.validate("seen", lambda *report: reports.append(report))
    assert reports == [("one: seen", None), ("whole: seen", "urn")]


def test_a_rule_that_the_roster_lacks_is_an_error():
    (served,) = forwarding(roster_of(POLICIES[:1]), lambda: POLICIES)
    with pytest.raises(RuntimeError, match="make docs"):
        served.validate("seen", print)


def test_serving_needs_neither_the_rules_nor_their_libraries():
    script = "import sys, policies.dra, policies.kapsule, policies.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"pydantic", "scaleway", "policies.rules"} & {*loaded} == set()
