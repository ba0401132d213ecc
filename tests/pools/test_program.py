"""`main()` and `InCluster` under mocks that only echo inputs, as in a user's own unit test."""

import json
import re
import shutil
import subprocess
import sys

import pulumi
import pytest

import pools
from capacity.live import LiveAccount
from capacity.snapshot import take_snapshot
from pools.program import main
from tests.mocked import run
from tests.stacks import COMPILE, H100, L40S, ROOT, bring_up, production

STACK_FILE = ROOT / "Pulumi.production.yaml"


@pytest.fixture
def configure():
    def configure(**edits):
        sections = production(**edits)
        pulumi.runtime.set_all_config({f"kapsule-pools:{key}": json.dumps(value) for key, value in sections.items()})

    yield configure
    pulumi.runtime.set_all_config({})


@pytest.fixture
def snapshot(api):
    snapshot, _ = take_snapshot(LiveAccount(), "fr-par")
    api.requests.clear()
    yield snapshot
    assert api.requests == []


def test_main_takes_its_facts_from_the_api(api, configure):
    configure()
    assert f"Pool:{H100}" in run(main)
    asked = [(request.path, *sorted(request.query.items())) for request in api.requests]
    assert len(asked) == len(set(asked)) > 0


def test_a_running_cluster_is_found_by_name_and_its_busy_pools_are_guarded(api, cloud, configure):
    bring_up(cloud, production())
    cloud.scale(L40S, 1)
    configure()
    assert f"Pool:{L40S}" in run(main)
    configure(pools={L40S: {"rootVolumeGb": 300}})
    with pytest.raises(pulumi.RunError, match=r"block \[disruptive-change\]"):
        run(main)


def test_one_test_may_run_main_twice(snapshot, configure):
    configure()
    assert f"Pool:{H100}" in run(lambda: [main(account=snapshot) for _ in range(2)])


def test_a_refusal_can_be_asserted(snapshot, configure):
    configure(pools={COMPILE: {"maxSize": 9}})
    with pytest.raises(pulumi.RunError, match=r"(?s)block \[quota-headroom\].*raise these quotas"):
        run(lambda: main(account=snapshot))


def test_with_no_facts_at_all_it_refuses():
    with pytest.raises(pulumi.RunError, match="unchecked"):
        run(lambda: main(config=STACK_FILE))


@pytest.mark.parametrize("has_snapshot", [True, False])
def test_in_cluster_works_in_a_program_of_ones_own(snapshot, has_snapshot, monkeypatch):
    monkeypatch.delenv("SCW_SECRET_KEY")

    def program():
        cluster = pools.Cluster("ml", pools.ClusterSpec(name="ml", zone="fr-par-2", version="1.36"))
        platform = pools.PlatformPool("platform", pools.PlatformPoolSpec(), cluster)
        gpu = pools.L40sPool("gpu", pools.L40sPoolSpec(gpu_access="dra", min_size=1), cluster)
        inside = pools.InCluster("inside", cluster, [platform, gpu], account=snapshot if has_snapshot else None)
        assert inside.claim_templates == {"gpu": "gpu-gpu"}

    assert "Pool:gpu" in run(program)


def test_the_manuals_test_passes(snapshot, tmp_path):
    shutil.copy(STACK_FILE, tmp_path)
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/account.json").write_text(snapshot.to_json())
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.DOTALL)
    (tmp_path / "tests/test_stack.py").write_text(source)
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout
