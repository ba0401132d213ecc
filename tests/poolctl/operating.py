"""Runs `poolctl` in process, and sets the sandbox's cloud up for it."""

import io
import json
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml

from poolctl import main

ROOT = Path(__file__).parents[2]
H100, L40S, JAMMED, COMPILE = "ci-training-h100", "ci-training-l40s", "ci-training-h100-sxm", "ci-compile-cpu"
POOLS = "kapsule-pools:pools"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def poolctl(*arguments, cwd=ROOT, stdin="", terminal=False, entry=main.main):
    """`stdin` is text, or a file."""
    out, err = Terminal() if terminal else io.StringIO(), io.StringIO()
    stdin = io.StringIO(stdin) if isinstance(stdin, str) else stdin
    with (
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        patch.multiple(sys, argv=["poolctl", *map(str, arguments)], stdin=stdin),
        pytest.raises(SystemExit) as exit,
    ):
        entry()
    return Result(exit.value.code, out.getvalue(), err.getvalue())


def production():
    return yaml.safe_load((ROOT / "Pulumi.production.yaml").read_text())["config"]


def write_stack(folder, pools=None, name="production", **sections):
    """The production stack with these pools added or replaced, and these sections updated."""
    config = production()
    for section, changes in (sections | {"pools": pools or {}}).items():
        config.setdefault(f"kapsule-pools:{section}", {}).update(changes)
    path = folder / f"Pulumi.{name}.yaml"
    path.write_text(yaml.safe_dump({"config": config}, sort_keys=False))
    return path


def printed_edit(output):
    """The pools of the YAML block that `doctor` prints."""
    return yaml.safe_load(output[output.index("\nconfig:\n") :].split("\n\n")[0])["config"][POOLS]


def write_snapshot(folder, days_old=0):
    data = poolctl("account").json | {"takenAt": (datetime.now(UTC) - timedelta(days=days_old)).isoformat()}
    (folder / "account.json").write_text(json.dumps(data))
    return folder / "account.json"


def nodes_of(cloud, pool):
    return [node for node in cloud.nodes.values() if node["pool_id"] == cloud.pool(pool)["id"]]


def unjam(cloud):
    for node in nodes_of(cloud, JAMMED):
        del cloud.nodes[node["id"]]
    del cloud.pools[cloud.pool(JAMMED)["id"]]
    return cloud


def add_pool(cloud, name, type, **fields):
    fields = {"autoscaling": True, "min_size": 0} | fields
    return cloud.add_pool(cloud.pool("platform")["cluster_id"], name, type, **fields)


def minutes_ago(minutes):
    return (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()
