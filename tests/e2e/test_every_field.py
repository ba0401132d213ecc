"""Each row of the field table, in a program of bare components: no pack, no preview, and no hook in CI."""

import pytest

from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS, POOL_FIELDS, Effect
from tests.e2e.programs import Trials
from tests.edits import STACK as UNPROTECTED
from tests.edits import UUID, all_edits
from tests.stacks import edited

# One edit for each row that can do harm. Each gets a pool of its own, with two nodes.
POOL_EDITS = {
    "type": {"type": "PRO2-XS"},
    "zone": {"zone": "fr-par-1"},
    "rootVolumeType": {"rootVolumeType": "sbs_15k"},
    "rootVolumeGb": {"rootVolumeGb": 60},
    "publicIpDisabled": {"publicIpDisabled": True},
    "placementGroupId": {"placementGroupId": f"fr-par-2/{UUID}"},
    "kind": {"kind": "compile-cpu", "type": None},
    "enabled": {"enabled": False},
    "version": {"version": "1.37.1"},
    "taints": {"taints": ["a=b:NoExecute"]},
    "tags": {"tags": ["taint=a=b:NoExecute"]},
    "labels": {"labels": {"nvidia.com/device-plugin.config": "four"}},
    "gpuAccess": {"gpuAccess": "dra"},
    "sharing": {"sharing": {"mig": "1g.10gb"}},
    "autoscaling": {"autoscaling": False},
    "size": {"autoscaling": False, "size": 1},
    "maxSize": {"maxSize": 1},
    "name": {"poolName": "renamed"},
}
ON_GPUS = ("labels", "gpuAccess", "sharing")
GPU, CPU = {"kind": "h100", "zone": "fr-par-2"}, {"kind": "cpu", "type": "PRO2-XXS"}
CLUSTER_EDITS = {
    "region": {"region": "nl-ams", "zone": "nl-ams-1"},
    "cni": {"cni": "calico"},
    "podCidr": {"podCidr": "100.96.0.0/15"},
    "serviceCidr": {"serviceCidr": "10.48.0.0/20"},
    "serviceDnsIp": {"serviceDnsIp": "10.32.0.11"},
    "importId": {"importId": f"fr-par/{UUID}"},
    "type": {"type": "multicloud"},
    "zone": {"zone": "fr-par-1"},
    "publicIpDisabled": {"publicIpDisabled": True},
    "version": {"version": "1.37.2", "upgradePools": True},
    "network.id": {"network": {"id": f"fr-par/{UUID}"}},
    "network.importId": {"network": {"importId": f"fr-par/{UUID}"}},
    "network.subnet": {"network": {"subnet": "10.9.0.0/22"}},
    "network.vpcId": {"network": {"vpcId": f"fr-par/{UUID}"}},
    "network.vpc.importId": {"network": {"vpc": {"importId": f"fr-par/{UUID}"}}},
    "gateway.zone": {"gateway": {"zone": "fr-par-1"}},
    "gateway.ipImportId": {"gateway": {"ipImportId": f"fr-par-2/{UUID}"}},
}
STACK = {
    "cluster": UNPROTECTED["cluster"] | {"gateway": {"zone": "fr-par-2"}},
    "pools": {"platform": {"kind": "platform"}}
    | {row: {"maxSize": 3} | (GPU if row in ON_GPUS else CPU) for row in POOL_EDITS},
}
# The control plane is ahead of its pools, so that one of them can be upgraded.
AHEAD = edited(STACK, {"cluster": {"version": "1.37.1", "upgradePools": False}})


def program(stack):
    return f"""
stack = {stack!r}
cluster = Cluster("ml", ClusterSpec(**stack["cluster"]))
for name, pool in stack["pools"].items():
    pool_name = pool.pop("poolName", None)
    Pool(name, PoolSpec(**pool), cluster, pool_name=pool_name)
"""


@pytest.fixture(scope="module")
def running(open_sandbox, tmp_path_factory):
    with open_sandbox(program="#") as box:
        trials, cloud = Trials(box, tmp_path_factory.mktemp("saved")), box.cloud
        cloud.quota |= dict.fromkeys(["PRO2-XXS", "PRO2-XS", "H100-1-80G", "POP2-HC-32C-64G"], 100)
        cloud.stock["H100-1-80G"] = "available"
        trials.passes(program(STACK))
        trials.passes(program(AHEAD))
        cloud.versions = {"1.37.2": cloud.versions["1.37.1"]} | cloud.versions
        for row in POOL_EDITS:
            cloud.scale(row, 2)
        trials.save()
        yield trials


@pytest.fixture
def trials(running):
    return running.restore()


def test_every_row_that_can_do_harm_has_an_edit_here():
    def harmful(*tables):
        return {field.key for table in tables for field in table if field.effect is not Effect.IN_PLACE}

    assert {key.partition(".")[0] for key in harmful(POOL_FIELDS)} | {"name"} == POOL_EDITS.keys()
    assert harmful(CLUSTER_FIELDS, NETWORK_FIELDS, GATEWAY_FIELDS) == CLUSTER_EDITS.keys()


@pytest.mark.parametrize("row", POOL_EDITS)
def test_a_busy_pool_is_kept(trials, row):
    trials.is_refused(
        program(edited(AHEAD, {"pools": {row: POOL_EDITS[row]}})),
        saying=f"of pool {POOL_EDITS[row].get('poolName', row)}.",
    )
    assert trials.box.api.writes == []


@pytest.mark.parametrize("row", CLUSTER_EDITS)
def test_the_cluster_and_its_busy_pools_are_kept(trials, row):
    trials.is_refused(program(edited(AHEAD, {"cluster": CLUSTER_EDITS[row]})))
    assert trials.box.api.writes == []


def test_each_edit_passes_on_an_empty_pool(trials):
    for row in POOL_EDITS:
        trials.cloud.scale(row, 0)
    assert trials.passes(program(edited(AHEAD, {"pools": POOL_EDITS}))).lost == set()
    assert (trials.cloud.pool("type")["node_type"], trials.cloud.pool("version")["version"]) == ("pro2_xs", "1.37.1")
    trials.is_unchanged(program(edited(AHEAD, {"pools": POOL_EDITS})))


def test_each_edit_passes_when_it_is_allowed_and_names_the_nodes(trials):
    edits = {row: edit | {"allowDisruption": True} for row, edit in POOL_EDITS.items()}
    nodes = [node["name"] for node in trials.cloud.nodes.values() if "platform" not in node["name"]]
    result = trials.passes(program(edited(AHEAD, {"pools": edits})))
    assert [node for node in nodes if node not in result.output] == []
    # The sandbox has no GPU work to lose, and the provider sends a size of 0 only after a refresh.
    spared = {row for row in POOL_EDITS if not any(row in loss.split() for loss in result.lost)}
    assert spared == {*ON_GPUS, "autoscaling"}


@pytest.mark.parametrize("row", ["zone", "publicIpDisabled", "version"])
def test_an_edit_of_the_cluster_that_reaches_its_pools_passes_when_each_is_empty_or_allows_it(trials, row):
    for name in POOL_EDITS:
        trials.cloud.scale(name, 0)
    edit = {"cluster": CLUSTER_EDITS[row], "pools": {"platform": {"allowDisruption": True}}}
    (loss,) = trials.passes(program(edited(AHEAD, edit))).lost
    assert "platform" in loss


def test_the_harmless_rows_pass_on_busy_pools(trials):
    stack = AHEAD
    for edit in all_edits():
        if not edit.is_harmful and not edit.key.endswith(("minSize", "mportId")):
            pools = edit.sections.get("pools", {})
            stack = edited(
                stack, {"cluster": edit.sections.get("cluster", {}), "pools": {"type": pools.get("burst", {})}}
            )
    assert trials.passes(program(stack)).lost == set()
    assert trials.cloud.pool("type")["kubelet_args"] == {"maxPods": "50"}
