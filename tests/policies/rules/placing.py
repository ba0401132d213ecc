"""Small manifests, and a fixture that checks them as `check -f` or `guardrails.manifests` would."""

import json

import pytest

from capacity.live import LiveAccount
from capacity.scheduling import POOL_LABEL
from pools.checks.preflight import check_stack_and_pods
from pools.spec import StackSpec
from tests.stacks import TODAY, edited, production

GPU = {"key": "nvidia.com/gpu", "operator": "Exists"}
BURST = {"key": "kapsule-pools/burst", "operator": "Exists"}
ONE_GPU = {"nvidia.com/gpu": 1}


def spec(pool=None, tolerates=None, limits=None, **more):
    selector = {POOL_LABEL: pool} if isinstance(pool, str) else pool
    container = {"name": "main", "resources": {"limits": limits}}
    return {"nodeSelector": selector, "tolerations": [tolerates], "containers": [container], **more}


def thing(kind, name="work", namespace=None, labels=None, version="v1", **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def job(pod, kind="Job", name="work", namespace=None, labels=None, annotations=None, **fields):
    template = {"metadata": {"annotations": annotations}, "spec": pod}
    return thing(kind, name, namespace, labels, spec={"template": template, **fields})


def pytorch(pod, workers):
    replicas = {"Master": {"template": {"spec": pod}}, "Worker": {"replicas": workers, "template": {"spec": pod}}}
    return thing("PyTorchJob", version="kubeflow.org/v1", spec={"pytorchReplicaSpecs": replicas})


@pytest.fixture
def place(api, tmp_path):
    def place(*objects, guarded=False, owned=None, **edits):
        (file := tmp_path / "pods.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        sections = edited(production(**edits), {"guardrails": {"manifests": [file.name]}} if guarded else {})
        stack, paths = StackSpec.from_sections(sections), [] if guarded else [file]
        findings, place.placements, _ = check_stack_and_pods(stack, LiveAccount(), TODAY, owned, tmp_path, paths)
        place.others = [finding for finding in findings if finding.rule != "pod-placement"]
        place.pools = [each.name for each in place.placements[0].fits] if place.placements else None
        found = [finding for finding in findings if finding.rule == "pod-placement"]
        place.findings, place.fixes = found, [fix for finding in found for fix in finding.fixes]
        place.said = " ".join(finding.message for finding in found)
        return [finding.level for finding in found]

    return place
