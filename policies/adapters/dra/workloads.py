"""The pods that a stack's workloads can run at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from capacity.manifests.demand import PodDemand, PodTemplate, share
from capacity.manifests.references import SCALERS
from capacity.manifests.shapes import pod_templates
from capacity.pods import Pod, Requirement, Term, Toleration
from capacity.scheduling import GPU
from capacity.values import UNKNOWN, count, dig, each, entries, first, is_unknown, text
from policies.adapters.dra.claims import StackClaims
from policies.adapters.resource import Resource
from policies.adapters.stack_index import StackIndex, kind_of, object_name
from policies.model.dra.plan import URN_LABEL, DraPool, MorePodsIf, PodSet

REPLICATED = (
    "apps/Deployment",
    "apps/StatefulSet",
    "apps/ReplicaSet",
    "core/ReplicationController",
)
SCALER_KINDS = ("autoscaling/HorizontalPodAutoscaler", "keda.sh/ScaledObject")
RUN_PODS = ("Job", "JobSet", "LeaderWorkerSet", "RayCluster", "RayService", "TrainingRuntime")
# Their pods run in the namespace of whatever uses them.
CLUSTER_WIDE = ("ClusterServingRuntime", "ClusterTrainingRuntime", "ClusterWorkflowTemplate")
OVERLAP = MorePodsIf("two runs overlap", "set concurrencyPolicy: Forbid")


class StackWorkloads:
    def __init__(self, stack: StackIndex, claims: StackClaims, pools: Sequence[DraPool]) -> None:
        self._stack, self._claims = stack, claims
        self._pools = {pool.urn for pool in pools}
        self._maxima: dict[object, list[int | None]] = defaultdict(list)
        self._stray_scaler = False
        for scaler in stack.all(*SCALER_KINDS):
            usual, *_, key, default = SCALERS[kind_of(scaler.type).partition("/")[2]]
            kind, name = (scaler.get("spec", "scaleTargetRef", part) for part in ("kind", "name"))
            targets: list[object] = [
                one.urn for one in stack.sources(scaler, "spec", *REPLICATED) if name is UNKNOWN
            ]
            # An autoscaler whose target cannot be traced leaves every workload's maximum in doubt.
            self._stray_scaler |= name is UNKNOWN and not targets
            named = (text(kind) or usual, stack.namespace(scaler), text(name))
            for target in targets or [named]:
                self._maxima[target].append(count(scaler.get("spec", key), default))

    def pods(self) -> Iterator[PodSet]:
        """Those that use a claim, or ask the device plugin for a GPU."""
        for resource in self._stack.objects():
            for template in _templates(self._stack.as_object(resource)):
                pods = self._pods(resource, template)
                if pods.claims or pods.asks_plugin:
                    yield self._at_its_peak(resource, pods)

    def _pods(self, resource: Resource, template: PodTemplate) -> PodSet:
        pools = [
            urn for urn in resource.property_dependencies.get("spec", ()) if urn in self._pools
        ]
        limits = each(dig(template.spec, "containers"), "resources", "limits")
        demand = template.demand
        factors = [str(number) for number in demand.counts if number != 1]
        is_product = len(factors) > 1 and demand.steady and demand.steady == demand.most
        kind = kind_of(resource.type).partition("/")[2]
        return PodSet(
            name="/".join(filter(None, [object_name(resource), template.role])),
            kind=kind,
            namespace=None if kind in CLUSTER_WIDE else self._stack.namespace(resource),
            claims=tuple(self._claims.of_pods(resource, template.spec)),
            count=demand.most or 0,
            count_known=demand.most is not None,
            counted_as=" times ".join(factors) if is_product else "",
            pod=_on_its_sources(scheduled(Pod.from_spec(template.spec)), pools),
            asks_plugin=any(GPU in entries(one) for one in limits),
            cluster=self._stack.cluster_of_object(resource),
            site=self._stack.site(resource),
            urn=resource.urn,
        )

    def _at_its_peak(self, resource: Resource, pods: PodSet) -> PodSet:
        """With what a template does not show: autoscalers, rollouts and runs that overlap."""
        kind = kind_of(resource.type)
        if kind in REPLICATED:
            return self._replicated(resource, pods)
        if kind == "apps/DaemonSet":
            surge = _max_surge(resource.get("spec", "updateStrategy"), 0)
            pods = replace(pods, count=0, count_known=not is_unknown(surge), max_surge=surge)
            return replace(pods, per_node=True, counted_as="one on each node")
        if kind == "batch/CronJob" and resource.get("spec", "concurrencyPolicy") not in (
            "Forbid",
            "Replace",
        ):
            return replace(pods, maybe_more=pods.count, maybe_if=OVERLAP)
        return pods

    def _replicated(self, resource: Resource, pods: PodSet) -> PodSet:
        replicas = count(resource.get("spec", "replicas"), 1)
        maxima = [
            *self._maxima.get(resource.urn, ()),
            *self._maxima.get((pods.kind, pods.namespace, pods.name), ()),
            *self._maxima.get((pods.kind, None, pods.name), ()),
        ]
        steady = max(filter(None, [replicas, *maxima]), default=0)
        rolls = pods.kind == "Deployment"
        max_surge = _max_surge(resource.get("spec", "strategy"), "25%") if rolls else 0
        surge = share(max_surge, steady, up=True)
        known = None not in (replicas, surge, *maxima) and not self._stray_scaler
        parts = [
            f"{steady} replicas" if steady == replicas else f"an autoscaler's maximum of {steady}"
        ]
        if extra := steady and (surge or 0):
            parts.append(f"a rollout surge of {extra}")
        counted_as = " and ".join(parts) if extra or steady > (replicas or 0) else ""
        return replace(pods, count=steady + extra, count_known=known, counted_as=counted_as)


def scheduled(pod: Pod) -> Pod:
    """What decides a pod's pool on any cloud.

    The sizes of other clouds' nodes are not known here.
    """
    return replace(pod, requests=(), unknown=pod.unknown - {"resources"})


def _on_its_sources(pod: Pod, pools: Sequence[str]) -> Pod:
    """A pod is taken to select and tolerate the pools whose unknown outputs its spec is built from."""
    if not pools:
        return pod
    on_pools = Requirement(URN_LABEL, "In", tuple(pools))

    def resolved(term: Term) -> Term:
        return tuple(
            on_pools if (need.operator, need.values) == ("In", None) else need for need in term
        )

    return Pod(
        selector=resolved(pod.selector) + ((on_pools,) if pod.unknown - {"tolerations"} else ()),
        affinity=tuple(map(resolved, pod.affinity)),
        tolerations=(Toleration(),) if "tolerations" in pod.unknown else pod.tolerations,
    )


def _templates(item: dict[str, Any]) -> list[PodTemplate]:
    templates = pod_templates(item)
    # A shape that is unknown cannot be found, so only its kind tells that an object runs pods.
    is_hidden = UNKNOWN in (dig(item, "spec", "replicatedJobs"), dig(item, "spec", "jobTargetRef"))
    if not templates and is_hidden and item["kind"].endswith(RUN_PODS):
        return [PodTemplate(path=("spec",), spec=UNKNOWN, demand=PodDemand(most=None))]
    return templates


def _max_surge(strategy: Any, default: object) -> Any:
    if dig(strategy, "type") in ("Recreate", "OnDelete"):
        return 0
    return first(dig(strategy, "rollingUpdate", "maxSurge"), default)
