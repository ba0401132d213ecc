from collections.abc import Iterator
from functools import partial

from policies.findings import Example, Finding, Level, rule
from policies.model.dra.consumers import Consumers, consumers
from policies.model.dra.plan import DraCluster, DraContext
from policies.model.dra.versions import (
    CONSUMERS_PER_CLAIM,
    CONSUMERS_UP_TO_1_32_0,
    STATE_THE_VERSION,
    ClusterVersions,
    consumer_limit,
    dotted,
    span,
)
from policies.settings.dra import Version

OWN_CLAIMS = "give each pod a claim of its own, with a ResourceClaimTemplate"

EXAMPLE = Example(
    refused="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        workloads: {serve: {pool: ci-training-l40s, sharedClaim: gpu, replicas: 257}}
    """,
    accepted="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        workloads: {serve: {pool: ci-training-l40s, sharedClaim: gpu, replicas: 256}}
        guardrails: {budget: {idleMonthly: 1200}}
    """,
)


@rule("dra-claim-consumers", scope="both", example=EXAMPLE)
def dra_claim_consumers(context: DraContext) -> Iterator[Finding]:
    """No more pods may share one ResourceClaim than its `reservedFor` list holds.

    The list holds 32 pods up to Kubernetes 1.32.0 and 256 from 1.32.1. One more pod is accepted and
    stays Pending, and a rollout that needs it stalls. Pods are counted by namespace and claim, with
    rollout surge and autoscaler maxima. A claim template makes a claim for each pod, and is exempt.
    """
    clusters = ClusterVersions(context)
    for group in consumers(context):
        finding = clusters.check(group.largest.cluster, partial(_check, group, clusters.rollback))
        if finding and (context.whole or finding.level == "block"):
            yield finding


def _check(group: Consumers, rollback: Version | None, cluster: DraCluster) -> Finding | None:
    total, running = group.total, cluster.version
    if total > (limit := consumer_limit(span(running)[1]) if running else CONSUMERS_PER_CLAIM):
        return _too_many(group, limit, f" on Kubernetes {dotted(running)}" if running else "")
    if rollback and total > (limit := min(limit, consumer_limit(span(rollback)[1]))):
        return _too_many(group, limit, f" after a downgrade to {dotted(rollback)}")
    if not (doubt := _doubt(group, limit, rollback, cluster)):
        return None
    level, why, fix = doubt
    summary = f"More pods may share {group.title} than it holds, and stay Pending."
    detail = [why, *group.counts(), f"Its reservedFor list holds at most {limit}."]
    return group.largest.finding(level, summary, detail, [fix, OWN_CLAIMS])


def _too_many(group: Consumers, limit: int, when: str) -> Finding:
    largest, excess = group.largest, group.total - limit
    fixes = [OWN_CLAIMS, "spread the pods over several claims"]
    if (fewer := largest.count - excess) > 0:
        in_program = f"run at most {fewer} pods of {largest} at once"
        fixes.insert(0, f"set {'.'.join(largest.path)}: {fewer}" if largest.path else in_program)
    return largest.finding(
        "block",
        f"{'At least ' if group.uncounted else ''}{group.total} pods can share {group.title}, "
        f"and {excess} would stay Pending.",
        [f"Its reservedFor list holds {limit}{when}.", *group.counts()],
        fixes,
    )


def _doubt(
    group: Consumers, limit: int, rollback: Version | None, cluster: DraCluster
) -> tuple[Level, str, str] | None:
    """The level, the reason and the fix."""
    total, pods = group.total, group.uncounted
    if pods and pods.per_node:
        why = f"{pods} runs on nodes that this stack does not count."
        return "unchecked", why, "have it select pools of this stack that have a maximum"
    if pods:
        why = f"The number of pods of {pods} is not known until `up`."
        return "unchecked", why, "write its replicas, surge and autoscaler as plain values"
    if total + group.strays > limit:
        why = f"{group.strays} more pods have a claim or namespace that is not known until `up`."
        return "unchecked", why, "write the names of their claims and namespaces as plain text"
    if total > CONSUMERS_UP_TO_1_32_0 and cluster.version_pending:
        why = "The limit depends on the cluster's version, which is not known until `up`."
        return "unchecked", why, STATE_THE_VERSION
    if total > CONSUMERS_UP_TO_1_32_0 and (1, 32) in (cluster.version, rollback):
        key = "kubernetesVersion" if cluster.version == (1, 32) else "rollbackVersion"
        why = f"The limit is {CONSUMERS_UP_TO_1_32_0} on Kubernetes 1.32.0, and no patch is stated."
        return "warn", why, f'set guardrails.{key} to the patch, such as "1.32.1"'
    if total + sum(pods.maybe_more for pods in group.workloads) > limit:
        pods = max(group.workloads, key=lambda pods: pods.maybe_more)
        condition, fix = pods.maybe_if
        return "warn", f"{pods} adds {pods.maybe_more} pods if {condition}.", fix
    return None
