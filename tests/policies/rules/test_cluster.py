import re
from datetime import date

import pytest

from tests.policies.rules.raw import check_raw
from tests.stacks import TODAY, bring_up, check, production, summarize

pytestmark = pytest.mark.usefixtures("api")


@pytest.fixture(autouse=True)
def _dates_as_recorded(cloud):
    cloud.versions["1.35.9"] |= {"deprecated_at": "2027-01-19T00:00:00Z", "end_of_life_at": "2027-03-19T00:00:00Z"}


@pytest.mark.parametrize(
    ("version", "today", "level", "said"),
    [
        ("1.36", TODAY, None, ""),
        ("1.37.1", TODAY, None, ""),
        ("1.35", date(2026, 12, 18), None, ""),
        ("1.35", TODAY, "warn", "upgrade cluster ci itself after 2027-03-19"),
        ("1.35", date(2027, 1, 19), "block", "lists 1.37.1, 1.36.5."),
        ("1.36.1", TODAY, "block", 'Fix: set cluster.version: "1.36". Or: set cluster.version: "1.36.5"'),
        ("1.3", TODAY, "block", "lists 1.37.1, 1.36.5, 1.35.9"),
    ],
)
def test_a_new_clusters_version(version, today, level, said):
    findings = check(production(cluster={"version": version}), today=today)
    assert summarize(findings) == ([(level, "kubernetes-version", None)] if level else [])
    assert all(said in finding.message for finding in findings)


def test_a_running_cluster_may_keep_a_version_that_is_gone_but_not_move_to_one(cloud):
    owned = bring_up(cloud, production(cluster={"version": "1.36.1"}))
    for version, level in [("1.36.1", "warn"), ("1.36.2", "block")]:
        findings = check(on_version(version), owned)
        assert summarize(findings) == [(level, "kubernetes-version", None)]


def test_destructive_delete_blocks_new_and_live(cloud):
    stack = production(cluster={"deleteAdditionalResources": True})
    assert summarize(check(stack)) == [("block", "destructive-delete", None)]
    assert summarize(check(stack, bring_up(cloud, stack))) == [("block", "destructive-delete", None)]


def on_version(version):
    return production(cluster={"version": version, "upgradePools": False})


@pytest.mark.parametrize("running", ["1.32.3", "1.34.6", "1.35.3"])
@pytest.mark.parametrize("wanted", ["1.32", "1.33", "1.34", "1.35.4", "1.36", "1.37.1"])
def test_every_version_that_a_message_advises_passes(cloud, running, wanted):
    owned = bring_up(cloud, on_version(running))
    findings = check(on_version(wanted), owned)
    advised = {version for finding in findings for version in re.findall(r'"(1\.[\d.]+)"', finding.message)}
    assert advised or all(finding.level == "warn" for finding in findings)
    for version in advised:
        assert all(finding.level == "warn" for finding in check(on_version(version), owned)), version


def test_a_cluster_whose_next_minor_version_is_gone_too(cloud):
    owned = bring_up(cloud, on_version("1.32.3"))
    (pinned,) = check(on_version("1.32.3"), owned)
    assert (pinned.level, "list-available-versions" in pinned.message) == ("warn", True)
    (floating,) = check(on_version("1.32"), owned)
    assert floating.summary == "The next update of cluster ci will fail."
    assert floating.fixes[0].startswith('set cluster.version: "1.32.3"')
    assert summarize(check(on_version("1.33.10"), owned)) == [("warn", "kubernetes-version", None)]
    assert summarize(check(on_version("1.33"), owned)) == [("block", "kubernetes-version", None)]


@pytest.mark.parametrize(
    ("running", "wanted", "refused"),
    [("1.35.9", "1.36.5", False), ("1.35.9", "1.37.1", True), ("1.37.1", "1.36.5", True)],
)
def test_a_raw_cluster_can_neither_skip_a_minor_version_nor_go_down(cloud, running, wanted, refused):
    owned = bring_up(cloud, on_version(running))
    findings = check_raw({"name": "ci", "version": wanted}, live=owned.cluster)
    assert [each.level for each in findings if each.rule == "kubernetes-version"] == ["block"] * refused
