"""Runs every rule inside the program, with what the state holds, and refuses the run if one blocks."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path

import pulumi

from capacity.account import Account
from capacity.errors import UserError
from capacity.live import LiveAccount
from policies import report
from policies.evaluation import evaluate, stops_the_run
from policies.findings import Finding
from policies.model.context import Context
from pools.changes import Change, disruptive_change
from pools.changes.leftovers import leftovers
from pools.checks.preflight import check_stack, plan_of
from pools.spec import StackSpec
from pools.state.ownership import Owned


def change_of(stack: StackSpec, account: Account, owned: Owned | None) -> Change:
    return Change(stack, Context(plan_of(stack, owned), account, stack.guardrails, _today()), owned)


def examine(change: Change, folder: Path) -> list[Finding]:
    stack, account, owned = change.stack, change.account, change.owned
    findings = check_stack(stack, account, _today(), owned, folder)
    is_refused = any(stops_the_run(finding, stack.guardrails) for finding in findings)
    if owned and isinstance(account, LiveAccount) and not is_refused:
        findings += evaluate(
            [leftovers], (stack.cluster, account, owned), stack.guardrails, _today()
        )
    return findings


def disruptions(change: Change) -> list[Finding]:
    """Those that block."""
    findings = evaluate([disruptive_change], change, change.stack.guardrails, _today())
    return [finding for finding in findings if finding.level == "block"]


def enforce(findings: Iterable[Finding], stack: StackSpec, source: str) -> None:
    findings, stops = list(findings), []
    for finding in report.in_reading_order(findings):
        if stops_the_run(finding, stack.guardrails):
            stops.append(finding)
        else:
            pulumi.log.warn(report.text(finding))
    summary = f"{report.tally(findings)}. Facts: {source}."
    if stops:
        lines = [f"Refused, and nothing was changed: {summary}", *map(report.text, stops)]
        if any(finding.level == "unchecked" for finding in stops):
            lines.append(report.UNCHECKED)
        raise UserError("\n".join([*lines, *report.quota_request(stops)]))
    pulumi.log.info(f"Checked the stack: {summary}")


def _today() -> date:
    return datetime.now(UTC).date()
