"""The outcome of `poolctl check`, in each of its formats."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from capacity.files import STDIN, file_name
from capacity.text import printable
from policies import report
from policies.evaluation import stops_the_run
from policies.findings import Finding
from poolctl.markup import Screen, markdown_findings, markdown_text
from pools.spec.stack_file import StackFile

if TYPE_CHECKING:  # A check with no manifests loads no code for pods.
    from policies.model.pods.placements import Placements

ASK = "To ask Scaleway for quota, paste this into a support ticket:"


@dataclass
class CheckResult:
    file: StackFile
    findings: list[Finding]
    source: str
    strict: bool
    placements: "Placements | None" = None
    names_manifests: bool = False

    @property
    def exit_code(self) -> int:
        if any(finding.level == "block" for finding in self.findings):
            return 1
        if any(stops_the_run(finding, self.file.spec.guardrails) for finding in self.findings):
            return 2
        return int(any(map(self._fails, self.findings)))

    @property
    def headline(self) -> str:
        code = self.exit_code
        word = ("Passed", "Refused", "Could not check")[code]
        if not code and any(finding.level == "unchecked" for finding in self.findings):
            word = "Allowed unchecked"
        count = report.tally(self.findings)
        if intended := sum(each.intended and each.level == "warn" for each in self.findings):
            count += f" ({intended} that --strict allows)"
        fix = f" {report.UNCHECKED}" if code == 2 else ""
        return f"{word}: {count}. Account data: {self.source}.{fix}"

    def show(self, screen: Screen) -> None:
        if self.placements:
            from poolctl.check import pods

            print(pods.text_table(self.placements), end="\n\n")
        for finding in report.in_reading_order(self.findings):
            screen.finding(finding, self._where(finding))
        *lines, headline = self.ending()
        for line in lines:
            screen.line(line)
        screen.line((headline, "bold"))

    def ending(self) -> list[str]:
        """The quotas to ask for, and then the counts."""
        request = report.quota_request(self.findings)
        return [*([ASK, "", *request, ""] if request else []), *self._counts()]

    def document(self) -> dict[str, object]:
        document: dict[str, object] = {
            "findings": list(map(self._entry, self.findings)),
            "source": self.source,
        }
        if self.names_manifests:
            from poolctl.check import pods

            document["pods"] = list(map(pods.document, self.placements or ()))
        return document

    def markdown(self) -> str:
        parts = [
            f"## Pool check: {markdown_text(self.file.path.name)}",
            *map(markdown_text, reversed(self._counts())),
        ]
        if findings := report.in_reading_order(self.findings):
            parts.append(markdown_findings([(each, self._where(each)) for each in findings]))
        if request := report.quota_request(self.findings):
            parts += ["### Quotas", ASK, "\n".join(f"    {line}" for line in request)]
        if self.placements:
            from poolctl.check import pods

            parts += ["### Pods", pods.markdown(self.placements)]
        return "\n\n".join(parts)

    def annotations(self) -> list[str]:
        """GitHub's workflow commands."""
        return [
            annotation(
                self._severity(each),
                self._place(each),
                each.rule,
                [each.summary, *map(str.strip, report.text(each, "").split("\n")[1:])],
            )
            for each in report.in_reading_order(self.findings)
        ]

    def _counts(self) -> list[str]:
        """Of the pods, if there are any, and then of the findings."""
        counts = [printable(self.headline)]
        if self.placements is not None:
            from poolctl.check import pods

            counts.insert(0, pods.tally(self.placements))
        return list(filter(None, counts))

    def _entry(self, finding: Finding) -> dict[str, object]:
        file, line = self._place(finding)
        return entry(finding) | ({"file": file} if finding.place else {}) | {"line": line}

    def _place(self, finding: Finding) -> tuple[str, int]:
        return finding.place or (str(self.file.path), self.file.line_of(finding.path))

    def _where(self, finding: Finding) -> str:
        """Nothing for a finding that is about no line, such as an outage."""
        file, line = self._place(finding)
        return f"{file_name(file)}:{line}" if finding.place or finding.path else ""

    def _fails(self, finding: Finding) -> bool:
        is_too_much = self.strict and finding.level != "waived" and not finding.intended
        return is_too_much or stops_the_run(finding, self.file.spec.guardrails)

    def _severity(self, finding: Finding) -> str:
        if finding.level == "waived":
            return "notice"
        return "error" if self._fails(finding) else "warning"


def entry(finding: Finding) -> dict[str, object]:
    """A rule's finding in JSON."""
    keys = ("rule", "level", "pool", "message")
    return {key: getattr(finding, key) for key in keys} | report.document(finding)


def annotation(severity: str, place: tuple[str, int], title: str, lines: Iterable[str]) -> str:
    file, line = place
    path, root = Path(file).resolve(), Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    shown = path.relative_to(root) if path.is_relative_to(root) else Path(file)
    properties = {} if file == STDIN else {"file": shown.as_posix(), "line": str(line)}
    listed = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in (properties | {"title": title}).items()
    )
    return f"::{severity} {listed}::{'%0A'.join(map(_escaped, lines))}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
