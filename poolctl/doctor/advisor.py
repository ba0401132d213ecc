"""What the rules say of the cluster that `doctor` looks at."""

from functools import cached_property
from typing import TYPE_CHECKING

from capacity.pool_state import PoolState
from capacity.pools import NodePool
from policies.evaluation import evaluate
from policies.model.context import Context
from policies.model.plan import ClusterPlan, Plan, PoolPlan
from policies.quota_advice import QuotaEdit, quota_edits
from policies.rules.kapsule.budget import budget
from policies.settings.guardrails import Guardrails
from pools.changes import Change
from pools.checks.preflight import with_manifests

if TYPE_CHECKING:
    from poolctl.doctor.examination import Examination


class Advisor:
    def __init__(self, exam: "Examination") -> None:
        self._exam, self._today = exam, exam.account.taken_at.date()

    def quota_edits(self, state: PoolState) -> list[QuotaEdit]:
        """For a pool that its quota cannot cover, the best first."""
        context = self._as_declared if self._exam.wanted(state) else self._as_live
        return quota_edits(
            context, next(p for p in context.plan.pools if p.name == state.pool.name)
        )

    @cached_property
    def over_budget(self) -> set[str | None]:
        """The pools for which the budget refuses the stack file. None stands for all."""
        context = self._as_declared
        findings = evaluate([budget], context, context.guardrails, self._today)
        return {finding.pool for finding in findings if finding.level == "block"}

    @cached_property
    def _as_declared(self) -> Context:
        exam = self._exam
        if not exam.stack:
            return self._as_live
        return with_manifests(Change.of(exam.stack, exam.account, self._today), exam.folder)[0]

    @cached_property
    def _as_live(self) -> Context:
        """For pools that no stack file declares."""
        live = self._exam.cluster
        cluster = ClusterPlan(live.region, live.name, live.id, declared=False)
        pools = [PoolPlan.of(NodePool.of_live(state.pool), cluster) for state in self._exam.states]
        return Context(Plan([cluster], pools), self._exam.account, Guardrails(), self._today)
