"""`why_not` and `most_pods` against the real kube-scheduler, on generated pods and nodes.

KAPSULE_POOLS_PAIRS=10000 runs more pairs, and KAPSULE_POOLS_SEED other ones.
"""

import base64
import os
import time
from collections import Counter
from random import Random

import pytest
import requests
import yaml

from capacity.manifests.declared import declared_pods
from capacity.manifests.objects import Manifest
from capacity.placement import why_not, with_daemons
from capacity.pods import HOSTNAME, Pod
from capacity.room import most_pods
from tests.e2e.generated_pods import SURROUNDINGS, a_daemon_spec, a_node, a_pod_spec, a_replica_spec, some_pools
from tests.stacks import edited

PAIRS = int(os.environ.get("KAPSULE_POOLS_PAIRS", "300"))
SEED = int(os.environ.get("KAPSULE_POOLS_SEED", "1"))
BATCH = 100
PATIENCE = 25  # seconds
RESOURCES = "/apis/resource.k8s.io/v1"
NAMESPACES = ("default", "limited")


class Api:
    def __init__(self, kubeconfig, folder):
        config = yaml.safe_load(kubeconfig)
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        (authority := folder / "authority.pem").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
        self._url, self._session = cluster["server"], requests.Session()
        self._session.trust_env, self._session.verify = False, str(authority)
        self._session.headers["Authorization"] = f"Bearer {user['token']}"

    def call(self, method, path, body=None):
        reply = self._session.request(method, self._url + path, json=body)
        assert reply.ok, reply.text
        return reply.json()

    def create(self, manifest):
        """False if the API server finds it invalid."""
        version, namespace = manifest["apiVersion"], manifest["metadata"].get("namespace")
        plural = manifest["kind"].lower() + ("es" if manifest["kind"].endswith("s") else "s")
        scope = f"/namespaces/{namespace}" if namespace else ""
        path = f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"
        reply = self._session.post(self._url + path, json=manifest)
        # A selector that contradicts that of the pod's RuntimeClass is refused too.
        is_invalid = reply.status_code == 422 or "conflict: runtimeClass" in reply.text
        assert reply.ok or (manifest["kind"] == "Pod" and is_invalid), reply.text
        return reply.ok

    def verdicts(self, names):
        """For each pod, None if it was bound, or else the scheduler's message."""
        deadline, found, messages = time.monotonic() + PATIENCE, {}, {}
        while not names <= found.keys():
            assert time.monotonic() < deadline, {name: messages.get(name) for name in names - found.keys()}
            time.sleep(0.3)
            for pod in self.call("GET", "/api/v1/pods")["items"]:
                name, conditions = pod["metadata"]["name"], pod["status"].get("conditions", [])
                message = messages[name] = " ".join(each.get("message", "") for each in conditions)
                if "nodeName" in pod["spec"]:
                    found[name] = None
                # A pod is first refused as a whole while its claim is being made. Then no node is counted.
                elif "nodes are available: " in message and "node(s) didn't match Pod's node affinity" in message:
                    found[name] = message
        return found

    def clear(self):
        for namespace in NAMESPACES:
            self.call("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
        self.call("DELETE", "/api/v1/nodes")
        self.call("DELETE", f"{RESOURCES}/resourceslices")


@pytest.fixture(scope="module")
def api(open_sandbox, tmp_path_factory):
    with open_sandbox(control_plane=True) as box:
        api = Api(box.cloud.kubeconfig, tmp_path_factory.mktemp("kube"))
        for manifest in SURROUNDINGS:
            api.create(manifest)
        yield api


def node_objects(name, node, pair=None):
    labels = {key: value for key, value in (node.labels | node.boot_labels).items() if value is not None}
    amounts = {resource: f"{amount:f}" for resource, amount in node.allocatable.items()}
    if node.dra_gpus:
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        devices = [{"name": f"gpu-{index}"} for index in range(node.dra_gpus)]
        spec = {"driver": "gpu.nvidia.com", "nodeName": name, "pool": pool, "devices": devices}
        yield {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": name}, "spec": spec}
    yield {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels | {HOSTNAME: name, "pair": pair or name}},
        "spec": {"taints": [taint.model_dump() for taint in node.taints]},
        "status": {"capacity": amounts, "allocatable": amounts},
    }


def pod_object(name, namespace, spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def pinned(pod, pair=None):
    spec, pair = pod["spec"], pair or pod["metadata"]["name"]
    return pod | {"spec": spec | {"nodeSelector": spec.get("nodeSelector", {}) | {"pair": pair}}}


def our_reasons(pod, node):
    [declared] = declared_pods([Manifest(object=each) for each in (pod, *SURROUNDINGS)])
    return [*why_not(declared.variants[0], node), *declared.reasons]


def wait_for_nodes(api, random, batch):
    """The scheduler learns of nodes in order. Once it binds a claim on a last one, it knows of all the others."""
    name = f"last-{batch}"
    node = next(node for node in iter(lambda: a_node(random), None) if node.dra_gpus)
    for manifest in node_objects(name, node):
        api.create(manifest)
    spec = {
        "containers": [{"name": "main", "image": "none"}],
        "tolerations": [{"operator": "Exists"}],
        "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpus-1"}],
    }
    api.create(pinned(pod_object(name, "default", spec)))
    deadline = time.monotonic() + PATIENCE
    while api.verdicts({name})[name]:
        assert time.monotonic() < deadline


def start_daemons(api, random, nodes):
    """Two DaemonSets' pods for half of the nodes, one after the other. Gives the nodes as we then see them."""
    daemons, landed = {name: {} for name in nodes}, set()
    for turn in ("first", "second"):
        names = {f"{turn}-{name}": name for name in list(nodes)[::2]}
        for own, name in names.items():
            spec = a_daemon_spec(random, nodes[name])
            assert api.create(pinned(pod_object(own, "default", spec), name))
            daemons[name][own] = Pod.from_spec(spec)
        landed |= {own for own, refusal in api.verdicts(names.keys()).items() if own in names and not refusal}
    nodes = {name: with_daemons(node, daemons[name]) for name, node in nodes.items()}
    assert {own for node in nodes.values() for own in node.daemons} == landed
    return nodes


def test_why_not_agrees_with_the_scheduler(api):
    random, tally, disagreements = Random(SEED), Counter(), []
    for batch in range(0, PAIRS, BATCH):
        nodes = {f"pair-{number}": a_node(random) for number in range(batch, min(batch + BATCH, PAIRS))}
        for name, node in nodes.items():
            for manifest in node_objects(name, node):
                api.create(manifest)
        wait_for_nodes(api, random, batch)
        nodes, pods = start_daemons(api, random, nodes), {}
        for name, node in nodes.items():
            while name not in pods or not api.create(pinned(pods[name])):
                pods[name] = pod_object(name, random.choice(["default", *NAMESPACES]), a_pod_spec(random, node))
        verdicts = api.verdicts(pods.keys())
        for name, pod in pods.items():
            reasons = our_reasons(pod, nodes[name])
            tally.update({reason.kind for reason in reasons} or {"fits"})
            if bool(reasons) != bool(verdicts[name]) or not all(reason.certain for reason in reasons):
                disagreements.append((pod, nodes[name], reasons, verdicts[name]))
        api.clear()
        print(f"{batch + len(pods)} pairs, {len(disagreements)} disagreements: {dict(tally)}", flush=True)
    assert not disagreements, "\n".join(map(str, disagreements[:9]))
    outcomes = ("fits", "label", "topology", "taint", "resource", "port", "claim")
    assert all(tally[outcome] > PAIRS / 100 for outcome in outcomes), tally


def test_most_pods_agrees_with_the_scheduler(api):
    """Each workload has pools to itself, and gets one replica after another until one is refused."""
    random, tally, disagreements = Random(SEED), Counter(), []
    for batch in range(0, PAIRS // 5, BATCH):
        specs, rooms = {}, {}
        for name in (f"crowd-{number}" for number in range(batch, min(batch + BATCH, PAIRS // 5))):
            pools, specs[name] = list(some_pools(random)), a_replica_spec(random, {"app": name})
            rooms[name] = most_pods([each.attempt(Pod.from_spec(specs[name], {"app": name})) for each in pools])
            for each in pools:
                for number in range(each.pool.max_nodes):
                    api.create(*node_objects(f"{name}-{each.name}-{number}", each.node, name))
        wait_for_nodes(api, random, f"crowd-{batch}")
        bound, growing = Counter(), list(specs)
        while growing:
            replicas = {f"{name}-{bound[name]}": name for name in growing}
            for own, name in replicas.items():
                pod = edited(pod_object(own, "default", specs[name]), {"metadata": {"labels": {"app": name}}})
                assert api.create(pinned(pod, name))
            refusals = api.verdicts(replicas.keys())
            growing = [name for own, name in replicas.items() if not refusals[own]]
            bound.update(growing)
        tally.update(room.limit.fix.split()[0] if room.limit else "size" for room in rooms.values())
        disagreements += [(specs[name], room, bound[name]) for name, room in rooms.items() if room.pods != bound[name]]
        api.clear()
        print(f"{tally.total()} workloads, {len(disagreements)} disagreements: {dict(tally)}", flush=True)
    assert not disagreements, "\n".join(map(str, disagreements[:9]))
    assert len(tally) == 4, tally  # size, spread, anti-affinity and host ports
