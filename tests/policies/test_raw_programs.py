"""What the kapsule pack does for a program of raw resources alone: its words, waivers and edits to busy pools."""

import re

import pytest

from policies.adapters.kapsule import KapsuleAdapter
from policies.adapters.scaleway import CLUSTERS, POOLS
from policies.kapsule import RULES
from policies.model.context import FIXED_AT_CREATION
from policies.model.differences import POOL_INPUTS
from policies.model.fields import POOL_FIELDS, Effect
from policies.pack import Pack
from tests.policies.packs import UNKNOWN, Declared, run_pack
from tests.policies.rules.raw import BURST, CLUSTER, check_raw
from tests.stacks import TODAY, edited, summarize, waiver

pytestmark = pytest.mark.usefixtures("api")

TYPE, ID = "L40S-1-48G", "11111111-2222-4333-8444-555555555555"
POOL = {
    "name": "build-1a2b3c4",
    "nodeType": "l40s_1_48g",
    "autoscaling": True,
    "size": 0,
    "minSize": 0,
    "maxSize": 3,
}
EVICTING = {"key": "a", "value": "b", "effect": "NoExecute"}
DISRUPTIVE = [
    ({"nodeType": "DEV1-L"}, "replace"),
    ({"zone": "fr-par-1"}, "replace"),
    ({"rootVolumeType": "sbs_15k"}, "replace"),
    ({"rootVolumeSizeInGb": 300}, "replace"),
    ({"publicIpDisabled": True}, "replace"),
    ({"placementGroupId": f"fr-par-2/{ID}"}, "replace"),
    ({"containerRuntime": "crio"}, "replace"),
    ({"version": "1.37.1"}, "drain"),
    ({"taints": [EVICTING]}, "drain"),
    ({"tags": ["taint=a=b:NoExecute"]}, "drain"),
    ({"labels": {"nvidia.com/mig.config": "all-1g.10gb"}}, "drain"),
    ({"maxSize": 1}, "shrink"),
    ({"autoscaling": False, "size": 1}, "shrink"),
]


@pytest.fixture
def live(cloud):
    """A cluster whose pool `build` runs two nodes."""
    cloud.quota[TYPE] = 4
    cluster = cloud.add_cluster("raw", version="1.36.5")
    cloud.add_pool(cluster["id"], "platform", "DEV1-M", size=1)
    cloud.add_pool(cluster["id"], POOL["name"], TYPE, autoscaling=True, size=2, min_size=0, max_size=3)
    return cluster


def disruptions(resource, sections=None):
    pack = Pack(RULES, KapsuleAdapter(TODAY), lambda: sections or {}, TODAY)
    violations = run_pack(pack, [resource])
    assert not any(each.mandatory for each in violations if each.policy == "disruptive-change")
    return [each for each in pack.findings if each.rule == "disruptive-change"]


def pool(live, edit, type=POOLS[0], **options):
    return Declared(
        type, "build", edited(POOL | {"clusterId": f"fr-par/{live['id']}", "zone": "fr-par-2"}, edit), **options
    )


@pytest.mark.parametrize(("edit", "harm"), DISRUPTIVE)
def test_an_edit_that_stops_work_is_a_warning_unless_it_is_ignored_or_the_pool_is_empty(cloud, live, edit, harm):
    (finding,) = disruptions(pool(live, edit))
    assert (finding.level, finding.summary.split()[3]) == ("warn", harm)
    assert disruptions(pool(live, edit, ignore_changes=tuple(edit))) == []
    assert disruptions(pool(live, edit, ignore_changes=("*",))) == []
    assert disruptions(pool(live, dict.fromkeys(edit, UNKNOWN))) == []
    cloud.scale(POOL["name"], 0)
    assert disruptions(pool(live, edit)) == []


def test_those_edits_cover_the_field_table():
    inputs = {
        field.input or field.key
        for field in POOL_INPUTS
        if field.input is not None and field.effect is not Effect.IN_PLACE
    }
    assert inputs - {key for edit, _ in DISRUPTIVE for key in edit} == {"name"}  # Under another name, it is not found.
    replacing = {field.key for field in POOL_FIELDS if field.input is not None and field.effect is Effect.REPLACES_POOL}
    assert replacing == FIXED_AT_CREATION.keys()


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"zone": None, "minSize": None, "maxSize": None},
        {"rootVolumeType": "default_volume_type", "publicIpDisabled": False, "containerRuntime": "containerd"},
        {"version": "1.36"},
        {"maxSize": 2},
        {"autoscaling": False, "size": 2, "maxSize": 1},
        {"labels": {"team": "ci"}, "taints": [EVICTING | {"effect": "NoSchedule"}]},
        {"taints": [EVICTING | {"effect": UNKNOWN}], "tags": [UNKNOWN]},
    ],
)
def test_an_edit_that_stops_no_work(live, edit):
    assert disruptions(pool(live, edit)) == []


def test_one_unknown_input_hides_no_other(live):
    (finding,) = disruptions(pool(live, {"maxSize": UNKNOWN, "nodeType": "DEV1-L"}))
    assert finding.detail[0] == f"It changes nodeType from {TYPE} to DEV1-L."
    assert finding.fixes[0] == f"set nodeType: {TYPE} on the resource build"


def test_our_own_pools_guard_themselves(live):
    resource = pool(live, {"nodeType": "DEV1-L"}, parent=Declared("kapsule-pools:index:Pool", "build", {}))
    assert disruptions(resource) == []


def test_a_waiver_knows_an_auto_named_pool_by_its_logical_name(live):
    (finding,) = disruptions(pool(live, {"maxSize": 1}), {"guardrails": waiver("disruptive-change", "build")})
    assert finding.level == "waived"
    sections = {"guardrails": {"budget": {"nodeHourly": 1}} | waiver("budget", "gpu")}
    for name, level in [("gpu-0f3a9c1", "waived"), ("gpu-large", "block")]:
        assert summarize(check_raw(sections=sections, gpu=BURST | {"name": name})) == [(level, "budget", name)]


@pytest.mark.parametrize(
    ("edit", "harm"),
    [
        ({}, None),
        ({"version": "1.36", "description": "new"}, None),
        ({"cni": "calico"}, "replace"),
        ({"privateNetworkId": f"fr-par/{ID}"}, "replace"),
        ({"cni": "calico", "privateNetworkId": UNKNOWN}, None),
        ({"cni": "calico", "name": "neighbour"}, None),
        ({"type": "kapsule-dedicated-4"}, None),
        ({"version": "1.37.1"}, "drain"),
        ({"version": "1.37.1", "upgradePools": False}, None),
    ],
)
def test_an_edit_to_the_cluster(live, edit, harm):
    inputs = {
        "name": "raw",
        "version": "1.36.5",
        "cni": "cilium",
        "privateNetworkId": f"fr-par/{live['private_network_id']}",
    }
    findings = disruptions(Declared(CLUSTERS[0], "cluster", inputs | edit))
    assert [each.summary.split()[3] for each in findings] == [harm] * bool(harm)
    assert all("on 3 running nodes" in each.summary for each in findings)


@pytest.mark.parametrize(
    ("cluster", "pools", "rule"),
    [
        ({}, {"a": {"nodeType": "H100-SXM-2-80G"}}, "zero-quota"),
        ({}, {"a": {"maxSize": 9}}, "quota-headroom"),
        ({}, {"a": {}, "b": {}}, "quota-headroom"),
        ({}, {"a": {"nodeType": "L40S-1-48"}}, "instance-type"),
        ({}, {"a": {"rootVolumeSizeInGb": 5}}, "accepted-values"),
        ({}, {"a": {"nodeType": "H100-1-80G", "size": 1, "minSize": 1}}, "out-of-stock"),
        ({}, {"a": {"nodeType": "H100-2-80G"}}, "budget"),
        ({}, {"a": {"publicIpDisabled": True}}, "public-gateway"),
        ({}, {"a": {"taints": [EVICTING]}}, "gpu-taints"),
        ({}, {"a": {"tags": ["team=ci", "a=b:NoSchedule"]}}, "pool-tags"),
        ({}, {"platform": {"maxSize": 200}}, "platform-pool"),
        ({"autoscalerConfig": {"disableScaleDown": True}}, {"a": {}}, "idle-gpu"),
        ({"deleteAdditionalResources": True}, {}, "destructive-delete"),
        ({"version": "1.36.1"}, {}, "kubernetes-version"),
    ],
)
def test_advice_names_the_programs_inputs(cluster, pools, rule):
    sections = {"guardrails": {"budget": {"nodeHourly": 3, "peakMonthly": 3000}}}
    findings = check_raw(cluster, sections=sections, **{name: BURST | inputs for name, inputs in pools.items()})
    assert rule in [each.rule for each in findings]
    of_the_stack_file = (
        r"pools\.\w|cluster\.\w|guardrails\.|enabled|kind:|type: [A-Z]|rootVolumeGb|autoscaler\.\w|poolctl"
    )
    for finding in findings:
        assert finding.fixes and not re.search(of_the_stack_file, finding.message), finding.message


def test_a_pool_of_a_cluster_that_is_read_is_found_by_its_name_and_one_of_a_new_cluster_is_not(live):
    def run(*resources):
        pack = Pack(RULES, KapsuleAdapter(TODAY), dict, TODAY)
        run_pack(pack, resources)
        return [each.rule for each in pack.findings]

    assert run(pool(live, {"clusterId": UNKNOWN})) == []
    assert run(pool(live, {"clusterId": UNKNOWN, "maxSize": 1})) == ["disruptive-change"]
    new = Declared(CLUSTERS[0], "new", CLUSTER | {"name": "new"})
    on_new = pool(live, {"clusterId": UNKNOWN, "maxSize": 3}, links={"clusterId": [new]})
    assert "quota-headroom" in run(new, on_new)


def test_pools_of_a_cluster_whose_id_is_not_known_yet_raise_no_alarm():
    pack = Pack(RULES, KapsuleAdapter(TODAY), dict, TODAY)
    assert run_pack(pack, [Declared(POOLS[0], "gpu", BURST | {"clusterId": UNKNOWN, "zone": "fr-par-2"})]) == []
