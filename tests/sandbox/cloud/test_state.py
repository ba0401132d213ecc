import json
from datetime import date

import pytest

from capacity.errors import UserError
from poolctl.sandbox.cloud import Cloud, catalog


def test_the_state_file_wins_over_the_scenario_and_holds_no_kubeconfig(tmp_path):
    path = tmp_path / "new" / "cloud.json"
    first = Cloud.open(path, scenario="quota-jam")
    first.catalog["DEV1-L"]["hourly_price"] = 1.0
    first.scale("ci-compile-cpu", 2)
    second = Cloud.open(path)
    assert (second.pools, second.nodes, second.quota) == (first.pools, first.nodes, first.quota)
    assert second.catalog["DEV1-L"]["hourly_price"] == 1.0
    assert set(second.pools) < second.seeded_ids == first.seeded_ids
    assert len(set(second.nodes) - second.seeded_ids) == 2
    assert second.kubeconfig != first.kubeconfig
    assert "token" not in path.read_text()


def test_a_damaged_state_file_is_reported_and_kept(tmp_path):
    path = tmp_path / "cloud.json"
    path.write_text("{")
    with pytest.raises(UserError, match="is not a sandbox's state"):
        Cloud.open(path)
    assert path.read_text() == "{"


def test_each_write_is_announced_once_it_has_settled(cloud, call):
    path, seen = f"clusters/{cloud.add_cluster('ci')['id']}/pools", []
    cloud.on_change = lambda: seen.append(len(cloud.nodes))
    for _ in ("accepted", "refused as a duplicate"):
        call("POST", path, {"name": "platform", "node_type": "DEV1-L", "size": 3})
    call("GET", path)
    cloud.scale("platform", 1)
    assert seen == [3, 1]


@pytest.mark.parametrize(
    ("today", "closes"),
    [
        ("2025-01-01", "2027-01-19"),
        ("2027-01-18", "2027-01-19"),
        ("2027-01-19", "2028-01-19"),
        ("2040-12-31", "2041-01-19"),
    ],
)
def test_the_oldest_version_never_closes(today, closes):
    assert catalog.versions(date.fromisoformat(today))["1.35.9"]["deprecated_at"] == f"{closes}T00:00:00Z"


def test_shipped_versions_do_not_age_in_the_state_file(tmp_path):
    Cloud.open(tmp_path / "cloud.json")
    assert "versions" not in json.loads((tmp_path / "cloud.json").read_text())
