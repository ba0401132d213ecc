import json

import pytest

from capacity.errors import UserError
from capacity.live import LiveAccount
from capacity.snapshot import take_snapshot
from poolctl.sandbox.cloud import Cloud, serve


def test_the_default_account_is_empty_and_has_no_quota_for_the_largest_gpus(cloud):
    assert cloud.is_empty()
    assert {cloud.quota[kind] for kind in cloud.catalog if "SXM" in kind} == {0}


def test_quota_jam_has_one_stuck_node():
    cloud = Cloud.open(scenario="quota-jam")
    assert [(cloud.pools[node["pool_id"]]["name"], node["status"]) for node in cloud.nodes.values()] == [
        *[("platform", "ready")] * 3,
        ("ci-training-h100-sxm", "creation_error"),
    ]
    assert [pool["status"] for pool in cloud.pools.values()] == ["ready"] * 5 + ["warning"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_scenario_can_be_the_users_own_file(tmp_path, encoding):
    lines = [
        "extends: default",
        "quota: {l4_1_24g: {fr-par-2: 2}}",
        "servers: [{commercial_type: L4-1-24G}]",
        "clusters: [{name: ci, pools: [{name: gpu, node_type: L4-1-24G, size: 2}]}]",
    ]
    (tmp_path / "mine.yaml").write_bytes("\r\n".join(lines).encode(encoding))
    cloud = Cloud.open(scenario=str(tmp_path / "mine.yaml"))
    assert cloud.quota["DEV1-L"] == 10
    assert [node["status"] for node in cloud.nodes.values()] == ["ready", "creation_error"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "There is no scenario .* Use default, quota-jam or"),
        ("quota: [", "Cannot read the scenario"),
        ("- DEV1-L", "is not a scenario"),
        ("quotas: {}", "quotas: Extra inputs"),
        ("quota: {DEV1-L: lots}", "'unlimited'"),
        ("stock: {H100-1-80: scarce}", "no type 'H100-1-80'. Did you mean H100-1-80G"),
        ("clusters: [{name: ci, pools: [{name: gpu}]}]", "clusters.0.pools.0.node_type: Field required"),
        ("clusters: [{name: ci, auto_upgrade: true}]", "clusters.0.auto_upgrade: Input should be a valid dict"),
    ],
)
def test_a_wrong_scenario_is_explained_and_leaves_no_state(tmp_path, text, message):
    if text:
        (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        Cloud.open(tmp_path / "cloud.json", scenario=str(tmp_path / "mine.yaml"))
    assert not (tmp_path / "cloud.json").exists()


@pytest.fixture
def snapshot_of(monkeypatch):
    def snapshot_of(cloud):
        with serve(cloud) as api:
            for name, value in api.environment.items():
                monkeypatch.setenv(name, value)
            snapshot, left_out = take_snapshot(LiveAccount(), "fr-par")
        assert not left_out
        return json.loads(snapshot.to_json()) | {"takenAt": "2026-10-12T00:00:00Z"}

    return snapshot_of


def test_a_sandbox_seeded_from_a_snapshot_gives_the_same_snapshot(tmp_path, snapshot_of):
    cloud = Cloud.open(scenario="quota-jam")
    cloud.quota |= {"DEV1-M": {"global": 3}, "DEV1-XL": {"fr-par": "unlimited"}}
    cloud.catalog["PRO2-S"]["in_zone"]["fr-par-2"] = {"end_of_service": True}
    cloud.stock["L4-1-24G"] = {"fr-par-1": "scarce"}
    cloud.add_server("L4-1-24G")
    cloud.add_server("DEV1-L", tags=["kapsule=in-another-project", "pool=theirs"])
    network = cloud.add_network(name="own", subnets=["10.8.0.0/22"], tags=["team"])
    cloud.attach(cloud.add_gateway(type="VPC-GW-M")["id"], network["id"], push_default_route=True)
    cluster = cloud.add_cluster(
        "web", private_network_id=network["id"], version="1.33.4", autoscaler_config={"expander": "price"}
    )
    cloud.set_acl(cluster, [{"ip": "192.0.2.0/24", "description": "office"}, {"scaleway_ranges": True}])
    cloud.stock["H100-1-80G"] = "available"
    cloud.add_pool(cluster["id"], "gpu", "H100-1-80G", size=1, labels={"a": "b"}, upgrade_policy={"max_surge": 1})
    cloud.stock["H100-1-80G"] = "shortage"  # the node that runs already goes on running
    first = snapshot_of(cloud)
    (tmp_path / "account.json").write_text(json.dumps(first))

    Cloud.open(tmp_path / "cloud.json", account=tmp_path / "account.json")
    copy = Cloud.open(tmp_path / "cloud.json")
    assert snapshot_of(copy) == first
    assert copy.seeded_ids >= {*cloud.pools, *cloud.vpcs, *cloud.gateway_ips, *cloud.gateway_networks}


def test_what_was_under_way_in_a_snapshot_has_settled(tmp_path, snapshot_of):
    cloud = Cloud.open(scenario="quota-jam")
    next(iter(cloud.clusters.values()))["status"] = "updating"
    cloud.pool("platform").update(status="scaling", size=1)
    for node, status in zip(cloud.nodes.values(), ["deleting", "registering", "ready"], strict=False):
        node["status"] = status
    (tmp_path / "account.json").write_text(json.dumps(snapshot_of(cloud)))

    copy = Cloud.open(account=tmp_path / "account.json")
    assert [cluster["status"] for cluster in copy.clusters.values()] == [copy.pool("platform")["status"]] == ["ready"]
    assert [node["status"] for node in copy.nodes.values()] == ["ready", "creation_error"]
