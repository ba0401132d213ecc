"""What a stack's state holds, by id. A name can be edited, and can belong to somebody else's resource."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from capacity.names import bare_id

CLUSTER = "scaleway:kubernetes/cluster:Cluster"
POOL = "scaleway:kubernetes/pool:Pool"
VPC = "scaleway:network/vpc:Vpc"


@dataclass(frozen=True)
class Owned:
    resources: Mapping[tuple[str, str], str]  # (type, logical name) to `place/uuid`

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(map(bare_id, self.resources.values()))

    @property
    def cluster(self) -> str | None:
        return next((id for (type, _), id in self.resources.items() if type == CLUSTER), None)

    @property
    def has_vpc(self) -> bool:
        return any(type == VPC for type, _ in self.resources)

    @cached_property
    def pools(self) -> dict[str, str]:
        return {name: id for (type, name), id in self.resources.items() if type == POOL}
