"""`Kapsule`, and the components as Pulumi components, under mocks."""

import pulumi
import pydantic
import pytest
from pulumi import Output, ResourceOptions

import pools
from tests.mocked import run
from tests.stacks import H100, L40S, production

ID = "fr-par/00000000-0000-4000-8000-000000000000"
SPEC = pools.ClusterSpec(name="ml", zone="fr-par-2", version="1.36", in_cluster=False)


def stack(name="ci", **edits):
    return pools.StackSpec(**production(cluster={"name": name, "inCluster": False}, **edits))


def test_the_name_prefixes_each_component_but_for_the_stack_files(api):
    def program(name):
        kapsule = pools.Kapsule(name, stack())
        assert kapsule.pools[H100].node_selector == kapsule.outputs["pools"][H100]["nodeSelector"]

    assert {"Cluster:cluster", f"Pool:{H100}"} <= run(lambda: program("cluster")).keys()
    seen = run(lambda: program("ml"))
    assert ("Cluster:ml" in seen, seen[f"Pool:ml-{H100}"].inputs["name"]) == (True, H100)


def test_two_count_against_one_quota_and_may_not_share_a_name(api):
    only = {name: None for name in production()["pools"] if name not in ("platform", L40S)}

    def program(name, **edits):
        pools.Kapsule("a", stack())
        pools.Kapsule("b", stack(name, pools=only | edits))

    assert "Pool:b-platform" in run(lambda: program("other", **{L40S: None}))
    with pytest.raises(pulumi.RunError, match=r"block \[quota-headroom\]"):
        run(lambda: program("other"))
    with pytest.raises(pulumi.RunError, match="two clusters named ci"):
        run(lambda: program("ci", **{L40S: None}))


def test_the_rules_see_the_values_of_outputs(api, caplog):
    def program():
        taint = Output.from_input("taint=noprefix=team=ml:NoSchedule")
        pools.Kapsule("ml", stack(pools={L40S: {"tags": [taint]}}))

    run(program)
    assert "does not tolerate team=ml:NoSchedule" in caplog.text


def test_outputs_reach_the_resources_and_a_bad_one_gets_the_specs_message():
    def program(label):
        spec = SPEC.model_dump(exclude_unset=True) | {"network": {"id": Output.from_input(ID)}}
        cluster = pools.Cluster("ml", pools.ClusterSpec(**spec, tags=[Output.from_input("a")]))
        gpu = pools.L40sPoolSpec(
            labels={"team": Output.from_input(label)},
            security_group_id=Output.from_input(ID.replace("par", "par-2")),
        )
        pools.L40sPool("gpu", gpu, cluster)

    seen = run(lambda: program("vision"))
    assert seen.keys() == {"Cluster:ml", "Pool:gpu"}
    assert (seen["Cluster:ml"].inputs["privateNetworkId"], seen["Cluster:ml"].inputs["tags"]) == (ID, ["a"])
    assert seen["Pool:gpu"].inputs["labels"]["team"] == "vision"
    with pytest.raises(pulumi.RunError, match=r'labels.team: found "two words"; must be'):
        run(lambda: program("two words"))


def test_the_bare_components_call_no_api_and_warn_of_the_autoscalers_defaults(api, caplog):
    def program(**autoscaler):
        cluster = pools.Cluster("ml", pools.ClusterSpec(**SPEC.model_dump(exclude_unset=True), autoscaler=autoscaler))
        pool = pools.PlatformPool("platform", pools.PlatformPoolSpec(), cluster)
        assert all(
            isinstance(each, pulumi.CustomResource) for each in (pool.pool, cluster.cluster, cluster.network.vpc)
        )

    run(program)
    assert (caplog.text.count("warn [autoscaler-defaults]"), api.requests) == (2, [])
    caplog.clear()
    run(lambda: program(scale_down_delay_after_add="10m", scale_down_utilization_threshold=0.01))
    assert "warn" not in caplog.text


def test_protect_on_a_component_reaches_its_pool():
    def program():
        pools.L40sPool("gpu", pools.L40sPoolSpec(), pools.Cluster("ml", SPEC), ResourceOptions(protect=True))

    assert run(program)["Pool:gpu"].protect


def test_a_cluster_of_another_stack_declares_nothing_and_takes_no_in_cluster():
    def program(inside):
        cluster = pools.Cluster.get("ci", Output.from_input(ID), zone="fr-par-2")
        pool = pools.L40sPool("gpu", pools.L40sPoolSpec(), cluster)
        if inside:
            pools.InCluster("inside", cluster, [pool])

    ((name, pool),) = run(lambda: program(False)).items()
    assert (name, pool.inputs["clusterId"], pool.inputs["zone"]) == ("Pool:gpu", ID, "fr-par-2")
    with pytest.raises(pulumi.RunError, match=r"not one from `Cluster.get`"):
        run(lambda: program(True))


@pytest.mark.parametrize(
    ("declare", "said"),
    [
        (lambda cluster: pools.H100Pool("gpu", pools.L40sPoolSpec(), cluster), "Declare it as a L40sPool"),
        (lambda cluster: pools.H100Pool("gpu", {"max_size": 1}, cluster), "takes a pool's spec, not a dict"),
        (
            lambda cluster: [pools.Pool(name, pools.L40sPoolSpec(), cluster, pool_name="a") for name in "bc"],
            "two pools",
        ),
        (lambda cluster: pools.Pool("gpu", pools.L40sPoolSpec(sharing={"time_slices": 2}), cluster), "InCluster"),
        (lambda _: pools.Cluster.get("ci", ID.removeprefix("fr-par/"), zone="fr-par-2"), "must be a full id"),
    ],
)
def test_a_component_says_what_is_wrong_with_its_arguments(declare, said):
    with pytest.raises(pulumi.RunError, match=said):
        run(lambda: declare(pools.Cluster("ml", SPEC)) and None)


def test_a_bad_spec_has_the_stack_files_message_and_is_still_pydantics_error():
    with pytest.raises(pydantic.ValidationError) as raised:
        pools.H100PoolSpec(max_size=0, maxsize=1)
    assert "max_size: found 0; must be at least 1" in str(raised.value)
    assert "Did you mean max_size?" in str(raised.value)
    assert ("test_kapsule.py:" in str(raised.value), "pydantic" in str(raised.value)) == (True, False)
