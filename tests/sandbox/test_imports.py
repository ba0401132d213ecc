import json

import pytest
import yaml

from poolctl.sandbox.cloud import Cloud
from poolctl.sandbox.imports import add_import_ids
from poolctl.sandbox.workspace import dump, stack_copy

CLUSTER = {"name": "ci", "zone": "fr-par-2", "version": "1.36"}
POOLS = {"platform": {"kind": "platform"}, "new": {"kind": "l40s"}}


@pytest.fixture
def cloud():
    return Cloud.open(scenario="quota-jam")


@pytest.fixture
def imports(cloud, tmp_path):
    """The ids in the stack's copy, by their path."""

    def ids_in(value, path):
        if isinstance(value, dict):
            return {at: id for key, item in value.items() for at, id in ids_in(item, [*path, key]).items()}
        return {".".join(path): value} if path[-1].lower().endswith("importid") else {}

    def imports(pools=POOLS, written=lambda section: section, **cluster):
        config = {"cluster": written(CLUSTER | cluster), "pools": written(pools)}
        (file := tmp_path / "Pulumi.production.yaml").write_text(yaml.safe_dump({"config": config}))
        copy = stack_copy(file)
        added = add_import_ids(copy, file, cloud)
        assert added == (copy != stack_copy(file))
        return ids_in(yaml.safe_load(dump(copy))["config"], [])

    return imports


def only(table, place="fr-par"):
    (id,) = table
    return f"{place}/{id}"


@pytest.mark.parametrize("written", [dict, json.dumps])
def test_the_cluster_its_network_and_the_named_pools_are_imported(cloud, imports, written):
    assert imports(written=written) == {
        "cluster.importId": only(cloud.clusters),
        "cluster.network.importId": only(cloud.private_networks),
        "cluster.network.vpc.importId": only(cloud.vpcs),
        "pools.platform.importId": f"fr-par/{cloud.pool('platform')['id']}",
    }


def test_a_gateway_and_an_allow_list_are_imported_if_both_declared_and_live(cloud, imports):
    plain, private = imports(), {"publicIpDisabled": True, "allowedIps": ["192.0.2.0/24"]}
    assert imports(**private) == plain
    (cluster,) = cloud.clusters.values()
    cloud.attach(cloud.add_gateway()["id"], cluster["private_network_id"])
    cloud.set_acl(cluster, [{"ip": "192.0.2.0/24"}])
    cloud.seeded_ids |= {*cloud.gateways, *cloud.gateway_ips, *cloud.gateway_networks}
    assert imports() == plain
    assert imports(**private) == plain | {
        "cluster.allowListImportId": only(cloud.clusters),
        "cluster.gateway.importId": only(cloud.gateways, "fr-par-2"),
        "cluster.gateway.ipImportId": only(cloud.gateway_ips, "fr-par-2"),
        "cluster.gateway.attachmentImportId": only(cloud.gateway_networks, "fr-par-2"),
    }


def test_an_adopted_stack_keeps_its_ids_and_gains_those_of_later_pools(cloud, imports):
    own = f"fr-par/{cloud.pool('ci-compile-cpu')['id']}"
    pools = {"platform": {"kind": "platform", "importId": own}, "ci-training-l40s": {"kind": "l40s"}}
    found = imports(pools, name="renamed", importId=only(cloud.clusters), network={"vpcId": only(cloud.vpcs)})
    assert found["pools.platform.importId"] == own
    assert "pools.ci-training-l40s.importId" in found
    assert "cluster.network.vpc.importId" not in found


@pytest.mark.parametrize("cluster", [{"name": "c"}, {"zone": "nl-ams-1"}, {"version": 1.36}])
def test_another_cluster_or_a_wrong_file_is_left_to_the_program(imports, cluster):
    assert imports(**cluster) == {}


def test_what_was_made_after_the_seed_is_not_imported(cloud, imports):
    cloud.add_pool(next(iter(cloud.clusters)), "new", "L40S-1-48G")
    cloud.add_cluster("later")
    assert "pools.new.importId" not in imports()
    assert imports(name="later") == {}
