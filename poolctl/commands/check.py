"""`poolctl check`: run the rules on a stack file, without the engine."""

import json
from typing import Annotated

import typer

from policies.findings import Finding
from policies.judge import stops_the_run
from policies.settings import Guardrails
from poolctl import options
from pools import report
from pools.preflight import check_stack


def command(
    stack: options.Stack = None,
    config: options.Config = None,
    account: options.AccountFile = None,
    format: options.Format = "text",
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Run every rule on a stack file."""
    file = options.stack_file(stack, config)
    guardrails = file.spec.guardrails
    facts = options.open_account(account, file)
    findings = check_stack(file.spec, facts, options.today(), None)
    if stale := options.too_old(facts, guardrails.account_max_age):
        findings.append(Finding("unchecked", stale, path=("guardrails", "accountMaxAge"), rule="account-age"))
    code = _exit_code(findings, guardrails, strict)
    if format == "json":
        listed = [{key: getattr(each, key) for key in ("rule", "level", "pool", "message")} for each in findings]
        print(json.dumps({"findings": listed, "source": facts.source}, indent=2))
    else:
        for finding in report.in_reading_order(findings):
            print(report.line(finding), end="\n\n")
        print(f"{_verdict(code, findings)}: {report.tally(findings)}. Facts: {facts.source}.")
        if code == 2:
            print(report.UNCHECKED)
    raise typer.Exit(code)


def _exit_code(findings: list[Finding], guardrails: Guardrails, strict: bool) -> int:
    levels = {finding.level for finding in findings}
    if "block" in levels:
        return 1
    if any(stops_the_run(finding, guardrails) for finding in findings):
        return 2
    return int(strict and bool(levels & {"warn", "unchecked"}))


def _verdict(code: int, findings: list[Finding]) -> str:
    if code == 0 and any(finding.level == "unchecked" for finding in findings):
        return "Allowed unchecked"
    return ("Passed", "Refused", "Could not check")[code]
