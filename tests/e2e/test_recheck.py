"""A pool that is empty when checked, and wakes while `up` is busy with other resources, keeps its job."""

import pytest

from tests.stacks import COMPILE, L40S, edited, waiver

STACK = {
    "cluster": {"name": "ci", "zone": "fr-par-2", "version": "1.36", "inCluster": False},
    "pools": {"platform": {"kind": "platform"}, L40S: {"kind": "l40s"}, COMPILE: {"kind": "compile-cpu", "maxSize": 4}},
}
# The user's own network comes last, and is deleted before the pool that it names.
PROGRAM = f"""
import pulumi
from pulumiverse_scaleway import network

from pools.program import main

main()
outputs = pulumi.runtime.get_root_resource().outputs
if name := pulumi.Config("own").get("network"):
    pool = outputs["pools"].get("{L40S}", outputs["pools"]["platform"])
    network.PrivateNetwork(name, name=name, region="fr-par", tags=[pool["id"]])
"""


@pytest.fixture(scope="module")
def running(open_sandbox):
    with open_sandbox(program=PROGRAM) as box:
        assert up(box).returncode == 0
        yield box


@pytest.fixture
def box(running):
    yield running
    running.api.intercept = None
    for pool in running.cloud.pools.values():
        running.cloud.scale(pool["name"], pool["min_size"])


def up(box, **edits):
    box.write_stack(edited(STACK, edits))
    return box.pulumi("up", "--skip-preview", packs=False)


def wake(box, method, path, **sizes):
    """Scale pools as soon as Pulumi makes that call."""

    def intercept(request):
        if request.method == method and path in request.path:
            for name, size in sizes.items():
                box.cloud.scale(name, size)

    box.api.intercept = intercept
    return {name: box.cloud.pool(name)["id"] for name in sizes}


def assert_stopped(box, result, ids):
    assert result.returncode != 0
    assert "Stopped on a recheck" in result.output, result.output
    assert "Traceback" not in result.output
    assert "unhandled" not in result.output
    assert set(ids.values()) <= {node["pool_id"] for node in box.cloud.nodes.values()}


def test_a_removal_waits_even_for_the_users_own_resources(box):
    ids = wake(box, "POST", "/private-networks", **{L40S: 1})
    assert_stopped(box, up(box, pools={L40S: None}, **{"own:network": "first"}), ids)


def test_a_replacement_and_a_shrink_wait_for_the_platform_pool(box):
    ids = wake(box, "PATCH", "/pools/", **{L40S: 1, COMPILE: 3})
    pools = {"platform": {"maxSize": 2}, L40S: {"rootVolumeGb": 300}, COMPILE: {"maxSize": 2}}
    assert_stopped(box, up(box, pools=pools), ids)
    assert box.cloud.pool(COMPILE)["size"] == 3


def test_allow_disruption_and_a_waiver_hold_and_then_a_plain_destroy_works(box):
    ids = wake(box, "PATCH", "/pools/", **{L40S: 1, COMPILE: 1})
    pools = {"platform": {"maxSize": 3}, L40S: {"rootVolumeGb": 300, "allowDisruption": True}, COMPILE: None}
    guardrails = waiver("disruptive-change", COMPILE, "2099-01-31")
    result = up(box, cluster={"protect": False}, pools=pools, guardrails=guardrails)
    assert result.returncode == 0, result.output
    assert box.cloud.pools.keys().isdisjoint(ids.values())
    box.api.intercept = None
    result = box.pulumi("destroy", "--skip-preview")
    assert (result.returncode, box.cloud.clusters) == (0, {}), result.output
