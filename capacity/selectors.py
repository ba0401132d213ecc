"""Whether a node has the labels that a pod selects. Some come only after it boots."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from capacity.nodes import NodeTemplate
from capacity.pods import Pod, Requirement
from capacity.scheduling import GROUP_PREFIX, POOL_LABEL


class Mismatch(NamedTuple):
    fact: str  # about the node: "the node has no such label"
    fixes: tuple[str, ...]
    certain: bool = True
    after_boot: bool = False  # a node that is up may have the label


def mismatch(requirement: Requirement, node: NodeTemplate) -> Mismatch | None:
    key = requirement.key
    if key not in node.labels:
        return _absent(requirement, node)
    value = node.labels[key]
    if requirement.operator in ("Exists", "DoesNotExist"):
        if _meets(requirement, ""):
            return None
        return Mismatch("the node has that label", (_remove(requirement),))
    if requirement.values is None:
        return Mismatch("that cannot be compared", (f"give {key} a plain value",), certain=False)
    if value is None:
        fixes = (_by_name(requirement, node),)
        return Mismatch("a new node's value for that is not known", fixes, certain=False)
    if _meets(requirement, value):
        return None
    instead = "" if requirement.operator == "In" else f" in place of {requirement}"
    return Mismatch(f"the node has {key}={value}", (f"select {key}={value}{instead}",))


def _absent(requirement: Requirement, node: NodeTemplate) -> Mismatch | None:
    key = requirement.key
    if _comes_after_boot(key, node):
        return _after_boot(requirement, node)
    if node.maybe_labels.fullmatch(key):
        fact = "the node may or may not have that label"
        return Mismatch(fact, (_by_name(requirement, node),), certain=False)
    if _meets(requirement, None):
        return None
    fixes = [_remove(requirement)]
    if key.startswith(GROUP_PREFIX):
        fixes.insert(0, f"list {node.pool} under groups.{key.removeprefix(GROUP_PREFIX)}")
    elif requirement.operator in ("In", "Exists"):
        value = next(iter(requirement.values or ()), "true")
        fixes.append(f'add the label {key}: "{value}" to pool {node.pool}')
    return Mismatch("the node has no such label", tuple(fixes))


def _after_boot(requirement: Requirement, node: NodeTemplate) -> Mismatch | None:
    key, value = requirement.key, node.boot_labels.get(requirement.key)
    fixes = (_by_name(requirement, node),)
    # The operator appends to a GPU's product name when its own settings share or split the GPU.
    is_variant = any(wanted.startswith(f"{value}-") for wanted in requirement.values or ())
    is_known = value is not None and requirement.values is not None and not is_variant
    if is_known and not _meets(requirement, value):
        return Mismatch(f"the node gets {key}={value}", fixes)
    if node.from_zero and not _meets(requirement, None):
        fact = "a node gets that label only after it boots, so the empty pool would not wake"
        return Mismatch(fact, fixes, after_boot=True)
    if is_known:
        return None
    fact = "whether the node gets that label after it boots is not known"
    return Mismatch(fact, fixes, certain=False)


def _remove(requirement: Requirement) -> str:
    return f"remove the selector {requirement}"


def _by_name(requirement: Requirement, node: NodeTemplate) -> str:
    return f"select {POOL_LABEL}={node.pool} in place of {requirement.key}"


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


def required(pod: Pod) -> list[Requirement]:
    """What every node of the pod must meet."""
    return [*pod.selector, *(pod.affinity[0] if len(pod.affinity) == 1 else ())]


class NodeIndex:
    """Narrows nodes down by a selector, so that a thousand pods need not each try a thousand pools."""

    def __init__(self, nodes: Sequence[NodeTemplate]) -> None:
        self.nodes = nodes
        self._by_label: dict[str, dict[str | None, list[int]]] = {}

    def candidates(self, pod: Pod) -> Sequence[NodeTemplate]:
        """In their given order. `why_not` rules out every node that is left out."""
        narrowed = [
            self._with(key, values)
            for key, operator, values in required(pod)
            if operator == "In" and values
        ]
        if not narrowed:
            return self.nodes
        return [self.nodes[position] for position in min(narrowed, key=len)]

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
