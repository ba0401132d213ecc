"""The Kapsule clusters and pools that a stack asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from capacity.manifests.objects import Manifest
from capacity.pools import Pool
from capacity.values import UNKNOWN, dig
from policies.findings import Finding, Level
from policies.settings.guardrails import Workload

# The most nodes that each offer's control plane takes.
MAX_NODES = {
    "kapsule": 150,
    "kapsule-dedicated-4": 250,
    "kapsule-dedicated-8": 500,
    "kapsule-dedicated-16": 500,
}
EXTERNAL = "EXTERNAL"  # the type of a Kosmos pool of machines from elsewhere
KOSMOS = "multicloud"  # how the names of Kosmos offers begin


def not_known(what: str, inputs: Iterable[str], **where: Any) -> Finding:
    """For inputs that are Outputs of a resource which does not exist yet."""
    names = " and ".join(inputs)
    return Finding(
        "unchecked",
        f"{what[0].upper()}{what[1:]} cannot be checked before `up`.",
        detail=f"Its {names} will not be known until then.",
        fixes=f"give a plain value, not an Output, for its {names}",
        **where,
    )


@dataclass(frozen=True, eq=False)
class ClusterPlan:
    region: str
    name: str | None = None
    id: str | None = None  # of the live cluster, where the stack tells
    find_by_name: bool = False  # without an id, a live cluster of this name is taken to be it
    declared: bool = True  # False where pools refer to a cluster that is declared elsewhere
    version: str | None = None
    deletes_additional_resources: bool = False
    network_id: str | None = None
    # What the stack's own gateway does for the cluster's network. None: it declares no gateway.
    gateway: Literal["routes", "does not route", "unknown"] | None = None
    unknown: tuple[str, ...] = ()  # inputs that are not known before `up`
    urn: str | None = None
    # All of them, under the stack file's keys.
    settings: dict[str, Any] = field(default_factory=dict)

    def setting(self, key: str) -> Any:
        """By a key such as `autoscaler.logLevel`.

        None where it is left out, or not known before `up`.
        """
        value = dig(self.settings, *key.split("."))
        return None if value is UNKNOWN else value

    @property
    def label(self) -> str:
        return f"cluster {self.name}" if self.name else "the cluster"

    def finding(self, level: Level, summary: str, *keys: str, **parts: Any) -> Finding:
        return Finding(level, summary, path=("cluster", *keys), urn=self.urn, **parts)

    def not_known(self, key: str) -> Finding:
        return not_known(self.label, [key], path=("cluster",), urn=self.urn)


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolPlan(Pool):
    cluster: ClusterPlan
    # Inputs that are not known before `up`; only the name means anything then.
    unknown: tuple[str, ...] = ()
    urn: str | None = None
    # Of a Pulumi resource, without the provider's defaults.
    inputs: dict[str, Any] = field(default_factory=dict)

    def input(self, key: str) -> Any:
        """None where it is left out, or not known before `up`."""
        return None if self.inputs.get(key) is UNKNOWN else self.inputs.get(key)

    @property
    def is_external(self) -> bool:
        """Such a pool has no Instance type, quota or price."""
        return self.type == EXTERNAL

    def finding(self, level: Level, summary: str, *keys: str, **parts: Any) -> Finding:
        path = ("pools", self.name, *keys)
        return Finding(level, summary, self.name, path=path, urn=self.urn, **parts)

    def not_known(self) -> Finding:
        """For a pool with `unknown` inputs."""
        path = ("pools", self.name)
        return not_known(f"pool {self.name}", self.unknown, pool=self.name, path=path, urn=self.urn)


@dataclass(frozen=True)
class Plan:
    clusters: list[ClusterPlan]
    pools: list[PoolPlan]
    workloads: dict[str, Workload] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)  # pools in order of preference
    whole: bool = True  # False when a resource policy sees one resource alone
    dropped: frozenset[str] = frozenset()  # names of pools that the stack removes
    # The ids of all that the stack's state holds. None where there is no state to read.
    owned: frozenset[str] | None = None
    # Objects that go to each cluster.
    manifests: dict[ClusterPlan, list[Manifest]] = field(default_factory=dict)
    # The pools of the program's other clusters. They use the same quotas, and no rule judges them.
    siblings: Sequence[PoolPlan] = ()

    def removes(self, undeclared: Pool) -> bool | None:
        """Whether `up` deletes a live pool that the plan does not declare.

        None where only the state could tell.
        """
        if self.owned is not None:
            return undeclared.id in self.owned
        return True if undeclared.name in self.dropped else None

    @cached_property
    def keepers(self) -> list[PoolPlan]:
        """The pools that keep a node at all times."""
        return [pool for pool in self.pools if pool.min_nodes]

    @cached_property
    def one_pool_of_each_type(self) -> list[PoolPlan]:
        """The first, of those that can have a node."""
        return list(
            {
                (pool.type, pool.zone): pool for pool in reversed(self.pools) if pool.max_nodes
            }.values()
        )
