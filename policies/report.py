"""Findings as text and as JSON."""

import re
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from capacity.files import file_name
from capacity.text import counted, printable
from policies.findings import Finding, Level, QuotaNeed

Line = tuple[str, str]  # a label or an indent, and the words

LEVELS = get_args(Level)
UNCHECKED = (
    "To go on without the checks that could not be made, set guardrails.allowUnchecked: true."
)

_PASTED = re.compile(r"`[^`]*`|(?<=\w): (?=[\d\"{\[]|true|false)")


def in_reading_order(findings: Sequence[Finding]) -> list[Finding]:
    """The gravest first. One outage leaves many rules unchecked, and is told once."""
    rules: dict[Finding, list[str]] = defaultdict(list)
    for finding in findings:
        rules[replace(finding, rule="") if finding.level == "unchecked" else finding].append(
            finding.rule
        )
    merged = [replace(finding, rule=", ".join(names)) for finding, names in rules.items()]
    return sorted(merged, key=lambda finding: LEVELS.index(finding.level))


def text(finding: Finding, where: str | None = None, width: int = sys.maxsize) -> str:
    """What is wrong, the reasons, and the fixes. `where` is a file and a line: by default its own."""
    if where is None:
        where = f"{file_name(finding.place[0])}:{finding.place[1]}" if finding.place else ""
    return "\n".join(lead + words for lead, words in wrapped(parts(finding, where), width))


def parts(finding: Finding, where: str) -> list[Line]:
    tag = printable(f"{finding.level} [{finding.rule}] ")
    head = [(tag, where), ("  ", finding.summary)] if where else [(tag, finding.summary)]
    return [*head, *(("  ", line) for line in reasons(finding)), *labelled(finding.fixes)]


def labelled(fixes: Sequence[str]) -> list[Line]:
    return [("  Or:  " if number else "  Fix: ", fix) for number, fix in enumerate(fixes)]


def reasons(finding: Finding) -> list[str]:
    return list(filter(None, [*finding.detail, finding.effect]))


def wrapped(lines: Iterable[Line], width: int) -> Iterator[Line]:
    """A `command` or a `key: value` is there to be pasted, so it stays on one line."""
    for lead, words in lines:
        if 0 < len(line := printable(words)) <= width - len(lead):
            yield lead, line.rstrip()
            continue
        indent = " " * (len(lead) if lead.strip() in ("Fix:", "Or:") else 4)
        rows = textwrap.wrap(
            _PASTED.sub(lambda code: code[0].replace(" ", "\0"), line),
            width,
            initial_indent=lead,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for number, row in enumerate(rows):
            start = indent if number else lead
            yield start, printable(row[len(start) :].replace("\0", " "))


def document(finding: Finding) -> dict[str, object]:
    """The keys that every finding has in JSON."""
    return {
        "summary": finding.summary,
        "detail": "\n".join(reasons(finding)),
        "fixes": list(finding.fixes),
    }


def quotas_to_ask_for(findings: Sequence[Finding]) -> list[QuotaNeed]:
    """Each quota once, at the most that any finding needs."""
    needs = [finding.quota for finding in findings if finding.quota and finding.level != "waived"]
    largest = {(need.name, need.zone): need for need in sorted(needs, key=lambda need: need.needed)}
    return [largest[key] for key in sorted(largest)]


def quota_request(findings: Sequence[Finding]) -> list[str]:
    """Lines to paste into a ticket for Scaleway's support. Empty when no quota falls short."""
    lines = [
        f"  {name} in {zone}: {needed} ({'not listed now' if now is None else f'now {now}'})"
        for name, zone, now, needed in quotas_to_ask_for(findings)
    ]
    return (
        ["Please raise these quotas of our Organization:", *map(printable, lines)] if lines else []
    )


def tally(findings: Sequence[Finding]) -> str:
    count = Counter(finding.level for finding in findings)
    parts = {
        "block": f"{count['block']} blocking",
        "problem": counted(count["problem"], "problem"),
        "unchecked": f"{count['unchecked']} unchecked",
        "warn": counted(count["warn"], "warning"),
        "waived": f"{count['waived']} waived",
    }
    return ", ".join(text for level, text in parts.items() if level in count) or "no findings"
