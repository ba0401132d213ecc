"""Findings as text and as JSON."""

import re
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from capacity.text import counted, printable
from policies.findings import Finding, QuotaNeed

LEVELS = ("block", "unchecked", "warn", "waived")
UNCHECKED = (
    "To go on without the checks that could not be made, set guardrails.allowUnchecked: true."
)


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
    tag = f"{finding.level} [{finding.rule}] "
    parts = [(tag, where), ("  ", finding.summary)] if where else [(tag, finding.summary)]
    parts += [("  ", line) for line in finding.detail]
    parts += [("  Or:  " if n else "  Fix: ", fix) for n, fix in enumerate(finding.fixes)]
    return "\n".join(line for lead, words in parts for line in _wrapped(lead, words, width))


def _wrapped(lead: str, words: str, width: int) -> list[str]:
    """What is in backticks is there to be pasted, so it stays on one line."""
    glued = re.sub(r"`[^`]*`", lambda code: code[0].replace(" ", "\0"), printable(words))
    lines = textwrap.wrap(
        glued,
        width,
        initial_indent=lead,
        subsequent_indent=" " * (len(lead) if lead.startswith("  ") and lead.strip() else 4),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [printable(line.replace("\0", " ")) for line in lines]


def document(finding: Finding) -> dict[str, object]:
    """The keys that every finding has in JSON."""
    return {
        "summary": finding.summary,
        "detail": "\n".join(finding.detail),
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
        "unchecked": f"{count['unchecked']} unchecked",
        "warn": counted(count["warn"], "warning"),
        "waived": f"{count['waived']} waived",
    }
    return ", ".join(text for level, text in parts.items() if level in count) or "no findings"
