"""A real node beside `node_template`. Where they differ, `check -f` can be wrong."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from capacity.nodes import NodeTemplate, Reserve, node_template
from capacity.placement import DISK
from capacity.pods import Requirement
from capacity.quantities import GIB, gibibytes
from capacity.scheduling import GPU, repels
from capacity.selectors import mismatch
from capacity.text import listed
from capacity.values import dig
from policies.findings import Finding
from poolctl.why.view import Machine, PoolView, View

RESOURCES = ("cpu", "memory", DISK, GPU)
RESERVED = ("cpu", "memory")
# No one reserve is exact for every type, so a node may have this much more than assumed.
SLACK = Decimal("1.05")
# These tell of a node's state, and not of its pool.
PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler")
PASSES = "`check -f` can pass a pod that will stay Pending."
REFUSES = "`check -f` can refuse a pod that would run."
TELL_US = "send us the output of `poolctl verify --format json`"


@dataclass(frozen=True)
class Comparison:
    pool: PoolView
    machine: Machine
    reserve: Reserve

    @classmethod
    def of(cls, view: View, name: str, node: str = "") -> "Comparison | None":
        """With the named node, or else any of the pool's. None for a pool that has none."""
        reserve = view.stack.guardrails.reserve if view.stack else Reserve()
        found = [
            cls(pool, machine, reserve)
            for pool in view.pools
            for machine in pool.machines
            if pool.name == name and pool.type
        ]
        return min(found, key=lambda each: each.machine.name != node, default=None)

    @cached_property
    def assumed(self) -> NodeTemplate:
        return node_template(self.pool.pool, self.pool.type, self.reserve)

    @cached_property
    def daemons(self) -> Counter[str]:
        taken: Counter[Any] = Counter()
        for pod in self.machine.pods:
            taken.update(dict(pod.needs.requests) if pod.comes_with_its_node else {})
        return taken

    def expected(self, resource: str) -> Decimal | None:
        return _offered(self.assumed, resource)

    def room(self, resource: str) -> Decimal:
        """What the node leaves a pod of the user's."""
        return (_offered(self.machine.empty, resource) or Decimal()) - self.daemons[resource]

    @cached_property
    def least_reserve(self) -> Reserve:
        """The smallest that promises no more than this node has, in whole percent and 10m."""

        def is_enough(percent: int) -> bool:
            node = node_template(self.pool.pool, self.pool.type, Reserve(percent))
            return (node.allocatable["memory"] or 0) <= self.room("memory")

        cpu = max((self.assumed.capacity["cpu"] or 0) - self.room("cpu"), Decimal())
        return Reserve(next(filter(is_enough, range(99)), 99), math.ceil(cpu * 100) / 100)

    def is_short_of(self, resource: str) -> bool:
        return self.room(resource) < (self.expected(resource) or 0)

    def has_spare(self, resource: str) -> bool:
        expected = self.expected(resource)
        return expected is not None and self.room(resource) > expected * SLACK

    def describe(self, resource: str) -> str:
        room, expected, daemons = (
            shown(resource, amount)
            for amount in (self.room(resource), self.expected(resource), self.daemons[resource])
        )
        taken = f" DaemonSets take {daemons}." if self.daemons[resource] else ""
        return f"{resource}: it leaves pods {room}, and {expected} was assumed.{taken}"

    def document(self) -> dict[str, Any]:
        node = self.machine.empty
        amounts = {
            "capacity": node.capacity.get,
            "allocatable": lambda resource: _offered(node, resource),
            "daemonSets": self.daemons.__getitem__,
            "assumed": self.expected,
        }
        return {
            "kubeletVersion": dig(self.machine.object, "status", "nodeInfo", "kubeletVersion"),
            **{
                key: {each: float(amount) for each in RESOURCES if (amount := of(each))}
                for key, of in amounts.items()
            },
            "labels": sorted(node.labels),  # Their values hold ids and addresses.
            "taints": list(map(str, node.taints)),
        }


def shown(resource: str, amount: Decimal | int | None) -> str:
    if amount is None:
        return "?"
    return gibibytes(float(amount)) if resource in ("memory", DISK) else f"{float(amount):g}"


def reserve_for(comparisons: Sequence[Comparison]) -> Reserve:
    """One reserve serves the whole stack, so it must suit every node."""
    least = [each.least_reserve for each in comparisons]
    return Reserve(max(each.memory_percent for each in least), max(each.cpu for each in least))


def differences(node: Comparison, least: Reserve) -> list[Finding]:
    """`least` is the smallest reserve that suits every node that was seen."""
    found = [*_reserved(node, least), *_disk(node), *_gpus(node), *_labels(node), *_taints(node)]
    return [replace(each, pool=node.pool.name) for each in found]


def _reserved(node: Comparison, least: Reserve) -> Iterator[Finding]:
    now = node.reserve
    # Pools that were not seen may need all of the present one.
    safe = Reserve(max(now.memory_percent, least.memory_percent), max(now.cpu, least.cpu))
    if short := list(filter(node.is_short_of, RESERVED)):
        detail = [*map(node.describe, short), PASSES]
        yield _finding(node, "node-reserve", "less room than assumed", detail, _set(safe))
    if spare := list(filter(node.has_spare, RESERVED)):
        fix = f"if every pool's node was seen, {_set(least)}"
        if least == safe:
            fix = "leave guardrails.nodeReserve as it is: another pool's node needs that much"
        detail = [*map(node.describe, spare), REFUSES]
        yield _finding(node, "node-reserve", "more room than assumed", detail, fix)


def _disk(node: Comparison) -> Iterator[Finding]:
    if node.is_short_of(DISK):
        fix = f"request at most {DISK}: {node.room(DISK) // GIB}Gi on this pool"
        detail = [node.describe(DISK), PASSES]
        yield _finding(node, "node-disk", "less disk than assumed", detail, fix)
    elif node.has_spare(DISK):
        detail = [node.describe(DISK), REFUSES]
        yield _finding(node, "node-disk", "more disk than assumed", detail, TELL_US)


def _gpus(node: Comparison) -> Iterator[Finding]:
    if node.expected(GPU) not in (None, node.room(GPU)):
        detail = [node.describe(GPU), PASSES if node.is_short_of(GPU) else REFUSES]
        fixes = ["run `poolctl doctor`", "check NVIDIA's pods in kube-system on that node"]
        yield _finding(node, "node-gpus", "another number of GPUs than assumed", detail, *fixes)


def _labels(node: Comparison) -> Iterator[Finding]:
    real, assumed = node.machine.empty.labels, node.assumed
    expected = {**assumed.boot_labels, **assumed.labels}
    missing = [key for key in expected if key not in real]
    other = [key for key in expected if key in real and expected[key] not in (None, real[key])]
    extra = [
        key
        for key in real
        if key not in expected
        and (found := mismatch(Requirement(key, "Exists"), replace(assumed, from_zero=False)))
        and found.certain
    ]
    if missing or other or extra:
        detail = [
            f"It lacks {listed(missing, 10)}." * bool(missing),
            *(f"It has {key}={real[key]}, and {expected[key]} was assumed." for key in other),
            f"It also has {listed(extra, 10)}." * bool(extra),
            "`check -f` can be wrong about a pod that selects one of these.",
        ]
        fixes = ["select the pool by its name, and not by these labels", TELL_US]
        yield _finding(node, "node-labels", "other labels than assumed", detail, *fixes)


def _taints(node: Comparison) -> Iterator[Finding]:
    real, assumed = (
        {str(each) for each in taints if repels(each) and not each.key.startswith(PASSING_TAINTS)}
        for taints in (node.machine.empty.taints, node.assumed.taints)
    )
    if real != assumed:
        detail = [
            *(f"It also has {each}, so {PASSES}" for each in sorted(real - assumed)),
            *(f"It lacks {each}, so any pod can land on it." for each in sorted(assumed - real)),
        ]
        fix = f"make pools.{node.pool.name}.taints agree with the node, and run `pulumi up`"
        yield _finding(node, "node-taints", "other taints than assumed", detail, fix, TELL_US)


def _finding(node: Comparison, rule: str, what: str, detail: list[str], *fixes: str) -> Finding:
    summary = f"A node of pool {node.pool.name} has {what}."
    return Finding("warn", summary, rule=rule, detail=detail, fixes=fixes)


def _set(reserve: Reserve) -> str:
    values = f"memoryPercent: {reserve.memory_percent:g}, cpu: {reserve.cpu:g}"
    return f"set guardrails.nodeReserve: {{{values}}}"


def _offered(node: NodeTemplate, resource: str) -> Decimal | None:
    """GPUs count however the node offers them."""
    if resource == GPU and node.dra_gpus:
        return Decimal(node.dra_gpus)
    return node.allocatable.get(resource, Decimal())
