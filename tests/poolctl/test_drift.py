import pytest

from tests.poolctl.operating import poolctl, write_stack
from tests.stacks import COMPILE, H100, L40S, bring_up, production

POOLS = {
    "fixed": {"kind": "cpu", "type": "PRO2-XS", "autoscaling": False, "size": 2, "maxSize": 5},
    "parked": {"kind": "cpu", "type": "PRO2-S", "autoscaling": False, "size": 0},
    "tagged": {"kind": "cpu", "type": "PRO2-XXS", "tags": ["team=ci", "taint=ci=true:NoSchedule"]},
}


@pytest.fixture
def drift(api, cloud, tmp_path):
    bring_up(cloud, production(pools=POOLS))

    def drift():
        file = write_stack(tmp_path, POOLS)
        findings = poolctl("doctor", "--config", file, "--format=json").json["findings"]
        return {each["pool"]: each["message"] for each in findings if each["kind"] == "drift"}

    return drift


def test_pinned_bounds_and_converted_tags_are_no_drift(cloud, drift):
    assert drift() == {}
    cloud.convert_tags()
    assert drift() == {}


def test_a_setting_that_was_changed_in_the_console_is_drift(cloud, drift):
    next(iter(cloud.clusters.values()))["autoscaler_config"]["scale_down_disabled"] = True
    cloud.scale("fixed", 3)
    assert {pool: message.partition("would change ")[2] for pool, message in drift().items()} == {
        None: "autoscaler.disableScaleDown from true to false.",
        "fixed": "size from 3 to 2.",
    }


def test_a_group_is_part_of_its_members_labels(cloud, drift, tmp_path):
    for name in (H100, COMPILE):
        cloud.pool(name)["labels"] |= {"group.kapsule-pools/ci": "true"}
    file = write_stack(tmp_path, POOLS)
    file.write_text(f"{file.read_text()}  kapsule-pools:groups: {{ci: [{H100}, {L40S}]}}\n")
    findings = poolctl("doctor", "--config", file, "--format=json").json["findings"]
    assert {each["pool"] for each in findings if each["kind"] == "drift"} == {L40S, COMPILE}
