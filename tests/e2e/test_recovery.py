"""The steps of docs/recovery.md, from an `up` that is killed twice to a `destroy` that leaves nothing."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from functools import reduce

from poolctl.sandbox.cloud import SECRET_KEY, Reply
from poolctl.sandbox.kube import credentials
from tests.stacks import L40S, edited, production


def kill_with_descendants(pid):
    """As when a machine is lost. Pulumi gives each plugin a process group of its own."""
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
        for child in children:
            kill_with_descendants(int(child))
        os.kill(pid, signal.SIGKILL)


class Operator:
    def __init__(self, box):
        self.box, self.log = box, ""
        self.stack = production(
            cluster={"publicIpDisabled": True, "allowedIps": ["203.0.113.0/24"], "inCluster": False}
        )
        box.write_stack(self.stack)

    def edit(self, **edits):
        self.stack = edited(self.stack, edits)
        self.box.write_stack(self.stack)

    def pulumi(self, *arguments, fails=False):
        result = self.box.pulumi(*arguments, packs=False)
        self.log += result.output
        assert bool(result.returncode) == fails, result.output
        return result.output

    def up(self, **expected):
        return self.pulumi("up", "--skip-preview", "--diff", **expected)

    def up_killed_at(self, is_fatal):
        """The cloud carries out the request, and Pulumi never hears of it."""
        command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"]
        with self.box.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:

            def kill(request):
                if request.method == "POST" and is_fatal(request):
                    kill_with_descendants(process.pid)

            self.box.api.intercept = kill
        self.box.api.intercept = None
        assert process.returncode == -signal.SIGKILL

    def recover(self):
        """Returns the keys that the refused `up` asked for."""
        for attributes in self.box.folder.glob("state/.pulumi/stacks/*/*.attrs"):
            if not attributes.stat().st_size:  # killed while it was saving
                attributes.unlink()
        assert "locked" in self.up(fails=True)
        self.pulumi("cancel", "--yes")
        self.pulumi("refresh", "--skip-preview", "--clear-pending-creates")
        writes = len(self.box.api.writes)
        refusal = self.up(fails=True)
        assert len(self.box.api.writes) == writes
        wanted = dict(re.findall(r'set (\S+[iI]mportId): "?([\w/-]+)', refusal))
        for key, id in wanted.items():
            self.edit(**reduce(lambda value, name: {name: value}, reversed(key.split(".")), id))
        return wanted.keys()


def test_a_stack_is_recovered_guarded_and_destroyed(open_sandbox):
    with open_sandbox() as box:
        operator = Operator(box)
        a_killed_up_is_finished_with_nothing_doubled(operator, box.cloud)
        a_failed_quota_look_up_changes_nothing(operator, box.api)
        destroy_is_refused_until_protection_is_lifted(operator, box)

    state = "".join(file.read_text() for file in box.folder.glob("state/.pulumi/**/*.json*"))  # with its history
    assert "pulumi:providers:kubernetes" in state and "kubeconfigs" in state and "[secret]" in operator.log
    for secret in (SECRET_KEY, credentials(box.cloud.kubeconfig)["token"]):
        assert secret not in state
        assert secret not in operator.log


def a_killed_up_is_finished_with_nothing_doubled(operator, cloud):
    operator.up_killed_at(lambda request: request.path.endswith("/private-networks"))
    assert "cluster.network.importId" in operator.recover()

    operator.up_killed_at(lambda request: request.body.get("name") == L40S)
    assert f"pools.{L40S}.importId" in operator.recover()
    operator.up()

    kinds = ("vpc", "private_network", "gateway_ip", "gateway", "gateway_network", "cluster", "pool")
    assert [len(cloud.table(kind)) for kind in kinds] == [1, 1, 1, 1, 1, 1, 5]
    held = {each.get("id", "").rpartition("/")[2] for each in operator.box.state()}
    assert {id for kind in kinds for id in cloud.table(kind)} <= held


def a_failed_quota_look_up_changes_nothing(operator, api):
    writes, before = len(api.writes), operator.box.state()
    api.intercept = lambda request: Reply(503) if "/quota" in request.path else None
    operator.edit(pools={L40S: None, "extra": {"kind": "cpu", "type": "PRO2-XS"}})
    assert "Refused, and nothing was changed" in operator.up(fails=True)
    assert len(api.writes) == writes
    assert {each["urn"] for each in operator.box.state()} == {each["urn"] for each in before}
    api.intercept = None


def destroy_is_refused_until_protection_is_lifted(operator, box):
    writes = len(box.api.writes)
    # A CLI that has resource hooks stops at those first.
    assert re.search("protect|delete hooks", operator.pulumi("destroy", fails=True))
    assert len(box.api.writes) == writes

    operator.edit(cluster={"protect": False, "inCluster": True})  # which hands the kubeconfig to a second provider
    operator.up()
    operator.pulumi("destroy", "--skip-preview")
    assert box.cloud.is_empty()
    assert box.state() == []
