"""Every pool of the cluster, whether or not this stack declares it, and what the account says of each."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from capacity.account import Account
from capacity.errors import Unavailable
from capacity.nodes import NodeTemplate, Reserve, node_template
from capacity.pools import NodePool
from capacity.scaleway.names import bare_id
from capacity.scaleway.records import InstanceType
from capacity.scheduling import POOL_LABEL


def pools_outside(
    cluster_id: str | None, own_ids: Iterable[str], account: Account
) -> list[NodePool]:
    """Live pools that the stack neither declares nor is about to remove. Raises `Unavailable`."""
    live = (
        account.cluster_with_id(cluster_id.partition("/")[0], bare_id(cluster_id))
        if cluster_id
        else None
    )
    ours = set(map(bare_id, own_ids))
    others = [pool for pool in account.pools(live) if pool.id not in ours] if live else []
    return [NodePool.of_live(pool) for pool in others if pool.status not in ("deleting", "deleted")]


def listed_type(pool: NodePool, account: Account) -> InstanceType | None:
    with suppress(Unavailable):
        return account.catalog(pool.zone).get(pool.type)
    return None


def node_of(pool: NodePool, type: InstanceType | None, reserve: Reserve) -> NodeTemplate:
    """A type that the catalog lacks may be a machine from elsewhere, whose zone and system are its own."""
    node = node_template(pool, type, reserve)
    if type:
        return node
    return replace(
        node, labels=dict.fromkeys(node.labels) | pool.node_labels | {POOL_LABEL: pool.name}
    )


def obstacle(pool: NodePool, account: Account) -> str:
    """Why the pool has no node and gets none until someone acts, with the fix.

    It reads on from the pool's name.
    """
    if pool.is_parked:
        return "is parked. Give it a size or autoscaling, or select another pool."
    with suppress(Unavailable):
        if pool.min_nodes == 0 and account.quota(pool.type, pool.zone) == 0:
            return (
                f"gets no node, as the quota for {pool.type} is 0. "
                "Ask Scaleway for quota, or select another pool."
            )
    return ""
