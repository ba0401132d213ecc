"""For a node that is up: for how long, at what cost, and what keeps the autoscaler from removing it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from capacity.durations import duration, parse_seconds
from capacity.nodes import NodeTemplate
from capacity.placement import is_busy, why_not
from capacity.pods import Pod, Requirement
from capacity.scaleway.records import LiveNode
from capacity.scheduling import BURST_TAINT
from capacity.values import dig, entries, items, text
from capacity.warm import UNTIL
from poolctl.why.view import (
    LivePod,
    Machine,
    Object,
    PoolView,
    View,
    name_of,
    namespace_of,
)

PREFIX = "cluster-autoscaler.kubernetes.io/"
SAFE_TO_EVICT = f"{PREFIX}safe-to-evict"


@dataclass(frozen=True)
class NodeAnswer:
    name: str
    pool: str
    is_burst: bool
    age: timedelta | None  # None where Scaleway does not say
    cost: Decimal | None  # EUR for the instance so far
    held_by: list[str]
    otherwise: str  # what happens when nothing keeps it up


def node_answers(view: View) -> list[NodeAnswer]:
    everywhere = list(_cluster_settings(view))
    return [
        _answer(node, pool, view, everywhere) for pool in view.pools for node in pool.state.alive
    ]


def _answer(node: LiveNode, pool: PoolView, view: View, everywhere: list[str]) -> NodeAnswer:
    age = max(pool.state.age(node), timedelta()) if node.created_at else None
    cost = None
    if age is not None and pool.type and pool.type.hourly_price:
        cost = Decimal(str(pool.type.hourly_price * (age / timedelta(hours=1))))
    machine, config = pool.machine_of(node), view.cluster.autoscaler_config
    held_by = [
        *(_on_the_node(machine, view) if machine else ()),
        *_pool_settings(pool),
        *everywhere,
    ]
    idle_time = f" ({config.scale_down_unneeded_time})" if config else ""
    otherwise = (
        "Nothing keeps it up: "
        f"the autoscaler removes it once it has idled for scaleDownUnneededTime{idle_time}."
    )
    if not machine:
        otherwise = f"It has not joined the cluster, and its status is {node.status}."
    return NodeAnswer(node.name, pool.name, _is_burst(pool, view), age, cost, held_by, otherwise)


def _is_burst(pool: PoolView, view: View) -> bool:
    if declared := view.stack and view.stack.pools.get(pool.name):
        return not declared.is_platform
    has_gpus = bool(pool.type and pool.type.gpus)
    return has_gpus or not pool.pool.min_nodes or BURST_TAINT.key in pool.next_node.labels


def _cluster_settings(view: View) -> Iterator[str]:
    for pool in view.pools:
        if pool.stalls_the_autoscaler:
            yield (
                f"a failed node of pool {pool.name}, which can stall the autoscaler: "
                "run `poolctl doctor --fix`"
            )
    if not (config := view.cluster.autoscaler_config):
        return
    if config.scale_down_disabled:
        yield "cluster.autoscaler.disableScaleDown, which keeps every node"
    delay = parse_seconds(config.scale_down_delay_after_add)
    ages = [
        (pool.state.age(node), pool.name)
        for pool in view.pools
        for node in pool.state.nodes
        if node.created_at
    ]
    if ages and delay and (newest := min(ages))[0].total_seconds() < delay:
        yield (
            f"cluster.autoscaler.scaleDownDelayAfterAdd ({config.scale_down_delay_after_add}), "
            f"which counts for the whole cluster: pool {newest[1]} got a node "
            f"{duration(newest[0])} ago"
        )


def _pool_settings(pool: PoolView) -> Iterator[str]:
    if not pool.pool.autoscaling:
        yield "autoscaling: false on its pool"
    elif pool.state.pool.size <= pool.pool.min_nodes:
        yield f"its pool's minSize of {pool.pool.min_nodes}"


def _on_the_node(machine: Machine, view: View) -> Iterator[str]:
    here = (pod for pod in view.placeholders if pod.node == machine.name)
    for until in dict.fromkeys(_annotation(pod.object, UNTIL) for pod in here):
        yield f"its pool's warm window, until {until}"
    if _annotation(machine.object, f"{PREFIX}scale-down-disabled") == "true":
        yield f"the node's annotation {PREFIX}scale-down-disabled"
    pods = [
        pod
        for pod in machine.pods
        if not (pod.comes_with_its_node or pod.is_leaving or view.is_expendable(pod))
    ]
    is_kept = _is_busy(machine, view)
    others = [other for other in view.machines if other is not machine]
    for pod in pods:
        if why := _why_not_evicted(pod, view):
            yield f"pod {pod}, which {why}"
        elif not any(other.has_room_for(pod.needs) for other in others):
            yield f"pod {pod}, which no other node can take"
        elif is_kept and pod.needs.requests:
            yield f"pod {pod}, which helps keep the node above scaleDownUtilizationThreshold"


def _is_busy(machine: Machine, view: View) -> bool:
    config = view.cluster.autoscaler_config
    counts_all = not (config and config.ignore_daemonsets_utilization)
    pods = [pod.needs for pod in machine.pods if counts_all or not pod.comes_with_its_node]
    return is_busy(machine.empty, pods, config.scale_down_utilization_threshold if config else None)


def _why_not_evicted(pod: LivePod, view: View) -> str | None:
    """In the order of the autoscaler's own rules."""
    marked = _annotation(pod.object, SAFE_TO_EVICT)
    if marked == "true":
        return None
    if marked in ("false", "on-completion"):
        return f'has the annotation {SAFE_TO_EVICT}: "{marked}"'
    if not pod.controller:
        return "has no controller to start it elsewhere"
    budgets = [each for each in view.objects.get("PodDisruptionBudget", []) if _covers(each, pod)]
    if pod.namespace == "kube-system" and not budgets:
        return "is in kube-system and has no PodDisruptionBudget"
    config = view.cluster.autoscaler_config
    if (not config or config.skip_nodes_with_local_storage) and (volume := _local_volume(pod)):
        return f"keeps the volume {volume} on the node's disk (see skipNodesWithLocalStorage)"
    if spent := [each for each in budgets if not dig(each, "status", "disruptionsAllowed")]:
        return f"the PodDisruptionBudget {name_of(spent[0])} protects"
    return None


def _local_volume(pod: LivePod) -> str | None:
    spared = _annotation(pod.object, f"{SAFE_TO_EVICT}-local-volumes").split(",")
    for volume in items(pod.spec.get("volumes")):
        is_on_disk = "emptyDir" in volume and dig(volume, "emptyDir", "medium") != "Memory"
        if (is_on_disk or "hostPath" in volume) and volume["name"] not in spared:
            return text(volume["name"])
    return None


def _covers(budget: Object, pod: LivePod) -> bool:
    selector = dig(budget, "spec", "selector")
    if selector is None or namespace_of(budget) != pod.namespace:
        return False
    wanted = [
        Requirement(key, "In", (value,))
        for key, value in entries(selector.get("matchLabels")).items()
    ]
    for each in items(selector.get("matchExpressions")):
        wanted.append(Requirement(each["key"], each["operator"], tuple(items(each.get("values")))))
    # A label selector matches a pod's labels just as a node selector does a node's.
    labelled = NodeTemplate(pool="", type="", labels=entries(dig(pod.object, "metadata", "labels")))
    return not why_not(Pod(selector=tuple(wanted)), labelled)


def _annotation(object: Object, key: str) -> str:
    return text(dig(object, "metadata", "annotations", key))
