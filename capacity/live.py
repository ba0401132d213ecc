"""Account data from the API: fetched when first asked for, once, and side by side where asked to."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from capacity.account import Account, Catalog
from capacity.errors import Unavailable
from capacity.pool_state import WORKING_CLUSTER
from capacity.scaleway.background import start
from capacity.scaleway.calls import Calls
from capacity.scaleway.credentials import SETTINGS, find_client
from capacity.scaleway.names import region_of, zones_of
from capacity.scaleway.records import (
    AllowRule,
    KubernetesVersion,
    Limit,
    LiveCluster,
    LiveGateway,
    LiveNetwork,
    LiveNode,
    LivePool,
    NetworkPart,
    OtherQuota,
    QuotaKind,
    Server,
    Stock,
)

# For one answer, with its pages and retries. A timeout alone does not end a reply that trickles in.
DEADLINE_SECONDS = 20

# The keys of the provider's config that `LiveAccount` reads.
PROVIDER_KEYS = ("profile", *(key for _, _, key in SETTINGS))

T = TypeVar("T")


class LiveAccount(Account):
    """Answers never change. For a fresh look, make a new one."""

    is_live = True

    def __init__(self, provider_config: Mapping[str, str] | None = None) -> None:
        self.origin = "the Scaleway API"
        self.taken_at = datetime.now(UTC)
        self._answers: dict[tuple[object, ...], Future[Any]] = {}
        self._lock = Lock()
        # Missing credentials are a failure of each question, so that rules that ask none still run.
        self._client = start(lambda: find_client(provider_config or {}))
        self._calls = start(self._connect)

    def default_zone(self) -> str | None:
        return self._client.result().default_zone

    def default_region(self) -> str | None:
        return self._client.result().default_region

    def quotas(self) -> dict[str, dict[str, Limit]]:
        return self._once(Calls.quotas).servers

    def other_quotas(self) -> dict[QuotaKind, OtherQuota]:
        return self._once(Calls.quotas).others

    def zones(self, region: str) -> list[str]:
        """A zone that has just opened shows in the quotas."""
        places = set(zones_of(region))
        with suppress(Unavailable):
            places.update(place for limits in self.quotas().values() for place in limits)
        return sorted(place for place in places if region_of(place) == region)

    def catalog(self, zone: str) -> Catalog:
        return self._once(Calls.catalog, zone)

    def stock(self, zone: str) -> dict[str, Stock]:
        return self._once(Calls.stock, zone)

    def servers(self, zone: str) -> list[Server]:
        return self._once(Calls.servers, zone)

    def versions(self, region: str) -> list[KubernetesVersion]:
        return self._once(Calls.versions, region)

    def clusters(self, region: str) -> list[LiveCluster]:
        return self._once(Calls.clusters, region)

    def organization_clusters(self, region: str) -> list[LiveCluster]:
        return self._once(Calls.organization_clusters, region)

    def get_cluster(self, region: str, id: str) -> LiveCluster | None:
        return self._once(Calls.cluster, region, id)

    def pools(self, cluster: LiveCluster) -> list[LivePool]:
        """A cluster that works has a pool, so an empty list is a fault of the API."""
        for attempt in (1, 2):
            pools = self._once(Calls.pools, cluster.region, cluster.id, attempt=attempt)
            if pools or cluster.status not in WORKING_CLUSTER:
                return pools
        raise Unavailable(
            f"The Scaleway API lists no pool for the cluster {cluster.name}, "
            f"although its status is {cluster.status}. Try again in a minute."
        )

    def get_pool(self, cluster: LiveCluster, id: str) -> LivePool | None:
        return self._once(Calls.pool, cluster.region, id)

    def nodes(self, cluster: LiveCluster) -> list[LiveNode]:
        """A list that falls short of the pools' sizes is asked for again.

        `PoolState` tells if it still does.
        """
        self.prefetch(partial(self.pools, cluster))
        nodes = self._once(Calls.nodes, cluster.region, cluster.id)
        listed = Counter(node.pool_id for node in nodes)
        with suppress(Unavailable):
            if any(listed[pool.id] < pool.size for pool in self.pools(cluster)):
                nodes = [*nodes, *self._once(Calls.nodes, cluster.region, cluster.id, attempt=2)]
        return list({node.id: node for node in nodes}.values())

    def kubeconfig(self, cluster: LiveCluster) -> str:
        """It holds an administrator's token."""
        return self._once(Calls.kubeconfig, cluster.region, cluster.id)

    def user_data_keys(self, cluster: LiveCluster, pool: LivePool) -> list[str]:
        return self._once(Calls.user_data_keys, cluster.region, pool.id)

    def cluster_types(self, cluster: LiveCluster) -> list[str]:
        return self._once(Calls.cluster_types, cluster.region, cluster.id)

    def allow_list(self, cluster: LiveCluster) -> list[AllowRule]:
        return self._once(Calls.allow_list, cluster.region, cluster.id)

    def network(self, cluster: LiveCluster) -> LiveNetwork | None:
        network_id = cluster.private_network_id
        return self._once(Calls.network, cluster.region, network_id) if network_id else None

    def gateways(self, cluster: LiveCluster) -> list[LiveGateway]:
        return (
            self.gateways_on(cluster.region, cluster.private_network_id)
            if cluster.private_network_id
            else []
        )

    def gateways_on(self, region: str, network_id: str) -> list[LiveGateway]:
        questions = [
            partial(self._once, Calls.gateways, zone, network_id) for zone in self.zones(region)
        ]
        self.prefetch(*questions)
        return [gateway for question in questions for gateway in question()]

    def network_parts(self, kind: str, place: str) -> list[NetworkPart]:
        """A region's `vpcs` or `private_networks`, or a zone's `gateways`, `ips` or `gateway_networks`."""
        return self._once(Calls.network_parts, kind, place)

    def prefetch(self, *questions: Callable[[], object]) -> None:
        for question in questions:
            start(question)

    def delete_node(self, cluster: LiveCluster, node: LiveNode) -> None:
        """Also lowers its pool's size by one."""
        self._wait(self._begin(Calls.delete_node, cluster.region, node.id))

    def update_pool(self, cluster: LiveCluster, pool: LivePool, **changes: int | bool) -> None:
        self._wait(self._begin(Calls.update_pool, cluster.region, pool.id, changes))

    def _connect(self) -> Calls:
        calls = Calls(self._client.result())
        self.origin = f"the Scaleway API at {calls.transport.host}"
        return calls

    def _once(self, call: Callable[..., T], *arguments: str, attempt: int = 1) -> T:
        key = (call, *arguments, attempt)
        with self._lock:
            if key not in self._answers:
                self._answers[key] = self._begin(call, *arguments)
        answer: Future[T] = self._answers[key]
        return self._wait(answer)

    def _begin(self, call: Callable[..., T], *arguments: object) -> Future[T]:
        def make_call() -> T:
            try:
                return call(self._calls.result(), *arguments)
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
                raise Unavailable(
                    "The Scaleway API sent a broken or incomplete reply for "
                    f"{call.__name__.replace('_', ' ')}. Try again, and check SCW_API_URL."
                ) from None

        return start(make_call)

    def _wait(self, answer: Future[T]) -> T:
        try:
            return answer.result(DEADLINE_SECONDS)
        except TimeoutError:
            outage = self._calls.result().transport.outage(timed_out=True)
            with self._lock:  # Nobody else should wait for the calls that are still out.
                failed: Future[Any] = Future()
                failed.set_exception(outage)
                self._answers = {
                    key: was if was.done() else failed for key, was in self._answers.items()
                }
            raise outage from None
