"""The program's resources, under Pulumi's mocks."""

import pulumi
import pytest

import pools
from pools.components.stack import declare
from pools.spec import StackSpec
from tests.mocked import run
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, production

BURST = [H100, L40S, COMPILE, HIGH_MEMORY]


def declared(cluster=None, **edits):
    stack = StackSpec.from_sections(production(cluster={"inCluster": False} | (cluster or {}), **edits))
    return run(lambda: declare(stack) and None)


@pytest.fixture(scope="module")
def private():
    return declared({"publicIpDisabled": True, "allowedIps": ["203.0.113.7", {"scalewayRanges": True}]})


@pytest.fixture(scope="module")
def public():
    return declared()


def test_production_is_a_network_a_cluster_and_five_pools(public):
    pools = {f"Pool:{name}" for name in ["platform", *BURST]}
    assert public.keys() == {"Vpc:cluster-network", "PrivateNetwork:cluster-network", "Cluster:cluster", *pools}


def test_pools_start_at_their_minimum_with_an_explicit_maximum_zone_and_disk(public):
    keys = ("name", "size", "minSize", "maxSize", "zone", "rootVolumeSizeInGb", "autoscaling")
    assert [tuple(public[f"Pool:{name}"].inputs[key] for key in keys) for name in ("platform", H100, COMPILE)] == [
        ("platform", 3, 3, 3, "fr-par-2", 100, True),
        (H100, 0, 0, 1, "fr-par-2", 200, True),
        (COMPILE, 0, 0, 4, "fr-par-2", 100, True),
    ]


@pytest.mark.parametrize(("size", "max_size"), [(2, None), (0, 4)])
def test_a_fixed_pool_declares_no_bounds_but_the_one_that_an_empty_pool_is_created_with(size, max_size):
    pool = declared(pools={COMPILE: {"autoscaling": False, "size": size}})[f"Pool:{COMPILE}"].inputs
    assert (pool["size"], pool.get("minSize"), pool.get("maxSize")) == (size, None, max_size)


def test_burst_pools_are_labelled_and_tainted(public):
    gpu = [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    cpu = [{"key": "kapsule-pools/burst", "value": "true", "effect": "NoSchedule"}]
    assert [public[f"Pool:{name}"].inputs["taints"] for name in BURST] == [gpu, gpu, cpu, cpu]
    assert all(public[f"Pool:{name}"].inputs["labels"] == {"kapsule-pools/burst": "true"} for name in BURST)
    assert not {"taints", "labels"} & public["Pool:platform"].inputs.keys()


def test_the_cluster_spells_out_its_autoscaler_and_keeps_other_resources(public):
    cluster = public["Cluster:cluster"].inputs
    assert cluster["deleteAdditionalResources"] is False
    assert cluster["autoUpgrade"] == {"enable": True, "maintenanceWindowDay": "sunday", "maintenanceWindowStartHour": 3}
    assert (
        cluster["autoscalerConfig"].items()
        >= {"maxGracefulTerminationSec": 600, "expendablePodsPriorityCutoff": -10, "expander": "least_waste"}.items()
    )
    assert len(cluster["autoscalerConfig"]) == 12


def test_other_pools_wait_for_the_platform_pool_and_private_ones_for_the_route(public, private):
    assert all("Pool:platform" in public[f"Pool:{name}"].waits_for for name in BURST)
    assert all("GatewayNetwork:cluster-network" in private[f"Pool:{name}"].waits_for for name in ["platform", *BURST])
    assert private["GatewayNetwork:cluster-network"].inputs["ipamConfigs"] == [{"pushDefaultRoute": True}]


def test_the_allow_list(private):
    assert private["Acl:cluster"].inputs["aclRules"] == [{"ip": "203.0.113.7/32"}, {"scalewayRanges": True}]


def test_all_but_the_burst_pools_is_protected_and_no_parent_is(private):
    assert "a protected component" not in private
    assert {name for name, resource in private.items() if not resource.protect} == {f"Pool:{name}" for name in BURST}


def test_protection_is_lifted_for_one_pool_or_for_all():
    one = declared(pools={"platform": {"protect": False}, "platform-2": {"kind": "platform"}})
    assert [one[name].protect for name in ("Pool:platform", "Pool:platform-2", "Cluster:cluster")] == [
        False,
        True,
        True,
    ]
    assert one[f"Pool:{H100}"].waits_for >= {"Pool:platform", "Pool:platform-2"}
    assert "Pool:platform" not in one["Pool:platform-2"].waits_for
    everything = declared({"protect": False}, pools={H100: {"protect": True}})
    assert [name for name, resource in everything.items() if resource.protect] == [f"Pool:{H100}"]


def test_edits_to_single_pools():
    seen = declared({"version": "1.36.5"}, pools={H100: {"enabled": False}, L40S: {"taints": [], "burstLabel": False}})
    assert f"Pool:{H100}" not in seen
    assert not {"taints", "labels"} & seen[f"Pool:{L40S}"].inputs.keys()
    assert seen["Cluster:cluster"].inputs["autoUpgrade"]["enable"] is False


def test_neither_kind_nor_order_changes_a_resource(public):
    edited = production(cluster={"inCluster": False}, pools={H100: {"kind": "gpu", "type": "H100-1-80G"}})
    edited["pools"] = dict(reversed(edited["pools"].items()))
    assert run(lambda: declare(StackSpec.from_sections(edited)) and None) == public


def test_the_components_work_from_another_program():
    def program():
        cluster = pools.Cluster("ml", pools.ClusterSpec(name="ml", zone="pl-waw-2", version="1.36"))
        pools.PlatformPool("ml-platform", pools.PlatformPoolSpec(), cluster, pool_name="platform")
        gpu = pools.L40sPool("training", pools.L40sPoolSpec(max_size=2), cluster)
        assert gpu.node_selector == {"k8s.scaleway.com/pool-name": "training"}
        assert gpu.tolerations == [
            {"key": "nvidia.com/gpu", "operator": "Equal", "value": "present", "effect": "NoSchedule"}
        ]

    seen = run(program)
    assert (seen["Pool:ml-platform"].inputs["name"], seen["Pool:training"].inputs["region"]) == ("platform", "pl-waw")
    assert "Pool:ml-platform" in seen["Pool:training"].waits_for


def test_a_group_has_a_selector_the_tolerations_of_all_its_members_and_their_order():
    groups = {"any": [L40S, H100, COMPILE, HIGH_MEMORY], "off": [HIGH_MEMORY]}
    sections = production(cluster={"inCluster": False}, groups=groups, pools={HIGH_MEMORY: {"enabled": False}})
    outputs = {}
    seen = run(lambda: outputs.update(declare(StackSpec.from_sections(sections)).outputs["groups"]))
    assert outputs["any"]["nodeSelector"] == {"group.kapsule-pools/any": "true"}
    assert [each["key"] for each in outputs["any"]["tolerations"]] == ["nvidia.com/gpu", "kapsule-pools/burst"]
    assert (outputs["any"]["pools"], outputs["off"]["pools"]) == ([L40S, H100, COMPILE], [])
    assert seen[f"Pool:{H100}"].inputs["labels"].items() >= outputs["any"]["nodeSelector"].items()


def test_groups_work_from_another_program():
    def program():
        spec = pools.ClusterSpec(name="ml", zone="fr-par-2", version="1.36")
        cluster = pools.Cluster("ml", spec, groups={"training": ["h100", "l40s"]})
        pools.L40sPool("ml-l40s", pools.L40sPoolSpec(), cluster, pool_name="l40s")
        with pytest.raises(pulumi.RunError, match="The group training names h100"):
            cluster.group("training")
        with pytest.raises(pulumi.RunError, match="Did you mean training"):
            cluster.group("trainig")
        pools.H100Pool("h100", pools.H100PoolSpec(), cluster)
        assert cluster.group("training")["pools"] == ["h100", "l40s"]

    seen = run(program)
    assert all("group.kapsule-pools/training" in seen[name].inputs["labels"] for name in ("Pool:ml-l40s", "Pool:h100"))
