import pytest

from poolctl.sandbox import Sandbox


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("box"), tmp_path_factory.mktemp("empty"), scenario="quota-jam") as box:
        yield box


def test_running_nodes_come_and_go_with_their_pools_labels_taints_and_capacity(box):
    def nodes():
        return box.control_plane.client.get("/api/v1/nodes")["items"]

    box.cloud.scale("ci-training-l40s", 1)
    (node,) = [node for node in nodes() if node["metadata"]["labels"]["k8s.scaleway.com/pool-name"] != "platform"]
    assert node["metadata"]["labels"]["kapsule-pools/burst"] == "true"
    assert node["spec"]["taints"] == [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    assert node["status"]["capacity"].items() >= {"cpu": "8", "memory": "96Gi", "nvidia.com/gpu": "1"}.items()
    box.cloud.scale("ci-training-l40s", 0)
    assert len(nodes()) == 3


def test_a_deletion_in_the_foreground_ends(box):
    """The real provider deletes this way, and waits."""
    client, path = box.control_plane.client, "/api/v1/namespaces/default/configmaps/it"
    client.apply(path, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it"}})
    client.call("DELETE", path, {"propagationPolicy": "Foreground"})
    assert client.get(path) is None
