"""Whether a pod could run on a node, and if not, why."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from math import ceil
from typing import Literal

from capacity.nodes import Amounts, NodeTemplate
from capacity.pods import HOSTNAME, Pod, Requirement, Term
from capacity.quantities import GB, gibibytes
from capacity.scaleway.records import InstanceType
from capacity.scheduling import GPU, repels
from capacity.selectors import mismatch
from capacity.text import counted

KEEP_A_NODE = ("minSize", 1)
UTILIZATION_THRESHOLD = 0.5  # the autoscaler's default
CLAIMS = "claimed GPUs"  # counted like a resource
DISK = "ephemeral-storage"

ReasonKind = Literal[
    "label",
    "topology",
    "taint",
    "resource",
    "port",
    "priority",
    "claim",
    "pool",
    # These hold on any node.
    "spec",
    "queue",
    "volume",
]
# A claim's name, and the terms of which a node must meet one to reach its volume.
VolumePlace = tuple[str, tuple[Term, ...]]


@dataclass(frozen=True)
class Reason:
    kind: ReasonKind
    key: str  # the label, taint or resource that it is about
    text: str  # reads on from the pod: "needs 2 GPUs, and L40S-1-48G has 1"
    fix: str  # an instruction, in lower case and with no full stop
    certain: bool = True  # False is "cannot tell"
    assumed: bool = False  # the node is big enough, but for the assumed reserve
    after_boot: bool = False  # a node that is up may have the label
    at_most: str = ""  # of the resource, as a manifest would have it
    alternatives: tuple[str, ...] = ()  # other fixes, the best first
    pool_edit: tuple[str, int] | None = None  # a key of the pool, and a value that fixes it

    def __str__(self) -> str:
        return self.text


def why_not(pod: Pod, node: NodeTemplate, volumes: Iterable[VolumePlace] = ()) -> list[Reason]:
    """Every reason why the pod would not get such a node. Empty when it would."""
    is_too_low = node.from_zero and low_priority(pod, node)
    return [
        *_unmet(pod.selector, node),
        *_unmet_affinity(pod.affinity, node),
        *(_missing_topology(pod, node) if pod.spread or pod.beside else ()),
        *_unreachable(volumes, node),
        *_untolerated(pod, node),
        *_unmet_requests(pod, node),
        *_taken_ports(pod, node),
        *(_unserved_claims(pod, node) if pod.claimed_gpus else ()),
        *([is_too_low] if is_too_low else []),
        *(_unreadable(pod) if pod.unknown else ()),
    ]


def rules_out(reasons: Iterable[Reason]) -> bool:
    return any(reason.certain for reason in reasons)


def low_priority(pod: Pod, node: NodeTemplate) -> Reason | None:
    """Why no such node is added for the pod. It can still run on one that another pod woke."""
    cutoff = node.priority_cutoff
    if pod.priority is None or pod.priority >= cutoff:
        return None
    text = f"has priority {pod.priority}, and the autoscaler adds no node for a pod below {cutoff}"
    fix = f"give it a PriorityClass with value: {cutoff} or more"
    return Reason("priority", "", text, fix, certain=False)


def with_daemons(node: NodeTemplate, daemons: Mapping[str, Pod]) -> NodeTemplate:
    """With a pod of each DaemonSet that is sure to land on it. Those come once the node is up."""
    up = replace(node, from_zero=False)
    for name, pod in daemons.items():
        if not why_not(pod, up):
            up = replace(up.less(needs(pod)), daemons={**up.daemons, name: pod})
    return replace(up, from_zero=node.from_zero)


def needs(pod: Pod) -> dict[str, Decimal]:
    """All that the pod takes from a node."""
    claims = {CLAIMS: Decimal(pod.claimed_gpus)} if pod.claimed_gpus else {}
    return dict(pod.requests) | {"pods": Decimal(1)} | claims


def offers(node: NodeTemplate) -> Amounts:
    return {**node.allocatable, CLAIMS: None if node.dra_gpus is None else Decimal(node.dra_gpus)}


def pods_per_node(pod: Pod, node: NodeTemplate) -> int | None:
    """How many such pods one node holds. None where the node's size is not known."""
    pods = pods_within(needs(pod), offers(node))
    return pods and (1 if keeps_apart(pod) else pods)


def keeps_apart(pod: Pod) -> bool:
    """Whether a node takes one such pod at the most, whatever its size."""
    return bool(pod.host_ports) or any(each.key == HOSTNAME for each in pod.apart)


def pods_within(need: Mapping[str, Decimal], free: Amounts) -> int | None:
    """On a node that has that much left."""
    counts = []
    for resource, amount in need.items():
        if (left := free.get(resource, 0)) is None:
            return None
        counts.append(left / amount)
    return int(min(counts))


def is_busy(node: NodeTemplate, pods: Sequence[Pod], threshold: float | None) -> bool:
    """Whether these pods use too much of the node for the autoscaler to empty it.

    `threshold` is the cluster's. A GPU node is measured by its GPUs alone, against one that Kapsule
    does not offer.
    """
    if gpus := node.allocatable.get(GPU) or node.dra_gpus:
        return float(sum(pod.gpus for pod in pods) / gpus) >= UTILIZATION_THRESHOLD
    return any(
        float(sum(dict(pod.requests).get(name, 0) for pod in pods) / offered)
        >= (threshold or UTILIZATION_THRESHOLD)
        for name in ("cpu", "memory")
        if (offered := node.allocatable.get(name))
    )


def preference(pod: Pod, type: InstanceType) -> tuple[bool, float]:
    """Sorts the cheapest first, but a GPU that the pod would not use last: others wait for it."""
    return (type.gpus > 0 and not pod.gpus, type.hourly_price)


def _unmet(term: Term, node: NodeTemplate) -> list[Reason]:
    return [
        Reason(
            "label",
            requirement.key,
            f"selects {requirement}, and {found.fact}",
            found.fixes[0],
            found.certain,
            after_boot=found.after_boot,
            alternatives=found.fixes[1:],
            pool_edit=KEEP_A_NODE if found.after_boot else None,
        )
        for requirement in term
        if (found := mismatch(requirement, node))
    ]


def _unmet_affinity(terms: tuple[Term, ...], node: NodeTemplate) -> list[Reason]:
    """The reasons of the term that comes closest."""
    if not terms:
        text = "has a node affinity whose terms are all empty"
        return [Reason("label", "", text, "remove the node affinity")]
    if len(terms) == 1:
        return _unmet(terms[0], node)
    return min(
        (_unmet(term, node) for term in terms),
        key=lambda reasons: (rules_out(reasons), len(reasons)),
    )


def _missing_topology(pod: Pod, node: NodeTemplate) -> Iterator[Reason]:
    """Spread and pod affinity need their key on the node. Anti-affinity does not."""
    spread = ("must spread over", "set whenUnsatisfiable: ScheduleAnyway for")
    beside = ("has a pod affinity by", "remove the required pod affinity by")
    uses = [*((each.key, *spread) for each in pod.spread), *((key, *beside) for key in pod.beside)]
    for key, use, fix in uses:
        if found := mismatch(Requirement(key, "Exists"), node):
            other = f"set topologyKey: {HOSTNAME} in place of {key}"
            text = f"{use} {key}, and {found.fact}"
            yield Reason(
                "topology", key, text, f"{fix} {key}", found.certain, alternatives=(other,)
            )


def _unreachable(volumes: Iterable[VolumePlace], node: NodeTemplate) -> Iterator[Reason]:
    for claim, terms in volumes:
        for reason in _unmet_affinity(terms, node):
            text = f"mounts {claim}, whose volume {reason}"
            zone = node.labels.get("topology.kubernetes.io/zone")
            fix = f"give {claim} a volume in {zone}" if zone else "select a pool in its zone"
            yield Reason("topology", reason.key, text, fix, reason.certain)


def _untolerated(pod: Pod, node: NodeTemplate) -> Iterator[Reason]:
    for taint in node.taints:
        if repels(taint) and not pod.tolerates(taint):
            fix = f"add the toleration {{key: {taint.key}, operator: Exists}}"
            if "tolerations" in pod.unknown:
                text = f"has tolerations that are not known yet, and the node is tainted {taint}"
                yield Reason("taint", taint.key, text, fix, certain=False)
            else:
                yield Reason("taint", taint.key, f"does not tolerate the taint {taint}", fix)


def _unmet_requests(pod: Pod, node: NodeTemplate) -> Iterator[Reason]:
    for resource, amount in pod.requests:
        has = node.allocatable.get(resource) or 0
        if resource == GPU and resource in node.allocatable and not node.slices.is_known:
            has = node.whole_gpus or 0  # Slicing is taken to leave no fewer.
        if amount > has:
            yield _too_little(resource, amount, node)
        elif resource == GPU and node.from_zero and amount > (node.whole_gpus or amount):
            text = (
                f"needs {amount} slices, and the autoscaler may go by the "
                f"{counted(node.whole_gpus or 0, 'whole GPU')} of a node until the pool has one"
            )
            fix = f"request at most {GPU}: {node.whole_gpus}"
            yield Reason("resource", GPU, text, fix, certain=False, pool_edit=KEEP_A_NODE)
    if node.allocatable.get("pods") == 0:
        pods = node.capacity.get("pods")
        text = f"needs a place, and DaemonSets take all {pods} that the node has for pods"
        yield Reason("resource", "pods", text, f"raise kubeletArgs.maxPods of pool {node.pool}")


def _too_little(resource: str, amount: Decimal, node: NodeTemplate) -> Reason:
    def reason(fact: str, fix: str = f"remove the request for {resource}") -> Reason:
        text = f"needs {_amount_of(resource, amount)}, and {fact}"
        return Reason("resource", resource, text, fix)

    offered, capacity = node.allocatable.get(resource), node.capacity.get(resource)
    if resource not in node.allocatable and node.maybe_boot_resources.fullmatch(resource):
        if node.slices.is_shared and resource.startswith(("nvidia.com/mig-", f"{GPU}.")):
            fact = f"Kapsule's GPU operator offers each {node.slices} as {GPU}"
            found = reason(fact, f"request {GPU}: {amount} in place of {resource}")
            return replace(found, certain=node.from_zero)  # The operator's settings can be changed.
        if node.from_zero:
            fact = "a node can get that only after it boots, so the empty pool would not wake"
            return replace(reason(fact), pool_edit=KEEP_A_NODE)
        fix = f"check that such a plugin runs on pool {node.pool}"
        return replace(reason("only a device plugin can offer that", fix), certain=False)
    if resource == GPU and resource not in node.allocatable and node.dra_gpus:
        fix = "ask for the GPU with a resource claim"
        return reason("the pool offers its GPUs through DRA alone", fix)
    if resource not in node.allocatable:
        return reason(f"{node.type} has none")
    if offered is None or capacity is None:
        fix = f"check that a node of pool {node.pool} has that much"
        return replace(reason(f"what {node.type} has of it is not known", fix), certain=False)
    fact = f"{node.type} has {_number(resource, capacity)}"
    if resource == GPU and node.slices.is_shared:
        fact += f", each a {node.slices}"
    if offered < capacity:
        kept = _kept(resource, capacity - offered, node)
        fact = (
            f"{node.type} leaves pods {_number(resource, offered)} "
            f"({_number(resource, capacity)} less {kept})"
        )
    if not offered:
        return reason(fact)
    at_most, disk = _quantity(resource, offered), ceil(amount / offered * capacity / GB)
    return replace(
        reason(fact, f"request at most {resource}: {at_most}"),
        assumed=amount <= offered + node.assumed.get(resource, 0),
        at_most=at_most,
        pool_edit=("rootVolumeGb", disk) if resource == DISK else None,
    )


def _kept(resource: str, amount: Decimal, node: NodeTemplate) -> str:
    """DaemonSets are named once they take more than the reserve has for them."""
    takers = {name: dict(pod.requests).get(resource, 0) for name, pod in node.daemons.items()}
    names = sorted(filter(takers.get, takers), key=takers.__getitem__, reverse=True)
    if not names or node.assumed.get(resource):
        return f"a reserve of {_number(resource, amount)}"
    others = f" and {counted(len(names) - 1, 'other')}" if names[1:] else ""
    system = " and the system" if sum(takers.values()) < amount else ""
    return f"{_number(resource, amount)} for DaemonSet {names[0]}{others}{system}"


def _taken_ports(pod: Pod, node: NodeTemplate) -> Iterator[Reason]:
    for port in pod.host_ports:
        for name, daemon in node.daemons.items():
            if any(map(port.clashes_with, daemon.host_ports)):
                text = f"needs host port {port.port}, which DaemonSet {name} has on every node"
                yield Reason(
                    "port", str(port.port), text, f"use a host port other than {port.port}"
                )


def _unserved_claims(pod: Pod, node: NodeTemplate) -> Iterator[Reason]:
    def reason(fact: str, fix: str, certain: bool = True) -> Reason:
        text = f"claims {counted(pod.claimed_gpus, 'GPU')} through DRA, and {fact}"
        return Reason("claim", GPU, text, fix, certain)

    by_request = f"request {GPU}: {pod.claimed_gpus} in place of the claim"
    if node.dra_gpus == 0:
        other = "select a pool with gpuAccess: dra and minSize: 1"
        found = reason("no DRA driver offers any on this pool", by_request)
        yield replace(found, alternatives=(other,))
        return
    if node.dra_gpus is None:
        fix = f"check that one runs on pool {node.pool}"
        yield reason("whether a DRA driver runs on this pool is not known", fix, certain=False)
    elif pod.claimed_gpus > node.dra_gpus:
        yield reason(f"{node.type} has {node.dra_gpus}", f"claim at most {node.dra_gpus}")
    if node.from_zero:
        fix = by_request if GPU in node.allocatable else ""
        found = reason("the autoscaler cannot wake an empty pool for a claim", fix)
        yield replace(found, pool_edit=KEEP_A_NODE)


def _unreadable(pod: Pod) -> Iterator[Reason]:
    # Unknown tolerations matter only on a tainted node.
    for part in sorted(pod.unknown - {"tolerations"}):
        text = f"has a value in its {part} that is not known yet"
        yield Reason("spec", part, text, f"give a plain value in its {part}", certain=False)


def _is_bytes(resource: str) -> bool:
    return resource in ("memory", DISK) or resource.startswith("hugepages-")


def _number(resource: str, amount: Decimal) -> str:
    return gibibytes(float(amount)) if _is_bytes(resource) else f"{amount.normalize():f}"


def _amount_of(resource: str, amount: Decimal) -> str:
    number = _number(resource, amount)
    if noun := {"cpu": "CPU", GPU: "GPU"}.get(resource):
        return f"{number} {noun}{'' if amount == 1 else 's'}"
    return f"{number} of {resource}"


def _quantity(resource: str, amount: Decimal) -> str:
    """As a manifest would have it, rounded down."""
    if not _is_bytes(resource):
        return f"{amount.normalize():f}"
    return f"{amount // 2**30}Gi" if amount >= 10 * 2**30 else f"{amount // 2**20}Mi"
