"""Findings on a pool's bounds: past its quota, below its minimum, parked, or capped."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capacity.pool_state import PoolState
from capacity.scaleway.names import quota_name
from capacity.text import counted
from policies.findings import Finding
from poolctl.doctor.examination import Examination
from poolctl.doctor.plan import gets_stuck, refusal, shortage, why_not_restored
from poolctl.why.pools import RUN_FIX

APPLY = "run `pulumi refresh`, then `pulumi up`"
PENDING = "Pods that select this pool stay Pending."


def check_bounds(exam: Examination, state: PoolState) -> Iterator[Finding]:
    if state.pool.status == "deleting":
        return
    yield from _over_quota(exam, state)
    yield from _below_minimum(exam, state)
    if exam.is_lowered(state):
        yield from _lowered(exam, state)
    elif state.pool.is_parked:
        yield _left_parked(exam, state)


def for_the_fixer(finding: Finding, exam: Examination, state: PoolState) -> Finding:
    """Puts `--fix` first among the fixes, or else says why it would do nothing."""
    reason, fix = refusal(exam, state) or ("", RUN_FIX)
    return replace(finding, detail=[*finding.detail, reason], fixes=[fix, *finding.fixes])


def ask_for_quota(exam: Examination, state: PoolState, *, as_declared: bool = False) -> str:
    pool, total = state.pool, exam.demand(state, as_declared=as_declared).total
    return f"ask Scaleway to raise {quota_name(pool.node_type)} in {pool.zone} to {total}"


def _edits(exam: Examination, state: PoolState) -> list[str]:
    """A pool that the stack file does not declare is changed with Scaleway's own CLI."""
    return [
        edit.words if exam.wanted(state) else f"run {_scw(exam, state, edit.changes)}"
        for edit in exam.advisor.quota_edits(state)
    ]


def _scw(exam: Examination, state: PoolState, changes: dict[str, Any]) -> str:
    """The command that makes these changes, which have the stack file's keys, to a live pool."""
    flat = {key: value for key, value in changes.items() if key != "upgradePolicy"}
    flat |= {f"upgradePolicy.{key}": n for key, n in changes.get("upgradePolicy", {}).items()}
    arguments = "".join(f" {key}={json.dumps(value)}" for key, value in flat.items())
    action = f"update {state.pool.id}" + re.sub("(?=[A-Z])", "-", arguments).lower()
    if "enabled" in changes:
        action = f"delete {state.pool.id}"
    return f"`scw k8s pool {action} region={exam.cluster.region}`"


def _over_quota(exam: Examination, state: PoolState) -> Iterator[Finding]:
    pool, quota = state.pool, exam.supply(state).quota
    if quota is None or pool.is_parked or state.never_ran:
        return
    if (demand := exam.demand(state)).total <= quota:
        return
    others = [
        (demand.maxima - pool.max_nodes, "for other pools"),
        (demand.surge, "for upgrade surge"),
        (demand.outside, "outside this cluster"),
    ]
    besides = "".join(f", besides {count} {what}" for count, what in others if count)
    can_grow = pool.max_nodes > state.running
    # Servers outside come and go, surge counts only during an upgrade, and a waiver says that the
    # risk is known.
    is_tolerable = demand.maxima <= quota or (quota and exam.is_waived("quota-headroom", state))
    finding = Finding(
        "problem" if can_grow and not is_tolerable else "warn",
        f"Pool {pool.name} can ask for more nodes than its quota allows.",
        pool.name,
        rule="quota",
        cause="quota",
        detail=[
            f"It can have {counted(pool.max_nodes, 'node')}{besides}.",
            f"The quota {quota_name(pool.node_type)} in {pool.zone} is now {quota:g}.",
        ],
        effect="A node past the quota ends in creation_error, and can stall the autoscaler."
        if can_grow
        else "Nothing is blocked yet, but a node that is replaced may not come back.",
        fixes=ask_for_quota(exam, state),
    )
    if gets_stuck(exam, state):
        yield for_the_fixer(finding, exam, state)
    elif exam.demand(state, as_declared=True).total <= quota:
        yield replace(finding.noting("The stack file stays within the quota."), fixes=APPLY)
    else:
        yield replace(finding, fixes=[*_edits(exam, state), *finding.fixes])


def _below_minimum(exam: Examination, state: PoolState) -> Iterator[Finding]:
    pool = state.pool
    if pool.autoscaling and pool.status == "ready" and pool.size < pool.min_size:
        yield Finding(
            "problem",
            f"Pool {pool.name} stays at a size of {pool.size}, below its minimum of {pool.min_size}.",
            pool.name,
            rule="below-minimum",
            effect="The autoscaler does not raise a pool to its minimum, "
            "and cannot wake an empty DRA pool.",
            fixes=f"run {_scw(exam, state, {'size': pool.min_size})}",
        )


def _lowered(exam: Examination, state: PoolState) -> Iterator[Finding]:
    pool = state.pool
    if not (obstacle := why_not_restored(exam, state)):
        reason, fix = refusal(exam, state) or ("", RUN_FIX)
        detail, fixes = ["Stock and quota allow the stack file's bounds.", reason], [fix]
    elif exam.outgrows_its_quota(state):
        detail = [f"It cannot come back yet: {obstacle}."]
        ask = ask_for_quota(exam, state, as_declared=True)
        fixes = [*_edits(exam, state), f"{ask}, then {RUN_FIX}"]
    else:
        detail = [f"It cannot come back yet: {obstacle}."]
        fixes = [f"{RUN_FIX} once that is over"]
    if pool.is_parked:
        summary = f"Pool {pool.name} is parked at size 0, though the stack file allows it nodes."
        yield Finding(
            "problem", summary, pool.name, rule="parked", detail=detail, effect=PENDING, fixes=fixes
        )
    elif shortage(exam, state) or not pool.autoscaling:  # Any other low maximum is drift.
        idle = "" if pool.autoscaling else " With autoscaling off, its nodes stay up when idle."
        yield Finding(
            "warn",
            f"Pool {pool.name} is capped at {counted(pool.max_nodes, 'node')}, "
            "below the stack file's bounds.",
            pool.name,
            rule="held",
            detail=detail,
            effect=f"Further pods wait for room.{idle}",
            fixes=fixes,
        )


def _left_parked(exam: Examination, state: PoolState) -> Finding:
    """For a parked pool that `--fix` will not wake."""
    name, declared = state.pool.name, exam.declared(state)
    delete = f"if no stack owns it, run {_scw(exam, state, {'enabled': False})}"
    if not declared:
        why, fixes = "No stack file here declares it.", [delete]
    elif not declared.enabled:
        why, fixes = "The stack file drops it.", ["run `pulumi up`, which removes it", delete]
    elif not exam.wanted(state):
        why = "The stack file gives it another type or zone."
        fixes = ["run `pulumi up`, which replaces it"]
    else:
        why = "The stack file parks it."
        fixes = [f"to wake it, remove autoscaling: false and size from pools.{name}"]
    summary = f"Pool {name} is parked: autoscaling is off, and its size is 0."
    return Finding("warn", summary, name, rule="parked", detail=why, effect=PENDING, fixes=fixes)
