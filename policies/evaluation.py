"""Run rules, and apply what holds for all of them: waivers, pre-existing faults, and missing account data."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import date

from capacity.errors import Unavailable
from policies.findings import ContextT, Finding, Rule, unavailable
from policies.settings.guardrails import Guardrails, Waiver
from policies.urns import lasting_name


def evaluate(
    rules: Iterable[Rule[ContextT]], context: ContextT, guardrails: Guardrails, today: date
) -> list[Finding]:
    return [
        _weigh(replace(finding, rule=rule.name), rule.waivable, guardrails, today)
        for rule in rules
        for finding in dict.fromkeys(_run(rule, context))
    ]


def stops_the_run(finding: Finding, guardrails: Guardrails) -> bool:
    if finding.level == "unchecked":
        return not guardrails.allow_unchecked
    return finding.level == "block"


def unused_waivers(
    rules: Collection[str], findings: Iterable[Finding], guardrails: Guardrails, today: date
) -> Iterator[Finding]:
    """Every waiver is printed, so that none lies forgotten until it lets something new through."""
    in_use = {
        id(_waiver(finding, guardrails)) for finding in findings if finding.level != "unchecked"
    }
    for index, waiver in enumerate(guardrails.waivers):
        if waiver.rule in rules and id(waiver) not in in_use:
            expired = waiver.until < today
            subject = waiver.workload or waiver.pool or "the whole stack"
            yield Finding(
                "warn" if expired else "waived",
                f"The waiver for {subject} {'expired on' if expired else 'holds until'} "
                f"{waiver.until}, and matches no finding.",
                waiver.pool,
                detail=f"Its reason: {waiver.reason}",
                fixes="remove the waiver, if it is no longer needed",
                path=("guardrails", "waivers", str(index)),
                rule=waiver.rule,
            )


def _run(rule: Rule[ContextT], context: ContextT) -> Iterator[Finding]:
    try:
        yield from rule.check(context)
    except Unavailable as error:
        yield unavailable(error)


def _waiver(finding: Finding, guardrails: Guardrails) -> Waiver | None:
    declared = finding.path[1:2] if finding.path[:1] == ("workloads",) else ()
    names = [finding.pool, finding.pool and lasting_name(finding.pool, finding.urn)]
    found = (guardrails.waiver(finding.rule, name, finding.workload or declared) for name in names)
    return max(filter(None, found), key=lambda waiver: waiver.until, default=None)


def _weigh(finding: Finding, waivable: bool, guardrails: Guardrails, today: date) -> Finding:
    if finding.level == "unchecked":
        return finding
    if waiver := _waiver(finding, guardrails):
        if not waivable:
            note = f"Its waiver ({waiver.reason}) has no effect: this rule cannot be waived."
        elif waiver.until < today:
            note = f"Its waiver ({waiver.reason}) expired on {waiver.until}."
        else:
            note = f"Waived until {waiver.until}: {waiver.reason}"
            return replace(finding.noting(note), level="waived")
        finding = finding.noting(note)
    if finding.level == "block" and finding.pre_existing:
        note = "This is live already and the edit makes it no worse, so it does not block."
        return replace(finding.noting(note), level="warn")
    return finding
