from collections import defaultdict
from collections.abc import Iterator

from capacity.errors import Unavailable
from capacity.pools import NodePool
from capacity.scheduling import GROUP_PREFIX
from capacity.slices import (
    MIG_LABEL,
    PLUGIN_CONFIG_LABEL,
    USE_CONFIG_MAP,
    Slices,
    asked_profile,
    mig_labels,
    mig_profiles,
)
from capacity.text import counted, listed
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan

EXAMPLE = Example(
    refused="pools: {ci-training-h100: {labels: {nvidia.com/mig.config: all-1g.5gb}}}",
    accepted="pools: {ci-training-h100: {sharing: {mig: 1g.10gb}}}",
)


@rule("gpu-sharing", scope="both", example=EXAMPLE)
def gpu_sharing(context: Context) -> Iterator[Finding]:
    """A pool's MIG label must name a profile that its GPU has, and its slices should surprise nobody.

    The rule warns where an empty pool may wake a node for each slice, and where a group mixes slices
    with whole GPUs. For new time slices, it gives the command that NVIDIA's operator needs.
    """
    for check in (_profile, _operator, _waking):
        yield from context.each_pool(check)
    if context.plan.whole:
        yield from _groups(context)


def _profile(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    profile, profiles = asked_profile(pool.node_labels), mig_profiles(pool.type)
    if not profile or profiles is None or profile in profiles:
        return
    valid = [mig_labels(each)[MIG_LABEL] for each in profiles]
    yield pool.finding(
        "block",
        f"Pool {pool.name} would get no MIG slices: {pool.type} has no profile {profile}.",
        "labels",
        detail=f"Its profiles are {', '.join(valid)}." if valid else "Its GPU has no MIG.",
        fixes=[
            *(f"give {pool.source} the label {MIG_LABEL}: {each}" for each in valid[:1]),
            f"remove the label {MIG_LABEL} from {pool.source}",
        ],
        pre_existing=_is_live(context, pool, MIG_LABEL),
    )


def _operator(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    """Once the label is live, `doctor` sees whether the step was taken."""
    if pool.slices.time_slices > 1 and not _is_live(context, pool, PLUGIN_CONFIG_LABEL):
        yield pool.finding(
            "warn",
            f"Pool {pool.name} offers no time slices until NVIDIA's operator is told of them.",
            "sharing",
            detail="That is done once for the cluster. `poolctl doctor` notices a node without them.",
            fixes=f"after `pulumi up`, run `{USE_CONFIG_MAP}`",
            intended=True,
        )


def _waking(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    nodes = min(pool.slices.per_gpu or 1, pool.max_nodes)
    if nodes > 1 and not pool.min_nodes:
        can_shrink = context.running(pool) <= 1 and all(each.nodes == 1 for each in pool.warm)
        yield pool.finding(
            "warn",
            f"Pool {pool.name} may wake {nodes} nodes for pods that would share one.",
            "maxSize",
            detail=[
                f"Each GPU gives {counted(pool.slices.per_gpu or 1, 'slice')}, "
                "but the autoscaler may count whole GPUs until it has seen a node.",
                "It removes the spare nodes once they have idled.",
            ],
            fixes=[
                pool.set(maxSize=1) * can_shrink,
                context.waive("gpu-sharing", pool, "spare nodes are fine"),
            ],
        )


def _groups(context: Context) -> Iterator[Finding]:
    groups = defaultdict(list)
    for pool in context.plan.pools:
        for label in () if pool.unknown else pool.node_labels:
            if label.startswith(GROUP_PREFIX):
                groups[pool.cluster, label.removeprefix(GROUP_PREFIX)].append(pool)
    for (_, group), pools in groups.items():
        if not (shared := [pool for pool in pools if pool.slices.is_shared]):
            continue
        whole = [pool.name for pool in pools if pool.slices == Slices() and context.is_gpu(pool)]
        for pool in shared if whole else ():
            yield pool.finding(
                "warn",
                f"A job that asks group {group} for a GPU may get only a {pool.slices} of one.",
                detail=f"Pool {pool.name} offers slices as nvidia.com/gpu, "
                f"and {listed(whole)} whole GPUs.",
                fixes=[
                    f"take {pool.name} out of group {group}",
                    context.waive("gpu-sharing", pool, "a slice will do"),
                ],
            )


def _is_live(context: Context, pool: PoolPlan, label: str) -> bool:
    try:
        live = context.live_pool(pool)
    except Unavailable:
        return False
    if not live or live.node_type != pool.type:
        return False
    return NodePool.of_live(live).node_labels.get(label) == pool.node_labels[label]
