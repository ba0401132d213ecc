"""MIG and time slices, from the stack file to what a node offers. tests/e2e has the real scheduler's word."""

import re

import pytest
import yaml

from capacity.live import LiveAccount
from capacity.nodes import Reserve, node_template
from capacity.placement import pods_per_node, why_not
from capacity.pods import Pod
from capacity.pools import NodePool
from capacity.scheduling import GPU
from capacity.slices import MIG_LABEL, PLUGIN_CONFIG_LABEL, USE_CONFIG_MAP
from policies.settings.validation import InvalidSettings
from pools.spec import StackSpec
from tests.poolctl.operating import poolctl, write_stack
from tests.pools.test_in_cluster import declared
from tests.stacks import COMPILE, H100, L40S, bring_up, check, production, summarize

MIG, SLICED = {"sharing": {"mig": "1g.10gb"}}, {"sharing": {"timeSlices": 4}}
PRODUCT = "nvidia.com/gpu.product"


def node(type, labels=None, min_nodes=1, **fields):
    pool = NodePool(
        name="p", type=type, zone="fr-par-2", min_nodes=min_nodes, max_nodes=1, labels=labels or {}, **fields
    )
    return node_template(pool, LiveAccount().catalog("fr-par-2")[type], Reserve())


def asking(limits, **spec):
    return Pod.from_spec({"containers": [{"name": "main", "resources": {"limits": limits}}], **spec})


def own_findings(sections, owned=None):
    return [each for each in check(sections, owned) if each.rule == "gpu-sharing"]


@pytest.mark.parametrize(
    ("type", "mig", "config", "gpus", "count", "product"),
    [
        ("H100-1-80G", "all-1g.10gb", None, 7, "7", "NVIDIA-H100-PCIe-MIG-1g.10gb"),
        ("H100-SXM-4-80G", "all-3g.40gb", None, 8, "8", "NVIDIA-H100-80GB-HBM3-MIG-3g.40gb"),
        ("B300-SXM-2-288G", "all-1g.67gb", None, 8, "8", "NVIDIA-B300-SXM6-AC-MIG-1g.67gb"),
        ("L4-2-24G", None, "time-slices-4", 8, "2", "NVIDIA-L4-SHARED"),
        ("H100-1-80G", "all-3g.40gb", "time-slices-3", 6, "2", "NVIDIA-H100-PCIe-MIG-3g.40gb-SHARED"),
        ("H100-1-80G", "all-disabled", None, 1, "1", "NVIDIA-H100-PCIe"),
        ("L40S-1-48G", "all-1g.10gb", None, 1, "1", "NVIDIA-L40S"),
        ("H100-1-80G", "all-balanced", None, None, None, None),
        ("L40S-1-48G", None, "my-own", None, None, None),
    ],
)
def test_what_the_labels_make_of_a_node(api, type, mig, config, gpus, count, product):
    found = node(type, {key: value for key, value in {MIG_LABEL: mig, PLUGIN_CONFIG_LABEL: config}.items() if value})
    labels = found.boot_labels
    assert (found.allocatable[GPU], labels.get("nvidia.com/gpu.count"), labels.get(PRODUCT)) == (gpus, count, product)


def test_a_tag_sets_the_label_too(api):
    tagged = node("H100-1-80G", tags=[f"noprefix={MIG_LABEL}=all-1g.10gb"])
    assert pods_per_node(asking({GPU: 1}), tagged) == 7


@pytest.mark.parametrize(
    ("pod", "min_nodes", "certain"),
    [
        (asking({GPU: 1}), 0, []),
        (asking({GPU: 2}), 0, [False]),
        (asking({GPU: 2}), 1, []),
        (asking({GPU: 8}), 1, [True]),
        (asking({"nvidia.com/mig-1g.10gb": 1}), 1, [False]),
        (asking({"nvidia.com/mig-1g.10gb": 1}), 0, [True]),
        (asking({}, nodeSelector={PRODUCT: "NVIDIA-H100-PCIe-MIG-1g.10gb"}), 1, []),
        (asking({}, nodeSelector={PRODUCT: "NVIDIA-H100-PCIe-MIG-1g.10gb"}), 0, [True]),
        (asking({}, nodeSelector={PRODUCT: "NVIDIA-H100-PCIe-MIG-3g.40gb"}), 1, [True]),
        (asking({}, nodeSelector={PRODUCT: "NVIDIA-H100-PCIe"}), 1, [True]),
    ],
)
def test_what_keeps_a_pod_off_a_mig_pool(api, pod, min_nodes, certain):
    sliced = node("H100-1-80G", {MIG_LABEL: "all-1g.10gb"}, min_nodes)
    assert [each.certain for each in why_not(pod, sliced)] == certain


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({H100: {"sharing": {"mig": "1g.5gb"}}}, "H100-1-80G has: 1g.10gb (7 a GPU), 1g.20gb (4 a GPU)"),
        ({H100: {"sharing": {"mig": ""}}}, "mig must be a profile"),
        ({L40S: MIG}, "L40S-1-48G has no MIG. Write sharing: {timeSlices: 4}"),
        ({"new": {"kind": "gpu", "type": "L4-1-24G", **MIG}}, "L4-1-24G has no MIG"),
        ({"new": {"kind": "gpu", "type": "X9-1-9G", "sharing": {"mig": "half"}}}, "such as 1g.10gb"),
        ({COMPILE: SLICED}, "is for the kinds h100, l40s, gpu"),
        ({H100: MIG | {"gpuAccess": "dra"}}, "does not work with DRA"),
        ({H100: MIG | {"labels": {MIG_LABEL: "all-3g.40gb"}}}, "Remove that from labels"),
        ({H100: {"sharing": {"mig": "1g.10gb", "timeSlices": 2}}}, "either mig or timeSlices"),
        ({H100: {"sharing": {}}}, "either mig or timeSlices"),
        ({H100: {"sharing": {"timeSlices": 1}}}, "greater than or equal to 2"),
    ],
)
def test_what_is_refused(edits, message):
    with pytest.raises(InvalidSettings, match=re.escape(message)):
        StackSpec.from_sections(production(pools=edits))


def test_mig_is_only_a_label_and_time_slices_need_the_cluster():
    outside = {"inCluster": False}
    stack = StackSpec.from_sections(production(pools={H100: {"sharing": {"mig": "All-1G.10GB"}}}, cluster=outside))
    assert stack.pools[H100].pool_labels[MIG_LABEL] == "all-1g.10gb"
    with pytest.raises(InvalidSettings, match=r"Set cluster\.inCluster: true"):
        StackSpec.from_sections(production(pools={L40S: SLICED}, cluster=outside))


def test_the_config_map_has_the_key_that_each_label_names_and_outlives_the_stack(api):
    pools = {L40S: SLICED, H100: {"sharing": {"timeSlices": 2}}}
    (found,) = (each for each in declared(pools=pools)["ConfigMap"] if "priorities" not in each.inputs["data"])
    assert found.request.retainOnDelete
    assert found.inputs["metadata"]["name"] in USE_CONFIG_MAP
    for name in pools:
        spec = StackSpec.from_sections(production(pools=pools)).pools[name]
        config = yaml.safe_load(found.inputs["data"][spec.pool_labels[PLUGIN_CONFIG_LABEL]])
        assert config["sharing"]["timeSlicing"]["resources"] == [{"name": GPU, "replicas": spec.sharing.time_slices}]


@pytest.mark.parametrize(
    ("before", "after"), [({}, MIG), (MIG, {}), (MIG, SLICED), (SLICED, {"sharing": {"timeSlices": 2}})]
)
def test_a_change_is_a_drain_on_a_busy_pool_only(api, cloud, before, after):
    owned = bring_up(cloud, production(pools={H100: before}))
    drain = ("block", "disruptive-change", H100)
    assert drain not in summarize(check(production(pools={H100: after}), owned))
    cloud.stock["H100-1-80G"] = "available"
    cloud.scale(H100, 1)
    assert drain in summarize(check(production(pools={H100: after}), owned))


def test_a_label_set_by_hand_becomes_sharing_with_no_drain(api, cloud):
    owned = bring_up(cloud, production(pools={H100: {"labels": {MIG_LABEL: "all-1g.10gb"}}}))
    cloud.stock["H100-1-80G"] = "available"
    cloud.scale(H100, 1)
    assert "disruptive-change" not in [each.rule for each in check(production(pools={H100: MIG}), owned)]


@pytest.mark.parametrize("pool", [H100, L40S])
def test_a_label_with_a_profile_that_the_gpu_lacks_blocks_unless_it_is_live(api, cloud, pool):
    sections = production(pools={pool: {"labels": {MIG_LABEL: "all-1g.5gb"}}})
    assert summarize(own_findings(sections)) == [("block", "gpu-sharing", pool)]
    assert summarize(own_findings(sections, bring_up(cloud, sections))) == [("warn", "gpu-sharing", pool)]


def test_new_time_slices_come_with_the_operators_command(api, cloud):
    sections = production(pools={L40S: SLICED})
    (finding,) = own_findings(sections)
    assert finding.intended
    assert USE_CONFIG_MAP in finding.fixes[0]
    assert own_findings(sections, bring_up(cloud, sections)) == []


@pytest.mark.parametrize(
    ("sizes", "warns"), [({"maxSize": 3}, True), ({}, False), ({"minSize": 1, "maxSize": 3}, False)]
)
def test_an_empty_pool_may_wake_a_node_for_each_slice(api, sizes, warns):
    found = own_findings(production(pools={H100: MIG | sizes}))
    assert ["may wake 3 nodes" in each.summary for each in found] == [True] * warns


@pytest.mark.parametrize(("other", "warns"), [(L40S, True), (COMPILE, False)])
def test_a_group_that_mixes_slices_with_whole_gpus(api, other, warns):
    found = own_findings(production(pools={H100: MIG}, groups={"training": [other, H100]}))
    assert ["only a 1g.10gb MIG slice" in each.summary for each in found] == [True] * warns


def test_fit_says_that_the_gpu_is_a_slice(api, cloud, tmp_path):
    stack = write_stack(tmp_path, {L40S: {"kind": "l40s", **SLICED}})
    result = poolctl("fit", "--gpus", "1", "--config", stack)
    assert "1/4 time slice" in result.out
    assert poolctl("fit", "--gpus", "2", "--config", stack).code == 1


def test_gpus_goes_by_the_memory_of_a_slice(api, cloud):
    bring_up(cloud, production(pools={H100: MIG}))
    cloud.stock["H100-1-80G"] = "available"
    assert poolctl("gpus", "--format=json").json["pool"] == L40S
    answer = poolctl("gpus", "--min-gpu-memory", "40", "--format=json").json
    (sliced,) = (each for each in answer["pools"] if each["name"] == H100)
    assert (sliced["outcome"], sliced["slicesPerGpu"]) == ("unusable", 7)
    assert "10 GiB each" in sliced["reason"]


def test_adopt_writes_a_mig_label_as_sharing(api, cloud, tmp_path):
    wrong = {MIG_LABEL: "all-1g.10gb"}
    bring_up(cloud, production(pools={H100: MIG, L40S: {"labels": wrong}}))
    pools = yaml.safe_load(poolctl("adopt", "--cluster", "ci", cwd=tmp_path).out)["config"]["kapsule-pools:pools"]
    assert (pools[H100]["sharing"], pools[H100].get("labels")) == (MIG["sharing"], None)
    assert (pools[L40S].get("sharing"), pools[L40S]["labels"]) == (None, wrong)
