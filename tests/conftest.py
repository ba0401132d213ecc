import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    """Whatever a test does, it meets neither the developer's credentials nor Scaleway's API."""
    for name in [name for name in os.environ if name.startswith("SCW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SCW_API_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("SCW_CONFIG_PATH", os.devnull)


@pytest.fixture(autouse=True)
def unwrapped_output(monkeypatch):
    """pytest loads readline, which leaves COLUMNS in the environment of its workers."""
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture(scope="session")
def recordings():
    """Real API replies. They are under Scaleway's own licences, so they are kept outside the repository."""
    folder = Path(os.environ.get("SCALEWAY_RECORDINGS", ROOT.parent / "shared/reference/scaleway-data"))
    if not folder.is_dir():
        pytest.skip(f"no recorded API replies in {folder}; set SCALEWAY_RECORDINGS")
    return folder


@pytest.fixture
def cloud():
    from poolctl.sandbox.cloud import Cloud

    return Cloud.open()


@pytest.fixture
def api(cloud, no_real_account, monkeypatch):
    from poolctl.sandbox.cloud import serve

    with serve(cloud) as api:
        for name, value in api.environment.items():
            monkeypatch.setenv(name, value)
        yield api


@pytest.fixture(autouse=True)
def findings_read_at_a_glance(monkeypatch):
    """Every finding that any test brings about has a fix, and a summary that only a very long name cuts short."""
    from policies.findings import MAX_SUMMARY, Finding

    tidy, misshapen = Finding.__post_init__, set()

    def watch(finding):
        summary = finding.summary
        tidy(finding)
        is_wordy = len(summary) > MAX_SUMMARY and max(map(len, summary.split())) <= 40
        if is_wordy or not finding.fixes:
            misshapen.add(summary)

    monkeypatch.setattr(Finding, "__post_init__", watch)
    yield
    assert not misshapen
