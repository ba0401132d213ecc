"""Findings as text and as JSON."""

import re
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

from capacity.text import counted, printable
from policies.findings import Finding, Level, QuotaNeed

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


def text(finding: Finding, where: str = "", width: int = sys.maxsize) -> str:
    """What is wrong, the reasons, and the fixes. `where` is a file and a line."""
    return "\n".join(lead + words for lead, words in lines(finding, where, width))


def lines(finding: Finding, where: str, width: int) -> Iterator[tuple[str, str]]:
    """Each line of the text, as a label or an indent, and then the words."""
    tag = printable(f"{finding.level} [{finding.rule}] ")
    parts = [(tag, where), ("  ", finding.summary)] if where else [(tag, finding.summary)]
    parts += [("  ", line) for line in reasons(finding)]
    parts += [("  Or:  " if n else "  Fix: ", fix) for n, fix in enumerate(finding.fixes)]
    for lead, words in parts:
        yield from _wrapped(lead, words, width)


def reasons(finding: Finding) -> list[str]:
    return list(filter(None, [*finding.detail, finding.effect]))


def _wrapped(lead: str, words: str, width: int) -> Iterator[tuple[str, str]]:
    """A `command` or a `key: value` is there to be pasted, so it stays on one line."""
    glued = _PASTED.sub(lambda code: code[0].replace(" ", "\0"), printable(words))
    indent = " " * (len(lead) if lead.strip() in ("Fix:", "Or:") else 4)
    wrapped = textwrap.wrap(
        glued,
        width,
        initial_indent=lead,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    for number, line in enumerate(wrapped):
        start = indent if number else lead
        yield start, printable(line[len(start) :].replace("\0", " "))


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
