"""A pool that a pod could go to, and what comes of trying the pod there."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from capacity.availability import Supply
from capacity.errors import Unavailable
from capacity.groups import ranking_price
from capacity.nodes import NodeTemplate
from capacity.placement import Reason, VolumePlace, low_priority, rules_out, why_not
from capacity.pods import Pod
from capacity.pools import NodePool
from capacity.scaleway.records import InstanceType


@dataclass(frozen=True, eq=False)
class CandidatePool:
    pool: NodePool
    node: NodeTemplate
    type: InstanceType | None = None
    supply: Supply | None = None
    obstacles: tuple[Reason, ...] = ()  # why it takes no pod at all
    no_driver: Reason | None = None  # why it takes no pod that claims a GPU
    # It is live and not declared, and only the state can tell whether `up` removes it.
    may_go: bool = False
    edit: Callable[..., str] | None = None  # words a fix as the pool's source does

    @property
    def name(self) -> str:
        return self.pool.name

    @property
    def price(self) -> float:
        return ranking_price(self.pool.type, self.type)

    @property
    def can_grow(self) -> bool:
        return self.pool.max_nodes > self.pool.min_nodes

    @cached_property
    def is_out_of_stock(self) -> bool:
        """Only a remark beside the pool's name, so it is False where the stock cannot be read."""
        with suppress(Unavailable):
            return self.supply is not None and self.supply.stock == "shortage"
        return False

    def set(self, key: str, value: int) -> str:
        """The fix that gives one of the pool's keys a value."""
        return self.edit({key: value}) if self.edit else f"set {key}: {value} on pool {self.name}"

    def attempt(self, pod: Pod, volumes: Iterable[VolumePlace] = (), daemon: str = "") -> "Attempt":
        """`daemon` names the pod's DaemonSet. Such a pod comes to a node that is up."""
        node = replace(self.node, from_zero=False) if daemon else self.node
        reasons = [] if daemon in node.daemons else why_not(pod, node, volumes)
        no_driver = [self.no_driver] if self.no_driver and pod.claimed_gpus else []
        return Attempt(self, pod, (*reasons, *no_driver, *self.obstacles))


class Attempt(NamedTuple):
    candidate: CandidatePool
    pod: Pod
    reasons: tuple[Reason, ...]

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def node(self) -> NodeTemplate:
        return self.candidate.node

    @property
    def fits(self) -> bool:
        """The pod runs there, once the pool has a node."""
        return all(reason.kind == "priority" for reason in self.reasons)

    @property
    def fails(self) -> bool:
        """For certain. An attempt that neither fits nor fails is "cannot tell"."""
        return rules_out(self.reasons)

    @property
    def wakes(self) -> bool:
        """Whether the autoscaler adds a node for the pod."""
        return self.candidate.can_grow and not low_priority(self.pod, self.node)

    @property
    def most_nodes(self) -> int:
        """That the pod can count on."""
        return self.candidate.pool.max_nodes if self.wakes else self.candidate.pool.min_nodes
