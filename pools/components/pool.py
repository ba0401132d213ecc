"""A pool of nodes, and a typed component for each kind."""

from typing import Any, ClassVar, Generic, TypeVar

import pulumi
from pulumi import ResourceOptions
from pulumiverse_scaleway import kubernetes

from capacity import scheduling
from capacity.errors import UserError
from pools.components.cluster import Cluster
from pools.components.inputs import as_input, for_child, last_of_all, once_applied, resolve
from pools.guard.corrections import scheduling_inputs, size_inputs, tags_have_ended
from pools.guard.options import provider_of
from pools.guard.run import current_run
from pools.spec import pool as specs
from pools.state.ownership import POOL_COMPONENT

SpecT = TypeVar("SpecT", bound=specs.PoolSpec)


class Pool(pulumi.ComponentResource, Generic[SpecT]):
    """Refuses an edit that would stop the work on its nodes, unless its spec allows that.

    Declare platform pools first: the others wait for those that the cluster has by then. `name` is
    also the pool's name at Scaleway, unless `pool_name` gives another.
    """

    _kind: ClassVar[str | None] = None
    _is_retained = False

    spec: SpecT
    pool_name: str
    pool: kubernetes.Pool | None = None  # None with `enabled=False`
    id: pulumi.Output[str]
    node_selector: dict[str, str]
    tolerations: list[dict[str, str]]

    def __init__(
        self,
        name: str,
        spec: SpecT,
        cluster: Cluster,
        opts: ResourceOptions | None = None,
        *,
        pool_name: str | None = None,
    ) -> None:
        self.pool_name, self._cluster, guard = pool_name or name, cluster, cluster._guard
        with current_run().refusing_errors():
            self._validate(spec)
            if guard and spec.allow_disruption:
                guard.allowing.add(self.pool_name)
            spec, opts = resolve(name, spec, opts)
            spec = spec.in_groups(
                group for group, pools in cluster.groups.items() if self.pool_name in pools
            )
            self.spec = guard.add_pool(self.pool_name, spec, name, opts) if guard else spec
        if not (provider := provider_of(opts)):
            provider = guard.provider_for(self.pool_name) if guard else cluster._scaleway_provider
            opts = ResourceOptions.merge(opts, ResourceOptions(provider=provider))
        # One token for every kind, so that a change of kind replaces nothing.
        super().__init__(POOL_COMPONENT, name, None, opts)
        self.node_selector = scheduling.node_selector(self.pool_name)
        self.tolerations = as_input(scheduling.tolerations(spec.node_taints))
        if not self.spec.enabled:
            self.id = pulumi.Output.from_input("")
            self.register_outputs({})
            return
        cluster.pool_specs[self.pool_name] = spec
        if guard and spec.in_cluster_keys:
            guard.unserved.add(self.pool_name)
        self._inputs = as_input(self._pool_inputs())
        last_of_all(self, self._watch)
        # A copy, so that the guard sees what a transformation edits in place.
        self.pool = pool = kubernetes.Pool(name, **as_input(self._inputs), opts=self._options(opts))
        if (spec.is_platform or not cluster.platform_pools) and spec.min_nodes:
            cluster.platform_pools.append(pool)
        self.id = pool.id
        in_the_stack = guard.stack.pools.get(self.pool_name) if guard and guard.stack else None
        notes = once_applied(
            pool,
            # They tell a later edit from a pool that `doctor` lowered, so a cap does not count.
            minNodes=(in_the_stack or spec).min_nodes,
            maxNodes=(in_the_stack or spec).max_nodes,
            providerId=provider and provider.id,
            standalone=not in_the_stack,
            enabled=spec.enabled,
            retained=self._is_retained,
        )
        scheduled_by = {"nodeSelector": self.node_selector, "tolerations": self.tolerations}
        self.register_outputs({"poolId": self.id, **scheduled_by, **notes})

    def _validate(self, spec: object) -> None:
        what = f"{type(self).__name__} {self.pool_name}"
        if not isinstance(spec, specs.PoolSpec):
            raise UserError(f"{what} takes a pool's spec, not a {type(spec).__name__}.")
        if self._kind not in (None, spec.kind):
            fitting = next(each for each in Pool.__subclasses__() if each._kind == spec.kind)
            raise UserError(
                f"{what} takes a spec of the kind {self._kind}, and this one is of the kind "
                f"{spec.kind}. Declare it as a {fitting.__name__}, which replaces nothing."
            )
        if spec.in_cluster_keys and not self._cluster.spec.in_cluster:
            raise UserError(
                f"{what} has {' and '.join(spec.in_cluster_keys)}, which only an InCluster of this "
                "stack can set up. Remove that, or declare the pool beside the cluster's InCluster."
            )
        if self.pool_name in self._cluster.pool_specs:
            raise UserError(
                f"The cluster has two pools named {self.pool_name}. Give one another `pool_name`."
            )

    def _watch(
        self, args: pulumi.ResourceTransformationArgs
    ) -> pulumi.ResourceTransformationResult | None:
        """What the user puts under this component later is not ours."""
        if not (guard := self._cluster._guard) or self.pool:
            return None
        self._is_retained = bool(args.opts.retain_on_delete)
        result = guard.watch_pool(self.pool_name, self._inputs, args)
        return pulumi.ResourceTransformationResult(as_input(result.props), result.opts)

    def _pool_inputs(self) -> dict[str, Any]:
        spec, cluster = self.spec, self._cluster
        return {
            "name": self.pool_name,
            "cluster_id": cluster.id,
            "region": cluster.spec.region,
            "zone": spec.zone_in(cluster.spec),
            "node_type": spec.type,
            "autohealing": spec.autohealing,
            "root_volume_type": spec.root_volume_type,
            "root_volume_size_in_gb": spec.root_volume_gb,
            "public_ip_disabled": spec.is_private_in(cluster.spec),
            "tags": spec.tags or None,
            "kubelet_args": spec.kubelet_args or None,
            "upgrade_policy": kubernetes.PoolUpgradePolicyArgs(**spec.upgrade_policy.model_dump()),
            "version": spec.version,
            "placement_group_id": spec.placement_group_id,
            "security_group_id": spec.security_group_id,
            **size_inputs(spec, exists=False),
            **scheduling_inputs(spec, converted=tags_have_ended()),
        }

    def _options(self, opts: ResourceOptions) -> ResourceOptions:
        spec, cluster = self.spec, self._cluster
        waits_for = [] if spec.is_platform and spec.min_nodes else list(cluster.platform_pools)
        network = getattr(cluster, "network", None)  # `Cluster.get` gives none.
        if spec.is_private_in(cluster.spec) and network and network.route:
            waits_for.append(network.route)
        # None inherits the protection of a parent.
        protect = spec.is_protected_in(cluster.spec) or spec.protect
        return for_child(
            opts, parent=self, depends_on=waits_for, protect=protect, import_=spec.import_id
        )


class PlatformPool(Pool[specs.PlatformPoolSpec]):
    """Always on, untainted and protected: the home of DNS and other system pods."""

    _kind = "platform"


class H100Pool(Pool[specs.H100PoolSpec]):
    """H100 GPUs, PCIe or SXM."""

    _kind = "h100"


class L40sPool(Pool[specs.L40sPoolSpec]):
    """L40S GPUs."""

    _kind = "l40s"


class CompileCpuPool(Pool[specs.CompileCpuPoolSpec]):
    """Many cores, with 2 GiB for each."""

    _kind = "compile-cpu"


class HighMemoryPool(Pool[specs.HighMemoryPoolSpec]):
    """8 GiB for each core."""

    _kind = "high-memory"


class GpuPool(Pool[specs.GpuPoolSpec]):
    """Any GPU type."""

    _kind = "gpu"


class CpuPool(Pool[specs.CpuPoolSpec]):
    """Any type without a GPU."""

    _kind = "cpu"
