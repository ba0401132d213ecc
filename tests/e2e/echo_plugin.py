"""Stands in for any cloud's provider plugin: it hands back its inputs, and in a preview leaves every id unknown."""

import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor


def install(box, versions):
    """`versions` is by plugin name."""
    for name, version in versions.items():
        launcher = box.folder / f"home/plugins/resource-{name}-v{version}/pulumi-resource-{name}"
        launcher.parent.mkdir(parents=True, exist_ok=True)
        launcher.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, '-P', __file__, version])}\n")
        launcher.chmod(0o700)


def serve(version):
    import grpc
    from pulumi.runtime.proto import plugin_pb2, provider_pb2_grpc, resource_pb2, resource_pb2_grpc
    from pulumi.runtime.proto import provider_pb2 as rpc

    class Echo(provider_pb2_grpc.ResourceProviderServicer):
        def GetPluginInfo(self, request, context):
            return plugin_pb2.PluginInfo(version=version)

        def Configure(self, request, context):
            return rpc.ConfigureResponse(supportsPreview=True, acceptSecrets=True, acceptResources=True)

        def Check(self, request, context):
            return rpc.CheckResponse(inputs=request.news)

        def Create(self, request, context):
            return rpc.CreateResponse(id="" if request.preview else "an-id", properties=request.properties)

        def Construct(self, request, context):
            """A component, with its inputs and without the children that its real plugin would add."""
            monitor = resource_pb2_grpc.ResourceMonitorStub(grpc.insecure_channel(request.monitorEndpoint))
            component = resource_pb2.RegisterResourceRequest(
                type=request.type, name=request.name, parent=request.parent, object=request.inputs
            )
            return rpc.ConstructResponse(urn=monitor.RegisterResource(component).urn)

    server = grpc.server(ThreadPoolExecutor(8))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Echo(), server)
    port, engine = server.add_insecure_port("127.0.0.1:0"), os.getppid()
    server.start()
    print(port, flush=True)
    while os.getppid() == engine:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    serve(sys.argv[1])
