"""The fake provider for pulumi-kubernetes: server-side apply, to the sandbox's control plane and no other."""

import os
import time
from pathlib import Path

from poolctl.sandbox.kube import Manifests, credentials
from poolctl.sandbox.plugins.provider import InputChanges, Properties, Refused, ResourceRequest

RELEASE = "kubernetes:helm.sh/v3:Release"


class FakeKubernetes:
    def __init__(self, config: Properties) -> None:
        own = Path(os.environ["KUBECONFIG"]).read_text()
        # The address comes from the sandbox, because the one in the state is stale once the port
        # has moved.
        self._client = Manifests(own) if own else None
        self._foreign = bool(own) and credentials(own)["token"] not in config.get("kubeconfig", own)

    def check(self, resource: ResourceRequest) -> Properties:
        inputs = resource.inputs
        if resource.token == RELEASE:
            return {"name": resource.old_inputs.get("name") or resource.generated_name(), **inputs}
        name = resource.old_inputs.get("metadata", {}).get("name") or resource.generated_name()
        metadata = inputs.get("metadata", {})
        return {
            **inputs,
            "metadata": {"name": name, **metadata} if isinstance(metadata, dict) else metadata,
        }

    def diff(self, resource: ResourceRequest) -> InputChanges:
        old, new = resource.old_inputs, resource.inputs
        changed = sorted(key for key in old | new if old.get(key) != new.get(key))
        replacing = [key for key in changed if key in _replacing(resource)]
        return InputChanges(changed, replacing, delete_first=_id(old) == _id(new))

    def preview(self, resource: ResourceRequest) -> Properties:
        return resource.inputs

    def create(self, resource: ResourceRequest) -> tuple[str, Properties]:
        return _id(resource.inputs), self.update(resource)

    def update(self, resource: ResourceRequest) -> Properties:
        client = self._client_for(resource)
        return _outputs(client.apply(resource.inputs)) if client else resource.inputs

    def read(self, resource: ResourceRequest) -> tuple[Properties, Properties] | None:
        if not resource.state:
            raise Refused(
                "the sandbox cannot import or look up Kubernetes objects; use --real-plugins"
            )
        if not (client := self._client_for(resource)):
            return resource.inputs, resource.state
        live = client.get(resource.state)
        return (_as_found(resource.inputs, live), _outputs(live)) if live else None

    def delete(self, resource: ResourceRequest) -> None:
        if client := self._client_for(resource):
            deadline = time.monotonic() + 60
            client.delete(resource.state)
            while client.get(resource.state):
                if time.monotonic() > deadline:
                    raise Refused(f"{resource.id} is still being deleted after a minute")
                time.sleep(0.2)

    def _client_for(self, resource: ResourceRequest) -> Manifests | None:
        """None for what is only recorded. A release needs the API server all the same."""
        if self._foreign:
            raise Refused(
                "the provider's kubeconfig is not the sandbox's, "
                "and the sandbox reaches no other cluster"
            )
        if self._client and resource.token == RELEASE:
            self._client.http.get("/version").raise_for_status()
            return None
        return self._client


def _id(inputs: Properties) -> str:
    metadata = inputs.get("metadata", inputs)
    if not isinstance(metadata, dict):
        return str(metadata)
    return "/".join(metadata[key] for key in ("namespace", "name") if key in metadata)


def _replacing(resource: ResourceRequest) -> list[str]:
    moved = (
        ["metadata", "name", "namespace"]
        if _id(resource.old_inputs) != _id(resource.inputs)
        else []
    )
    # The real provider does not know that claims are too.
    immutable = resource.token.endswith((":Job", ":Pod"))
    return [*moved, "spec"] if immutable else moved


def _outputs(live: Properties) -> Properties:
    live["metadata"].pop("managedFields", None)
    return live


def _as_found(declared: Properties, live: Properties) -> Properties:
    """The declared fields with their live values.

    Lists gain defaults on the server, so they are left alone.
    """
    found = dict(declared)
    for key, value in declared.items():
        if isinstance(value, dict) and isinstance(live.get(key), dict):
            found[key] = _as_found(value, live[key])
        elif isinstance(value, str) and key in live:
            found[key] = live[key]
    return found
