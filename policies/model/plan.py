"""The Kapsule clusters and pools that a stack asks for."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from capacity.pools import NodePool
from capacity.values import UNKNOWN, dig
from policies.findings import Finding, Level
from policies.model.fields import CLUSTER_FIELDS, POOL_FIELDS, Field
from policies.settings.guardrails import Workload
from policies.settings.sections import NAMESPACE
from policies.urns import lasting_name, logical_name, parent_type

if TYPE_CHECKING:
    from capacity.manifests.objects import Manifest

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


class Editable:
    """A cluster or a pool, in a stack file or a program. Advice speaks the language of that source."""

    COMPONENT: ClassVar[str]  # the type of our component for it
    FIELDS: ClassVar[list[Field]]
    urn: str | None  # None in a stack file

    @property
    def label(self) -> str:
        raise NotImplementedError

    @property
    def path(self) -> tuple[str, ...]:
        """Where a stack file has it."""
        raise NotImplementedError

    @property
    def in_file(self) -> bool:
        return self.urn is None

    @property
    def is_raw(self) -> bool:
        """Whether a program declares the provider's resource itself, without our component."""
        return self.urn is not None and parent_type(self.urn) != self.COMPONENT

    @property
    def source(self) -> str:
        """What the user looks for to edit it."""
        return f"the resource {logical_name(self.urn)}" if self.urn and self.is_raw else self.label

    def key(self, key: str) -> str:
        """A key of the stack file, as its source spells it."""
        inputs = (field.input for field in self.FIELDS if field.key == key and self.is_raw)
        return next(inputs, None) or key

    def place(self, key: str) -> str:
        """Such as `pools.gpu.taints`, or `taints of the resource gpu`."""
        if self.in_file:
            return ".".join([*self.path, key])
        return f"{self.key(key)} of {self.source}"

    def set(self, dotted: Mapping[str, Any] | None = None, /, **plain: Any) -> str:
        """The fix that gives keys of the stack file these values. Text is shown as it is."""
        edits = [
            f"{self.place(key) if self.in_file else self.key(key)}: "
            f"{value if isinstance(value, str) else json.dumps(value)}"
            for key, value in {**(dotted or {}), **plain}.items()
        ]
        return f"set {' and '.join(edits)}{'' if self.in_file else f' on {self.source}'}"


@dataclass(frozen=True, eq=False)
class ClusterPlan(Editable):
    COMPONENT = f"{NAMESPACE}:index:Cluster"
    FIELDS = CLUSTER_FIELDS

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
    ignored: frozenset[str] = frozenset()  # inputs under `ignoreChanges`, whole or in part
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

    @property
    def path(self) -> tuple[str, ...]:
        return ("cluster",)

    @property
    def in_file(self) -> bool:
        return self.declared and super().in_file

    @property
    def is_raw(self) -> bool:
        return not self.declared or super().is_raw

    @property
    def source(self) -> str:
        return super().source if self.declared else "the cluster, in the stack that declares it"

    def finding(self, level: Level, summary: str, *keys: str, **parts: Any) -> Finding:
        return Finding(level, summary, path=(*self.path, *keys), urn=self.urn, **parts)

    def not_known(self, key: str) -> Finding:
        return not_known(self.label, [key], path=self.path, urn=self.urn)


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolPlan(NodePool, Editable):
    COMPONENT = f"{NAMESPACE}:index:Pool"
    FIELDS = POOL_FIELDS

    cluster: ClusterPlan
    protected: bool = False  # Pulumi refuses to delete or replace it
    max_unavailable: int = 1  # nodes that an upgrade drains at once
    # Inputs that are not known before `up`; only the name means anything then.
    unknown: tuple[str, ...] = ()
    urn: str | None = None
    ignored: frozenset[str] = frozenset()  # inputs under `ignoreChanges`, whole or in part
    # Of a Pulumi resource, without the provider's defaults.
    inputs: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(pool: NodePool, cluster: ClusterPlan, **more: Any) -> "PoolPlan":
        values = {each.name: getattr(pool, each.name) for each in fields(NodePool)}
        return PoolPlan(**values, cluster=cluster, **more)

    def input(self, key: str) -> Any:
        """None where it is left out, or not known before `up`."""
        return None if self.inputs.get(key) is UNKNOWN else self.inputs.get(key)

    @property
    def is_external(self) -> bool:
        """Such a pool has no Instance type, quota or price."""
        return self.type == EXTERNAL

    @property
    def label(self) -> str:
        return f"pool {self.name}"

    @property
    def path(self) -> tuple[str, ...]:
        return ("pools", self.name)

    @property
    def lasting_name(self) -> str:
        """What the user's settings call it. Pulumi makes up the end of a name that is left out."""
        return lasting_name(self.name, self.urn)

    def capped_at(self, nodes: int) -> dict[str, Any]:
        """The keys that must change for the pool to have at most so many nodes."""
        if not self.autoscaling:
            return {"size": nodes}
        # A stack file refuses a warm window that is larger than the maximum.
        too_warm = any(window.nodes > nodes for window in self.warm)
        return {**self.starting_at(nodes), "maxSize": nodes, **({"warm": []} if too_warm else {})}

    def starting_at(self, nodes: int) -> dict[str, int]:
        """The keys that must change for the pool to need no more than so many nodes at once."""
        if not self.autoscaling:
            return {"size": nodes}
        # A raw pool is created at its `size`, even with autoscaling.
        now = {"size": (self.is_raw and self.input("size")) or 0, "minSize": self.min_nodes}
        return {key: nodes for key in now if now[key] > nodes}

    @property
    def removal(self) -> str:
        """The fix that drops it."""
        return f"remove {self.source}" if self.urn else self.set(enabled=False)

    def finding(self, level: Level, summary: str, *keys: str, **parts: Any) -> Finding:
        return Finding(level, summary, self.name, path=(*self.path, *keys), urn=self.urn, **parts)

    def not_known(self) -> Finding:
        """For a pool with `unknown` inputs."""
        return not_known(self.label, self.unknown, pool=self.name, path=self.path, urn=self.urn)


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
    manifests: dict[ClusterPlan, list["Manifest"]] = field(default_factory=dict)
    # The pools of the program's other clusters. They use the same quotas, and no rule judges them.
    siblings: Sequence[PoolPlan] = ()

    def removes(self, undeclared: NodePool) -> bool | None:
        """Whether `up` deletes a live pool that the plan does not declare.

        None where only the state could tell.
        """
        if self.owned is not None:
            return undeclared.id in self.owned
        return True if undeclared.name in self.dropped else None

    @cached_property
    def always_on_pools(self) -> list[PoolPlan]:
        return [pool for pool in self.pools if pool.min_nodes]

    @cached_property
    def sibling_clusters(self) -> list[ClusterPlan]:
        return list(dict.fromkeys(pool.cluster for pool in self.siblings))

    @cached_property
    def one_pool_of_each_type(self) -> list[PoolPlan]:
        """The first, of those that can have a node."""
        return list(
            {
                (pool.type, pool.zone): pool for pool in reversed(self.pools) if pool.max_nodes
            }.values()
        )
