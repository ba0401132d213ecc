"""Every `poolctl sandbox` line of the manual runs, in order, in a project from `poolctl init`."""

import os
import subprocess
import sysconfig

from tests.test_docs import examples


def test_the_manuals_sandbox_commands_run(tmp_path):
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    lines = [line for block in examples("sh") for line in block.splitlines() if line.startswith("poolctl sandbox")]
    # The rehearsal from a snapshot needs an account; test_pull_request.py runs it.
    lines = [line for line in dict.fromkeys(lines) if "account.json" not in line]
    assert len(lines) > 10
    for line in ["poolctl init .", *lines]:
        result = subprocess.run(line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == int("exits 1" in line), f"{line}\n{result.stdout}{result.stderr}"
