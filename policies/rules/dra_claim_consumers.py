from collections.abc import Iterator

from policies.dra.clusters import Clusters
from policies.dra.consumers import Consumers, consumers
from policies.dra.versions import CONSUMERS_PER_CLAIM, CONSUMERS_UP_TO_1_32_0, consumer_limit, dotted, span
from policies.findings import Finding, Level, rule
from policies.model.dra import DraCase

CURE = "Lower the count, spread the pods over several claims, or give each its own with a ResourceClaimTemplate."


@rule("dra-claim-consumers", scope="both")
def dra_claim_consumers(case: DraCase) -> Iterator[Finding]:
    """No more pods may share one ResourceClaim than its `reservedFor` list holds.

    The list holds 32 pods up to Kubernetes 1.32.0 and 256 from 1.32.1. One more pod is accepted and stays Pending,
    and a rollout that needs it stalls. Pods are counted by namespace and claim, with rollout surge and autoscaler
    maxima. A claim template makes a claim for each pod, and is exempt.
    """
    clusters = Clusters(case)
    for group in consumers(case):
        fault = _over_the_limit(group, clusters) or _in_doubt(group, clusters)
        if fault and (case.whole or fault[0] == "block"):
            claim = f"ResourceClaim {group.namespace or '(unknown)'}/{group.claim or '(unknown)'}"
            count = f"{'At least ' if None in group.counts.values() else ''}{group.total}"
            message = f"{count} pods can share {claim} ({group}). {fault[1]}"
            yield group.largest.finding(fault[0], message, group.largest.pool)


def _over_the_limit(group: Consumers, clusters: Clusters) -> tuple[Level, str] | None:
    running, rollback = clusters.version(group.cluster), clusters.rollback
    limit = consumer_limit(span(running)[1]) if running else CONSUMERS_PER_CLAIM
    if group.total > limit:
        on = f" on Kubernetes {dotted(running)}" if running else ""
        return "block", f"Its reservedFor holds {limit}{on}, so the rest would stay Pending. {CURE}"
    if rollback and group.total > (limit := consumer_limit(span(rollback)[1])):
        after = f"After a downgrade to the rollbackVersion {dotted(rollback)}"
        return "block", f"{after}, its reservedFor holds {limit}, so the rest would stay Pending. {CURE}"
    return None


def _in_doubt(group: Consumers, clusters: Clusters) -> tuple[Level, str] | None:
    versions = list(filter(None, [clusters.version(group.cluster), clusters.rollback]))
    limit = min((consumer_limit(span(version)[1]) for version in versions), default=CONSUMERS_PER_CLAIM)
    holds = f"Its reservedFor holds {limit}"
    if uncounted := next((pods for pods, count in group.counts.items() if count is None), None):
        why = "on nodes that this stack does not count" if uncounted.per_node else "in a number not known until `up`"
        return "unchecked", f"{holds}, and {uncounted} runs pods {why}."
    if group.total + group.strays > limit:
        return "unchecked", f"{holds}, and {group.strays} more have a claim or namespace not known until `up`."
    if group.total > CONSUMERS_UP_TO_1_32_0:
        if clusters.pending(group.cluster):
            return "unchecked", "The limit depends on the cluster's version, which is not known until `up`."
        if (1, 32) in versions:
            return "warn", "Its reservedFor holds 32 on Kubernetes 1.32.0 and 256 from 1.32.1. State the patch."
    if group.total + sum(pods.count or 0 for pods in group.counts if pods.overlaps) > limit:
        return "warn", f"{holds}, which two runs that overlap would exceed. Set concurrencyPolicy: Forbid."
    return None
