"""Output in which names and messages stay text, whatever a terminal or Markdown would make of them."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import Literal, cast

import typer

from capacity.scaleway.records import Taint
from capacity.scheduling import POOL_LABEL, tolerations
from capacity.text import printable
from policies import report
from policies.findings import Finding, Level

Tone = Literal["", "bold", "dim", "green", "yellow", "red"]
Span = str | tuple[str, Tone]

TONES: dict[Level, Tone] = {
    "block": "red",
    "problem": "red",
    "stuck": "red",
    "unchecked": "yellow",
    "warn": "yellow",
    "queued": "yellow",
    "waived": "dim",
    "starts": "green",
}
UNBOUNDED_WIDTH = 10_000  # Names are copied and searched for, so none is cut or folded.

_MARKDOWN = re.compile(
    r"""[\\`*\[\]<>|~&$@#!]
    | (?<![^\W_])_ | _(?![^\W_])  # inside a word, an underscore is plain
    | :(?=\S) | (?<=www)\.  # links and emoji
    | ^[-+=](?!\d) | (?<=\d)[.)](?=\s|$)  # lists and underlines""",
    re.VERBOSE | re.IGNORECASE,
)


def markdown_text(text: str) -> str:
    """One line that reads the same once rendered, in a paragraph or a table's cell."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(text).strip())


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A title that starts with `>` aligns its column to the right. Cells are escaped here."""
    rule = ["--:" if title.startswith(">") else "---" for title in header]
    titles, *cells = [
        list(map(markdown_text, row)) for row in ([title.lstrip(">") for title in header], *rows)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, rule, *cells))


def markdown_findings(findings: Sequence[tuple[Finding, str]]) -> str:
    """A table of summaries, and then each finding's reasons and fixes, folded.

    Each finding comes with its place, such as a file and a line.
    """
    import html  # Its table of entities takes long to load.

    rows = [(each.level, each.rule, where, each.summary) for each, where in findings]
    folded = []
    for finding, _ in findings:
        fixes = [lead.lstrip() + fix for lead, fix in report.labelled(finding.fixes)]
        # A code block keeps users' text as it is, and a fix can be copied out of it.
        body = "\n".join(f"    {printable(line)}" for line in [*report.reasons(finding), *fixes])
        title = html.escape(printable(finding.summary), quote=False)
        folded.append(f"<details><summary><code>{title}</code></summary>\n\n{body}\n\n</details>")
    return "\n\n".join([markdown_table(("Level", "Rule", "Where", "Finding"), rows), *folded])


def print_json(document: object) -> None:
    """A CI runner obeys `##[error]` anywhere in a line, so the second `#` is written as an escape."""
    print(re.sub(r"##(?=(vso)?\[)", r"#\\u0023", json.dumps(document, indent=2)))


def width() -> int:
    """To wrap findings at. A pipe or a file has none, unless COLUMNS gives one."""
    return shutil.get_terminal_size((UNBOUNDED_WIDTH, 0)).columns


def note(text: str) -> None:
    """Progress and asides, which go to standard error."""
    print(printable(text), file=sys.stderr, flush=True)


class Screen:
    """Colour comes from a span's tone alone, and only on a terminal without NO_COLOR."""

    def __init__(self, *, stderr: bool = False) -> None:
        self._file = sys.stderr if stderr else sys.stdout
        self._is_terminal = self._file.isatty()
        self._has_colour = (
            self._is_terminal
            and not os.environ.get("NO_COLOR")
            and os.environ.get("TERM") != "dumb"
        )

    def line(self, *spans: Span) -> None:
        parts = list(map(_printable, spans))
        # Two harmless spans can add up to a command for CI.
        plain = printable("".join(text for text, _ in parts))
        print("".join(starmap(_styled, parts)) if self._has_colour else plain, file=self._file)

    def how_to_land(self, pool: str, taints: Iterable[Taint]) -> None:
        """What a pod needs in order to run on the pool."""
        self.line(f"Node selector: {POOL_LABEL}={pool}")
        if needed := tolerations(taints):
            self.line(f"Tolerations: {json.dumps(needed)}")

    def paragraph(self, text: str, tone: Tone = "") -> None:
        """Wrapped to the terminal's width."""
        rows = textwrap.wrap(
            printable(text), width(), break_long_words=False, break_on_hyphens=False
        )
        for row in rows:
            self.line((row, tone))

    def heading(self, title: str) -> None:
        self.line()
        self.line((title, "bold"))

    def finding(self, finding: Finding, where: str = "") -> None:
        """Wrapped to the terminal's width, with an empty line after it."""
        (tag, words), *rest = report.wrapped(report.parts(finding, where), width())
        self.line((tag, TONES[finding.level]), words)
        for lead, words in rest:
            self.line((lead, "bold" if lead.strip() else ""), words)
        self.line()

    def fix(self, *fixes: str) -> None:
        """For the line above, where that is no finding."""
        for lead, words in report.wrapped(report.labelled(fixes), width()):
            self.line((lead, "bold" if lead.strip() else ""), words)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Span]]) -> None:
        """A title that starts with `>` aligns its column to the right."""
        from rich.console import Console  # Only a table is worth the time that it takes to load.
        from rich.table import Table
        from rich.text import Text

        console = Console(width=UNBOUNDED_WIDTH)
        table = Table(box=None, pad_edge=False, header_style="dim")
        for title in header:
            table.add_column(
                Text(title.lstrip(">")), justify="right" if title[:1] == ">" else "left"
            )
        for row in rows:
            table.add_row(*(Text.assemble(_printable(cell)) for cell in row))
        if self._is_terminal and console.measure(table).maximum > width():
            table.padding = (0, 1, 0, 0)
        for segments in console.render_lines(table, pad=False):
            spans = [(each.text, cast(Tone, str(each.style or ""))) for each in segments]
            while spans and not spans[-1][0].strip():
                spans.pop()
            self.line(*spans[:-1], *((text.rstrip(), tone) for text, tone in spans[-1:]))


def _printable(span: Span) -> tuple[str, Tone]:
    text, tone = (span, "") if isinstance(span, str) else span
    return printable(text), cast(Tone, tone)


def _styled(text: str, tone: Tone) -> str:
    if tone in ("bold", "dim"):
        return typer.style(text, bold=tone == "bold" or None, dim=tone == "dim" or None)
    return typer.style(text, fg=tone) if tone else text
