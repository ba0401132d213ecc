"""What else runs out when every pool is at its maximum: placement groups, IP addresses and Block Storage."""

from collections import Counter
from collections.abc import Iterator

from capacity.account import limit_in
from capacity.pools import NodePool
from capacity.scaleway.names import region_of
from capacity.scaleway.records import GLOBAL, QuotaKind
from policies.findings import Finding, QuotaNeed
from policies.model.context import Context
from policies.model.plan import EXTERNAL
from policies.quota_advice import ask_for

PLACEMENT_GROUP_SIZE = 20
DEFAULT_ROOT_VOLUME_GB = 20
UNITS: dict[QuotaKind, str] = {
    "ips": "public IP addresses",
    "block_storage_gb": "GB of Block Storage for root disks",
}


def other_limits(context: Context) -> Iterator[Finding]:
    pools = [pool for cluster in context.plan.clusters for pool in context.pools_after_up(cluster)]
    pools += context.plan.siblings
    pools = [pool for pool in pools if pool.max_nodes and pool.type != EXTERNAL]
    yield from _placement_groups(context, pools)
    for kind, quota in context.account.other_quotas().items():
        needs: Counter[str] = Counter()
        for pool in pools:
            place = next(
                (each for each in (pool.zone, region_of(pool.zone)) if each in quota.limits), GLOBAL
            )
            needs[place] += (pool.max_nodes + pool.surge) * _need_of_a_node(context, pool, kind)
        for place, needed in needs.items():
            limit = limit_in(quota.limits, place)
            if limit is not None and needed > limit:
                need = QuotaNeed(quota.name, place, int(limit), needed)
                yield Finding(
                    "warn",
                    f"The pools can run out of {UNITS[kind]}, and a node would then fail to start.",
                    detail=f"At their maxima they need {needed:,}, "
                    f"and the quota {quota.name} ({place}) is {limit:,}.",
                    fixes=[f"{ask_for(need)}, plus what else uses it", "lower the pools' maxSize"],
                    path=("pools",),
                    quota=need,
                )


def _need_of_a_node(context: Context, pool: NodePool, kind: QuotaKind) -> int:
    if kind == "ips":
        return 0 if pool.private else 1
    # Left to Scaleway, the root disk is local on a type that has local storage.
    type = context.instance_type(pool)
    is_local_by_default = not pool.root_volume_type and type and type.local_disk
    is_local = pool.root_volume_type == "l_ssd" or is_local_by_default
    return 0 if is_local else pool.root_volume_gb or DEFAULT_ROOT_VOLUME_GB


def _placement_groups(context: Context, pools: list[NodePool]) -> Iterator[Finding]:
    members: dict[str, list[NodePool]] = {}
    for pool in pools:
        if pool.placement_group_id:
            members.setdefault(pool.placement_group_id, []).append(pool)
    for group, sharing in members.items():
        peak = sum(pool.max_nodes + pool.surge for pool in sharing)
        own = [pool for pool in context.plan.pools if pool in sharing]
        if peak <= PLACEMENT_GROUP_SIZE or not own:
            continue
        largest = max(own, key=lambda pool: pool.max_nodes)
        yield own[0].finding(
            "warn",
            f"The placement group of pool {own[0].name} can fill up, "
            "and a node would then fail to start.",
            "placementGroupId",
            detail=f"The group {group} holds {PLACEMENT_GROUP_SIZE} servers, and can be asked for "
            f"{peak:,} by {', '.join(pool.name for pool in sharing)}.",
            fixes=[
                context.shrink(largest, peak - PLACEMENT_GROUP_SIZE),
                "put some of the nodes into a new pool, with a placement group of its own",
            ],
        )
