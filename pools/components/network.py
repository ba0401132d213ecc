"""The cluster's Private Network, its VPC and its gateway."""

import pulumi
from pulumi import ResourceOptions
from pulumiverse_scaleway import network

from pools.components.inputs import as_input
from pools.spec import ClusterSpec
from pools.spec.network import GatewaySpec, NetworkSpec, VpcSpec
from pools.state.ownership import NETWORK_COMPONENT


class Network(pulumi.ComponentResource):
    """A child is None where the stack does not declare it."""

    id: pulumi.Output[str]
    vpc: network.Vpc | None = None
    private_network: network.PrivateNetwork | None = None
    gateway_ip: network.PublicGatewayIp | None = None
    gateway: network.PublicGateway | None = None
    route: network.GatewayNetwork | None  # what a pool without public IPs waits for

    def __init__(
        self, name: str, cluster: ClusterSpec, opts: ResourceOptions | None = None
    ) -> None:
        super().__init__(NETWORK_COMPONENT, name, None, opts)
        self._cluster = cluster
        spec = cluster.network
        self.id = pulumi.Output.from_input(
            as_input(spec.id) or self._private_network(name, spec).id
        )
        self.route = self._gateway(name, gateway) if (gateway := cluster.declared_gateway) else None
        self.register_outputs({"privateNetworkId": self.id})

    def _private_network(self, name: str, spec: NetworkSpec) -> network.PrivateNetwork:
        self.private_network = network.PrivateNetwork(
            name,
            name=spec.name or self._cluster.name,
            region=self._cluster.region,
            vpc_id=as_input(spec.vpc_id) or self._vpc(name, spec.vpc or VpcSpec()).id,
            ipv4_subnet={"subnet": spec.subnet} if spec.subnet else None,
            enable_default_route_propagation=spec.default_route_propagation,
            tags=as_input(spec.tags) or None,
            opts=self._options(spec.import_id),
        )
        return self.private_network

    def _vpc(self, name: str, spec: VpcSpec) -> network.Vpc:
        self.vpc = network.Vpc(
            name,
            name=spec.name or self._cluster.name,
            region=self._cluster.region,
            enable_routing=spec.routing,
            tags=as_input(spec.tags) or None,
            opts=self._options(spec.import_id),
        )
        return self.vpc

    def _gateway(self, name: str, spec: GatewaySpec) -> network.GatewayNetwork:
        zone = spec.zone or self._cluster.zone
        # An address of its own outlives the gateway, so that others' allow-lists stay true.
        self.gateway_ip = network.PublicGatewayIp(
            name,
            zone=zone,
            tags=as_input(spec.ip_tags) or None,
            opts=self._options(spec.ip_import_id),
        )
        self.gateway = network.PublicGateway(
            name,
            name=spec.name or self._cluster.name,
            zone=zone,
            type=spec.type,
            ip_id=self.gateway_ip.id,
            bastion_enabled=spec.bastion,
            bastion_port=spec.bastion_port,
            enable_smtp=spec.smtp,
            tags=as_input(spec.tags) or None,
            opts=self._options(spec.import_id),
        )
        return network.GatewayNetwork(
            name,
            zone=zone,
            gateway_id=self.gateway.id,
            private_network_id=self.id,
            enable_masquerade=True,
            ipam_configs=[{"push_default_route": True}],
            opts=self._options(spec.attachment_import_id),
        )

    def _options(self, import_id: str | None) -> ResourceOptions:
        return ResourceOptions(
            parent=self, protect=self._cluster.protect or None, import_=import_id
        )
