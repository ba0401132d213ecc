"""`poolctl doctor`: find and clear what keeps pools from scaling."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from capacity.errors import Unavailable, UserError
from capacity.live import LiveAccount
from poolctl import options
from poolctl.commands.why import Kubeconfig
from poolctl.doctor import report
from poolctl.doctor.diagnosis import diagnose
from poolctl.doctor.examination import Examination, examine
from poolctl.doctor.fixer import Fixer
from poolctl.doctor.plan import PoolFix, plan
from poolctl.markup import Screen, note, print_json
from poolctl.target import ClusterName, Target, trusted_account


def command(
    fix: Annotated[
        bool, typer.Option("--fix", help="Clear stuck nodes, and wake parked pools that can start.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --fix: do not ask.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on warnings too, such as drift.")
    ] = False,
    kubeconfig: Kubeconfig = None,
    cluster: ClusterName = None,
    stack: options.Stack = None,
    config: options.Config = None,
    account: options.AccountFile = None,
    format: options.Format = "text",
) -> None:
    """Find what keeps pools from scaling or pods from starting, and with --fix, clear it."""
    if fix and account:
        raise UserError(
            "--fix acts only on what is live, and a snapshot is the past. Leave out --account."
        )
    if yes and not fix:
        raise UserError("--yes answers the question that --fix asks. Give both, or neither.")
    target = Target.of(stack, config, cluster)
    source = trusted_account(account, target.file)
    exam = examine(source, target.find(source), target, kubeconfig)
    planned = plan(exam) if fix else []
    fixed: list[PoolFix] = []
    if planned:
        before = Screen(stderr=format == "json")
        report.show_findings(exam, diagnose(exam), before)
        report.show_plan(exam, planned, before)
        if yes or _agrees():
            exam, fixed = _apply(exam, planned, target, kubeconfig)
            before.heading("Afterwards")
        elif format == "text":
            raise typer.Exit(1)
    elif fix:
        note("There is nothing that --fix can change.")
    findings, lasting = diagnose(exam), list(report.lasting_edits(exam))
    if format == "json":
        if exam.unchecked:
            note(f"warning: {exam.unchecked}")
        print_json(report.document(exam, findings, lasting, fixed))
    else:
        report.show_findings(exam, findings, screen := Screen())
        if lasting or fixed:
            report.show_edits(
                lasting, target.file.path if target.file and target.stack else None, screen
            )
    failing = [finding for finding in findings if strict or finding.level == "problem"]
    raise typer.Exit(1 if failing or fixed != planned else 0)


def _agrees() -> bool:
    print("Carry out this plan? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        note("")
        raise UserError("Nobody answered, so nothing was changed. In CI, add --yes.")
    if not (agrees := answer.strip().lower() in ("y", "yes")):
        note("Nothing was changed.")
    return agrees


def _apply(
    exam: Examination, fixes: list[PoolFix], target: Target, kubeconfig: Path | None
) -> tuple[Examination, list[PoolFix]]:
    """How things stand afterwards, and the fixes that were carried through."""
    fresh_account = partial(LiveAccount, target.file.provider_config if target.file else None)
    fixed = list(filter(Fixer(exam.cluster, fresh_account).apply, fixes))
    account = fresh_account()
    if not (cluster := account.cluster_with_id(exam.cluster.region, exam.cluster.id)):
        raise Unavailable(
            f"Cluster {exam.cluster.name} can no longer be found. See the Scaleway console."
        )
    return examine(account, cluster, target, kubeconfig), fixed
