"""The questions that can be asked of an account, whether the API or a snapshot answers them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime

from capacity.errors import Unavailable
from capacity.scaleway.names import bare_id, family_has_gpus, region_of, zones_of
from capacity.scaleway.records import (
    GLOBAL,
    AllowRule,
    InstanceType,
    KubernetesVersion,
    Limit,
    LiveCluster,
    LiveGateway,
    LiveNetwork,
    LiveNode,
    LivePool,
    OtherQuota,
    QuotaKind,
    Server,
    Stock,
)


class Catalog(dict[str, InstanceType]):
    """A zone's types by name. An entry that could not be read fails only those who ask for it."""

    def __init__(self, types: Iterable[InstanceType] = (), unreadable: Iterable[str] = ()) -> None:
        super().__init__({type.name: type for type in types})
        self.unreadable = set(unreadable)

    def get(self, name: str) -> InstanceType | None:  # type: ignore[override]
        if name in self.unreadable:
            raise Unavailable(
                f"The catalog's entry for {name} is incomplete. "
                "Check the type in the Scaleway console."
            )
        return super().get(name)


def limit_in(limits: Mapping[str, Limit], zone: str) -> float | None:
    """A whole number; `math.inf` when unlimited; None when no limit is listed for the zone."""
    for place in (zone, region_of(zone), GLOBAL):
        if (limit := limits.get(place)) is not None:
            return math.inf if limit == "unlimited" else limit
    return None


class Account(ABC):
    """Every method raises `Unavailable` when it cannot find out.

    Types are in the catalog's spelling.
    """

    is_live: bool
    origin: str
    taken_at: datetime

    @property
    def source(self) -> str:
        return f"{self.origin}, {self.taken_at:%Y-%m-%d %H:%M} UTC"

    @abstractmethod
    def quotas(self) -> dict[str, dict[str, Limit]]:
        """For each type, its limit in each zone, region or `GLOBAL`."""

    @abstractmethod
    def catalog(self, zone: str) -> Catalog: ...

    @abstractmethod
    def stock(self, zone: str) -> dict[str, Stock]: ...

    @abstractmethod
    def servers(self, zone: str) -> list[Server]: ...

    @abstractmethod
    def versions(self, region: str) -> list[KubernetesVersion]: ...

    @abstractmethod
    def clusters(self, region: str) -> list[LiveCluster]: ...

    @abstractmethod
    def pools(self, cluster: LiveCluster) -> list[LivePool]: ...

    @abstractmethod
    def nodes(self, cluster: LiveCluster) -> list[LiveNode]: ...

    @abstractmethod
    def cluster_types(self, cluster: LiveCluster) -> list[str]:
        """The offers that the cluster can move to without being replaced."""

    @abstractmethod
    def allow_list(self, cluster: LiveCluster) -> list[AllowRule]: ...

    @abstractmethod
    def network(self, cluster: LiveCluster) -> LiveNetwork | None: ...

    @abstractmethod
    def gateways(self, cluster: LiveCluster) -> list[LiveGateway]: ...

    @abstractmethod
    def gateways_on(self, region: str, network_id: str) -> list[LiveGateway]: ...

    def prefetch(self, *questions: Callable[[], object]) -> None:  # noqa: B027
        """Start on answers that will be needed, side by side.

        A failure shows when the answer is read.
        """

    def user_data_keys(self, cluster: LiveCluster, pool: LivePool) -> list[str]:
        """The names of its cloud-init entries. Their content may be secret, and is never read."""
        raise Unavailable(f"Nothing about user data is in {self.origin}.")

    def other_quotas(self) -> dict[QuotaKind, OtherQuota]:
        """Those that the account is known to list."""
        return {}

    def zones(self, region: str) -> list[str]:
        return zones_of(region)

    def organization_clusters(self, region: str) -> list[LiveCluster]:
        """Those of other Projects too, as far as they are known."""
        return self.clusters(region)

    def pool_with_id(self, cluster: LiveCluster, id: str) -> LivePool | None:
        """Only `get_pool` shows that a pool which the list lacks is gone."""
        listed = (pool for pool in self.pools(cluster) if pool.id == id)
        return next(listed, None) or self.get_pool(cluster, id)

    def get_pool(self, cluster: LiveCluster, id: str) -> LivePool | None:
        """The API answers this without its list, which may be failing."""
        return next((pool for pool in self.pools(cluster) if pool.id == id), None)

    def has_gpus(self, type: str, zone: str) -> bool:
        if (by_name := family_has_gpus(type)) is not None:
            return by_name
        listed = self.catalog(zone).get(type)
        return bool(listed and listed.gpus)

    def quota(self, type: str, zone: str) -> float | None:
        return limit_in(self.quotas().get(type, {}), zone)

    def zones_sharing_quota(self, type: str, zone: str) -> tuple[str, ...]:
        """A quota that is not per zone is taken to cover the region."""
        if zone in self.quotas().get(type, {}):
            return (zone,)
        return tuple(sorted({zone, *self.zones(region_of(zone))}))

    def servers_sharing_quota(self, type: str, zone: str) -> list[Server]:
        zones = self.zones_sharing_quota(type, zone)
        return [server for each in zones for server in self.servers(each) if server.type == type]

    def find_cluster(
        self, region: str, *, id: str | None, name: str | None = None
    ) -> LiveCluster | None:
        """By its id, which may be Pulumi's `region/uuid`.

        The name counts only where there is no id.
        """
        if id:
            return self.cluster_with_id(id.rpartition("/")[0] or region, bare_id(id))
        return self.cluster_named(region, name) if name else None

    def cluster_with_id(self, region: str, id: str) -> LiveCluster | None:
        # The list covers the default Project alone.
        listed = next((cluster for cluster in self.clusters(region) if cluster.id == id), None)
        return listed or self.get_cluster(region, id)

    def get_cluster(self, region: str, id: str) -> LiveCluster | None:
        """The API answers this without its list, which may be failing."""
        return next((cluster for cluster in self.clusters(region) if cluster.id == id), None)

    def cluster_named(self, region: str, name: str) -> LiveCluster | None:
        matches = [cluster for cluster in self.clusters(region) if cluster.name == name]
        if len(matches) > 1:
            ids = ", ".join(f"{region}/{cluster.id}" for cluster in matches)
            raise Unavailable(
                f"{len(matches)} clusters are named {name}: {ids}. "
                "Say which one with cluster.importId."
            )
        return matches[0] if matches else None
