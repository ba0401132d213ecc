import pytest

from capacity.live import LiveAccount
from poolctl.sandbox.cloud.objects import OWNER
from pools.changes.identity import leftovers
from pools.spec import StackSpec
from pools.state.ownership import ADDRESS, ATTACHMENT, GATEWAY, NETWORK, VPC, Owned
from tests.stacks import production

# In the order in which `up` creates them.
KEYS = {
    VPC: "network.vpc.importId",
    NETWORK: "network.importId",
    ADDRESS: "gateway.ipImportId",
    GATEWAY: "gateway.importId",
    ATTACHMENT: "gateway.attachmentImportId",
}


def found(held, **cluster):
    spec = StackSpec.from_sections(production(cluster={"publicIpDisabled": True} | cluster)).cluster
    owned = Owned({(type, "cluster-network"): id for type, id in held.items()})
    return list(leftovers.check((spec, LiveAccount(), owned)))


@pytest.mark.parametrize("lost", KEYS)
def test_a_part_that_was_created_and_not_recorded_is_named_with_its_id(api, cloud, lost):
    makers = {
        VPC: lambda: cloud.add("vpc", name="ci", region="fr-par", **OWNER),
        NETWORK: lambda: cloud.add_network(name="ci", vpc_id=made[VPC]["id"]),
        ADDRESS: lambda: cloud.add("gateway_ip", zone="fr-par-2", **OWNER),
        GATEWAY: lambda: cloud.add_gateway(name="ci", ip_id=made[ADDRESS]["id"]),
        ATTACHMENT: lambda: cloud.attach(made[GATEWAY]["id"], made[NETWORK]["id"]),
    }
    made = {}
    for type in list(KEYS)[: list(KEYS).index(lost) + 1]:
        made[type] = makers[type]()
    ids = {type: f"{part.get('region') or part['zone']}/{part['id']}" for type, part in made.items()}

    assert found(ids) == []
    (finding,) = found({type: id for type, id in ids.items() if type != lost})
    assert finding.level == ("warn" if lost == ADDRESS else "block")
    assert f"cluster.{KEYS[lost]}" in finding.message
    assert ids[lost] in finding.message


def test_other_peoples_networks_stop_nothing(api, cloud):
    cloud.add_network(name="ci-2")
    cloud.add_network(name="ci", vpc_id=next(iter(cloud.vpcs)))
    cloud.add_gateway(name="ci")
    own = cloud.add("vpc", name="mine", region="fr-par", **OWNER)
    assert found({}) == []
    assert found({}, network={"vpcId": f"fr-par/{own['id']}"}) == []
