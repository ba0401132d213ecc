"""The rule on the stack file's own `workloads`."""

import pytest

from tests.policies.rules.raw import BURST, check_raw
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, bring_up, check, production, summarize, waiver

pytestmark = pytest.mark.usefixtures("api")

TRAINING = {"training": [H100, L40S]}


def test_60g_is_refused_on_the_compile_pool_and_the_high_memory_pool_is_named():
    (finding,) = check(production(workloads={"full-rebuild": {"pool": COMPILE}}))
    assert (finding.level, finding.rule, finding.pool) == ("block", "workload-fit", COMPILE)
    assert finding.summary == f"Workload full-rebuild does not fit pool {COMPILE}, and its pods would stay Pending."
    assert finding.detail == (
        f"{COMPILE}: it needs 55.9 GiB of memory, and POP2-HC-32C-64G leaves pods 54.4 GiB "
        "(64 GiB less a reserve of 9.6 GiB).",
    )
    assert finding.fixes == (
        f"set workloads.full-rebuild.pool: {HIGH_MEMORY}",
        "set workloads.full-rebuild.memory: 54Gi",
    )


@pytest.mark.parametrize(
    ("workload", "guardrails", "fix"),
    [
        ({"memory": "40G"}, {}, None),
        ({"memory": "60G"}, {"nodeReserve": {"memoryPercent": 5}}, None),
        ({"memory": "54Gi"}, {}, None),
        ({"cpu": "31500m"}, {}, None),
        ({"cpu": 32}, {}, "move it to a new pool of type: H100-2-80G"),
        ({"gpus": 1}, {}, f"set workloads.job.pool: {L40S}"),
        ({"gpus": 8, "cpu": 99}, {}, "set workloads.job.cpu: 31.5 and workloads.job.gpus: 0"),
    ],
)
def test_the_best_fix(workload, guardrails, fix):
    findings = check(production(workloads={"job": {"pool": COMPILE, **workload}}, guardrails=guardrails))
    assert [finding.fixes[0] for finding in findings] == [fix] * bool(fix)


def test_a_workload_that_is_added_to_a_live_pool_blocks_and_a_lapsed_waiver_does_not(cloud):
    owned = bring_up(cloud, production())
    moved = {"full-rebuild": {"pool": COMPILE}}
    lapsed = waiver("workload-fit", COMPILE, "2026-12-24")
    assert summarize(check(production(workloads=moved), owned)) == [("block", "workload-fit", COMPILE)]
    assert summarize(check(production(workloads=moved, guardrails=lapsed), owned)) == [
        ("warn", "workload-fit", COMPILE)
    ]


def test_an_eviction_threshold_blocks_when_it_is_new_and_not_when_it_is_live(cloud):
    arguments = {"evictionHard": "memory.available<220Gi"}
    strict, owned = production(pools={HIGH_MEMORY: {"kubeletArgs": arguments}}), bring_up(cloud, production())
    assert summarize(check(strict, owned)) == [("block", "workload-fit", HIGH_MEMORY)]
    cloud.pool(HIGH_MEMORY)["kubelet_args"] = arguments
    assert summarize(check(strict, owned)) == [("warn", "workload-fit", HIGH_MEMORY)]


@pytest.mark.parametrize("edit", [{"enabled": False}, {"autoscaling": False}])
def test_dropping_or_parking_a_workloads_pool_is_a_warning(edit):
    findings = check(production(pools={HIGH_MEMORY: edit}))
    assert summarize(findings) == [("warn", "workload-fit", HIGH_MEMORY)]


@pytest.mark.parametrize(
    ("workload", "room"),
    [
        ({"pool": L40S, "gpus": 1}, 1),
        ({"pool": COMPILE, "cpu": 8}, 12),
        ({"pool": COMPILE, "cpu": 8, "memory": "20Gi"}, 8),
        ({"pool": COMPILE}, 440),
        ({"pool": "training", "gpus": 1}, 2),
    ],
)
def test_replicas_past_what_the_pools_hold(workload, room):
    def with_replicas(count):
        return check(production(groups=TRAINING, workloads={"job": workload | {"replicas": count}}))

    assert with_replicas(room) == []
    (finding,) = with_replicas(room + 1)
    assert (finding.level, finding.fixes[0]) == ("warn", f"set workloads.job.replicas: {room}")


@pytest.mark.parametrize(
    ("memory", "level", "said"),
    [
        ("60Gi", None, ""),
        ("100Gi", "warn", f"fits only some pools of group training. {L40S}: it needs 100 GiB"),
        ("300Gi", "block", f"group training, and its pods would stay Pending. {H100}: it needs 300 GiB"),
    ],
)
def test_a_workload_in_a_group(memory, level, said):
    findings = check(production(groups=TRAINING, workloads={"job": {"pool": "training", "memory": memory, "gpus": 1}}))
    assert summarize(findings) == [(level, "workload-fit", "training")] * bool(level)
    assert all(said in finding.message for finding in findings)


def test_the_pack_knows_a_group_by_its_label():
    member = BURST | {"labels": {"group.kapsule-pools/training": "true"}}
    findings = check_raw(sections={"workloads": {"job": {"pool": "training", "gpus": 2}}}, gpu=member)
    assert summarize(findings) == [("block", "workload-fit", "training")]


@pytest.mark.parametrize(("gpus", "levels"), [(1, []), (2, ["block"])])
def test_a_workload_takes_its_gpus_through_dra_where_the_pool_offers_them_so(gpus, levels):
    dra = {L40S: {"gpuAccess": "dra", "minSize": 1}}
    stack = production(cluster={"version": "1.35"}, pools=dra, workloads={"job": {"pool": L40S, "gpus": gpus}})
    assert [finding.level for finding in check(stack) if finding.rule == "workload-fit"] == levels
