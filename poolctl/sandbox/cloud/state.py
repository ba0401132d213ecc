"""The simulated account: what it holds, and what becomes of a node that a pool asks for."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import RLock
from typing import Any
from uuid import uuid4

from capacity.scaleway.names import quota_name, region_of, type_name
from capacity.scaleway.records import Taint
from capacity.scheduling import node_labels, node_taints
from poolctl.sandbox.cloud import catalog, objects
from poolctl.sandbox.cloud.objects import OWNER, new
from poolctl.sandbox.cloud.wire import HttpError, Json, where

KINDS = (
    "cluster",
    "pool",
    "node",
    "vpc",
    "private_network",
    "gateway",
    "gateway_ip",
    "gateway_network",
)
KUBECONFIG = """\
apiVersion: v1
kind: Config
clusters: [{{name: sandbox, cluster: {{server: "https://127.0.0.1:1"}}}}]
users: [{{name: admin, user: {{token: "{token}"}}}}]
contexts: [{{name: sandbox, context: {{cluster: sandbox, user: admin}}}}]
current-context: sandbox
"""


def in_zone(value: Any, zone: str) -> Any:
    """A quota or a stock level is one value for every zone, or a mapping from zone, region or "global"."""
    return value.get(_scope(value, zone)) if isinstance(value, dict) else value


def _scope(value: Any, zone: str) -> str:
    """The zone, region or "global" whose entry applies in a zone."""
    places = value if isinstance(value, dict) else {}
    return next((place for place in (zone, region_of(zone), "global") if place in places), zone)


class CloudState:
    """Objects are kept by id, in the form that the API sends.

    Every change but a slow boot settles at once.
    """

    def __init__(self) -> None:
        self.quota: dict[str, Any] = {}
        self.stock: dict[str, Any] = {}
        self.catalog = catalog.server_types()
        self.versions = catalog.versions()
        self.servers: dict[str, Json] = {}  # those that are not Kapsule nodes
        self.clusters: dict[str, Json] = {}
        self.acls: dict[str, list[Json]] = {}  # by cluster
        self.pools: dict[str, Json] = {}
        self.user_data_keys: dict[str, list[str]] = {}  # by pool
        self.nodes: dict[str, Json] = {}
        self.vpcs: dict[str, Json] = {}
        self.private_networks: dict[str, Json] = {}
        self.gateways: dict[str, Json] = {}
        self.gateway_ips: dict[str, Json] = {}
        self.gateway_networks: dict[str, Json] = {}
        self.seeded_ids: set[str] = set()
        self.kubeconfig = KUBECONFIG.format(token=secrets.token_hex(24))
        self.on_change: Callable[[], None] | None = None  # runs under the lock
        self.slow_boot = False  # a new node stays `creating` until `finish_booting`
        self.lock = RLock()
        self._open_writes = 0

    def save(self) -> None:
        """Runs after each change. A state that lives in memory has nothing to do."""

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock for a change; when the outermost one ends well, save it and announce it."""
        with self.lock:
            self._open_writes += 1
            try:
                yield
            finally:
                self._open_writes -= 1
            if not self._open_writes:
                self._link()
                self.save()
                if self.on_change:
                    self.on_change()

    def _link(self) -> None:
        """Bring the fields that follow from other objects up to date."""
        for cluster in self.clusters.values():
            cluster["upgrade_available"] = any(
                catalog.can_upgrade(cluster["version"], to) for to in self.versions
            )
        for vpc in self.vpcs.values():
            vpc["private_network_count"] = len(
                where(self.private_networks.values(), vpc_id=vpc["id"])
            )
        for key, gateway in self.gateways.items():
            gateway["gateway_networks"] = where(self.gateway_networks.values(), gateway_id=key)
            gateway["ipv4"] = next(iter(where(self.gateway_ips.values(), gateway_id=key)), None)

    def table(self, kind: str) -> dict[str, Json]:
        table: dict[str, Json] = getattr(self, f"{kind}s")
        return table

    def find(self, kind: str, key: str, place: str) -> Json:
        found = self.table(kind).get(key)
        if not found or not (found.get("region") or found["zone"]).startswith(place):
            raise HttpError(
                404, "not_found", "resource is not found", resource=kind, resource_id=key
            )
        return found

    def add(self, kind: str, /, **fields: Any) -> Json:
        made = new(kind, **fields)
        with self.writing():
            self.table(kind)[made["id"]] = made
        return made

    def pool(self, name: str) -> Json:
        (pool,) = where(self.pools.values(), name=name)
        return pool

    def is_empty(self) -> bool:
        """A project's default VPC is Scaleway's, and does not count."""
        return all(item.get("is_default") for kind in KINDS for item in self.table(kind).values())

    def add_server(self, commercial_type: str, zone: str = "fr-par-2", **fields: Any) -> Json:
        own = {"name": "standalone", "commercial_type": type_name(commercial_type), "zone": zone}
        return self.add("server", **objects.server(**own | fields))

    def add_network(
        self, region: str = "fr-par", subnets: list[str] | None = None, **fields: Any
    ) -> Json:
        with self.writing():
            if "vpc_id" not in fields:
                fields["vpc_id"] = self.add("vpc", name=fields.get("name"), region=region, **OWNER)[
                    "id"
                ]
            network = self.add("private_network", **OWNER | fields, region=region)
            count = len(self.private_networks)
            own = {6 if ":" in cidr else 4: cidr for cidr in subnets or []}
            ranges = {
                4: f"172.{16 + count // 64}.{count % 64 * 4}.0/22",
                6: f"fd00:0:0:{count:x}::/64",
            } | own
            parent = {name: network[name] for name in ("project_id", "vpc_id", "region")}
            network["subnets"] = [
                new("subnet", subnet=cidr, private_network_id=network["id"], **parent)
                for cidr in ranges.values()
            ]
            return network

    def add_gateway(self, zone: str = "fr-par-2", ip_id: str | None = None, **fields: Any) -> Json:
        with self.writing():
            gateway = self.add("gateway", **OWNER | fields, zone=zone)
            own = {name: gateway[name] for name in (*OWNER, "zone")}
            address = self.gateway_ips[ip_id] if ip_id else self.add("gateway_ip", **own)
            address["gateway_id"] = gateway["id"]
            return gateway

    def attach(self, gateway_id: str, private_network_id: str, **fields: Any) -> Json:
        ends = {"gateway_id": gateway_id, "private_network_id": private_network_id}
        own = {"zone": self.gateways[gateway_id]["zone"], "ipam_ip_id": str(uuid4())}
        return self.add("gateway_network", **ends | own | fields)

    def add_cluster(self, name: str, **fields: Any) -> Json:
        with self.writing():
            region = fields.setdefault("region", "fr-par")
            if "private_network_id" not in fields:
                fields["private_network_id"] = self.add_network(region, name=name)["id"]
            cluster = self.add("cluster", **OWNER | fields, name=name)
            cluster.setdefault("cluster_url", f"https://{cluster['id']}.api.k8s.invalid:6443")
            cluster.setdefault("dns_wildcard", f"*.{cluster['id']}.nodes.k8s.invalid")
            cluster.setdefault("commitment_ends_at", cluster["created_at"])
            self.set_acl(cluster, [{"ip": "0.0.0.0/0"}])
            return cluster

    def set_acl(self, cluster: Json, rules: list[Json]) -> None:
        blank = {"region": "", "description": ""}
        self.acls[cluster["id"]] = [
            objects.update({"id": str(uuid4())} | blank, rule) for rule in rules
        ]

    def add_pool(self, cluster_id: str, name: str, node_type: str, **fields: Any) -> Json:
        """Skips the API's checks on a request, but the pool's nodes meet quota and stock like any other."""
        with self.writing():
            cluster = self.clusters[cluster_id]
            size = fields.get("size", fields.get("min_size", 0))
            pool = {
                "size": size,
                "min_size": size,
                "max_size": max(size, 1),
                "zone": f"{cluster['region']}-2",
            }
            pool |= {key: cluster[key] for key in ("region", "version", "private_network_id")}
            pool |= {
                "cluster_id": cluster_id,
                "name": name,
                "node_type": node_type.lower().replace("-", "_"),
            }
            user_data = fields.pop("user_data", None)  # The API never shows it with the pool.
            pool = self.add("pool", **pool | fields)
            if user_data:
                self.user_data_keys[pool["id"]] = list(user_data)
            cluster["status"] = "ready"
            self.settle(pool)
            return objects.update(
                pool, {key: fields.get(key) for key in ("status", "error_message")}
            )

    def scale(self, pool_name: str, size: int) -> None:
        """Resize a pool, as the autoscaler would."""
        with self.writing():
            self.settle(objects.update(self.pool(pool_name), {"size": size}))

    def convert_tags(self) -> None:
        """Do what Scaleway announced for 2027-02-28: copy what each pool's tags set into its labels and taints."""
        with self.writing():
            for pool in self.pools.values():
                taints = node_taints([Taint(**taint) for taint in pool["taints"]], pool["tags"])
                labels = node_labels(pool["labels"], pool["tags"])
                objects.update(
                    pool, {"labels": labels, "taints": [taint.model_dump() for taint in taints]}
                )

    def settle(self, pool: Json) -> None:
        """Give the pool as many nodes as its size. Failed nodes go first, and are never retried.

        Without autoscaling, Scaleway pins both bounds to the size.
        """
        if not pool["autoscaling"]:
            pool["min_size"] = pool["max_size"] = pool["size"]
        nodes = where(self.nodes.values(), pool_id=pool["id"])
        nodes.sort(key=lambda node: (node["status"] != "ready", node["status"] == "creation_error"))
        for node in nodes[pool["size"] :]:
            del self.nodes[node["id"]]
        for _ in range(pool["size"] - len(nodes)):
            self._add_node(pool)
        statuses = {node["status"] for node in where(self.nodes.values(), pool_id=pool["id"])}
        is_booting = self.slow_boot and "creating" in statuses
        pool["status"] = (
            "warning" if "creation_error" in statuses else "scaling" if is_booting else "ready"
        )

    def finish_booting(self, seconds: float = 0) -> None:
        """Make the nodes ready that have been booting for this long."""
        with self.lock:
            for node in where(self.nodes.values(), status="creating"):
                age = datetime.now(UTC) - datetime.fromisoformat(node["created_at"])
                if age >= timedelta(seconds=seconds):
                    with self.writing():
                        node.update(
                            status="ready", conditions={"Ready": "True"}, updated_at=objects.now()
                        )
                        self.settle(self.pools[node["pool_id"]])

    def _add_node(self, pool: Json) -> None:
        error, cluster = self._obstacle(pool), self.clusters[pool["cluster_id"]]
        node = self.add("node", region=pool["region"], cluster_id=cluster["id"], pool_id=pool["id"])
        name = f"scw-{cluster['name'][:17]}-{pool['name'][:17]}-{node['id'][:6]}"
        node["name"] = re.sub(r"[^a-z0-9]", "-", name.lower())  # as Kubernetes needs it
        if error:
            node["error_message"] = error
        else:
            node |= (
                {"status": "creating"}
                if self.slow_boot
                else {"status": "ready", "conditions": {"Ready": "True"}}
            )
            node["provider_id"] = f"scaleway://instance/{pool['zone']}/{uuid4()}"
            node["public_ip_v4"] = (
                None if pool["public_ip_disabled"] else f"192.0.2.{len(self.nodes) % 256}"
            )

    def _obstacle(self, pool: Json) -> str | None:
        kind, zone = type_name(pool["node_type"]), pool["zone"]
        limits = self.quota.get(kind)
        servers = where(self.instances(), commercial_type=kind)
        used = sum(_scope(limits, server["zone"]) == _scope(limits, zone) for server in servers)
        if isinstance(limit := in_zone(limits, zone), int) and used >= limit:
            return f"Quota exceeded on {quota_name(kind)} {used}/{limit}"
        if in_zone(self.stock.get(kind), zone) == "shortage":
            return f"{kind} is out of stock in {zone}"
        return None

    def instances(self, zone: str | None = None) -> list[Json]:
        """What the Instance API sees: standalone servers, and each node that got a server."""
        found = list(self.servers.values())
        for node in self.nodes.values():
            if node["provider_id"] and node["status"] != "creation_error":
                pool = self.pools[node["pool_id"]]
                tags = [
                    f"kapsule={node['cluster_id']}",
                    f"pool={pool['id']}",
                    f"pool-name={pool['name']}",
                ]
                tags += [
                    f"runtime={pool['container_runtime']}",
                    "managed=true",
                    f"node={node['id']}",
                ]
                own = {"id": node["provider_id"].rpartition("/")[2], "tags": tags}
                own["project"] = self.clusters[node["cluster_id"]]["project_id"]
                found.append(
                    objects.server(node["name"], type_name(pool["node_type"]), pool["zone"], **own)
                )
        return where(found, zone=zone) if zone else found
