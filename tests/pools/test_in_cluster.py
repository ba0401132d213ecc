"""The manifests, and the component under Pulumi's mocks. tests/e2e has what an API server makes of them."""

import asyncio
import re
import subprocess
import sys
from collections import Counter
from itertools import product
from types import SimpleNamespace

import pulumi
import pytest
import yaml
from pulumi.runtime import mocks, rpc

import pools
from capacity.groups import ranking_price
from capacity.live import LiveAccount
from policies.settings.guardrails import Workload
from policies.settings.validation import InvalidSettings
from poolctl.sandbox.cloud.wire import HttpError
from pools.checks.groups import group_warnings
from pools.components.in_cluster import component, config_maps, dra
from pools.components.in_cluster.manifests import address
from pools.components.stack import declare
from pools.spec import StackSpec
from pools.state.ownership import Owned
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, ROOT, bring_up, production

DRA_POOL = {L40S: {"gpuAccess": "dra", "minSize": 1}}
CHEAPEST_FIRST = ["platform", COMPILE, L40S, HIGH_MEMORY, H100]


class Engine(mocks.MockMonitor, pulumi.runtime.Mocks):
    """Keeps the requests for Kubernetes resources, by kind. A pool's UUID is its name."""

    def __init__(self):
        super().__init__(self)
        self.seen = {}

    def new_resource(self, args):
        return f"fr-par/{args.name}", args.inputs | {"kubeconfigs": [{"configFile": "admin"}]}

    def call(self, args):
        return {"outputs": {}}

    def RegisterResource(self, request):
        if request.type.startswith(("kubernetes:", "pulumi:providers:kubernetes")):
            resource = SimpleNamespace(request=request, inputs=rpc.deserialize_properties(request.object))
            self.seen.setdefault(request.type.rpartition(":")[2], []).append(resource)
        return super().RegisterResource(request)


def run(program):
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    pulumi.runtime.settings.set_root_resource(None)
    engine = Engine()
    pulumi.runtime.set_mocks(engine, monitor=engine, preview=False)
    try:
        pulumi.runtime.test(lambda: program() and None)()
    finally:
        loop.close()
    return engine.seen


def declared(owned=None, account=None, **edits):
    stack = StackSpec.from_sections(production(**edits))
    return run(lambda: declare(stack, account or LiveAccount(), owned or Owned({})))


def order(seen):
    priorities = yaml.safe_load(seen["ConfigMap"][0].inputs["data"]["priorities"])
    return [id for _, ids in sorted(priorities.items(), reverse=True) for id in ids]


def denying(seen):
    bindings = (each.inputs["spec"] for each in seen["ValidatingAdmissionPolicyBinding"])
    return [binding["policyName"] for binding in bindings if binding["validationActions"] == ["Deny"]]


def pool_table(seen):
    variables = seen["ValidatingAdmissionPolicy"][0].inputs["spec"]["variables"]
    return " ".join(each["expression"] for each in variables if each["name"].startswith(("pools", "keys")))


@pytest.fixture
def warnings(monkeypatch):
    heard = []
    monkeypatch.setattr(component.pulumi.log, "warn", lambda message, *_: heard.append(message))
    return heard


@pytest.mark.parametrize(
    ("edits", "kinds"),
    [
        ({}, {"ConfigMap": 1, "ValidatingAdmissionPolicy": 4}),
        ({"cluster": {"admission": "deny"}}, {"ConfigMap": 1, "ValidatingAdmissionPolicy": 4}),
        ({"cluster": {"admission": False}}, {"ConfigMap": 1}),
        ({"cluster": {"admission": "Off", "autoscaler": {"expander": "least_waste"}}}, {}),
        ({"cluster": {"version": "1.33"}}, {"ConfigMap": 1, "ValidatingAdmissionPolicy": 2}),
        (
            {"cluster": {"admission": "off", "claimNamespaces": ["ci", "kube-system", "ci"]}, "pools": DRA_POOL},
            {"ConfigMap": 1, "Release": 1, "ResourceClaimTemplate": 2, "Namespace": 1},
        ),
    ],
)
def test_the_settings_decide_what_is_declared(api, edits, kinds):
    bindings = {"ValidatingAdmissionPolicyBinding": kinds.get("ValidatingAdmissionPolicy", 0)}
    counts = Counter({kind: len(each) for kind, each in declared(**edits).items()})
    assert counts == Counter({"kubernetes": 1} | kinds | bindings)


def test_in_cluster_false_neither_declares_nor_loads_anything_of_kubernetes():
    program = """if True:
        import sys, pulumi
        from pools.components.stack import declare
        from pools.spec import StackSpec
        from tests.stacks import production
        class Mocks(pulumi.runtime.Mocks):
            def new_resource(self, args):
                print(args.typ)
                return "id", args.inputs | {"kubeconfigs": [{"configFile": "admin"}]}
            def call(self, args): ...
        pulumi.runtime.set_mocks(Mocks())
        sections = production(cluster={"inCluster": False}, pools={"ci-training-l40s": {"gpuAccess": "dra"}})
        outputs = lambda: declare(StackSpec.from_sections(sections)).outputs["pools"]["ci-training-l40s"]
        pulumi.runtime.test(lambda: print(*outputs()))()
        print(*sys.modules)"""
    output = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    assert "scaleway:kubernetes/pool:Pool" in output
    assert not re.search("InCluster|pulumi_kubernetes|resourceClaimTemplate|^kubernetes:", output, re.MULTILINE)


def test_the_provider_is_bound_to_the_cluster_and_drops_nothing_when_it_is_unreachable(api):
    (provider,) = declared()["kubernetes"]
    assert rpc.is_rpc_secret(provider.inputs["kubeconfig"])
    assert rpc.unwrap_rpc_secret(provider.inputs["kubeconfig"]) == "admin"
    assert provider.inputs["clusterIdentifier"] == "fr-par/cluster"
    assert provider.inputs["enableConfigMapMutable"] == "true"
    assert "true" not in (provider.inputs.get("deleteUnreachable"), provider.inputs.get("skipUpdateUnreachable"))


def test_an_empty_kubeconfig_is_refused_because_the_provider_would_take_the_users_own():
    with pytest.raises(pulumi.RunError, match="gave no kubeconfig"):
        component._not_empty("")


def test_the_driver_is_confined_to_dra_pools_and_is_the_only_release(api):
    driver = {"version": "0.5.0", "driverRoot": "/"}
    seen = declared(cluster={"draDriver": driver}, pools=DRA_POOL)
    (release,) = seen["Release"]
    values = release.inputs["values"]
    assert (release.inputs["version"], values["nvidiaDriverRoot"]) == ("0.5.0", "/")
    assert values["resources"] == {"gpus": {"enabled": True}, "computeDomains": {"enabled": False}}
    selector = values["kubeletPlugin"]["nodeSelector"].items()
    specs = StackSpec.from_sections(production(pools=DRA_POOL)).pools
    assert [name for name, pool in specs.items() if selector <= pool.node_labels.items()] == [L40S]
    assert specs[L40S].node_labels["nvidia.com/gpu.deploy.device-plugin"] == "false"
    (template,) = seen["ResourceClaimTemplate"]
    assert (template.request.replaceOnChanges, template.request.deleteBeforeReplace) == (["spec"], True)


def test_another_program_can_use_the_component(api):
    def program():
        cluster = pools.Cluster("mine", pools.ClusterSpec(name="mine", zone="fr-par-2", version="1.36"))
        platform = pools.PlatformPool("base", pools.PlatformPoolSpec(), cluster)
        spec = pools.L40sPoolSpec(gpu_access="dra", min_size=1)
        gpu = pools.L40sPool("logical", spec, cluster, pool_name="serve")
        assert pools.InCluster("inside", cluster, [platform, gpu]).claim_templates == {"serve": "serve-gpu"}

    assert order(run(program)) == ["base", "logical"]


def test_pools_outside_the_stack_are_ranked_and_one_on_its_way_out_is_not(api, cloud, warnings):
    owned = bring_up(cloud, production())
    by_hand = cloud.add_pool(*cloud.clusters, "by-hand", "L4-1-24G")
    cloud.add_pool(*cloud.clusters, "leaving", "L4-1-24G", status="deleting")
    account = LiveAccount()
    seen = declared(owned, account, pools={COMPILE: None})
    assert order(seen) == ["platform", by_hand["id"], L40S, HIGH_MEMORY, H100]
    assert warnings == []
    requests = len(api.requests)
    declared(owned, account)
    assert len(api.requests) == requests


def test_a_pool_that_is_being_imported_is_not_outside(api, cloud):
    owned = bring_up(cloud, production())
    imports = {name: {"importId": id} for name, id in owned.pools.items()}
    assert order(declared(cluster={"importId": owned.cluster}, pools=imports)) == CHEAPEST_FIRST


def test_without_the_api_the_order_is_guessed_and_nothing_is_denied(api, cloud, warnings):
    owned = bring_up(cloud, production())
    assert len(denying(declared(owned, cluster={"admission": "deny"}))) == 3
    api.intercept = lambda request: HttpError(403, "permissions_denied", "insufficient permissions").reply
    seen = declared(owned, cluster={"admission": "deny"})
    assert (order(seen), denying(seen)) == (CHEAPEST_FIRST, [])
    assert [warning.split(" for ")[0].split(".")[0] for warning in warnings] == [
        "Could not list the cluster's pools",
        "No price",
    ]


@pytest.mark.parametrize(("version", "pools"), [("1.35.4", H100), ("1.36", f"{H100}, {L40S}")])
def test_a_dra_pool_serves_plain_gpu_requests_from_1_36(api, version, pools):
    policy = declared(cluster={"version": version}, pools=DRA_POOL)["ValidatingAdmissionPolicy"][0]
    assert f"Select a pool that does: {pools}." in str(policy.inputs)


def test_the_policy_knows_parked_pools_and_those_with_no_quota(api, cloud):
    assert not re.search("parked|quota", pool_table(declared()))
    cloud.quota["H100-1-80G"] = 0
    table = pool_table(declared(pools={L40S: {"autoscaling": False}}))
    assert (table.count("is parked"), table.count("the quota for H100-1-80G is 0")) == (1, 1)


def test_the_policy_assumes_the_stacks_own_reserve(api):
    assert '"cpu": 31.5' in pool_table(declared())
    assert '"cpu": 30.0' in pool_table(declared(guardrails={"nodeReserve": {"cpu": 2}}))


def test_a_machine_from_elsewhere_may_be_in_any_zone(api, cloud):
    owned = bring_up(cloud, production())
    assert "topology.kubernetes.io/zone" in pool_table(declared(owned))
    cloud.add_pool(*cloud.clusters, "elsewhere", "DEV1-L")["node_type"] = "external"
    assert "topology.kubernetes.io/zone" not in pool_table(declared(owned))


def test_labels_that_do_not_fit_into_the_policy_are_left_out_with_a_warning(api, warnings, monkeypatch):
    labels = {f"key-{number}": "x" * 60 for number in range(50)}
    monkeypatch.setattr("pools.components.in_cluster.pool_table.MAX_CHARACTERS", 5000)
    table = pool_table(declared(pools={H100: {"labels": labels}}, groups={"training": [H100]}))
    assert ("group.kapsule-pools/training" in table, "key-9" in table) == (True, False)
    assert ["it does not check" in warning for warning in warnings] == [True]
    monkeypatch.setattr("pools.components.in_cluster.pool_table.MAX_CHARACTERS", 500)
    with pytest.raises(pulumi.RunError, match=r"cannot hold the cluster's 5 pools\. Set cluster\.admission: off"):
        declared()


OLD_ROOT = "/run/nvidia/driver"


@pytest.mark.parametrize(
    ("installed", "stated", "root", "warns"),
    [
        ({}, None, "/", False),
        ({"in-cluster-dra-driver": "/"}, None, "/", False),
        ({"in-cluster-dra-driver": "/opt/nvidia"}, None, "/", False),
        ({"in-cluster-dra-driver": OLD_ROOT}, None, OLD_ROOT, True),
        ({"in-cluster-dra-driver": OLD_ROOT}, OLD_ROOT, OLD_ROOT, False),
        ({"in-cluster-dra-driver": OLD_ROOT}, "/", "/", False),
        ({"in-cluster-dra-driver": None}, "/", "/", False),
    ],
)
def test_a_running_driver_keeps_the_earlier_default_root(api, warnings, installed, stated, root, warns):
    owned = Owned({}, driver_roots=installed)
    (release,) = declared(owned, cluster={"draDriver": {"driverRoot": stated}}, pools=DRA_POOL)["Release"]
    assert release.inputs["values"]["nvidiaDriverRoot"] == root
    assert ["set cluster.draDriver.driverRoot: /." in warning for warning in warnings] == [True] * warns


def test_a_root_that_the_state_hides_is_not_guessed(api):
    with pytest.raises(pulumi.RunError, match="helm get values"):
        declared(Owned({}, driver_roots={"in-cluster-dra-driver": None}), pools=DRA_POOL)


def test_a_group_ranks_its_members_in_its_order_and_skips_a_disabled_one(api):
    seen = declared(groups={"training": [H100, COMPILE, L40S]}, pools={COMPILE: {"enabled": False}})
    assert order(seen) == ["platform", HIGH_MEMORY, H100, L40S]


def test_without_groups_the_priorities_are_those_of_the_first_release(api):
    priorities = declared(pools={"twin": {"kind": "l40s"}})["ConfigMap"][0].inputs["data"]["priorities"]
    assert (
        priorities == f"50:\n- platform\n40:\n- {COMPILE}\n30:\n- {L40S}\n- twin\n20:\n- {HIGH_MEMORY}\n10:\n- {H100}\n"
    )


def test_another_programs_groups_are_ranked_and_may_name_only_its_pools(api):
    def program(*members):
        spec = pools.ClusterSpec(name="mine", zone="fr-par-2", version="1.36")
        cluster = pools.Cluster("mine", spec, groups={"training": members})
        gpus = [
            pools.L40sPool("l40s", pools.L40sPoolSpec(), cluster),
            pools.H100Pool("h100", pools.H100PoolSpec(), cluster),
        ]
        pools.InCluster("inside", cluster, gpus)

    assert order(run(lambda: program("h100", "l40s"))) == ["h100", "l40s"]
    with pytest.raises(pulumi.RunError, match=r"names l40, and there is no such pool\. Did you mean l40s"):
        run(lambda: program("h100", "l40"))


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, []),
        ({"pools": {H100: {"enabled": False}}, "cluster": {"inCluster": False}}, [f"skips pool {H100}."]),
        ({"pools": {H100: {"enabled": False}, L40S: {"enabled": False}}}, ["no pool left"] * 2),
        ({"cluster": {"autoscaler": {"expander": "least_waste"}}}, ["set cluster.autoscaler.expander: priority."]),
        ({"cluster": {"inCluster": False}}, ["set cluster.inCluster: true."]),
    ],
)
def test_a_group_that_does_less_than_it_says_gets_a_warning(edits, expected):
    stack = StackSpec.from_sections(production(groups={"training": [H100, L40S]}, **edits))
    findings = list(group_warnings.check(stack))
    assert all(text in each.message and each.level == "warn" for text, each in zip(expected, findings, strict=True))


def test_a_workload_of_a_group_gets_its_claim_and_each_members_template():
    workloads = [Workload(pool="serving", shared_claim="model", namespace="ml")]
    claims = dra.claims(["a", "b", "c"], [], workloads, {"serving": ["b", "a"]})
    assert list(map(address, claims)) == ["ml/a-gpu", "ml/b-gpu", "ml/model"]


def test_a_guess_is_near_enough_to_stand_among_real_prices(api):
    sized = [type for type in LiveAccount().catalog("fr-par-2").values() if type.gpus or "C-" in type.name]
    assert len(sized) > 30
    assert [type.name for type in sized if not 0.8 < ranking_price(type.name, None) / type.hourly_price < 1.25] == []


def test_pools_of_one_rank_share_a_priority_and_ids_stay_text():
    ranks = [("fr-par/b", 1), ("fr-par/1e3", 2), ("a", 1), ("fr-par/123", 0)]
    assert yaml.safe_load(config_maps.priorities(ranks)) == {30: ["123"], 20: ["a", "b"], 10: ["1e3"]}
    assert config_maps.priorities(ranks) == config_maps.priorities(reversed(ranks))


def test_every_pool_has_a_valid_template_name_of_its_own():
    names = [*map("".join, product("aA1", "-_.a", "-_.a", "aA")), "a", "a-gpu", "A" * 63]
    templates = set(map(dra.template_name, names))
    assert len(templates) == len(names)
    assert all(re.fullmatch(r"[a-z0-9][-a-z0-9]{0,251}[a-z0-9]", name) for name in templates)


def test_workloads_that_name_one_claim_share_it_within_a_namespace():
    workloads = [
        Workload(pool="a", shared_claim="model", namespace="ml", gpus=2),
        Workload(pool="a", shared_claim="model", namespace="ml", gpus=1),
        Workload(pool="a", shared_claim="model"),
        Workload(pool="disabled", shared_claim="gone", namespace="old"),
    ]
    claims = dra.claims(["a", "b"], ["default"], workloads, {})
    assert list(map(address, claims)) == ["default/a-gpu", "default/b-gpu", "ml/a-gpu", "default/model", "ml/model"]
    assert [claim["spec"]["devices"]["requests"][0]["exactly"]["count"] for claim in claims[3:]] == [1, 2]
    assert list(map(address, dra.namespaces(claims))) == ["ml"]


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ({"admission": True}, "cluster.admission: found true; must be one of warn, deny, off"),
        ({"claimNamespaces": ["My_Team"]}, "cluster.claimNamespaces.0: .* must be a Kubernetes name"),
        ({"draDriver": {"version": "latest"}}, "must be an exact version"),
        ({"draDriver": {"driverRoot": "run/nvidia"}}, "must be an absolute path"),
    ],
)
def test_a_bad_setting_is_explained(cluster, message):
    with pytest.raises(InvalidSettings, match=message):
        StackSpec.from_sections(production(cluster=cluster))
