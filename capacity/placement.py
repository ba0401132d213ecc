"""Whether a pod could run on a node, and if not, why."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from capacity.nodes import NodeTemplate
from capacity.pods import Pod, Requirement, Term
from capacity.quantities import gibibytes
from capacity.scaleway.records import InstanceType
from capacity.scheduling import GPU, GROUP_PREFIX, POOL_LABEL, repels
from capacity.text import counted

KEEP_A_NODE = "set the pool's minSize to 1"
UTILIZATION_THRESHOLD = 0.5  # the autoscaler's default

Kind = Literal[
    "label", "taint", "resource", "port", "priority", "claim", "volume", "queue", "spec", "pool"
]


@dataclass(frozen=True)
class Reason:
    kind: Kind
    key: str  # the label, taint or resource that it is about
    text: str  # reads on from the pod: "needs 2 GPUs, and L40S-1-48G has 1"
    fix: str  # an instruction, in lower case and with no full stop
    certain: bool = True  # False is "cannot tell"
    assumed: bool = False  # the node is big enough, but for the assumed reserve
    after_boot: bool = False  # a node that is up may have the label
    alternatives: tuple[str, ...] = ()  # other fixes, the best first

    def __str__(self) -> str:
        return self.text


def why_not(pod: Pod, node: NodeTemplate) -> list[Reason]:
    """Every reason why the pod would not get such a node. Empty when it would."""
    return [
        *_unmet(pod.selector, node),
        *_unmet_affinity(pod, node),
        *_untolerated(pod, node),
        *_unmet_requests(pod, node),
        *_unserved_claims(pod, node),
        *_unreadable(pod),
    ]


def with_daemons(node: NodeTemplate, daemons: Mapping[str, Pod]) -> NodeTemplate:
    """With a pod of each DaemonSet that is sure to land on it. Those come once the node is up."""
    up = replace(node, from_zero=False)
    for name, pod in daemons.items():
        if not why_not(pod, up):
            up = up.less(dict(pod.requests, pods=Decimal(1)))
            up = replace(up, daemons={**up.daemons, name: pod})
    return replace(up, from_zero=node.from_zero)


def rules_out(reasons: Iterable[Reason]) -> bool:
    return any(reason.certain for reason in reasons)


def pods_per_node(pod: Pod, node: NodeTemplate) -> int | None:
    """How many such pods one node holds. None where the node's size is not known."""
    counts = []
    for resource, amount in (*pod.requests, ("pods", Decimal(1))):
        if (offered := node.allocatable.get(resource, Decimal())) is None:
            return None
        counts.append(int(offered / amount))
    if pod.claimed_gpus:
        if node.dra_gpus is None:
            return None
        counts.append(node.dra_gpus // pod.claimed_gpus)
    return min(counts)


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
    """Sorts the cheapest first, but a GPU that the pod would not use last: it is scarce, and others wait for it."""
    return (type.gpus > 0 and not pod.gpus, type.hourly_price)


class NodeIndex:
    """Narrows many nodes down by a pod's selector, so that a thousand pods need not each try a thousand pools."""

    def __init__(self, nodes: Sequence[NodeTemplate]) -> None:
        self.nodes = nodes
        self._by_label: dict[str, dict[str | None, list[int]]] = {}

    def candidates(self, pod: Pod) -> Sequence[NodeTemplate]:
        """In their given order. `why_not` rules out every node that is left out."""
        required = [*pod.selector, *(pod.affinity[0] if len(pod.affinity) == 1 else ())]
        narrowed = [
            self._with(key, values)
            for key, operator, values in required
            if operator == "In" and values
        ]
        return (
            [self.nodes[position] for position in min(narrowed, key=len)]
            if narrowed
            else self.nodes
        )

    def _with(self, key: str, values: Iterable[str]) -> list[int]:
        if key not in self._by_label:
            self._by_label[key] = defaultdict(list)
            for position, node in enumerate(self.nodes):
                if (
                    key in node.labels
                    or node.maybe_labels.fullmatch(key)
                    or _comes_after_boot(key, node)
                ):
                    self._by_label[key][node.labels.get(key)].append(position)
        return sorted(
            position for value in {*values, None} for position in self._by_label[key].get(value, ())
        )


def _unmet(term: Term, node: NodeTemplate) -> list[Reason]:
    return [reason for requirement in term if (reason := _mismatch(requirement, node))]


def _unmet_affinity(pod: Pod, node: NodeTemplate) -> list[Reason]:
    """The reasons of the term that comes closest."""
    if not pod.affinity:
        return [
            Reason(
                "label",
                "",
                "has a node affinity whose terms are all empty",
                "remove the node affinity",
            )
        ]
    if len(pod.affinity) == 1:
        return _unmet(pod.affinity[0], node)
    return min(
        (_unmet(term, node) for term in pod.affinity),
        key=lambda reasons: (rules_out(reasons), len(reasons)),
    )


def _mismatch(requirement: Requirement, node: NodeTemplate) -> Reason | None:
    key = requirement.key
    if key not in node.labels and _comes_after_boot(key, node):
        return _mismatch_after_boot(requirement, node)
    if key not in node.labels and node.maybe_labels.fullmatch(key):
        return _label_reason(requirement, "the node may or may not have that label", certain=False)
    if key not in node.labels:
        fix = f"remove that selector, or add the label {key} to the pool"
        if key.startswith(GROUP_PREFIX):
            fix = (
                "remove that selector, "
                f"or list the pool under groups.{key.removeprefix(GROUP_PREFIX)}"
            )
        return (
            None
            if _meets(requirement, None)
            else _label_reason(requirement, "the node has no such label", fix)
        )
    value = node.labels[key]
    if requirement.operator in ("Exists", "DoesNotExist"):
        return (
            None
            if _meets(requirement, "")
            else _label_reason(requirement, "the node has that label")
        )
    if requirement.values is None:
        return Reason(
            "label",
            key,
            f"selects {key} by a value that is not known yet",
            "give a plain value",
            False,
        )
    if value is None:
        fix = f"select {POOL_LABEL}={node.pool} in its place"
        return _label_reason(
            requirement, "a new node's value for that is not known", fix, certain=False
        )
    if _meets(requirement, value):
        return None
    return _label_reason(requirement, f"the node has {key}={value}", f"select {key}={value}")


def _mismatch_after_boot(requirement: Requirement, node: NodeTemplate) -> Reason | None:
    key, value = requirement.key, node.boot_labels.get(requirement.key)
    by_name = f"select {POOL_LABEL}={node.pool} in its place"
    # The operator appends to a GPU's product name when the GPU is shared or split.
    is_variant = any(wanted.startswith(f"{value}-") for wanted in requirement.values or ())
    is_known = value is not None and requirement.values is not None and not is_variant
    if is_known and not _meets(requirement, value):
        return _label_reason(requirement, f"the node gets {key}={value}", by_name)
    if node.from_zero and not _meets(requirement, None):
        fact = (
            "a node gets that label only after it boots, "
            "so the autoscaler would not wake the empty pool"
        )
        return replace(
            _label_reason(requirement, fact, f"{by_name}, or {KEEP_A_NODE}"), after_boot=True
        )
    if is_known:
        return None
    return _label_reason(
        requirement, "whether the node gets that label after it boots is not known", certain=False
    )


def _comes_after_boot(key: str, node: NodeTemplate) -> bool:
    return key in node.boot_labels or bool(node.maybe_boot_labels.fullmatch(key))


def _meets(requirement: Requirement, value: str | None) -> bool:
    """`value` is None where the node lacks the label."""
    _, operator, values = requirement
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if operator in ("In", "NotIn"):
        return (value in (values or ())) == (operator == "In")
    numbers = [
        int(text)
        for text in (value, *(values or ()))
        if text and re.fullmatch(r"[-+]?\d{1,18}", text)
    ]
    if len(numbers) != 2 or len(values or ()) != 1:
        return False
    return {"Gt": numbers[0] > numbers[1], "Lt": numbers[0] < numbers[1]}.get(operator, False)


def _label_reason(
    requirement: Requirement, fact: str, fix: str = "change that selector", certain: bool = True
) -> Reason:
    return Reason("label", requirement.key, f"selects {requirement}, and {fact}", fix, certain)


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
        if amount > (node.allocatable.get(resource) or 0):
            yield from _too_little(resource, amount, node)


def _too_little(resource: str, amount: Decimal, node: NodeTemplate) -> Iterator[Reason]:
    def reason(fact: str, fix: str) -> Reason:
        return Reason(
            "resource", resource, f"needs {_amount_of(resource, amount)}, and {fact}", fix
        )

    offered, capacity = node.allocatable.get(resource), node.capacity.get(resource)
    if resource not in node.allocatable and node.maybe_boot_resources.fullmatch(resource):
        if node.from_zero:
            fact = (
                "a node can get that resource only after it boots, "
                "so the autoscaler would not wake the empty pool"
            )
            yield reason(fact, f"remove that request, or {KEEP_A_NODE} and run its device plugin")
        else:
            fact = "only a device plugin on the node can offer that"
            yield replace(reason(fact, "check that such a plugin runs there"), certain=False)
    elif resource == GPU and resource not in node.allocatable and node.dra_gpus:
        yield reason(
            "the pool offers its GPUs through DRA alone", "ask for the GPU with a resource claim"
        )
    elif resource not in node.allocatable:
        yield reason(f"{node.type} has none", "remove that request, or use a type that has it")
    elif offered is None or capacity is None:
        yield replace(
            reason(f"what {node.type} has of it is not known", "check that it is enough"),
            certain=False,
        )
    else:
        fact = f"{node.type} has {_number(resource, capacity)}"
        if offered < capacity:
            less = (
                f"{_number(resource, capacity)} less a reserve of "
                f"{_number(resource, capacity - offered)}"
            )
            fact = f"{node.type} leaves pods {_number(resource, offered)} ({less})"
        more = (
            "raise the pool's rootVolumeGb"
            if resource == "ephemeral-storage"
            else "use a bigger type"
        )
        fix = f"ask for at most {_request(resource, offered)}, or {more}"
        yield replace(reason(fact, fix), assumed=amount <= offered + node.assumed.get(resource, 0))


def _unserved_claims(pod: Pod, node: NodeTemplate) -> Iterator[Reason]:
    def reason(fact: str, fix: str, certain: bool = True) -> Reason:
        return Reason(
            "claim",
            GPU,
            f"claims {counted(pod.claimed_gpus, 'GPU')} through DRA, and {fact}",
            fix,
            certain,
        )

    if not pod.claimed_gpus:
        return
    if node.dra_gpus == 0:
        yield reason(
            "no DRA driver offers any on this pool",
            f"use a pool with gpuAccess: dra, or ask for {GPU}",
        )
        return
    if node.dra_gpus is None:
        yield reason(
            "whether a DRA driver runs on this pool is not known",
            "check that one does",
            certain=False,
        )
    elif pod.claimed_gpus > node.dra_gpus:
        yield reason(
            f"{node.type} has {node.dra_gpus}",
            f"claim at most {node.dra_gpus}, or use a bigger type",
        )
    if node.from_zero:
        yield reason(
            "the autoscaler cannot wake an empty pool for a claim",
            f"{KEEP_A_NODE}, or ask for {GPU}",
        )


def _unreadable(pod: Pod) -> Iterator[Reason]:
    for request in pod.invalid:
        text = f"asks for {request}, which is not a Kubernetes quantity"
        yield Reason("spec", request, text, "write it with a unit such as Mi, Gi, G or m")
    # Unknown tolerations matter only on a tainted node.
    for part in sorted(pod.unknown - {"tolerations"}):
        yield Reason(
            "spec",
            part,
            f"has a value in its {part} that is not known yet",
            "give a plain value",
            False,
        )


def _is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def _number(resource: str, amount: Decimal) -> str:
    return gibibytes(float(amount)) if _is_bytes(resource) else f"{amount.normalize():f}"


def _amount_of(resource: str, amount: Decimal) -> str:
    number = _number(resource, amount)
    if noun := {"cpu": "CPU", GPU: "GPU"}.get(resource):
        return f"{number} {noun}{'' if amount == 1 else 's'}"
    return f"{number} of {resource}"


def _request(resource: str, amount: Decimal) -> str:
    """As a manifest would have it, rounded down."""
    if not _is_bytes(resource):
        return f"{resource}: {amount.normalize():f}"
    return (
        f"{resource}: {amount // 2**30}Gi"
        if amount >= 10 * 2**30
        else f"{resource}: {amount // 2**20}Mi"
    )
