"""It needs Pulumi 3.182 or later on PATH, which conda-forge does not have. `make test-real` runs it."""

import re

import pytest

from tests.e2e.test_recheck import assert_stopped, box, running, up, wake  # noqa: F401
from tests.stacks import L40S


def test_a_hook_looks_after_other_deletions_too(box):  # noqa: F811
    assert up(box, **{"own:network": "second"}).returncode == 0
    ids = wake(box, "DELETE", "/private-networks/", **{L40S: 1})
    result = up(box, pools={L40S: None})
    # After any failed deletion, Pulumi may interrupt its own launcher, which prints where it was waiting.
    result.output = re.sub(r"(?s)Traceback(?:(?!Traceback|guard).)*?KeyboardInterrupt", "", result.output)
    assert_stopped(box, result, ids)


@pytest.mark.parametrize("run_program", [[], ["--run-program"]], ids=["plain", "run-program"])
@pytest.mark.parametrize("command", ["--target POOL --target-dependents", "--exclude-protected", "--skip-preview"])
def test_no_destroy_takes_a_busy_pool_of_a_protected_stack(box, command, run_program):  # noqa: F811
    assert up(box).returncode == 0
    box.cloud.scale(L40S, 1)
    result = box.pulumi("destroy", *command.replace("POOL", urn_of(box)).split(), *run_program)
    assert (result.returncode != 0, box.cloud.pool(L40S)["size"]) == (True, 1), result.output
    assert ("block [disruptive-change]" if run_program else "--run-program") in result.output, result.output


def test_replace_is_refused_in_the_preview_while_the_pool_is_busy_and_works_once_it_is_empty(box):  # noqa: F811
    assert up(box).returncode == 0
    box.cloud.scale(L40S, 1)
    id = box.cloud.pool(L40S)["id"]
    result = box.pulumi("up", "--replace", urn_of(box), packs=False)
    assert (f"1 running node of pool {L40S}" in result.output, "400" in result.output) == (True, False), result.output
    box.cloud.scale(L40S, 0)
    assert box.pulumi("up", "--replace", urn_of(box), packs=False).returncode == 0
    assert box.cloud.pool(L40S)["id"] != id


def urn_of(box):  # noqa: F811
    return next(each["urn"] for each in box.state() if each["urn"].endswith(f"pool:Pool::{L40S}"))
