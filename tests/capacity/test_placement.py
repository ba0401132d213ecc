"""Node templates, and pods on them. tests/e2e/test_scheduler_parity.py has the real scheduler's word."""

from dataclasses import replace

import pytest
import yaml

from capacity.nodes import Reserve, node_template
from capacity.placement import pods_per_node, rules_out, why_not, with_daemons
from capacity.pods import Pod
from capacity.pools import NodePool
from capacity.scaleway.records import InstanceType, Taint
from capacity.scheduling import DEVICE_PLUGIN_LABEL, DRA_LABEL, GPU, GPU_TAINT
from capacity.selectors import NodeIndex

GI = 2**30
CPU = InstanceType(name="POP2-HC-32C-64G", cpus=32, memory=64 * GI, hourly_price=1)
L40S = InstanceType(name="L40S-1-48G", cpus=8, memory=96 * GI, hourly_price=1, gpus=1, gpu_name="L40S")
H100 = InstanceType(name="H100-2-80G", cpus=48, memory=480 * GI, hourly_price=1, gpus=2, gpu_name="H100-PCIe")
DRA = {"labels": {DRA_LABEL: "true", DEVICE_PLUGIN_LABEL: "false"}}


def node(type=CPU, listed=True, **fields):
    fields = {"name": "p", "zone": "fr-par-2", "min_nodes": 0, "max_nodes": 1, "root_volume_gb": 100} | fields
    return node_template(NodePool(type=type.name, **fields), type if listed else None, Reserve())


def selects(selector):
    return Pod.from_spec({"nodeSelector": yaml.safe_load(selector)})


def requires(*terms):
    terms = [
        {"matchExpressions": [dict(zip(("key", "operator", "values"), each, strict=False)) for each in term]}
        for term in terms
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return Pod.from_spec({"affinity": {"nodeAffinity": required}})


def needs(limits):
    return Pod.from_spec({"containers": [{"resources": {"limits": yaml.safe_load(limits)}}]})


def tolerates(toleration):
    return Pod.from_spec({"tolerations": [yaml.safe_load(toleration)]})


def verdict(pod, node):
    reasons = why_not(pod, node)
    return "no" if rules_out(reasons) else "cannot tell" if reasons else "yes"


def test_a_node_has_its_own_labels_those_of_its_tags_and_kapsules():
    made = node(labels={"team": "ml"}, tags=["noprefix=disk=ssd", "taint=noprefix=a=b:NoSchedule"])
    wanted = {"team": "ml", "disk": "ssd", "kubernetes.io/arch": "amd64", "topology.kubernetes.io/region": "fr-par"}
    assert wanted.items() <= made.labels.items()
    assert made.taints == [Taint(key="a", value="b", effect="NoSchedule")]


def test_a_node_keeps_a_reserve():
    amounts = {name: float(amount) for name, amount in node(kubelet_args={"maxPods": "30"}).allocatable.items()}
    assert amounts == {"cpu": 31.5, "memory": pytest.approx(54.4 * GI), "ephemeral-storage": 90e9, "pods": 30}


@pytest.mark.parametrize(
    ("thresholds", "memory", "disk"),
    [
        ("memory.available<500Mi", 54.4, 90),  # The reserve holds that much.
        ("memory.available<16Gi,nodefs.available<25%", 48, 75),
        ("memory.available=50%, nodefs.available=5G", 32, 95),
        ('{"memory.available": "16Gi", "imagefs.available": "50%"}', 48, 90),
        ("memory.available<1Ti,nodefs.available<100%", 0, 100),
        ("memory.available<lots,nodefs.available<%", 54.4, 90),
    ],
)
def test_the_kubelet_withholds_its_eviction_thresholds(thresholds, memory, disk):
    left = node(kubelet_args={"evictionHard": thresholds}).allocatable
    assert (float(left["memory"]) / GI, left["ephemeral-storage"] / 10**9) == (pytest.approx(memory), disk)


@pytest.mark.parametrize(
    ("daemons", "cpus", "pods"),
    [
        ([needs("cpu: 200m"), needs("cpu: 300m")], 31.5, 108),  # The reserve stands for these.
        ([needs("cpu: 1"), needs("cpu: 2")], 29, 108),
        ([needs("cpu: 20"), needs("cpu: 20")], 12, 109),
        ([replace(needs("cpu: 3"), selector=selects("team: ml").selector)], 31.5, 110),
    ],
)
def test_daemon_sets_take_their_share_once(daemons, cpus, pods):
    made = with_daemons(node(), {f"d{n}": pod for n, pod in enumerate(daemons)})
    assert (made.allocatable["cpu"], made.allocatable["pods"], made.from_zero) == (cpus, pods, True)


def test_a_daemon_set_lands_by_a_label_that_comes_after_boot():
    exporter = replace(needs("cpu: 2"), selector=selects("nvidia.com/gpu.present: 'true'").selector)
    assert with_daemons(node(L40S), {"exporter": exporter}).allocatable["cpu"] == 6


@pytest.mark.parametrize(("total", "kept"), [(1, 1), (4, 1.8), (12, 1.8), (100, 15)])
def test_a_small_node_keeps_more_than_its_share(total, kept):
    assert Reserve().memory(total * GI) == pytest.approx(kept * GI)


@pytest.mark.parametrize(
    ("pod", "on", "answer"),
    [
        (selects("k8s.scaleway.com/pool-name: p"), node(), "yes"),
        (selects("k8s.scaleway.com/pool-name: q"), node(), "no"),
        (selects("k8s.scaleway.com/pool-name: '{{pool}}'"), node(), "cannot tell"),
        (selects("team: '{{team}}'"), node(), "no"),
        (selects("kubernetes.io/arch: arm64"), node(), "no"),
        (selects("kubernetes.io/arch: arm64"), node(listed=False), "cannot tell"),
        (selects("kubernetes.io/hostname: scw-1"), node(), "cannot tell"),
        # A label that comes after boot is there on a running node, and wakes no empty pool.
        (selects("nvidia.com/gpu.product: NVIDIA-L40S"), node(L40S), "no"),
        (selects("nvidia.com/gpu.product: NVIDIA-L40S"), node(L40S, min_nodes=1), "yes"),
        (selects("nvidia.com/gpu.product: NVIDIA-L4"), node(L40S, min_nodes=1), "no"),
        (selects("nvidia.com/gpu.product: NVIDIA-L40S-SHARED"), node(L40S, min_nodes=1), "cannot tell"),
        (selects("nvidia.com/gpu.family: hopper"), node(min_nodes=1), "no"),
        (requires([("team", "NotIn", ["ml"])]), node(), "yes"),
        (requires([("team", "Exists")], [("team", "DoesNotExist")]), node(), "yes"),
        (requires([("team", "Exists"), ("team", "DoesNotExist")]), node(), "no"),
        (requires([("tier", "Gt", ["7"])]), node(labels={"tier": "10"}), "yes"),
        (requires([("tier", "Lt", ["7"])]), node(labels={"tier": "x"}), "no"),
        (requires([]), node(), "no"),
        (Pod(), node(taints=[GPU_TAINT]), "no"),
        (Pod(), node(taints=[Taint(key="a", value="", effect="PreferNoSchedule")]), "yes"),
        (tolerates("{operator: Exists}"), node(taints=[GPU_TAINT]), "yes"),
        (tolerates("{key: nvidia.com/gpu}"), node(taints=[GPU_TAINT]), "no"),
        (tolerates("{key: nvidia.com/gpu, operator: Exists, effect: NoExecute}"), node(taints=[GPU_TAINT]), "no"),
        (tolerates("{key: '${TAINT}', operator: Exists}"), node(taints=[GPU_TAINT]), "cannot tell"),
        (tolerates("{key: '${TAINT}', operator: Exists}"), node(), "yes"),
        (needs("cpu: 31500m"), node(), "yes"),
        (needs("cpu: 31501m"), node(), "no"),
        (needs("memory: 1Gi"), node(listed=False), "cannot tell"),
        (needs("ephemeral-storage: 1Gi"), node(root_volume_gb=None), "cannot tell"),
        (needs("hugepages-2Mi: 2Mi"), node(min_nodes=1), "no"),
        (needs("example.com/dongle: 1"), node(), "no"),
        (needs("example.com/dongle: 1"), node(min_nodes=1), "cannot tell"),
        (needs("amd.com/gpu: 1"), node(L40S, min_nodes=1), "no"),
        (needs("nvidia.com/gpu: 2"), node(H100), "yes"),
        (needs("nvidia.com/gpu: 1"), node(), "no"),
        (needs("nvidia.com/mig-1g.10gb: 1"), node(H100), "no"),
        (needs("nvidia.com/mig-1g.10gb: 1"), node(H100, min_nodes=1), "cannot tell"),
        (needs("nvidia.com/mig-1g.10gb: 1"), node(L40S, min_nodes=1), "no"),
        (needs("nvidia.com/gpu: 1"), node(L40S, min_nodes=1, version="1.35", **DRA), "no"),
        (needs("nvidia.com/gpu: 1"), node(L40S, min_nodes=1, version="1.36", **DRA), "yes"),
        (Pod(claimed_gpus=2), node(H100, min_nodes=1, **DRA), "yes"),
        (Pod(claimed_gpus=3), node(H100, min_nodes=1, **DRA), "no"),
        (Pod(claimed_gpus=1), node(H100, **DRA), "no"),
        (Pod(claimed_gpus=1), node(H100, min_nodes=1, dra=False), "no"),
        (Pod(claimed_gpus=1), node(H100, min_nodes=1), "cannot tell"),
    ],
)
def test_verdicts(pod, on, answer):
    assert verdict(pod, on) == answer
    assert answer == "no" or NodeIndex([on]).candidates(pod) == [on]


def test_every_reason_is_given_with_its_fix():
    pod = replace(needs("{memory: 60Gi, nvidia.com/gpu: 1}"), selector=selects("team: ml").selector)
    assert [(reason.text, reason.fix, reason.assumed) for reason in why_not(pod, node(taints=[GPU_TAINT]))] == [
        (
            "selects team=ml, and the node has no such label",
            "remove the selector team=ml",
            False,
        ),
        (
            f"does not tolerate the taint {GPU}=present:NoSchedule",
            f"add the toleration {{key: {GPU}, operator: Exists}}",
            False,
        ),
        (
            "needs 60 GiB of memory, and POP2-HC-32C-64G leaves pods 54.4 GiB (64 GiB less a reserve of 9.6 GiB)",
            "request at most memory: 54Gi",
            True,
        ),
        ("needs 1 GPU, and POP2-HC-32C-64G has none", f"remove the request for {GPU}", False),
    ]


@pytest.mark.parametrize(
    ("pod", "on", "count"),
    [
        (Pod(), node(), 110),
        (needs("{cpu: 4, memory: 16Gi}"), node(), 3),
        (needs("nvidia.com/gpu: 1"), node(H100), 2),
        (Pod(claimed_gpus=2), node(H100, **DRA), 1),
        (needs("cpu: 1"), node(listed=False), None),
    ],
)
def test_pods_per_node(pod, on, count):
    assert pods_per_node(pod, on) == count


def test_the_index_leaves_out_the_nodes_that_a_selector_rules_out():
    nodes = [node(name=name) for name in "abc"]
    assert NodeIndex(nodes).candidates(requires([("k8s.scaleway.com/pool-name", "In", ["c", "a"])])) == nodes[::2]
