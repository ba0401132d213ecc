"""A stack's whole life, on the stand-ins and on the real plugins side by side. `make test-real` runs this."""

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from poolctl.sandbox.cloud.state import KINDS
from tests.stacks import edited, production

GENERATED = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z")
SIGN_IN = {"issuerUrl": "https://id.invalid", "clientId": "ci", "groupsClaims": ["teams"], "requiredClaims": ["a=b"]}

# Each edit is laid over the stack so far. None removes a key.
EDITS = {
    "create": {
        "cluster": {"version": "1.35", "publicIpDisabled": True, "allowedIps": ["192.0.2.0/24"], "tags": ["a"]},
        "pools": {
            "dra": {"kind": "gpu", "type": "L4-1-24G", "gpuAccess": "dra", "minSize": 1},
            "fixed": {"kind": "cpu", "type": "PRO2-XS", "autoscaling": False, "size": 1, "allowDisruption": True},
        },
        "workloads": {"train": {"pool": "dra", "gpus": 1, "sharedClaim": "shared", "namespace": "ml"}},
        "guardrails": {"budget": {"idleMonthly": 9000, "peakMonthly": 90000}},
    },
    "change nothing": {},
    "update in place": {
        "cluster": {
            "description": "CI",
            "admission": "deny",
            "draDriver": {"driverRoot": "/"},
            "allowedIps": ["198.51.100.0/24", {"scalewayRanges": True, "description": "runners"}],
            "maintenanceWindow": {"day": "monday", "hour": 0},
            "autoscaler": {"scaleDownUnneededTime": "5m", "scaleDownUtilizationThreshold": 0.25},
            "openIdConnect": SIGN_IN,
            "type": "kapsule-dedicated-4",
            "network": {"name": "renamed", "tags": ["a"], "vpc": {"tags": ["a"]}},
            "gateway": {"type": "VPC-GW-M", "bastion": True, "ipTags": ["a"]},
        },
        "pools": {
            "platform": {"minSize": 2, "labels": {"a": "b"}},
            "fixed": {"size": 2, "tags": ["a"], "kubeletArgs": {"maxPods": "50"}, "upgradePolicy": {"maxSurge": 1}},
            "ci-compile-cpu": {"maxSize": 2, "taints": ["b:NoExecute", "a=1:NoSchedule"]},
            "ci-training-h100": {"type": "h100_1_80g", "startupTaints": ["a=1:NoSchedule"]},
        },
    },
    "unset": {
        "cluster": {"description": None, "tags": None, "gateway": {"bastion": None}, "network": {"tags": None}},
        "pools": {
            "platform": {"labels": None},
            "fixed": {"tags": None, "kubeletArgs": None, "upgradePolicy": None},
            "ci-compile-cpu": {"taints": []},
        },
    },
    "replace and remove": {
        "workloads": {"train": {"sharedClaim": "other"}},
        "pools": {"fixed": {"type": "PRO2-XXS"}, "ci-compile-cpu": {"rootVolumeGb": 50}, "ci-training-h100": None},
    },
    "upgrade the control plane": {"cluster": {"version": "1.36", "upgradePools": False}},
    "upgrade one pool": {"pools": {"fixed": {"version": "1.36.5"}}},
    "upgrade a pool by the way": {"pools": {"ci-compile-cpu": {"maxSize": 3}}},
    "upgrade everything": {
        "cluster": {"version": "1.37.1", "upgradePools": True},
        "pools": {
            "platform": {"allowDisruption": True},
            "dra": {"allowDisruption": True},
            "fixed": {"version": None},
        },
    },
    "lift protection": {"cluster": {"protect": False}},
}


def outcome(box, *arguments):
    """The engine's steps, the writes to the API, and what the cloud then holds."""
    box.api.requests.clear()
    result = box.pulumi(*arguments, "--skip-preview", "--json")
    events = [json.loads(line) for line in result.output.splitlines() if line.startswith("{")]
    steps = [event["resOutputsEvent"]["metadata"] for event in events if "resOutputsEvent" in event]
    notes = [event["diagnosticEvent"] for event in events if "diagnosticEvent" in event]
    assert steps and not result.returncode, [note["message"] for note in notes if note["severity"] == "error"]
    held = [item for kind in KINDS if kind != "node" for item in box.cloud.table(kind).values()]
    return {
        "steps": {(step["op"], step["type"], step["urn"].rpartition("::")[2]) for step in steps},
        "writes": Counter(GENERATED.sub("", f"{write.method} {write.path}") for write in box.api.writes),
        "cloud": Counter(
            GENERATED.sub("", json.dumps(item, sort_keys=True)) for item in [*held, *box.cloud.acls.values()]
        ),
    }


@pytest.fixture
def boxes(open_sandbox):
    with open_sandbox(real_plugins=False, control_plane=True) as stand_in, open_sandbox(real_plugins=True) as real:
        yield stand_in, real


def test_the_stand_ins_do_what_the_real_plugins_do(boxes):
    differences = []

    def compare(moment, *arguments):
        with ThreadPoolExecutor() as threads:
            stand_in, real = threads.map(lambda box: outcome(box, *arguments), boxes)
        for aspect in real:
            differences.extend(f"{moment}, stand-in only: {it}" for it in stand_in[aspect] - real[aspect])
            differences.extend(f"{moment}, real only: {it}" for it in real[aspect] - stand_in[aspect])
        return real

    stack = production()
    for name, edit in EDITS.items():
        stack = edited(stack, edit)
        for box in boxes:
            box.write_stack(stack)
        assert bool(compare(name, "up")["writes"]) == (name not in ("change nothing", "lift protection"))

    for box in boxes:
        box.cloud.scale("ci-compile-cpu", 2)
        box.cloud.pool("ci-compile-cpu-hm")["max_size"] = 5
        assert box.pulumi("refresh", "--skip-preview").returncode == 0
    changes = {step for step in compare("after drift", "up")["steps"] if step[0] != "same"}
    assert changes == {("update", "scaleway:kubernetes/pool:Pool", "ci-compile-cpu-hm")}
    assert not compare("at the end", "destroy")["cloud"]
    assert not differences, "\n".join(differences)
