"""The README's picture of a refusal: the real output of `poolctl check` on a terminal."""

import html
import io
import json
import os
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from rich.console import Console
from rich.terminal_theme import DIMMED_MONOKAI
from rich.text import Text

from poolctl import options
from poolctl.sandbox.cloud import Cloud, serve
from tests.poolctl.operating import poolctl
from tests.stacks import ROOT, TODAY

PICTURE = "docs/refusal.svg"
JOB = "docs/examples/rebuild.yaml"
COMMAND = f"poolctl check -f {JOB} --account account.json"
WIDTH = 100
TERMINAL = {"COLUMNS": str(WIDTH), "TERM": "xterm", "NO_COLOR": ""}


def refusal() -> str:
    """Its text is there for those who cannot see the picture."""
    finding = next(part for part in _output().plain.split("\n\n") if part.startswith("block"))
    return f'<img src="{PICTURE}" alt="{html.escape(" ".join(finding.split()))}">'


def picture() -> str:
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text(f"$ {COMMAND}\n"), _output(), sep="\n")
    svg = console.export_svg(title="", theme=DIMMED_MONOKAI, unique_id="refusal")
    # Rich's template fetches a font from another site, and links to its own.
    svg = re.sub(r"@font-face {.*?}|<!--.*?-->", "", svg, flags=re.DOTALL)
    return "".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip())


@cache
def _output() -> Text:
    """From a snapshot with a fixed date, so that it is the same on every run."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        serve(Cloud.open()) as api,
        patch.dict(
            os.environ, api.environment | TERMINAL, SCW_CONFIG_PATH=os.devnull, SCW_PROFILE=""
        ),
        patch.object(options, "today", lambda: TODAY),
    ):
        shutil.copy(ROOT / "Pulumi.production.yaml", scratch)
        shutil.copytree((ROOT / JOB).parent, Path(scratch, JOB).parent)
        snapshot = poolctl("account").json | {"takenAt": f"{TODAY}T09:00:00Z"}
        Path(scratch, "account.json").write_text(json.dumps(snapshot))
        return Text.from_ansi(
            poolctl(*COMMAND.split()[1:], cwd=scratch, terminal=True).out.rstrip()
        )
