"""What a stack's pools cost in a month, and how that differs from another stack's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING

from capacity.account import Account
from capacity.errors import Unavailable
from capacity.pools import NodePool
from capacity.pricing import cents, disks_monthly, euros, hourly, idle_size, ips_monthly, monthly
from capacity.text import listed
from policies.settings.guardrails import Budget
from pools.spec import StackSpec

if TYPE_CHECKING:
    from capacity.manifests.objects import Manifest
    from policies.model.pods.always_on import IdleNodes


@dataclass(frozen=True)
class PoolCost:
    name: str
    type: str
    zone: str
    min_nodes: int
    max_nodes: int
    hourly: Decimal
    idle: Decimal
    peak: Decimal
    idle_nodes: Decimal  # on average
    always_on: Sequence[str]  # the workloads that keep it above its minimum

    @property
    def nodes(self) -> str:
        return (
            str(self.max_nodes)
            if self.min_nodes == self.max_nodes
            else f"{self.min_nodes}-{self.max_nodes}"
        )


@dataclass(frozen=True)
class Extra:
    """Something that nodes cost besides their instances."""

    title: str
    key: str
    idle: Decimal
    peak: Decimal


@dataclass(frozen=True)
class BudgetUse:
    """An amount beside its limit in `guardrails.budget`."""

    title: str
    key: str
    amount: Decimal
    limit: Decimal

    @property
    def is_over(self) -> bool:
        return self.amount > self.limit

    def __str__(self) -> str:
        margin = f"{euros(abs(self.amount - self.limit))} {'over' if self.is_over else 'left'}"
        return f"{euros(self.amount)} of {euros(self.limit)}, {margin}"


@dataclass(frozen=True)
class Costs:
    pools: list[PoolCost]
    budget: Budget
    unpriced: list[str]  # a sentence on each pool that the totals leave out
    extras: list[Extra]
    keeps_nodes: bool  # scale-down is off
    uncounted: Sequence[str] = ()  # why some always-on pods are not in the idle month

    @property
    def idle(self) -> Decimal:
        return cents(sum((pool.idle for pool in self.pools), Decimal()))

    @property
    def peak(self) -> Decimal:
        return cents(sum((pool.peak for pool in self.pools), Decimal()))

    @property
    def all_together(self) -> Extra:
        idle, peak = (
            sum(extra.idle for extra in self.extras),
            sum(extra.peak for extra in self.extras),
        )
        return Extra("With both", "withDisksAndIps", self.idle + idle, self.peak + peak)

    @property
    def warnings(self) -> list[str]:
        lines = [
            f"Pool {pool.name} stays up for {listed(pool.always_on)}, "
            f"so its idle month costs {euros(pool.idle)}."
            for pool in self.pools
            if pool.always_on
        ]
        if self.keeps_nodes and self.idle != self.peak:
            lines.append(
                "autoscaler.disableScaleDown keeps every node that was woken. Once each pool has "
                f"been at its maximum, an idle month costs as much as the peak: {euros(self.peak)}."
            )
        return [*lines, *self.uncounted]

    @property
    def budget_uses(self) -> list[BudgetUse]:
        highest = max((pool.hourly for pool in self.pools), default=Decimal())
        limits = (
            ("Idle month", "idleMonthly", self.idle, self.budget.idle_monthly),
            ("Peak month", "peakMonthly", self.peak, self.budget.peak_monthly),
            ("Highest hourly price", "nodeHourly", highest, self.budget.node_hourly),
        )
        return [
            BudgetUse(title, key, amount, Decimal(str(limit)))
            for title, key, amount, limit in limits
            if limit is not None
        ]


@dataclass(frozen=True)
class PoolChange:
    name: str
    before: PoolCost | None
    after: PoolCost | None

    @property
    def idle(self) -> Decimal:
        before, after = (each.idle if each else Decimal() for each in (self.before, self.after))
        return after - before

    @property
    def peak(self) -> Decimal:
        before, after = (each.peak if each else Decimal() for each in (self.before, self.after))
        return after - before

    @property
    def what(self) -> str:
        if not self.before or not self.after:
            return "added" if self.after else "removed"
        old, new = self.before, self.after
        pairs = (
            ("", old.type, new.type),
            ("", old.zone, new.zone),
            ("nodes ", old.nodes, new.nodes),
            ("idle nodes ", *(f"{float(each.idle_nodes):.3g}" for each in (old, new)))
            if old.min_nodes == new.min_nodes
            else ("", "", ""),
        )
        return ", ".join(f"{noun}{was} to {now}" for noun, was, now in pairs if was != now)


def costs_of(stack: StackSpec, account: Account, manifests: Sequence["Manifest"] = ()) -> Costs:
    """Raises `Unavailable` when the catalog cannot be read."""
    declared = stack.node_pools
    account.prefetch(*(partial(account.catalog, zone) for zone in {pool.zone for pool in declared}))
    kept, uncounted = {}, []
    try:
        kept = _kept_up(stack, account, manifests) if manifests else {}
    except Unavailable as error:
        uncounted.append(f"The idle month leaves out always-on pods. {error}")
    pools, unpriced, sizes = [], [], {}
    for pool in declared:
        nodes, workloads = kept.get(pool.name, (0, []))
        sizes[pool] = size = idle_size(pool, nodes)
        type = account.catalog(pool.zone).get(pool.type)
        if type and type.hourly_price:
            prices = hourly(type), monthly(type, size), monthly(type, pool.max_nodes)
            bounds = pool.min_nodes, pool.max_nodes
            pools.append(
                PoolCost(pool.name, pool.type, pool.zone, *bounds, *prices, size, workloads)
            )
        else:
            unpriced.append(
                f"Pool {pool.name} is left out: "
                f"the catalog of {pool.zone} has no price for {pool.type}."
            )
    extras = [
        _extra("Root disks", "rootDisks", disks_monthly, sizes),
        _extra("Public IPs", "publicIps", ips_monthly, sizes),
    ]
    keeps_nodes = stack.cluster.autoscaler.disable_scale_down
    return Costs(pools, stack.guardrails.budget, unpriced, extras, keeps_nodes, uncounted)


def _kept_up(
    stack: StackSpec, account: Account, manifests: Sequence["Manifest"]
) -> dict[str, "IdleNodes"]:
    # Only a stack with manifests needs the model of pods.
    from policies.model.context import Context
    from policies.model.pods.always_on import idle_nodes
    from pools.changes.change import plan_of

    plan = plan_of(stack)
    plan = replace(plan, manifests={plan.clusters[0]: list(manifests)})
    return idle_nodes(Context(plan, account, stack.guardrails, account.taken_at.date()))


def _extra(
    title: str,
    key: str,
    month: Callable[[NodePool, Decimal], Decimal],
    idle_sizes: dict[NodePool, Decimal],
) -> Extra:
    idle = sum((month(pool, size) for pool, size in idle_sizes.items()), Decimal())
    peak = sum((month(pool, Decimal(pool.max_nodes)) for pool in idle_sizes), Decimal())
    return Extra(title, key, cents(idle), cents(peak))


def changes(before: Costs, after: Costs) -> list[PoolChange]:
    old, new = ({pool.name: pool for pool in costs.pools} for costs in (before, after))
    return [
        PoolChange(name, old.get(name), new.get(name))
        for name in new | old
        if old.get(name) != new.get(name)
    ]


def extra_changes(before: Costs, after: Costs) -> list[Extra]:
    pairs = zip(before.extras, after.extras, strict=True)
    return [
        Extra(new.title, new.key, new.idle - old.idle, new.peak - old.peak)
        for old, new in pairs
        if old != new
    ]
