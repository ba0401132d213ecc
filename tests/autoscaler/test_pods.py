"""What `check -f` and `why` say of a pod, against what the autoscaler then does with it."""

import pytest
import yaml

from capacity.scheduling import GPU, POOL_LABEL
from pools.components.in_cluster.dra import template_name
from tests.autoscaler.conftest import DRA
from tests.e2e.kube import affinity, need, pod, template, wrapped
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, edited

ONE_GPU = {GPU: 1}
ON_GPUS = [{"key": GPU, "operator": "Exists"}]
ON_BURST = [{"key": "kapsule-pools/burst", "operator": "Exists"}]
ANY_GPU = {"limits": ONE_GPU, "tolerations": ON_GPUS}


def init_container(cpu, **fields):
    return [{"name": "first", "image": "none", "resources": {"requests": {"cpu": cpu}}, **fields}]


def selecting(label, value):
    return ANY_GPU | {"nodeSelector": {label: value}}


# The arguments of `Rig.job`, and the pools that can take the pod. The autoscaler prefers the first.
PLACED = {
    "fits-its-pool": ({"target": COMPILE, "limits": {"memory": "54Gi", "cpu": 31}}, [COMPILE]),
    "any-burst-pool": ({"tolerations": ON_BURST, "limits": {"cpu": 16}}, [COMPILE, HIGH_MEMORY]),
    "much-memory": ({"tolerations": ON_BURST, "limits": {"memory": "60Gi"}}, [HIGH_MEMORY]),
    "group": ({"target": "training", "limits": ONE_GPU}, [H100, L40S]),
    "not-in": (ANY_GPU | {"affinity": affinity([need("NotIn", H100, DRA)])}, [L40S]),
    "second-term": (ANY_GPU | {"affinity": affinity([need("In", "gone")], [need("In", L40S)])}, [L40S]),
    "instance-type": (selecting("node.kubernetes.io/instance-type", "L40S-1-48G"), [L40S]),
    "init-container": (
        {"target": L40S, "limits": ONE_GPU | {"cpu": 6}, "initContainers": init_container(6)},
        [L40S],
    ),
    "part-of-a-group": ({"target": "training", "limits": ONE_GPU | {"memory": "128Gi"}}, [H100]),
}
# The arguments, and the words in which `why` has to give the cause.
UNPLACED = {
    "much-memory": ({"target": COMPILE, "limits": {"memory": "60Gi"}}, "needs 60 GiB of memory"),
    "every-cpu": ({"target": COMPILE, "limits": {"cpu": 32}}, "needs 32 CPUs"),
    "two-gpus": ({"target": "training", "limits": {GPU: 2}}, "needs 2 GPUs"),
    "large-disk": ({"target": H100, "limits": ONE_GPU | {"ephemeral-storage": "500Gi"}}, "500 GiB"),
    "mig-slice": ({"target": H100, "limits": {"nvidia.com/mig-1g.10gb": 1}}, "nvidia.com/mig-1g.10gb"),
    "sidecar": (
        {"target": L40S, "limits": {"cpu": 6}, "initContainers": init_container(6, restartPolicy="Always")},
        "needs 12 CPUs",
    ),
    "no-toleration": ({"target": L40S, "tolerations": []}, f"does not tolerate the taint {GPU}"),
    "misspelt-pool": (selecting(POOL_LABEL, "ci-training-l40"), f"Did you mean {L40S}"),
    "unknown-group": (selecting("group.kapsule-pools/serving", "true"), "the group serving"),
    "other-zone": (selecting("topology.kubernetes.io/zone", "fr-par-1"), "fr-par-1"),
    "other-cloud": (selecting("cloud.google.com/gke-accelerator", "nvidia-l4"), "gke-accelerator"),
    "label-after-boot": (selecting("nvidia.com/gpu.product", "NVIDIA-L40S"), "after"),
    "claim-with-no-driver": ({"target": L40S, "claim": template(template_name(DRA))}, "through DRA"),
}


def jobs(rig, table):
    return [rig.job(name, **arguments) for name, (arguments, _) in table.items()]


def run_check(rig, manifests):
    (file := rig.box.folder / "jobs.yaml").write_text(yaml.safe_dump_all(manifests))
    return rig.poolctl("check", "-f", str(file))


def findings(rig, *manifests):
    return [each for each in run_check(rig, manifests)[1]["findings"] if each["rule"] == "pod-placement"]


def check(rig, manifests):
    """The exit code of `check -f`, and the pools that it gives each Job."""
    code, report = run_check(rig, manifests)
    return code, {each["name"]: set(each["pools"]) for each in report["pods"]}


def why(rig):
    """The exit code of `why`, and its answer for each Job's pod."""
    code, report = rig.poolctl("why")
    return code, {each["name"].rpartition("-")[0]: each for each in report["pods"]}


@pytest.fixture(scope="module")
def verdicts(stack):
    stack.reset()
    code, pools = check(stack, jobs(stack, PLACED))
    assert code == 0
    return pools


@pytest.mark.parametrize("name", PLACED)
def test_a_pod_that_has_a_pool_gets_a_node_there(verdicts, rig, name):
    arguments, pools = PLACED[name]
    assert verdicts[name] == set(pools)
    rig.submit(name, **arguments)
    assert rig.runs_on(name) == pools[0]
    assert rig.resized() == pools[:1]


def test_a_pod_that_has_no_pool_gets_no_node_and_why_gives_the_cause(rig):
    manifests = jobs(rig, UNPLACED)
    assert check(rig, manifests) == (1, {name: set() for name in UNPLACED})

    rig.kube.apply(*manifests)
    rig.until(lambda: all(rig.is_given_up(name) for name in UNPLACED))
    assert rig.resized() == []
    code, answers = why(rig)
    assert (code, answers.keys()) == (1, UNPLACED.keys())
    assert {name: each["message"] for name, each in answers.items() if UNPLACED[name][1] not in each["message"]} == {}


def test_why_gives_the_cause_when_a_pods_pool_gets_no_node(rig):
    rig.cloud.stock["H100-1-80G"] = "shortage"
    rig.cloud.quota["POP2-HM-32C-256G"] = 0
    rig.edit_pool(COMPILE, autoscaling=False, size=0)
    rig.submit("holder", L40S, limits=ONE_GPU)
    assert rig.runs_on("holder") == L40S
    waiting = {"out-of-stock": H100, "zero-quota": HIGH_MEMORY, "parked": COMPILE, "at-maximum": L40S}
    for reason, pool in waiting.items():
        rig.submit(reason, pool, limits=ONE_GPU if pool in (H100, L40S) else {})
    rig.until(lambda: set(rig.resized()) == {L40S, H100, HIGH_MEMORY})
    rig.let_it_think()

    code, answers = why(rig)
    assert (code, {name: each["reason"] for name, each in answers.items()}) == (1, {name: name for name in waiting})
    assert not any(map(rig.has_started, waiting))


@pytest.fixture
def apply(rig):
    """For objects that outlive a reset of the rig."""
    paths = set()

    def apply(manifest):
        rig.kube.apply(manifest)
        paths.add(rig.kube.path(manifest))
        return lambda: rig.kube.get(rig.kube.path(manifest)).get("status", {})

    yield apply
    for path in paths:
        rig.kube.delete(path)
    rig.until(lambda: not rig.kube.get("/apis/apps/v1/namespaces/default/replicasets")["items"])


def is_refused_a_node(rig, name):
    events = rig.kube.get("/api/v1/namespaces/default/events?fieldSelector=reason=NotTriggerScaleUp")["items"]
    return any(each["involvedObject"]["name"].startswith(name) for each in events)


def test_a_rollout_on_the_only_gpu_is_stuck_until_it_has_the_advised_strategy(rig, apply):
    server = wrapped("Deployment", pod(L40S, *ON_GPUS, name="only-gpu", limits=ONE_GPU))
    (finding,) = findings(rig, server)
    assert "rollout would never finish" in finding["summary"]
    status = apply(server)
    rig.until(lambda: status().get("availableReplicas"))

    newer = edited(server, {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    apply(newer)
    rig.until(lambda: is_refused_a_node(rig, "only-gpu"))
    rig.let_it_think()
    assert (status()["replicas"], status()["availableReplicas"], rig.size(L40S)) == (2, 1, 1)

    fixed = edited(newer, {"spec": yaml.safe_load(finding["fixes"][0].removeprefix("set spec."))})
    assert findings(rig, fixed) == []
    apply(fixed)
    counts = ("replicas", "updatedReplicas", "availableReplicas")
    rig.until(lambda: list(map(status().get, counts)) == [1, 1, 1])


def test_a_pod_under_the_cutoff_waits_until_one_at_the_cutoff_wakes_its_pool(rig, apply):
    classes = [
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}
        for name, value in (("under", -11), ("at", -10))
    ]
    under, at = (rig.job(name, COMPILE, limits={"cpu": 8}, priorityClassName=name) for name in ("under", "at"))
    (finding,) = findings(rig, *classes, under, at)
    assert finding["summary"].startswith("Job default/under wakes no pool")

    for manifest in (*classes, under):
        apply(manifest)
    rig.until(lambda: rig.pods("under"))
    rig.let_it_think()
    assert (rig.resized(), why(rig)[1]["under"]["reason"]) == ([], "low-priority")
    apply(at)
    assert (rig.runs_on("at"), rig.runs_on("under"), rig.resized()) == (COMPILE, COMPILE, [COMPILE])


def test_no_node_comes_for_a_pod_whose_room_a_daemon_set_takes(rig, apply):
    # The autoscaler reads a DaemonSet's requests alone. With only limits, it wakes a node in vain.
    daemon = wrapped("DaemonSet", pod(COMPILE, *ON_BURST, name="cache", containers=init_container(8)))
    large, small = (rig.job(name, COMPILE, limits={"cpu": cpus}) for name, cpus in (("large", 25), ("small", 23)))
    assert check(rig, [daemon, large, small]) == (1, {"cache": {COMPILE}, "large": set(), "small": {COMPILE}})

    apply(daemon)
    rig.let_it_think(3)
    apply(large)
    rig.until(lambda: rig.is_given_up("large"))
    assert rig.resized() == []
    assert "DaemonSet default/cache" in why(rig)[1]["large"]["message"]
    apply(small)
    assert rig.runs_on("small") == COMPILE
