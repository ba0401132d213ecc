"""All that a stack declares."""

from copy import copy
from typing import Any, NamedTuple

from pulumi import Alias, ResourceOptions

from capacity.account import Account
from pools.components.cluster import Cluster, group_output
from pools.components.pool import Pool
from pools.guard.cluster import Guard
from pools.spec import PoolSpec, StackSpec
from pools.state.ownership import Owned

CLUSTER_NAME = "cluster"  # of the stack file's


class Components(NamedTuple):
    cluster: Cluster
    pools: dict[str, Pool[PoolSpec]]
    outputs: dict[str, Any]


def declare(
    stack: StackSpec,
    account: Account | None = None,
    owned: Owned | None = None,
    *,
    name: str = CLUSTER_NAME,
    opts: ResourceOptions | None = None,
    guard: Guard | None = None,
) -> Components:
    specs, opts = stack.enabled_pools, opts or ResourceOptions()
    groups = {
        group: [pool for pool in members if pool in specs]
        for group, members in stack.groups.items()
    }
    with_members = {group: members for group, members in groups.items() if members}
    cluster = Cluster(name, stack.cluster, opts, groups=with_members, _guard=guard)
    pools: dict[str, Pool[PoolSpec]] = {}
    for pool, spec in sorted(specs.items(), key=_always_on_first):
        pool_name, pool_opts = part_of(name, opts, pool)
        pools[pool] = Pool(pool_name, spec, cluster, pool_opts, pool_name=pool)
    pool_outputs = {
        key: {"id": pool.id, "nodeSelector": pool.node_selector, "tolerations": pool.tolerations}
        for key, pool in pools.items()
    }
    if stack.cluster.in_cluster:
        # Only now, because it loads the Kubernetes SDK.
        from pools.components.in_cluster.component import InCluster

        inside_name, inside_opts = part_of(name, opts, "in-cluster")
        inside = InCluster(
            inside_name,
            cluster,
            pools.values(),
            stack.workloads.values(),
            inside_opts,
            account=account,
            owned=owned,
            reserve=stack.guardrails.reserve,
        )
        for pool, template in inside.claim_templates.items():
            pool_outputs[pool]["resourceClaimTemplate"] = template
    outputs = {"clusterId": cluster.id, "kubeconfig": cluster.kubeconfig, "pools": pool_outputs}
    if groups:
        outputs["groups"] = {
            group: group_output(group, {pool: specs[pool] for pool in members})
            for group, members in groups.items()
        }
    return Components(cluster, pools, outputs)


def part_of(name: str, opts: ResourceOptions, part: str) -> tuple[str, ResourceOptions]:
    """The name and options of a component beside the cluster's. The name is part of its URN."""

    def named(whole: str) -> str:
        return part if whole == CLUSTER_NAME else f"{whole}-{part}"

    own = copy(opts)
    own.aliases = aliases = [copy(each) for each in opts.aliases or () if isinstance(each, Alias)]
    for alias in aliases:
        if isinstance(alias.name, str):
            alias.name = named(alias.name)
    own.import_ = None
    return named(name), own


def _always_on_first(entry: tuple[str, PoolSpec]) -> tuple[bool, bool, str]:
    name, pool = entry
    return (not pool.min_nodes, not pool.is_platform, name)
