"""The fake Scaleway provider keeps to what the real provider was seen to do."""

import pytest

from poolctl.sandbox.plugins.provider import Refused, ResourceRequest, Unhealthy
from poolctl.sandbox.plugins.scaleway import FakeScaleway

CLUSTER, POOL = "scaleway:kubernetes/cluster:Cluster", "scaleway:kubernetes/pool:Pool"
GATEWAY = "scaleway:network/publicGateway:PublicGateway"


class Managed:
    """One resource, taken through the calls that the engine makes."""

    def __init__(self, token, inputs, id=None):
        self.provider, self.token = FakeScaleway({"zone": "fr-par-2"}), token
        self.inputs = self.provider.check(ResourceRequest(token, "it", inputs=inputs))
        if id:
            self.id, (_, self.state) = id, self.provider.read(ResourceRequest(token, "it", id))
        else:
            self.id, self.state = self.provider.create(ResourceRequest(token, "it", inputs=self.inputs))

    def edited(self, edits):
        return ResourceRequest(self.token, "it", self.id, self.inputs | edits, self.inputs, self.state)

    def diff(self, **edits):
        return self.provider.diff(self.edited(edits))

    def update(self, **edits):
        self.state = self.provider.update(self.edited(edits))
        self.inputs |= edits


@pytest.fixture
def cluster(api, cloud):
    inputs = {"cni": "cilium", "version": "1.35.9", "deleteAdditionalResources": False}
    return Managed(CLUSTER, inputs | {"privateNetworkId": f"fr-par/{cloud.add_network()['id']}"})


@pytest.fixture
def pool(cluster):
    inputs = {"name": "p", "nodeType": "DEV1-L", "size": 1, "minSize": 1, "maxSize": 3, "autoscaling": True}
    return Managed(POOL, inputs | {"clusterId": cluster.id})


def test_the_id_is_among_the_outputs(pool):
    assert pool.state["id"] == Managed(POOL, pool.inputs, pool.id).state["id"] == pool.id


def test_an_import_takes_unread_inputs_for_edits_unless_they_are_zero(cluster, pool):
    imported = Managed(POOL, pool.inputs, pool.id)
    assert imported.diff().changed == ["size", "waitForPoolReady"]
    assert imported.diff(size=0, waitForPoolReady=False).changed == []
    imported = Managed(CLUSTER, cluster.inputs, cluster.id)
    assert imported.diff().changed == ["upgradePools"]
    assert imported.diff(upgradePools=False).changed == []


def test_a_refresh_forgets_the_inputs_that_an_import_did_not_record(pool):
    imported = Managed(POOL, pool.inputs, pool.id)
    for managed, lost in ((pool, set()), (imported, {"size", "waitForPoolReady"})):
        inputs, _ = managed.provider.read(managed.edited({}))
        assert managed.inputs.keys() - inputs.keys() == lost


def test_a_minimum_of_zero_is_lost_on_a_pool_that_starts_with_nodes(pool):
    assert Managed(POOL, pool.inputs | {"name": "other", "minSize": 0}).diff().changed == ["minSize"]


def test_a_named_pool_is_deleted_before_it_is_replaced(pool):
    assert pool.diff(nodeType="dev1_l").changed == []
    difference = pool.diff(nodeType="DEV1-M", maxSize=2)
    assert (difference.replacing, difference.delete_first) == (["nodeType"], True)


def test_any_update_takes_a_lagging_pool_to_the_clusters_version(cluster, pool):
    cluster.update(version="1.36.5", upgradePools=False)
    assert pool.diff().changed == []
    pool.update(maxSize=2)
    assert pool.state["version"] == "1.36.5"


def test_a_pool_whose_node_fails_stays_in_the_state(cloud, pool):
    with pytest.raises(Unhealthy, match="has state warning") as failure:
        Managed(POOL, pool.inputs | {"name": "sxm", "nodeType": "H100-SXM-2-80G"})
    assert failure.value.id == f"fr-par/{cloud.pool('sxm')['id']}"


def test_a_minor_version_needs_automatic_upgrades(cluster):
    with pytest.raises(Refused, match="when auto upgrade is enabled"):
        Managed(CLUSTER, cluster.inputs | {"version": "1.36"})


def test_sign_in_lists_have_plural_names_in_pulumi_alone(cloud, cluster):
    cluster.update(openIdConnectConfig={"issuerUrl": "https://id.invalid", "clientId": "c", "groupsClaims": ["g"]})
    assert [live["open_id_connect_config"]["groups_claim"] for live in cloud.clusters.values()] == [["g"]]
    assert cluster.diff().changed == []


def test_a_gateway_grows_in_place_and_is_replaced_for_another_address(api):
    gateway = Managed(GATEWAY, {"type": "VPC-GW-S"})
    gateway.update(type="VPC-GW-M")
    assert gateway.state["type"] == "VPC-GW-M"
    assert gateway.diff(ipId="fr-par-2/another").replacing == ["ipId"]
