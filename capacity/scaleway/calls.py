"""The calls to the official SDK, each turned into records.

`LiveAccount` decides when to make them.
"""

from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError
from scaleway_core.client import Client

from capacity.account import Catalog
from capacity.errors import Invalid, NotFound, Unavailable, UserError
from capacity.scaleway import replies
from capacity.scaleway.credentials import require_usable
from capacity.scaleway.names import ZONES, type_name
from capacity.scaleway.records import (
    AllowRule,
    KubernetesVersion,
    LiveCluster,
    LiveGateway,
    LiveNetwork,
    LiveNode,
    LivePool,
    NetworkPart,
    Server,
    Stock,
    stock_word,
)

if TYPE_CHECKING:
    from scaleway.k8s.v1 import K8SV1API
    from scaleway_core.api import API

Product = TypeVar("Product", bound="API")


class Calls:
    def __init__(self, client: Client) -> None:
        require_usable(client)
        # These take a third of a second to load, which `LiveAccount` spends on another thread.
        from scaleway.instance.v1 import InstanceV1API
        from scaleway.k8s.v1 import K8SV1API

        from capacity.scaleway.transport import Transport

        self.transport = Transport(client)
        # A call that went past the transport would have no timeout. With this client it has nowhere
        # to go.
        self._client = replace(client, api_url="", secret_key=None)
        _require_transport(K8SV1API(self._client, bypass_validation=True))
        self._k8s = self._product(K8SV1API)
        # Quotas belong to the Organization, so what uses them is counted in every Project.
        every_project = replace(self._client, default_project_id=None)
        self._all_instances = self._product(InstanceV1API, every_project)
        self._all_k8s = self._product(K8SV1API, every_project)

    def quotas(self) -> replies.Quotas:
        def page(number: int) -> tuple[dict[Any, Any], int]:
            query = {
                "organization_id": self._organization(),
                "page": number,
                "page_size": replies.PAGE_SIZE,
            }
            reply = self.transport.request("GET", "/iam/v1alpha1/quota", query).json()
            by_name = {entry.get("name") or id(entry): entry for entry in reply["quota"]}
            return by_name, reply["total_count"]

        return replies.read_quotas(replies.every(page).values())

    def catalog(self, zone: str) -> Catalog:
        catalog = Catalog()
        listed = self._in_zone(self._all_instances.list_servers_types, zone, required=True)
        for name, entry in listed.items():
            try:
                catalog[type_name(name)] = replies.read_instance_type(name, entry)
            except ValidationError:
                catalog.unreadable.add(type_name(name))
        return catalog

    def stock(self, zone: str) -> dict[str, Stock]:
        entries = self._in_zone(
            self._all_instances.get_server_types_availability, zone, required=True
        )
        return {type_name(name): stock_word(entry.availability) for name, entry in entries.items()}

    def servers(self, zone: str) -> list[Server]:
        entries = self._in_zone(
            partial(self._all_instances.list_servers, organization=self._organization()), zone
        )
        return [
            replies.read_server(entry.commercial_type or "", entry.tags or [])
            for entry in entries.values()
        ]

    def versions(self, region: str) -> list[KubernetesVersion]:
        versions = []
        for entry in self._k8s.list_versions(region=region).versions:
            with suppress(ValidationError):  # No stack can ask for a version of another form.
                versions.append(KubernetesVersion.model_validate(entry))
        if not versions:
            raise ValueError("the list is empty")
        return versions

    def clusters(self, region: str) -> list[LiveCluster]:
        entries = _every(partial(self._k8s.list_clusters, region=region), "clusters")
        return [LiveCluster.model_validate(entry) for entry in entries if entry.status != "deleted"]

    def organization_clusters(self, region: str) -> list[LiveCluster]:
        ask = partial(
            self._all_k8s.list_clusters, region=region, organization_id=self._organization()
        )
        return [
            LiveCluster.model_validate(entry)
            for entry in _every(ask, "clusters")
            if entry.status != "deleted"
        ]

    def cluster(self, region: str, id: str) -> LiveCluster | None:
        try:
            return LiveCluster.model_validate(self._k8s.get_cluster(region=region, cluster_id=id))
        except NotFound:
            return None

    def kubeconfig(self, region: str, cluster_id: str) -> str:
        reply = self.transport.request(
            "GET", f"/k8s/v1/regions/{region}/clusters/{cluster_id}/kubeconfig"
        )
        return b64decode(reply.json()["content"]).decode()

    def pools(self, region: str, cluster_id: str) -> list[LivePool]:
        entries = _every(
            partial(self._k8s.list_pools, region=region, cluster_id=cluster_id), "pools"
        )
        return [LivePool.model_validate(entry) for entry in entries if entry.status != "deleted"]

    def pool(self, region: str, id: str) -> LivePool | None:
        try:
            entry = self._k8s.get_pool(region=region, pool_id=id)
        except NotFound:
            return None
        return None if entry.status == "deleted" else LivePool.model_validate(entry)

    def nodes(self, region: str, cluster_id: str) -> list[LiveNode]:
        entries = _every(
            partial(self._k8s.list_nodes, region=region, cluster_id=cluster_id), "nodes"
        )
        return [LiveNode.model_validate(entry) for entry in entries if entry.status != "deleted"]

    def user_data_keys(self, region: str, pool_id: str) -> list[str]:
        reply = self._k8s.list_user_data(region=region, pool_id=pool_id)
        return [entry.key for entry in reply.user_data]

    def cluster_types(self, region: str, cluster_id: str) -> list[str]:
        reply = self._k8s.list_cluster_available_types(region=region, cluster_id=cluster_id)
        return [entry.name for entry in reply.cluster_types]

    def allow_list(self, region: str, cluster_id: str) -> list[AllowRule]:
        ask = partial(self._k8s.list_cluster_acl_rules, region=region, cluster_id=cluster_id)
        return [AllowRule.model_validate(entry) for entry in _every(ask, "rules")]

    def network(self, region: str, id: str) -> LiveNetwork:
        from scaleway.vpc.v2 import VpcV2API  # Slow to load, and seldom needed.

        vpcs = self._product(VpcV2API)
        network = vpcs.get_private_network(region=region, private_network_id=id)
        return LiveNetwork.model_validate(
            vars(network)
            | {"vpc": vpcs.get_vpc(region=region, vpc_id=network.vpc_id)}
            | {"subnets": [subnet.subnet for subnet in network.subnets]}
        )

    def gateways(self, zone: str, network_id: str) -> list[LiveGateway]:
        from scaleway.vpcgw.v2 import VpcgwV2API  # Likewise.

        ask = partial(self._product(VpcgwV2API).list_gateways, private_network_ids=[network_id])
        return [
            LiveGateway.model_validate(
                vars(gateway)
                | {"attachment": attachment, "network_count": len(gateway.gateway_networks)}
                | ({"ip_id": gateway.ipv4.id, "ip_tags": gateway.ipv4.tags} if gateway.ipv4 else {})
            )
            for gateway in self._in_zone(ask, zone, "gateways", "page_size").values()
            for attachment in gateway.gateway_networks
            if attachment.private_network_id == network_id
        ]

    def network_parts(self, kind: str, place: str) -> list[NetworkPart]:
        ask: Callable[..., Any]
        if kind in ("vpcs", "private_networks"):
            from scaleway.vpc.v2 import VpcV2API

            vpcs = self._product(VpcV2API)
            ask = partial(
                vpcs.list_vp_cs if kind == "vpcs" else vpcs.list_private_networks, region=place
            )
        else:
            from scaleway.vpcgw.v2 import VpcgwV2API

            gateways = self._product(VpcgwV2API)
            ask = partial(
                gateways.list_i_ps if kind == "ips" else getattr(gateways, f"list_{kind}"),
                zone=place,
            )
        return [NetworkPart.model_validate(entry) for entry in _every(ask, kind)]

    def delete_node(self, region: str, id: str) -> None:
        self._k8s.delete_node(region=region, node_id=id, skip_drain=False)

    def update_pool(self, region: str, id: str, changes: dict[str, Any]) -> None:
        self._k8s.update_pool(region=region, pool_id=id, **changes)

    def _in_zone(
        self,
        ask: Callable[..., Any],
        zone: str,
        key: str = "servers",
        size: str = "per_page",
        required: bool = False,
    ) -> dict[Any, Any]:
        """A zone that Scaleway has not opened has nothing. One that is open sells something."""
        try:
            entries = replies.listed(partial(ask, zone=zone), key, size)
        except (NotFound, Invalid):
            if zone in ZONES:
                raise
            return {}
        if required and not entries and zone in ZONES:
            raise ValueError("the list is empty")
        return entries

    def _product(self, kind: type[Product], client: Client | None = None) -> Product:
        product = kind(client or self._client, bypass_validation=True)
        product._request = self.transport.request  # type: ignore[method-assign, assignment]
        return product

    def _organization(self) -> str:
        if not self._client.default_organization_id:
            raise Unavailable("Quotas belong to an Organization. Set SCW_DEFAULT_ORGANIZATION_ID.")
        return self._client.default_organization_id


def _require_transport(probe: "K8SV1API") -> None:
    """`_request` is private to the SDK, so a new release of it may stop calling ours."""
    calls = []
    probe._request = lambda *arguments, **_: calls.append(arguments)  # type: ignore[method-assign, assignment]
    with suppress(Exception):  # The probe gets no reply.
        probe.list_versions(region="fr-par")
    if not calls:
        raise UserError(
            "This release of the `scaleway` package no longer sends its calls through "
            "`API._request`, so they would have no timeout. Install the release that "
            "kapsule-pools pins, or upgrade kapsule-pools."
        )


def _every(ask: Callable[..., Any], key: str) -> list[Any]:
    return list(replies.listed(ask, key).values())
