"""The admission policies under `deny`, on a real API server: against `why_not`, and at the largest size."""

import json
import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import pytest

from capacity.nodes import Reserve, node_template
from capacity.placement import rules_out, why_not
from capacity.pods import Pod
from capacity.pools import NodePool
from capacity.quantities import GIB
from capacity.scaleway.records import InstanceType, Taint
from capacity.scheduling import BURST_TAINT, GPU, GPU_TAINT, POOL_LABEL, group_selector
from pools.components.in_cluster import admission
from pools.components.in_cluster.pool_table import PoolTable
from tests.e2e.kube import Kube, affinity, need, pod, wrapped
from tests.stacks import edited

ANY = {"operator": "Exists"}
TYPES = {
    "DEV1-L": {"cpus": 4, "memory": 8 * GIB},
    "COPARM1-8C-32G": {"cpus": 8, "memory": 32 * GIB, "arch": "arm64"},
    "POP2-HC-32C-64G": {"cpus": 32, "memory": 64 * GIB},
    "L40S-1-48G": {"cpus": 8, "memory": 96 * GIB, "gpus": 1, "gpu_name": "L40S"},
    "H100-2-80G": {"cpus": 48, "memory": 480 * GIB, "gpus": 2, "gpu_name": "H100-PCIe"},
}
TRAINING = group_selector("training")


def node(name, type="DEV1-L", zone="fr-par-2", min_nodes=0, **fields):
    pool = NodePool(name=name, type=type, zone=zone, min_nodes=min_nodes, max_nodes=2, root_volume_gb=100, **fields)
    return node_template(pool, InstanceType(name=type, hourly_price=1, **TYPES[type]), Reserve())


NODES = [
    node("platform", min_nodes=1),
    node("arm", "COPARM1-8C-32G", "fr-par-1", labels={"team": "web"}, taints=[BURST_TAINT]),
    node("build", "POP2-HC-32C-64G", labels={"team": "ci"}, taints=[BURST_TAINT]),
    node("l40s", "L40S-1-48G", labels=TRAINING, taints=[GPU_TAINT]),
    node("h100", "H100-2-80G", labels=TRAINING | {"team": "ml"}, taints=[GPU_TAINT]),
]
OBSTACLES = {"arm": "is parked."}


@pytest.fixture(scope="module")
def kube(open_sandbox):
    with open_sandbox(control_plane=True) as box:
        yield Kube(box)


@contextmanager
def enforced(kube, table, **options):
    """Yields the objects."""
    objects = [each for pair in admission.policies(table, [], "deny", serves_dra=False, **options) for each in pair]
    for each in objects:
        reply = kube.create(each)
        assert reply.is_success, reply.text[:2000]
    probes = {"denied": pod("nowhere"), "warned": pod(table.nodes[0].pool, ANY, limits={"memory": "7Gi"})}
    for verdict, probe in probes.items():
        kube.wait_for(verdict, probe)
    yield objects
    for each in objects:
        kube.delete(kube.path(each))
    for probe in probes.values():
        kube.wait_for("admitted", probe)


def asking(*containers, **spec):
    containers = [{"name": f"c{i}", "image": "none", "resources": {"requests": c}} for i, c in enumerate(containers)]
    return pod("build", ANY, containers=containers, **spec)


def job(manifest, **edits):
    return edited(wrapped("Job", manifest), edits)


QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "gpu"}}
LATER = "unless a queue, a RuntimeClass or an admission plugin adds a toleration: it lacks a toleration"
CASES = {
    "past the node": (
        asking({"memory": "40Gi"}, {"memory": "25Gi"}),
        "denied",
        "it needs 65 GiB of memory, and the pool build has 64 GiB. Ask for less, or select the pool l40s.",
    ),
    "past the reserve": (
        asking({"memory": "60Gi"}),
        "warned",
        "nodeReserve assumes: it needs 60 GiB of memory, and the pool build leaves pods 54.4 GiB.",
    ),
    "just the reserve": (asking(*[{"cpu": "2100m"}] * 15), "admitted", ""),
    "too many GPUs": (
        pod(None, ANY, limits={GPU: "4"}),
        "denied",
        "it needs 4 of nvidia.com/gpu, and the pool h100 has 2. No other pool that is open to it is big enough. "
        "Ask for less, or add a pool of a bigger type.",
    ),
    "the toleration of a pool with room": (pod(limits={"memory": "60Gi"}), "denied", "toleration for the pool l40s."),
    "a zone": (pod(nodeSelector={"topology.kubernetes.io/zone": "nl-ams-1"}), "denied", "zone=nl-ams-1, and no such"),
    "a host": (pod(nodeSelector={"kubernetes.io/hostname": "scw-1"}), "admitted", ""),
    "a label put on by hand": (pod(nodeSelector={"ssd": "true"}), "admitted", ""),
    "a group": (pod(None, ANY, limits={GPU: "1"}, nodeSelector=TRAINING), "admitted", ""),
    "a misspelt group": (pod(None, ANY, nodeSelector=group_selector("trainig")), "denied", "/trainig=true, and no"),
    "part of a group": (
        pod(None, ANY, limits={GPU: "2"}, nodeSelector=TRAINING),
        "warned",
        "This pod fits only some pools of its group: it cannot fall back on l40s.",
    ),
    "parked": (pod("arm", ANY), "warned", "would stay Pending for now: the pool arm is parked."),
    "a label after boot": (
        pod(None, ANY, limits={GPU: "1"}, nodeSelector={"nvidia.com/gpu.product": "NVIDIA-L40S"}),
        "warned",
        "it needs nvidia.com/gpu.product, which a node gets only after it boots",
    ),
    "a resource after boot": (pod("h100", ANY, limits={"nvidia.com/mig-1g.10gb": "1"}), "warned", "empty pool h100"),
    "a plugin's resource on a running node": (pod(limits={"example.com/fuse": "1"}), "admitted", ""),
    "a queued Job": (job(pod("h100"), metadata=QUEUED), "warned", LATER),
    "a suspended Job": (job(pod("h100"), spec={"suspend": True}), "warned", LATER),
    "a Job with a RuntimeClass": (job(pod("h100", runtimeClassName="nvidia")), "warned", LATER),
    "a gated pod": (pod("h100", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]), "warned", LATER),
    "a plain Job": (job(pod("h100")), "denied", "it lacks a toleration for the pool h100."),
    "a queued Job that is too big": (job(asking({"cpu": "33"}), metadata=QUEUED), "denied", "33 of cpu"),
}
LABELS = {
    POOL_LABEL: ["platform", "arm", "build", "l40s", "h100", "gone"],
    "team": ["ci", "ml", "web"],
    "kubernetes.io/arch": ["amd64", "amd64", "arm64"],
    "kubernetes.io/os": ["linux", "linux", "linux", "windows"],
    "topology.kubernetes.io/zone": ["fr-par-1", "fr-par-2", "fr-par-2"],
    "node.kubernetes.io/instance-type": list(TYPES),
    **{key: [value] for key, value in (TRAINING | group_selector("gone")).items()},
}
AMOUNTS = {
    "cpu": ["100m", "3500m", "4", "7.6", "16", "32"],
    "memory": ["512Mi", "7Gi", "30Gi", "60G", "60Gi", "64Gi", "90Gi"],
    "ephemeral-storage": ["10G", "95G"],
    GPU: ["0", "1", "2"],
}


def generated(rng):
    def some(choices, most):
        return rng.sample(list(choices), rng.randint(0, most))

    def requirement(key):
        operator = rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        return need(operator, *(rng.choices(LABELS[key], k=2) if "In" in operator else ()), key=key)

    def container(name, **fields):
        limits = {resource: rng.choice(AMOUNTS[resource]) for resource in some(AMOUNTS, 2)}
        requests = {"cpu": "50m"} if rng.random() < 0.2 else {}
        return {"name": name, "image": "none", "resources": {"limits": limits, "requests": requests}, **fields}

    spec = {
        "nodeSelector": {key: rng.choice(LABELS[key]) for key in some(LABELS, 1)},
        "containers": [container(name) for name in "ab"[: rng.randint(1, 2)]],
        "initContainers": some([container("init")], 1) + some([container("sidecar", restartPolicy="Always")], 1),
    }
    if terms := [[requirement(key) for key in rng.sample(list(LABELS), 2)] for _ in range(rng.choice([0, 0, 1, 2]))]:
        spec["affinity"] = affinity(*terms)
    if rng.random() < 0.15:
        spec |= {"containers": [{"name": "a", "image": "none"}], "initContainers": []}
        spec["resources"] = {rng.choice(["requests", "limits"]): {"memory": rng.choice(AMOUNTS["memory"])}}
    tolerations = rng.choice([[], [ANY], [ANY], [GPU_TAINT.model_dump()], [ANY | {"key": BURST_TAINT.key}]])
    manifest = pod(None, *tolerations, **spec)
    return rng.choice([manifest, wrapped("Job", manifest), wrapped("CronJob", manifest)]), manifest["spec"]


def expected_verdict(spec):
    reasons = {node.pool: why_not(Pod.from_spec(spec), node) for node in NODES}
    # It denies by the whole node, and so only warns of what the kubelet withholds for evictions.
    whole = [replace(node, allocatable=node.capacity) for node in NODES]
    if all(rules_out(why_not(Pod.from_spec(spec), node)) for node in whole):
        return "denied"
    return "warned" if all(rules_out(found) or name in OBSTACLES for name, found in reasons.items()) else "admitted"


@pytest.fixture(scope="class")
def five_pools(kube):
    with enforced(kube, PoolTable(NODES, OBSTACLES)):
        yield
        assert kube.ignored_errors() == []


@pytest.mark.usefixtures("five_pools")
class TestOnFivePools:
    @pytest.mark.parametrize(("manifest", "verdict", "text"), CASES.values(), ids=CASES)
    def test_the_verdict_and_the_message(self, kube, manifest, verdict, text):
        found, message = kube.ask(manifest)
        assert (found, message.count("This pod")) == (verdict, verdict != "admitted"), message
        assert text in message

    def test_it_denies_what_why_not_is_certain_of_and_warns_of_the_rest(self, kube):
        rng, seen = random.Random(12), Counter()
        for _ in range(200):
            manifest, spec = generated(rng)
            verdict, message = kube.ask(manifest)
            verdict = "admitted" if "only some pools of its group" in message else verdict
            assert verdict == expected_verdict(spec), (spec, message)
            seen[verdict] += 1
        assert min(seen[verdict] for verdict in ("denied", "warned", "admitted")) >= 5


def test_a_plugin_that_adds_tolerations_spares_a_job_and_not_a_pod(kube):
    with enforced(kube, PoolTable(NODES, {}), plugins=["PodTolerationRestriction"]):
        assert [kube.ask(each)[0] for each in (job(pod("h100")), pod("h100"))] == ["warned", "denied"]


def test_a_thousand_pools_with_45_labels_each_and_odd_text_get_an_answer(kube):
    """An object that is too large is refused, and an expression that costs too much would admit the pod in silence."""
    names = [f"{number:063}" for number in range(999)]
    shared = {f"example.com/shared-{number}": "x" * 63 for number in range(25)}
    taints = {name: Taint(key="team", value=name, effect="NoSchedule") for name in names}
    nodes = [
        node(name, labels=shared | TRAINING | {f"own-{key}": name for key in range(20)}, taints=[taints[name]])
        for name in names
    ]
    odd = """it's "odd" \\ ' + 1/0 + ' é🙂"""
    table = PoolTable([*nodes, node(f" {odd}\n", "POP2-HC-32C-64G")], {})
    assert set(table.left_out) == {f"own-{key}" for key in range(20)}

    with enforced(kube, table) as objects:
        assert max(len(json.dumps(each)) for each in objects) < 2**20
        assert f"{odd}\\n, {', '.join(names[:19])} and 980 more." in kube.ask(pod("nowhere"))[1]
        others = [{"key": f"other-{number}", "operator": "Exists"} for number in range(8)]
        verdict, message = kube.ask(pod(None, *others, nodeSelector=TRAINING, limits={"cpu": "1", "memory": "1Gi"}))
        assert (verdict, f"lacks a toleration for the pool {names[0]}" in message) == ("denied", True), message
        assert kube.ask(pod(names[-1], taints[names[-1]].model_dump())) == ("admitted", "")
        assert kube.ask(pod(None, ANY, nodeSelector={"example.com/shared-1": "y"}))[0] == "denied"
        assert kube.ask(pod(None, ANY, nodeSelector={"own-1": "left-out"})) == ("admitted", "")
        # Too long for a message of its own.
        assert "a pool that does not exist" in kube.ask(pod(affinity=affinity([need("In", *["x" * 63] * 90)])))[1]
        assert kube.ignored_errors() == []
        # Past the cost limit, the pod is let in.
        too_many = [{"key": f"other-{number}", "operator": "Exists"} for number in range(200)]
        assert kube.ask(pod(None, *too_many, nodeSelector=TRAINING))[0] == "admitted"
        assert "kapsule-pools" in kube.ignored_errors()
