"""A real node beside `node_template`. Where they differ, `check -f` can be wrong."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from capacity.nodes import NodeTemplate, Reserve, node_template
from capacity.placement import DISK
from capacity.pods import Requirement
from capacity.quantities import GIB, gibibytes
from capacity.scheduling import GPU, repels
from capacity.selectors import mismatch
from capacity.text import listed
from policies.findings import Finding
from poolctl.why.view import Machine, PoolView, View

RESOURCES = ("cpu", "memory", DISK, GPU)
# No one reserve is exact for every type, so a node may have this much more than assumed.
SLACK = Decimal("1.05")
# These tell of a node's state, and not of its pool.
PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler")
PASSES = "`check -f` can pass a pod that will stay Pending."
REFUSES = "`check -f` can refuse a pod that would run."
TELL_US = "send us the output of `poolctl verify --format json`"


class Comparison:
    def __init__(self, pool: PoolView, machine: Machine, reserve: Reserve) -> None:
        self.pool, self.real, self.reserve = pool, machine.empty, reserve
        self.assumed = node_template(pool.pool, pool.type, reserve)
        self.expected, self.allocatable = _offered(self.assumed), _offered(self.real)
        self.daemons: Counter[Any] = Counter()
        for pod in machine.pods:
            self.daemons.update(dict(pod.needs.requests) if pod.comes_with_its_node else {})
        self.room = {key: self.allocatable.get(key, 0) - self.daemons[key] for key in RESOURCES}

    @classmethod
    def of(cls, view: View, name: str, node: str = "") -> "Comparison | None":
        """With the named node, or else any of the pool's. None for a pool that has none."""
        reserve = view.stack.guardrails.reserve if view.stack else Reserve()
        for pool in view.pools:
            if pool.name == name and pool.type and pool.machines:
                return cls(pool, min(pool.machines, key=lambda each: each.name != node), reserve)
        return None

    def findings(self, seen: Sequence["Comparison"]) -> list[Finding]:
        """One reserve serves the whole stack, so it must suit every node that was `seen`."""
        least = _largest([each._least_reserve() for each in seen])
        return [*self._sizes(least), *self._labels(), *self._taints()]

    def _least_reserve(self) -> Reserve:
        """The smallest that promises no more than this node has, in whole percent and 10m."""

        def is_enough(percent: int) -> bool:
            node = node_template(self.pool.pool, self.pool.type, Reserve(percent))
            return _offered(node)["memory"] <= self.room["memory"]

        cpu = max((self.assumed.capacity["cpu"] or 0) - self.room["cpu"], 0)
        return Reserve(next(filter(is_enough, range(99)), 99), math.ceil(cpu * 100) / 100)

    def _sizes(self, least: Reserve) -> Iterator[Finding]:
        short = {key for key, has in self.expected.items() if self.room[key] < has}
        spare = {key for key, has in self.expected.items() if self.room[key] > has * SLACK}
        safe = _largest([least, self.reserve])  # Pools that were not seen may need the present one.
        lower = f"if every pool's node was seen, {_set(least)}"
        if least == safe:
            lower = "leave guardrails.nodeReserve as it is: another pool's node needs that much"
        less_disk = f"request at most {DISK}: {self.room[DISK] // GIB}Gi on this pool"
        nvidia = "run `poolctl doctor`, and check NVIDIA's pods in kube-system"
        for rule, what, keys, fix in (
            ("reserve", "less room", short - {DISK, GPU}, _set(safe)),
            ("reserve", "more room", spare - {DISK, GPU}, lower),
            ("disk", "less disk", short & {DISK}, less_disk),
            ("disk", "more disk", spare & {DISK}, TELL_US),
            ("gpus", "another number of GPUs", (short | spare) & {GPU}, nvidia),
        ):
            if keys:
                detail = [*map(self._describe, sorted(keys)), PASSES if keys & short else REFUSES]
                yield self._finding(rule, what, detail, fix)

    def _describe(self, key: str) -> str:
        room, expected = shown(key, self.room[key]), shown(key, self.expected[key])
        taken = f" DaemonSets take {shown(key, self.daemons[key])}." * bool(self.daemons[key])
        return f"{key}: it leaves pods {room}, and {expected} was assumed.{taken}"

    def _labels(self) -> Iterator[Finding]:
        real, expected = self.real.labels, {**self.assumed.boot_labels, **self.assumed.labels}
        up = replace(self.assumed, from_zero=False)
        doubts = {key: mismatch(Requirement(key, "Exists"), up) for key in real}
        extra = [key for key, doubt in doubts.items() if doubt and doubt.certain]
        detail = [f"It lacks {key}." for key in expected if key not in real]
        for key in (key for key in real if expected.get(key) not in (None, real[key])):
            detail.append(f"It has {key}={real[key]}, and {expected[key]} was assumed.")
        if detail := detail + [f"It also has {listed(extra, 10)}."] * bool(extra):
            fix = "select the pool by its name: `check -f` can be wrong about these labels"
            yield self._finding("labels", "other labels", detail, fix, TELL_US)

    def _taints(self) -> Iterator[Finding]:
        real, assumed = (
            {str(x) for x in node.taints if repels(x) and not x.key.startswith(PASSING_TAINTS)}
            for node in (self.real, self.assumed)
        )
        detail = [f"It also has {each}, so {PASSES}" for each in sorted(real - assumed)]
        detail += [
            f"It lacks {each}, so any pod can land on it." for each in sorted(assumed - real)
        ]
        if detail:
            fix = f"make pools.{self.pool.name}.taints agree with the node, and run `pulumi up`"
            yield self._finding("taints", "other taints", detail, fix, TELL_US)

    def _finding(self, rule: str, what: str, detail: list[str], *fixes: str) -> Finding:
        summary = f"A node of pool {self.pool.name} has {what} than assumed."
        return Finding("warn", summary, rule=f"node-{rule}", detail=detail, fixes=fixes)


def shown(resource: str, amount: Decimal | int) -> str:
    return gibibytes(float(amount)) if resource in ("memory", DISK) else f"{float(amount):g}"


def _largest(reserves: Sequence[Reserve]) -> Reserve:
    return Reserve(max(x.memory_percent for x in reserves), max(x.cpu for x in reserves))


def _set(reserve: Reserve) -> str:
    values = f"memoryPercent: {reserve.memory_percent:g}, cpu: {reserve.cpu:g}"
    return f"set guardrails.nodeReserve: {{{values}}}"


def _offered(node: NodeTemplate) -> dict[str, Decimal]:
    """The amounts that are known. GPUs count however the node offers them."""
    amounts = {**node.allocatable, **({GPU: Decimal(node.dra_gpus)} if node.dra_gpus else {})}
    return {key: has for key in RESOURCES if (has := amounts.get(key, Decimal())) is not None}
