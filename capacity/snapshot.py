"""Account data from a dated file, for checks without credentials."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AwareDatetime, Field, ValidationError

from capacity.account import Account, Catalog
from capacity.errors import Unavailable, UserError
from capacity.files import read_limited
from capacity.scaleway.names import region_of
from capacity.scaleway.records import (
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
    Record,
    Server,
    Stock,
    TypeName,
)

FORMAT_VERSION = 1
LIMIT_MIB = 16
RETAKE = "Write a new one with `poolctl account`."

T = TypeVar("T")
# Only the first fault is reported, and a damaged file can have millions.
Many = Annotated[list[T], Field(fail_fast=True)]


class ZoneFacts(Record):
    catalog: Many[InstanceType]
    stock: dict[TypeName, Stock]
    servers: Many[Server]
    unreadable_types: Many[TypeName] | None = None


class ClusterFacts(Record):
    cluster: LiveCluster
    pools: Many[LivePool]
    nodes: Many[LiveNode]
    # None: the key that took the snapshot could not read it.
    cluster_types: Many[str] | None = None
    allow_list: Many[AllowRule] | None = None
    network: LiveNetwork | None = None
    gateways: Many[LiveGateway] | None = None
    user_data_keys: dict[str, Many[str]] | None = None  # by the pool's id


class Facts(Record):
    """The file's format. It covers one region."""

    format_version: int
    taken_at: AwareDatetime
    region: str
    quotas: Annotated[dict[TypeName, dict[str, Limit]], Field(fail_fast=True)]
    versions: Many[KubernetesVersion]
    zones: Annotated[dict[str, ZoneFacts], Field(fail_fast=True)]
    clusters: Many[ClusterFacts]
    # An older snapshot has neither of these.
    other_quotas: dict[QuotaKind, OtherQuota] = {}
    other_projects: Many[ClusterFacts] = []  # their clusters, with their pools alone


class Snapshot(Account):
    is_live = False

    def __init__(self, facts: Facts, origin: str = "a snapshot") -> None:
        self.facts = facts
        self.origin = origin
        self.taken_at = facts.taken_at.astimezone(UTC)
        self._catalogs = {
            name: Catalog(zone.catalog, zone.unreadable_types or ())
            for name, zone in facts.zones.items()
        }
        self._clusters = {
            each.cluster.id: each for each in [*facts.other_projects, *facts.clusters]
        }

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(
                read_limited(path, "snapshot", LIMIT_MIB), object_pairs_hook=_without_repeats
            )
        except (ValueError, RecursionError) as error:
            raise UserError(
                f"{path} is not a snapshot, which is plain JSON: {error}. {RETAKE}"
            ) from None
        version = content.get("formatVersion") if isinstance(content, dict) else None
        if version is None:
            raise UserError(f"{path} is not a snapshot: it has no formatVersion. {RETAKE}")
        if version not in (FORMAT_VERSION, str(FORMAT_VERSION)):
            raise UserError(
                f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
                f"Upgrade kapsule-pools, or write a new one with `poolctl account`."
            )
        try:
            return cls(Facts.model_validate(content), f"the snapshot {path}")
        except OverflowError:
            raise UserError(
                f"{path} is damaged at takenAt: the time is out of range. {RETAKE}"
            ) from None
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            where = ".".join(map(str, first["loc"]))
            raise UserError(f"{path} is damaged at {where}: {first['msg']}. {RETAKE}") from None

    def to_json(self) -> str:
        return json.dumps(
            self.facts.model_dump(mode="json", by_alias=True, exclude_none=True), indent=1
        )

    def quotas(self) -> dict[str, dict[str, Limit]]:
        return self.facts.quotas

    def other_quotas(self) -> dict[QuotaKind, OtherQuota]:
        return self.facts.other_quotas

    def zones(self, region: str) -> list[str]:
        """Those that were open when it was taken."""
        return sorted(self._region(region).zones)

    def catalog(self, zone: str) -> Catalog:
        self._zone(zone)
        return self._catalogs[zone]

    def stock(self, zone: str) -> dict[str, Stock]:
        return self._zone(zone).stock

    def servers(self, zone: str) -> list[Server]:
        return self._zone(zone).servers

    def versions(self, region: str) -> list[KubernetesVersion]:
        return self._region(region).versions

    def clusters(self, region: str) -> list[LiveCluster]:
        return [facts.cluster for facts in self._region(region).clusters]

    def organization_clusters(self, region: str) -> list[LiveCluster]:
        return [*self.clusters(region), *(facts.cluster for facts in self.facts.other_projects)]

    def pools(self, cluster: LiveCluster) -> list[LivePool]:
        return self._cluster(cluster).pools

    def nodes(self, cluster: LiveCluster) -> list[LiveNode]:
        return self._cluster(cluster).nodes

    def user_data_keys(self, cluster: LiveCluster, pool: LivePool) -> list[str]:
        if (keys := (self._cluster(cluster).user_data_keys or {}).get(pool.id)) is None:
            raise self._lacks("the pools' user data")
        return keys

    def cluster_types(self, cluster: LiveCluster) -> list[str]:
        if (types := self._cluster(cluster).cluster_types) is None:
            raise self._lacks(f"the offers open to {cluster.name}")
        return types

    def allow_list(self, cluster: LiveCluster) -> list[AllowRule]:
        if (rules := self._cluster(cluster).allow_list) is None:
            raise self._lacks(f"the allow-list of {cluster.name}")
        return rules

    def network(self, cluster: LiveCluster) -> LiveNetwork | None:
        if (network := self._cluster(cluster).network) is None and cluster.private_network_id:
            raise self._lacks(f"the network of {cluster.name}")
        return network

    def gateways(self, cluster: LiveCluster) -> list[LiveGateway]:
        if (gateways := self._cluster(cluster).gateways) is None:
            raise self._lacks(f"the gateways of {cluster.name}")
        return gateways

    def gateways_on(self, region: str, network_id: str) -> list[LiveGateway]:
        for cluster in self.clusters(region):
            if cluster.private_network_id == network_id:
                return self.gateways(cluster)
        raise self._lacks(f"the network {network_id}")

    def _zone(self, zone: str) -> ZoneFacts:
        if zone not in self.facts.zones:
            raise self._lacks(f"the zone {zone}", f"It has {', '.join(self.facts.zones)}. ")
        return self.facts.zones[zone]

    def _region(self, region: str) -> Facts:
        if region != self.facts.region:
            raise self._lacks(f"the region {region}")
        return self.facts

    def _cluster(self, cluster: LiveCluster) -> ClusterFacts:
        return self._clusters[cluster.id]

    def _lacks(self, what: str, hint: str = "") -> Unavailable:
        return Unavailable(f"Nothing about {what} is in {self.origin}. {hint}{RETAKE}")


def take_snapshot(
    account: Account, region: str, more_zones: Iterable[str] = ()
) -> tuple[Snapshot, list[str]]:
    """The snapshot, and why anything is left out. Only what no rule depends on may be."""
    zones = sorted(
        {*account.zones(region), *(zone for zone in more_zones if region_of(zone) == region)}
    )
    by_zone = [
        partial(ask, zone)
        for zone in zones
        for ask in (account.catalog, account.stock, account.servers)
    ]
    account.prefetch(account.quotas, partial(account.versions, region), *by_zone)
    clusters = account.clusters(region)
    questions = (
        account.pools,
        account.nodes,
        account.cluster_types,
        account.allow_list,
        account.network,
        account.gateways,
    )
    account.prefetch(*[partial(ask, cluster) for cluster in clusters for ask in questions])
    left_out: list[str] = []

    def user_data(cluster: LiveCluster) -> dict[str, list[str]]:
        ask = partial(account.user_data_keys, cluster)
        account.prefetch(*(partial(ask, pool) for pool in account.pools(cluster)))
        return {pool.id: ask(pool) for pool in account.pools(cluster)}

    def if_readable(ask: Any, cluster: LiveCluster) -> Any:
        try:
            return ask(cluster)
        except Unavailable as error:
            left_out.append(f"The {ask.__name__.replace('_', '-')} of {cluster.name}: {error}")
            return None

    try:
        own = {cluster.id for cluster in clusters}
        others = [
            cluster for cluster in account.organization_clusters(region) if cluster.id not in own
        ]
        other_projects = [
            ClusterFacts(cluster=each, pools=account.pools(each), nodes=[]) for each in others
        ]
    except Unavailable as error:
        left_out.append(f"The clusters of other Projects: {error}")
        other_projects = []

    facts = Facts(
        format_version=FORMAT_VERSION,
        taken_at=account.taken_at.replace(microsecond=0),
        region=region,
        quotas=account.quotas(),
        other_quotas=account.other_quotas(),
        other_projects=other_projects,
        versions=account.versions(region),
        zones={
            zone: ZoneFacts(
                catalog=list(account.catalog(zone).values()),
                unreadable_types=sorted(account.catalog(zone).unreadable) or None,
                stock=account.stock(zone),
                servers=account.servers(zone),
            )
            for zone in zones
        },
        clusters=[
            ClusterFacts(
                cluster=cluster,
                pools=account.pools(cluster),
                nodes=account.nodes(cluster),
                cluster_types=if_readable(account.cluster_types, cluster),
                allow_list=if_readable(account.allow_list, cluster),
                network=if_readable(account.network, cluster),
                gateways=if_readable(account.gateways, cluster),
                user_data_keys=if_readable(user_data, cluster),
            )
            for cluster in clusters
        ],
    )
    return Snapshot(facts), left_out


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(pairs)
    if len(unique) < len(pairs):
        raise ValueError(
            f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]} appears twice"
        )
    return unique
