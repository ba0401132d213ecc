"""The official SDK, as a user would call it."""

from base64 import b64decode

import pytest
import yaml
from scaleway import Client, ScalewayException
from scaleway.iam.v1alpha1 import IamV1Alpha1API
from scaleway.instance.v1 import InstanceV1API
from scaleway.k8s.v1 import K8SV1API, ACLRuleRequest
from scaleway.vpc.v2 import VpcV2API
from scaleway.vpcgw.v2 import VpcgwV2API

from poolctl.sandbox.cloud import ORGANIZATION_ID


@pytest.fixture
def client(api):
    client = Client.from_env()
    client.default_region, client.default_zone = "fr-par", "fr-par-2"
    return client


def test_quota_tells_a_limit_from_unlimited_and_missing(cloud, client):
    cloud.quota = {"DEV1-L": 0, "DEV1-M": "unlimited", "L4-1-24G": {"fr-par-1": 2}}
    entries = IamV1Alpha1API(client).list_quota_all(page_size=2)
    assert {
        entry.name: [(it.limit, it.unlimited) for it in entry.limits if it.zone == "fr-par-2"] for entry in entries
    } == {
        "cp_servers_type_DEV1_L": [(0, False)],
        "cp_servers_type_DEV1_M": [(0, True)],
        "cp_servers_type_L4_1_24G": [],
    }


def test_the_catalog_and_the_stock_take_two_pages(cloud, client):
    instance = InstanceV1API(client)
    first, second = (instance.list_servers_types(page=number) for number in (1, 2))
    assert len(first.servers) == 50
    assert int(first.total_count) == len(first.servers | second.servers) == len(cloud.catalog)
    assert first.servers["H100-1-80G"].gpu_info.gpu_name == "H100-PCIe"
    assert instance.get_server_types_availability().servers["L40S-1-48G"].availability == "scarce"


def test_servers_are_the_nodes_that_started_and_the_standalone_ones(cloud, client):
    cluster = cloud.add_cluster("ci")
    cloud.add_server("L4-1-24G", name="notebook")
    cloud.add_server("L4-1-24G", "fr-par-1")
    cloud.add_pool(cluster["id"], "gpu", "L40S-1-48G", size=2)
    notebook, node = InstanceV1API(client).list_servers_all(organization=ORGANIZATION_ID, per_page=1)
    assert (notebook.name, notebook.tags) == ("notebook", [])
    assert node.commercial_type == "L40S-1-48G"
    assert {f"kapsule={cluster['id']}", "pool-name=gpu"} < set(node.tags)


def test_a_private_cluster_comes_and_goes(cloud, client):
    vpcs, gateways, k8s = VpcV2API(client), VpcgwV2API(client), K8SV1API(client)
    vpc = vpcs.create_vpc(name="ci", enable_routing=True, enable_transitivity=False)
    network = vpcs.create_private_network(
        name="ci", vpc_id=vpc.id, subnets=["10.0.0.0/22"], default_route_propagation_enabled=False
    )
    gateway = gateways.create_gateway(type_="VPC-GW-S", enable_smtp=False, enable_bastion=False)
    link = gateways.create_gateway_network(
        gateway_id=gateway.id, private_network_id=network.id, enable_masquerade=True, push_default_route=False
    )
    gateways.update_gateway_network(gateway_network_id=link.id, push_default_route=True)
    cluster = k8s.create_cluster(
        type_="kapsule",
        name="ci",
        description="",
        version="1.36.5",
        cni="cilium",
        private_network_id=network.id,
    )
    assert cluster.status == "pool_required"
    pool = k8s.create_pool(
        cluster_id=cluster.id,
        name="platform",
        node_type="DEV1-L",
        size=2,
        autoscaling=False,
        autohealing=True,
        public_ip_disabled=True,
    )
    k8s.set_cluster_acl_rules(cluster_id=cluster.id, acls=[ACLRuleRequest(description="", ip="192.0.2.0/24")])

    assert (pool.node_type, pool.root_volume_type, pool.root_volume_size) == ("dev1_l", "l_ssd", 80 * 10**9)
    assert [found.status for found in k8s.list_clusters_all(name="c")] == ["ready"]
    assert [(node.status, node.public_ip_v4) for node in k8s.list_nodes_all(cluster_id=cluster.id)] == [
        ("ready", None)
    ] * 2
    assert [rule.ip for rule in k8s.list_cluster_acl_rules_all(cluster_id=cluster.id)] == ["192.0.2.0/24"]
    assert [version.name for version in k8s.list_versions().versions] == ["1.37.1", "1.36.5", "1.35.9"]
    assert len(k8s.list_cluster_available_types(cluster_id=cluster.id).cluster_types) == 4
    kubeconfig = yaml.safe_load(b64decode(k8s._get_cluster_kube_config(cluster_id=cluster.id).content))
    assert kubeconfig["clusters"][0]["cluster"]["server"] == "https://127.0.0.1:1"
    (found,) = gateways.list_gateways_all(private_network_ids=[network.id])
    assert found.gateway_networks[0].push_default_route
    assert len(gateways.list_gateway_networks_all(private_network_ids=[network.id])) == 1
    assert gateways.list_gateway_networks_all(private_network_ids=[vpc.id]) == []

    k8s.delete_cluster(cluster_id=cluster.id, with_additional_resources=False)
    with pytest.raises(ScalewayException, match="resource_still_in_use"):
        vpcs.delete_private_network(private_network_id=network.id)
    gateways.delete_gateway(gateway_id=gateway.id, delete_ip=True)
    vpcs.delete_private_network(private_network_id=network.id)
    assert not cloud.is_empty()
    vpcs.delete_vpc(vpc_id=vpc.id)
    assert cloud.is_empty()
