"""Whether a pool can get a node now, and if not, why: quota, what uses it, stock, bounds and failed nodes."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

from capacity.account import Account
from capacity.errors import Unavailable
from capacity.pool_state import WORKING_POOL, PoolState
from capacity.pools import NodePool
from capacity.scaleway.names import quota_name, region_of
from capacity.scaleway.records import InstanceType, LiveCluster, LivePool, Server, Stock
from capacity.text import counted

STOCK_WORDS = {
    "available": "available",
    "scarce": "low stock",
    "shortage": "out of stock",
    "unknown": "stock unknown",
    None: "not on sale",
}

Kind = Literal[
    "not-sold",
    "end-of-service",
    "out-of-stock",
    "stock-unknown",
    "quota-unknown",
    "zero-quota",
    "quota-used",
    "jammed",
    "pool-status",
    "parked",
    "at-maximum",
]
# These last until someone acts. The others can pass by themselves.
LASTING: tuple[Kind, ...] = ("not-sold", "end-of-service", "zero-quota", "parked")


@dataclass(frozen=True)
class Obstacle:
    kind: Kind
    text: str  # a clause, in which "it" is the pool
    fix: str = ""  # for one that lasts; it reads on from "Fix: "

    def __str__(self) -> str:
        return self.text

    @property
    def is_certain(self) -> bool:
        return self.kind not in ("quota-unknown", "stock-unknown")

    @property
    def is_lasting(self) -> bool:
        return self.kind in LASTING


PARKED = Obstacle(
    "parked",
    "it is parked",
    "let the pool autoscale, or if it is declared so, run `poolctl doctor --fix`",
)


class Demand(NamedTuple):
    """The most servers that can be asked of one quota."""

    maxima: int
    surge: int
    undeclared: int  # for live pools of the cluster that its stack does not declare
    outside: int  # servers that run outside the cluster

    @property
    def total(self) -> int:
        return self.maxima + self.surge + self.undeclared + self.outside


@dataclass(frozen=True, eq=False)
class Supply:
    """What the account can have of one type in one zone. Data is read when it is first needed."""

    account: Account
    type: str
    zone: str

    @property
    def instance_type(self) -> InstanceType | None:
        """None where the zone does not sell it."""
        return self.account.catalog(self.zone).get(self.type)

    @property
    def stock(self) -> Stock | None:
        return self.account.stock(self.zone).get(self.type)

    @property
    def quota(self) -> float | None:
        """A whole number; `math.inf` when unlimited; None when the account lists none."""
        return self.account.quota(self.type, self.zone)

    @cached_property
    def zones(self) -> tuple[str, ...]:
        """Those that share the quota."""
        return self.account.zones_sharing_quota(self.type, self.zone)

    @cached_property
    def servers(self) -> list[Server]:
        """All that use the quota, in every Project of the Organization."""
        return self.account.servers_sharing_quota(self.type, self.zone)

    @property
    def quota_left(self) -> float | None:
        return None if self.quota is None else max(self.quota - len(self.servers), 0)

    def is_used_by(self, pool: NodePool) -> bool:
        return pool.type == self.type and pool.zone in self.zones

    def demand(
        self, pools: Iterable[NodePool], cluster_ids: Collection[str], undeclared: int = 0
    ) -> Demand:
        """`pools` are those of the clusters.

        Their running nodes are part of their maxima, and count once.
        """
        sharing = list(filter(self.is_used_by, pools))
        return Demand(
            maxima=sum(pool.max_nodes for pool in sharing),
            surge=sum(pool.surge for pool in sharing),
            undeclared=undeclared,
            outside=sum(server.cluster_id not in cluster_ids for server in self.servers),
        )

    def growth_elsewhere(
        self, cluster_ids: Collection[str]
    ) -> list[tuple[LiveCluster, LivePool, int]]:
        """Pools of the Organization's other clusters that can grow into the quota, and by how many nodes."""
        clusters = self.account.organization_clusters(region_of(self.zone))
        others = [cluster for cluster in clusters if cluster.id not in cluster_ids]
        self.account.prefetch(*(partial(self.account.pools, cluster) for cluster in others))
        running = Counter(server.pool_id for server in self.servers)
        return [
            (cluster, pool, pool.max_nodes - running[pool.id])
            for cluster in others
            for pool in self.account.pools(cluster)
            if self.is_used_by(NodePool.of_live(pool)) and pool.max_nodes > running[pool.id]
        ]

    def obstacles(self) -> list[Obstacle]:
        """Why one more server would not start."""
        found = self.type_obstacles()
        if not self.instance_type:
            return found
        if self.stock in ("shortage", None):
            found.append(
                Obstacle("out-of-stock", f"{self.type} is {STOCK_WORDS[self.stock]} in {self.zone}")
            )
        if self.stock == "unknown":
            found.append(
                Obstacle("stock-unknown", f"Scaleway has a new word for the stock of {self.type}")
            )
        found += self.quota_obstacles()
        if self.quota and self.quota_left == 0:
            use = f"{len(self.servers)} of {self.quota:g}"
            found.append(Obstacle("quota-used", f"the quota for {self.type} is used up ({use})"))
        return found

    def type_obstacles(self) -> list[Obstacle]:
        fix = "give the pool another type"
        if not (type := self.instance_type):
            return [Obstacle("not-sold", f"{self.type} is not in the catalog of {self.zone}", fix)]
        if type.end_of_service:
            return [Obstacle("end-of-service", f"{self.type} is past its end of service", fix)]
        return []

    def quota_obstacles(self) -> list[Obstacle]:
        """Those of the limit itself, whatever uses it."""
        name = quota_name(self.type)
        if self.quota is None:
            return [Obstacle("quota-unknown", f"the account lists no quota {name}")]
        if self.quota == 0:
            fix = f"ask Scaleway to raise {name} in {self.zone}"
            return [Obstacle("zero-quota", f"the quota for {self.type} is 0", fix)]
        return []


def lasting_obstacles(
    pool: NodePool, account: Account, *, has_nodes: bool = False
) -> list[Obstacle]:
    """Why the pool gets no node until someone acts. It reads neither stock nor servers.

    A pool that has nodes needs no new one.
    """
    found = [PARKED] if pool.is_parked else []
    if not has_nodes:
        supply = Supply(account, pool.type, pool.zone)
        found += supply.type_obstacles()
        with suppress(Unavailable):  # The rules about quota report that.
            found += supply.quota_obstacles()
    return [each for each in found if each.is_lasting]


def why_no_node(pool: NodePool, account: Account, state: PoolState | None = None) -> list[Obstacle]:
    """Why the pool would not get one more node now. `state` is None for a pool that is not live."""
    found = troubles(state) if state else []
    if pool.is_parked:
        found.append(PARKED)
    elif state and not found and not pool.autoscaling:
        found.append(
            Obstacle(
                "at-maximum",
                f"it is capped at {counted(pool.max_nodes, 'node')}, with autoscaling off",
            )
        )
    elif state and not found and max(state.pool.size, state.running) >= pool.max_nodes:
        found.append(Obstacle("at-maximum", f"it is at its maximum of {pool.max_nodes}"))
    return [*found, *Supply(account, pool.type, pool.zone).obstacles()]


def why_unusable(
    pool: NodePool, account: Account, state: PoolState | None, *, trust_quota: bool
) -> list[Obstacle]:
    """Why a job should not be sent to the pool now.

    `trust_quota` is for a quota that the account does not list. A pool that has a ready node needs
    neither stock nor quota.
    """
    if state and state.ready and not pool.is_parked:
        return troubles(state)
    found = why_no_node(pool, account, state)
    if state and state.coming and any(each.kind == "at-maximum" for each in found):
        # Its own node is what uses the quota.
        return [
            Obstacle("at-maximum", "its node is still starting, and it has no room for another")
        ]
    return [each for each in found if not (trust_quota and each.kind == "quota-unknown")]


def troubles(state: PoolState) -> list[Obstacle]:
    """What is wrong with a live pool itself."""
    if state.failed:
        return [
            Obstacle(
                "jammed",
                f"it is stuck, with {counted(len(state.failed), 'node')} in creation_error",
            )
        ]
    if state.overdue:
        return [
            Obstacle(
                "jammed",
                f"it is stuck, with {counted(len(state.overdue), 'node')} that never got ready",
            )
        ]
    if state.pool.status not in WORKING_POOL:
        return [Obstacle("pool-status", f"its status is {state.pool.status}")]
    return []
