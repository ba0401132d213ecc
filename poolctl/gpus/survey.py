"""One look at the account. Each question is started as soon as it can be put."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from capacity.account import Account
from capacity.availability import Obstacle, Supply, why_unusable
from capacity.errors import Unavailable
from capacity.fallback import suggest_group
from capacity.groups import Groups
from capacity.pool_state import WORKING_CLUSTER, PoolState, pool_states
from capacity.pools import NodePool
from capacity.scaleway.names import region_of, zones_of
from capacity.scaleway.records import LiveCluster
from poolctl.gpus.ranking import Candidate, Criteria, Offer, Ranked, alternatives, rank
from poolctl.target import Target, trusts_quota
from pools.spec import StackSpec


class ProvisioningError(NamedTuple):
    pool: str
    node: str | None
    message: str


@dataclass(frozen=True)
class Survey:
    account: Account
    cluster: LiveCluster
    zones: list[str]
    criteria: Criteria
    offers: list[Offer]  # those that match the filter
    candidates: list[Candidate]  # every GPU pool, or every pool of the group, whatever the filter
    ranking: list[Ranked]
    errors: list[ProvisioningError]  # of CPU pools too, which can stall the autoscaler for all
    fallbacks: dict[str, str]  # for each pool that is out of stock, a group to fall back on
    elsewhere: list[Offer] = field(default_factory=list)
    # Zones that `elsewhere` leaves out, and why.
    unread: dict[str, str] = field(default_factory=dict)

    @property
    def best(self) -> Ranked | None:
        return next((ranked for ranked in self.ranking if ranked.outcome == "recommended"), None)

    def pools_of(self, offer: Offer) -> list[str]:
        pools = self.account.pools(self.cluster)
        return [
            pool.name
            for pool in pools
            if (pool.node_type, pool.zone) == (offer.type.name, offer.zone)
        ]


def take_survey(account: Account, target: Target, criteria: Criteria) -> Survey:
    # Any zone of the region may turn out to hold a pool, and asking only then would take two more
    # round trips.
    _prefetch(account, zones_of(region_of(target.home_zone)) if target.home_zone else [])
    cluster = target.find(account)
    _prefetch(account, zones_of(cluster.region))
    states = [
        state for state in pool_states(account, cluster) if target.zone in (None, state.pool.zone)
    ]
    if criteria.group:
        listed = [state for state in states if criteria.includes(state.pool.name)]
        listed.sort(key=lambda state: criteria.members.index(state.pool.name))
    else:
        listed = [
            state for state in states if account.has_gpus(state.pool.node_type, state.pool.zone)
        ]
    zones = {state.pool.zone for state in listed}
    if target.home_zone:
        zones.add(target.home_zone)
    zones = zones or {state.pool.zone for state in states} or set(zones_of(cluster.region))
    offers = [offer for zone in sorted(zones) for offer in offers_in(account, zone)]
    candidates = [candidate_of(cluster, state, account, target.stack) for state in listed]
    groups = target.stack.groups if target.stack else {}
    return Survey(
        account,
        cluster,
        sorted(zones),
        criteria,
        matching(offers, criteria),
        candidates,
        rank(candidates, criteria),
        [error for state in states for error in _errors(state)],
        {} if criteria.group else _fallbacks(candidates, groups, account),
    )


def look_elsewhere(survey: Survey, regions: Iterable[str]) -> Survey:
    """The answer is known by now, so a zone that cannot be read is only noted."""
    zones = [zone for region in regions for zone in survey.account.zones(region)]
    _prefetch(survey.account, zones)
    offers, unread = [], {}
    for zone in zones:
        try:
            offers += offers_in(survey.account, zone)
        except Unavailable as error:
            unread[zone] = str(error)
    elsewhere = alternatives(offers, survey.ranking, survey.criteria, survey.cluster.region)
    return replace(survey, elsewhere=elsewhere, unread=unread)


def offers_in(account: Account, zone: str) -> list[Offer]:
    """Raises `Unavailable` unless all their account data can be read."""
    offers = [
        Offer(type, Supply(account, name, zone))
        for name, type in account.catalog(zone).items()
        if type.gpus
    ]
    for offer in offers:
        _ = offer.supply.stock, offer.supply.servers
    return offers


def matching(offers: Iterable[Offer], criteria: Criteria) -> list[Offer]:
    found = (offer for offer in offers if criteria.matches(offer.type.name, offer.label))
    return sorted(found, key=lambda offer: (offer.zone, -criteria.merit(offer), offer.price))


def _prefetch(account: Account, zones: list[str]) -> None:
    questions = (account.catalog, account.stock, account.servers)
    account.prefetch(account.quotas, *(partial(ask, zone) for zone in zones for ask in questions))


def obstacles_of(
    cluster: LiveCluster, state: PoolState, account: Account, stack: StackSpec | None
) -> list[Obstacle]:
    """Empty for a usable pool."""
    if cluster.status not in WORKING_CLUSTER:
        return [Obstacle("pool-status", f"the cluster's status is {cluster.status}")]
    pool = NodePool.of_live(state.pool)
    return why_unusable(pool, account, state, trust_quota=trusts_quota(stack, pool, account))


def candidate_of(
    cluster: LiveCluster, state: PoolState, account: Account, stack: StackSpec | None
) -> Candidate:
    supply = Supply(account, state.pool.node_type, state.pool.zone)
    slices = NodePool.of_live(state.pool).slices
    offer = Offer(supply.instance_type, supply, slices) if supply.instance_type else None
    return Candidate(state, offer, obstacles_of(cluster, state, account, stack))


def _fallbacks(candidates: list[Candidate], groups: Groups, account: Account) -> dict[str, str]:
    by_speed = sorted(candidates, key=lambda each: -((each.offer and each.offer.tflops) or 0))
    usable = [NodePool.of_live(each.state.pool) for each in by_speed if not each.obstacles]
    suggestions = {
        each.name: suggest_group(NodePool.of_live(each.state.pool), usable, groups, account)
        for each in candidates
        if any(obstacle.kind == "out-of-stock" for obstacle in each.obstacles)
    }
    return {name: suggestion for name, suggestion in suggestions.items() if suggestion}


def _errors(state: PoolState) -> Iterator[ProvisioningError]:
    if state.pool.error_message:
        yield ProvisioningError(state.pool.name, None, state.pool.error_message)
    for node in state.failed:
        yield ProvisioningError(state.pool.name, node.name, node.error_message or node.status)
    for node in state.overdue:
        yield ProvisioningError(state.pool.name, node.name, state.delay(node))
