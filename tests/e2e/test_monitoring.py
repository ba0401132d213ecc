"""`metrics` with the real API server, and scraped by the real Prometheus."""

import base64
import json
import socket
import subprocess
from contextlib import suppress

import pytest
import yaml
from lightkube.core.resource import api_info

from capacity.scheduling import GPU
from poolctl.sandbox.kube import Manifests, credentials
from poolctl.why.kube import OPTIONAL
from tests.e2e.kube import Kube, namespace, pod, until
from tests.e2e.prometheus import prometheus
from tests.poolctl.operating import COMPILE, H100, JAMMED, L40S, minutes_ago, nodes_of, poolctl
from tests.poolctl.scraping import DIRECT, Series, serving
from tests.test_docs import examples

ANY = {"operator": "Exists"}
HOME = "/namespaces/kapsule-pools-metrics"


@pytest.fixture(scope="module")
def box(open_sandbox):
    with open_sandbox(scenario="quota-jam", control_plane=True, runs_pods=True) as box:
        yield box


@pytest.fixture(autouse=True)
def kube(box, no_real_account, monkeypatch):
    for name, value in box.api.environment.items():
        monkeypatch.setenv(name, value)
    return Kube(box)


def test_waiting_pods_idle_nodes_and_cost_by_namespace(box, kube):
    kube.apply(namespace("ml"), namespace("ci"))
    with box.cloud.writing():
        box.cloud.scale(COMPILE, 1)
        box.cloud.scale(L40S, 1)
        nodes_of(box.cloud, L40S)[0]["created_at"] = minutes_ago(90)
    for space, limits in (("ci", {"cpu": "15750m", "memory": "1Gi"}), ("ml", {"cpu": "1", "memory": "13926Mi"})):
        kube.schedule(pod(COMPILE, ANY, name="secret-build", namespace=space, limits=limits))
    kube.apply(*(pod(H100, ANY, name=f"secret-{n}", namespace="ml", limits={GPU: 1}) for n in range(2)))

    found = Series(poolctl("metrics").out)
    price = found.value("kapsule_pool_cost_euros_per_hour", pool=COMPILE)
    shares = found.by("kapsule_namespace_cost_euros_per_hour", "namespace", pool=COMPILE)
    assert shares == pytest.approx({"ci": price / 2, "ml": price / 4}, rel=1e-3)
    assert found.value("kapsule_pool_unused_cost_euros_per_hour", pool=COMPILE) == pytest.approx(price / 4, rel=1e-3)
    assert found.by("kapsule_pods_waiting", "reason", level="stuck", namespace="ml") == {"out-of-stock": 2}
    assert found.by("kapsule_idle_node_age_seconds", "pool", gpu="true") == pytest.approx({L40S: 5400}, abs=600)
    assert COMPILE not in found.by("kapsule_idle_node_age_seconds", "pool")
    assert "secret" not in found.text

    kube.schedule(pod(L40S, ANY, name="train", namespace="ml", limits={GPU: 1}))
    kube.schedule(pod(COMPILE, ANY, name="wide", namespace="ci", limits={"memory": "39Gi"}))
    found = Series(poolctl("metrics").out)
    assert found.by("kapsule_idle_node_age_seconds", "pool", gpu="true") == {}
    for pool in (L40S, COMPILE):  # The second's pods ask for more than all of it, each by its own measure.
        shares = found.by("kapsule_namespace_cost_euros_per_hour", "namespace", pool=pool)
        assert sum(shares.values()) == pytest.approx(found.value("kapsule_pool_cost_euros_per_hour", pool=pool))
        assert found.value("kapsule_pool_unused_cost_euros_per_hour", pool=pool) == pytest.approx(0)


def test_the_manifest_runs_on_the_platform_pool_and_can_only_read(box, kube, tmp_path):
    objects = {each["kind"]: each for each in yaml.safe_load_all(poolctl("metrics", "--manifest", "image:1").out)}
    kube.apply(*objects.values())
    (running,) = until(
        lambda: [each for each in kube.get(f"/api/v1{HOME}/pods")["items"] if "nodeName" in each["spec"]]
    )
    assert kube.pool_of(running) == "platform"

    # What the kubelet would mount, and the address that the Service would lead to.
    admin = credentials(box.cloud.kubeconfig)
    request = kube.send("POST", f"/api/v1{HOME}/serviceaccounts/{running['spec']['serviceAccountName']}/token", {}, "")
    (tmp_path / "token").write_text(request.json()["status"]["token"])
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(admin["certificate-authority-data"]))
    kubeconfig = objects["ConfigMap"]["data"]["kubeconfig"].replace("https://kubernetes.default.svc", admin["server"])
    kubeconfig = kubeconfig.replace("/var/run/secrets/kubernetes.io/serviceaccount", str(tmp_path))
    (tmp_path / "kubeconfig").write_text(kubeconfig)
    (container,) = running["spec"]["containers"]
    words = [each.replace("/etc/exporter", str(tmp_path)) for each in container["command"][1:] + container["args"]]

    box.api.requests.clear()
    result = poolctl(*(each for each in words if not each.startswith("--listen")), cwd=tmp_path)
    ages = "kapsule_idle_node_age_seconds"
    assert not [each for each in box.api.requests if "kubeconfig" in each.path]
    inside, outside = (
        sorted(str(each) for each in Series(text).samples if each.name != ages)
        for text in (result.out, poolctl("metrics").out)
    )
    assert (result.err, inside) == ("", outside)

    http = Manifests(kubeconfig).http

    def may(verb, resource, group=""):
        review = {"spec": {"resourceAttributes": {"verb": verb, "resource": resource, "group": group}}}
        return http.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", json=review).json()["status"][
            "allowed"
        ]

    assert [each.plural for each in map(api_info, OPTIONAL) if not may("list", each.plural, each.resource.group)] == []
    assert not any(
        may(*each) for each in [("list", "secrets"), ("create", "pods"), ("delete", "pods"), ("patch", "nodes")]
    )
    assert {verb for rule in objects["ClusterRole"]["rules"] for verb in rule["verbs"]} == {"list"}


def test_prometheus_scrapes_the_jam_and_fires_the_stuck_pool_alert(box, tmp_path):
    rules = yaml.safe_load(poolctl("metrics", "--alerts").out)
    rules["groups"][0]["rules"][0]["for"] = "2s"  # test_alerts.py covers the real wait.
    (tmp_path / "kapsule-pools.yaml").write_text(yaml.safe_dump(rules))
    (config,) = map(yaml.safe_load, examples("yaml", "scrape_configs:"))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def firing():
        with suppress(OSError):
            alerts = json.load(DIRECT.open(f"http://{address}/api/v1/alerts"))["data"]["alerts"]
            return [each for each in alerts if each["state"] == "firing"]

    with serving(box.start, "poolctl") as (_, url):
        config["scrape_configs"][0]["static_configs"] = [{"targets": [url.split("/")[2]]}]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        with subprocess.Popen([prometheus(), f"--web.listen-address={address}"], cwd=tmp_path) as server:
            try:
                (alert,) = until(firing)
            finally:
                server.kill()
    assert (alert["labels"]["alertname"], alert["labels"]["pool"]) == ("KapsulePoolStuck", JAMMED)
    assert alert["annotations"]["summary"].startswith(f"Pool {JAMMED} is stuck")
