"""The fake provider for pulumiverse-scaleway: defaults, differences and state.

`scaleway_calls` does the rest.
"""

import os
import time
from pathlib import Path
from typing import Any

from poolctl.sandbox.plugins.provider import (
    PUT_OFF_FILE,
    SECRET,
    UNKNOWN,
    InputChanges,
    Properties,
    Refused,
    ResourceRequest,
    Unhealthy,
)
from poolctl.sandbox.plugins.scaleway_calls import ResourceCalls, calls_for
from poolctl.sandbox.plugins.scaleway_kinds import CLUSTER, KINDS, ResourceKind
from poolctl.sandbox.rest import RestClient


class FakeScaleway:
    def __init__(self, config: Properties) -> None:
        self._api = RestClient(
            os.environ["SCW_API_URL"], {"X-Auth-Token": os.environ["SCW_SECRET_KEY"]}
        )
        # As in the real provider, the environment beats the configuration.
        zone = os.environ.get("SCW_DEFAULT_ZONE") or config.get("zone", "fr-par-1")
        configured = config.get("region", zone.rpartition("-")[0])
        region = os.environ.get("SCW_DEFAULT_REGION") or configured
        self._fallbacks = {
            "zone": zone,
            "region": region,
            "projectId": os.environ["SCW_DEFAULT_PROJECT_ID"],
        }
        self._imported: set[str] = set()

    def check(self, resource: ResourceRequest) -> Properties:
        kind, inputs = _kind(resource), _with_defaults(resource, falsy=False)
        if missing := [key for key in kind.required.split() if key not in inputs]:
            raise Refused(f"missing required property {', '.join(missing)}")
        if "name" in kind.inputs and "name" not in inputs:
            inputs |= {
                "name": resource.old_inputs.get("name") or resource.generated_name(),
                "__defaults": ["name"],
            }
        if kind is CLUSTER:
            _check_version(inputs["version"], inputs.get("autoUpgrade", {}))
        return inputs

    def diff(self, resource: ResourceRequest) -> InputChanges:
        kind, inputs = _kind(resource), resource.inputs
        changed = _changed(resource)
        if changed and resource.id in self._imported and PUT_OFF_FILE in os.environ:
            Path(os.environ[PUT_OFF_FILE]).write_text(resource.id)
            changed = []
        replacing = [key for key in changed if key in kind.replacing.split()]
        if kind is CLUSTER and "type" in changed:
            offers = self._api.call("GET", f"{self._calls(resource).path}/available-types")[
                "cluster_types"
            ]
            replacing += [] if inputs["type"] in [offer["name"] for offer in offers] else ["type"]
        named = "name" in inputs and "name" not in inputs.get("__defaults", [])
        return InputChanges(changed, replacing, delete_first=named and bool(replacing))

    def preview(self, resource: ResourceRequest) -> Properties:
        kind = _kind(resource)
        unknown = dict.fromkeys(f"{kind.computed} {kind.outputs}".split(), UNKNOWN)
        return _outputs((resource.state or unknown) | resource.inputs)

    def create(self, resource: ResourceRequest) -> tuple[str, Properties]:
        calls = self._calls(resource)
        calls.create(
            {key: value for key, value in self._fallbacks.items() if key in calls.kind.inputs}
            | _with_defaults(resource)
        )
        return calls.id, self._written(calls, resource.inputs)

    def update(self, resource: ResourceRequest) -> Properties:
        calls, changed = self._calls(resource), _changed(resource)
        kept = {key: resource.state[key] for key in resource.ignored if key in resource.state}
        inputs = _with_defaults(resource) | kept
        calls.update(inputs, changed, resource.state)
        return self._written(calls, inputs)

    def read(self, resource: ResourceRequest) -> tuple[Properties, Properties] | None:
        if "/" not in resource.id:
            raise Refused(f"the id {resource.id} lacks its region or zone, as in fr-par/<uuid>")
        if not (live := self._calls(resource).read()):
            return None
        if not resource.state:
            self._imported.add(resource.id)
        inputs = resource.inputs or {
            key: live[key] for key in _kind(resource).inputs if live.get(key)
        }
        drifted = {
            key: live[key]
            for key in inputs
            if key in live and not _same(key, inputs[key], live[key])
        }
        state = resource.state | live | {"id": resource.id}
        unrecorded = inputs.keys() - state.keys() - {"__defaults"}
        return {
            key: value for key, value in (inputs | drifted).items() if key not in unrecorded
        }, _outputs(state)

    def delete(self, resource: ResourceRequest) -> None:
        self._calls(resource).remove(resource.state)

    def _calls(self, resource: ResourceRequest) -> ResourceCalls:
        kind = _kind(resource)
        place = resource.inputs.get(kind.locality) or self._fallbacks[kind.locality]
        return calls_for(kind)(self._api, kind, resource.id or f"{place}/")

    def _written(self, calls: ResourceCalls, inputs: Properties) -> Properties:
        while (
            inputs.get("waitForPoolReady")
            and self._api.call("GET", calls.path)["status"] == "scaling"
        ):
            time.sleep(0.5)  # under --autoscaler, nodes take a while to boot
        outputs = _outputs(inputs | (calls.read() or {}) | {"id": calls.id})
        if inputs.get("waitForPoolReady") and outputs["status"] != "ready":
            raise Unhealthy(
                f"pool {calls.id} has state {outputs['status']}, wants ready", calls.id, outputs
            )
        return outputs


def _kind(resource: ResourceRequest) -> ResourceKind:
    if resource.token not in KINDS:
        raise Refused(f"the sandbox does not simulate {resource.token}")
    return KINDS[resource.token]


def _with_defaults(resource: ResourceRequest, *, falsy: bool = True) -> Properties:
    """The real provider applies all its defaults, but shows policies and the state none that is false or 0."""

    def fill(inputs: Properties, defaults: Properties) -> Properties:
        filled = dict(inputs)
        for key, default in defaults.items():
            if isinstance(inputs.get(key), dict):
                filled[key] = fill(inputs[key], default)
            elif not isinstance(default, dict) and (default or falsy):
                filled.setdefault(key, default)
        return filled

    return fill(resource.inputs, _kind(resource).defaults)


def _check_version(version: str, auto_upgrade: Any) -> None:
    known = UNKNOWN not in f"{version} {auto_upgrade}"
    if known and (version.count(".") == 1) != auto_upgrade.get("enable", False):
        raise Refused("version must be x.y when auto upgrade is enabled, and x.y.z when it is not")


def _changed(resource: ResourceRequest) -> list[str]:
    kind, new = _kind(resource), _with_defaults(resource)
    return [
        key
        for key in sorted({*kind.inputs, *new} - {"__defaults", *resource.ignored})
        if (key in new or key not in kind.computed.split())
        and not _same(key, new.get(key), resource.state.get(key))
    ]


def _same(key: str, declared: Any, live: Any) -> bool:
    if not declared or not live:
        return not declared and not live
    if key == "nodeType":
        return bool(declared.lower().replace("-", "_") == live.lower().replace("-", "_"))
    if key.endswith("Id"):
        return bool(declared.rpartition("/")[2] == live.rpartition("/")[2])
    if isinstance(declared, list) and key in ("taints", "startupTaints", "aclRules", "ipamConfigs"):
        all_found = all(any(_same("", a, b) for b in live) for a in declared)
        return all_found and len(declared) == len(live)
    if isinstance(declared, dict) and key not in ("labels", "kubeletArgs", "userData"):
        return all(_same(name, value, live.get(name)) for name, value in declared.items())
    return bool(declared == live)


def _outputs(properties: Properties) -> Properties:
    secret = (
        {"kubeconfigs": {**SECRET, "value": properties["kubeconfigs"]}}
        if "kubeconfigs" in properties
        else {}
    )
    return {key: value for key, value in properties.items() if key != "__defaults"} | secret
