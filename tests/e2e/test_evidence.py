"""With no rule in the way, real components fail as the manual's table of evidence says."""

import pytest

from capacity.scheduling import GPU
from tests.e2e.kube import Kube, own_claim, pod
from tests.stacks import edited

CLAIMS = "/apis/resource.k8s.io/{}/namespaces/default/resourceclaims"
PROGRAM = """
import pulumi
import pulumiverse_scaleway as scaleway

network = scaleway.network.PrivateNetwork("network")
cluster = scaleway.kubernetes.Cluster(
    "cluster", cni="cilium", version="1.36.5", delete_additional_resources=False, private_network_id=network.id
)
common = dict(cluster_id=cluster.id, zone="fr-par-2", node_type="PRO2-XS")
scaleway.kubernetes.Pool("first-and-empty", size=0, max_size=1, **common)
scaleway.kubernetes.Pool("small-disk", size=1, root_volume_type="sbs_5k", root_volume_size_in_gb=10, **common)
"""


@pytest.fixture(scope="module")
def box(open_sandbox):
    with open_sandbox(program=PROGRAM, control_plane=True) as box:
        yield box


def test_a_preview_passes_pools_that_up_then_refuses_and_the_pack_stops_them_first(box):
    assert box.pulumi("preview", packs=False).returncode == 0
    refused = box.pulumi("preview", packs=["kapsule"])
    assert "on the rootVolumeSizeInGb of pool small-disk" in refused.output, refused.output
    failed = box.pulumi("up", "--skip-preview", "--continue-on-error", packs=False)
    assert (len(box.cloud.clusters), box.cloud.pools) == (1, {}), failed.output
    assert failed.returncode != 0


def claim(devices):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": devices}}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {"name": "large", "namespace": "default"},
        "spec": {"devices": {"requests": [request]}},
    }


def test_a_claim_for_33_devices_is_accepted_and_cannot_be_allocated(box):
    kube = Kube(box)
    created = kube.create(claim(33)).json()
    results = [{"request": "gpu", "driver": "gpu.nvidia.com", "pool": "node", "device": f"gpu-{i}"} for i in range(33)]
    allocated = edited(created, {"status": {"allocation": {"devices": {"results": results}}}})
    assert "Too many: 33" in kube.send("PUT", CLAIMS.format("v1") + "/large/status", allocated).json()["message"]


@pytest.mark.parametrize("version", ["v1alpha3", "v1beta1", "v1beta2"])
def test_only_v1_of_the_dra_api_is_served(box, version):
    older = claim(1) | {"apiVersion": f"resource.k8s.io/{version}"}
    assert Kube(box).send("POST", CLAIMS.format(version), older).status_code == 404


def test_with_the_device_plugin_and_a_dra_driver_one_gpu_goes_to_two_pods(box):
    kube, dra, name = Kube(box), {"apiVersion": "resource.k8s.io/v1"}, {"metadata": {"name": "both"}}
    amounts = {"pods": "9", GPU: "1"}
    pool = {"name": "both", "generation": 1, "resourceSliceCount": 1}
    offer = {"driver": "gpu.nvidia.com", "nodeName": "both", "pool": pool, "devices": [{"name": "gpu-0"}]}
    for manifest in (
        name | {"apiVersion": "v1", "kind": "Node", "status": {"capacity": amounts, "allocatable": amounts}},
        dra | name | {"kind": "ResourceSlice", "spec": offer},
        dra | name | {"kind": "DeviceClass", "spec": {}},
        own_claim("ResourceClaim", "one", "both"),
    ):
        kube.create(manifest).raise_for_status()
    anywhere = {"operator": "Exists"}
    by_request = pod(None, anywhere, name="by-request", limits={GPU: 1})
    by_claim = pod(None, anywhere, name="by-claim", claim={"resourceClaimName": "one"})
    assert [kube.schedule(each)["spec"]["nodeName"] for each in (by_request, by_claim)] == ["both", "both"]
