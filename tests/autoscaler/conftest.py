"""A stack in a sandbox under the real cluster-autoscaler, with timers of seconds."""

import json
import re
import subprocess
from itertools import product

import pytest
from lightkube.resources.batch_v1 import CronJob, Job
from lightkube.resources.core_v1 import Pod

from capacity.scheduling import POOL_LABEL
from poolctl.sandbox.cloud import Cloud
from poolctl.sandbox.cloud.wire import where
from tests.e2e.conftest import open_sandbox  # noqa: F401
from tests.e2e.kube import Kube, pod, until, wrapped
from tests.stacks import H100, L40S, edited, production

DRA = "dra"
STACK = production(
    cluster={"autoscaler": {"scaleDownUnneededTime": "5s", "scaleDownDelayAfterAdd": "0s"}},
    pools={DRA: {"kind": "gpu", "type": "L4-1-24G", "gpuAccess": "dra", "minSize": 1, "maxSize": 1}},
    groups={"training": [H100, L40S]},
    guardrails={"budget": {"idleMonthly": 2000, "peakMonthly": 20000}},
)
TIMERS = {
    "scan-interval": "1s",
    "initial-node-group-backoff-duration": "10m",
    "node-delete-delay-after-taint": "1s",
    "unremovable-node-recheck-timeout": "1s",
    "kube-client-qps": "100",
}
PATIENCE = 120  # seconds; a step takes a few on an idle machine


class Rig:
    def __init__(self, box):
        self.box, self.cloud, self.kube = box, box.cloud, Kube(box)
        with box.start("pulumi", "stack", "output", "--json", stdout=subprocess.PIPE) as outputs:
            self.outputs = json.load(outputs.stdout)
        (self.cluster,) = self.cloud.clusters.values()
        self._settings = dict(self.cluster["autoscaler_config"])
        self._pools = {pool["name"]: dict(pool) for pool in self.cloud.pools.values()}

    def reset(self):
        """The stack as `up` left it, with every type in stock, and an autoscaler that remembers nothing."""
        client = self.kube.manifests.client

        def is_empty():
            for kind, namespace in product((CronJob, Job, Pod), ("default", "kube-system")):
                client.deletecollection(kind, namespace=namespace, grace_period=0)
            return not list(client.list(Pod, namespace="*"))

        until(is_empty)
        with self.cloud.writing():
            self.box.autoscaler.restart()
            # Before 1.35 it ignores claims by default, and so wakes a pool for one by accident.
            self.box.autoscaler.flags = TIMERS | {"enable-dynamic-resource-allocation": "true"}
            self.cluster["autoscaler_config"] = dict(self._settings)
            self.cloud.stock, self.cloud.quota = {}, Cloud.open().quota
            for name, fields in self._pools.items():
                self.cloud.pool(name).update(fields)
                self.cloud.settle(self.cloud.pool(name))
            self.cloud.finish_booting()
            self.box.api.requests.clear()

    def edit_pool(self, name, **fields):
        """As someone would by hand, past the program's rules."""
        with self.cloud.writing():
            self.cloud.pool(name).update(fields)
            self.cloud.settle(self.cloud.pool(name))

    @property
    def deletes_failed_nodes(self):
        """Whether this release removes a node in `creation_error`. Older ones wait for it."""
        found = self.until(lambda: re.search(r"Cluster Autoscaler v?1\.(\d+)\.(\d+)", self.log))
        minor, patch = map(int, found.groups())
        return patch >= {34: 5, 35: 2, 36: 1}.get(minor, 0)

    @property
    def status(self):
        return self.kube.get("/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status")["data"]["status"]

    @property
    def log(self):
        return self.box.autoscaler.log.read_text()

    def until(self, answer, seconds=PATIENCE):
        return until(answer, seconds)

    def let_it_think(self, loops=10):
        """Wait for the autoscaler's loops and not for the clock. Each loop lists the pools once."""

        def count():
            return sum(bool(re.search("/autoscaler/.*/pools$", request.path)) for request in self.box.api.requests)

        target = count() + loops
        self.until(lambda: count() >= target)

    def resized(self):
        """The pools that the autoscaler has resized, in order."""
        asked = [request.path for request in self.box.api.writes if "/autoscaler/pools/" in request.path]
        return [self.cloud.pools[path.rpartition("/")[2]]["name"] for path in asked]

    def size(self, pool):
        return self.cloud.pool(pool)["size"]

    def nodes(self, pool):
        with self.cloud.lock:
            return where(self.cloud.nodes.values(), pool_id=self.cloud.pool(pool)["id"])

    def statuses(self, pool):
        return [node["status"] for node in self.nodes(pool)]

    def job(self, name, target=None, *, seconds=None, metadata=None, **options):
        """A Job that has the selector and tolerations which the stack exports for a pool or a group."""
        exported = (self.outputs["pools"] | self.outputs["groups"]).get(target, {})
        placing = {key: exported[key] for key in ("nodeSelector", "tolerations") if key in exported}
        template = pod(name=name, **placing | options)
        template["spec"]["containers"][0]["command"] = ["sleep", str(seconds or "infinity")]
        return edited(wrapped("Job", template), {"spec": {"template": {"metadata": metadata or {}}}})

    def submit(self, *arguments, **options):
        self.kube.apply(self.job(*arguments, **options))

    def pods(self, job):
        return self.kube.get(f"/api/v1/namespaces/default/pods?labelSelector=job-name={job}")["items"]

    def has_started(self, job):
        return [each for each in self.pods(job) if each["status"]["phase"] in ("Running", "Succeeded")]

    def is_given_up(self, job):
        """Whether the autoscaler has looked at the Job's pod, and found no pool to wake."""
        events = self.kube.get("/api/v1/namespaces/default/events?fieldSelector=reason=NotTriggerScaleUp")["items"]
        uids = {each["metadata"]["uid"] for each in self.pods(job)}
        return any(each["involvedObject"]["uid"] in uids for each in events)

    def runs_on(self, job):
        """Wait for the Job to start, and name its pool."""
        (started,) = self.until(lambda: self.has_started(job))
        return self.kube.get(f"/api/v1/nodes/{started['spec']['nodeName']}")["metadata"]["labels"][POOL_LABEL]

    def cancel(self, job):
        self.kube.manifests.client.delete(Job, job)
        self.until(lambda: not self.pods(job))

    def poolctl(self, *arguments):
        """The exit code and the JSON."""
        with self.box.start("poolctl", *arguments, "--format=json", stdout=subprocess.PIPE) as process:
            answer = json.load(process.stdout)
        return process.returncode, answer


@pytest.fixture(scope="session")
def stack(open_sandbox):  # noqa: F811
    with open_sandbox(autoscaler=True) as box:
        box.autoscaler.boot_seconds = 2
        box.write_stack(STACK)
        assert (result := box.pulumi("up", "--skip-preview", packs=False)).returncode == 0, result.output
        yield Rig(box)


@pytest.fixture
def rig(stack):
    stack.reset()
    return stack
