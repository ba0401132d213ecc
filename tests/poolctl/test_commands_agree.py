"""On one account, `check`, `doctor`, `gpus` and `fit` agree on whether a pool can get a node, and so does the cloud."""

import os
from unittest.mock import patch

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from poolctl.sandbox.cloud import Cloud, serve
from tests.poolctl.operating import nodes_of, poolctl, write_stack
from tests.stacks import L40S, bring_up, production

TYPE = "L40S-1-48G"
QUOTA_RULES = ("zero-quota", "quota-headroom")


def ask(stack, command, *arguments):
    return poolctl(command, *arguments, "--config", stack, "--format", "json").json


def entry(listed):
    return next(each for each in listed if each["name"] == L40S)


@settings(max_examples=40, phases=[Phase.generate])
@given(
    max_size=st.integers(1, 2),
    surge=st.integers(0, 1),
    running=st.integers(0, 1),
    outside=st.integers(0, 1),
    quota=st.sampled_from([0, 1, 2, 3, "unlimited", {"fr-par": 2}]),
    stock=st.sampled_from(["available", "scarce", "shortage"]),
    trouble=st.sampled_from([None, None, None, "parked", "jammed"]),
)
def test_no_two_commands_contradict_each_other(
    tmp_path_factory, max_size, surge, running, outside, quota, stock, trouble
):
    pool = {"kind": "l40s", "maxSize": max_size, "upgradePolicy": {"maxSurge": surge}}
    stack = write_stack(tmp_path_factory.mktemp("stack"), {L40S: pool}, guardrails={"budget": {}})
    cloud = Cloud.open()
    cloud.quota[TYPE] = 0 if trouble == "jammed" else "unlimited"
    bring_up(cloud, production(pools={L40S: pool}))
    cloud.scale(L40S, {None: running, "parked": 0, "jammed": 1}[trouble])
    if trouble == "parked":
        cloud.pool(L40S).update(autoscaling=False, min_size=0, max_size=0)
    for _ in range(outside):
        cloud.add_server(TYPE)
    cloud.quota[TYPE], cloud.stock[TYPE] = quota, stock

    with serve(cloud) as api, patch.dict(os.environ, api.environment):
        gpus = entry(ask(stack, "gpus")["pools"])
        fit = entry(ask(stack, "fit", "--gpus", 1)["pools"])
        findings = {each["rule"] for each in ask(stack, "check")["findings"] if each["pool"] == L40S}
        kinds = {each["kind"] for each in ask(stack, "doctor")["findings"] if each["pool"] == L40S}

    is_usable = gpus["outcome"] != "unusable"
    assert fit["fits"] == is_usable
    if trouble:
        assert not is_usable
        assert {"parked": "parked", "jammed": "creation-error"}[trouble] in kinds
        return
    assert is_usable or "; ".join(fit["reasons"]) == gpus["reason"]
    lacks_quota = bool(findings.intersection(QUOTA_RULES))
    assert lacks_quota == ("quota" in kinds)
    assert lacks_quota or "quota" not in gpus["reason"]
    cloud.scale(L40S, 1)
    assert is_usable == any(node["status"] == "ready" for node in nodes_of(cloud, L40S))
