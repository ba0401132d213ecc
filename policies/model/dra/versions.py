"""What each Kubernetes release allows of DRA, and which release an object of the plan runs on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from policies.findings import Finding
from policies.model.dra.plan import DraCluster, DraContext
from policies.settings.dra import Version, parse_version

DEVICES_PER_CLAIM = 32
CONSUMERS_PER_CLAIM = 256
CONSUMERS_UP_TO_1_32_0 = 32

# The first and last release that has claims in each version of resource.k8s.io. The betas' ends are
# scheduled.
API_RELEASES: dict[str, tuple[Version, Version | None]] = {
    "v1alpha1": ((1, 26), (1, 26)),
    "v1alpha2": ((1, 27), (1, 30)),
    "v1alpha3": ((1, 31), (1, 33)),
    "v1beta1": ((1, 32), (1, 37)),
    "v1beta2": ((1, 33), (1, 38)),
    "v1": ((1, 34), None),
}
# From here on, only v1 is served by default.
STABLE_SINCE = (1, 34)
STATE_THE_VERSION = "set guardrails.kubernetesVersion to the cluster's version"


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def span(version: Version) -> tuple[Version, Version]:
    """The first and last patch that a version may stand for."""
    return (*version, 0)[:3], (*version, 9999)[:3]


def consumer_limit(patch: Version) -> int:
    return CONSUMERS_PER_CLAIM if patch >= (1, 32, 1) else CONSUMERS_UP_TO_1_32_0


def shape_of(api: str) -> Literal["flat", "nested"]:
    """Whether a request has its class and count under `exactly`."""
    return "nested" if api in ("v1", "v1beta2") else "flat"


def apis_in(version: Version) -> list[str]:
    """The versions of resource.k8s.io that a release can serve, oldest first."""
    minor = version[:2]
    return [api for api, (first, last) in API_RELEASES.items() if first <= minor <= (last or minor)]


class ClusterVersions:
    def __init__(self, context: DraContext) -> None:
        self.rollback = parse_version(context.settings.rollback_version)
        clusters = context.plan.clusters or [DraCluster(name="")]
        if stated := parse_version(context.settings.kubernetes_version):
            clusters = [replace(one, version=stated, version_pending=False) for one in clusters]
        self._by_key = {cluster.cluster: [cluster] for cluster in clusters if cluster.cluster}
        self._different = list(
            {(one.version, one.version_pending, one.beta_apis): one for one in clusters}.values()
        )

    def version(self, key: str | None) -> Version | None:
        first, *others = self._possible(key)
        return None if others else first.version

    def check(self, key: str | None, on: Callable[[DraCluster], Finding | None]) -> Finding | None:
        """An object that is tied to no cluster is checked on each, and must get the same answer on all."""
        found = [on(cluster) for cluster in self._possible(key)]
        stopping = next((one for one in found if one and one.level != "warn"), None)
        if stopping and len({one and one.level for one in found}) > 1:
            doubt = "The stack's clusters differ, and it does not show which one is meant."
            fixes = [STATE_THE_VERSION, *stopping.fixes]
            summary = stopping.summary.replace(" would ", " may ")
            return replace(stopping.noting(doubt), level="unchecked", summary=summary, fixes=fixes)
        return next(filter(None, found), None)

    def _possible(self, key: str | None) -> list[DraCluster]:
        return self._by_key.get(key or "", self._different)
