"""A cluster's spec beside what it would change: the cloud as far as it answers, and the state."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, Self, TypeVar

from pydantic.alias_generators import to_snake

from capacity.account import Account
from capacity.errors import Unavailable
from capacity.pool_state import PoolState, pool_states
from capacity.scaleway.names import bare_id
from capacity.scaleway.records import LiveCluster, LivePool
from policies.findings import Finding, Level
from policies.model.context import Context
from policies.model.differences import Difference, compare
from policies.model.fields import Effect, Field, Values
from policies.model.plan import ClusterPlan, Plan, PoolPlan
from pools.spec import StackSpec
from pools.spec.values import NOT_KNOWN
from pools.state.ownership import POOL, Owned

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """What a program's resource options do to an edit, by stack key."""

    ignored: frozenset[str] = frozenset()
    replacing: frozenset[str] = frozenset()
    overrides: Values = field(default_factory=dict)  # set by a transformation
    cause: str = ""  # why Pulumi deletes the resource, if not for its inputs
    fixes: Sequence[str] = ()  # for that cause, where the usual ones would not work

    def outcome(self, before: Values, declared: Values) -> Values:
        kept = {key: before[key] for key in self.ignored & before.keys()}
        return {**declared, **self.overrides, **kept}

    def compare(
        self, fields: Iterable[Field], before: Values, declared: Values, replaces: Effect
    ) -> Iterator[Difference]:
        for each in compare(fields, before, self.outcome(before, declared)):
            yield each._replace(effect=replaces) if each.key in self.replacing else each


@dataclass(frozen=True)
class Change:
    stack: StackSpec
    context: Context
    owned: Owned | None  # None in `poolctl check`, which has no state
    # By pool. The cluster's are under None.
    options: Mapping[str | None, Options] = field(default_factory=dict)
    in_python: bool = False  # The user edits components, and has no stack file.
    outages: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        stack: StackSpec,
        account: Account,
        today: date,
        owned: Owned | None = None,
        options: Mapping[str | None, Options] | None = None,
        siblings: Sequence[PoolPlan] = (),
    ) -> Self:
        plan = replace(plan_of(stack, owned), siblings=siblings)
        return cls(stack, Context(plan, account, stack.guardrails, today), owned, options or {})

    def options_of(self, pool: str | None) -> Options:
        return self.options.get(pool, Options())

    def set(self, pool: str | None, edits: Mapping[str, object]) -> str:
        """The fix that gives keys of a pool, or of the cluster, these values."""
        if self.in_python:
            keys = (".".join(map(to_snake, key.split("."))) for key in edits)
            given = " and ".join(map("{}={!r}".format, keys, edits.values()))
            return f"set {given} in the spec of {f'pool {pool}' if pool else 'the cluster'}"
        under = f"pools.{pool}" if pool else "cluster"
        entries = (f"{under}.{key}: {json.dumps(value)}" for key, value in edits.items())
        return f"set {' and '.join(entries)}"

    def running(self, name: str) -> int | None:
        """The pool's nodes that may hold work. None if that cannot be read."""
        if name not in self.managed_pools:
            return 0
        return None if self.states is None else self.states[self.managed_pools[name]].running

    @property
    def account(self) -> Account:
        return self.context.account

    def ask(self, question: Callable[..., T], *arguments: object) -> T | None:
        """None if the API does not answer. The checks go on, and take the worst for true."""
        try:
            return question(*arguments)
        except Unavailable as error:
            self.outages.append(str(error))
            return None

    def recorded(self, type: str) -> Mapping[str, Any]:
        return self.owned.recorded(type) if self.owned else {}

    def recorded_pool(self, name: str) -> Mapping[str, Any]:
        return self.owned.outputs.get((POOL, name), {}) if self.owned else {}

    @property
    def owns_cluster(self) -> bool:
        return bool(self.owned and self.owned.cluster)

    @cached_property
    def live_cluster(self) -> LiveCluster | None:
        """A refresh reads by id, and works while the lists fail.

        So what it would undo is read by id too.
        """
        plan = self.context.plan.clusters[0]
        if self._listed_cluster or not self.outages or not plan.id:
            return self._listed_cluster
        return self.ask(self.account.get_cluster, plan.region, plan.id)

    @cached_property
    def states(self) -> dict[str, PoolState] | None:
        """Every pool with its nodes, by id. None if any list could not be read."""
        cluster, ids = self._listed_cluster, self._named_pools.values()
        states = self.ask(pool_states, self.account, cluster, ids) if cluster else None
        return None if states is None else {state.pool.id: state for state in states}

    @cached_property
    def live_pools(self) -> dict[str, LivePool]:
        """By id. Without `states`, some may be missing."""
        if self.states is not None:
            return {id: state.pool for id, state in self.states.items()}
        if not (cluster := self.live_cluster):
            return {}
        pools = {pool.id: pool for pool in self.ask(self.account.pools, cluster) or []}
        unlisted = [id for id in self._named_pools.values() if id not in pools]
        by_id = self.ask(lambda: [self.account.get_pool(cluster, id) for id in unlisted]) or []
        return pools | {pool.id: pool for pool in by_id if pool}

    @cached_property
    def managed_pools(self) -> dict[str, str]:
        """By name, the id of each pool that the edit may touch, unless the pool is known to be gone."""
        ids = self._named_pools
        if not self.owned:
            ids = {
                pool.name: id
                for id, pool in self.live_pools.items()
                if pool.name in self.stack.pools
            } | ids
        may_exist = self.owned and self.states is None
        return {name: id for name, id in ids.items() if may_exist or id in self.live_pools}

    def live_pool(self, name: str) -> LivePool | None:
        return self.live_pools.get(self.managed_pools.get(name, ""))

    @cached_property
    def _listed_cluster(self) -> LiveCluster | None:
        return self.ask(self.context.live_cluster, self.context.plan.clusters[0])

    @cached_property
    def _named_pools(self) -> dict[str, str]:
        """Those that the state holds, or that the file is about to import."""
        ids = {
            name: pool.import_id
            for name, pool in self.stack.enabled_pools.items()
            if pool.import_id
        }
        return {
            name: bare_id(id)
            for name, id in (ids | (self.owned.pools if self.owned else {})).items()
        }


def plan_of(stack: StackSpec, owned: Owned | None = None) -> Plan:
    spec, network = stack.cluster, stack.cluster.network.id
    full_id = (owned and owned.cluster) or spec.import_id
    is_unknown = network == NOT_KNOWN
    cluster = ClusterPlan(
        region=full_id.partition("/")[0] if full_id else spec.region,
        name=spec.name,
        id=bare_id(full_id) if full_id else None,
        find_by_name=True,
        version=spec.version,
        deletes_additional_resources=spec.delete_additional_resources,
        network_id=bare_id(network) if network and not is_unknown else None,
        gateway="routes" if spec.declared_gateway else "unknown" if is_unknown else None,
        settings=spec.model_dump(mode="json", by_alias=True),
    )
    pools = [
        PoolPlan.of(
            pool,
            cluster,
            protected=stack.pools[pool.name].is_protected_in(spec),
            max_unavailable=stack.pools[pool.name].upgrade_policy.max_unavailable,
        )
        for pool in stack.node_pools
    ]
    return Plan(
        [cluster],
        pools,
        stack.workloads,
        stack.groups,
        dropped=frozenset(stack.pools.keys() - stack.enabled_pools.keys()),
        owned=owned.ids if owned else None,
    )


def about_cluster(level: Level, summary: str, key: str, **parts: Any) -> Finding:
    return Finding(level, summary, path=("cluster", *key.split(".")), **parts)


def about_pool(level: Level, name: str, summary: str, *keys: str, **parts: Any) -> Finding:
    return Finding(level, summary, name, path=("pools", name, *keys), **parts)
