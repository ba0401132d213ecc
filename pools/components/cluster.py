"""The Kapsule cluster, on a network of its own, with its allow-list."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pulumi
from pulumi import ResourceOptions
from pulumiverse_scaleway import kubernetes

from capacity import scheduling
from capacity.groups import Groups, check_groups
from capacity.text import did_you_mean
from policies.findings import Finding
from pools.components.inputs import as_input, for_child, last_of_all, once_applied, resolve
from pools.components.network import Network
from pools.guard.cluster import Guard
from pools.guard.options import provider_of
from pools.guard.run import current_run
from pools.spec import ClusterSpec, PoolSpec
from pools.spec.cluster import ClusterReference
from pools.spec.values import NOT_KNOWN
from pools.state import runtime
from pools.state.ownership import CLUSTER_COMPONENT, PARENTS

# The autoscaler's own defaults that do harm: what happens, why, and the value to give.
HARMFUL_DEFAULTS = {
    "scale_down_delay_after_add": (
        "An idle GPU node stays up for as long as other pools keep waking.",
        "The default delay of 10m restarts whenever any pool of the cluster gets a node.",
        "0s",
    ),
    "scale_down_utilization_threshold": (
        "The autoscaler can evict a running job to empty its node.",
        "By default it takes a node that is less than half used for idle.",
        0.01,
    ),
}


class Cluster(pulumi.ComponentResource):
    """Refuses an edit that would replace it, or stop the work on its pools.

    Protection is set on each child. On the component it would reach everything put under it.
    `groups` gives each group's pools in order of preference, by their names at Scaleway.
    """

    spec: ClusterSpec
    id: pulumi.Output[str]
    network: Network
    allow_list: kubernetes.Acl | None = None

    def __init__(
        self,
        name: str,
        spec: ClusterSpec,
        opts: ResourceOptions | None = None,
        *,
        groups: Groups | None = None,
        _guard: Guard | None = None,
    ) -> None:
        with current_run().refusing_errors():
            check_groups(groups or {})
            spec, opts = resolve(name, spec, opts)
            if not _guard:
                current_run().warn(_harmful_defaults(spec))
            if not _guard and not runtime.is_mocked():
                _guard = Guard(name, spec, opts)
        self._start(CLUSTER_COMPONENT, name, spec, opts, _guard)
        self.groups = {group: list(pools) for group, pools in (groups or {}).items()}
        self._inputs: dict[str, Any] = {}
        self._is_declaring = True
        last_of_all(self, self._watch)
        self.network = Network(f"{name}-network", spec, ResourceOptions(parent=self))
        self._inputs = self._cluster_inputs(spec)
        own = for_child(opts, parent=self, protect=spec.protect or None, import_=spec.import_id)
        self.cluster = kubernetes.Cluster(name, **as_input(self._inputs), opts=own)
        self.id = self.cluster.id
        self.allow_list = self._allow_list(name, spec) if spec.allowed_ips else None
        self._is_declaring = False
        # The next run's guard reads the provider's id.
        notes = once_applied(
            self.cluster, providerId=self._scaleway_provider and self._scaleway_provider.id
        )
        self.register_outputs({"clusterId": self.id, "kubeconfig": self.kubeconfig, **notes})

    @classmethod
    def get(
        cls, name: str, id: pulumi.Input[str], *, zone: str, opts: ResourceOptions | None = None
    ) -> "Cluster":
        """A cluster that another stack owns, to add pools to. They go to `zone` unless they say."""
        with current_run().refusing_errors():
            given, opts = resolve(name, ClusterReference(id=id, zone=zone), opts)
            spec = ClusterSpec(name=name, zone=given.zone, version="0.0", in_cluster=False)
            known_id = None if given.id == NOT_KNOWN else given.id
            spec = spec.model_copy(update={"import_id": known_id})
            guard = None if runtime.is_mocked() else Guard(name, spec, opts, owns=False)
        self = cls.__new__(cls)
        self._start(f"{CLUSTER_COMPONENT}Reference", name, spec, opts, guard)
        self.groups = {}
        self.id = pulumi.Output.from_input(as_input(given.id))
        self.register_outputs({"clusterId": self.id})
        return self

    @cached_property
    def cluster(self) -> kubernetes.Cluster:
        """After `get`, it is read on first use: that puts its kubeconfig into this stack's state."""
        options = ResourceOptions(parent=self)
        return kubernetes.Cluster.get(self.pulumi_resource_name, self.id, options)

    @cached_property
    def kubeconfig(self) -> pulumi.Output[str]:
        return pulumi.Output.secret(self.cluster.kubeconfigs.apply(_config_file))

    def group(self, name: str) -> dict[str, Any]:
        """What a pod needs in order to run on any pool of the group. Declare those pools first."""
        if name not in self.groups:
            raise pulumi.RunError(
                f"The cluster has no group {name}.{did_you_mean(name, self.groups)}"
            )
        if missing := [pool for pool in self.groups[name] if pool not in self.pool_specs]:
            raise pulumi.RunError(
                f"The group {name} names {', '.join(missing)}. Declare its pools before using it."
            )
        return group_output(name, {pool: self.pool_specs[pool] for pool in self.groups[name]})

    def _start(
        self, type: str, name: str, spec: ClusterSpec, opts: ResourceOptions, guard: Guard | None
    ) -> None:
        super().__init__(type, name, None, opts)
        self.spec, self._guard, self._scaleway_provider = spec, guard, provider_of(opts)
        self.pool_specs: dict[str, PoolSpec] = {}  # of the pools declared so far
        # The pools that keep a node, as they are declared. Scaleway creates no empty pool before
        # one of them.
        self.platform_pools: list[pulumi.Resource] = []

    def _watch(
        self, args: pulumi.ResourceTransformationArgs
    ) -> pulumi.ResourceTransformationResult | None:
        """What the user puts under this component later is not ours."""
        if self._guard and self._is_declaring and args.type_ in PARENTS:
            return self._guard.watch_cluster(self._inputs, args)
        return None

    def _cluster_inputs(self, spec: ClusterSpec) -> dict[str, Any]:
        autoscaler: dict[str, Any] = spec.autoscaler.model_dump() | {"expander": spec.expander}
        sign_in = spec.open_id_connect.model_dump() if spec.open_id_connect else None
        return dict(  # noqa: C408
            name=spec.name,
            region=spec.region,
            type=spec.type,
            version=spec.version,
            cni=spec.cni,
            private_network_id=self.network.id,
            delete_additional_resources=spec.delete_additional_resources,
            upgrade_pools=spec.upgrade_pools,
            auto_upgrade=kubernetes.ClusterAutoUpgradeArgs(
                enable=spec.auto_upgrades,
                maintenance_window_day=spec.maintenance_window.day,
                maintenance_window_start_hour=spec.maintenance_window.hour,
            ),
            autoscaler_config=kubernetes.ClusterAutoscalerConfigArgs(**autoscaler),
            open_id_connect_config=kubernetes.ClusterOpenIdConnectConfigArgs(**sign_in)
            if sign_in
            else None,
            description=spec.description,
            tags=as_input(spec.tags) or None,
            feature_gates=spec.feature_gates or None,
            admission_plugins=spec.admission_plugins or None,
            apiserver_cert_sans=spec.apiserver_cert_sans or None,
            pod_cidr=spec.pod_cidr,
            service_cidr=spec.service_cidr,
            service_dns_ip=str(spec.service_dns_ip) if spec.service_dns_ip else None,
        )

    def _allow_list(self, name: str, spec: ClusterSpec) -> kubernetes.Acl:
        # Protected, because deleting it opens the API server to everyone.
        return kubernetes.Acl(
            name,
            region=spec.region,
            cluster_id=self.id,
            acl_rules=[
                kubernetes.AclAclRuleArgs(
                    ip=rule.ip,
                    scaleway_ranges=rule.scaleway_ranges or None,
                    description=rule.description,
                )
                for rule in spec.allowed_ips or []
            ],
            opts=ResourceOptions(
                parent=self, protect=spec.protect or None, import_=spec.allow_list_import_id
            ),
        )


def group_output(name: str, members: Mapping[str, PoolSpec]) -> dict[str, Any]:
    taints = dict.fromkeys(taint for spec in members.values() for taint in spec.node_taints)
    return {
        "nodeSelector": scheduling.group_selector(name),
        "tolerations": scheduling.tolerations(taints),
        "pools": list(members),
    }


def _harmful_defaults(spec: ClusterSpec) -> list[Finding]:
    return [
        Finding(
            "warn",
            summary,
            detail=detail,
            fixes=f"add {key!r}: {value!r} to `autoscaler` in the spec of cluster {spec.name}",
            rule="autoscaler-defaults",
        )
        for key, (summary, detail, value) in HARMFUL_DEFAULTS.items()
        if key not in spec.autoscaler.model_fields_set and not spec.autoscaler.disable_scale_down
    ]


def _config_file(kubeconfigs: Sequence[kubernetes.outputs.ClusterKubeconfig] | None) -> str:
    if kubeconfigs:
        return kubeconfigs[0].config_file or ""
    # Mocks that only echo inputs give none, and InCluster refuses an empty one.
    return "# There is no cluster under mocks." if runtime.is_mocked() else ""
