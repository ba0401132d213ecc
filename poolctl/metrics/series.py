"""The series, from the answers that `gpus`, `doctor`, `why` and `cost` give."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import get_args

from capacity.account import Account
from capacity.availability import Supply, troubles
from capacity.pool_state import PoolState
from capacity.pricing import hourly
from capacity.scaleway.records import LiveCluster, StockWord
from capacity.scheduling import GPU
from poolctl.gpus.survey import obstacles_of
from poolctl.why.report import Report
from poolctl.why.view import Machine, View
from pools.spec import StackSpec

ESTIMATE = "An estimate from list prices, before tax."
HELP = {
    "kapsule_pools_up": "1 if Scaleway's API was read. At 0, no pool's series is given.",
    "kapsule_pools_kubernetes_up": "1 if the Kubernetes API was read too.",
    "kapsule_pools_budget_euros_per_month": "The most that a month's instances should cost.",
    "kapsule_pool_usable": "1 if the pool has a ready node or can get one.",
    "kapsule_pool_obstacle": "1 for each reason why the pool is not usable.",
    "kapsule_pool_stuck": "1 if a node of the pool has failed, or does not get ready.",
    "kapsule_pool_nodes": "Nodes, by Scaleway's status.",
    "kapsule_pool_spare_nodes": "Nodes above the pool's minimum, which the autoscaler may remove.",
    "kapsule_pool_quota_left": "Further instances of the pool's type that the quota allows.",
    "kapsule_pool_stock": "1 for the present stock of the pool's type, and 0 for the others.",
    "kapsule_pool_cost_euros_per_hour": f"The instances that run now. {ESTIMATE}",
    "kapsule_pool_unused_cost_euros_per_hour": f"The share that no pod requests. {ESTIMATE}",
    "kapsule_namespace_cost_euros_per_hour": f"The share that its pods request. {ESTIMATE}",
    "kapsule_pods_waiting": "Pods that wait, by the reason and level that `poolctl why` gives.",
    "kapsule_idle_node_age_seconds": "The age of each node that runs no work.",
}
ALWAYS_COUNTED = ("ready", "creating", "creation_error")  # so that a query finds 0, and no gap

Sample = tuple[str, dict[str, str], float | Decimal]  # a name, labels and a value


def pool_samples(
    cluster: LiveCluster, states: Sequence[PoolState], account: Account, stack: StackSpec | None
) -> Iterator[Sample]:
    for state in states:
        pool = {"pool": state.pool.name}
        supply = Supply(account, state.pool.node_type, state.pool.zone)
        obstacles = obstacles_of(cluster, state, account, stack)
        yield "kapsule_pool_usable", pool, not obstacles
        for kind in dict.fromkeys(each.kind for each in obstacles):
            yield "kapsule_pool_obstacle", pool | {"reason": kind}, 1
        is_stuck = any(each.kind == "jammed" for each in troubles(state))
        yield "kapsule_pool_stuck", pool, is_stuck
        nodes = Counter(node.status for node in state.nodes)
        for status in dict.fromkeys([*ALWAYS_COUNTED, *nodes]):
            yield "kapsule_pool_nodes", pool | {"state": status}, nodes[status]
        yield "kapsule_pool_spare_nodes", pool, max(state.running - state.pool.min_nodes, 0)
        if supply.quota_left is not None:
            yield "kapsule_pool_quota_left", pool, supply.quota_left
        for word in get_args(StockWord):
            yield "kapsule_pool_stock", pool | {"state": word}, word == supply.stock
        if (type := supply.instance_type) and type.hourly_price:
            yield "kapsule_pool_cost_euros_per_hour", pool, hourly(type) * state.running


def pod_samples(view: View) -> Iterator[Sample]:
    waiting = Counter(
        (pod.namespace, answer.pool or "", answer.rule, answer.level)
        for pod, answer in Report.of(view).pods.items()
    )
    for values, count in waiting.items():
        labels = dict(zip(("namespace", "pool", "reason", "level"), values, strict=True))
        yield "kapsule_pods_waiting", labels, count
    for pool in view.pools:
        name, shares = {"pool": pool.name}, defaultdict[str, Decimal](Decimal)
        for node in pool.state.alive:
            machine = pool.machine_of(node)
            for namespace, share in _shares(machine) if machine else ():
                shares[namespace] += share
            pods = machine.pods if machine else []
            if all(pod.comes_with_its_node or pod.is_leaving for pod in pods):
                gpu = str(view.account.has_gpus(pool.pool.type, pool.pool.zone)).lower()
                age = max(pool.state.age(node).total_seconds(), 0)
                labels = name | {"node": node.name, "gpu": gpu}
                yield "kapsule_idle_node_age_seconds", labels, age
        if pool.type and pool.type.hourly_price:
            price = hourly(pool.type)
            for namespace, share in shares.items():
                labels = name | {"namespace": namespace}
                yield "kapsule_namespace_cost_euros_per_hour", labels, price * share
            unused = max(pool.state.running - sum(shares.values()), 0)
            yield "kapsule_pool_unused_cost_euros_per_hour", name, price * unused


def _shares(machine: Machine) -> list[tuple[str, Decimal]]:
    """Each pod's namespace, and its share of the node. Together they are at most 1.

    A GPU node is divided by its GPUs. Elsewhere a pod pays for the resource that it takes most of.
    """
    offered, shares = machine.empty.allocatable, []
    gpus = offered.get(GPU) or machine.empty.dra_gpus
    for pod in machine.pods:
        requests = dict(pod.needs.requests)
        parts = [requests.get(x, 0) / has for x in ("cpu", "memory") if (has := offered.get(x))]
        share = Decimal(pod.needs.gpus) / gpus if gpus else max(parts, default=Decimal())
        shares.append((pod.namespace, share))
    total = max(sum(share for _, share in shares), 1)
    return [(namespace, share / total) for namespace, share in shares if share]
