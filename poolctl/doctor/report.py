"""A diagnosis, a plan and the edits to the stack file, for people and as JSON."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from capacity.scaleway.tags import LABEL_NAME
from capacity.text import counted
from policies import report
from policies.findings import Finding
from policies.settings.sections import NAMESPACE
from poolctl.doctor.examination import Examination
from poolctl.doctor.plan import PoolFix
from poolctl.markup import Screen
from pools.spec.kinds import burst_kind_for

ELSEWHERE = (
    "If another tool declares these pools, make the same change there, or it will undo this one."
)


@dataclass(frozen=True)
class Edit:
    pool: str
    entry: dict[str, Any]  # all of it, to take the place of the pool's present one
    notes: list[str] = field(default_factory=list)


def lasting_edits(exam: Examination) -> Iterator[Edit]:
    """For pools that their quota cannot cover. A stock-out passes, and needs none."""
    for state in exam.states if exam.stack else ():
        live, declared = state.pool, exam.declared(state)
        if live.status == "deleting":
            continue
        if not declared and live.is_parked and re.fullmatch(LABEL_NAME, live.name):
            kind = burst_kind_for(live.node_type)
            why = f"{live.name} is not in the stack file, so `pulumi up` never wakes it."
            dropped = {"kind": kind, "type": live.node_type, "enabled": False}
            yield Edit(live.name, dropped, [f"{why} The entry records it as dropped."])
        elif declared and exam.is_lowered(state) and exam.outgrows_its_quota(state):
            entry = declared.model_dump(mode="json", by_alias=True, exclude_unset=True)
            for edit in exam.advisor.quota_edits(state)[:1]:
                yield Edit(live.name, entry | edit.changes)


def show_findings(exam: Examination, findings: list[Finding], screen: Screen) -> None:
    for finding in findings:
        screen.finding(finding)
    exam.report.show_nodes(screen)
    if exam.unchecked:
        screen.paragraph(f"warning: {exam.unchecked}", "yellow")
    if not exam.stack:
        screen.line("Drift was not checked: no stack file describes this cluster.")
    screen.line((f"Account data: {exam.account.source}.", "dim"))
    problems = sum(finding.level == "problem" for finding in findings)
    screen.line(
        (f"Cluster {exam.cluster.name} is {'unhealthy' if problems else 'healthy'}", "bold"),
        f": {counted(problems, 'problem')} and {counted(len(findings) - problems, 'warning')} in ",
        f"{counted(len(exam.states), 'pool')}.",
    )


def show_plan(exam: Examination, fixes: list[PoolFix], screen: Screen) -> None:
    screen.heading(
        f"Plan for cluster {exam.cluster.name} ({exam.cluster.region}/{exam.cluster.id})"
    )
    for fix in fixes:
        for step in fix.steps:
            screen.line(f"  {fix.state.pool.name}: {step}")
    screen.line()


def show_edits(edits: list[Edit], path: Path | None, screen: Screen) -> None:
    if not edits:
        screen.paragraph(f"The stack file needs no edit. {ELSEWHERE}" if path else ELSEWHERE)
        return
    screen.heading(f"Give these pools these entries in {path}, then run `pulumi up`:")
    screen.line()
    for line in as_yaml(edits).split("\n"):
        screen.line(line)
    for note in (note for edit in edits for note in edit.notes):
        screen.line()
        screen.paragraph(note)


def document(
    exam: Examination, findings: list[Finding], edits: list[Edit], fixed: list[PoolFix]
) -> dict[str, Any]:
    return {
        "cluster": exam.cluster.name,
        "healthy": all(finding.level != "problem" for finding in findings),
        "findings": list(map(_entry, findings)),
        "fixed": [
            {"pool": each.state.pool.name, "steps": list(map(str, each.steps))} for each in fixed
        ],
        "edits": [asdict(edit) for edit in edits],
        **exam.report.document(),
        "unchecked": [exam.unchecked] if exam.unchecked else [],
        "source": exam.account.source,
    }


def _entry(finding: Finding) -> dict[str, object]:
    return {
        "level": finding.level,
        "kind": finding.rule,
        "pool": finding.pool,
        "message": finding.explanation,
        "blocks": finding.effect,
        "mend": finding.remedy,
        "cause": finding.cause,
        **report.document(finding),
    }


def as_yaml(changes: list[Edit]) -> str:
    """One line for each pool."""
    from poolctl.adopt.draft import StackDumper  # Most runs print no edit.

    entries = (
        yaml.dump(
            {edit.pool: edit.entry},
            Dumper=StackDumper,
            default_flow_style=True,
            sort_keys=False,
            width=10**9,
        )
        for edit in changes
    )
    return "\n".join(
        ["config:", f"  {NAMESPACE}:pools:", *(f"    {entry.strip()[1:-1]}" for entry in entries)]
    )
