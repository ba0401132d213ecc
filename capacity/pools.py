"""A Kapsule pool, whether a stack file, a Pulumi resource or the API describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from capacity import scheduling
from capacity.quantities import GB
from capacity.scaleway.records import LivePool, Taint
from capacity.slices import Slices, slices_of
from capacity.warm import Window


@dataclass(frozen=True, eq=False, kw_only=True)
class NodePool:
    name: str
    type: str
    zone: str
    # Without autoscaling, both are the pool's size.
    min_nodes: int
    max_nodes: int
    autoscaling: bool = True
    surge: int = 0  # extra nodes during an upgrade
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Taint] = ()
    tags: Sequence[str] = ()
    kubelet_args: Mapping[str, str] = field(default_factory=dict)
    private: bool = False  # its nodes have no public IP
    root_volume_type: str | None = None  # None where it is left to Scaleway
    root_volume_gb: int | None = None
    placement_group_id: str | None = None
    version: str | None = None  # of Kubernetes
    # Whether a DRA driver offers its GPUs; None where only its labels can tell.
    dra: bool | None = None
    id: str | None = None  # of the live pool
    warm: Sequence[Window] = ()  # The API does not know them.

    @cached_property
    def node_labels(self) -> dict[str, str]:
        return scheduling.node_labels(self.labels, self.tags)

    @cached_property
    def node_taints(self) -> list[Taint]:
        return scheduling.node_taints(self.taints, self.tags)

    @cached_property
    def slices(self) -> Slices:
        return slices_of(self.type, self.node_labels)

    @property
    def is_parked(self) -> bool:
        return self.max_nodes == 0

    @property
    def by_size(self) -> "NodePool":
        """For a job that is known by its size alone, and asks for GPUs as the pool offers them."""
        how = (scheduling.DRA_LABEL, scheduling.DEVICE_PLUGIN_LABEL)
        labels = {key: value for key, value in self.node_labels.items() if key not in how}
        return replace(self, labels=labels, tags=())

    @staticmethod
    def of_live(live: LivePool) -> "NodePool":
        return NodePool(
            name=live.name,
            type=live.node_type,
            zone=live.zone,
            min_nodes=live.min_nodes,
            max_nodes=live.max_nodes,
            autoscaling=live.autoscaling,
            surge=live.surge,
            labels=live.labels,
            taints=live.taints,
            tags=live.tags,
            kubelet_args=live.kubelet_args,
            private=live.public_ip_disabled,
            root_volume_type=live.root_volume_type,
            root_volume_gb=(live.root_volume_size or 0) // GB or None,
            placement_group_id=live.placement_group_id or None,
            version=live.version,
            id=live.id,
        )
