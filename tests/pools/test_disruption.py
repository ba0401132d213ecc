from dataclasses import replace

import pytest

from capacity.live import LiveAccount
from capacity.snapshot import take_snapshot
from pools.changes import Change, disrupted_pools
from pools.spec import StackSpec
from pools.state.ownership import CLUSTER, NETWORK, POOL, VPC, Owned
from tests import stacks
from tests.stacks import COMPILE, H100, L40S, TODAY, bring_up, production, summarize

NOBODY = "fr-par/00000000-0000-4000-8000-000000000000"
FRESH = Owned({})


@pytest.fixture
def owned(api, cloud):
    """Production, with a node running in the compile pool."""
    owned = bring_up(cloud, production())
    cloud.scale(COMPILE, 1)
    return owned


def check(*arguments, **options):
    return [each for each in stacks.check(*arguments, **options) if each.rule == "disruptive-change"]


def allowed(findings):
    """The pools whose nodes the edit is told to take."""
    assert all(finding.level == "warn" and finding.intended for finding in findings)
    return [finding.pool for finding in findings]


def blocked(findings):
    assert {(finding.level, finding.rule) for finding in findings} <= {("block", "disruptive-change")}
    return [finding.pool for finding in findings]


REPLACING = [
    {"type": "POP2-HC-16C-32G", "maxSize": 2},
    {"zone": "fr-par-1"},
    {"rootVolumeGb": 120},
    {"rootVolumeType": "sbs_15k"},
    {"placementGroupId": "fr-par-2/00000000-0000-4000-8000-000000000000"},
    {"enabled": False},
    {"autoscaling": False},
    {"autoscaling": False, "size": 0},
    {"taints": ["spot=true:NoExecute"]},
    {"tags": ["taint=spot=true:NoExecute"]},
]


@pytest.mark.parametrize("edit", REPLACING, ids=str)
def test_a_pool_with_running_nodes_is_not_replaced_or_removed_unless_allowed(cloud, owned, edit):
    for state in (owned, None):
        assert blocked(check(production(pools={COMPILE: edit}), state)) == [COMPILE]
        assert allowed(check(production(pools={COMPILE: edit | {"allowDisruption": True}}), state)) == [COMPILE]
    cloud.scale(COMPILE, 0)
    assert check(production(pools={COMPILE: edit}), owned) == []


def test_the_finding_names_the_values_and_the_fixes(owned):
    (finding,) = check(production(pools={COMPILE: {"rootVolumeGb": 120}}), owned)
    assert (finding.summary, *finding.detail, *finding.fixes) == (
        "This edit would stop the work on 1 running node of pool ci-compile-cpu.",
        "Changing rootVolumeGb from 100 to 120 would delete pool ci-compile-cpu before making its replacement.",
        "undo it, and add a second pool with the new values under another name",
        "wait until the pool is empty",
        "set pools.ci-compile-cpu.allowDisruption: true, to let the work be stopped",
    )


def test_an_allowed_edit_names_the_nodes_that_it_takes_from_a_snapshot_too(cloud, owned):
    (node,) = (each["name"] for each in cloud.nodes.values() if each["pool_id"] == cloud.pool(COMPILE)["id"])
    stack = production(pools={COMPILE: {"rootVolumeGb": 120, "allowDisruption": True}})
    for account in (None, take_snapshot(LiveAccount(), "fr-par")[0]):
        (finding,) = check(stack, account=account)
        assert (finding.intended, node in finding.message, "1 running node" in finding.summary) == (True, True, True)


@pytest.mark.parametrize("edit", [{"rootVolumeGb": 120}, {"enabled": False}, None], ids=str)
def test_a_platform_pool_is_told_to_lift_its_protection_and_not_to_wait(owned, edit):
    (finding,) = check(production(pools={"platform": edit}), owned)
    assert "wait" not in finding.message
    assert "set pools.platform.protect: false and run `pulumi up`" in finding.fixes[-1]


MIG = "nvidia.com/mig.config"


@pytest.mark.parametrize(
    ("edit", "drains"),
    [
        ({"labels": {MIG: "all-1g.10gb"}}, True),
        ({"tags": [f"noprefix={MIG}=all-1g.10gb"]}, True),
        ({"labels": {"nvidia.com/device-plugin.config": "four"}}, True),
        ({"gpuAccess": "dra", "minSize": 1}, True),
        ({"labels": {MIG: "all-disabled", "team": "vision"}}, False),
    ],
    ids=str,
)
def test_a_new_set_up_of_its_gpus_drains_a_pool(cloud, owned, edit, drains):
    assert check(production(pools={L40S: edit}), owned) == []
    cloud.scale(L40S, 1)
    assert blocked(check(production(pools={L40S: edit}), owned)) == [L40S] * drains


def test_a_network_that_the_stack_owns_is_not_given_up_by_naming_its_id(owned):
    (finding,) = check(production(cluster={"network": {"id": owned.only(NETWORK)}}), owned)
    assert (finding.level, "delete the Private Network" in finding.summary) == ("block", True)


@pytest.mark.parametrize(
    "edit",
    [
        {"kind": "cpu", "type": "pop2_hc_32c_64g"},
        {"autoscaling": False, "size": 1},
        {"taints": ["spot=true:NoSchedule"], "startupTaints": ["warm=up:NoExecute"]},
        {"maxSize": 2, "labels": {"a": "b"}, "taints": [], "tags": ["x"], "autohealing": False},
    ],
    ids=str,
)
def test_edits_in_place_pass(owned, edit):
    assert check(production(pools={COMPILE: edit}), owned) == []


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"maxSize": 2}, "1 of 3 running nodes of pool ci-compile-cpu. Changing maxSize from 4 to 2 would shrink"),
        ({"maxSize": None}, f"set pools.{COMPILE}.maxSize: 3 until the work is done"),
        ({"autoscaling": False, "size": 1}, f"set pools.{COMPILE}.size: 3 until the work is done"),
        ({"autoscaling": False, "minSize": 2}, "size from 3 to 2"),
    ],
    ids=str,
)
def test_a_pool_does_not_shrink_below_its_running_nodes(cloud, owned, edit, said):
    cloud.scale(COMPILE, 3)
    for state in (owned, None):
        (finding,) = check(production(pools={COMPILE: edit}), state)
        assert (finding.level, said in finding.message) == ("block", True), finding.message
        assert allowed(check(production(pools={COMPILE: edit | {"allowDisruption": True}}), state)) == [COMPILE]
        for harmless in ({"maxSize": 3}, {"autoscaling": False, "size": 3}):
            assert check(production(pools={COMPILE: harmless}), state) == []


def test_a_refresh_would_shrink_a_pool_that_was_grown_in_the_console(cloud, owned):
    cloud.pool("platform")["max_size"] = 5
    cloud.scale("platform", 5)
    assert blocked(check(production(), owned)) == ["platform"]


@pytest.mark.parametrize("status", ["not_ready", "creating", "starting", "upgrading", "rebooting", "locked", "unknown"])
def test_a_node_that_is_not_ready_holds_work(cloud, owned, status):
    for node in cloud.nodes.values():
        node["status"] = status
    edits = {COMPILE: None, "platform": {"minSize": 2, "maxSize": 2}}
    assert blocked(check(production(pools=edits), owned)) == ["platform", COMPILE]


@pytest.mark.parametrize("pool", [{"allowDisruption": True}, {"allowDisruption": True, "labels": {"a": "b"}}], ids=str)
def test_allow_disruption_warns_while_it_has_nothing_to_allow(owned, pool):
    gone = {"kind": "l40s", "enabled": False, "allowDisruption": True}
    for state in (owned, None):
        findings = check(production(pools={COMPILE: pool, "gone": gone}), state)
        assert summarize(findings) == [("warn", "disruptive-change", COMPILE), ("warn", "disruptive-change", "gone")]


def test_a_pool_two_minor_versions_behind_can_catch_up(cloud, owned):
    cloud.pool(L40S)["version"] = "1.34.6"
    assert check(production(pools={L40S: {"version": "1.36.5"}}), owned) == []


def test_joining_a_group_disturbs_nothing(cloud, owned):
    cloud.scale(L40S, 1)
    assert check(production(groups={"training": [H100, L40S]}), owned) == []


def test_the_pools_to_look_at_again_are_those_that_could_wake(owned):
    edits = {H100: None, L40S: {"labels": {"a": "b"}}, COMPILE: {"maxSize": 2}, "platform": {"maxSize": 4}}
    stack = StackSpec.from_sections(production(pools=edits))
    assert disrupted_pools(Change.of(stack, LiveAccount(), TODAY, owned)) == {H100, COMPILE}


def test_a_deleted_entry_is_a_removal_to_the_program_and_unseen_by_check(owned):
    assert blocked(check(production(pools={COMPILE: None}), owned)) == [COMPILE]
    assert check(production(pools={COMPILE: None})) == []


def test_renaming_the_cluster_slips_past_no_guard(owned):
    findings = check(production(cluster={"name": "new"}, pools={COMPILE: None}), owned)
    assert summarize(findings) == [("warn", "disruptive-change", None), ("block", "disruptive-change", COMPILE)]


def test_a_pool_made_outside_the_stack_is_no_removal(cloud, owned):
    pool = cloud.add_pool(*cloud.clusters, "by-hand", "DEV1-M", size=1)
    assert check(production(), owned) == []
    (finding,) = check(production(pools={"by-hand": {"kind": "cpu", "type": "DEV1-M"}}), owned)
    assert finding.level == "block"
    assert finding.fixes[0] == f'set pools.by-hand.importId: "fr-par/{pool["id"]}", to take it over'


@pytest.mark.parametrize(
    "edit",
    [
        {"cni": "calico"},
        {"podCidr": "10.0.0.0/16"},
        {"serviceCidr": "10.1.0.0/20"},
        {"serviceDnsIp": "10.32.0.11"},
        {"type": "multicloud"},
        {"network": {"subnet": "10.9.0.0/22"}},
        {"network": {"vpcId": NOBODY}},
        {"network": {"importId": NOBODY}},
        {"network": {"id": NOBODY}},
        {"importId": NOBODY},
    ],
    ids=str,
)
def test_the_cluster_is_never_replaced_even_unprotected(owned, edit):
    assert blocked(check(production(cluster=edit | {"protect": False}), owned)) == [None]


def test_another_region_would_replace_the_cluster(owned):
    findings = check(production(cluster={"zone": "pl-waw-2"}), owned)
    assert any("replace cluster ci" in each.summary and "fr-par to pl-waw" in each.message for each in findings)


def test_a_bigger_control_plane_is_an_edit_in_place(owned):
    assert check(production(cluster={"type": "kapsule-dedicated-4"}), owned) == []


def test_moving_the_gateway_is_blocked(api, cloud):
    owned = bring_up(cloud, production(cluster={"publicIpDisabled": True}))
    moved = production(cluster={"publicIpDisabled": True, "gateway": {"zone": "fr-par-1"}})
    assert blocked(check(moved, owned)) == [None]


def test_a_gateway_is_not_told_to_stay_in_a_region_that_its_cluster_leaves(api, cloud):
    owned = bring_up(cloud, production(cluster={"publicIpDisabled": True}))

    def advice(zone):
        findings = check(production(cluster={"publicIpDisabled": True, "zone": zone}), owned)
        return next(each.fixes[0] for each in findings if "replace the gateway" in each.message)

    assert advice("fr-par-1") == 'set cluster.gateway.zone: "fr-par-2"'
    assert advice("nl-ams-1") == "put cluster.gateway.zone back"


def test_the_gateway_stays_while_a_private_pool_of_any_origin_runs(api, cloud):
    owned = bring_up(cloud, production(cluster={"gateway": {}}))
    cloud.add_pool(*cloud.clusters, "by-hand", "DEV1-M", size=1, public_ip_disabled=True)
    assert blocked(check(production(), owned)) == ["by-hand"]
    other = cloud.add_gateway()
    cloud.attach(other["id"], *cloud.private_networks, masquerade_enabled=True, push_default_route=True)
    assert check(production(), owned) == []


def test_an_empty_backend_beside_a_live_cluster_points_to_adopt(owned):
    (finding,) = check(production(), FRESH)
    assert (finding.level, "poolctl adopt --cluster ci" in finding.message) == ("block", True)
    assert finding.fixes[0] == 'rename it, if this was copied from another stack: set cluster.name: "ci-2"'


def test_an_import_needs_the_network_too(owned):
    stack = production(
        cluster={"importId": owned.cluster}, pools={name: {"importId": id} for name, id in owned.pools.items()}
    )
    assert [finding.path for finding in check(stack, FRESH)] == [
        ("cluster", "network", "importId"),
        ("cluster", "network", "vpcId"),
    ]


def test_an_import_id_must_name_something(cloud, owned):
    cloud.scale(COMPILE, 0)
    assert blocked(check(production(cluster={"importId": NOBODY}), FRESH)) == [None]
    assert blocked(check(production(pools={"new": {"kind": "cpu", "type": "DEV1-XL", "importId": NOBODY}}), owned)) == [
        "new"
    ]
    assert summarize(check(production(pools={L40S: {"importId": NOBODY}}), owned)) == [
        ("warn", "disruptive-change", L40S)
    ]


def test_a_renamed_pool_may_not_import_its_old_self(owned):
    renamed = {H100: None, "h100": {"kind": "h100", "importId": owned.pools[H100]}}
    assert blocked(check(production(pools=renamed), owned)) == ["h100"]


def test_a_cluster_that_the_key_cannot_find_is_not_taken_for_a_new_one(cloud, owned):
    for table in (cloud.clusters, cloud.pools, cloud.nodes):
        table.clear()
    assert summarize(check(production(), owned)) == [("unchecked", "disruptive-change", None)]


def test_running_nodes_are_never_judged_from_a_snapshot(owned):
    snapshot, _ = take_snapshot(LiveAccount(), "fr-par")
    findings = check(production(pools={COMPILE: {"rootVolumeGb": 50}, L40S: {"rootVolumeGb": 50}}), account=snapshot)
    assert summarize(findings) == [("warn", "disruptive-change", L40S), ("warn", "disruptive-change", COMPILE)]


def test_an_upgrade_drains_every_running_pool_whoever_made_it(cloud, owned):
    cloud.add_pool(*cloud.clusters, "by-hand", "DEV1-M", size=1)
    assert blocked(check(production(cluster={"version": "1.37"}), owned)) == ["by-hand", "platform", COMPILE]


def test_unpinning_an_old_patch_is_an_upgrade(api, cloud):
    owned = bring_up(cloud, production(cluster={"version": "1.36.1"}))
    assert blocked(check(production(), owned)) == ["platform"]


@pytest.mark.parametrize(
    ("version", "said"), [("1.35", "cannot go down"), ("1.36.4", "cannot go down"), ("1.38", "skips")]
)
def test_a_version_may_neither_skip_nor_go_down(owned, version, said):
    allowed = {name: {"allowDisruption": True} for name in owned.pools}
    findings = check(production(cluster={"version": version}, pools=allowed), owned)
    (finding,) = [each for each in findings if (each.level, each.rule) == ("block", "disruptive-change")]
    assert finding in check(production(cluster={"version": version}), owned)
    assert said in finding.message


def test_the_control_plane_goes_first_and_then_each_pool(cloud, owned):
    apart = {"version": "1.37", "upgradePools": False}
    assert check(production(cluster=apart), owned) == []
    cloud.clusters[owned.cluster.removeprefix("fr-par/")]["version"] = "1.37.1"

    def after(edit):
        return blocked(check(production(cluster=apart, pools={COMPILE: edit}), owned))

    assert after({}) == []
    assert after({"maxSize": 3}) == []
    assert after({"maxSize": 3, "version": "1.36.5"}) == []
    assert after({"version": "1.37.1"}) == [COMPILE]
    for version, levels in {"1.37.1": ["warn"], "1.37.0": ["block", "warn"]}.items():
        stack = production(cluster=apart, pools={COMPILE: {"version": version, "allowDisruption": True}})
        assert [finding.level for finding in check(stack, owned)] == levels


def test_a_node_that_never_ran_holds_no_work(cloud, owned):
    cloud.stock["H100-1-80G"] = "shortage"
    cloud.scale(H100, 1)
    assert (POOL, H100) in owned.resources
    assert check(production(pools={H100: None}), owned) == []


def test_a_new_clusters_pools_cannot_ask_for_another_version(api):
    assert blocked(check(production(pools={L40S: {"version": "1.37.1"}, H100: {"version": "1.36.5"}}), FRESH)) == [L40S]


def test_a_file_that_catches_up_with_the_console_needs_a_refresh_first(cloud, owned):
    (cluster,) = cloud.clusters.values()
    cluster["type"] = "kapsule-dedicated-4"
    stack = production(cluster={"type": "kapsule-dedicated-4"})

    def recording(type):
        outputs = owned.recorded(CLUSTER) | {"type": type}
        return replace(owned, outputs=owned.outputs | {(CLUSTER, "cluster"): outputs})

    (finding,) = check(stack, recording("kapsule"))
    assert (finding.level, "run `pulumi refresh` first" in finding.message) == ("block", True)
    assert check(stack, recording("kapsule-dedicated-4")) == []


def imported(owned, **edits):
    ids = {"importId": owned.only(NETWORK), "vpc": {"importId": owned.only(VPC)}}
    pools = {name: {"importId": id} for name, id in owned.pools.items()}
    return production(cluster={"importId": owned.cluster, "network": ids} | edits, pools=pools)


@pytest.mark.parametrize("leftover", [VPC, NETWORK])
def test_an_import_beside_what_a_failed_up_left_in_the_state_is_refused(owned, leftover):
    assert check(imported(owned), FRESH) == []
    (finding,) = check(imported(owned), Owned({(leftover, "cluster-network"): NOBODY}))
    assert (finding.level, "import into a new, empty stack" in finding.message) == ("block", True)


def test_a_copied_file_does_not_take_the_original_over(owned):
    assert blocked(check(imported(owned, name="staging"), FRESH)) == [None]


def test_an_imported_gateway_brings_its_address(cloud, owned):
    gateway = cloud.add_gateway()
    cloud.attach(gateway["id"], *cloud.private_networks, masquerade_enabled=True, push_default_route=True)
    (finding,) = check(imported(owned, gateway={"importId": f"fr-par-2/{gateway['id']}"}), FRESH)
    assert finding.fixes == (f'set cluster.gateway.ipImportId: "fr-par-2/{gateway["ipv4"]["id"]}"',)


def test_a_pool_that_was_made_again_by_hand_points_to_a_refresh(owned):
    findings = check(production(), Owned({**owned.resources, (POOL, L40S): NOBODY}))
    assert any(each.level == "block" and "run `pulumi refresh`" in each.message for each in findings)
