from collections.abc import Iterator

from capacity.scaleway.tags import taint_from_tag
from capacity.scheduling import GPU_TAINT, repels
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan

EXAMPLE = Example(
    refused="pools: {ci-training-l40s: {taints: ['team=ml:NoSchedule']}}",
    accepted="pools: {ci-training-l40s: {taints: ['nvidia.com/gpu=ml:NoSchedule']}}",
)


@rule("gpu-taints", scope="resource", can_block=False, example=EXAMPLE)
def gpu_taints(context: Context) -> Iterator[Finding]:
    """A GPU pool's taints should be ones that NVIDIA's operator tolerates.

    The operator installs the driver from pods, which as shipped tolerate
    `nvidia.com/gpu:NoSchedule` alone. Whether Kapsule's copy tolerates more is unconfirmed.
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    tolerated = (GPU_TAINT.key, GPU_TAINT.effect)
    others = [
        str(taint)
        for taint in pool.node_taints
        if repels(taint) and (taint.key, taint.effect) != tolerated
    ]
    if others and context.is_gpu(pool):
        taint = GPU_TAINT.model_dump() if pool.is_raw else str(GPU_TAINT)
        from_tags = any(map(taint_from_tag, pool.tags))
        yield pool.finding(
            "warn",
            f"The nodes of pool {pool.name} may get no NVIDIA driver, and so offer no GPU.",
            "taints",
            detail=f"As shipped, NVIDIA's GPU operator does not tolerate {', '.join(others)}.",
            fixes=[
                pool.set(taints=[taint]) + (", and remove its taint= tags" if from_tags else ""),
                "add the toleration to daemonsets.tolerations in the operator's values",
            ],
        )
