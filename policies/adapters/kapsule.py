"""From any stack's Scaleway resources, and the account that their provider uses, to the rules' context."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime

from capacity.errors import Unavailable
from capacity.live import PROVIDER_KEYS, LiveAccount
from capacity.scaleway.names import region_of
from policies.adapters import scaleway
from policies.adapters.resource import UNKNOWN, CannotCheck, Resource
from policies.adapters.scaleway import known, known_id, links
from policies.findings import Finding
from policies.model.context import Context
from policies.model.plan import ClusterPlan, Plan, PoolPlan, not_known
from policies.settings.pack import PackSettings

FALLBACK_ZONE = "fr-par-1"  # the provider's
OF_KAPSULE = (*scaleway.CLUSTERS, *scaleway.POOLS)
SEVERAL_ORGANIZATIONS = Finding(
    "unchecked",
    "The stack's totals cannot be checked, because it spans several Scaleway Organizations.",
    fixes="give each Organization a stack of its own",
)


class KapsuleAdapter:
    def __init__(self, today: date | None = None) -> None:
        self._today = today or datetime.now(UTC).date()
        # By the provider's settings. The default one connects while the engine starts the program.
        self._accounts: dict[tuple[str, ...], LiveAccount] = {(): LiveAccount()}
        self._contexts: dict[str | None, Context] = {}  # by URN; None is the whole stack
        self._last_used: LiveAccount | None = None
        self._has_seen_a_cluster = False

    def of_resource(self, resource: Resource, settings: PackSettings) -> Context | None:
        if resource.type not in OF_KAPSULE:
            return None
        self._has_seen_a_cluster |= resource.type in scaleway.CLUSTERS
        return self._context(resource.urn, [resource], settings)

    def of_stack(self, resources: Sequence[Resource], settings: PackSettings) -> Context | None:
        if not any(resource.type in OF_KAPSULE for resource in resources):
            return None
        return self._context(None, resources, settings)

    def source(self) -> str | None:
        return self._last_used.source if self._last_used else None

    def _context(
        self, urn: str | None, resources: Sequence[Resource], settings: PackSettings
    ) -> Context:
        if urn not in self._contexts:
            own = [resource for resource in resources if resource.type in OF_KAPSULE]
            accounts = {
                (each.provider.get("organizationId"), each.provider.get("apiUrl")) for each in own
            }
            if len(accounts) > 1:
                raise CannotCheck(SEVERAL_ORGANIZATIONS)
            self._last_used = self._account(own[0])
            plan = self._plan(resources, whole=urn is None)
            if any(resource.type.startswith("kubernetes:") for resource in resources):
                from policies.adapters.pods import manifests_of
                from policies.adapters.warm import with_windows

                plan = with_windows(replace(plan, manifests=manifests_of(resources, plan)))
            self._contexts[urn] = Context(plan, self._last_used, settings.guardrails, self._today)
            _look_before_the_change(self._contexts[urn])
        context = self._contexts[urn]
        return replace(
            context,
            plan=replace(context.plan, workloads=settings.workloads),
            guardrails=settings.guardrails,
        )

    def _plan(self, resources: Sequence[Resource], *, whole: bool) -> Plan:
        attachments = [resource for resource in resources if resource.type in scaleway.ATTACHMENTS]
        pools = [resource for resource in resources if resource.type in scaleway.POOLS]
        # What a pool is given as its cluster's id is the surest word on whether that cluster is
        # live.
        ids = {urn: known_id(pool.get("clusterId")) for pool in pools for urn in _sources(pool)}
        by_link: dict[str, ClusterPlan] = {}
        clusters: list[ClusterPlan] = []
        for resource in resources:
            if resource.type in scaleway.CLUSTERS:
                cluster = scaleway.cluster_plan(
                    resource, self._default_region(resource), attachments
                )
                if resource.urn in ids:
                    cluster = replace(cluster, id=ids[resource.urn], find_by_name=False)
                clusters.append(cluster)
                by_link |= dict.fromkeys(filter(None, [resource.urn, cluster.id]), cluster)
        plans: list[PoolPlan] = []
        for pool in pools:
            keys = sorted(links(pool, "clusterId")) or [""]
            if not (owner := next((by_link[key] for key in keys if key in by_link), None)):
                # The engine shows a cluster before its pools. Alone, this may be a pool of that one.
                is_foreign = whole or not self._has_seen_a_cluster
                peers = [
                    each for each in pools if links(each, "clusterId") == links(pool, "clusterId")
                ]
                owner = self._declared_elsewhere(pool, peers if is_foreign else [], attachments)
                by_link[keys[0]] = owner
                clusters.append(owner)
            plans.append(
                scaleway.pool_plan(pool, owner, self._account(pool).default_zone() or FALLBACK_ZONE)
            )
        return Plan(clusters, plans, whole=whole)

    def _declared_elsewhere(
        self, pool: Resource, peers: Sequence[Resource], attachments: Sequence[Resource]
    ) -> ClusterPlan:
        """`peers` are the pools by which to find the cluster if its id is not known."""
        region = (known(pool.get("clusterId")) or "").rpartition("/")[0]
        region = region or region_of(known(pool.get("zone")) or "") or self._default_region(pool)
        id = known_id(pool.get("clusterId")) or _cluster_with(peers, self._account(pool), region)
        cluster = ClusterPlan(region, id=id, declared=False)
        if not attachments:
            return cluster
        live = self._account(pool).cluster_with_id(region, cluster.id) if cluster.id else None
        network = {live.private_network_id} if live and live.private_network_id else set()
        return replace(cluster, gateway=scaleway.gateway_state(network, attachments))

    def _default_region(self, resource: Resource) -> str:
        account = self._account(resource)
        return account.default_region() or region_of(account.default_zone() or FALLBACK_ZONE)

    def _account(self, resource: Resource) -> LiveAccount:
        config = {
            key: resource.provider[key] for key in PROVIDER_KEYS if resource.provider.get(key)
        }
        unknown = [key for key, value in config.items() if value is UNKNOWN and key != "projectId"]
        if unknown:
            raise CannotCheck(not_known(f"the provider of {resource.name}", unknown))
        key = tuple(f"{name}={value}" for name, value in config.items())
        if key not in self._accounts:
            self._accounts[key] = LiveAccount(
                {name: value for name, value in config.items() if known(value)}
            )
        return self._accounts[key]


def _cluster_with(pools: Sequence[Resource], account: LiveAccount, region: str) -> str | None:
    """The id of the only cluster that has a pool named like one of these.

    No preview knows the id of a cluster that is read with `Cluster.get`.
    """
    if not (names := {known(pool.get("name")) for pool in pools} - {None}):
        return None
    with suppress(Unavailable):  # It shows again in the rules that need the answer.
        found = [
            cluster.id
            for cluster in account.organization_clusters(region)
            if any(live.name in names for live in account.pools(cluster))
        ]
        return found[0] if len(found) == 1 else None
    return None


def _sources(pool: Resource) -> tuple[str, ...]:
    return pool.property_dependencies.get("clusterId", ())


def _look_before_the_change(context: Context) -> None:
    """In `up`, stack policies run last.

    Answers are kept, so asking now shows them the cloud as it was.
    """
    context.prefetch()
    with suppress(Unavailable):  # It shows again in the rules that need the answer.
        for pool in context.plan.pools:
            context.live_pools(pool.cluster)
            if pool.private and (live := context.live_cluster(pool.cluster)):
                context.account.gateways(live)
