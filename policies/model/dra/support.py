"""Reads the support table, and answers from it whether a pool can wake from zero."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import yaml
from pydantic.alias_generators import to_snake

from capacity.values import any_of
from policies.model.dra.plan import DraContext, DraPool, InstalledAutoscaler
from policies.model.dra.versions import ClusterVersions, dotted, span
from policies.settings.dra import Autoscaler, Version, VersionText, Waking, parse_version
from policies.settings.validation import Settings

VERSION_SETTINGS = {
    "cluster-autoscaler": "clusterAutoscalerVersion",
    "karpenter": "karpenterVersion",
}


class AutoscalerRelease(Settings):
    since: VersionText
    waking: Waking
    why: str = ""


class SupportRow(Settings):
    title: str
    waking: Waking = "unconfirmed"
    why: str = ""
    software: str = ""
    releases: list[AutoscalerRelease] = []
    needs: str = ""
    to_supply: list[str] = []
    kubernetes: VersionText | None = None
    blind_to: frozenset[str] = frozenset()
    other_fixes: list[str] = []
    source: str
    read: date

    def releases_of(self, version: Version) -> list[AutoscalerRelease]:
        """The entries that a version falls under: several, if its patch is left open."""
        first, last = span(version)
        started = [
            release for release in self.releases if (parse_version(release.since) or ()) <= last
        ]
        earlier = sum((parse_version(release.since) or ()) <= first for release in started)
        return started[earlier - 1 :]

    def covered_by(self, release: AutoscalerRelease) -> str:
        index = self.releases.index(release)
        start = [f"from {release.since}"] if index else []
        return " and ".join(
            start + [f"before {later.since}" for later in self.releases[index + 1 : index + 2]]
        )


class SupportTable(Settings):
    date: date
    autoscalers: dict[Autoscaler, SupportRow]


@cache
def table() -> SupportTable:
    return SupportTable.model_validate(
        yaml.load(Path(__file__).with_name("support.yaml").read_bytes(), yaml.CSafeLoader)
    )


class WakeUp(NamedTuple):
    waking: Waking | Literal["unknown"]
    why: str = ""
    fixes: Sequence[str] = ()  # those that keep both DRA and zero


class Support:
    def __init__(self, context: DraContext) -> None:
        self._context, self._settings = context, context.settings
        self._clusters = ClusterVersions(context)
        # By software and cluster. Under None are all of them, for a pool whose cluster is not
        # known.
        self._installed: dict[tuple[str, str | None], dict[object, InstalledAutoscaler]] = (
            defaultdict(dict)
        )
        for one in context.plan.installed:
            for cluster in (one.cluster or "any", None):
                self._installed[one.name, cluster][one.version, one.dra] = one

    def wake_up(self, pool: DraPool) -> WakeUp:
        row = table().autoscalers[pool.autoscaler]
        wake_ups = [self._of_needs(pool, row), self._of_autoscaler(pool, row)]
        return min(
            wake_ups,
            key=lambda wake_up: ("fails", "unknown", "unconfirmed", "works").index(wake_up.waking),
        )

    def _of_needs(self, pool: DraPool, row: SupportRow) -> WakeUp:
        prepared = self._karpenter_opt_in(pool) if pool.autoscaler == "karpenter" else pool.prepared
        if prepared is None:
            return WakeUp("unknown", f"it needs {row.needs}, and that is not known until `up`")
        return (
            WakeUp("works") if prepared else WakeUp("fails", f"it lacks {row.needs}", row.to_supply)
        )

    def _of_autoscaler(self, pool: DraPool, row: SupportRow) -> WakeUp:
        if override := self._settings.dra_support.get(pool.autoscaler):
            return WakeUp(override, f"guardrails.draSupport.{pool.autoscaler} says so")
        running, oldest = self._clusters.version(pool.cluster), parse_version(row.kubernetes)
        if running and oldest and running[:2] < oldest:
            why = (
                f"{row.title} needs Kubernetes {row.kubernetes} for DRA, "
                f"and the cluster has {dotted(running)}"
            )
            return WakeUp("fails", why, [f"upgrade the cluster to {row.kubernetes}"])
        return self._of_release(pool, row) if row.software else WakeUp(row.waking, row.why)

    def _of_release(self, pool: DraPool, row: SupportRow) -> WakeUp:
        setting = VERSION_SETTINGS[row.software]
        stated = parse_version(getattr(self._settings, to_snake(setting)))
        versions = (
            {stated} if stated else {one.version for one in self._running(row.software, pool)}
        )
        version = versions.pop() if len(versions) == 1 else None
        releases = row.releases_of(version) if version else row.releases
        if not version or len({release.waking for release in releases}) > 1:
            why = f"the stack does not state the exact {row.software} release, which decides it"
            return WakeUp("unconfirmed", why, [f"set guardrails.{setting} to that release"])
        working = " or ".join(
            row.covered_by(release) for release in row.releases if release.waking == "works"
        )
        why = f"{row.software} is at {dotted(version)}, and {releases[0].why}"
        return WakeUp(releases[0].waking, why, [f"run {row.software} {working}"])

    def _karpenter_opt_in(self, pool: DraPool) -> bool | None:
        if self._settings.karpenter_dra is not None or not self._context.whole:
            return self._settings.karpenter_dra
        answers = {one.dra for one in self._running("karpenter", pool)}
        return any_of(answers)

    def _running(self, software: str, pool: DraPool) -> list[InstalledAutoscaler]:
        places = [pool.cluster, "any"] if pool.cluster else [None]
        return [one for place in places for one in self._installed[software, place].values()]
