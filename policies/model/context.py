"""A plan beside the account that it is for: all that a Kapsule rule may look at."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from typing import Any, TypeVar

from capacity.account import Account
from capacity.availability import Demand, Supply
from capacity.errors import Unavailable
from capacity.nodes import NodeTemplate, node_template
from capacity.pool_state import PoolState, pool_states
from capacity.pools import NodePool
from capacity.scaleway.names import quota_name
from capacity.scaleway.records import InstanceType, LiveCluster, LivePool
from policies.findings import Finding, QuotaNeed, unavailable
from policies.model.plan import ClusterPlan, Plan, PoolPlan
from policies.settings.guardrails import Guardrails

T = TypeVar("T")

# The attributes of a `NodePool` whose edit replaces it, by their key in the field table.
FIXED_AT_CREATION = {
    "type": "type",
    "zone": "zone",
    "publicIpDisabled": "private",
    "placementGroupId": "placement_group_id",
    "rootVolumeType": "root_volume_type",
    "rootVolumeGb": "root_volume_gb",
}


@dataclass(frozen=True)
class Context:
    plan: Plan
    account: Account
    guardrails: Guardrails
    today: date
    is_trial: bool = False  # of an edit that may be advised, so only the verdicts matter
    _answers: dict[Callable[["Context"], Any], Any] = field(default_factory=dict)
    _live_pools: dict[ClusterPlan, dict[str, LivePool]] = field(default_factory=dict)
    _states: dict[ClusterPlan, dict[str, PoolState]] = field(default_factory=dict)
    _demands: dict[tuple[str, tuple[str, ...]], Demand] = field(default_factory=dict)

    def once(self, work: Callable[["Context"], T]) -> T:
        """What `work` gives for this context. It is worked out once, however many ask."""
        if work not in self._answers:
            self._answers[work] = work(self)
        answer: T = self._answers[work]
        return answer

    def trial_of(self, plan: Plan) -> "Context":
        """An edited plan, with what is known of the live pools already."""
        return replace(self, plan=plan, is_trial=True, _answers={}, _demands={})

    @property
    def all_clusters(self) -> list[ClusterPlan]:
        """Those of the plan's siblings too."""
        return [*self.plan.clusters, *self.plan.sibling_clusters]

    def prefetch(self) -> None:
        account, plan = self.account, self.plan
        zones = {pool.zone for pool in plan.pools if not pool.unknown}
        # Stock matters only where the edit needs a node, and a cluster that has an id rarely does.
        needing_nodes = {pool.zone for pool in plan.always_on_pools if not pool.cluster.id}
        account.prefetch(
            account.quotas,
            *(partial(self.live_pools, cluster) for cluster in self.all_clusters),
            *(
                partial(account.versions, cluster.region)
                for cluster in plan.clusters
                if cluster.declared
            ),
            *(partial(account.organization_clusters, cluster.region) for cluster in plan.clusters),
            *(partial(ask, zone) for zone in zones for ask in (account.catalog, account.servers)),
            *(partial(account.stock, zone) for zone in needing_nodes),
        )

    def each_pool(
        self, check: Callable[["Context", PoolPlan], Iterable[Finding]]
    ) -> Iterator[Finding]:
        """Each pool of Instances. One that cannot be checked hides nothing about the others."""
        for pool in self.plan.pools:
            if pool.is_external:
                continue
            if pool.unknown:
                yield pool.not_known()
                continue
            try:
                yield from check(self, pool)
            except Unavailable as error:
                yield unavailable(error)

    def instance_type(self, pool: NodePool) -> InstanceType | None:
        """None where the zone does not sell it, which is for the rule `instance-type` to report."""
        return self.account.catalog(pool.zone).get(pool.type)

    def is_gpu(self, pool: NodePool) -> bool:
        return self.account.has_gpus(pool.type, pool.zone)

    def node(self, pool: NodePool) -> NodeTemplate:
        return node_template(pool, self.instance_type(pool), self.guardrails.reserve)

    def supply(self, pool: NodePool) -> Supply:
        return Supply(self.account, pool.type, pool.zone)

    def demand(self, pool: NodePool) -> Demand:
        """On the pool's quota. It is added up once, however many pools share it."""
        supply = self.supply(pool)
        key = (supply.type, supply.zones)
        if key not in self._demands:
            undeclared = filter(supply.is_used_by, self.undeclared_pools())
            nodes = sum(self._nodes_after_up(live, supply) for live in undeclared)
            self._demands[key] = supply.demand(
                [*self.plan.pools, *self.plan.siblings],
                self.live_cluster_ids(),
                nodes + self._beside_siblings(supply),
            )
        return self._demands[key]

    def _beside_siblings(self, supply: Supply) -> int:
        """The servers in the siblings' clusters that belong to no sibling."""
        clusters = {live.id for live in map(self.live_cluster, self.plan.sibling_clusters) if live}
        pools = {live.id for live in map(self.live_pool, self.plan.siblings) if live}
        return sum(
            server.cluster_id in clusters and server.pool_id not in pools
            for server in supply.servers
        )

    def _nodes_after_up(self, undeclared: NodePool, supply: Supply) -> int:
        running = sum(server.pool_id == undeclared.id for server in supply.servers)
        removes = self.plan.removes(undeclared)
        if removes is None:
            return running
        return 0 if removes else max(undeclared.max_nodes, running)

    def quota_need(self, pool: NodePool) -> QuotaNeed:
        """What to ask Scaleway for. The servers of other clusters count where they can be read."""
        supply = self.supply(pool)
        try:
            needed = self.demand(pool).total
        except Unavailable:
            needed = pool.max_nodes + pool.surge
        now = None if supply.quota is None else int(supply.quota)
        return QuotaNeed(quota_name(pool.type), pool.zone, now, max(needed, 1))

    def undeclared_pools(self, *clusters: ClusterPlan) -> list[NodePool]:
        """The live pools of some or all clusters that the plan does not declare.

        One resource alone cannot tell.
        """
        if not self.plan.whole:
            return []
        declared = {(pool.cluster, pool.name) for pool in self.plan.pools}
        return [
            NodePool.of_live(pool)
            for cluster in clusters or self.plan.clusters
            for name, pool in self.live_pools(cluster).items()
            if (cluster, name) not in declared
        ]

    def pools_after_up(self, cluster: ClusterPlan) -> list[NodePool]:
        """The plan's pools, and the undeclared ones that it is not known to remove."""
        staying = [pool for pool in self.undeclared_pools(cluster) if not self.plan.removes(pool)]
        return [*(pool for pool in self.plan.pools if pool.cluster is cluster), *staying]

    def cluster_type(self, cluster: ClusterPlan) -> str | None:
        """None where it is not known before `up`."""
        if cluster.settings.get("type"):
            offer: str | None = cluster.setting("type")
            return offer
        if live := self.live_cluster(cluster):
            return live.type_
        return "kapsule" if cluster.declared else None

    def live_cluster_ids(self) -> set[str]:
        return {live.id for live in map(self.live_cluster, self.all_clusters) if live}

    def live_cluster(self, cluster: ClusterPlan) -> LiveCluster | None:
        name = cluster.name if cluster.find_by_name else None
        found = self.account.find_cluster(cluster.region, id=cluster.id, name=name)
        if found or cluster.id or not name or not cluster.is_raw:
            return found
        # It may be the only one on its network, under a new name. Our own can share a network.
        listed = self.account.clusters(cluster.region) if cluster.network_id else []
        neighbours = [live for live in listed if live.private_network_id == cluster.network_id]
        return neighbours[0] if len(neighbours) == 1 else None

    def live_pools(self, cluster: ClusterPlan) -> dict[str, LivePool]:
        if cluster not in self._live_pools:
            live = self.live_cluster(cluster)
            self._live_pools[cluster] = (
                {pool.name: pool for pool in self.account.pools(live)} if live else {}
            )
        return self._live_pools[cluster]

    def live_pool(self, pool: PoolPlan) -> LivePool | None:
        return self.live_pools(pool.cluster).get(pool.name)

    def running(self, pool: PoolPlan) -> int:
        """The nodes that the live pool of that name has now.

        Where they cannot be listed, its size.
        """
        cluster = self.live_cluster(pool.cluster)
        if not cluster or not (live := self.live_pool(pool)):
            return 0
        if pool.cluster not in self._states:
            try:
                self._states[pool.cluster] = {
                    state.pool.name: state for state in pool_states(self.account, cluster)
                }
            except Unavailable:
                return live.size
        return self._states[pool.cluster][pool.name].running

    def is_capped(self, pool: PoolPlan) -> bool:
        """Whether the pool is fixed at nodes that it has already, and so asks for no new one."""
        if pool.min_nodes != pool.max_nodes or self.is_created(pool):
            return False
        return pool.is_parked or pool.max_nodes <= self.running(pool)

    def is_needed(self, pool: PoolPlan) -> bool:
        """Whether it is the only pool of its cluster that keeps a node."""
        keeping = [each for each in self.plan.always_on_pools if each.cluster is pool.cluster]
        return self.plan.whole and pool.cluster.declared and keeping == [pool]

    def can_empty(self, pool: PoolPlan) -> bool:
        """Whether its minimum can be 0. The autoscaler cannot wake an empty DRA pool."""
        return not pool.dra and not self.is_needed(pool)

    def can_delete(self, pool: PoolPlan) -> bool:
        """Whether removing or replacing the pool would stop no work, and pass `protect`."""
        return not self.live_pool(pool) or not (pool.protected or self.running(pool))

    def pre_existing(self, pool: PoolPlan) -> bool:
        """Whether the pool is live, and the edit leaves it alone, shrinks it, or caps it at its running nodes."""
        try:
            live = self.live_pool(pool)
            if (
                not live
                or (live.node_type, live.zone) != (pool.type, pool.zone)
                or pool.surge > live.surge
            ):
                return False
            return (
                pool.min_nodes <= live.min_nodes and pool.max_nodes <= live.max_nodes
            ) or self.is_capped(pool)
        except Unavailable:
            return False

    def is_kept(self, pool: PoolPlan) -> bool:
        """Whether it is pre-existing, and not replaced either: a replacement needs all that a new pool does."""
        return self.pre_existing(pool) and not self.is_created(pool)

    def is_created(self, pool: PoolPlan) -> bool:
        """Whether `up` creates the pool, as a new one or as a replacement."""
        return not self.live_pool(pool) or bool(self.replaced_values(pool))

    def replaced_values(self, pool: PoolPlan) -> dict[str, Any]:
        """The live pool's value of each key whose edit replaces it."""
        if not (live := self.live_pool(pool)):
            return {}
        old = NodePool.of_live(live)
        return {
            key: getattr(old, name)
            for key, name in FIXED_AT_CREATION.items()
            if getattr(pool, name) != getattr(old, name)
            # Left out, a root volume stays as it is.
            and (getattr(pool, name) or not key.startswith("rootVolume"))
        }

    def undo(self, pool: PoolPlan) -> str:
        """The fix that keeps a live pool which the edit would replace. Empty if it would not."""
        values = self.replaced_values(pool)
        if group := values.get("placementGroupId"):
            values["placementGroupId"] = f"{values.get('zone', pool.zone)}/{group}"
        return f"{pool.set(values)}, which keeps the live pool" if values else ""

    def other_type(self, pool: PoolPlan, type: str | None = None, which: str = "") -> str:
        """The fix that gives the work another type. That replaces a live pool, so it may take a new one."""
        with suppress(Unavailable):  # The finding is certain all the same.
            if not self.can_delete(pool):
                return f"move its work to a new pool of {type or f'another type{which}'}"
        return (
            pool.set(type=type) if type else f"change {pool.place('type')} to another type{which}"
        )

    def shrink(self, pool: PoolPlan, by: int) -> str:
        """The fix that lowers the pool's maximum. Empty if that would take a running node, or its last."""
        target = pool.max_nodes - by
        with suppress(Unavailable):
            if target >= max(self.running(pool), 1):
                return pool.set(pool.capped_at(target))
        return ""

    def set_guardrail(self, key: str, value: object) -> str:
        """The fix that sets a key of `guardrails`, which a pack may get from its own config."""
        if self.plan.clusters[0].in_file:
            return f"set guardrails.{key}: {value}"
        return f"set {key}: {value} in the pack's settings"

    def waive(self, rule: str, pool: PoolPlan, reason: str) -> str:
        """The fix that adds a waiver for about three months."""
        until = self.today + timedelta(days=90)
        waiver = f'{{rule: {rule}, pool: {pool.lasting_name}, reason: {reason}, until: "{until}"}}'
        where = "guardrails.waivers" if pool.in_file else "the waivers in the pack's settings"
        return f"add `{waiver}` to {where}"
