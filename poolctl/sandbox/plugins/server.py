"""Pulumi's ResourceProvider protocol, in front of a fake provider."""

# mypy: disable-error-code="import-untyped"

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.rpc.status_pb2 import Status
from pulumi.runtime.proto import plugin_pb2
from pulumi.runtime.proto import provider_pb2 as rpc

from poolctl.sandbox.kube import KUBE_ERRORS
from poolctl.sandbox.plugins.provider import (
    SECRET,
    FakeProvider,
    Properties,
    Refused,
    ResourceRequest,
    Unhealthy,
)
from poolctl.sandbox.rest import ApiError


def serve(provider: Callable[[Properties], FakeProvider], version: str) -> None:
    service = _Service(provider, version)
    described = rpc.DESCRIPTOR.services_by_name["ResourceProvider"]
    handlers = {
        method.name: grpc.unary_unary_rpc_method_handler(
            partial(_answer, getattr(service, method.name)),
            getattr(rpc, method.input_type.name, Empty).FromString,
            lambda reply: reply.SerializeToString(),
        )
        for method in described.methods
        if hasattr(service, method.name)
    }
    server = grpc.server(
        ThreadPoolExecutor(16),
        [grpc.method_handlers_generic_handler(described.full_name, handlers)],
    )
    port = server.add_insecure_port("127.0.0.1:0")
    engine = os.getppid()
    server.start()
    print(port, flush=True)
    try:
        while os.getppid() == engine:  # an engine that was killed cannot stop its plugins
            time.sleep(0.5)
    finally:
        os._exit(0)


class _Service:
    """Secret inputs arrive in clear, and the engine marks the outputs of the same name as secret again."""

    def __init__(self, provider: Callable[[Properties], FakeProvider], version: str) -> None:
        self._configure, self._version = provider, version

    def GetPluginInfo(self, request: Any) -> Any:
        return plugin_pb2.PluginInfo(version=self._version)

    def Configure(self, request: Any) -> Any:
        self._provider = self._configure(_plain(request.args))
        return rpc.ConfigureResponse(supportsPreview=True)

    def Check(self, request: Any) -> Any:
        resource = _resource(request, inputs="news", old_inputs="olds")
        return rpc.CheckResponse(inputs=self._provider.check(resource))

    def Diff(self, request: Any) -> Any:
        found = self._provider.diff(
            _resource(request, inputs="news", old_inputs="old_inputs", state="olds")
        )
        kinds = dict.fromkeys(found.changed, rpc.PropertyDiff.UPDATE)
        kinds |= dict.fromkeys(found.replacing, rpc.PropertyDiff.UPDATE_REPLACE)
        return rpc.DiffResponse(
            changes=rpc.DiffResponse.DIFF_SOME if found.changed else rpc.DiffResponse.DIFF_NONE,
            hasDetailedDiff=True,
            detailedDiff={key: rpc.PropertyDiff(kind=kind) for key, kind in kinds.items()},
            diffs=found.changed,
            replaces=found.replacing,
            deleteBeforeReplace=found.delete_first,
        )

    def Create(self, request: Any) -> Any:
        resource = _resource(request, inputs="properties")
        provider = self._provider
        id, outputs = (
            ("", provider.preview(resource)) if request.preview else provider.create(resource)
        )
        return rpc.CreateResponse(id=id, properties=outputs)

    def Update(self, request: Any) -> Any:
        resource = _resource(request, inputs="news", old_inputs="old_inputs", state="olds")
        outputs = (
            self._provider.preview(resource) if request.preview else self._provider.update(resource)
        )
        return rpc.UpdateResponse(properties=outputs)

    def Read(self, request: Any) -> Any:
        live = self._provider.read(_resource(request, inputs="inputs", state="properties"))
        if not live:
            return rpc.ReadResponse()
        return rpc.ReadResponse(id=request.id, inputs=live[0], properties=live[1])

    def Delete(self, request: Any) -> Any:
        self._provider.delete(_resource(request, state="properties"))
        return Empty()


def _answer(method: Callable[[Any], Any], request: Any, context: Any) -> Any:
    try:
        return method(request)
    except (Refused, ApiError, *KUBE_ERRORS) as error:
        if isinstance(error, Unhealthy):
            status = Status(code=grpc.StatusCode.UNKNOWN.value[0], message=str(error))
            failure = rpc.ErrorResourceInitFailed(
                id=error.id, properties=error.outputs, reasons=[str(error)]
            )
            status.details.add().Pack(failure)
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(grpc.StatusCode.UNKNOWN, str(error))


def _resource(request: Any, **fields: str) -> ResourceRequest:
    *_, types, name = request.urn.split("::", 3)
    return ResourceRequest(
        token=types.rpartition("$")[2],
        name=name,
        id=getattr(request, "id", ""),
        ignored=tuple(getattr(request, "ignoreChanges", ())),
        **{ours: _plain(getattr(request, theirs)) for ours, theirs in fields.items()},
    )


def _plain(struct: Any) -> Any:
    def convert(value: Any) -> Any:
        if isinstance(value, dict) and SECRET.items() <= value.items():
            return convert(value["value"])
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return [convert(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return convert(MessageToDict(struct))
