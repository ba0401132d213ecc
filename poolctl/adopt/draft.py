"""A stack file in the making, and what its reader has to be told."""

import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import yaml

from capacity.scaleway.records import Taint
from capacity.text import printable
from policies import report
from policies.findings import Finding
from policies.model.fields import Values
from policies.settings.sections import NAMESPACE
from pools.spec import StackSpec

Settings = dict[str, Any]  # under the stack file's keys


@dataclass
class Draft:
    subject: str
    cluster: Settings
    pools: dict[str, Settings]
    groups: dict[str, list[str]] = field(default_factory=dict)
    running: list[str] = field(default_factory=list)  # every live pool's name, carried over or not
    cautions: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    later: list[str] = field(default_factory=list)

    @property
    def spec(self) -> StackSpec:
        return StackSpec.from_sections(self._sections, f"The file for {self.subject}")

    @property
    def config(self) -> Settings:
        return {f"{NAMESPACE}:{name}": section for name, section in self._sections.items()}

    @property
    def _sections(self) -> Settings:
        groups = {"groups": self.groups} if self.groups else {}
        return {"cluster": self.cluster, "pools": self.pools, **groups}

    def warnings(self) -> list[str]:
        """Lines of text, for a terminal or for comments."""
        return [
            *_section("Before the first `up`:", self.cautions),
            *_section(
                "What the rules find:",
                [report.text(each) for each in report.in_reading_order(self.findings)],
            ),
            *_section("Not carried over:", self.left_out),
        ]

    def to_json(self) -> dict[str, Any]:
        keys = ("rule", "level", "pool", "message")
        return {
            "config": self.config,
            "cautions": self.cautions,
            "findings": [{key: getattr(finding, key) for key in keys} for finding in self.findings],
            "notCarriedOver": self.left_out,
            "later": self.later,
        }

    def to_yaml(self) -> str:
        later = _section(
            "Defaults of this project that the cluster lacks. Turn them on after the move:",
            self.later,
        )
        comments = [
            printable(f"Written by `poolctl adopt` for {self.subject}."),
            *self.warnings(),
            *later,
        ]
        document = yaml.dump(
            {"config": self.config},
            Dumper=_Dumper,
            sort_keys=False,
            allow_unicode=True,
            width=2**30,
        )
        return "".join(f"# {line}".rstrip() + "\n" for line in comments) + document


def settings_for(found: Values, defaults: Values, always: Collection[str] = ()) -> Settings:
    """The live values that a file has to state, nested as the file nests them."""
    settings: Settings = {}
    for key, value in found.items():
        if key in always or (value or None) != (defaults.get(key) or None):
            *parents, name = key.split(".")
            section = settings
            for parent in parents:
                section = section.setdefault(parent, {})
            is_taints = isinstance(value, list) and any(isinstance(each, Taint) for each in value)
            section[name] = list(map(str, value)) if is_taints else value
    return settings


def _section(title: str, notes: list[str]) -> list[str]:
    """A command that ends a note is set apart and never wrapped."""
    wrapper = textwrap.TextWrapper(118, "- ", "  ", break_long_words=False, break_on_hyphens=False)
    lines = ["", title] if notes else []
    for text, _, command in (note.partition("\n") for note in notes):
        lines += wrapper.wrap(printable(text)) + ([f"    {printable(command)}"] if command else [])
    return lines


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if not isinstance(data, str):
            return super().represent_data(data)
        # PyYAML would leave 1e3 and 0o7 bare, and Pulumi reads those as numbers.
        is_word = re.fullmatch(r"[A-Za-z][-\w./=:]+", data, re.ASCII)
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_word else '"')

    def ignore_aliases(self, data: Any) -> bool:
        return True
