"""A live cluster: Scaleway's pools, joined with the nodes and pods that Kubernetes knows."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, cast

from capacity.account import Account
from capacity.availability import Kind, Obstacle, why_no_node
from capacity.candidates import CandidatePool
from capacity.groups import rank_pools, ranking_price
from capacity.manifests.claims import CLAIM, CLASS, TEMPLATE, Claims
from capacity.manifests.objects import Manifest
from capacity.manifests.objects import Objects as ManifestIndex
from capacity.manifests.volumes import Volume, Volumes
from capacity.nodes import DEFAULT_PRIORITY_CUTOFF, NodeTemplate, Reserve, node_template
from capacity.placement import needs, why_not, with_daemons
from capacity.pods import HOSTNAME, Pod
from capacity.pool_state import STUCK_AFTER, PoolState
from capacity.pools import NodePool
from capacity.quantities import parse_quantity
from capacity.scaleway.records import InstanceType, LiveCluster, LiveNode, Taint
from capacity.scheduling import GPU, POOL_LABEL
from capacity.values import dig, entries, items, text
from capacity.warm import WARM_LABEL
from pools.spec import StackSpec

Object = dict[str, Any]
Objects = Mapping[str, list[Object]]  # by kind. A kind that could not be listed is absent

REVISION = "pod-template-hash"
STORAGE = ("PersistentVolumeClaim", "PersistentVolume", "StorageClass")
GPU_DRIVER = "gpu.nvidia.com"
CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")

# The cause comes before its effect: a stock-out is why a pool is stuck.
OBSTACLES: tuple[Kind, ...] = (
    "parked",
    "at-maximum",
    "not-sold",
    "end-of-service",
    "zero-quota",
    "quota-used",
    "out-of-stock",
    "jammed",
    "pool-status",
)


@dataclass(frozen=True, eq=False)
class LivePod:
    object: Object
    needs: Pod

    @property
    def name(self) -> str:
        return name_of(self.object)

    @property
    def namespace(self) -> str:
        return namespace_of(self.object)

    @property
    def spec(self) -> Object:
        return entries(self.object.get("spec"))

    @property
    def labels(self) -> dict[str, str]:
        return entries(dig(self.object, "metadata", "labels"))

    @property
    def node(self) -> str:
        """Empty until it is scheduled."""
        return text(self.spec.get("nodeName"))

    @property
    def controller(self) -> Object:
        owners = items(dig(self.object, "metadata", "ownerReferences"))
        return next((owner for owner in owners if owner.get("controller")), {})

    @property
    def warms(self) -> str:
        """The pool that it keeps warm, if it is a placeholder."""
        return text(dig(self.object, "metadata", "labels", WARM_LABEL))

    @property
    def workload(self) -> str:
        """Its controller's name. For a ReplicaSet, that of the Deployment."""
        return text(self.controller.get("name")).removesuffix(f"-{self.labels.get(REVISION)}")

    @property
    def comes_with_its_node(self) -> bool:
        return self.controller.get("kind") in ("DaemonSet", "Node")

    @property
    def is_leaving(self) -> bool:
        return bool(dig(self.object, "metadata", "deletionTimestamp"))

    @property
    def ends(self) -> bool:
        """It runs to completion, unlike a server."""
        return self.is_leaving or self.spec.get("restartPolicy") in ("Never", "OnFailure")

    @property
    def refusal(self) -> str:
        """What the scheduler says, if it has tried the pod and found no node."""
        for condition in items(dig(self.object, "status", "conditions")):
            if (condition.get("type"), condition.get("status")) == ("PodScheduled", "False"):
                return text(condition.get("message")).partition(" preemption: ")[0].strip()
        return ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True, eq=False)
class Machine:
    """A node that has joined the cluster."""

    object: Object
    empty: NodeTemplate  # as it would be with no pod on it
    pods: list[LivePod]

    @property
    def name(self) -> str:
        return name_of(self.object)

    @cached_property
    def used(self) -> Counter[str]:
        return _used(self.pods)

    @cached_property
    def idle(self) -> NodeTemplate:
        """With only the pods that come with it."""
        return _with_its_pods(self.empty, self.pods)

    @cached_property
    def free(self) -> NodeTemplate:
        return self.left_by(self.pods)

    def left_by(self, pods: Sequence[LivePod]) -> NodeTemplate:
        """What the node would have left with only these pods on it."""
        claimed = sum(pod.needs.claimed_gpus for pod in pods)
        left = self.empty.less(cast(Mapping[str, Decimal], _used(pods)))
        return replace(left, dra_gpus=max((left.dra_gpus or 0) - claimed, 0))

    def has_room_for(self, pod: Pod) -> bool:
        return (self.free.allocatable.get("pods") or 0) > 0 and not why_not(pod, self.free)


@dataclass(frozen=True, eq=False)
class PoolView:
    state: PoolState
    pool: NodePool
    type: InstanceType | None
    next_node: NodeTemplate
    machines: list[Machine]
    account: Account

    @property
    def name(self) -> str:
        return self.pool.name

    @cached_property
    def candidate(self) -> CandidatePool:
        def edit(changes: dict[str, object]) -> str:
            return "set " + ", ".join(f"pools.{self.name}.{k}: {v}" for k, v in changes.items())

        return CandidatePool(self.pool, self.next_node, self.type, edit=edit)

    @cached_property
    def obstacles(self) -> list[Obstacle]:
        """Why it gets no further node: those that are certain, the main one first."""
        found = why_no_node(self.pool, self.account, self.state)
        certain = (each for each in found if each.is_certain)
        return sorted(certain, key=lambda each: OBSTACLES.index(each.kind))

    def machine_of(self, node: LiveNode) -> Machine | None:
        for machine in self.machines:
            server = dig(machine.object, "spec", "providerID")
            if machine.name == node.name or (server and server == node.provider_id):
                return machine
        return None

    def coming(self, usable: Collection[Machine]) -> list[LiveNode]:
        """A node that has just joined may still lack its GPUs, or keep a startup taint."""
        young = (node for node in self.state.alive if self.state.age(node) <= STUCK_AFTER)
        return [node for node in young if self.machine_of(node) not in usable]

    @property
    def stalls_the_autoscaler(self) -> bool:
        """The autoscaler cannot correct such a pool's size, and then ends each loop before it looks at any pod."""
        return bool(
            self.pool.autoscaling
            and self.pool.min_nodes >= 2
            and self.state.failed
            and self.state.alive
        )


class View:
    def __init__(
        self,
        cluster: LiveCluster,
        states: Sequence[PoolState],
        account: Account,
        stack: StackSpec | None,
        objects: Objects,
    ) -> None:
        self.cluster, self.account, self.stack, self.objects = cluster, account, stack, objects
        self.now = account.taken_at
        config = cluster.autoscaler_config
        self.priority_cutoff = (
            config.expendable_pods_priority_cutoff if config else DEFAULT_PRIORITY_CUTOFF
        )
        self.groups = stack.groups if stack else {}
        self.claims = Claims(
            each for kind in (CLAIM, TEMPLATE, CLASS) for each in objects.get(kind, [])
        )
        stored = (Manifest(object=each) for kind in STORAGE for each in objects.get(kind, []))
        self._volumes = Volumes(ManifestIndex(stored))
        self._named = {
            (kind, namespace_of(each), name_of(each)): each
            for kind in objects
            for each in objects[kind]
        }
        pods = sorted(
            map(self._pod, objects["Pod"]), key=lambda pod: (-self.age(pod.object), str(pod))
        )
        # A warm window's placeholders are no work, and take no room.
        self.pods = [pod for pod in pods if not pod.warms]
        self.placeholders = [pod for pod in pods if pod.warms and not pod.is_leaving]
        self.daemons = {
            f"{namespace_of(each)}/{name_of(each)}": _needs(dig(each, "spec", "template"))
            for each in objects.get("DaemonSet", [])
        }
        self.machines = self._machines()
        by_pool = defaultdict(list)
        for machine in self.machines:
            by_pool[machine.empty.pool].append(machine)
        pools = [
            self._pool(state, by_pool[state.pool.name])
            for state in states
            if state.pool.status != "deleting"
        ]
        ranks = rank_pools(
            {each.name: ranking_price(each.pool.type, each.type) for each in pools}, self.groups
        )
        self.pools = sorted(pools, key=lambda each: ranks[each.name])

    def find(self, kind: str, name: str, namespace: str = "") -> Object | None:
        return self._named.get((kind, namespace, name))

    def volumes_of(self, pod: LivePod) -> list[Volume]:
        """As `check` reads them."""
        if not pod.spec.get("volumes"):
            return []
        manifest = Manifest(object=pod.object | {"apiVersion": "v1"})
        return list(self._volumes.of_pod(manifest, manifest.templates[0], pod.namespace))

    def age(self, object: Object) -> timedelta:
        created = dig(object, "metadata", "creationTimestamp")
        return self.now - datetime.fromisoformat(str(created)) if created else timedelta()

    def is_expendable(self, pod: LivePod) -> bool:
        """The autoscaler neither adds a node for such a pod nor keeps one."""
        return (pod.needs.priority or 0) < self.priority_cutoff

    def _pod(self, object: Object) -> LivePod:
        claimed = self.claims.of_pod(entries(object.get("spec")), namespace_of(object))
        return LivePod(object, replace(_needs(object), claimed_gpus=claimed.gpus))

    def _machines(self) -> list[Machine]:
        pods = defaultdict(list)
        for pod in self.pods:
            pods[pod.node].append(pod)
        gpus: Counter[str] = Counter()
        for each in self.objects.get("ResourceSlice", []):
            if dig(each, "spec", "driver") == GPU_DRIVER:
                gpus[dig(each, "spec", "nodeName")] += len(items(dig(each, "spec", "devices")))
        nodes = {name_of(node): node for node in self.objects["Node"]}
        return [
            Machine(node, _as_template(node, gpus[name]), pods[name])
            for name, node in nodes.items()
        ]

    def _pool(self, state: PoolState, machines: list[Machine]) -> PoolView:
        declared = self.stack.pools.get(state.pool.name) if self.stack else None
        has_driver = any(machine.empty.dra_gpus for machine in machines)
        pool = replace(
            NodePool.of_live(state.pool), dra=has_driver or bool(declared and declared.uses_dra)
        )
        type = self.account.catalog(pool.zone).get(pool.type)
        reserve = self.stack.guardrails.reserve if self.stack else Reserve()
        template = node_template(pool, type, reserve, self.priority_cutoff)
        # A running node shows what the system really keeps, and the autoscaler copies it for the
        # next one.
        measured = machines[0].empty.allocatable if machines else {}
        sizes = {name: amount for name, amount in measured.items() if amount and name != GPU}
        next_node = replace(
            template,
            labels={**template.labels, HOSTNAME: "(a new name)"},
            allocatable={**template.allocatable, **sizes},
            capacity={
                **sizes,
                **{name: amount for name, amount in template.capacity.items() if amount},
            },
            assumed={name: kept for name, kept in template.assumed.items() if name not in sizes},
            from_zero=template.from_zero and not state.alive,
        )
        # It also shows DaemonSets that select labels which only a node that is up has.
        next_node = with_daemons(next_node, self.daemons)
        next_node = _with_its_pods(next_node, machines[0].pods if machines else [])
        return PoolView(state, pool, type, next_node, machines, self.account)


def name_of(object: Object) -> str:
    return text(dig(object, "metadata", "name"))


def namespace_of(object: Object) -> str:
    return text(dig(object, "metadata", "namespace"))


def _needs(pod: Any) -> Pod:
    """Without its node's name, so that a running pod can be tried on other nodes."""
    spec = entries(dig(pod, "spec")) | {"nodeName": None}
    return Pod.from_spec(spec, entries(dig(pod, "metadata", "labels")))


def _used(pods: Sequence[LivePod]) -> Counter[str]:
    used: Counter[Any] = Counter(pods=len(pods))
    for pod in pods:
        used.update(dict(pod.needs.requests))
    return used


def _with_its_pods(node: NodeTemplate, pods: Sequence[LivePod]) -> NodeTemplate:
    """Less those of the pods that come with a node, where it does not count them yet."""
    for pod in pods:
        name = f"{pod.namespace}/{pod.controller.get('name')}"
        if pod.comes_with_its_node and not pod.is_leaving and name not in node.daemons:
            node = replace(node.less(needs(pod.needs)), daemons={**node.daemons, name: pod.needs})
    return node


def _as_template(node: Object, dra_gpus: int) -> NodeTemplate:
    labels = entries(dig(node, "metadata", "labels"))
    taints = [Taint.model_validate(taint) for taint in items(dig(node, "spec", "taints"))]
    if dig(node, "spec", "unschedulable"):
        taints.append(CORDON)
    return NodeTemplate(
        pool=labels.get(POOL_LABEL, ""),
        type="the node",
        labels={**labels, HOSTNAME: name_of(node)},
        taints=list(dict.fromkeys(taints)),
        capacity=_amounts(dig(node, "status", "capacity")),
        allocatable=_amounts(dig(node, "status", "allocatable")),
        dra_gpus=dra_gpus,
    )


def _amounts(quantities: Any) -> dict[str, Decimal]:
    amounts = {}
    for name, quantity in entries(quantities).items():
        with suppress(ValueError):
            amounts[name] = parse_quantity(str(quantity))
    return amounts
