from collections.abc import Iterator

from capacity.nodes import DEFAULT_PRIORITY_CUTOFF
from capacity.scheduling import CUTOFF_KEY
from policies.findings import Example, Finding, rule
from policies.model.context import Context

EXAMPLE = Example(
    refused="guardrails: {manifests: [docs/examples/rebuild.yaml]}",
    accepted="guardrails: {manifests: [docs/examples/rebuild-fixed.yaml]}",
)


@rule("pod-placement", scope="stack", example=EXAMPLE)
def pod_placement(context: Context) -> Iterator[Finding]:
    """Every pod must have a pool that can run it.

    The autoscaler adds no node for a pod that would not run on it, so the pod stays Pending. The
    pods are those of `poolctl check -f`, of `guardrails.manifests`, and in the pack those that the
    stack declares. The rule warns where it cannot tell, of what it did not read, and of pods that
    would wait, time out or never roll out: see [Pods](pods.md). It also warns of a priority cutoff
    above 0, under which no ordinary pod wakes a pool.
    """
    yield from _high_cutoffs(context)
    if any(context.plan.manifests.values()):
        # Most runs have no manifests, and need not load these.
        from policies.model.pods.placements import placements
        from policies.model.pods.single import not_read, of_one_pod
        from policies.model.pods.together import of_many_pods

        for placement in placements(context):
            yield from of_one_pod(placement)
        yield from of_many_pods(context)
        for unread in placements(context).unread:
            yield from not_read(unread, "was not checked")


def _high_cutoffs(context: Context) -> Iterator[Finding]:
    growing = {pool.cluster for pool in context.plan.pools if pool.max_nodes > pool.min_nodes}
    for cluster in context.plan.clusters:
        cutoff = cluster.setting(CUTOFF_KEY)
        if cluster in growing and isinstance(cutoff, int | float) and cutoff > 0:
            yield cluster.finding(
                "warn",
                "No ordinary pod would wake a pool, or keep its node from being removed.",
                *CUTOFF_KEY.split("."),
                detail=[
                    f"The autoscaler ignores pods below priority {cutoff:.0f}.",
                    "A pod with no PriorityClass has priority 0.",
                ],
                fixes=cluster.set({CUTOFF_KEY: DEFAULT_PRIORITY_CUTOFF}),
            )
