import pytest

from poolctl.sandbox.cloud import Reply
from tests.stacks import COMPILE, H100, L40S, bring_up, check, production, summarize, waiver

pytestmark = pytest.mark.usefixtures("api")

SXM = {"sxm": {"kind": "h100", "type": "H100-SXM-2-80G"}}
NO_BUDGET = {"budget": None}


def faults(findings):
    """Without the notice of the nodes that `allowDisruption` lets go."""
    return summarize(finding for finding in findings if not finding.intended)


def test_production_has_no_finding():
    assert check(production()) == []


@pytest.mark.parametrize("spelling", ["H100-SXM-2-80G", "h100_sxm_2_80g", "cp_servers_type_H100_SXM_2_80G"])
def test_zero_quota_blocks_in_every_spelling(spelling):
    (finding,) = check(production(pools={"sxm": {"kind": "h100", "type": spelling}}, guardrails=NO_BUDGET))
    assert (finding.level, finding.rule, finding.pool) == ("block", "zero-quota", "sxm")
    assert finding.summary == "Pool sxm would never get a new node, because it has no quota."
    assert finding.detail[0] == "The account's quota for H100-SXM-2-80G in fr-par-2 is 0."
    assert finding.fixes == (
        "set pools.sxm.type: H100-2-80G",
        "set pools.sxm.enabled: false",
        "ask Scaleway to raise cp_servers_type_H100_SXM_2_80G in fr-par-2 to 1",
    )


def test_zero_quota_cannot_be_waived():
    (finding,) = check(production(pools=SXM, guardrails=NO_BUDGET | waiver("zero-quota", "sxm")))
    assert finding.level == "block"
    assert finding.detail[-1] == "Its waiver (a trial) has no effect: this rule cannot be waived."


def test_zero_quota_keeps_blocking_a_live_burst_pool_until_it_is_dropped(cloud):
    stuck = production(pools=SXM, guardrails=NO_BUDGET)
    owned = bring_up(cloud, stuck)
    cloud.scale("sxm", 1)
    assert summarize(check(stuck, owned)) == [("block", "zero-quota", "sxm")]
    assert check(production(pools={"sxm": SXM["sxm"] | {"enabled": False}}), owned) == []
    assert check(production(), owned) == []


def test_zero_quota_only_warns_about_a_live_platform_pool(cloud):
    owned = bring_up(cloud, production())
    cloud.quota["DEV1-L"] = 0
    assert summarize(check(production(), owned)) == [("warn", "zero-quota", "platform")]
    assert summarize(check(production(pools={"platform": {"maxSize": 4}}), owned)) == [
        ("block", "zero-quota", "platform")
    ]


@pytest.mark.parametrize(
    ("type", "quota", "expected"),
    [
        ("L40S-1-48G", "unlimited", []),
        ("L40S-1-48G", {"fr-par-1": 0, "fr-par-2": 1}, []),
        ("L40S-1-48G", {"fr-par": 1}, []),
        ("L40S-1-48G", {"global": 0}, [("block", "zero-quota", L40S)]),
        ("L40S-1-48G", {"fr-par-1": 4, "fr-par-2": 0}, [("block", "zero-quota", L40S)]),
        ("L40S-1-48G", {"fr-par-1": 4}, [("block", "quota-unknown", L40S)]),
        ("L40S-1-48G", None, [("block", "quota-unknown", L40S)]),
        ("POP2-HC-32C-64G", None, [("warn", "quota-unknown", COMPILE)]),
        ("POP2-HC-32C-64G", 3, [("block", "quota-headroom", COMPILE)]),
    ],
)
def test_unlimited_is_not_zero_and_missing_is_neither(cloud, type, quota, expected):
    cloud.quota.pop(type) if quota is None else cloud.quota.update({type: quota})
    assert summarize(check(production())) == expected


def test_headroom_adds_up_every_use_of_the_quota(cloud):
    cloud.quota["POP2-HC-32C-64G"] = 6
    cloud.add_server("POP2-HC-32C-64G")
    cloud.add_server("POP2-HC-32C-64G", "fr-par-1")
    pools = {COMPILE: {"upgradePolicy": {"maxSurge": 1}}, "second": {"kind": "compile-cpu"}}
    first, second = check(production(pools=pools, guardrails=NO_BUDGET))
    assert first.detail == (
        "POP2-HC-32C-64G in fr-par-2 can reach 7 servers, and the quota is 6.",
        "That is 4 for its maximum, 1 for the maxima of other pools, 1 for upgrade surge, "
        "1 running outside this cluster.",
    )
    assert first.fixes == (
        "set pools.ci-compile-cpu.maxSize: 3",
        "ask Scaleway to raise cp_servers_type_POP2_HC_32C_64G in fr-par-2 to 7",
    )
    assert second.fixes[0] == "set pools.second.enabled: false"


def test_a_regional_quota_is_shared_by_its_zones(cloud):
    cloud.quota["POP2-HC-32C-64G"] = {"fr-par": 4}
    cloud.add_server("POP2-HC-32C-64G", "fr-par-1")
    assert summarize(check(production())) == [("block", "quota-headroom", COMPILE)]


def test_own_nodes_do_not_count_but_another_clusters_do(cloud):
    owned = bring_up(cloud, production())
    cloud.scale(L40S, 1)
    assert check(production(), owned) == check(production()) == []
    blocks = [finding for finding in check(production(cluster={"name": "other"})) if finding.level == "block"]
    assert summarize(blocks) == [("block", "quota-headroom", L40S)]


@pytest.mark.parametrize(("max_size", "level"), [(4, "warn"), (3, "warn"), (2, None), (5, "block")])
def test_a_lowered_quota_blocks_only_growth(cloud, max_size, level):
    owned = bring_up(cloud, production())
    cloud.quota["POP2-HC-32C-64G"] = 2
    findings = check(production(pools={COMPILE: {"maxSize": max_size}}, guardrails=NO_BUDGET), owned)
    assert summarize(findings) == ([(level, "quota-headroom", COMPILE)] if level else [])


def test_only_the_pool_that_is_added_is_blamed(cloud):
    owned = bring_up(cloud, production())
    findings = check(production(pools={"more": {"kind": "h100"}}, guardrails=NO_BUDGET), owned)
    assert summarize(findings) == [("block", "quota-headroom", "more")]


def test_a_pool_made_outside_the_stack_counts_against_quota(cloud):
    without = production(pools={H100: None})
    owned = bring_up(cloud, without)
    cloud.add_pool(*cloud.clusters, "by-hand", "H100-1-80G", autoscaling=True)
    assert check(without, owned) == []
    assert summarize(check(production(), owned)) == [("block", "quota-headroom", H100)]
    assert summarize(check(production())) == [("warn", "quota-headroom", H100)]  # It may be the stack's own, renamed.


def test_a_pool_that_the_stack_drops_frees_its_quota(cloud):
    owned = bring_up(cloud, production())
    renamed = production(pools={L40S: {"enabled": False}, "l40s": {"kind": "l40s"}})
    (finding,) = check(renamed, owned)
    assert finding.level == "warn"
    assert "that the change to pool ci-training-l40s frees" in finding.message
    assert check(renamed) == [finding]


def test_a_replacement_needs_quota_like_a_new_pool(cloud):
    owned = bring_up(cloud, production())
    cloud.quota["DEV1-L"] = 0
    replaced = production(pools={"platform": {"rootVolumeGb": 50, "allowDisruption": True}})
    assert faults(check(replaced, owned)) == [("block", "zero-quota", "platform")]


@pytest.mark.parametrize(("min_size", "level"), [(2, "warn"), (3, "block")])
def test_a_pool_is_created_before_the_one_that_it_succeeds_is_gone(cloud, min_size, level):
    owned = bring_up(cloud, production())
    cloud.scale(COMPILE, 2)
    pools = {COMPILE: {"enabled": False, "allowDisruption": True}, "new": {"kind": "compile-cpu", "minSize": min_size}}
    assert faults(check(production(pools=pools, guardrails=NO_BUDGET), owned)) == [(level, "quota-headroom", "new")]


def test_a_pool_whose_quota_fell_to_zero_can_be_capped_at_its_running_nodes(cloud):
    cloud.stock["H100-1-80G"] = "available"
    owned = bring_up(cloud, production())
    cloud.scale(H100, 1)
    cloud.quota["H100-1-80G"] = 0
    (refusal,) = check(production(), owned)
    assert refusal.level == "block"
    assert refusal.fixes[0].startswith(f"set pools.{H100}.autoscaling: false and pools.{H100}.size: 1, which keeps")
    capped = {H100: {"autoscaling": False, "size": 1}}
    rescue = production(pools=capped, cluster={"allowedIps": ["203.0.113.0/24"]})
    expected = [("warn", "zero-quota", H100), ("warn", "budget", None)]
    assert summarize(check(rescue, owned)) == summarize(check(rescue)) == expected
    cloud.pool(H100).update(autoscaling=False, min_size=1)
    assert summarize(check(rescue, owned)) == expected


@pytest.mark.parametrize("edit", [{"size": 3}, {"size": 2, "rootVolumeGb": 150, "allowDisruption": True}])
def test_a_cap_may_not_ask_for_a_new_node(cloud, edit):
    owned = bring_up(cloud, production())
    cloud.scale(COMPILE, 2)
    cloud.quota["POP2-HC-32C-64G"] = 0
    findings = check(production(pools={COMPILE: {"autoscaling": False} | edit}, guardrails=NO_BUDGET), owned)
    assert faults(findings) == [("block", "zero-quota", COMPILE)]


def test_a_parked_pool_with_no_quota_may_stay_parked_but_not_be_created(cloud):
    parked = production(pools={"sxm": SXM["sxm"] | {"autoscaling": False, "size": 0}}, guardrails=NO_BUDGET)
    assert summarize(check(parked)) == [("block", "zero-quota", "sxm")]
    owned = bring_up(cloud, parked)
    assert summarize(check(parked, owned)) == [("warn", "zero-quota", "sxm")]
    (refusal,) = check(production(pools=SXM, guardrails=NO_BUDGET), owned)
    assert "pools.sxm.size: 0, which parks it" in refusal.message


@pytest.mark.parametrize(
    ("running", "said"),
    [
        (1, "maxSize: 2. Or: ask"),
        (3, "maxSize: 3, which keeps its 3 running nodes. Or: ask"),
        (4, "once it runs fewer nodes. Or: ask"),
    ],
)
def test_headroom_never_advises_a_maximum_under_the_running_nodes(cloud, running, said):
    owned = bring_up(cloud, production())
    cloud.scale(COMPILE, running)
    cloud.quota["POP2-HC-32C-64G"] = 2
    (finding,) = check(production(), owned)
    assert said in finding.message


@pytest.mark.parametrize(("quota", "warns"), [(4, True), (5, True), (6, False)])
def test_a_quota_that_holds_only_if_another_pool_shrinks(cloud, quota, warns):
    owned = bring_up(cloud, production())
    cloud.quota["POP2-HC-32C-64G"] = quota
    split = production(pools={COMPILE: {"maxSize": 2}, "second": {"kind": "compile-cpu", "maxSize": 2}})
    findings = check(split, owned)
    assert summarize(findings) == [("warn", "quota-headroom", "second")] * warns
    assert all("as with `up --target`, the pools can ask for 6" in finding.message for finding in findings)


@pytest.mark.parametrize(("quota", "warns"), [(1, True), (2, False), ("unlimited", False)])
def test_another_cluster_can_grow_into_the_quota(cloud, quota, warns):
    cloud.quota["H100-1-80G"] = quota
    cloud.add_pool(cloud.add_cluster("staging")["id"], "gpu", "H100-1-80G", autoscaling=True)
    findings = check(production())
    assert summarize(findings) == [("warn", "quota-headroom", H100)] * warns
    assert all("pool gpu of cluster staging. Together they can ask for 2" in each.message for each in findings)


def test_another_cluster_that_cannot_be_read_only_warns(cloud, api):
    other = cloud.add_cluster("staging")["id"]
    api.intercept = lambda request: Reply(403) if other in request.path else None
    assert summarize(check(production())) == [("warn", "quota-headroom", None)]


@pytest.mark.parametrize(
    ("quota", "cluster", "said"),
    [
        ({"instances_ips": 10}, {}, None),
        ({"instances_ips": 9}, {}, "need 10, and the quota instances_ips"),
        ({"instances_ips": 9}, {"publicIpDisabled": True}, None),
        ({"sbs_volume_size": 1200}, {}, None),
        ({"sbs_volume_size": 500}, {}, "need 1,200, and the quota sbs_volume_size"),
    ],
)
def test_addresses_and_root_disks_at_peak(cloud, quota, cluster, said):
    cloud.quota |= quota
    findings = check(production(cluster=cluster))
    assert [(each.level, said in each.message) for each in findings] == [("warn", True)] * bool(said)


@pytest.mark.parametrize(("max_size", "warns"), [(19, False), (20, True)])
def test_a_placement_group_holds_twenty_servers(cloud, max_size, warns):
    cloud.quota["POP2-HC-32C-64G"] = "unlimited"
    group = {"placementGroupId": "fr-par-2/11111111-2222-4333-8444-555555555555"}
    findings = check(production(pools={COMPILE: group | {"maxSize": max_size}, L40S: group}, guardrails=NO_BUDGET))
    assert summarize(findings) == [("warn", "quota-headroom", L40S)] * warns


def test_a_limit_of_null_is_unknown_and_not_zero(cloud):
    cloud.quota["L40S-1-48G"] = None
    assert summarize(check(production())) == [("block", "quota-unknown", L40S)]


def test_findings_carry_the_quota_to_ask_for(cloud):
    cloud.quota |= {"H100-1-80G": 0, "POP2-HC-32C-64G": 1, "L40S-1-48G": None}
    cloud.add_server("POP2-HC-32C-64G")
    assert {finding.quota for finding in check(production())} == {
        ("cp_servers_type_H100_1_80G", "fr-par-2", 0, 1),
        ("cp_servers_type_POP2_HC_32C_64G", "fr-par-2", 1, 5),
        ("cp_servers_type_L40S_1_48G", "fr-par-2", None, 1),
    }


@pytest.mark.parametrize("unreadable", ["/pools", "/nodes"])
def test_a_failed_read_that_only_the_advice_needs_does_not_lift_a_refusal(cloud, api, unreadable):
    owned = bring_up(cloud, production())
    cloud.quota["H100-1-80G"] = 0
    api.intercept = lambda request: Reply(403) if request.path.endswith(unreadable) else None
    assert ("block", "zero-quota", H100) in summarize(check(production(guardrails={"allowUnchecked": True}), owned))
