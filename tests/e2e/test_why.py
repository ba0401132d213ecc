"""`why`, and `doctor`'s look at pods, against the real API server and scheduler."""

import re
import socket
from copy import deepcopy
from datetime import timedelta

import pytest
import yaml

from capacity.pods import HOSTNAME
from capacity.scheduling import DRA_LABEL, POOL_LABEL, group_selector
from poolctl.sandbox.kube import credentials
from poolctl.why import kube as reader
from poolctl.why import pods as pod_answers
from tests.e2e.kube import Kube, affinity, namespace, need, own_claim, pod, template, until, wrapped
from tests.poolctl.operating import COMPILE, H100, JAMMED, L40S, minutes_ago, nodes_of, poolctl, write_stack

ANY = {"operator": "Exists"}
GPU = {"nvidia.com/gpu": 1}
ZONE = "topology.kubernetes.io/zone"
TRAINING = group_selector("training")
EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


@pytest.fixture(scope="module")
def box(open_sandbox):
    with open_sandbox(scenario="quota-jam", control_plane=True) as box:
        Kube(box).apply(namespace("ml"))
        yield box


@pytest.fixture
def cloud(box):
    """Each test starts from the scenario, with old nodes and no pod."""
    with box.cloud.writing():
        for node in box.cloud.nodes.values():
            node["created_at"] = minutes_ago(600)
    saved = deepcopy({name: getattr(box.cloud, name) for name in ("pools", "nodes", "quota", "stock", "servers")})
    (cluster,) = box.cloud.clusters.values()
    autoscaler = dict(cluster["autoscaler_config"])
    yield box.cloud
    cluster["autoscaler_config"] = autoscaler
    with box.cloud.writing():
        vars(box.cloud).update(saved)


@pytest.fixture(autouse=True)
def kube(box, cloud, no_real_account, monkeypatch):
    for name, value in box.api.environment.items():
        monkeypatch.setenv(name, value)
    yield (kube := Kube(box))
    for space in ("default", "ml", "kube-system"):
        kube.send("DELETE", f"/api/v1/namespaces/{space}/pods", {"gracePeriodSeconds": 0}, "").raise_for_status()
    for kind in ("daemonsets", "deployments"):
        kube.delete(f"/apis/apps/v1/namespaces/default/{kind}")


def why(*arguments):
    result = poolctl("why", "--format", "json", *arguments)
    assert result.code in (0, 1), result.err
    return result


def answer(kube, manifest, *arguments):
    """The exit code, reason and message for a pod that the scheduler has refused, or that cannot get its claim."""

    def is_refused(live):
        failures = f"reason=FailedResourceClaimCreation,involvedObject.uid={live['metadata']['uid']}"
        return live["status"].get("conditions") or kube.get(f"/api/v1/events?fieldSelector={failures}")["items"]

    kube.settle(manifest, is_refused)
    result = why(manifest["metadata"]["name"], *arguments)
    (found,) = result.json["pods"]
    return result.code, found["reason"], found["message"]


def wake(cloud, pool, size=1, minutes=90):
    with cloud.writing():
        cloud.scale(pool, size)
        for node in nodes_of(cloud, pool):
            node["created_at"] = minutes_ago(minutes)
    return nodes_of(cloud, pool)[0]


def owned(manifest, kind="Job", name="owner"):
    """The owner's API is one that the garbage collector does not know, so the pod stays."""
    owner = {"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": "1", "controller": True}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}


def findings(*arguments):
    result = poolctl("doctor", "--format", "json", *arguments)
    return [(each["level"], each["pool"]) for each in result.json["findings"] if each["kind"] == "pending-pod"]


def test_a_pod_for_the_h100_hears_that_it_is_out_of_stock_and_what_to_fall_back_on(kube, box):
    writes = len(box.api.writes)
    code, reason, message = answer(kube, pod(H100, ANY, limits=GPU))
    assert (code, reason, len(box.api.writes)) == (1, "out-of-stock", writes)
    assert "H100-1-80G is out of stock in fr-par-2" in message
    assert f"[{H100}, {L40S}]" in message
    assert f"stuck [out-of-stock] Pod default/probe\n  It stays Pending, because pool {H100} can" in poolctl("why").out
    assert findings() == [("problem", H100)]


@pytest.mark.parametrize(
    ("manifest", "reason", "words"),
    [
        (pod(COMPILE, ANY, limits={"memory": "60Gi"}), "no-pool", f"{COMPILE}: it needs 60 GiB"),
        (pod(L40S, limits={"nvidia.com/gpu": 2}), "no-pool", "does not tolerate the taint .* it needs 2 GPUs"),
        (pod("ci-training-l40", ANY), "no-pool", f"Did you mean {L40S}"),
        (pod(None, ANY, nodeSelector=TRAINING), "no-pool", "the group training, which the cluster does not have"),
        (pod(None, ANY, nodeSelector={"nvidia.com/gpu.present": "true"}), "no-pool", "only after it boots"),
        (pod(JAMMED, ANY, limits=GPU), "zero-quota", "raise cp_servers_type_H100_SXM_2_80G.*doctor --fix"),
        (pod(None, ANY, affinity=affinity([need("In", JAMMED, L40S)])), "jammed", f"pool {JAMMED} has a node in"),
        (pod(L40S, ANY, claim=template("absent")), "claim", "ResourceClaimTemplate default/absent does not exist"),
        (pod(volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "b"}}]), "volume", "default/b does not"),
        (pod(schedulingGates=[{"name": "example.com/queue"}]), "gated", "example.com/queue"),
    ],
)
def test_a_pod_that_will_not_start(kube, manifest, reason, words):
    code, found, message = answer(kube, manifest)
    assert (code, found) == (1, reason)
    assert re.search(words, message), message


def test_a_pod_from_waking_a_pool_to_its_node_and_the_pod_behind_it(kube, cloud, monkeypatch):
    first, second = (pod(L40S, ANY, name=name, limits=GPU) for name in ("first", "second"))
    assert answer(kube, first)[:2] == (0, "waking")
    assert findings() == []
    with monkeypatch.context() as later:
        later.setattr(pod_answers, "WAKES_WITHIN", timedelta(minutes=-1))
        assert answer(kube, first)[:2] == (1, "not-woken")

    with cloud.writing():
        (node := wake(cloud, L40S, minutes=3))["status"] = "creating"
    code, reason, message = answer(kube, first)
    assert (code, reason) == (0, "node-coming")
    assert re.search(r"on its way since \d\d:\d\d UTC \(3 minutes\)", message)
    assert answer(kube, second)[:2] == (1, "at-maximum")

    with cloud.writing():
        node["status"] = "ready"
    kube.schedule(first)
    (waiting,) = why().json["pods"]
    assert (waiting["name"], waiting["reason"]) == ("second", "at-maximum")
    assert "It runs default/first" in waiting["message"]
    assert (
        f"raise cp_servers_type_L40S_1_48G in fr-par-2 to 2, and then set pools.{L40S}.maxSize: 2" in waiting["message"]
    )
    assert findings() == [("warn", L40S)]


def test_a_pod_behind_a_server_that_never_ends_waits_for_nothing(kube, cloud):
    wake(cloud, L40S)
    kube.schedule(pod(L40S, ANY, name="server", limits=GPU, restartPolicy="Always"))
    assert answer(kube, pod(L40S, ANY, limits=GPU))[:2] == (1, "at-maximum")
    assert findings() == [("problem", L40S)]


def replica(revision, name=None, pool=L40S, **spec):
    """A pod of the Deployment `server`, as its ReplicaSet would make it."""
    labels = {"labels": {"app": "probe", "pod-template-hash": revision}}
    manifest = pod(pool, ANY, name=name or revision, metadata=labels, restartPolicy="Always", **spec)
    return owned(manifest, "ReplicaSet", f"server-{revision}")


def deployment(**spec):
    manifest = wrapped("Deployment", pod(L40S, ANY, name="server"))
    return manifest | {"spec": manifest["spec"] | spec}


def apart(key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": "probe"}}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


@pytest.mark.parametrize(
    ("spec", "is_stuck"),
    [
        ({}, True),
        ({"strategy": {"rollingUpdate": {"maxUnavailable": "99%"}}}, True),
        ({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}, False),
        ({"replicas": 2}, False),  # One of two runs, so that no strategy helps.
    ],
)
def test_a_rollout_that_waits_for_its_own_old_pod(kube, cloud, spec, is_stuck):
    wake(cloud, L40S)
    kube.apply(deployment(**spec))
    kube.schedule(replica("old", limits=GPU))
    kube.schedule(pod(L40S, ANY, name="job-with-no-gpu"))
    code, reason, message = answer(kube, replica("new", limits=GPU))
    assert (code, reason, findings()) == (1, "at-maximum", [("problem", L40S)])
    assert ("rollout of Deployment default/server cannot finish" in message) == is_stuck
    assert ("maxSurge: 0, maxUnavailable: 1" in why("deployment.apps/server").out) == is_stuck
    assert "wait" not in message.lower()


def test_a_rollout_is_not_stuck_while_a_node_can_come_or_a_job_will_make_room(kube, cloud):
    wake(cloud, COMPILE)
    kube.apply(deployment())
    kube.schedule(replica("old", pool=COMPILE, limits={"cpu": 12}))
    kube.schedule(pod(COMPILE, ANY, name="job", limits={"cpu": 12}))
    new = replica("new", pool=COMPILE, limits={"cpu": 12})
    assert answer(kube, new)[:2] == (0, "waking")
    cloud.pool(COMPILE)["max_size"] = 1
    assert ("cannot finish" in answer(kube, new)[2], findings()) == (False, [("warn", COMPILE)])


def test_a_ray_service_with_no_room_for_its_second_cluster(kube, cloud):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": "ray.io", "scope": "Namespaced", "names": {"kind": "RayService", "plural": "rayservices"}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    kube.apply(definition | {"metadata": {"name": "rayservices.ray.io"}})
    old, new = (
        pod(L40S, ANY, name=name, limits=GPU, metadata={"labels": {"ray.io/cluster": name}}) for name in ("old", "new")
    )
    service = {
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {"name": "llm"},
        "spec": {"rayClusterConfig": {"headGroupSpec": {"template": {"spec": new["spec"]}}}},
        "status": {"activeServiceStatus": {"rayClusterName": "old"}, "pendingServiceStatus": {"rayClusterName": "new"}},
    }
    until(lambda: kube.send("POST", "/apis/ray.io/v1/namespaces/default/rayservices", service, "").is_success)
    wake(cloud, L40S)
    kube.schedule(old)
    message = answer(kube, new)[2]
    assert re.search("rollout of RayService default/llm cannot finish.*upgradeStrategy", message)
    assert ("wait" in message, findings()) == (False, [("problem", L40S)])


def test_replicas_that_keep_apart_wake_a_node_only_where_one_helps(kube, cloud):
    wake(cloud, COMPILE)
    kube.schedule(replica("a", "first", COMPILE, affinity=apart(ZONE)))
    code, reason, message = answer(kube, replica("a", "second", COMPILE, affinity=apart(ZONE)))
    assert (code, reason, f"one pod to each {ZONE}" in message) == (1, "scheduler", True)
    kube.apply(deployment())
    assert "cannot finish" in answer(kube, replica("b", pool=COMPILE, affinity=apart(ZONE)))[2]


def test_a_pod_that_needs_a_node_to_itself_wakes_one(kube, cloud):
    wake(cloud, COMPILE)
    first, second = (replica("a", name, COMPILE, affinity=apart(HOSTNAME)) for name in ("first", "second"))
    kube.schedule(first)
    assert answer(kube, second)[:2] == (0, "waking")
    cloud.pool(COMPILE)["max_size"] = 1
    assert "to give the pool its bounds back" in answer(kube, second)[2]


PORT = [{"name": "main", "image": "none", "ports": [{"containerPort": 80, "hostPort": 80}]}]
BY_RACK = [{"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}]


@pytest.mark.parametrize(
    ("daemon", "spec", "reason"),
    [
        (pod(None, ANY, limits={"memory": "20Gi"}), {"limits": {"memory": "50Gi"}}, "no-pool"),
        (pod(None, ANY, limits={"memory": "2Gi"}), {"limits": {"memory": "54Gi"}}, "waking"),  # within the reserve
        (pod(None, limits={"memory": "20Gi"}), {"limits": {"memory": "50Gi"}}, "waking"),  # It does not tolerate.
        (pod(None, ANY, containers=PORT), {"containers": PORT}, "no-pool"),
        (pod(), {"topologySpreadConstraints": BY_RACK}, "no-pool"),
    ],
)
def test_check_and_why_agree_on_what_a_new_node_holds(kube, tmp_path, daemon, spec, reason):
    daemons, manifest = wrapped("DaemonSet", daemon), pod(COMPILE, ANY, name="job", **spec)
    kube.apply(daemons)
    code, found, _ = answer(kube, manifest)
    (tmp_path / "k8s.yaml").write_text(yaml.safe_dump_all([daemons, manifest]))
    checked = poolctl("check", "-f", tmp_path / "k8s.yaml", "--format", "json").json["findings"]
    blocks = [each["fixes"][0] for each in checked if each["level"] == "block" and "job" in each["summary"]]
    assert found == reason
    assert blocks == why("job").json["pods"][0]["fixes"][:code]


def test_the_eviction_threshold_takes_from_a_new_node(kube, cloud):
    manifest = pod(COMPILE, ANY, limits={"memory": "50Gi"})
    assert answer(kube, manifest)[:2] == (0, "waking")
    cloud.pool(COMPILE)["kubelet_args"] = {"evictionHard": "memory.available<25%"}
    assert answer(kube, manifest)[:2] == (1, "no-pool")


def test_used_quota_names_what_uses_it(kube, cloud):
    cloud.add_server("L40S-1-48G")
    code, reason, message = answer(kube, pod(L40S, ANY, limits=GPU))
    assert (code, reason) == (1, "quota-used")
    assert "used up (1 of 1), by 1 server outside Kapsule" in message


def test_a_parked_pool_is_woken_by_doctor_or_by_the_file_that_parks_it(kube, cloud, tmp_path):
    cloud.pool(L40S).update(autoscaling=False, max_size=0)
    code, reason, message = answer(kube, pod(L40S, ANY))
    assert (code, reason, "doctor --fix" in message) == (1, "parked", True)
    stack = write_stack(tmp_path, {L40S: {"kind": "l40s", "autoscaling": False, "size": 0}})
    assert f"from pools.{L40S}, which park it" in answer(kube, pod(L40S, ANY), "--config", stack)[2]


def test_a_failed_node_of_a_pool_with_a_minimum_of_two_stalls_every_pool(kube, cloud):
    with cloud.writing():
        nodes_of(cloud, "platform")[0].update(status="creation_error", provider_id="")
    code, reason, message = answer(kube, pod(COMPILE, ANY))
    assert (code, reason, "pool platform has a node in creation_error" in message) == (1, "jammed", True)


def test_a_group_falls_back_unless_the_pod_fits_only_its_first_pool(kube, cloud, tmp_path):
    for name in (H100, L40S):
        cloud.pool(name)["labels"] = cloud.pool(name)["labels"] | TRAINING
    stack = ("--config", write_stack(tmp_path, groups={"training": [H100, L40S]}))
    code, reason, message = answer(kube, pod(None, ANY, nodeSelector=TRAINING, limits=GPU), *stack)
    assert (code, reason) == (0, "waking")
    assert re.match(f"It will wake pool {L40S}.* {H100}: H100-1-80G is out of stock", message)
    big = pod(None, ANY, name="big", nodeSelector=TRAINING, limits=GPU | {"memory": "150Gi"})
    code, reason, message = answer(kube, big, *stack)
    assert (code, reason, "to fall back" in message) == (1, "out-of-stock", False)
    assert (
        f"fits only some pools of the group training. It cannot fall back on {L40S}. {L40S}: it needs 150 GiB"
        in message
    )
    pinned = answer(kube, pod(H100, ANY, name="pinned", limits=GPU), *stack)[2]
    assert "select group.kapsule-pools/training=true" in pinned


def test_claims(kube, cloud):
    with cloud.writing():
        cloud.pool(L40S).update(labels={DRA_LABEL: "true"}, max_size=2)
        cloud.quota["L40S-1-48G"] = 2
    kube.apply(own_claim("ResourceClaimTemplate", "gpu", "gpu.nvidia.com"))
    kube.apply(own_claim("ResourceClaimTemplate", "typo", "gpu.nvidia.org"))
    kube.apply(own_claim("ResourceClaim", "shared", "gpu.nvidia.com"))
    assert "DeviceClass gpu.nvidia.org, which" in answer(kube, pod(L40S, ANY, name="typo", claim=template("typo")))[2]
    elsewhere = pod(L40S, ANY, name="elsewhere", namespace="ml", claim=template("gpu"))
    assert "default/gpu, in another namespace" in answer(kube, elsewhere)[2]
    first, second = (
        pod(L40S, ANY, name=name, claim={"resourceClaimName": "shared"}, limits={"cpu": 5}) for name in "ab"
    )
    code, reason, message = answer(kube, first)
    assert (code, reason, "cannot wake an empty pool for a claim" in message) == (1, "claim", True)

    node = wake(cloud, L40S)
    kube.schedule(first)
    code, reason, message = answer(kube, second)
    assert (code, reason) == (1, "claim")
    assert f"ResourceClaim shared is in {node['name']}. That node has no room" in message


def test_a_volume_in_another_zone(kube):
    size = {"storage": "1Gi"}
    zone = {"nodeSelectorTerms": [{"matchExpressions": [need("In", "fr-par-1", key="topology.csi.scaleway.com/zone")]}]}
    volume = {"capacity": size, "csi": {"driver": "csi.scaleway.com", "volumeHandle": "1"}}
    for kind, spec in [
        ("PersistentVolume", volume | {"nodeAffinity": {"required": zone}}),
        ("PersistentVolumeClaim", {"resources": {"requests": size}, "volumeName": "data"}),
    ]:
        spec |= {"accessModes": ["ReadWriteOnce"]}
        kube.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": "data"}, "spec": spec})
    manifest = pod(L40S, ANY, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    code, reason, message = answer(kube, manifest)
    assert (code, reason) == (1, "volume-zone")
    assert f"volume data is in fr-par-1. Pool {L40S} fits it, but is in fr-par-2" in message


def test_block_storage_for_many_nodes_is_never_made_so_no_wait_helps(kube):
    storage_class = {"provisioner": "csi.scaleway.com", "volumeBindingMode": "WaitForFirstConsumer"}
    spec = {
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": "sbs-5k",
        "accessModes": ["ReadWriteMany"],
    }
    kube.apply(
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "sbs-5k"}} | storage_class,
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "many"}, "spec": spec},
    )
    manifest = pod(L40S, ANY, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "many"}}])
    code, reason, message = answer(kube, manifest)
    assert (code, reason, "set accessModes: [ReadWriteOnce]" in message) == (1, "volume", True)


def test_a_pod_that_preempts_another_is_not_stuck(kube, cloud):
    wake(cloud, L40S)
    kube.apply({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "b"}, "value": 9})
    kube.schedule(pod(L40S, ANY, name="victim", limits=GPU, restartPolicy="Always"))
    urgent = pod(L40S, ANY, limits=GPU, priorityClassName="b")
    kube.settle(urgent, lambda live: live["status"].get("nominatedNodeName") or live["spec"].get("nodeName"))
    assert why("probe").code == 0


def test_what_only_the_scheduler_or_the_kubelet_knows_is_passed_on(kube, cloud):
    wake(cloud, L40S)
    first = kube.schedule(pod(L40S, ANY, name="first", containers=PORT))
    code, reason, message = answer(kube, pod(L40S, ANY, containers=PORT))
    assert (code, reason, "free ports" in message) == (1, "scheduler", True)

    status = {"name": "main", "image": "none", "imageID": "", "ready": False, "restartCount": 0}
    first["status"]["containerStatuses"] = [status | {"state": {"waiting": {"reason": "ImagePullBackOff"}}}]
    del first["metadata"]["resourceVersion"]
    kube.send("PUT", f"{kube.path(first)}/status", first, "").raise_for_status()
    assert [each["reason"] for each in why("first").json["pods"]] == ["container"]


def test_a_pod_below_the_cutoff_wakes_nothing(kube, cloud):
    kube.apply({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "a"}, "value": -99})
    assert answer(kube, pod(L40S, ANY, priorityClassName="a"))[:2] == (1, "low-priority")
    (cluster,) = cloud.clusters.values()
    cluster["autoscaler_config"]["expendable_pods_priority_cutoff"] = 1
    assert answer(kube, pod(L40S, ANY, name="plain"))[:2] == (1, "low-priority")


def test_a_node_has_its_hours_its_cost_and_the_pods_that_hold_it(kube, cloud):
    node = wake(cloud, L40S, minutes=120)
    assert why().json["nodes"] == [{"name": node["name"], "pool": L40S, "hours": 2, "cost": 2.94, "heldBy": []}]
    assert "Nothing keeps it up" in poolctl("why", node["name"]).out
    assert poolctl("doctor", "--format", "json").json["nodes"] == why().json["nodes"]

    def there(name, **options):
        return pod(None, ANY, name=name, nodeName=node["name"], **options)

    def disk(**options):
        return [{"name": "work", "emptyDir": options}]

    budget = {"selector": {"matchLabels": {"app": "db"}}, "maxUnavailable": 0}
    kube.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "db"}, "spec": budget})
    holders = {
        "has no controller": there("bare"),
        "is in kube-system": owned(there("system", namespace="kube-system")),
        "keeps the volume work": owned(there("disk", volumes=disk())),
        "has the annotation": owned(there("marked", metadata={"annotations": {EVICT: "false"}})),
        "the PodDisruptionBudget db": owned(there("db", metadata={"labels": {"app": "db"}})),
        "no other node can take": owned(there("pinned", nodeSelector={POOL_LABEL: L40S})),
    }
    kube.apply(
        *holders.values(),
        owned(there("in-memory", volumes=disk(medium="Memory"))),
        owned(there("daemon", volumes=disk()), "DaemonSet"),
        there("evictable", metadata={"annotations": {EVICT: "true"}}),
    )
    held_by = why(node["name"]).json["nodes"][0]["heldBy"]
    assert len(held_by) == len(holders)
    for words, manifest in holders.items():
        assert any(f"/{manifest['metadata']['name']}, which {words}" in each for each in held_by), words


def test_the_settings_that_hold_a_node(kube, cloud):
    def held_by():
        return " ".join(why(L40S).json["nodes"][0]["heldBy"])

    wake(cloud, L40S)
    (cluster,) = cloud.clusters.values()
    cluster["autoscaler_config"] |= {"scale_down_disabled": True, "scale_down_delay_after_add": "1h0m"}
    cloud.pool(L40S)["min_size"] = 1
    assert re.fullmatch("its pool's minSize of 1 cluster.autoscaler.disableScaleDown[^:]*", held_by())
    wake(cloud, COMPILE, minutes=5)
    cloud.pool(L40S)["autoscaling"] = False
    assert re.search(f"autoscaling: false.*scaleDownDelayAfterAdd.*pool {COMPILE} got a node 5 minutes ago", held_by())


def test_names_and_namespaces(kube):
    kube.apply(pod(H100, ANY, name="train"), owned(pod(L40S, ANY, name="train", namespace="ml")))
    assert [each["namespace"] for each in why("train").json["pods"]] in (["default", "ml"], ["ml", "default"])
    for arguments in (["-n", "ml"], ["train", "-n", "ml"], ["ml/train"], ["owner"], ["job.batch/owner"]):
        result = why(*arguments)
        assert (result.code, [each["namespace"] for each in result.json["pods"]]) == (0, ["ml"])
    assert (empty := poolctl("why", COMPILE)).out == f"Pool {COMPILE} has no node.\n"
    assert (empty.code, why("-n", "kube-public").code) == (0, 0)
    for arguments, words in [
        (["trian"], "Did you mean train?"),
        (["-n", ""], "is empty"),
        (["-n", "mll"], "no namespace mll. Did you mean ml?"),
    ]:
        result = poolctl("why", *arguments)
        assert (result.code, words in result.err) == (2, True)


def test_500_pods_take_the_requests_that_5_do(kube, box, caplog):
    def requests(pods):
        for number in pods:
            kube.create(pod(H100, ANY, name=f"job-{number}", schedulerName="none")).raise_for_status()
        caplog.clear()
        before = len(box.api.requests)
        with caplog.at_level("INFO", "httpx2"):
            assert len(why().json["pods"]) == pods.stop
        sent = [each.getMessage() for each in caplog.records if each.name == "httpx2"]
        assert sent and all("GET" in each for each in sent)
        return len(box.api.requests) - before, len([each for each in sent if "continue=" not in each])

    assert requests(range(5)) == requests(range(5, 500))
    assert findings() == [("problem", H100)]


def test_only_this_clusters_kubeconfig_is_used_and_no_token_is_shown(kube, box, cloud, tmp_path, monkeypatch):
    token, file = credentials(cloud.kubeconfig)["token"], tmp_path / "kubeconfig"
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    outputs = []

    def run(command, text, *arguments):
        file.write_text(text)
        result = poolctl("--verbose", command, "--kubeconfig", file, *arguments)
        outputs.append(result.out + result.err)
        return result.code, outputs[-1]

    assert run("why", cloud.kubeconfig)[0] == 0
    assert "answered 401" in run("why", cloud.kubeconfig.replace(token, token + "x"))[1]
    assert "is not a kubeconfig" in run("why", cloud.kubeconfig.replace(token, f"[{token}"))[1]
    other = cloud.add_cluster("other")
    try:
        cloud.add_pool(other["id"], "platform", "DEV1-M", size=1)
        for command in ("why", "doctor"):
            code, output = run(command, cloud.kubeconfig, "--cluster", "other")
            assert (code, "has none of the nodes of cluster other" in output) == (2, True)
    finally:
        del cloud.clusters[other["id"]]
    assert token not in "".join(outputs)


def test_a_kubeconfig_can_sign_in_with_a_command(cloud, tmp_path):
    config = yaml.safe_load(cloud.kubeconfig)
    reply = f'{{"status": {{"token": "{credentials(cloud.kubeconfig)["token"]}"}}}}'
    command = {"apiVersion": "client.authentication.k8s.io/v1", "command": "echo", "args": [reply]}
    config["users"][0]["user"] = {"exec": command}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    assert why("--kubeconfig", tmp_path / "kubeconfig").code == 0


def test_a_server_that_never_answers_fails_why_and_only_warns_doctor(cloud, monkeypatch):
    monkeypatch.setattr(reader, "CONTACT_SECONDS", 0.5)
    for node in nodes_of(cloud, JAMMED):
        del cloud.nodes[node["id"]]
    del cloud.pools[cloud.pool(JAMMED)["id"]]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        moved = re.sub(r"127.0.0.1:\d+", f"127.0.0.1:{silent.getsockname()[1]}", cloud.kubeconfig)
        monkeypatch.setattr(cloud, "kubeconfig", moved)
        result = poolctl("why")
        assert (result.code, "did not answer in 0.5 s" in result.err) == (2, True)
        result = poolctl("doctor", "--strict")
        assert (result.code, "Pods were not checked" in result.out) == (0, True)


def test_doctor_is_healthy_only_while_no_pod_waits_for_nothing(kube, cloud):
    for node in nodes_of(cloud, JAMMED):
        del cloud.nodes[node["id"]]
    del cloud.pools[cloud.pool(JAMMED)["id"]]
    assert poolctl("doctor", "--strict").code == 0
    kube.apply(pod("nowhere"))
    until(lambda: why().json["pods"])
    result = poolctl("doctor")
    assert (result.code, "is unhealthy" in result.out, "default/probe" in result.out) == (1, True, True)
