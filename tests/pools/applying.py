"""`pulumi up` in process: the real program, under mocks that carry each step out with the sandbox's provider."""

import asyncio
import json
from dataclasses import replace
from threading import Lock
from unittest.mock import patch

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import mocks
from pulumi.runtime.proto import resource_pb2

from poolctl.sandbox.plugins.provider import Refused, ResourceRequest, Unhealthy
from poolctl.sandbox.rest import ApiError
from pools import program
from pools.state.ownership import POOL, Owned


class Echo(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return args.name, args.inputs

    def call(self, args):
        return {}


class Engine(mocks.MockMonitor):
    """Unlike Pulumi, it ignores `protect` and goes on after a step that fails, so it does the most harm it can."""

    def __init__(self, provider, state):
        super().__init__(Echo())
        self.provider, self.state = provider, state  # The state holds a `ResourceRequest` for each URN.
        self.errors, self._declared, self._replaced, self._lock = [], set(), [], Lock()

    def make_urn(self, parent, type_, name):
        types = parent.split("::")[2] + "$" if parent and "pulumi:pulumi:Stack" not in parent else ""
        return f"urn:pulumi:stack::project::{types}{type_}::{name}"

    def Invoke(self, request):
        resources = {urn: {"type": each.token, "outputs": each.state} for urn, each in self.state.items()}
        for urn in self.state:  # Each has a component of its name above it.
            types, _, name = urn.rpartition("::")
            resources[f"{types.rpartition('$')[0]}::{name}"] = {"outputs": {}}
        return resource_pb2.ResourceInvokeResponse(**{"return": {"outputs": resources}})

    def RegisterResource(self, request):
        if not request.type.startswith("scaleway:"):
            return super().RegisterResource(request)
        urn = self.make_urn(request.parent, request.type, request.name)
        with self._lock:
            self._declared.add(urn)
            self._attempt(self._step, urn, request)
        made = self.state.get(urn) or ResourceRequest(request.type, request.name, "fr-par/none")
        outputs = made.state | {"kubeconfigs": [{"configFile": "admin"}]}
        return resource_pb2.RegisterResourceResponse(urn=urn, id=made.id, object=outputs)

    def _step(self, urn, request):
        inputs = json.loads(json.dumps(MessageToDict(request.object)), parse_float=_number)
        new = ResourceRequest(request.type, request.name, inputs=inputs)
        new.inputs = self.provider.check(new)
        if old := self.state.get(urn):
            ignored = tuple(request.ignoreChanges)
            kept = {key: old.inputs[key] for key in ignored if key in old.inputs}
            edited = replace(old, inputs=new.inputs | kept, old_inputs=old.inputs, ignored=ignored)
            difference = self.provider.diff(edited)
            if not difference.replacing:
                outputs = self.provider.update(edited) if difference.changed else old.state
                self.state[urn] = replace(edited, state=outputs)
                return
            if old.token == POOL:
                self.provider.delete(self.state.pop(urn))
            else:
                self._replaced.append(old)
        try:
            new.id, new.state = self.provider.create(new)
        except Unhealthy as error:
            new.id, new.state = error.id, error.outputs
        self.state[urn] = new

    def refresh(self):
        for urn, resource in list(self.state.items()):
            if live := self.provider.read(resource):
                self.state[urn] = replace(resource, inputs=live[0], state=live[1])
            else:
                del self.state[urn]

    def delete_the_rest(self):
        dropped = [self.state.pop(urn) for urn in list(self.state) if urn not in self._declared]
        for resource in reversed([*self._replaced, *dropped]):
            self._attempt(self.provider.delete, resource)

    def _attempt(self, step, *arguments):
        try:
            step(*arguments)
        except (Refused, ApiError) as error:
            self.errors.append(str(error))


def _number(text):
    return int(float(text)) if float(text).is_integer() else float(text)


def up(provider, state, sections, *, refresh=False):
    """Applies the stack whatever the rules say, and returns the provider's errors."""
    engine = Engine(provider, state)
    if refresh:
        engine.refresh()
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    pulumi.runtime.settings.set_root_resource(None)
    pulumi.runtime.set_mocks(engine.mocks, monitor=engine, preview=False)
    pulumi.runtime.set_all_config({f"kapsule-pools:{key}": json.dumps(value) for key, value in sections.items()})
    try:
        with patch("pools.kapsule.examine", return_value=[]):
            pulumi.runtime.test(program.main)()
    finally:
        pulumi.runtime.set_all_config({})
        loop.close()
    engine.delete_the_rest()
    return engine.errors


def owned_by(state):
    outputs = {(each.token, each.name): each.state for each in state.values()}
    return Owned({key: values["id"] for key, values in outputs.items()}, outputs)
