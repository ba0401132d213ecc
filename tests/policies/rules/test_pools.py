"""The rules about a pool's type, size and network."""

import pytest

from tests.policies.rules.raw import BURST, check_raw
from tests.stacks import H100, L40S, bring_up, check, production, summarize

pytestmark = pytest.mark.usefixtures("api")


@pytest.mark.parametrize(
    ("pool", "said"),
    [
        ({"kind": "l40s", "type": "L40S-1-48"}, "catalog of fr-par-2. Fix: set pools.new.type: L40S-1-48G"),
        (
            {"kind": "gpu", "type": "L4-1-24G", "zone": "fr-par-3"},
            "set pools.new.zone: fr-par-1. Or: set pools.new.zone: fr-par-2",
        ),
        ({"kind": "cpu", "type": "DEV1-S"}, "has 2 GiB of memory. Kapsule needs 4 GiB"),
        ({"kind": "cpu", "type": "PLAY2-PICO"}, "has 2 GiB of memory"),
        ({"kind": "cpu", "type": "DEV1-XL"}, "past its end of service"),
        ({"kind": "cpu", "type": "DEV1-M", "rootVolumeType": "l_ssd"}, "has 40 GB of local storage"),
    ],
)
def test_instance_type(cloud, pool, said):
    cloud.catalog["DEV1-XL"]["end_of_service"] = True
    (finding,) = check(production(pools={"new": pool}))
    assert (finding.level, finding.rule, finding.pool) == ("block", "instance-type", "new")
    assert said in finding.message


def test_the_smallest_type_that_kapsule_takes_passes():
    pool = {"kind": "cpu", "type": "DEV1-M", "rootVolumeType": "l_ssd", "rootVolumeGb": 40}
    assert check(production(pools={"new": pool})) == []


def test_a_live_pool_is_not_replaced_by_one_that_cannot_start(cloud):
    owned = bring_up(cloud, production())
    findings = check(production(pools={H100: {"rootVolumeType": "l_ssd"}}), owned)
    assert summarize(findings) == [("block", "instance-type", H100)]


def test_a_live_pool_whose_type_left_the_catalog_blocks_nothing(cloud):
    owned = bring_up(cloud, production())
    del cloud.catalog["H100-1-80G"]
    assert summarize(check(production(), owned)) == [("warn", "budget", H100), ("warn", "instance-type", H100)]


@pytest.mark.parametrize(
    ("platform", "level"),
    [
        (None, "block"),
        ({"enabled": False}, "block"),
        ({"minSize": 0}, "block"),
        ({"autoscaling": False, "size": 0}, "block"),
        ({"taints": ["only=system:NoSchedule"]}, "warn"),
        ({"taints": ["only=system:PreferNoSchedule"]}, None),
        ({"kind": "cpu", "type": "DEV1-L", "taints": []}, None),
    ],
)
def test_platform_pool(platform, level):
    assert summarize(check(production(pools={"platform": platform}))) == (
        [(level, "platform-pool", None)] if level else []
    )


def test_emptying_a_live_platform_pool_is_blocked(cloud):
    owned = bring_up(cloud, production())
    assert summarize(check(production(pools={"platform": {"minSize": 0}}), owned)) == [("block", "platform-pool", None)]


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [({}, [("block", "public-gateway", L40S)]), ({"publicIpDisabled": True}, []), ({"gateway": {}}, [])],
)
def test_public_gateway(cluster, expected):
    assert summarize(check(production(cluster=cluster, pools={L40S: {"publicIpDisabled": True}}))) == expected


def test_the_gateway_cannot_be_dropped_from_under_a_private_pool(cloud):
    private = {L40S: {"publicIpDisabled": True}}
    owned = bring_up(cloud, production(cluster={"gateway": {}}, pools=private))
    assert summarize(check(production(pools=private), owned)) == [("block", "public-gateway", L40S)]
    assert summarize(check(production(pools=private))) == [("warn", "public-gateway", L40S)]


def test_a_gateway_that_is_managed_elsewhere_counts(cloud):
    owned = bring_up(cloud, production())
    cloud.attach(cloud.add_gateway()["id"], *cloud.private_networks, masquerade_enabled=True, push_default_route=True)
    assert check(production(pools={L40S: {"publicIpDisabled": True}}), owned) == []


def test_idle_gpu_gives_the_monthly_price():
    (finding,) = check(production(pools={L40S: {"minSize": 1}}, guardrails={"budget": None}))
    assert (finding.level, finding.rule) == ("warn", "idle-gpu")
    assert "costs 1,073.04 EUR a month even when idle. It keeps 1 L40S-1-48G node" in finding.message


@pytest.mark.parametrize(
    ("edit", "warns"),
    [
        ({"taints": []}, False),
        ({"taints": ["nvidia.com/gpu=l40s:NoSchedule", "team=ml:PreferNoSchedule"]}, False),
        ({"taints": ["team=ml:NoSchedule"]}, True),
        ({"taints": ["nvidia.com/gpu=present:NoExecute"]}, True),
        ({"tags": ["taint=team=ml:NoSchedule"]}, True),
    ],
)
def test_gpu_taints(edit, warns):
    findings = [finding for finding in check(production(pools={L40S: edit})) if finding.rule != "pool-tags"]
    assert summarize(findings) == [("warn", "gpu-taints", L40S)] * warns


def test_without_scale_down_every_gpu_pool_that_can_wake_is_paid_for():
    findings = check(production(cluster={"autoscaler": {"disableScaleDown": True}}))
    assert summarize(findings) == [("warn", "idle-gpu", H100), ("warn", "idle-gpu", L40S)]
    assert "can cost 1,073.04 EUR a month even when idle" in findings[1].message
    raw = check_raw({"autoscalerConfig": {"disableScaleDown": True}}, gpu=BURST)
    assert summarize(raw) == [("warn", "idle-gpu", "gpu")]
