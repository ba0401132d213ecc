"""The Kubernetes objects that try a pool, and their removal.

A probe is a Job, because only a Job's deadline also ends a pod that is still Pending. All else in
the namespace belongs to the Job, and goes with it.
"""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from lightkube import ApiError
from lightkube.codecs import from_dict
from lightkube.resources.batch_v1 import Job
from lightkube.resources.core_v1 import Pod
from lightkube.resources.resource_v1 import ResourceClaim, ResourceClaimTemplate
from lightkube.resources.scheduling_v1 import PriorityClass
from lightkube.types import CascadeType

from capacity import scheduling
from capacity.errors import UserError
from capacity.scaleway.records import Taint
from poolctl.why.kube import Access, connect, within
from poolctl.why.nodes import SAFE_TO_EVICT
from poolctl.why.view import Object, PoolView
from pools.components.in_cluster import dra

LABEL = "kapsule-pools/verify"
WRITE_SECONDS = 30
# What Pod Security's level "restricted" asks for.
RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 65535,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@dataclass(frozen=True)
class Probe:
    pool: PoolView
    taints: Sequence[Taint]
    namespace: str
    image: str
    name: str = field(default_factory=lambda: f"verify-{secrets.token_hex(4)}")

    @property
    def has_claim(self) -> bool:
        return bool(self.pool.next_node.dra_gpus)

    def pod(self, **settings: Any) -> Object:
        resources: Object = {
            "requests": {"cpu": "10m", "memory": "16Mi"},
            "limits": {"cpu": "100m", "memory": "128Mi"},
        }
        if self.has_claim:
            resources["claims"] = [{"name": "gpu"}]
            settings["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": self.name}]
        elif scheduling.GPU in self.pool.next_node.capacity:
            resources["limits"][scheduling.GPU] = "1"
        container = {"image": self.image, "resources": resources, "securityContext": RESTRICTED}
        spec = {
            "nodeSelector": scheduling.node_selector(self.pool.name),
            "tolerations": scheduling.tolerations(self.taints),
            "containers": [{"name": "probe", **container}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
        }
        return self._object("v1", "Pod", spec | settings, annotations={SAFE_TO_EVICT: "true"})

    def job(self, priority_class: str, seconds: int) -> Object:
        pod = self.pod(priorityClassName=priority_class, activeDeadlineSeconds=seconds)
        metadata = {key: pod["metadata"][key] for key in ("labels", "annotations")}
        spec = {
            "activeDeadlineSeconds": seconds,
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 0,
            "template": {"metadata": metadata, "spec": pod["spec"]},
        }
        return self._object("batch/v1", "Job", spec)

    def claim_template(self, job_uid: str = "") -> Object:
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job_uid}
        (stacks_own,) = dra.claims([self.pool.name], [self.namespace], [], {})
        claim = stacks_own["spec"] | {"metadata": {"labels": {LABEL: self.name}}}
        return self._object(
            dra.API_VERSION, "ResourceClaimTemplate", claim, ownerReferences=[owner]
        )

    def _object(self, version: str, kind: str, spec: Object, **metadata: Any) -> Object:
        metadata |= {"name": self.name, "namespace": self.namespace, "labels": {LABEL: self.name}}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


class Launcher:
    """Makes every write of one run."""

    def __init__(self, access: Access) -> None:
        self._access, self._client = access, within(WRITE_SECONDS, access, lambda: connect(access))
        self._priority_class = f"kapsule-pools-verify-{secrets.token_hex(4)}"
        self._launched: list[Probe] = []
        self._has_class = False
        # A write goes on after Ctrl-C, and the removal must not overtake it.
        self._turn = Lock()

    def rehearse(self, probe: Probe) -> None:
        """The Job controller would keep a refusal of its pod to itself."""
        self._write(lambda: self._create(probe.pod(), dry_run=True))

    def launch(self, probes: Sequence[Probe], priority: int, seconds: int) -> None:
        def create() -> None:
            # Kubernetes takes `preemptionPolicy` from a class alone.
            self._has_class = True
            metadata = {"name": self._priority_class, "labels": {LABEL: "true"}}
            kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            self._create(
                kind | {"metadata": metadata, "value": priority, "preemptionPolicy": "Never"}
            )
            for probe in probes:
                self._launched.append(probe)
                job = self._create(probe.job(self._priority_class, seconds))
                if probe.has_claim:
                    self._create(probe.claim_template(job.metadata.uid))
            # No Job can own the class, so it goes as soon as the pods have copied it.
            if _wait_until(lambda: all(self._list(Pod, probe) for probe in probes)):
                self._remove_class()

        self._write(create)

    def remove(self, probe: Probe) -> None:
        self._write(lambda: self._delete(Job, probe.name, namespace=probe.namespace))

    def remove_all(self) -> None:
        def delete() -> None:
            for probe in self._launched:
                self._delete(Job, probe.name, namespace=probe.namespace)
            self._remove_class()
            _wait_until(lambda: not any(self._leftovers()))

        self._write(delete)

    def _leftovers(self) -> Iterator[Any]:
        for probe in self._launched:
            for kind in (Pod, *[ResourceClaim, ResourceClaimTemplate] * probe.has_claim):
                yield from self._list(kind, probe)

    def _remove_class(self) -> None:
        if self._has_class:
            self._delete(PriorityClass, self._priority_class)
            self._has_class = False

    def _write(self, job: Callable[[], object]) -> None:
        def in_turn() -> None:
            with self._turn:
                job()

        within(WRITE_SECONDS, self._access, in_turn)

    def _create(self, object: Object, dry_run: bool = False) -> Any:
        try:
            return self._client.create(from_dict(object), dry_run=dry_run)
        except ApiError as error:
            if error.response.status_code not in (400, 403, 404, 422):
                raise
            raise UserError(
                f"Kubernetes refused a {object['kind']}: {error.status.message}\n"
                "Give another --namespace or --image, or a --kubeconfig whose user may create "
                "Pods, Jobs, ResourceClaimTemplates and PriorityClasses."
            ) from None

    def _delete(self, kind: Any, name: str, **place: Any) -> None:
        try:
            self._client.delete(kind, name, cascade=CascadeType.BACKGROUND, **place)
        except ApiError as error:
            if error.response.status_code != 404:
                raise

    def _list(self, kind: Any, probe: Probe) -> list[Any]:
        return list(self._client.list(kind, namespace=probe.namespace, labels={LABEL: probe.name}))


def _wait_until(is_done: Callable[[], bool]) -> bool:
    """For a controller, which acts within a second or two. A slower one is left to finish."""
    deadline = time.monotonic() + WRITE_SECONDS / 3
    while not (done := is_done()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return done
