"""Output in which names and messages stay text, whatever a terminal or Markdown would make of them."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Literal

from capacity.text import printable

Tone = Literal["", "bold", "dim", "green", "yellow", "red"]
Span = str | tuple[str, Tone]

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


def width() -> int:
    """To wrap findings at. A pipe or a file has none, unless COLUMNS gives one."""
    return shutil.get_terminal_size((UNBOUNDED_WIDTH, 0)).columns


def note(text: str) -> None:
    """Progress and asides, which go to standard error."""
    print(printable(text), file=sys.stderr, flush=True)


class Screen:
    """Colour comes from a span's tone alone, and only on a terminal without NO_COLOR."""

    def __init__(self, *, stderr: bool = False) -> None:
        from rich.console import Console  # Markdown and JSON need not pay for loading it.

        file = sys.stderr if stderr else sys.stdout
        self._is_terminal = file.isatty()
        self._console = Console(
            file=file,
            force_terminal=self._is_terminal,
            color_system="auto" if self._is_terminal and not os.environ.get("NO_COLOR") else None,
            width=UNBOUNDED_WIDTH,
        )

    def line(self, *spans: Span) -> None:
        from rich.text import Text

        self._console.print(Text.assemble(*map(_printable, spans)), soft_wrap=True)

    def heading(self, title: str) -> None:
        self.line()
        self.line((title, "bold"))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Span]]) -> None:
        """A title that starts with `>` aligns its column to the right."""
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False, header_style="dim")
        for title in header:
            table.add_column(
                Text(title.lstrip(">")), justify="right" if title[:1] == ">" else "left"
            )
        for row in rows:
            table.add_row(*(Text.assemble(_printable(cell)) for cell in row))
        if (
            self._is_terminal
            and self._console.measure(table).maximum > shutil.get_terminal_size().columns
        ):
            table.padding = (0, 1, 0, 0)
        for segments in self._console.render_lines(table, pad=False):
            text = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            text.rstrip()
            self._console.print(text, soft_wrap=True)


def _printable(span: Span) -> tuple[str, str]:
    text, tone = (span, "") if isinstance(span, str) else span
    return printable(text), tone
