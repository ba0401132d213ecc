"""The Kubernetes objects that a stack declares, by the Kapsule cluster that they go to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from capacity.manifests.objects import Manifest
from capacity.values import UNKNOWN, entries, items
from policies.adapters import scaleway
from policies.adapters.resource import Resource
from policies.adapters.stack_index import CLUSTERS, StackIndex, kind_of
from policies.model.plan import ClusterPlan, Plan


def manifests_of(resources: Sequence[Resource], plan: Plan) -> dict[ClusterPlan, list[Manifest]]:
    kinds = dict.fromkeys(
        kind_of(each.type) for each in resources if each.type.startswith("kubernetes:")
    )
    if not kinds:
        return {}
    stack = StackIndex(resources, whole=True)
    by_urn = {cluster.urn: cluster for cluster in plan.clusters}
    only = plan.clusters[0] if len(plan.clusters) == 1 else None
    has_rival = any(each.urn not in by_urn for each in stack.all(*CLUSTERS))
    doubts = {cluster: next(_doubts(stack, plan, cluster), "") for cluster in plan.clusters}
    found = defaultdict(list)
    # A patch that is left over changes an object which the stack does not declare.
    for resource in (each for each in stack.all(*kinds) if not each.type.endswith("Patch")):
        traced = stack.cluster_of_object(resource)
        if not (cluster := by_urn.get(traced) if traced else only):
            continue
        doubt = doubts[cluster]
        if not traced and (has_rival or stack.site(resource)):
            doubt = "its provider's kubeconfig may be that of another cluster"
        found[cluster].append(
            Manifest(object=stack.as_object(resource), urn=resource.urn, doubt=doubt)
        )
    return dict(found)


def _doubts(stack: StackIndex, plan: Plan, cluster: ClusterPlan) -> Iterator[str]:
    if not cluster.declared and not cluster.id:
        yield "the cluster is declared elsewhere, and may have more pools"
    own = {pool.urn for pool in plan.pools if pool.cluster is cluster}
    for pool in (each for each in stack.all(*scaleway.POOLS) if each.urn in own):
        labels = pool.get("labels")
        if UNKNOWN in (
            pool.get("name"),
            labels,
            *entries(labels).values(),
            *items(pool.get("tags")),
        ):
            yield f"the labels of pool {pool.name} will not be known until `up`"
