from dataclasses import replace

import pytest

from capacity.live import LiveAccount
from poolctl.sandbox.cloud import Reply
from pools.changes import Change
from pools.guard import corrections
from pools.guard.corrections import cluster_inputs, pool_inputs
from pools.spec import StackSpec
from pools.state.ownership import CLUSTER, POOL
from tests.stacks import TODAY, bring_up, edited, production

CREATED = {"size": 3.0, "waitForPoolReady": True}
IMPORTED = {"size": None}
TAGS = ["team=ci", "taint=ci=true:NoSchedule"]


@pytest.fixture(autouse=True)
def before_the_end_of_tags(monkeypatch):
    monkeypatch.setattr(corrections, "tags_have_ended", lambda: False)


@pytest.fixture
def change(api, cloud):
    """From edits to the state's record of the cluster and the platform pool, and to their entries in the file."""
    stack = production(pools={"platform": {"tags": TAGS}})
    owned = bring_up(cloud, stack)

    def change(recorded, cluster=None, **pool):
        outputs = edited(owned.outputs, {(CLUSTER, "cluster") if cluster is not None else (POOL, "platform"): recorded})
        spec = StackSpec.from_sections(edited(stack, {"cluster": cluster or {}, "pools": {"platform": pool}}))
        return Change.of(spec, LiveAccount(), TODAY, replace(owned, outputs=outputs))

    return change


def picked(change, *keys):
    inputs = pool_inputs(change, "platform")
    return tuple(inputs.get(key) for key in keys)


def test_a_pool_keeps_what_is_recorded_until_it_is_edited(change, cloud):
    keys = ("size", "wait_for_pool_ready")
    assert picked(change(IMPORTED), *keys) == (0, False)
    assert picked(change(IMPORTED, maxSize=4), *keys) == (3, True)
    assert picked(change(IMPORTED, type="DEV1-XL"), *keys) == (None, None)
    cloud.pool("platform")["status"] = "warning"
    assert picked(change(CREATED), *keys) == (3, True)
    assert picked(change(CREATED, minSize=2), *keys) == (2, False)
    assert picked(change(CREATED | {"maxSize": 5}), *keys) == (3, False)


def test_no_edit_upgrades_a_pool_that_has_no_version_of_its_own(change, api):
    def version(recorded, **edits):
        return picked(change(recorded, **edits), "version")[0]

    assert version({"version": None}) == version({}) == "1.36.5"
    assert version({"version": "1.36.1"}, maxSize=4) == version({"version": "1.36.1", "maxSize": 4}) == "1.36.1"
    assert version({"version": "1.36.1"}) is None  # With --refresh, it would read as a downgrade.
    assert version({}, version="1.37.1") is version({}, type="DEV1-XL") is None
    api.intercept = lambda request: Reply(403)
    assert version({"version": "1.36.1"}) == "1.36.1"


def test_upgrade_pools_is_sent_with_a_new_version_only(change):
    assert cluster_inputs(change({}, {})) == {"upgrade_pools": False}
    assert cluster_inputs(change({"upgradePools": True}, {})) == {"upgrade_pools": True}
    assert cluster_inputs(change({}, {"version": "1.37"})) == {}


def test_what_scaleway_converted_from_tags_is_kept_in_an_edit_a_replacement_and_an_outage(
    change, cloud, api, monkeypatch
):
    native = {"k8s.scaleway.com/team": "ci"}, [{"key": "k8s.scaleway.com/ci", "value": "true", "effect": "NoSchedule"}]
    assert picked(change({}), "labels", "taints") == (None, None)
    cloud.convert_tags()
    for edits in ({}, {"maxSize": 4}, {"type": "DEV1-XL"}):
        assert picked(change({}, **edits), "labels", "taints") == native
    assert picked(change({}, tags=[]), "labels", "taints") == (None, None)
    api.intercept = lambda request: Reply(403)
    assert picked(change({"labels": native[0]}), "labels", "taints") == native
    monkeypatch.setattr(corrections, "tags_have_ended", lambda: True)
    assert picked(change({}), "labels", "taints") == native
