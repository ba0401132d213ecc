"""A stack file in the making, and what its reader has to be told."""

import re
import textwrap
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from capacity.scaleway.records import Taint
from capacity.text import printable
from policies import report
from policies.findings import Finding
from policies.model.fields import Values
from policies.settings.sections import NAMESPACE
from poolctl.check.result import entry
from pools.spec import PoolSpec, StackSpec

WIDTH = 118  # of a comment
DEFAULT_ZONE = "fr-par-2"

Settings = dict[str, Any]  # under the stack file's keys

# What a pool lacks, how to turn it on, and why.
POOL_DEFAULTS: list[tuple[Callable[[PoolSpec], object], str]] = [
    (
        lambda pool: not pool.autoscaling,
        "Remove `autoscaling` and `size`, and lower `minSize`, so that idle nodes go",
    ),
    (
        lambda pool: not pool.autohealing,
        "Remove `autohealing`, so that Kapsule replaces unhealthy nodes",
    ),
    (
        lambda pool: not set(_usual(pool).pool_taints) <= set(pool.pool_taints),
        "Remove `taints`, so that stray pods keep no costly node alive. "
        "Give the jobs the new toleration first",
    ),
    (
        lambda pool: not pool.burst_label,
        "Remove `burstLabel`, which labels the nodes kapsule-pools/burst=true",
    ),
    (
        lambda pool: not pool.is_platform and pool.root_volume_gb < _usual(pool).root_volume_gb,
        "Remove `rootVolumeGb` and `rootVolumeType`, for a disk that holds large images. "
        "This replaces the pool",
    ),
    (
        lambda pool: pool.version,
        "Set `version` to the cluster's, and then remove it. This drains the nodes",
    ),
]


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
            *(
                line
                for finding in report.in_reading_order(self.findings)
                for line in ("", *report.text(finding, width=WIDTH).split("\n"))
            ),
            *_section("Not carried over:", self.left_out),
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "config": self.config,
            "cautions": self.cautions,
            "findings": list(map(entry, self.findings)),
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
            Dumper=StackDumper,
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


def defaults_lacking(stack: StackSpec) -> Iterator[str]:
    """The defaults of this project that an adopted cluster lacks, each with the edit that turns it on."""
    cluster, autoscaler = stack.cluster, stack.cluster.autoscaler
    yield (
        "cluster: Remove `inCluster`, to declare the project's Kubernetes objects, "
        "such as the pools' priorities."
    )
    if autoscaler.expander != "priority":
        yield (
            "cluster.autoscaler: Then remove `expander`, "
            "so that those priorities choose the pool to wake."
        )
    if autoscaler.disable_scale_down:
        yield "cluster.autoscaler: Remove `disableScaleDown`. Until then, no pool returns to zero."
    if not autoscaler.ignore_daemonsets_utilization:
        yield (
            "cluster.autoscaler: Remove `ignoreDaemonsetsUtilization`, "
            "so that DaemonSets alone keep no node."
        )
    if not autoscaler.skip_nodes_with_local_storage:
        yield (
            "cluster.autoscaler: Remove `skipNodesWithLocalStorage`, "
            "so that a job with an emptyDir keeps its node."
        )
    if not autoscaler.max_graceful_termination_sec:
        yield "cluster.autoscaler: Remove `maxGracefulTerminationSec`, so that pods get time to stop."
    if not cluster.auto_upgrades:
        minor = cluster.version.rpartition(".")[0]
        yield (
            f'cluster: Set `version: "{minor}"`, so that patches install themselves. '
            "Each one drains the nodes."
        )
    for lacks, edit in POOL_DEFAULTS:
        if names := [name for name, pool in stack.enabled_pools.items() if lacks(pool)]:
            yield f"{', '.join(names)}: {edit}."


def _usual(pool: PoolSpec) -> PoolSpec:
    return PoolSpec(kind=pool.kind, type=pool.type)


def _section(title: str, notes: list[str]) -> list[str]:
    """A command that ends a note is set apart and never wrapped."""
    wrapper = textwrap.TextWrapper(
        WIDTH, "- ", "  ", break_long_words=False, break_on_hyphens=False
    )
    lines = ["", title] if notes else []
    for text, _, command in (note.partition("\n") for note in notes):
        lines += wrapper.wrap(printable(text)) + ([f"    {printable(command)}"] if command else [])
    return lines


class StackDumper(yaml.SafeDumper):
    """Writes YAML that Pulumi reads back as it was meant."""

    def represent_data(self, data: Any) -> yaml.Node:
        if not isinstance(data, str):
            return super().represent_data(data)
        # PyYAML would leave 1e3 and 0o7 bare, and Pulumi reads those as numbers.
        is_word = re.fullmatch(r"[A-Za-z][-\w./=:]+", data, re.ASCII)
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_word else '"')

    def ignore_aliases(self, data: Any) -> bool:
        return True
