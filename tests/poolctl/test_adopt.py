import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from capacity.scaleway.records import LiveCluster, LivePool, Taint, UpgradePolicy
from policies.model.differences import pool_differences
from poolctl.adopt.draft import Draft
from poolctl.adopt.running import add_pools
from poolctl.sandbox.cloud import Reply
from pools.spec.pool import BURST_LABELS, DRA_LABELS
from pools.spec.stack_file import StackFile, load_yaml
from tests.hand_made import GB, GROUP, make_cluster
from tests.poolctl.operating import poolctl, write_snapshot

CLUSTER, POOLS = "kapsule-pools:cluster", "kapsule-pools:pools"


@pytest.fixture
def plain(api, cloud):
    cluster = cloud.add_cluster("ci")
    cloud.add_pool(cluster["id"], "platform", "DEV1-L", size=1)
    return cluster


def adopt(*arguments):
    result = poolctl("adopt", "--format=json", *arguments)
    assert result.code == 0, result.err
    return result.json


def test_the_file_holds_the_live_settings_and_passes_check(api, cloud, tmp_path):
    make_cluster(api)
    api.requests.clear()
    result = poolctl("adopt")
    (file := tmp_path / "Pulumi.production.yaml").write_text(result.out)
    stack, (live,) = StackFile(file).spec, cloud.clusters.values()
    cluster = stack.cluster

    assert api.writes == []
    assert cluster.import_id == cluster.allow_list_import_id == f"fr-par/{live['id']}"
    assert cluster.network.import_id == f"fr-par/{live['private_network_id']}"
    assert [cluster.gateway.import_id] == [f"fr-par-1/{id}" for id in cloud.gateways]
    assert (cluster.in_cluster, cluster.version, cluster.maintenance_window.day) == (False, "1.36.5", "tuesday")
    assert (cluster.cni, cluster.tags, cluster.expander) == ("calico", ["terraform", "1e3", "no"], "most_pods")
    assert (cluster.public_ip_disabled, cluster.gateway.ip_tags) == (True, ["egress"])
    assert {name: (pool.kind, pool.version) for name, pool in stack.enabled_pools.items()} == {
        "fixed": ("platform", None),
        "system": ("platform", None),
        "builders": ("compile-cpu", "1.35.9"),
        "training": ("l40s", None),
    }
    assert poolctl("check", "--config", file).code == 0

    removal = f"scw k8s pool delete {cloud.pool('no-quota')['id']} region=fr-par"
    for text in (result.out, result.err):
        assert all(words in text for words in ("Pulumi 3.252", "Pool no-quota breaks the rule zero-quota", removal))
    assert "# - builders, training: Remove `taints`" in result.out


def test_user_data_is_warned_of_and_never_read(api, cloud, plain, tmp_path):
    cloud.add_pool(plain["id"], "build", "DEV1-M", size=1, user_data={"cloud-init": "password: hunter2"})
    snapshot = write_snapshot(tmp_path)
    for source in ([], ["--account", snapshot]):
        (finding,) = [each for each in adopt(*source)["findings"] if each["rule"] == "user-data"]
        assert (finding["level"], finding["pool"], "cloud-init." in finding["detail"]) == ("warn", "build", True)
        assert finding["fixes"]
    result = poolctl("adopt")
    assert "\n# warn [user-data] Pool build has user data" in result.out
    assert "\n  Fix: " in result.err
    assert "hunter2" not in result.out + result.err + snapshot.read_text()
    assert not any("user-data/" in request.path for request in api.requests)


def test_user_data_that_cannot_be_listed_is_unknown(api, plain, tmp_path):
    assert adopt()["notCarriedOver"] == []
    api.intercept = lambda request: Reply(403) if request.path.endswith("/user-data") else None
    snapshot = write_snapshot(tmp_path)
    assert "userData" not in snapshot.read_text()  # as in the snapshots of earlier releases
    for source in ([], ["--account", snapshot]):
        (note,) = adopt(*source)["notCarriedOver"]
        assert note.startswith("Any user data (cloud-init) of platform,")


def test_a_snapshot_gives_the_same_settings(api, tmp_path):
    make_cluster(api)
    (snapshot := tmp_path / "account.json").write_text(poolctl("account").out)
    from_snapshot = adopt("--account", snapshot)
    assert from_snapshot["config"] == adopt()["config"]
    assert "from a snapshot" in from_snapshot["cautions"][-1]


def test_automatic_patches_are_kept(plain):
    plain["auto_upgrade"] = {"enabled": True, "maintenance_window": {"day": "any", "start_hour": 22}}
    cluster = adopt()["config"][CLUSTER]
    assert (cluster["version"], cluster["maintenanceWindow"]) == ("1.36", {"day": "any", "hour": 22})
    assert "allowedIps" not in cluster


@pytest.mark.parametrize("sharing", ["default", "another network"])
def test_a_vpc_that_others_use_is_not_owned(plain, cloud, sharing):
    (vpc,) = cloud.vpcs.values()
    if sharing == "default":
        vpc["is_default"] = True
    else:
        cloud.add_network(vpc_id=vpc["id"])
    network = adopt()["config"][CLUSTER]["network"]
    assert (network["vpcId"], network.get("vpc")) == (f"fr-par/{vpc['id']}", None)


def test_what_an_import_would_change_stays_outside_and_is_named(plain, cloud):
    cloud.set_acl(plain, [])
    cloud.attach(cloud.add_gateway(name="bastion")["id"], plain["private_network_id"])
    cloud.add_pool(plain["id"], "old", "DEV1-L", container_runtime="docker")
    cloud.add_pool(plain["id"], "my pool\x1b[2J", "DEV1-L")
    cloud.add_pool(plain["id"], "none", "DEV1-L", autoscaling=True, max_size=0)
    cloud.add_pool(plain["id"], "vault", "DEV1-L", labels={"secure": "yes"})
    result = adopt()
    assert list(result["config"][POOLS]) == ["platform"]
    assert not {"gateway", "allowedIps", "allowListImportId"} & result["config"][CLUSTER].keys()
    reasons = ["lock everyone out", "no default route", "must be a name", "at least 1", "runs docker", "`secure`"]
    assert all(reason in note for reason, note in zip(reasons, result["notCarriedOver"], strict=True))
    printed = poolctl("adopt")
    assert "\x1b" not in printed.out + printed.err


def test_parked_fixed_and_grouped_pools_are_adopted_without_drift(plain, cloud, tmp_path):
    labels = {"group.kapsule-pools/ci": "true", "team": "ml"}
    cloud.add_pool(plain["id"], "parked", "H100-SXM-2-80G", size=0, labels=labels)
    cloud.add_pool(plain["id"], "fixed", "PRO2-XS", size=2, labels=labels)
    config = adopt()["config"]
    assert config["kapsule-pools:groups"] == {"ci": ["fixed", "parked"]}
    parked = config[POOLS]["parked"]
    assert (parked["autoscaling"], parked["size"], parked["labels"]) == (False, 0, {"team": "ml"})
    assert "enabled" not in parked
    (tmp_path / "Pulumi.production.yaml").write_text(poolctl("adopt").out)
    assert "The stack file differs" not in poolctl("doctor", cwd=tmp_path).out


def test_tags_that_set_labels_are_kept_and_their_native_form_is_printed(plain, cloud):
    tags = ["noprefix=team=ci", "taint=noprefix=ci=true:NoSchedule"]
    cloud.add_pool(plain["id"], "builders", "PRO2-XS", autoscaling=True, tags=tags)
    result = adopt()
    pool = result["config"][POOLS]["builders"]
    assert (pool["tags"], pool["taints"], "labels" in pool) == (tags, [], False)
    (finding,) = [each for each in result["findings"] if each["rule"] == "pool-tags"]
    assert all(form in finding["fixes"][0] for form in ('{"team": "ci"}', 'taints: ["ci=true:NoSchedule"]'))
    assert "[pool-tags]" in poolctl("adopt").out


def test_sharing_with_other_clusters_and_networks_is_told(plain, cloud):
    cloud.add_cluster("staging", private_network_id=plain["private_network_id"])
    gateway = cloud.add_gateway()
    for network in (plain["private_network_id"], cloud.add_network()["id"]):
        cloud.attach(gateway["id"], network, masquerade_enabled=True, push_default_route=True)
    cautions = " ".join(adopt("--cluster", "ci")["cautions"])
    assert "serves other networks too" in cautions
    assert "Cluster staging is on the same Private Network" in cautions


def test_what_cannot_be_read_is_never_taken_for_absent(plain, api):
    def refuse(*paths):
        api.intercept = lambda request: Reply(403) if any(path in request.path for path in paths) else None

    refuse("/vpc-gw/", "/quota")
    result = adopt()
    assert "VPCGatewayReadOnly" in result["notCarriedOver"][0]
    assert {finding["level"] for finding in result["findings"]} == {"unchecked"}
    refuse("/private-networks")
    failed = poolctl("adopt")
    assert (failed.code, failed.out) == (2, "")


def test_the_cluster_is_never_guessed(plain, cloud):
    twin = cloud.add_cluster("ci", region="fr-par")
    cloud.add_cluster("kosmos", type="multicloud", private_network_id=None)
    abroad = cloud.add_cluster("ci", region="nl-ams")
    for arguments, code, words in [
        ([], 2, "3 clusters could be meant"),
        (["--cluster=ci"], 2, f"fr-par/{twin['id']}"),
        (["--cluster=CI"], 1, "no cluster CI in fr-par, only ci, ci, kosmos"),
        (["--region=pl-waw"], 1, "pl-waw has no cluster"),
        (["--region=paris"], 2, "no region paris"),
        (["--cluster=kosmos"], 2, "cannot be adopted"),
        (["--zone=fr-par-1"], 2, "--zone goes with --offline"),
        (["--offline"], 2, "converts a file"),
    ]:
        result = poolctl("adopt", *arguments)
        assert (result.code, result.out, words in result.err) == (code, "", True), result.err
    assert adopt("--cluster", f"nl-ams/{abroad['id']}")["config"][CLUSTER]["zone"] == "nl-ams-1"


def test_a_terragrunt_file_names_the_cluster_and_the_live_settings_win(plain, cloud, tmp_path):
    cloud.add_cluster("other")
    (file := tmp_path / "ci.tfvars").write_text(
        'cluster_name = "ci"\nk8s_version = var.version\nplatform_type = "dev1_l"\nplatform_max_size = 3\n'
        'enable_ci_training_l40s_pool = true\ntoken = "hunter2"\n'
    )
    result = adopt(file)
    assert result["config"][POOLS]["platform"]["maxSize"] == 1
    assert result["notCarriedOver"] == [
        "platform_max_size is 3 in ci.tfvars, and 1 live, which is kept.",
        "enable_ci_training_l40s_pool is true in ci.tfvars, and false live, which is kept.",
        "k8s_version cannot be resolved from var.version (line 2). The live value is used.",
        "The input token is not read.",
    ]
    file.write_text('cluster_name = get_env("NAME", "ci")\n')
    assert "cannot be resolved from get_env(... (line 1). Give --cluster" in poolctl("adopt", file).err
    assert adopt(file, "--cluster=other")["config"][CLUSTER]["name"] == "other"


TAINTS = [("nvidia.com/gpu", "present"), ("kapsule-pools/burst", "true"), ("ci", "")]
LABELS = [*BURST_LABELS.items(), *DRA_LABELS.items(), ("kapsule-pools/burst", "false"), ("a", "1")]
taints = some.lists(some.sampled_from([Taint(key=k, value=v, effect="NoSchedule") for k, v in TAINTS]), unique=True)


@settings(max_examples=60)
@given(
    some.builds(
        LivePool,
        id=some.just(GROUP),
        name=some.just("pool"),
        status=some.just("ready"),
        version=some.sampled_from(["1.35.9", "1.36.5"]),
        nodeType=some.sampled_from(["dev1_l", "h100_sxm_2_80g", "l4_1_24g", "pop2_hm_32c_256g", "unheard_of"]),
        zone=some.sampled_from(["fr-par-1", "fr-par-2"]),
        autoscaling=some.booleans(),
        autohealing=some.booleans(),
        publicIpDisabled=some.booleans(),
        size=some.integers(0, 3),
        minSize=some.integers(0, 2),
        maxSize=some.integers(2, 3),
        rootVolumeType=some.sampled_from(["l_ssd", "b_ssd", "sbs_5k"]),
        rootVolumeSize=some.sampled_from([20 * GB, 200 * GB]),
        labels=some.lists(some.sampled_from(LABELS)).map(dict),
        taints=taints,
        startupTaints=taints,
        upgradePolicy=some.none() | some.just(UpgradePolicy(max_surge=1)),
    )
)
def test_an_adopted_pool_differs_from_the_live_one_in_nothing(live):
    draft = Draft("ci", {"name": "ci", "zone": "fr-par-2", "version": "1.36.5"}, {})
    add_pools(draft, LiveCluster(id="", region="fr-par", name="ci", status="ready", version="1.36.5"), [live])
    assert pool_differences("pool", draft.spec.pools["pool"], draft.spec.cluster, live) == []


def test_text_stays_text(tmp_path):
    texts = [
        "1e3",
        "0o7",
        "010",
        "1_0",
        "1.30",
        "no",
        "null",
        "~",
        "",
        "2027-01-31",
        "a: b",
        "a:",
        "#",
        "<<",
        "é\n\x85",
    ]
    draft = Draft(
        "x\nconfig: 1", {"tags": texts}, {key: {} for key in texts if key != "<<"}, left_out=["a\u2028b: 1\nc: 2\nd: 3"]
    )
    (file := tmp_path / "stack.yaml").write_text(draft.to_yaml())
    assert load_yaml(file) == {"config": draft.config}
