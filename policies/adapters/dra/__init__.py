"""From any stack's resources to the plan that the DRA rules read.

It goes by token, and imports no cloud SDK.
"""

from collections.abc import Iterator, Sequence

from capacity.values import UNKNOWN, items, text
from policies.adapters.dra import aws, clouds, operators
from policies.adapters.dra.claims import StackClaims
from policies.adapters.dra.software import autoscalers, gpu_daemons, turns_off_operators_plugin
from policies.adapters.dra.workloads import StackWorkloads
from policies.adapters.resource import Resource
from policies.adapters.stack_index import CLUSTERS, StackIndex, kind_of
from policies.model.dra.plan import DraCluster, DraContext, DraPlan, PodSet, declared_pods
from policies.settings.dra import parse_version
from policies.settings.pack import PackSettings

PROVIDERS = (
    clouds.kapsule_pools,
    aws.aws_pools,
    clouds.gke_pools,
    clouds.aks_pools,
    clouds.nebius_pools,
    clouds.doks_pools,
    clouds.oke_pools,
    operators.cluster_api_pools,
    operators.karpenter_pools,
    operators.modelplane_pools,
)


class DraAdapter:
    def __init__(self) -> None:
        # Each rule asks in turn about the same resource or stack, each with settings of its own.
        self._last: tuple[object, DraPlan] = (None, DraPlan())
        self._declared: dict[int, tuple[PackSettings, dict[object, list[PodSet]]]] = {}

    def of_resource(self, resource: Resource, settings: PackSettings) -> DraContext | None:
        if self._last[0] is not resource:
            self._last = (resource, _plan(StackIndex([resource], whole=False)))
        plan = self._last[1]
        if not (plan.pools or plan.objects or plan.pods):
            return None
        # Alone, a resource answers for the declared workloads that have it as their claim.
        declared = [
            pods
            for claim in plan.objects
            for pods in self._by_claim(settings).get(claim.shared_as, ())
        ]
        return DraContext(plan, settings.guardrails, declared, whole=False)

    def of_stack(self, resources: Sequence[Resource], settings: PackSettings) -> DraContext:
        if self._last[0] is not resources:
            self._last = (resources, _plan(StackIndex(resources, whole=True)))
        return DraContext(
            self._last[1], settings.guardrails, list(declared_pods(settings.workloads))
        )

    def source(self) -> None:
        """Findings name the support table themselves, as they do outside a pack."""

    def _by_claim(self, settings: PackSettings) -> dict[object, list[PodSet]]:
        if id(settings) not in self._declared:
            by_claim: dict[object, list[PodSet]] = {}
            for pods in declared_pods(settings.workloads):
                by_claim.setdefault((pods.namespace, pods.claims[0].name), []).append(pods)
            # Holding the settings keeps their id from reuse.
            self._declared[id(settings)] = (settings, by_claim)
        return self._declared[id(settings)][1]


def _plan(stack: StackIndex) -> DraPlan:
    pools = [pool for provider in PROVIDERS for pool in provider(stack)]
    claims = StackClaims(stack)
    return DraPlan(
        clusters=list(_clusters(stack)),
        pools=pools,
        objects=list(claims.objects()),
        pods=list(StackWorkloads(stack, claims, pools).pods()),
        daemons=[*gpu_daemons(stack), *claims.gpu_classes()],
        installed=list(autoscalers(stack)),
        cloud_plugin_off=turns_off_operators_plugin(stack),
    )


def _clusters(stack: StackIndex) -> Iterator[DraCluster]:
    stating = {}
    for cluster in stack.all(*CLUSTERS):
        version = cluster.get(*CLUSTERS[kind_of(cluster.type)])
        if version is not None or stack.cluster_key(cluster) not in stating:
            stating[stack.cluster_key(cluster)] = (cluster, version)
    for key, (cluster, version) in stating.items():
        betas = map(text, items(cluster.get("enableK8sBetaApis", "enabledApis")))
        yield DraCluster(
            name=cluster.name,
            cluster=key,
            version=parse_version(version),
            version_pending=version is UNKNOWN,
            beta_apis=tuple(
                api.split("/")[1] for api in betas if api.startswith("resource.k8s.io/")
            ),
        )
