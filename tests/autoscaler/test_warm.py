"""Warm windows under the real CronJob controller and autoscaler. They go by the real clock, a minute at a time."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from lightkube.resources.batch_v1 import Job

from capacity.scheduling import BURST_TAINT
from capacity.warm import DAY, WARM_LABEL, Window
from pools.components.in_cluster import warm
from tests.autoscaler.conftest import STACK
from tests.stacks import COMPILE, edited

PATIENT = {"scale-down-unneeded-time": "80s"}  # more than a placeholder's minute
ZONE = "Asia/Kathmandu"  # 5:45 ahead, so a window that was read in UTC would be closed


def window(ends_in):
    """It began an hour ago."""
    now = datetime.now(ZoneInfo(ZONE))
    start, end = now - timedelta(hours=1), now + timedelta(minutes=ends_in)
    return {"days": f"{start:%a}", "from": f"{start:%H:%M}", "to": f"{end:%H:%M}", "timeZone": ZONE}


def up(rig, *windows):
    rig.box.write_stack(edited(STACK, {"pools": {COMPILE: {"warm": list(windows)}}}))
    result = rig.box.pulumi("up", "--skip-preview", packs=False)
    assert result.returncode == 0, result.output


def keep_warm(rig, nodes):
    """All week, and quicker than by an `up`."""
    always = Window(tuple(range(7)), 0, DAY, "UTC", nodes)
    rig.kube.apply(warm.priority_class(-10), *warm.cron_jobs(COMPILE, [always], [BURST_TAINT]))


def placeholders(rig):
    """The node of each, by its name."""
    pods = rig.kube.get(f"/api/v1/pods?labelSelector={WARM_LABEL}")["items"]
    staying = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in staying}


def next_minute(rig):
    """Wait for placeholders that are new and placed, and give their nodes."""
    old = placeholders(rig)
    found = rig.until(lambda: (new := placeholders(rig)).keys().isdisjoint(old) and all(new.values()) and new)
    return set(found.values())


def wait_of(rig, job, **options):
    start = time.monotonic()
    rig.submit(job, COMPILE, **options)
    rig.runs_on(job)
    return time.monotonic() - start


@pytest.fixture
def restored(rig):
    yield
    up(rig)


def test_a_window_wakes_its_pool_a_job_needs_no_new_node_and_the_pool_empties_afterwards(rig, restored):
    cold = wait_of(rig, "cold", seconds=1, limits={"cpu": 4})
    rig.until(lambda: rig.size(COMPILE) == 0)

    up(rig, hours := window(ends_in=60))
    rig.until(lambda: rig.statuses(COMPILE) == ["ready"] and any(placeholders(rig).values()))
    (node,) = rig.nodes(COMPILE)
    rig.let_it_think(15)  # An idle node would go within 5.
    code, answer = rig.poolctl("why")
    (held,) = (each["heldBy"] for each in answer["nodes"] if each["pool"] == COMPILE)
    assert (code, answer["pods"], held) == (0, [], [f"its pool's warm window, until {hours['to']} {ZONE}"])
    assert rig.poolctl("doctor")[0] == 0

    waited = wait_of(rig, "warm", limits={"cpu": "31500m"})  # all that the node has
    print(f"A job waited {cold:.1f} s cold, and {waited:.1f} s warm.")
    assert next_minute(rig) == {node["name"]}
    rig.cancel("warm")

    up(rig, window(ends_in=1))
    rig.until(lambda: not placeholders(rig), seconds=240)
    rig.until(lambda: rig.size(COMPILE) == 0)
    assert rig.resized() == [COMPILE, COMPILE]  # for the cold job, and for the window


def test_removing_a_window_frees_its_nodes_and_ends_no_job(rig, restored):
    up(rig, window(ends_in=60) | {"nodes": 2})
    assert len(next_minute(rig)) == rig.size(COMPILE) == 2
    wait_of(rig, "it", limits={"cpu": 1})
    (running,) = rig.pods("it")

    up(rig)
    rig.until(lambda: rig.size(COMPILE) == 1)
    rig.let_it_think(10)
    assert [(each["metadata"]["uid"], each["status"]["phase"]) for each in rig.pods("it")] == [
        (running["metadata"]["uid"], "Running")
    ]


def test_the_node_that_goes_is_the_idle_one_and_not_that_of_a_small_job(rig):
    rig.box.autoscaler.flags |= PATIENT | {"scale-down-utilization-threshold": "0.5"}
    keep_warm(rig, 1)
    (first,) = next_minute(rig)
    wait_of(rig, "big", limits={"cpu": 31})
    wait_of(rig, "small", limits={"cpu": 1})
    (small,) = rig.pods("small")
    assert small["spec"]["nodeName"] != first

    rig.cancel("big")
    rig.until(lambda: rig.size(COMPILE) == 1, seconds=240)
    assert [each["metadata"]["uid"] for each in rig.pods("small")] == [small["metadata"]["uid"]]
    assert [node["name"] for node in rig.nodes(COMPILE)] == [small["spec"]["nodeName"]]


def test_placeholders_stay_where_they_are_so_that_spare_nodes_go(rig):
    rig.box.autoscaler.flags |= PATIENT
    keep_warm(rig, 2)
    rig.edit_pool(COMPILE, min_size=4, size=4)
    rig.until(lambda: rig.statuses(COMPILE) == ["ready"] * 4)
    held = next_minute(rig)
    rig.edit_pool(COMPILE, min_size=0)
    assert next_minute(rig) == held
    rig.until(lambda: rig.size(COMPILE) == 2)
    assert rig.resized() == []


def test_a_stock_out_in_a_window_is_a_problem_for_doctor(rig):
    rig.cloud.stock["POP2-HC-32C-64G"] = "shortage"
    keep_warm(rig, 1)
    rig.until(rig.resized)
    rig.let_it_think(5)
    code, answer = rig.poolctl("doctor")
    assert (code, {each["pool"] for each in answer["findings"] if each["level"] == "problem"}) == (1, {COMPILE})


def test_a_window_comes_back_after_a_restart_that_lost_its_node_and_its_job(rig):
    keep_warm(rig, 1)
    before = next_minute(rig)
    rig.kube.manifests.client.deletecollection(Job, namespace=warm.NAMESPACE)
    with rig.cloud.lock:
        rig.edit_pool(COMPILE, size=0)
        rig.box.autoscaler.restart()
        rig.box.control_plane.stop()
        rig.box.control_plane.launch()
        rig.box.control_plane.wait_until_ready()
    assert next_minute(rig) == {node["name"] for node in rig.nodes(COMPILE)} != before
