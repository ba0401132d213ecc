"""What is known about a cluster: its pools, the account, the stack file, and its pods."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from capacity.account import Account
from capacity.availability import Demand, Supply
from capacity.errors import Unavailable
from capacity.pool_state import PoolState
from capacity.pools import NodePool
from capacity.scaleway.records import LiveCluster
from policies.findings import Finding
from poolctl.doctor.slices import missing_slices
from poolctl.target import Target
from poolctl.why.report import Report, read_states, read_view
from pools.spec import PoolSpec, StackSpec

if TYPE_CHECKING:
    from poolctl.doctor.advisor import Advisor

Cause = Literal["quota", "stock", "unknown"]


@dataclass(frozen=True)
class Examination:
    cluster: LiveCluster
    states: list[PoolState]
    account: Account
    stack: StackSpec | None
    folder: Path  # of the stack file
    report: Report = field(default_factory=lambda: Report({}, []))
    occupied: frozenset[str] = frozenset()  # the names of the nodes that pods are bound to
    missing_slices: Sequence[Finding] = ()
    unchecked: str | None = None  # why pods were not looked at
    _demands: dict[tuple[object, ...], Demand] = field(default_factory=dict, init=False)

    def supply(self, state: PoolState) -> Supply:
        return Supply(self.account, state.pool.node_type, state.pool.zone)

    def demand(self, state: PoolState, *, as_declared: bool = False) -> Demand:
        """On the pool's quota, from the live pools, or from those pools with the stack file's bounds."""
        supply = self.supply(state)
        if (key := (supply.type, supply.zones, as_declared)) not in self._demands:
            states = (each for each in self.states if each.pool.node_type == supply.type)
            pools = (
                (as_declared and self.wanted(each)) or NodePool.of_live(each.pool)
                for each in states
            )
            self._demands[key] = supply.demand(pools, [self.cluster.id])
        return self._demands[key]

    def declared(self, state: PoolState) -> PoolSpec | None:
        return self.stack.pools.get(state.pool.name) if self.stack else None

    def wanted(self, state: PoolState) -> NodePool | None:
        """The pool as the stack file has it.

        None if the file lacks it, drops it, or gives it another type or zone.
        """
        pool, live = self._declared_pools.get(state.pool.name), state.pool
        return pool if pool and (pool.type, pool.zone) == (live.node_type, live.zone) else None

    def is_lowered(self, state: PoolState) -> bool:
        """Whether the pool can have fewer nodes than the stack file allows it, as it does after `--fix`."""
        wanted = self.wanted(state)
        return bool(
            wanted and state.pool.max_nodes < wanted.max_nodes and state.pool.status != "deleting"
        )

    def is_waived(self, rule: str, state: PoolState) -> bool:
        waiver = self.stack.guardrails.waiver(rule, state.pool.name) if self.stack else None
        return bool(waiver and waiver.until >= state.now.date())

    def cause(self, state: PoolState) -> Cause:
        """Why a node failed.

        Scaleway's own words come first, since quota and stock may have changed since.
        """
        messages = [state.pool.error_message, *(node.error_message for node in state.failed)]
        said, supply = " ".join(filter(None, messages)).lower(), self.supply(state)
        if "quota" in said:
            return "quota"
        if "stock" in said or "shortage" in said:
            return "stock"
        if supply.quota_left == 0:
            return "quota"
        return "stock" if supply.stock in ("shortage", None) else "unknown"

    def outgrows_its_quota(self, state: PoolState) -> bool:
        """Servers outside the cluster come and go, and a waiver says that the risk is known."""
        quota, demand = self.supply(state).quota, self.demand(state, as_declared=True)
        if quota is None or (quota and self.is_waived("quota-headroom", state)):
            return False
        return demand.total - demand.outside > quota

    @cached_property
    def advisor(self) -> "Advisor":
        from poolctl.doctor.advisor import Advisor  # A healthy cluster need not load the rules.

        return Advisor(self)

    @cached_property
    def _declared_pools(self) -> dict[str, NodePool]:
        return {pool.name: pool for pool in self.stack.node_pools} if self.stack else {}


def examine(
    account: Account, cluster: LiveCluster, target: Target, kubeconfig: Path | None
) -> Examination:
    folder = target.file.path.parent if target.file else Path()
    exam = Examination(cluster, read_states(account, cluster), account, target.stack, folder)
    try:
        view = read_view(account, cluster, exam.states, exam.stack, kubeconfig)
        occupied = frozenset(pod.node for pod in view.pods if not pod.comes_with_its_node)
        slices = list(missing_slices(view))
        return replace(exam, report=Report.of(view), occupied=occupied, missing_slices=slices)
    except Unavailable as error:
        return replace(exam, unchecked=f"Pods were not checked. {error}")
