"""End-to-end tests run the real Pulumi engine in a sandbox. `open_sandbox` gives them one."""

import json
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from policies.rules import PACKS
from poolctl.sandbox import Sandbox, tools
from tests.stacks import edited

ROOT = Path(__file__).parents[2]
EMPTY_CHART = Path(__file__).with_name("dra-driver-nvidia-gpu")
OWN_KEYS = ("cluster", "pools", "workloads", "guardrails")
REAL_PLUGINS = os.environ.get("KAPSULE_POOLS_REAL_PLUGINS") == "1"
collect_ignore = [] if REAL_PLUGINS else ["test_sandbox_parity.py", "test_delete_hook.py"]


@dataclass
class Result:
    returncode: int
    output: str


class Box(Sandbox):
    @property
    def has_hooks(self):
        return tools.pulumi_version() >= (3, 182)

    def write_stack(self, config):
        config = {f"kapsule-pools:{key}" if key in OWN_KEYS else key: value for key, value in config.items()}
        if self._real_plugins and "'gpuAccess': 'dra'" in repr(config):  # Helm would download NVIDIA's chart
            config = edited({"kapsule-pools:cluster": {"draDriver": {"chart": str(EMPTY_CHART)}}}, config)
        (self.project / f"Pulumi.{self.stack}.yaml").write_text(yaml.safe_dump({"config": config}, sort_keys=False))
        self.reload()

    def write_program(self, source):
        (self.project / "__main__.py").write_text(source)

    def pulumi(self, *arguments, packs=True):
        """`packs` is True, False or a list of names, and counts for preview and up only."""
        verb, *rest = arguments
        if verb in ("preview", "up") and packs:
            rest += self.pack_arguments(PACKS if packs is True else packs)
        if verb in ("up", "destroy", "refresh"):
            rest.append("--yes")
        return self.run("pulumi", "--non-interactive", "--color=never", verb, *rest)

    def run(self, *command, input=""):
        """The output holds both standard output and standard error."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with self.start(*map(str, command), **pipes) as process:
            output, _ = process.communicate(input)
        return Result(process.returncode, output)

    def state(self):
        (file,) = self.folder.glob(f"state/.pulumi/stacks/*/{self.stack}.json")
        return json.loads(file.read_text())["checkpoint"].get("latest", {}).get("resources", [])


@pytest.fixture(scope="session")
def open_sandbox(tmp_path_factory):
    """`with open_sandbox(...) as box:`, in a test or in a fixture of any scope.

    The project is a scratch copy of this repository's, or has `program` as its __main__.py and an empty stack.
    Pass an earlier box's `folder` to carry on from its state. Other options are those of `Sandbox`.
    """

    @contextmanager
    def open_sandbox(*, program=None, folder=None, control_plane=False, real_plugins=REAL_PLUGINS, **options):
        project = tmp_path_factory.mktemp("project")
        for name in ["Pulumi.yaml", *([] if program else ["Pulumi.production.yaml", "__main__.py"])]:
            (project / name).write_bytes((ROOT / name).read_bytes())
        if program:
            (project / "__main__.py").write_text(program)
        # The real Kubernetes plugin cannot just record, so it always needs a control plane.
        options |= {"real_plugins": real_plugins, "control_plane": control_plane or real_plugins}
        with Box(folder or tmp_path_factory.mktemp("sandbox"), project, **options) as box:
            yield box

    return open_sandbox
