"""The calls that Kapsule serves to its cluster-autoscaler, and those that play the autoscaler or Scaleway by hand."""

import math
from decimal import Decimal

from capacity.errors import UserError
from capacity.nodes import Amounts
from capacity.scaleway.names import type_name
from capacity.scheduling import GPU
from capacity.text import did_you_mean
from poolctl.sandbox.cloud import kapsule, nodes
from poolctl.sandbox.cloud.account import on_sale
from poolctl.sandbox.cloud.routing import Routes
from poolctl.sandbox.cloud.store import Cloud
from poolctl.sandbox.cloud.wire import Json, Reply, Request, listing, where

route = Routes("")
AUTOSCALER = "/k8s/v1/regions/{place}/autoscaler"

route("GET", AUTOSCALER + "/clusters/{cluster}/nodes")(kapsule.list_nodes)
route("DELETE", AUTOSCALER + "/nodes/{node}")(kapsule.delete_node)


@route("GET", AUTOSCALER + "/clusters/{cluster}/pools")
def list_pools(cloud: Cloud, request: Request, cluster: Json) -> Reply:
    pools = [
        _with_template(cloud, pool)
        for pool in where(cloud.pools.values(), cluster_id=cluster["id"])
    ]
    # Without this header, the autoscaler would keep the answer for a minute.
    return Reply(200, listing(request, "pools", pools), {"Cache-Control": "max-age=0"})


@route("PATCH", AUTOSCALER + "/pools/{pool}")
def resize_pool(cloud: Cloud, request: Request, pool: Json) -> Json:
    kapsule.update_pool(cloud, request, pool)
    return _with_template(cloud, pool)


def _with_template(cloud: Cloud, pool: Json) -> Json:
    """The pool with what the autoscaler knows of a node before one exists."""
    template = nodes.template(cloud, pool)
    # It is unconfirmed that Scaleway's template counts slices, so this one has whole GPUs.
    gpus = {GPU: Decimal(template.whole_gpus or 0)} if GPU in template.capacity else {}
    labels = {**template.labels, "kubernetes.io/hostname": f"template-{pool['id']}"}
    return pool | {
        "labels": {key: value for key, value in labels.items() if value is not None},
        "taints": {taint.key: f"{taint.value}:{taint.effect}" for taint in template.taints},
        "capacity": _whole({**template.capacity, **gpus}),
        "allocatable": _whole({**template.allocatable, **gpus}),
        "node_price_per_hour": on_sale(cloud, pool["zone"])
        .get(template.type, {})
        .get("hourly_price", 0),
    }


def _whole(amounts: Amounts) -> dict[str, int]:
    """The autoscaler reads whole numbers, even of CPUs."""
    return {name: math.ceil(amount or 0) for name, amount in amounts.items()}


@route("POST", "/sandbox/scale")
def scale(cloud: Cloud, request: Request, _: str) -> Json:
    name, size = request.need("pool", "size")
    pool = _pool(cloud, name)
    if not pool["autoscaling"]:
        raise UserError(f"{name} has no autoscaling, so only an edit of the pool changes its size.")
    if not pool["min_size"] <= size <= pool["max_size"]:
        raise UserError(
            f"{name} scales from {pool['min_size']} to {pool['max_size']} nodes, "
            f"and so not to {size}."
        )
    pool["size"] = size
    cloud.settle(pool)
    found = where(cloud.nodes.values(), pool_id=pool["id"])
    lines = [f"  {node['name']}: {node['error_message'] or node['status']}" for node in found]
    return {"message": "\n".join([f"{name} now has a size of {size}.", *lines])}


def _pool(cloud: Cloud, name: str) -> Json:
    found = [pool for pool in cloud.pools.values() if name in (pool["name"], pool["id"])]
    if not cloud.pools:
        raise UserError("the sandbox has no pool yet. Run `poolctl sandbox up` first.")
    if not found:
        names = [pool["name"] for pool in cloud.pools.values()]
        raise UserError(f"the sandbox has no pool {name!r}.{did_you_mean(name, names)}")
    if len(found) > 1:
        ids = ", ".join(
            f"{pool['id']} (in {cloud.clusters[pool['cluster_id']]['name']})" for pool in found
        )
        raise UserError(f"{len(found)} pools are named {name}. Give an id instead: {ids}.")
    return found[0]


@route("POST", "/sandbox/(?:stock|quota)")
def set_stock_or_quota(cloud: Cloud, request: Request, _: str) -> Json:
    spelling, value = request.need("type", "value")
    kind, what = type_name(spelling), request.path.rpartition("/")[2]
    if kind not in cloud.catalog:
        raise UserError(f"the sandbox has no type {spelling!r}.{did_you_mean(kind, cloud.catalog)}")
    (cloud.stock if what == "stock" else cloud.quota)[kind] = value
    return {"message": f"The {what} of {kind} is now {value} in every zone."}
