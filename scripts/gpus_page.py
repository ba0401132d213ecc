"""The README's sample of `poolctl gpus`: its real output, less what differs from run to run."""

import os
import re
import subprocess
import sys
from pathlib import Path

from poolctl.sandbox.cloud import Cloud, serve


def sample() -> str:
    with serve(Cloud.open(scenario="quota-jam")) as api:
        environment = os.environ | api.environment | {"SCW_CONFIG_PATH": os.devnull, "SCW_PROFILE": ""}
        command = [Path(sys.executable).with_name("poolctl"), "gpus", "--cluster=ci", "--zone=fr-par-2"]
        output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    steady = re.sub(r"(?<=API at 127\.0\.0\.1).*|(?<=-)[0-9a-f]{6}(?=: )", "…", output)
    return f"```text\n{steady}```"
