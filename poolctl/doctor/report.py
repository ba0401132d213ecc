"""A diagnosis, a plan and an edit, for people and as JSON."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from capacity.text import counted
from policies import report
from policies.findings import Finding
from poolctl.doctor.edits import Edit, as_yaml
from poolctl.doctor.examination import Examination
from poolctl.doctor.plan import PoolFix
from poolctl.markup import Screen

ELSEWHERE = (
    "If another tool declares these pools, make the same change there, or it will undo this one."
)


def show_findings(exam: Examination, findings: list[Finding], screen: Screen) -> None:
    for finding in findings:
        screen.finding(finding)
    exam.report.show_nodes(screen)
    problems = sum(finding.level == "problem" for finding in findings)
    screen.line(
        (f"Cluster {exam.cluster.name} is {'unhealthy' if problems else 'healthy'}", "bold"),
        f": {counted(problems, 'problem')} and {counted(len(findings) - problems, 'warning')} in ",
        f"{counted(len(exam.states), 'pool')}. Account data: {exam.account.source}.",
    )
    if exam.unchecked:
        screen.line(("warning:", "yellow"), f" {exam.unchecked}")
    if not exam.stack:
        screen.line("Drift was not checked: no stack file describes this cluster.")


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
        screen.line("The stack file needs no edit. " if path else "", ELSEWHERE)
        return
    screen.heading(
        f"To agree with the quota, give these pools these entries in {path}, then run `pulumi up`:"
    )
    screen.line()
    for line in as_yaml(edits).split("\n"):
        screen.line(line)
    for note in (note for edit in edits for note in edit.notes):
        screen.line()
        screen.line(note)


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
