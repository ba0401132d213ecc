"""Runs a Pulumi program in process, under mocks, and returns the Scaleway resources that it declares."""

import asyncio
from types import SimpleNamespace

import pulumi
from pulumi.runtime import mocks, rpc


class Provider(pulumi.runtime.Mocks):
    def new_resource(self, args):
        if args.typ == "pulumi:pulumi:StackReference":
            return args.name, {"outputs": {"clusterId": "fr-par/00000000-0000-4000-8000-000000000000"}}
        return f"{args.name}-id", args.inputs

    def call(self, args):
        return {}


class Monitor(mocks.MockMonitor):
    """The mocks see no resource options, so this keeps each request. Resources are `Kind:name`."""

    def __init__(self):
        super().__init__(Provider())
        self.seen = {}

    def RegisterResource(self, request):
        response = super().RegisterResource(request)
        if request.type.startswith("scaleway:"):
            self.seen[short(response.urn)] = SimpleNamespace(
                type=request.type,
                name=request.name,
                inputs=rpc.deserialize_properties(request.object),
                protect=request.protect,
                waits_for=set(map(short, request.dependencies)),
                links={key: [*map(short, links.urns)] for key, links in request.propertyDependencies.items()},
            )
        elif request.protect:
            self.seen["a protected component"] = request.name
        return response


def short(urn):
    *_, type, name = urn.split("::")
    return f"{type.rpartition(':')[2]}:{name}"


def run(program):
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    pulumi.runtime.settings.set_root_resource(None)
    monitor = Monitor()
    pulumi.runtime.set_mocks(monitor.mocks, monitor=monitor, preview=False)
    try:
        pulumi.runtime.test(program)()
    finally:
        loop.close()
    return monitor.seen
