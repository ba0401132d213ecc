"""`poolctl check -f` from a snapshot, against Checkov on the same workloads, and at ten times as many."""

import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.checkov import CHECKOV, POOLCTL, STACK
from bench.measure import Result, process
from poolctl.sandbox.cloud import Cloud, serve

WORKLOADS = 1000
RUNS = 7
WORKLOAD = """---
apiVersion: {api}
kind: {kind}
metadata:
  name: work-{number}
  namespace: team-{team}
spec:
  template:
    metadata:
      labels: {{app: work-{number}}}
    spec:
      nodeSelector: {{{selector}}}
      tolerations:
        - {{key: {taint}, operator: Exists}}
      containers:
        - name: main
          image: registry.example.com/work:{number}
          command: [run, --shard, "{number}"]
          env:
            - {{name: SHARD, value: "{number}"}}
          resources:
            requests: {{cpu: {cpu}m, memory: {memory}Mi}}
            limits: {{nvidia.com/gpu: {gpus}}}
"""
KINDS = (("batch/v1", "Job"), ("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"))
# A pool's name or none, and the GPUs of one pod.
TARGETS = (("ci-compile-cpu", 0), ("ci-training-l40s", 1), ("", 0), ("", 1))


def workloads(number: int) -> str:
    """No two ask for the same amounts, so none can reuse another's answer."""
    documents = []
    for each in range(number):
        (api, kind), (pool, gpus) = KINDS[each % len(KINDS)], TARGETS[each % len(TARGETS)]
        documents.append(
            WORKLOAD.format(
                api=api,
                kind=kind,
                number=each,
                team=each % 20,
                selector=f"k8s.scaleway.com/pool-name: {pool}" if pool else "",
                taint="nvidia.com/gpu" if gpus else "kapsule-pools/burst",
                cpu=100 + each % 4000,
                memory=256 + each,
                gpus=gpus,
            )
        )
    return "".join(documents)


def results(scratch: Path) -> Iterator[Result]:
    (few := scratch / "few.yaml").write_text(workloads(WORKLOADS))
    (many := scratch / "many.yaml").write_text(workloads(10 * WORKLOADS))
    with serve(Cloud.open()) as api, (snapshot := scratch / "account.json").open("w") as file:
        environment = (
            os.environ | api.environment | {"SCW_CONFIG_PATH": os.devnull, "SCW_PROFILE": ""}
        )
        subprocess.run(
            [POOLCTL, "account", "--config", STACK], env=environment, stdout=file, check=True
        )
    check = [POOLCTL, "check", "--config", STACK, "--account", snapshot, "-f"]
    checkov = [
        CHECKOV,
        "--file",
        few,
        "--framework",
        "kubernetes",
        "--skip-download",
        "--quiet",
        "--compact",
    ]
    os.environ["CKV_SKIP_PACKAGE_UPDATE_CHECK"] = "true"

    rounds = [
        [*process(*check, few), *process(*check, many), *process(*checkov, "--soft-fail")]
        for _ in range(RUNS + 1)
    ]
    ours, peak, tenfold, tenfold_peak, theirs, _ = map(
        statistics.median, zip(*rounds[1:], strict=True)
    )
    measured = f"{theirs / ours:.1f} times faster ({ours:.2f} s against {theirs:.2f} s)"
    yield Result(
        f"check -f on {WORKLOADS:,} workloads, against Checkov",
        measured,
        "15 times",
        theirs / ours >= 15,
    )
    for what, small, large, unit in (
        ("time", ours, tenfold, "s"),
        ("memory", peak, tenfold_peak, "MiB"),
    ):
        measured = f"{large / small:.1f} times ({small:.3g} to {large:.3g} {unit})"
        yield Result(
            f"{what} for ten times the workloads", measured, "at most 11 times", large / small <= 11
        )
