"""What to suggest for a pool whose type is out of stock: a group with another pool to fall back on."""

from collections.abc import Iterable

from capacity.account import Account
from capacity.availability import Supply
from capacity.groups import Groups, InvalidGroups, check_groups
from capacity.pools import NodePool
from capacity.scheduling import GROUP_PREFIX


def suggest_group(
    pool: NodePool, others: Iterable[NodePool], groups: Groups, account: Account
) -> str | None:
    """A fix, or None if no other pool has stock and quota.

    `others` come best first, and can hold the job.
    """
    has_gpus = account.has_gpus(pool.type, pool.zone)
    spares = [
        other.name
        for other in others
        if other.name != pool.name
        and not other.is_parked
        and account.has_gpus(other.type, other.zone) == has_gpus
        and not Supply(account, other.type, other.zone).obstacles()
    ]
    for group, members in groups.items():
        other = next((name for name in members if name in spares), None)
        if pool.name in members and other:
            return (
                f"select {GROUP_PREFIX}{group}=true to fall back on pool {other}, "
                "which has stock and quota"
            )
    group = f"{pool.name[:55]}-or-next"
    for other in spares:
        try:
            check_groups({**groups, group: [pool.name, other]})
        except InvalidGroups:
            continue
        return (
            f"add `{group}: [{pool.name}, {other}]` to kapsule-pools:groups and select "
            f"{GROUP_PREFIX}{group}=true, to fall back on a pool that has stock and quota"
        )
    return None
