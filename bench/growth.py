"""Ten times the input, against a tenth of it. In process: start-up would hide a quadratic step."""

import gc
import io
import json
import os
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch

from bench.measure import Result, medians, timed
from capacity.live import LiveAccount
from capacity.snapshot import Snapshot, take_snapshot
from policies.adapters.dra import DraAdapter
from policies.pack import Pack
from policies.rules import rules_of
from poolctl.check.result import CheckResult
from poolctl.markup import Screen
from poolctl.sandbox.cloud import Cloud, serve
from pools.checks.preflight import check_stack
from pools.spec.stack_file import StackFile
from tests.policies.packs import UNKNOWN, Declared, run_pack
from tests.stacks import TODAY, bring_up, production

RUNS = 9
KINDS = ("h100", "l40s", "compile-cpu", "high-memory")
Job = Callable[[], object]


def results(scratch: Path) -> Iterator[Result]:
    yield _compare("check at 500 pools, against 50", _check(scratch, 500), _check(scratch, 50))
    yield _compare("the dra pack at 5,000 resources, against 500", _pack(5000), _pack(500))


def _compare(what: str, large: Job, small: Job) -> Result:
    slow, quick = medians(RUNS, partial(_seconds, large), partial(_seconds, small))
    memory = _peak(large) / _peak(small)
    measured = f"{slow / quick:.1f} times the time ({slow:.3f} s), {memory:.1f} times the memory"
    return Result(what, measured, "at most 11", max(slow / quick, memory) <= 11)


def _seconds(job: Job) -> float:
    gc.collect()
    return timed(job)


def _peak(job: Job) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _check(scratch: Path, size: int) -> Job:
    """Half of the pools are live, each has a workload, and all are over quota: every rule has work to do."""
    pools = {f"pool-{number}": {"kind": KINDS[number % len(KINDS)]} for number in range(size - 5)}
    workloads = {name: {"pool": name, "memory": "60G"} for name in pools}
    sections, cloud = production(pools=pools, workloads=workloads), Cloud.open()
    bring_up(cloud, production(pools=dict(list(pools.items())[: size // 2])))
    stack, snapshot = scratch / f"stack-{size}.yaml", scratch / f"account-{size}.json"
    stack.write_text(json.dumps({"config": sections}, indent=1))
    with (
        serve(cloud) as api,
        patch.dict(os.environ, api.environment, SCW_CONFIG_PATH=os.devnull, SCW_PROFILE=""),
    ):
        snapshot.write_text(take_snapshot(LiveAccount(), "fr-par")[0].to_json())

    def job() -> str:
        file, account = StackFile(stack), Snapshot.read(snapshot)
        result = CheckResult(file, check_stack(file.spec, account, TODAY), account.source, False)
        with redirect_stdout(io.StringIO()) as output:
            result.show(Screen())
        return output.getvalue()

    return job


def _pack(size: int) -> Job:
    """Teams of five resources: a launch template, a GPU pool at zero, a claim, and two Deployments that share it."""
    resources = [resource for number in range(size // 5) for resource in _team(f"team-{number}")]

    def job() -> None:
        violations = run_pack(Pack(rules_of("dra"), DraAdapter(), dict, TODAY), resources)
        assert sum(violation.mandatory for violation in violations) >= size // 5

    return job


def _team(name: str) -> Iterator[Declared]:
    yield (
        template := Declared(
            "aws:ec2/launchTemplate:LaunchTemplate", name, {"instanceType": "g6.xlarge"}
        )
    )
    group = {
        "launchTemplate": {"id": UNKNOWN},
        "scalingConfig": {"minSize": 0, "desiredSize": 0, "maxSize": 2},
    }
    labels = {"team": name}
    yield Declared(
        "aws:eks/nodeGroup:NodeGroup",
        name,
        group | {"labels": labels},
        {"launchTemplate": [template]},
    )
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}]
    claim = {
        "metadata": {"name": "gpu", "namespace": name},
        "spec": {"devices": {"requests": requests}},
    }
    yield Declared("kubernetes:resource.k8s.io/v1:ResourceClaim", name, claim)
    pod = {
        "nodeSelector": labels,
        "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
        "containers": [],
    }
    for role in ("train", "serve"):
        inputs = {
            "metadata": {"name": role, "namespace": name},
            "spec": {"replicas": 2, "template": {"spec": pod}},
        }
        yield Declared("kubernetes:apps/v1:Deployment", f"{name}-{role}", inputs)
