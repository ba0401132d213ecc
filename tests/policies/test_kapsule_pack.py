"""The kapsule pack on raw Scaleway resources, in process. tests/e2e has it on the real engine."""

import pytest

from policies.adapters.kapsule import KapsuleAdapter
from policies.adapters.scaleway import ATTACHMENTS, CLUSTERS, POOLS
from policies.kapsule import RULES
from policies.pack import Pack
from poolctl.sandbox.cloud import Reply
from tests.policies.packs import UNKNOWN, Declared, run_pack
from tests.stacks import TODAY, bring_up, production, waiver

pytestmark = pytest.mark.usefixtures("api")

NETWORK = Declared("scaleway:network/privateNetwork:PrivateNetwork", "network", {})
CLUSTER = Declared(
    CLUSTERS[0],
    "cluster",
    {"name": "raw", "version": "1.36", "deleteAdditionalResources": False, "privateNetworkId": UNKNOWN},
    {"privateNetworkId": [NETWORK]},
)


def pool(name, type, token=POOLS[0], provider=None, **inputs):
    own = {"name": name, "nodeType": type, "clusterId": UNKNOWN, "zone": "fr-par-2", "size": 0, "maxSize": 1}
    inputs = {key: value for key, value in (own | {"autoscaling": True} | inputs).items() if value is not None}
    links = {"clusterId": [CLUSTER]} if inputs["clusterId"] == UNKNOWN else {}
    return Declared(token, name, inputs, links, provider=provider)


PLATFORM = pool("platform", "DEV1-M", size=1)


def run(*resources, sections=None, config=None, base=(NETWORK, CLUSTER, PLATFORM)):
    return run_pack(Pack(RULES, KapsuleAdapter(TODAY), lambda: sections or {}, TODAY), [*base, *resources], config)


def blocks(violations):
    return [violation.policy for violation in violations if violation.mandatory]


@pytest.mark.parametrize("token", POOLS)
def test_zero_quota_blocks_the_resource_in_a_first_preview(token):
    (violation,) = run(pool("sxm", "h100_sxm_2_80g", token))
    assert (violation.policy, violation.mandatory) == ("zero-quota", True)
    assert "Account data: the Scaleway API at 127.0.0.1:" in violation.message


def test_one_resource_is_judged_alone_where_it_can_be_and_told_once():
    assert blocks(run(pool("a", "L40S-1-48G", maxSize=2))) == ["quota-headroom"]
    assert blocks(run(pool("a", "L40S-1-48G"), pool("b", "L40S-1-48G"))) == ["quota-headroom-stack"] * 2
    peak = {"guardrails": {"budget": {"peakMonthly": 2100}}}
    assert blocks(run(pool("a", "H100-2-80G"), sections=peak)) == ["budget"]
    assert blocks(run(pool("a", "H100-1-80G"), sections=peak)) == ["budget-stack"]


def test_the_providers_defaults_apply():
    assert blocks(run(pool("a", "H100-1-80G", zone=None))) == ["instance-type"]  # fr-par-1 sells none
    assert run(pool("a", "H100-1-80G", zone=None, provider={"zone": "fr-par-2"})) == []
    assert blocks(run(pool("a", "DEV1-XL", size=7, maxSize=None))) == ["quota-headroom"]
    assert blocks(run(pool("a", "DEV1-XL", size=1, maxSize=99, autoscaling=None))) == []


@pytest.mark.parametrize("unknown", ["nodeType", "zone", "maxSize", "autoscaling"])
def test_an_unknown_value_is_unchecked_and_not_passed(unknown):
    hidden = pool("a", "L40S-1-48G", **{unknown: UNKNOWN})
    assert {violation.message[:9] for violation in run(hidden) if violation.mandatory} == {"unchecked"}
    allowed = run(hidden, pool("sxm", "H100-SXM-2-80G"), sections={"guardrails": {"allowUnchecked": True}})
    assert blocks(allowed) == ["zero-quota"]
    assert any(violation.message.startswith("unchecked") for violation in allowed)


def test_unknown_values_that_no_rule_needs_raise_no_alarm():
    assert run(pool("a", "L40S-1-48G", region=UNKNOWN, tags=[UNKNOWN], taints=UNKNOWN, securityGroupId=UNKNOWN)) == []


def test_an_outage_stops_the_run(api):
    api.intercept = lambda _: Reply(401)
    assert "zero-quota" in blocks(run())


def test_a_stack_without_kapsule_asks_nothing(api):
    assert (run(base=[NETWORK]), api.requests) == ([], [])


@pytest.mark.parametrize("token", ATTACHMENTS)
@pytest.mark.parametrize(
    ("inputs", "network", "passes"),
    [
        ({"ipamConfigs": [{"pushDefaultRoute": True}]}, NETWORK, True),
        ({"ipamConfigs": [{"pushDefaultRoute": True}]}, Declared(NETWORK.type, "another", {}), False),
        ({"ipamConfigs": [{"pushDefaultRoute": True}], "enableMasquerade": False}, NETWORK, False),
        ({"ipamConfigs": [{"pushDefaultRoute": UNKNOWN}]}, NETWORK, False),
        ({}, NETWORK, False),
    ],
)
def test_a_gateway_is_linked_to_its_network_while_ids_are_unknown(token, inputs, network, passes):
    attachment = Declared(token, "way-out", inputs | {"privateNetworkId": UNKNOWN}, {"privateNetworkId": [network]})
    assert blocks(run(attachment, pool("a", "DEV1-L", publicIpDisabled=True))) == ["public-gateway"] * (not passes)


def test_a_pool_for_a_cluster_that_is_declared_elsewhere_may_rely_on_its_platform_pool(cloud):
    owned = bring_up(cloud, production())
    assert run(pool("l4", "L4-1-24G", clusterId=owned.cluster), base=[]) == []
    assert blocks(run(base=[NETWORK, CLUSTER, pool("l4", "L4-1-24G")])) == ["platform-pool"]


def test_the_packs_own_config_wins_over_the_stacks():
    gpu, strict = pool("a", "H100-1-80G"), {"guardrails": {"budget": {"nodeHourly": 1}}}
    assert blocks(run(gpu, sections=strict)) == ["budget"]
    assert run(gpu, sections=strict, config={"budget": {"nodeHourly": 3}}) == []
    (printed,) = run(gpu, sections=strict, config={"budget": waiver("budget", "a")})
    assert (printed.mandatory, "Waived until 2027-01-31: a trial" in printed.message) == (False, True)


def test_a_misspelt_setting_is_an_error():
    violation, *_ = run(config={"budget": {"nodeHourley": 3}})
    assert (violation.mandatory, "nodeHourley: unknown key" in violation.message) == (True, True)


def test_a_renamed_cluster_is_known_by_its_network(cloud):
    bring_up(cloud, production(cluster={"version": "1.36.1"}))
    inputs = CLUSTER.inputs | {"version": "1.36.1", "privateNetworkId": f"fr-par/{next(iter(cloud.private_networks))}"}
    assert "kubernetes-version" not in blocks(run(base=[Declared(CLUSTER.type, "cluster", inputs)]))


def job(selected, provider=None, token="kubernetes:batch/v1:Job"):
    spec = {"nodeSelector": {"k8s.scaleway.com/pool-name": selected}, "containers": [{"name": "main"}]}
    return Declared(token, "job", {"spec": {"template": {"spec": spec}}}, provider=provider)


def kubernetes_provider(cluster):
    return Declared("pulumi:providers:kubernetes", "k8s", {"kubeconfig": UNKNOWN}, {"kubeconfig": [cluster]})


EKS = Declared("aws:eks/cluster:Cluster", "eks", {})
TO_KAPSULE, TO_EKS = kubernetes_provider(CLUSTER), kubernetes_provider(EKS)


@pytest.mark.parametrize(
    ("resources", "levels"),
    [
        ([job("platform")], []),
        ([job("h100")], ["block"]),
        ([TO_KAPSULE, EKS, job("h100", TO_KAPSULE)], ["block"]),
        ([TO_EKS, EKS, job("h100", TO_EKS)], []),
        ([EKS, job("h100")], ["warn"]),
        ([job("h100", {"kubeconfig": "another cluster's"})], ["warn"]),
        ([job("h100", token="kubernetes:batch/v1:JobPatch")], []),
        ([job(UNKNOWN)], ["warn"]),
        ([job("h100"), pool("other", "DEV1-M", labels={"team": UNKNOWN})], ["warn"]),
        ([job("other"), pool("other", UNKNOWN)], ["warn"]),
    ],
)
def test_the_pods_of_a_stack_are_placed_on_the_cluster_that_they_go_to(resources, levels):
    messages = [violation.message for violation in run(*resources) if "[pod-placement]" in violation.message]
    assert [message.split()[0] for message in messages] == levels
