"""The outcome of `poolctl check`, in each of its formats."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from capacity.manifests.objects import STDIN, file_name
from capacity.text import printable
from policies import report
from policies.evaluation import stops_the_run
from policies.findings import Finding
from policies.model.pods.placements import Placement
from poolctl.check import pods
from poolctl.markup import markdown_table, markdown_text
from pools.spec.stack_file import StackFile

ASK = "To ask Scaleway for quota, paste this into a support ticket:"


@dataclass(frozen=True)
class CheckResult:
    file: StackFile
    findings: list[Finding]
    source: str
    strict: bool
    placements: list[Placement] | None = None  # None where no manifests were named

    @property
    def exit_code(self) -> int:
        levels = {finding.level for finding in self.findings}
        if "block" in levels:
            return 1
        if any(stops_the_run(finding, self.file.spec.guardrails) for finding in self.findings):
            return 2
        return int(self.strict and bool(levels & {"warn", "unchecked"}))

    @property
    def headline(self) -> str:
        word = ("Passed", "Refused", "Could not check")[self.exit_code]
        if not self.exit_code and any(finding.level == "unchecked" for finding in self.findings):
            word = "Allowed unchecked"
        way_out = f" {report.UNCHECKED}" if self.exit_code == 2 else ""
        return f"{word}: {report.tally(self.findings)}. Facts: {self.source}.{way_out}"

    def text(self) -> str:
        findings = map(report.text, report.in_reading_order(self.findings))
        return "\n\n".join([*self._pods(pods.text_table), *findings, self.ending()])

    def ending(self) -> str:
        """The headline, and then the quotas to ask for."""
        request = "\n".join(report.quota_request(self.findings))
        return printable(self.headline) + (f"\n\n{ASK}\n\n{request}" if request else "")

    def json(self) -> str:
        document: dict[str, object] = {
            "findings": list(map(self._entry, self.findings)),
            "source": self.source,
        }
        if self.placements is not None:
            document["pods"] = list(map(pods.document, self.placements))
        return json.dumps(document, indent=2)

    def markdown(self) -> str:
        rows = [
            (finding.level, finding.rule, self._where(finding), finding.message)
            for finding in report.in_reading_order(self.findings)
        ]
        table = [markdown_table(("Level", "Rule", "Where", "Finding"), rows)] if rows else []
        parts = ["## Pool check", markdown_text(self.headline), *table]
        if request := report.quota_request(self.findings):
            parts += ["### Quotas", ASK, "\n".join(f"    {line}" for line in request)]
        if self.placements is not None:
            parts += ["### Pods", *self._pods(pods.markdown)]
        return "\n\n".join(parts)

    def annotations(self, repository: Path) -> list[str]:
        """GitHub's workflow commands."""
        return [
            annotation(
                self._severity(each),
                self._file(each),
                repository,
                self._line(each),
                each.rule,
                each.message,
            )
            for each in report.in_reading_order(self.findings)
        ]

    def _pods(self, table: Callable[[Sequence[Placement]], str]) -> list[str]:
        if self.placements is None:
            return []
        was_checked = not any(
            each.level == "unchecked" and each.rule == "pod-placement" for each in self.findings
        )
        return (
            [table(self.placements)]
            if self.placements
            else ["The manifests hold no pod."] * was_checked
        )

    def _entry(self, finding: Finding) -> dict[str, object]:
        entry = {key: getattr(finding, key) for key in ("rule", "level", "pool", "message")}
        return (
            entry
            | report.document(finding)
            | ({"file": finding.place[0]} if finding.place else {})
            | {"line": self._line(finding)}
        )

    def _where(self, finding: Finding) -> str:
        return (
            f"{file_name(finding.place[0]) if finding.place else self.file.path.name} line "
            f"{self._line(finding)}"
        )

    def _file(self, finding: Finding) -> Path:
        return Path(finding.place[0]) if finding.place else self.file.path

    def _line(self, finding: Finding) -> int:
        return finding.place[1] if finding.place else self.file.line_of(finding.path)

    def _severity(self, finding: Finding) -> str:
        if finding.level == "waived":
            return "notice"
        return (
            "error"
            if self.strict or stops_the_run(finding, self.file.spec.guardrails)
            else "warning"
        )


def annotation(
    severity: str, file: Path, repository: Path, line: int, title: str, message: str
) -> str:
    path, root = file.resolve(), repository.resolve()
    shown = path.relative_to(root) if path.is_relative_to(root) else file
    place = {} if str(file) == STDIN else {"file": shown.as_posix(), "line": str(line)}
    properties = place | {"title": title}
    listed = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{severity} {listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
