"""Runs the pods of the simulated nodes, as far as the API server can tell. No container starts."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from lightkube import ALL_NS
from lightkube.resources.core_v1 import Node, Pod

from capacity.values import dig
from poolctl.sandbox.kube import KUBE_ERRORS, Manifest, Manifests


@contextmanager
def running(kube: Manifests) -> Iterator[None]:
    stopping = threading.Event()

    def run() -> None:
        while not stopping.wait(0.5):
            with suppress(*KUBE_ERRORS):  # A pod went meanwhile, or the cluster did.
                sync_pods(kube)

    (thread := threading.Thread(target=run, daemon=True)).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def sync_pods(kube: Manifests) -> None:
    pods = [
        pod.to_dict()
        for pod in kube.client.list(Pod, namespace=ALL_NS)
        if pod.spec and pod.spec.nodeName
    ]
    nodes = {node.to_dict()["metadata"]["name"] for node in kube.client.list(Node)}
    for pod in pods:
        status = pod["status"]
        if _has_stopped(pod) or pod["spec"]["nodeName"] not in nodes:
            if status["phase"] in ("Pending", "Running"):
                _report(kube, pod, "Failed")  # a Job replaces a pod only once it has ended
            kube.delete(pod, grace_period=0)
        elif status["phase"] == "Pending":
            _report(kube, pod, "Running")
        elif status["phase"] == "Running" and _has_finished(pod):
            _report(kube, pod, "Succeeded")


def _has_stopped(pod: Manifest) -> bool:
    """A running pod that is deleted lasts for its `preStop` sleep, within its grace period."""
    if not (end := pod["metadata"].get("deletionTimestamp")):
        return False
    hooks = (dig(each, "lifecycle", "preStop", "sleep") for each in pod["spec"]["containers"])
    sleep = max(dig(hook, "seconds") or 0 for hook in hooks)
    grace = pod["metadata"].get("deletionGracePeriodSeconds", 0)
    waited = grace - (datetime.fromisoformat(str(end)) - datetime.now(UTC)).total_seconds()
    return bool(pod["status"]["phase"] != "Running" or waited >= min(sleep, grace))


def _has_finished(pod: Manifest) -> bool:
    """A container whose command is `sleep N` ends after N seconds.

    Any other runs until its pod is deleted.
    """
    if pod["spec"]["restartPolicy"] == "Always" or "startTime" not in pod["status"]:
        return False
    age = datetime.now(UTC) - datetime.fromisoformat(str(pod["status"]["startTime"]))
    for container in pod["spec"]["containers"]:
        program, _, seconds = " ".join(
            container.get("command", []) + container.get("args", [])
        ).partition(" ")
        if program != "sleep" or not seconds.isdecimal() or int(seconds) > age.total_seconds():
            return False
    return True


def _report(kube: Manifests, pod: Manifest, phase: str) -> None:
    now, is_running = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", phase == "Running"
    ended = (
        {"exitCode": 0, "reason": "Completed"}
        if phase == "Succeeded"
        else {"exitCode": 137, "reason": "Error"}
    )
    state = (
        {"running": {"startedAt": now}}
        if is_running
        else {"terminated": ended | {"finishedAt": now}}
    )
    common = {"state": state, "ready": is_running, "restartCount": 0, "imageID": ""}
    status: dict[str, Any] = {
        "phase": phase,
        "conditions": [{"type": "Ready", "status": str(is_running), "lastTransitionTime": now}],
        "containerStatuses": [
            {"name": container["name"], "image": container["image"], **common}
            for container in pod["spec"]["containers"]
        ],
    }
    if is_running:
        status["startTime"] = now
    kube.client.patch(
        Pod.Status,
        pod["metadata"]["name"],
        {"status": status},
        namespace=pod["metadata"]["namespace"],
    )
