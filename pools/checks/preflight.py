"""Every rule, on a stack. `poolctl check` and `Kapsule` both call this.

The code for pods and for DRA is loaded only for a stack that has them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from capacity.account import Account
from capacity.errors import Unavailable
from policies.evaluation import evaluate, unused_waivers
from policies.findings import Finding
from policies.model.context import Context
from policies.rules import rules_of
from policies.settings.dra import DRA_LABELS
from policies.settings.guardrails import RULE_NAMES
from pools.changes import Change, disruptive_change
from pools.changes.pools import removed_since
from pools.changes.stock_outs import still_parked
from pools.checks.groups import group_warnings
from pools.spec import StackSpec
from pools.state.ownership import Owned

if TYPE_CHECKING:
    from capacity.manifests.objects import Manifest
    from policies.model.pods.placements import Placements


class Outcome(NamedTuple):
    findings: list[Finding]
    placements: "Placements | None"  # None without manifests, or without the data to place them
    manifests: "Sequence[Manifest]"  # as they were read, since standard input cannot be read twice


def check_stack(
    stack: StackSpec,
    account: Account,
    today: date,
    owned: Owned | None = None,
    folder: Path = Path(),
) -> list[Finding]:
    """`owned` is None where there is no state.

    The cluster is then found by its import id, or by name. `folder` holds the stack file, and is
    where the paths of `guardrails.manifests` start.
    """
    return check_stack_and_pods(stack, account, today, owned, folder).findings


def check_stack_and_pods(
    stack: StackSpec,
    account: Account,
    today: date,
    owned: Owned | None = None,
    folder: Path = Path(),
    paths: Sequence[Path] = (),
    earlier: StackSpec | None = None,
) -> Outcome:
    """`paths` are manifests besides those of `guardrails.manifests`.

    `earlier` is the stack before the edit, which shows the pools that it removes.
    """
    change = Change.of(stack, account, today, owned)
    outcome = check_change(change, folder, paths)
    if earlier:
        outcome.findings.extend(removed_since(change, earlier))
    return outcome


def check_change(change: Change, folder: Path, paths: Sequence[Path] = ()) -> Outcome:
    stack, guardrails, today = change.stack, change.stack.guardrails, change.context.today
    change.context.prefetch()
    context, findings = with_manifests(change, folder, paths)
    findings += evaluate(rules_of("kapsule"), context, guardrails, today)
    findings += evaluate([group_warnings], stack, guardrails, today)
    findings += evaluate([disruptive_change, still_parked], change, guardrails, today)
    if _shows_dra(stack):
        from pools.checks.dra_plan import dra_context

        findings += evaluate(rules_of("dra"), dra_context(stack, context), guardrails, today)
    findings += list(unused_waivers(RULE_NAMES, findings, guardrails, today))
    manifests = context.plan.manifests.get(context.plan.clusters[0], ())
    return Outcome(findings, _placements(context), manifests)


def with_manifests(
    change: Change, folder: Path, paths: Sequence[Path] = ()
) -> tuple[Context, list[Finding]]:
    """The change's context with the stack's pods in it, and findings on what could not be read."""
    stack, context = change.stack, change.context
    if not paths and not stack.guardrails.manifests:
        return context, []
    from pools.checks.manifests import read_manifests

    manifests, unread = read_manifests(stack, folder, paths)
    plan = replace(context.plan, manifests={context.plan.clusters[0]: manifests})
    return Context(plan, change.account, stack.guardrails, context.today), unread


def _shows_dra(stack: StackSpec) -> bool:
    return bool(
        stack.guardrails.uses_dra
        or stack.guardrails.dra_pools
        or any(workload.shared_claim for workload in stack.workloads.values())
        or any(pool.node_labels.keys() & DRA_LABELS for pool in stack.node_pools)
    )


def _placements(context: Context) -> "Placements | None":
    if any(context.plan.manifests.values()):
        from policies.model.pods.placements import placements

        with suppress(Unavailable):  # The rule pod-placement reports it.
            return placements(context)
    return None
