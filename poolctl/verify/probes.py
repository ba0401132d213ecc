"""Creates and removes the objects of probe.yaml."""

import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

import yaml
from lightkube import ApiError
from lightkube.codecs import from_dict
from lightkube.resources.batch_v1 import Job
from lightkube.resources.core_v1 import Pod
from lightkube.resources.resource_v1 import ResourceClaim, ResourceClaimTemplate
from lightkube.resources.scheduling_v1 import PriorityClass
from lightkube.types import CascadeType

from capacity.errors import UserError
from capacity.scheduling import GPU, node_selector, tolerations
from poolctl.templates import filled
from poolctl.why.kube import Access, connect, within
from poolctl.why.view import Object, PoolView, View

LABEL = "kapsule-pools/verify"
WRITE_SECONDS = 30


class Probe:
    def __init__(self, pool: PoolView, view: View, namespace: str, **values: object) -> None:
        self.pool, self.namespace, self.name = pool, namespace, f"verify-{secrets.token_hex(4)}"
        declared = view.stack.enabled_pools.get(pool.name) if view.stack else None
        claims = [{"name": "gpu"}] if pool.next_node.dra_gpus else []
        text = filled(
            "verify/probe.yaml",
            name=self.name,
            namespace=namespace,
            priority=view.priority_cutoff,
            selector=node_selector(pool.name),
            tolerations=tolerations((declared or pool.pool).node_taints),
            gpus={GPU: "1"} if GPU in pool.next_node.capacity and not claims else {},
            claims=claims,
            pod_claims=[each | {"resourceClaimTemplateName": self.name} for each in claims],
            **values,
        )
        self.priority_class, self.job, template = yaml.safe_load_all(text)
        self.templates = [template] if claims else []

    def pod(self, **settings: object) -> Object:
        """As the Job will make it, but for its class, which does not exist yet."""
        pod = self.job["spec"]["template"]
        spec = pod["spec"] | {"priorityClassName": None, **settings}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"], "spec": spec}


class Launcher:
    def __init__(self, access: Access) -> None:
        self._access, self._client = access, within(WRITE_SECONDS, access, lambda: connect(access))

    def launch(self, probes: Sequence[Probe], *, dry_run: bool = False) -> None:
        """A dry run tries the pod too, whose refusal the Job controller would keep to itself."""
        for probe in probes:
            if dry_run:
                self._create(probe.pod(), dry_run)
            self._create(probe.priority_class, dry_run)
            uid = self._create(probe.job, dry_run).metadata.uid
            for template in probe.templates:
                owner = {"apiVersion": "batch/v1", "kind": "Job", "name": probe.name, "uid": uid}
                template["metadata"]["ownerReferences"] = [owner]
                self._create(template, dry_run)
        for probe in () if dry_run else probes:
            # No Job can own a class, so it goes as soon as the pod has copied it.
            if self._wait_for(any, probe, Pod):
                self._delete(PriorityClass, probe.name)

    def remove(self, probes: Sequence[Probe]) -> None:
        for probe in probes:
            self._delete(Job, probe.name, namespace=probe.namespace)
            self._delete(PriorityClass, probe.name)
        for probe in probes:
            claims = (ResourceClaim, ResourceClaimTemplate) if probe.templates else ()
            self._wait_for(lambda found: not found, probe, Pod, *claims)

    def _create(self, object: Object, dry_run: bool) -> Any:
        return self._call(lambda: self._client.create(from_dict(object), dry_run=dry_run))

    def _delete(self, kind: Any, name: str, **place: Any) -> None:
        cascade = CascadeType.BACKGROUND
        self._call(lambda: self._client.delete(kind, name, cascade=cascade, **place), harmless=404)

    def _wait_for(self, is_done: Callable[[list[Any]], bool], probe: Probe, *kinds: Any) -> bool:
        """For a controller, which acts within a second or two. A slower one is left to finish."""
        own: Any = {"namespace": probe.namespace, "labels": {LABEL: probe.name}}
        for _ in range(50):
            if is_done(
                self._call(lambda: [x for kind in kinds for x in self._client.list(kind, **own)])
            ):
                return True
            time.sleep(0.2)
        return False

    def _call(self, request: Callable[[], Any], harmless: int = 0) -> Any:
        def call() -> Any:
            try:
                return request()
            except ApiError as error:
                if error.response.status_code == harmless:
                    return None
                if error.response.status_code not in (400, 403, 404, 422):
                    raise
                fix = "Give another --namespace, --image or --kubeconfig."
                raise UserError(f"Kubernetes refused: {error.status.message}\n{fix}") from None

        return within(WRITE_SECONDS, self._access, call)
