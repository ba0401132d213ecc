"""The Kubernetes API of Scaleway: clusters, pools and nodes."""

from base64 import b64encode
from ipaddress import ip_network

from poolctl.sandbox.cloud import limits
from poolctl.sandbox.cloud.catalog import OFFERS, can_upgrade
from poolctl.sandbox.cloud.network import users_of
from poolctl.sandbox.cloud.objects import new, update
from poolctl.sandbox.cloud.routing import Routes
from poolctl.sandbox.cloud.store import Cloud
from poolctl.sandbox.cloud.wire import Json, Request, check, listing, where

route = Routes("/k8s/v1/regions/{place}")

CLUSTER_SETTINGS = """name description tags autoscaler_config auto_upgrade feature_gates admission_plugins
    open_id_connect_config apiserver_cert_sans"""
CLUSTER_FIXED = (
    "project_id type version cni private_network_id pod_cidr service_cidr service_dns_ip"
)
POOL_SETTINGS = """autoscaling size min_size max_size autohealing tags kubelet_args upgrade_policy
    security_group_id max_termination_grace_period"""
POOL_FIXED = """zone container_runtime placement_group_id root_volume_type root_volume_size public_ip_disabled
    private_network_id labels taints startup_taints user_data"""
CLUSTER_TYPES = list(OFFERS["cluster_types"])


@route("GET", "/clusters/{cluster}")
@route("GET", "/pools/{pool}")
@route("GET", "/nodes/{node}")
def get(cloud: Cloud, request: Request, found: Json) -> Json:
    return found


@route("GET", "/versions")
def list_versions(cloud: Cloud, request: Request, region: str) -> Json:
    common = {"region": region, **OFFERS["every_version"]}
    return {
        "versions": [
            common | {"name": name, "label": f"Kubernetes {name}"} | own
            for name, own in cloud.versions.items()
        ]
    }


@route("GET", "/clusters")
def list_clusters(cloud: Cloud, request: Request, region: str) -> Json:
    filters = "name organization_id project_id status type private_network_id"
    return listing(request, "clusters", where(cloud.clusters.values(), region=region), filters)


@route("POST", "/clusters")
def create_cluster(cloud: Cloud, request: Request, region: str) -> Json:
    _, version, _, network = request.need("name", "version", "cni", "private_network_id")
    check(version in cloud.versions, "version", f"must be one of {', '.join(cloud.versions)}")
    check((request.body.get("type") or "kapsule") in CLUSTER_TYPES, "type", "no such cluster type")
    cloud.find("private_network", network, region)
    fields = request.given(f"{CLUSTER_SETTINGS} {CLUSTER_FIXED}") | {"region": region}
    limits.check_cluster(cloud, fields, {})
    pools: list[Json] = []
    for body in request.body.get("pools") or []:
        pools.append(
            _new_pool(
                cloud, Request("POST", request.path, {}, body), new("cluster", **fields), pools
            )
        )
    cluster = cloud.add_cluster(**fields)
    for pool in pools:
        cloud.add_pool(cluster["id"], **pool)
    return cluster


@route("PATCH", "/clusters/{cluster}")
def update_cluster(cloud: Cloud, request: Request, cluster: Json) -> Json:
    changes = request.given(CLUSTER_SETTINGS)
    limits.check_cluster(cloud, changes, cluster)
    return update(cluster, changes)


@route("POST", "/clusters/{cluster}/upgrade")
def upgrade_cluster(cloud: Cloud, request: Request, cluster: Json) -> Json:
    (version,) = request.need("version")
    check(version in cloud.versions, "version", f"must be one of {', '.join(cloud.versions)}")
    check(
        can_upgrade(cluster["version"], version),
        "version",
        "must be a higher patch or the next minor",
    )
    cluster["version"] = version
    if request.body.get("upgrade_pools"):
        for pool in where(cloud.pools.values(), cluster_id=cluster["id"]):
            upgrade_pool(cloud, request, pool)
    return cluster


def _reachable_types(cluster: Json) -> list[str]:
    """A dedicated cluster's own type is not among them."""
    types = (
        CLUSTER_TYPES[CLUSTER_TYPES.index(cluster["type"]) :]
        if cluster["type"] in CLUSTER_TYPES
        else []
    )
    return types["dedicated" in cluster["type"] :]


@route("GET", "/clusters/{cluster}/available-types")
def list_available_types(cloud: Cloud, request: Request, cluster: Json) -> Json:
    types = [{"name": name, **OFFERS["cluster_types"][name]} for name in _reachable_types(cluster)]
    return listing(
        request, "cluster_types", [offer | {"availability": "available"} for offer in types]
    )


@route("POST", "/clusters/{cluster}/set-type")
def set_type(cloud: Cloud, request: Request, cluster: Json) -> Json:
    check(
        request.body.get("type") in _reachable_types(cluster),
        "type",
        "not available for this cluster",
    )
    return update(cluster, request.given("type"))


@route("GET", "/clusters/{cluster}/kubeconfig")
def get_kubeconfig(cloud: Cloud, request: Request, cluster: Json) -> Json:
    content = b64encode(cloud.kubeconfig.encode()).decode()
    return {"name": "kubeconfig", "content_type": "application/octet-stream", "content": content}


@route("GET", "/clusters/{cluster}/acls")
def list_acl(cloud: Cloud, request: Request, cluster: Json) -> Json:
    return listing(request, "rules", cloud.acls[cluster["id"]])


@route("PUT", "/clusters/{cluster}/acls")
def set_acl(cloud: Cloud, request: Request, cluster: Json) -> Json:
    rules = request.body.get("acls") or []
    for rule in rules:
        check(
            bool(rule.get("ip")) != bool(rule.get("scaleway_ranges")),
            "acls",
            "set ip or scaleway_ranges",
        )
        ip_network(rule.get("ip") or "0.0.0.0/0", strict=False)
    cloud.set_acl(cluster, rules)
    return {"rules": cloud.acls[cluster["id"]]}


@route("DELETE", "/clusters/{cluster}")
def delete_cluster(cloud: Cloud, request: Request, cluster: Json) -> Json:
    for pool in where(cloud.pools.values(), cluster_id=cluster["id"]):
        delete_pool(cloud, request, pool)
    del cloud.clusters[cluster["id"]], cloud.acls[cluster["id"]]
    is_shared = users_of(cloud, cluster["private_network_id"])
    if request.flag("with_additional_resources") and not is_shared:
        cloud.private_networks.pop(cluster["private_network_id"], None)
    return cluster | {"status": "deleting"}


@route("GET", "/clusters/{cluster}/pools")
def list_pools(cloud: Cloud, request: Request, cluster: Json) -> Json:
    return listing(
        request, "pools", where(cloud.pools.values(), cluster_id=cluster["id"]), "name status"
    )


@route("POST", "/clusters/{cluster}/pools")
def create_pool(cloud: Cloud, request: Request, cluster: Json) -> Json:
    others = where(cloud.pools.values(), cluster_id=cluster["id"])
    return cloud.add_pool(cluster["id"], **_new_pool(cloud, request, cluster, others))


def _new_pool(cloud: Cloud, request: Request, cluster: Json, others: list[Json]) -> Json:
    """The fields of the pool that is asked for. Quota and stock are no reason to refuse it."""
    name, node_type = request.need("name", "node_type")
    size = request.body.get("size") or 0
    pool = {"name": name, "node_type": node_type, "size": size, "min_size": size, "max_size": size}
    pool |= request.given(f"{POOL_SETTINGS} {POOL_FIXED}")
    zone = pool["zone"] = pool.get("zone") or f"{cluster['region']}-1"
    check(
        not where(others, name=name), "name", f"a pool named {name} already exists in this cluster"
    )
    check(zone.startswith(cluster["region"]), "zone", f"must be in {cluster['region']}")
    pool |= limits.root_volume(cloud, pool)
    has_node = size or any(other["size"] for other in others)
    check(
        has_node or "dedicated" in cluster["type"],
        "size",
        "a shared control plane needs at least one node",
    )
    limits.check_pool(cloud, cluster["version"], pool, {})
    return pool


def _within_bounds(pool: Json, size: int) -> int:
    """With autoscaling, Scaleway keeps the size within the bounds."""
    return int(min(max(size, pool["min_size"]), pool["max_size"])) if pool["autoscaling"] else size


@route("GET", "/pools/{pool}/user-data")
def list_user_data(cloud: Cloud, request: Request, pool: Json) -> Json:
    return {"user_data": [{"key": key} for key in cloud.user_data_keys.get(pool["id"], [])]}


@route("PATCH", "/pools/{pool}")
def update_pool(cloud: Cloud, request: Request, pool: Json) -> Json:
    changes = request.given(POOL_SETTINGS)
    changes.setdefault("size", _within_bounds(pool | changes, pool["size"]))
    limits.check_pool(cloud, pool["version"], changes, pool)
    cloud.settle(update(pool, changes))
    return pool


@route("PUT", "/pools/{pool}/set-(?:labels|taints|startup-taints)")
def set_labels_or_taints(cloud: Cloud, request: Request, pool: Json) -> Json:
    name = request.path.rpartition("/set-")[2].replace("-", "_")
    changes = {name: request.body.get(name) or ({} if name == "labels" else [])}
    limits.check_pool(cloud, pool["version"], changes, pool)
    return update(pool, changes)


@route("POST", "/pools/{pool}/upgrade")
def upgrade_pool(cloud: Cloud, request: Request, pool: Json) -> Json:
    version = cloud.clusters[pool["cluster_id"]]["version"]
    check(
        request.body.get("version") == version,
        "version",
        f"must be the cluster's version, {version}",
    )
    if pool["version"] != version:
        pool["version"] = version
        for node in where(cloud.nodes.values(), pool_id=pool["id"]):
            replace_node(cloud, request, node)
    return pool


@route("DELETE", "/pools/{pool}")
def delete_pool(cloud: Cloud, request: Request, pool: Json) -> Json:
    cloud.settle(pool | {"size": 0})
    del cloud.pools[pool["id"]]
    if not where(cloud.pools.values(), cluster_id=pool["cluster_id"]):
        cloud.clusters[pool["cluster_id"]]["status"] = "pool_required"
    return pool | {"status": "deleting"}


@route("GET", "/clusters/{cluster}/nodes")
def list_nodes(cloud: Cloud, request: Request, cluster: Json) -> Json:
    nodes = where(cloud.nodes.values(), cluster_id=cluster["id"])
    return listing(request, "nodes", nodes, "pool_id name status")


@route("POST", "/nodes/{node}/replace")
def replace_node(cloud: Cloud, request: Request, node: Json) -> Json:
    del cloud.nodes[node["id"]]
    cloud.settle(cloud.pools[node["pool_id"]])
    return node | {"status": "deleting"}


@route("DELETE", "/nodes/{node}")
def delete_node(cloud: Cloud, request: Request, node: Json) -> Json:
    pool = cloud.pools[node["pool_id"]]
    pool["size"] = _within_bounds(pool, pool["size"] - 1)
    del cloud.nodes[node["id"]]
    cloud.settle(pool)
    return node | {"status": "deleting"}
