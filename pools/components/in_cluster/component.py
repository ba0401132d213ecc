"""Declares the Kubernetes resources, through a provider that holds the cluster's own kubeconfig."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pulumi
import pulumi_kubernetes
from pulumi import ResourceOptions

from capacity.account import Account
from capacity.errors import Unavailable
from capacity.groups import check_groups, rank_pools, ranking_price
from capacity.nodes import Reserve
from capacity.pools import NodePool
from capacity.scaleway.names import version_numbers
from capacity.scaleway.records import InstanceType, Taint
from capacity.scheduling import GPU
from capacity.slices import USE_CONFIG_MAP
from capacity.text import printable
from policies.settings.guardrails import Workload
from pools.components.cluster import Cluster
from pools.components.in_cluster import admission, config_maps, dra, survey, warm
from pools.components.in_cluster.manifests import Manifest, address
from pools.components.in_cluster.pool_table import PoolTable
from pools.components.pool import Pool
from pools.guard.run import current_run
from pools.state.ownership import Owned

FIRST_WITH_DRA = (1, 34)

# Each pool of the cluster, with its type if the catalog has it.
Types = Mapping[NodePool, InstanceType | None]


class InCluster(pulumi.ComponentResource):
    """What the specs of the cluster and its pools ask for inside it.

    That is the DRA driver and its claims, time slices, warm windows, the expander's priorities and
    the admission policies.

    Declare it after the pools, and let no Scaleway resource depend on it: the allow-list has to be
    open to a fix while the API server is out of reach. Pass `account` and `owned` if you have them, and
    they are not fetched again. `reserve` is what a node is assumed to keep from pods.
    """

    claim_templates: dict[str, str]  # by the name of each DRA pool

    def __init__(
        self,
        name: str,
        cluster: Cluster,
        pools: Iterable[Pool[Any]],
        workloads: Iterable[Workload] = (),
        opts: ResourceOptions | None = None,
        *,
        account: Account | None = None,
        owned: Owned | None = None,
        reserve: Reserve | None = None,
    ) -> None:
        run, guard = current_run(), cluster._guard
        if not hasattr(cluster, "network"):
            run.refuse(
                f"InCluster {name} is for a cluster of this stack, not one from `Cluster.get`. "
                "Remove it: the owner's next `up` takes these pools into account."
            )
        super().__init__("kapsule-pools:index:InCluster", name, None, opts)
        self._prefix, self._cluster = name, cluster
        self._pools = {pool.pool_name: pool for pool in pools if pool.spec.enabled}
        self._waits_for = [*cluster.platform_pools, *filter(None, [cluster.allow_list])]
        self._provider = self._connect()
        self._account = account or run.account(cluster._scaleway_provider)
        if guard:
            guard.unserved -= self._pools.keys()
            owned = owned or guard.owned({pool.name: pool for pool in guard.pools_in_the_state()})
        self._owned, self._reserve = owned or Owned({}), reserve or Reserve()
        with run.refusing_errors():
            self._declare(workloads)
        self.register_outputs({"claimTemplates": self.claim_templates})

    def _declare(self, workloads: Iterable[Workload]) -> None:
        spec, groups = self._cluster.spec, self._cluster.groups
        check_groups(groups, self._pools)
        dra_pools = [name for name, pool in self._pools.items() if pool.spec.uses_dra]
        self.claim_templates = {pool: dra.template_name(pool) for pool in dra_pools}
        claims = dra.claims(dra_pools, spec.claim_namespaces, workloads, groups)
        if dra_pools:
            self._driver()
            self._claims(claims)

        outside = self._pools_outside()
        declared = [pool.spec.as_pool(name, spec) for name, pool in self._pools.items()]
        self._time_slices()
        self._warm([pool for pool in declared if pool.warm and pool.autoscaling])
        types = {
            pool: survey.listed_type(pool, self._account) for pool in [*declared, *(outside or ())]
        }
        prices = {
            pool.id or pool.name: ranking_price(pool.type, type) for pool, type in types.items()
        }
        ranks = rank_pools(prices, groups)
        if spec.expander == "priority":
            self._priorities(types, ranks)
        if spec.admission != "off" and types:
            self._admission(types, ranks, claims, "warn" if outside is None else spec.admission)

    def _connect(self) -> pulumi.ProviderResource:
        return pulumi_kubernetes.Provider(
            self._prefix,
            kubeconfig=self._cluster.kubeconfig.apply(_not_empty),
            # Without it, a new address or certificate counts as a new cluster, and everything is
            # replaced.
            cluster_identifier=self._cluster.id,
            # The default is to delete the ConfigMap and create it again, and to do that before a
            # pool's replacement.
            enable_config_map_mutable=True,
            # Takes back what an earlier state left behind. Another owner's differing values are a
            # conflict.
            upsert_existing_objects=True,
            # It tries the API server once, when it is set up.
            opts=ResourceOptions(parent=self, depends_on=self._waits_for),
        )

    def _driver(self) -> None:
        name, driver = f"{self._prefix}-dra-driver", self._cluster.spec.dra_driver
        if dra.keeps_old_root(driver, name, self._owned.driver_roots):
            self._warn(dra.KEPT_DRIVER_ROOT)
            driver = driver.model_copy(update={"driver_root": dra.OPERATORS_DRIVER_ROOT})
        pulumi_kubernetes.helm.v3.Release(name, **dra.driver_release(driver), opts=self._options())

    def _claims(self, claims: Sequence[Manifest]) -> None:
        # Deleting a namespace would delete everybody's work in it.
        namespaces = {
            address(each): self._apply(each, retain_on_delete=True)
            for each in dra.namespaces(claims)
        }
        for claim in claims:
            home = namespaces.get(claim["metadata"]["namespace"])
            # The provider does not know that their specs are immutable.
            self._apply(
                claim,
                depends_on=[home] if home else [],
                replace_on_changes=["spec"],
                delete_before_replace=True,
            )

    def _time_slices(self) -> None:
        shared = filter(None, (pool.spec.sharing for pool in self._pools.values()))
        if counts := {each.time_slices for each in shared if each.time_slices}:
            # Once the operator names it, no GPU node's device plugin starts without it.
            self._apply(config_maps.time_slices(counts), retain_on_delete=True)
            pulumi.log.info(f"Time slices need this, once for the cluster: {USE_CONFIG_MAP}", self)

    def _warm(self, pools: Sequence[NodePool]) -> None:
        if not pools:
            return
        cutoff = self._cluster.spec.autoscaler.expendable_pods_priority_cutoff
        priority = self._apply(
            warm.priority_class(cutoff), replace_on_changes=["value"], delete_before_replace=True
        )
        for pool in pools:
            component = self._pools[pool.name]
            # A node that waits for its startup taints to go must not make a placeholder wake another.
            taints = [*pool.node_taints, *map(Taint.model_validate, component.spec.startup_taints)]
            for cron_job in warm.cron_jobs(pool.name, pool.warm, taints):
                self._apply(cron_job, depends_on=[priority, component])

    def _pools_outside(self) -> list[NodePool] | None:
        """None if that cannot be found out."""
        cluster, owned = self._cluster, self._owned
        cluster_id = owned.cluster or cluster.spec.import_id
        imported = filter(None, (pool.spec.import_id for pool in self._pools.values()))
        try:
            return survey.pools_outside(cluster_id, [*owned.ids, *imported], self._account)
        except Unavailable as error:
            self._warn(
                "Could not list the cluster's pools. Until the next `up`, any outside this stack "
                f"are woken last, and the admission policy denies nothing. {error}"
            )
            return None

    def _priorities(self, types: Types, ranks: Mapping[str, int]) -> None:
        """`ranks` knows our pools by name, and the others by id."""
        guessed = [pool.name for pool, type in types.items() if not (type and type.hourly_price)]
        if guessed:
            self._warn(
                f"No price for {', '.join(guessed)}. "
                "The autoscaler's priorities use a guess from the type."
            )
        ids = pulumi.Output.all(
            *(self._pools[key].id if key in self._pools else key for key in ranks)
        )
        priorities = ids.apply(
            lambda ids: config_maps.priorities(zip(ids, ranks.values(), strict=True))
        )
        self._apply(config_maps.expander(priorities))

    def _admission(
        self,
        types: Types,
        ranks: Mapping[str, int],
        claims: Sequence[Manifest],
        action: Literal["warn", "deny"],
    ) -> None:
        spec = self._cluster.spec
        nodes = {pool: survey.node_of(pool, type, self._reserve) for pool, type in types.items()}
        # A message suggests the first pool that would do, so GPU pools come last.
        pools = sorted(
            nodes,
            key=lambda pool: (GPU in nodes[pool].capacity, ranks[pool.id or pool.name], pool.name),
        )
        obstacles = {pool.name: survey.obstacle(pool, self._account) for pool in pools}
        table = PoolTable([nodes[pool] for pool in pools], obstacles)
        if table.left_out:
            self._warn(
                "The pools' labels and taints are too many for the admission policy, so it does "
                "not check "
                f"{', '.join(table.left_out[:3])}{' and others' * (len(table.left_out) > 3)}. "
                "`poolctl check -f` checks them all."
            )
        serves_dra = version_numbers(spec.version) >= FIRST_WITH_DRA
        policies = admission.policies(
            table, claims, action, serves_dra=serves_dra, plugins=spec.admission_plugins
        )
        for policy, binding in policies:
            if current_run().secrets:  # It holds the pools' labels.
                policy = policy | {"spec": pulumi.Output.secret(policy["spec"])}
            self._apply(binding, depends_on=[self._apply(policy)])

    def _apply(self, manifest: Manifest, **options: Any) -> pulumi.Resource:
        """By its token, because the SDK's typed classes are slow to import."""
        version = manifest["apiVersion"]
        token = f"kubernetes:{version if '/' in version else f'core/{version}'}:{manifest['kind']}"
        return pulumi.CustomResource(
            token, f"{self._prefix}-{address(manifest)}", manifest, self._options(**options)
        )

    def _options(
        self, depends_on: Sequence[pulumi.Resource] = (), **options: Any
    ) -> ResourceOptions:
        return ResourceOptions(
            parent=self,
            provider=self._provider,
            depends_on=[*self._waits_for, *depends_on],
            # So `destroy` waits neither for the API server nor for claims in use.
            deleted_with=self._cluster,
            **options,
        )

    def _warn(self, message: str) -> None:
        pulumi.log.warn(printable(message), self)


def _not_empty(kubeconfig: str) -> str:
    if not kubeconfig:
        # The provider would fall back on ~/.kube/config, which is some other cluster's.
        raise pulumi.RunError(
            "Scaleway gave no kubeconfig for the cluster. Give the API key KubernetesFullAccess "
            "and run `pulumi refresh`, or set cluster.inCluster: false."
        )
    return kubeconfig
