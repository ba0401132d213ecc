"""Programs of one's own on the real engine, each tried on the same running cluster."""

import shutil
from copy import deepcopy
from textwrap import dedent

from tests.edits import Work, tables_of

PRELUDE = """
import asyncio
import pulumi
import pulumiverse_scaleway as scaleway
from pulumi import Alias, Output, ResourceOptions as Opts

from pools import *

QUIET = {"scale_down_delay_after_add": "0s", "scale_down_utilization_threshold": 0.01}


def spec(name="ml", **more):
    return ClusterSpec(name=name, zone="fr-par-2", version="1.36", in_cluster=False, autoscaler=QUIET, **more)


class Team(pulumi.ComponentResource):
    def __init__(self, name, opts=None):
        super().__init__("my:own:Team", name, None, opts)
"""


class Trials:
    """`save` keeps the state and the cloud, and `restore` brings both back."""

    def __init__(self, box, folder):
        self.box, self.cloud, self._folder = box, box.cloud, folder

    def save(self):
        shutil.copytree(self.box.folder / "state", self._folder, dirs_exist_ok=True)
        self._tables = deepcopy(tables_of(self.cloud))

    def restore(self):
        shutil.copytree(self._folder, self.box.folder / "state", dirs_exist_ok=True)
        vars(self.cloud).update(deepcopy(self._tables))
        self.box.api.intercept = None
        return self

    def run(self, program, *command):
        """With no pack and no preview, unless `command` is another. The result has what was `lost`."""
        self.box.write_program(PRELUDE + dedent(program))
        self.box.api.requests.clear()
        work = Work(self.cloud)
        result = self.box.pulumi(*(command or ("up", "--skip-preview")), packs=False)
        result.lost = work.lost()
        return result

    def passes(self, program, *command):
        result = self.run(program, *command)
        assert result.returncode == 0, result.output
        return result

    def is_unchanged(self, program):
        output = self.passes(program, "preview", "--expect-no-changes").output
        assert "[disruptive-change]" not in output, output

    def is_refused(self, program, *command, saying=""):
        result = self.run(program, *command)
        assert (result.returncode != 0, result.lost) == (True, set()), result.output
        assert "block [disruptive-change]" in result.output, result.output
        assert saying in result.output, result.output
        assert "Traceback" not in result.output, result.output
        return result
