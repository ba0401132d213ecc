"""`metrics` against the sandbox's API alone. tests/e2e/test_monitoring.py adds Kubernetes and Prometheus."""

import socket
import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest
import yaml

from poolctl.metrics import exporter, series
from poolctl.sandbox.cloud import Cloud
from poolctl.sandbox.cloud.wire import Reply
from poolctl.target import Target
from tests.e2e.kube import until
from tests.poolctl.operating import COMPILE, H100, JAMMED, L40S, ROOT, poolctl, write_stack
from tests.poolctl.scraping import Series, scrape, serving
from tests.test_docs import anchors

UP, COST = "kapsule_pools_up", "kapsule_pool_cost_euros_per_hour"
MANUAL = ROOT / "docs/monitoring.md"


@pytest.fixture
def cloud():
    return Cloud.open(scenario="quota-jam")


def served(pause):
    setup = f"from poolctl import main; from poolctl.metrics import exporter as it; it.PAUSE_SECONDS = {pause}"

    def start(*words, **options):
        return subprocess.Popen(words, cwd=ROOT, text=True, **options)

    return serving(start, sys.executable, "-c", f"{setup}; it.SCRAPE_SECONDS = 1; main.main()")


def test_the_pools_series_agree_with_the_other_commands(api, cloud):
    cloud.scale(COMPILE, 2)
    result = poolctl("metrics")
    found = Series(result.out)
    assert (result.code, found.value(UP), found.value("kapsule_pools_kubernetes_up")) == (0, 1, 0)
    assert "Pods were not read" in result.err
    usable = found.by("kapsule_pool_usable", "pool")
    assert [name for name, value in usable.items() if not value] == [H100, JAMMED]
    assert usable[poolctl("gpus", "--best").out.strip()]
    assert found.by("kapsule_pool_obstacle", "reason", pool=H100) == {"out-of-stock": 1}
    assert [name for name, value in found.by("kapsule_pool_stuck", "pool").items() if value] == [JAMMED]
    assert found.by("kapsule_pool_nodes", "state", pool=JAMMED) == {"ready": 0, "creating": 0, "creation_error": 1}
    assert [found.value("kapsule_pool_quota_left", pool=each) for each in (COMPILE, JAMMED)] == [2, 0]
    assert [found.value("kapsule_pool_spare_nodes", pool=each) for each in (COMPILE, "platform")] == [2, 0]
    assert [word for word, value in found.by("kapsule_pool_stock", "state", pool=L40S).items() if value] == ["scarce"]
    assert found.value(COST, pool=COMPILE) == 2 * cloud.catalog["POP2-HC-32C-64G"]["hourly_price"]
    assert found.value(COST, pool=JAMMED) == 0
    idle_month = poolctl("cost", "--format", "json").json["idleMonthly"]
    assert found.value(COST, pool="platform") * 730 == pytest.approx(idle_month, abs=0.01)
    assert found.value("kapsule_pools_budget_euros_per_month") == 7500
    assert not api.writes


def test_an_unlimited_quota_is_infinite_and_an_unlisted_one_is_absent(api, cloud, tmp_path):
    cloud.quota["DEV1-L"] = "unlimited"
    del cloud.quota["L40S-1-48G"]
    found = Series(poolctl("metrics", cwd=tmp_path).out)
    left = found.by("kapsule_pool_quota_left", "pool")
    assert (left["platform"], L40S in left) == (float("inf"), False)
    assert found.value("kapsule_pools_budget_euros_per_month") is None


@pytest.mark.parametrize("failing", ["/clusters", "/nodes", "/availability", "/quota"])
def test_one_failed_read_leaves_no_pools_series(api, failing):
    api.intercept = lambda request: Reply(403, {}) if failing in request.path else None
    result = poolctl("metrics")
    assert (result.code, Series(result.out).value(UP), "kapsule_pool_" in result.out) == (2, 0, False)
    assert "answered 403" in result.err


def test_scrapes_cost_no_request_and_sigterm_ends_the_server(api):
    with served(pause=3600) as (process, url):
        assert "Kubernetes API" in process.stderr.readline()  # The first reading has ended.
        before = len(api.requests)
        assert [scrape(url).value(UP) for _ in range(20)] == [1] * 20
        assert len(api.requests) == before
    assert process.returncode == 0


def test_the_server_says_0_while_the_api_fails_or_hangs_and_then_recovers(api):
    def shows(up):
        found = scrape(url)
        assert ("kapsule_pool_usable" in found.text) == found.value(UP)
        return found.value(UP) == up

    released = threading.Event()
    with served(pause=0.2) as (_, url):
        for fault in (lambda _: Reply(401, {}), lambda _: released.wait() and None):
            until(lambda: shows(1))
            api.intercept = fault
            until(lambda: shows(0))
            api.intercept = None
        released.set()
        until(lambda: shows(1))


SIGNAL_IN_A_FINALIZER = """
import gc, signal
from poolctl import main

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.{name})

gc.collect = Garbage
main.main()
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_that_comes_during_garbage_collection_stops_the_server(api, name):
    program = [sys.executable, "-c", SIGNAL_IN_A_FINALIZER.format(name=name)]
    result = subprocess.run([*program, "metrics", "--listen", ":0"], cwd=ROOT, capture_output=True, timeout=60)
    assert (result.returncode, b"Traceback" in result.stderr) == (0, False)


def test_an_error_that_is_not_ours_gives_0_and_is_not_quoted(api, monkeypatch, capsys):
    monkeypatch.setattr(exporter, "pool_samples", Mock(side_effect=ValueError("hunter2")))
    monkeypatch.setattr(exporter, "time", Mock(sleep=Mock(side_effect=[None, KeyboardInterrupt])))
    server = exporter.Exporter(Target(None), None, None)
    with pytest.raises(KeyboardInterrupt):
        server.keep_reading()
    assert capsys.readouterr().err == "warning: ValueError\n" * 2
    assert [sample.value for metric in server.collect() for sample in metric.samples] == [0, 0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *((["--listen", each], "must be a port") for each in ("", "localhost", "70000", "http://localhost:9464")),
        (["--budget", "nan"], "must be an amount"),
        (["--alerts", "--listen", "9464"], "Give only one"),
        (["--manifest", "an image"], "must name an image"),
        (["--manifest", "image", "--cluster", "other"], "from the stack file"),
        (["--kubeconfig", "absent"], "cannot be read"),
    ],
)
def test_bad_input(api, arguments, words):
    result = poolctl("metrics", *arguments)
    assert (result.code, words in result.err) == (2, True), result.err


def test_a_port_that_is_taken(api):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = poolctl("metrics", "--listen", taken.getsockname()[1])
    assert (result.code, "Cannot listen on 127.0.0.1:" in result.err) == (2, True)


def test_the_manifest_follows_the_stack_file(tmp_path):
    write_stack(tmp_path, {"a-base": {"kind": "platform", "minSize": 2, "maxSize": 2}}, cluster={"name": "x $y: z"})
    printed = poolctl("metrics", "--manifest", "example.com/poolctl:1", "--budget", "900", cwd=tmp_path).out
    (pod,) = [each["spec"]["template"]["spec"] for each in yaml.safe_load_all(printed) if each["kind"] == "Deployment"]
    assert pod["containers"][0]["args"] == ["--cluster=x $y: z", "--budget=900.0"]
    assert pod["nodeSelector"] == {"k8s.scaleway.com/pool-name": "platform"}


def test_the_manual_has_every_series_and_a_section_for_every_alert():
    assert [name for name in series.HELP if f"`{name}`" not in MANUAL.read_text()] == []
    (group,) = yaml.safe_load(poolctl("metrics", "--alerts").out)["groups"]
    for rule in group["rules"]:
        assert rule["annotations"]["runbook_url"] == f"docs/monitoring.md#{rule['alert'].lower()}"
        assert rule["alert"].lower() in anchors(MANUAL)
