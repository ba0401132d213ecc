"""Guards the running nodes of one cluster, as its components are declared."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, TypeVar

import pulumi
from pulumi import ResourceOptions, ResourceTransformationArgs, ResourceTransformationResult

from capacity.account import Account
from capacity.errors import Unavailable
from capacity.scaleway.names import bare_id
from policies.evaluation import evaluate
from policies.findings import Finding, Rule
from policies.model.differences import POOL_INPUTS
from policies.model.fields import CLUSTER_FIELDS
from pools.changes import disrupted_pools, disruptive_change, disruptive_to_pools
from pools.changes.change import Change, Options
from pools.guard import corrections, options
from pools.guard.gate import enforce_patiently, gated
from pools.guard.run import STOPPED, current_run, in_thread
from pools.spec import ClusterSpec, PoolSpec, StackSpec
from pools.spec.values import NOT_KNOWN
from pools.state import runtime
from pools.state.ownership import CLUSTER, POOL, Owned, Recorded, State

SpecT = TypeVar("SpecT", bound=PoolSpec)


class Guard:
    """Checks each resource when it is declared, and again just before Pulumi touches it.

    A pool can wake while `up` does other work. `stack` is given where the whole of it is known and
    has been checked already. `owns` is False for a cluster that another stack declares.
    """

    def __init__(
        self,
        name: str,
        spec: ClusterSpec,
        opts: ResourceOptions,
        *,
        stack: StackSpec | None = None,
        account: Account | None = None,
        owns: bool = True,
    ) -> None:
        self.run, self.spec, self.stack, self._owns = current_run(), spec, stack, owns
        self.provider = options.provider_of(opts)
        # Also beside a given account: a recheck needs it, and cannot await settings on its thread.
        own_account = self.run.account(self.provider)
        self.account = account or own_account
        self.guardrails = stack.guardrails if stack else options.configured_guardrails()
        self.capped: Collection[str] = ()  # pools that the run lowers to the nodes that they have
        # By their names at Scaleway. The cluster's own options are under None.
        self.pools: dict[str, PoolSpec] = {}
        self.recorded: dict[str, Recorded] = {}
        self.options: dict[str | None, Options] = {}
        # Pools with `allow_disruption`, known while their Outputs may still wait for the cluster.
        self.allowing: set[str] = set()
        self.unserved: set[str] = set()  # pools that need an InCluster, and have had none yet
        self._doubtful: set[str | None] = set()  # new, and perhaps in place of one that is busy

        # The API answers while the engine reads the state.
        self.account.prefetch(partial(self.account.clusters, spec.region))
        self.address = options.address_of(name, opts) if owns else None
        self.run.add(self)
        self._cluster = self._claim(None, name, opts) if owns else None

    @property
    def cluster_id(self) -> str:
        return self._cluster.id if self._cluster else bare_id(self.spec.import_id or "")

    @property
    def place(self) -> tuple[str, str] | None:
        return (self.spec.region, self.spec.name) if self._owns else None

    @property
    def organization(self) -> str | None:
        """Whose quotas its pools use."""
        return self.run.organization(self.provider)

    def open_account(self, fresh: bool) -> Account:
        return self.run.account(self.provider, fresh=True) if fresh else self.account

    def owned(self, pools: Mapping[str, Recorded]) -> Owned | None:
        address = self._cluster.component if self._cluster else self.address
        return self.run.state.owned(address, pools) if self.run.state else None

    def pools_in_the_state(self) -> list[Recorded]:
        return [pool for pool in self.run.pools if pool.cluster_id == self.cluster_id]

    def add_pool(self, name: str, spec: SpecT, component: str, opts: ResourceOptions) -> SpecT:
        """Returns the spec as it is to be applied."""
        if recorded := self._claim(name, component, opts):
            self.recorded[name] = recorded
        is_dropped = not spec.enabled and not self.stack
        # The releases made a bare pool whatever its `enabled`, and an upgrade deletes nothing.
        if is_dropped and recorded and not (recorded.notes.get("enabled") or spec.allow_disruption):
            warning = Finding(
                "warn",
                f"Pool {name} stays, although its spec has enabled=False.",
                name,
                detail="An earlier release made it, which ignored that.",
                fixes=["remove the pool from the program", "remove enabled=False"],
                rule=disruptive_change.name,
            )
            self.run.warn([warning])
            spec, is_dropped = spec.model_copy(update={"enabled": True}), False
        self.pools[name] = spec
        if is_dropped:
            self.run.enforce(self._findings(self._change_of_pool(name, self.account)))
        return spec

    def provider_for(self, name: str) -> pulumi.ProviderResource | None:
        """For a pool that names none. One that the default provider made stays with it."""
        recorded = self.recorded.get(name)
        if not self.provider or not recorded or self._provider_id(recorded):
            return self.provider
        warning = Finding(
            "warn",
            f"Pool {name} stays with the default provider, and its cluster has another.",
            name,
            detail="It was made that way, and Pulumi can replace a pool whose provider changes.",
            fixes='leave it, or follow "Providers" in docs/library.md to move it in the state',
            rule=disruptive_change.name,
        )
        self.run.warn([warning])
        return None

    def watch_cluster(
        self, declared: Mapping[str, Any], args: ResourceTransformationArgs
    ) -> ResourceTransformationResult:
        """The last transformation of the cluster, its allow-list and each part of its network."""
        props: Any = args.props
        owned = self.owned({}) or Owned({})
        if owned.only(args.type_):
            # Left on a resource that the stack owns, an import id would forbid its replacement.
            args.opts.import_ = None
        # With these, a run could delete the cluster before anything could be asked.
        args.opts.replace_on_changes = args.opts.delete_before_replace = None
        if args.type_ == CLUSTER:
            self.options[None] = options.of_resource(CLUSTER_FIELDS, declared, args)
        if self._cluster and options.changes_project(args, owned.recorded(args.type_)):
            self._refuse_replacement("A transformation moves it to another Project.")
        if args.type_ != CLUSTER:
            return gated(args)
        if not self.run.hook and (cause := self._change_of_provider(self._cluster, args)):
            self._refuse_replacement(cause)
        if not self.stack or self.options[None] != Options():
            self._check_cluster()
        corrected = corrections.cluster_inputs(self.change(self.account))
        props.update(options.unaltered(corrected, declared, props))
        return gated(args, partial(self._before_cluster, props["private_network_id"], args))

    def watch_pool(
        self, name: str, declared: Mapping[str, Any], args: ResourceTransformationArgs
    ) -> ResourceTransformationResult:
        """The last transformation of a pool."""
        props: Any = args.props
        hook = self.run.hook if self.spec.protect else None
        self.options[name] = replace(
            options.of_resource(POOL_INPUTS, declared, args),
            cause="" if hook else self._change_of_provider(self.recorded.get(name), args),
        )
        change = self._change_of_pool(name, self.account)
        if not self.stack or self.options[name] != Options() or name not in self.stack.pools:
            self.run.enforce(self._findings(change))
        corrections.correct_pool(change, name, declared, args)
        if name in self.recorded:
            args.opts.import_ = None
        # Two pools cannot share a name, so `--replace` fails unless the old one goes first.
        is_safe = (hook or args.opts.delete_before_replace) and change.running(name) == 0
        args.opts.delete_before_replace = is_safe or self.pools[name].allow_disruption or None
        if hook:
            # The state keeps the hook, and then a `destroy` has to run the program.
            hooks = pulumi.ResourceHookBinding(before_delete=[hook])
            args.opts = ResourceOptions.merge(args.opts, ResourceOptions(hooks=hooks))
        elif self.spec.protect and not runtime.is_mocked():
            self.run.tell_of_hooks()
        return gated(args, partial(self._before_pool, name, props["cluster_id"], args))

    def closeness(self, pool: Recorded) -> tuple[bool, bool, bool]:
        """The closest guard judges a pool's deletion."""
        is_in_the_account = self._live_spec(pool.outputs["clusterId"], self.account).version != ""
        return pool in self.recorded.values(), pool.cluster_id == self.cluster_id, is_in_the_account

    def loss(self, pool: Recorded, account: Account, why: Options) -> list[Finding]:
        name = self._name_of(pool) or pool.name
        specs = {name: self.pools[name]} if self._name_of(pool) in self.pools else {}
        change = self._make_change(
            account,
            self._live_spec(pool.outputs["clusterId"], account),
            {name: spec.model_copy(update={"enabled": False}) for name, spec in specs.items()},
            (self.run.state or State()).owned(None, {name: pool}),
        )
        return self._findings(replace(change, options={name: why}))

    def _check_cluster(self) -> None:
        findings = self._findings(self.change(self.account), whole=True)
        self.run.enforce(each for each in findings if not each.pool)

    def _refuse_replacement(self, cause: str) -> None:
        """Only a waiver lets it through, and that covers the pools."""
        self.options[None] = replace(self.options.get(None, Options()), cause=cause)
        self._check_cluster()

    async def _before_cluster(
        self, network: pulumi.Input[str], args: ResourceTransformationArgs
    ) -> None:
        was_on = self._cluster and self._cluster.outputs.get("privateNetworkId")
        if was_on and bare_id(was_on) != await _id_of(network):
            self._refuse_replacement("Pulumi gives it a new Private Network.")
        if None in self._doubtful:
            await enforce_patiently(lambda: self.run.losses(self.run.orphans()))
        if not self.stack:
            await enforce_patiently(
                lambda: self._unallowed(self._findings(self.change(self.account), whole=True))
            )
        await self._recheck(self.change, whole=True)
        cluster: Any = args.resource
        runtime.in_the_background(self._after_cluster(cluster.id))

    async def _after_cluster(self, id: pulumi.Input[str]) -> None:
        """A replacement that nothing foretold shows in the id, before the old cluster is deleted."""
        is_replaced = self._cluster and self._cluster.id != await _id_of(id)
        if is_replaced and not self.options[None].cause:
            self._refuse_replacement("Pulumi makes it anew, as for `--replace` or a wrong alias.")

    async def _before_pool(
        self, name: str, cluster_id: pulumi.Input[str], args: ResourceTransformationArgs
    ) -> None:
        pool: Any = args.resource
        pool.id.apply(lambda id: self.run.kept.add(bare_id(id)))
        await self._after_cluster(cluster_id)
        if name in self._doubtful:
            await enforce_patiently(lambda: self.run.losses(self.undeclared()))
        recorded = self.recorded.get(name)
        if recorded and self.run.claimed[recorded] == recorded.component:
            self.run.kept.add(recorded.id)  # If it is replaced, that has been checked.
        # In its own cluster it is covered by the check above.
        has_moved = recorded and (not self._cluster or recorded.cluster_id != self._cluster.id)
        if recorded and has_moved and recorded.cluster_id != await _id_of(cluster_id):
            cause = "It would be deleted and made anew, because it goes to another cluster."
            losses = partial(self.run.losses, [recorded], cause, fresh=runtime.is_applied())
            self.run.enforce(await in_thread(losses))
        await self._recheck(partial(self._change_of_pool, name), whole=False)

    def _unallowed(self, findings: list[Finding]) -> list[Finding]:
        return [each for each in findings if each.pool not in self.allowing - self.pools.keys()]

    async def _recheck(self, change_of: Callable[[Account], Change], *, whole: bool) -> None:
        if not runtime.is_applied():
            return
        change = change_of(self.account)
        if at_risk := disrupted_pools(change) | (change.stack.pools.keys() & self.capped):
            now = change_of(self.open_account(fresh=True))
            findings = await in_thread(partial(self._findings, now, whole=whole))
            blocks = [each for each in findings if each.level == "block" and each.pool in at_risk]
            self.run.enforce(self._unallowed(blocks), STOPPED)

    def _claim(self, pool: str | None, component: str, opts: ResourceOptions) -> Recorded | None:
        """A parent's aliases are inherited and cannot be seen, so under one the live name decides."""
        state, former = self.run.state or State(), options.former_names(opts)

        def may_have_been(each: Recorded) -> bool:
            may_be_aliased = bool(opts.aliases or (opts.parent and each.component.parents))
            is_namesake = may_be_aliased and each.name == (pool or self.spec.name)
            is_here = not pool or each.cluster_id == self.cluster_id
            return each.component.name in former or (is_namesake and is_here)

        if not (candidates := state.all(POOL if pool else CLUSTER)):
            return None
        found = self.run.claim(candidates, options.address_of(component, opts), may_have_been)
        if not found and (opts.aliases or opts.parent or not pool):
            self._doubtful.add(pool)
        return found

    def undeclared(self) -> list[Recorded]:
        return [pool for pool in self.pools_in_the_state() if pool not in self.run.claimed]

    def _name_of(self, pool: Recorded) -> str | None:
        return next((name for name, each in self.recorded.items() if each is pool), None)

    def _provider_id(self, made: Recorded) -> str | None:
        """Empty for the default provider, and None where that cannot be found out."""
        if not (self.run.state or State()).has_explicit_providers:
            return ""
        return made.notes.get("providerId") or self.run.provider_ids.get(made.urn)

    def _change_of_provider(
        self, recorded: Recorded | None, args: ResourceTransformationArgs
    ) -> str:
        provider = options.provider_of(args.opts)
        was = self._provider_id(recorded) if recorded else None
        if was is None or was == (runtime.wait_for(provider.id) if provider else ""):
            return ""
        return "Its provider changes, and Pulumi can delete and remake a resource for that."

    def change(self, account: Account) -> Change:
        """Of the cluster, and the pools that have been declared so far."""
        return self._make_change(account, self.spec, self.pools, self.owned(self.recorded))

    def _change_of_pool(self, name: str, account: Account) -> Change:
        spec = self.spec if self._owns else self._live_spec(self.spec.import_id or "", account)
        recorded = {name: self.recorded[name]} if name in self.recorded else {}
        return self._make_change(account, spec, {name: self.pools[name]}, self.owned(recorded))

    def _make_change(
        self,
        account: Account,
        spec: ClusterSpec,
        pools: Mapping[str, PoolSpec],
        owned: Owned | None,
    ) -> Change:
        stack = StackSpec.model_construct(cluster=spec, pools={**pools}, guardrails=self.guardrails)
        change = Change.of(stack, account, today(), owned, {**self.options})
        return replace(change, in_python=not self.stack)

    def _live_spec(self, id: str, account: Account) -> ClusterSpec:
        """Of a cluster that this run leaves as it is. Its version is empty if it cannot be read."""
        region = id.rpartition("/")[0] or self.spec.region
        try:
            live = account.find_cluster(region, id=id)
        except Unavailable:
            live = None
        values = {
            "name": live.name if live else NOT_KNOWN,
            "version": live.declared_version if live else "",
            "import_id": f"{region}/{bare_id(id)}" if id else None,
            "upgrade_pools": False,
        }
        return self.spec.model_copy(update=values)

    def _findings(self, change: Change, *, whole: bool = False) -> list[Finding]:
        rule: Rule[Change] = disruptive_change if whole else disruptive_to_pools
        return evaluate([rule], change, self.guardrails, today())


async def _id_of(value: pulumi.Input[str]) -> str:
    """Empty if a preview cannot know it."""
    return bare_id(await pulumi.Output.from_input(value).future() or "")


def today() -> date:
    return datetime.now(UTC).date()
