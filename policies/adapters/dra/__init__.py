"""From any stack's resources to a case for the DRA rules. Resources are read by token: no cloud SDK is imported."""

from collections.abc import Sequence

from policies.adapters.dra import aks, aws, cluster_api, gke, karpenter, modelplane, nebius, pulumi_eks, scaleway
from policies.adapters.dra.claims import Claims
from policies.adapters.dra.software import Software
from policies.adapters.dra.stack import Stack
from policies.adapters.dra.workloads import Workloads
from policies.adapters.resource import Resource
from policies.model.dra import DraCase, Plan
from policies.pack_settings import PackSettings

FAMILIES = (scaleway, aws, gke, aks, nebius, cluster_api, karpenter, modelplane)


class DraAdapter:
    def __init__(self) -> None:
        # Each rule asks in turn about the same resource or stack.
        self._last: tuple[object, Plan | None] = (None, None)

    def of_resource(self, resource: Resource, settings: PackSettings) -> DraCase | None:
        if self._last[0] is not resource:
            plan = _plan(Stack([resource], whole=False))
            self._last = (resource, plan if plan.pools or plan.manifests or plan.pods else None)
        return DraCase(self._last[1], settings, whole=False) if self._last[1] else None

    def of_stack(self, resources: Sequence[Resource], settings: PackSettings) -> DraCase | None:
        if self._last[0] is not resources:
            self._last = (resources, _plan(Stack(resources, whole=True)))
        return DraCase(self._last[1], settings) if self._last[1] else None

    def source(self) -> None:
        """Findings name the support table themselves, as they do outside a pack."""


def _plan(stack: Stack) -> Plan:
    pools = pulumi_eks.with_components(stack, [pool for family in FAMILIES for pool in family.pools(stack)])
    claims, software = Claims(stack), Software(stack)
    return Plan(
        clusters=list(stack.clusters()),
        pools=pools,
        manifests=claims.manifests,
        pods=list(Workloads(stack, claims, pools).pods()),
        daemons=[*software.daemons, *claims.gpu_classes],
        installed=software.installed,
        cloud_plugin_off=software.operator_plugin_off,
    )
