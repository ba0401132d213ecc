"""`poolctl check` from a snapshot, against Checkov on the same pools in HCL."""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import ROOT, Result, process
from bench.round_trips import padded_cloud
from poolctl.sandbox.cloud import serve
from pools.spec.stack_file import StackFile

CHECKOV = os.environ.get("CHECKOV", ROOT / ".venv-checkov/bin/checkov")
POOLCTL = Path(sys.executable).with_name("poolctl")
STACK = ROOT / "Pulumi.production.yaml"
RUNS = 7
CLUSTER = """
resource "scaleway_k8s_cluster" "ci" {
  name                        = "ci"
  version                     = "1.36"
  cni                         = "cilium"
  delete_additional_resources = false
}
"""
POOL = """
resource "scaleway_k8s_pool" "{name}" {{
  cluster_id  = scaleway_k8s_cluster.ci.id
  name        = "{name}"
  node_type   = "{pool.type}"
  zone        = "fr-par-2"
  autoscaling = true
  size        = {pool.min_size}
  min_size    = {pool.min_size}
  max_size    = {pool.max_size}
}}
"""


def results(scratch: Path) -> Iterator[Result]:
    pools = StackFile(STACK).spec.pools
    (hcl := scratch / "hcl").mkdir()
    (hcl / "main.tf").write_text(
        CLUSTER + "".join(POOL.format(name=name, pool=pool) for name, pool in pools.items())
    )
    cloud = padded_cloud()
    cloud.pools.pop(cloud.pool("ci-training-h100-sxm")["id"])
    with serve(cloud) as api, (snapshot := scratch / "account.json").open("w") as file:
        environment = (
            os.environ | api.environment | {"SCW_CONFIG_PATH": os.devnull, "SCW_PROFILE": ""}
        )
        subprocess.run(
            [POOLCTL, "account", "--config", STACK], env=environment, stdout=file, check=True
        )
    commands = (
        [POOLCTL, "check", "--config", STACK, "--account", snapshot],
        [
            CHECKOV,
            "--directory",
            hcl,
            "--framework",
            "terraform",
            "--skip-download",
            "--quiet",
            "--compact",
        ],
    )
    os.environ["CKV_SKIP_PACKAGE_UPDATE_CHECK"] = "true"
    rounds = [[*process(*commands[0]), *process(*commands[1])] for _ in range(RUNS + 1)]
    ours, our_peak, theirs, their_peak = map(statistics.median, zip(*rounds[1:], strict=True))
    measured = f"{theirs / ours:.1f} times faster ({ours:.2f} s against {theirs:.2f} s)"
    yield Result("check, against Checkov", measured, "10 times", theirs / ours >= 10)
    yield Result(
        "check's memory",
        f"{our_peak:.0f} MiB (Checkov: {their_peak:.0f} MiB)",
        "under 60",
        our_peak < 60,
    )
