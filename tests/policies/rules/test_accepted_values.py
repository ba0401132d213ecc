import json
from contextlib import nullcontext

import pytest

from capacity.errors import UserError
from capacity.live import LiveAccount
from capacity.snapshot import Facts, Snapshot, take_snapshot
from tests.policies.packs import UNKNOWN
from tests.policies.rules.raw import BURST, check_raw
from tests.stacks import COMPILE, bring_up, check, production, summarize

pytestmark = pytest.mark.usefixtures("api")

SIGN_IN = {"issuerUrl": "https://id.example.com", "clientId": "ci"}


def only(findings, level="block"):
    (finding,) = findings
    assert (finding.level, finding.rule) == (level, "accepted-values")
    return finding.message


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ({"description": "x" * 4097}, "(4,097 characters), and must be at most 4,096 characters long"),
        ({"type": "dedicated-4"}, "must be an offer such as kapsule-dedicated-4"),
        ({"type": "multicloud"}, "takes no Private Network"),
        ({"autoscaler": {"logLevel": 5}}, "It is 5, and must be from 0 to 4. Fix: set cluster.autoscaler.logLevel: 4."),
        ({"autoscaler": {"scaleDownUtilizationThreshold": 1}}, "above 0 and below 1"),
        ({"autoscaler": {"scaleDownUtilizationThreshold": 0}}, "above 0 and below 1"),
        ({"autoscaler": {"estimator": "basic"}}, "must be binpacking"),
        ({"openIdConnect": SIGN_IN | {"issuerUrl": "http://id.example.com"}}, "must be an https:// address"),
        ({"openIdConnect": SIGN_IN | {"groupsPrefix": "x" * 101}}, "at most 100 characters"),
        ({"featureGates": ["ImageVolumes"]}, "change ImageVolumes in cluster.featureGates to ImageVolume."),
        ({"admissionPlugins": ["Nothing"]}, "It offers AlwaysPullImages, PodNodeSelector, PodTolerationRestriction."),
        ({"allowedIps": [{"scalewayRanges": True}] * 2}, "keep one entry with scalewayRanges"),
        ({"network": {"subnet": "10.32.4.0/22"}}, "overlaps its serviceCidr 10.32.0.0/20"),
        ({"network": {"subnet": "198.18.4.0/22"}}, "Kapsule keeps 198.18.0.0/15"),
        ({"podCidr": "10.0.0.0/8"}, "overlaps its serviceCidr"),
        ({"serviceDnsIp": "10.48.0.10"}, "must be in its serviceCidr"),
    ],
)
def test_a_clusters_value_that_scaleway_refuses(cluster, said):
    assert said in only(check(production(cluster=cluster)))


@pytest.mark.parametrize(
    ("pool", "said"),
    [
        ({"rootVolumeType": "b_ssd"}, "l_ssd. Fix: set pools.ci-compile-cpu.rootVolumeType: sbs_5k"),
        ({"kubeletArgs": {"max-pods": "50"}}, "change max-pods in pools.ci-compile-cpu.kubeletArgs to maxPods"),
        ({"kubeletArgs": {"maxPods": "many"}}, "The kubelet argument maxPods is many, and must be from 0 to 65,535"),
        ({"kubeletArgs": {"cpuManagerPolicy": "dynamic"}}, "must be one of none, static"),
        ({"kubeletArgs": {"cpuCFSQuota": "maybe"}}, "must be true or false"),
        ({"kubeletArgs": {"containerLogMaxSize": "10MB"}}, "must be a quantity"),
    ],
)
def test_a_pools_value_that_scaleway_refuses(pool, said):
    assert said in only(check(production(pools={COMPILE: pool})))


def test_the_values_at_each_bound_pass():
    cluster = {
        "name": "x" * 100,
        "autoscaler": {"logLevel": 4, "scaleDownUtilizationThreshold": 0.99, "scaleDownDelayAfterAdd": "0s"},
        "featureGates": ["ImageVolume"],
        "openIdConnect": SIGN_IN,
        "serviceCidr": "10.48.0.0/20",
        "serviceDnsIp": "10.48.0.10",
        "network": {"subnet": "10.32.0.0/22"},
    }
    arguments = {"maxPods": 65535, "cpuCFSQuota": False, "cpuCFSQuotaPeriod": "50ms", "evictionHard": "a<1,b<2"}
    assert check(production(cluster=cluster, pools={COMPILE: {"kubeletArgs": arguments}})) == []


def test_a_live_b_ssd_pool_may_stay_but_not_be_replaced(cloud):
    owned = bring_up(cloud, production())
    cloud.pool(COMPILE)["root_volume_type"] = "b_ssd"
    assert check(production(pools={COMPILE: {"rootVolumeType": "b_ssd"}}), owned) == []
    assert "b_ssd" in only(check(production(pools={COMPILE: {"rootVolumeType": "b_ssd", "rootVolumeGb": 150}}), owned))


def test_a_value_that_is_live_and_unchanged_does_not_block(cloud):
    owned = bring_up(cloud, production())
    (live,) = cloud.clusters.values()
    live["feature_gates"], live["autoscaler_config"]["log_level"] = ["SidecarContainers"], 5
    cloud.pool(COMPILE)["kubelet_args"] = {"oldFlag": "1"}
    cluster = {"featureGates": ["SidecarContainers"], "autoscaler": {"logLevel": 5}}
    findings = check(production(cluster=cluster, pools={COMPILE: {"kubeletArgs": {"oldFlag": "1"}}}), owned)
    assert summarize(findings) == [("warn", "accepted-values", None), ("warn", "accepted-values", COMPILE)]


def test_a_snapshot_without_the_versions_lists_passes_what_it_passed_before():
    facts = json.loads(take_snapshot(LiveAccount(), "fr-par")[0].to_json())
    facts["versions"] = [{"name": version["name"]} for version in facts["versions"]]
    stack = production(cluster={"featureGates": ["NoSuchGate"]}, pools={COMPILE: {"kubeletArgs": {"any": "1"}}})
    assert check(stack, account=Snapshot(Facts.model_validate(facts))) == []


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ({"name": "x" * 101}, "at most 100 characters"),
        ({"privateNetworkId": None}, "has no Private Network"),
        ({"cni": "flannel"}, "change flannel in cni of the resource cluster to cilium"),
        ({"featureGates": [UNKNOWN, "NoSuchGate"]}, "NoSuchGate"),
        ({"autoscalerConfig": {"logLevel": 5}}, "set autoscalerConfig.logLevel: 4 on the resource cluster"),
        ({"autoscalerConfig": {"scaleDownUnneededTime": "10"}}, "must be a duration"),
        ({"openIdConnectConfig": SIGN_IN | {"clientId": "x" * 256}}, "at most 255"),
    ],
)
def test_a_raw_cluster(cluster, said):
    assert said in only(check_raw(cluster))


@pytest.mark.parametrize(
    ("pool", "level", "said"),
    [
        ({"maxSize": None}, "block", "has size 0 and no maxSize above 0"),
        ({"maxSize": None, "autoscaling": None}, "block", "has size 0 and no maxSize above 0"),
        ({"size": 1, "minSize": 2}, "block", "It is 2, above the pool's maximum of 1"),
        ({"name": "x" * 101}, "block", "at most 100 characters"),
        ({"rootVolumeSizeInGb": 10}, "block", "set rootVolumeSizeInGb: 20 on the resource burst"),
        ({"rootVolumeSizeInGb": 10_001}, "block", "from 20 to 10,000"),
        ({"rootVolumeType": "b_ssd"}, "block", "b_ssd"),
        ({"kubeletArgs": {"register-with-taints": "a=b:NoSchedule"}}, "block", "register-with-taints"),
        ({"labels": {"my team": "ci"}}, "block", "The label key is my team"),
        ({"startupTaints": [{"key": "a", "value": "b", "effect": "NO_SCHEDULE"}]}, "block", "to NoSchedule"),
        ({"autoscaling": None}, "warn", "would stay at size 0"),
        ({"autoscaling": False, "size": 1, "minSize": 1, "maxSize": 3}, "warn", "has bounds but no autoscaling"),
        ({"size": 1}, "warn", "has size 1 and minSize 0"),
        ({"minSize": 1}, "warn", "set size: 1 on the resource burst"),
    ],
)
def test_a_raw_pool(pool, level, said):
    assert said in only(check_raw(burst=BURST | {"nodeType": "DEV1-M"} | pool), level)


@pytest.mark.parametrize(
    "pool",
    [
        {},
        {"autoscaling": False},  # parked
        {"rootVolumeType": "default_volume_type"},
        {"labels": UNKNOWN, "kubeletArgs": {"maxPods": UNKNOWN}, "startupTaints": UNKNOWN, "size": UNKNOWN},
    ],
)
def test_a_raw_pool_that_is_fine(pool):
    assert check_raw({"autoscalerConfig": UNKNOWN, "podCidr": UNKNOWN}, burst=BURST | pool) == []


def test_a_live_pool_at_zero_needs_no_maximum(cloud):
    owned = bring_up(cloud, production(pools={COMPILE: {"autoscaling": False}}))
    parked = {COMPILE: {"nodeType": "POP2-HC-32C-64G", "size": 0}}
    assert check_raw(live=owned.cluster, **parked) == []


def test_a_raw_pool_must_be_in_its_clusters_region_and_have_a_name_of_its_own():
    assert "is in fr-par-2, and its cluster in nl-ams" in only(check_raw({"region": "nl-ams"}))
    twin = BURST | {"name": "twin", "nodeType": "DEV1-M"}
    assert summarize(check_raw(a=twin, b=twin)) == [("block", "accepted-values", "twin")] * 2


@pytest.mark.parametrize("platform", [{}, None])
def test_a_kosmos_pool_of_machines_from_elsewhere_raises_no_alarm(platform):
    kosmos = {"type": "multicloud", "cni": "kilo", "privateNetworkId": None}
    sections = {"guardrails": {"budget": {"nodeHourly": 1}}, "workloads": {"job": {"pool": "outside", "gpus": 8}}}
    outside = {"nodeType": "external", "size": 0, "minSize": 0}
    assert check_raw(kosmos, sections=sections, platform=platform, outside=outside) == []


def test_only_kosmos_takes_an_external_pool():
    assert "only a Kosmos cluster" in only(check_raw(outside={"nodeType": "external", "size": 0}))


@pytest.mark.parametrize(
    ("duration", "valid"), [("0", True), ("500ms", True), ("1h30m", True), ("1.5s", True), ("10", False), ("1d", False)]
)
def test_a_stack_file_and_a_raw_cluster_take_the_durations_that_go_does(duration, valid):
    setting = {"scaleDownUnneededTime": duration}
    assert (check_raw({"autoscalerConfig": setting}) == []) == valid
    with nullcontext() if valid else pytest.raises(UserError, match="must be a duration"):
        assert check(production(cluster={"autoscaler": setting})) == []
