"""Guards the running nodes of one cluster, as its components are declared."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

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
from pools.guard.run import CLUSTER_GOES, STOPPED, current_run, in_thread
from pools.spec import ClusterSpec, PoolSpec, StackSpec
from pools.spec.values import NOT_KNOWN
from pools.state import runtime
from pools.state.ownership import CLUSTER, POOL, Owned, Recorded, State

# How long a refusal waits for a pool that the program has yet to declare, and that could lift it.
PATIENCE_SECONDS = 10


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
        self.unserved: set[str] = set()  # pools that need an InCluster, and have had none yet
        self._doubtful: set[str | None] = set()  # new, and perhaps in place of one that is busy

        # The API answers while the engine reads the state.
        self.account.prefetch(partial(self.account.clusters, spec.region))
        self.run.add(self)
        self._address = options.address_of(name, opts) if owns else None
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
        address = self._cluster.component if self._cluster else self._address
        return self.run.state.owned(address, pools) if self.run.state else None

    def pools_in_the_state(self) -> list[Recorded]:
        return [pool for pool in self.run.pools if pool.cluster_id == self.cluster_id]

    def add_pool(self, name: str, spec: PoolSpec, component: str, opts: ResourceOptions) -> None:
        self.pools[name] = spec
        if recorded := self._claim(name, component, opts):
            self.recorded[name] = recorded
        if not spec.enabled and not self.stack:
            self.run.enforce(self._findings(self._change_of_pool(name, self.account)))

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
        if (owned := self.owned({})) and owned.only(args.type_):
            # Left on a resource that the stack owns, an import id would forbid its replacement.
            args.opts.import_ = None
        if args.type_ != CLUSTER:
            return self._gated(args)
        self.options[None] = options.of_resource(CLUSTER_FIELDS, declared, args)
        change = self.change(self.account)
        if not self.stack or self.options[None] != Options():
            self.run.enforce(each for each in self._findings(change, whole=True) if not each.pool)
        props.update(options.unaltered(corrections.cluster_inputs(change), declared, props))
        return self._gated(args, self._before_cluster)

    def watch_pool(
        self, name: str, declared: Mapping[str, Any], args: ResourceTransformationArgs
    ) -> ResourceTransformationResult:
        """The last transformation of a pool."""
        props: Any = args.props
        hook = self.run.hook if self.spec.protect else None
        self.options[name] = replace(
            options.of_resource(POOL_INPUTS, declared, args),
            cause="" if hook else self._change_of_provider(name, args),
        )
        change = self._change_of_pool(name, self.account)
        if not self.stack or self.options[name] != Options() or name not in self.stack.pools:
            self.run.enforce(self._findings(change))
        corrections.correct_pool(change, name, declared, args)
        if name in self.recorded:
            args.opts.import_ = None
        # Two pools cannot share a name, so `--replace` fails unless the old one goes first.
        if self.pools[name].allow_disruption or (hook and change.running(name) == 0):
            args.opts.delete_before_replace = True
        if hook:
            # The state keeps the hook, and then a `destroy` has to run the program.
            hooks = pulumi.ResourceHookBinding(before_delete=[hook])
            args.opts = ResourceOptions.merge(args.opts, ResourceOptions(hooks=hooks))
        elif self.spec.protect and not runtime.is_mocked():
            self.run.tell_of_hooks()
        return self._gated(args, partial(self._before_pool, name, props["cluster_id"], args))

    def closeness(self, pool: Recorded) -> tuple[bool, bool, bool]:
        """The closest guard judges a pool's deletion."""
        is_in_the_account = self._live_spec(pool.outputs["clusterId"], self.account).version != ""
        return pool in self.recorded.values(), pool.cluster_id == self.cluster_id, is_in_the_account

    def loss(self, pool: Recorded, account: Account, cause: str) -> list[Finding]:
        name = self._name_of(pool) or pool.name
        specs = {name: self.pools[name]} if self._name_of(pool) in self.pools else {}
        change = self._make_change(
            account,
            self._live_spec(pool.outputs["clusterId"], account),
            {name: spec.model_copy(update={"enabled": False}) for name, spec in specs.items()},
            (self.run.state or State()).owned(None, {name: pool}),
        )
        return self._findings(replace(change, options={name: Options(cause=cause)}))

    async def _before_cluster(self) -> None:
        if None in self._doubtful:
            await self._wait_until_allowed(
                lambda: self.run.losses(self.run.orphans(), CLUSTER_GOES)
            )
        if not self.stack:
            await self._wait_until_allowed(
                lambda: self._findings(self.change(self.account), whole=True)
            )
        await self._recheck(self.change, whole=True)

    async def _before_pool(
        self, name: str, cluster_id: pulumi.Input[str], args: ResourceTransformationArgs
    ) -> None:
        pool: Any = args.resource
        pool.id.apply(lambda id: self.run.kept.add(bare_id(id)))
        if name in self._doubtful:
            await self._wait_until_allowed(lambda: self.run.losses(self.undeclared()))
        recorded = self.recorded.get(name)
        if recorded and self.run.claimed[recorded] == recorded.component:
            self.run.kept.add(recorded.id)  # If it is replaced, that has been checked.
        goes_to = await pulumi.Output.from_input(cluster_id).future()
        if recorded and recorded.cluster_id != bare_id(goes_to or "") and not self._is_waived():
            cause = "It would be deleted and made anew, because its cluster's id changes."
            losses = partial(self.run.losses, [recorded], cause, fresh=runtime.is_applied())
            self.run.enforce(await in_thread(losses))
        await self._recheck(partial(self._change_of_pool, name), whole=False)

    async def _recheck(self, change_of: Callable[[Account], Change], *, whole: bool) -> None:
        if not runtime.is_applied():
            return
        change = change_of(self.account)
        if at_risk := disrupted_pools(change) | (change.stack.pools.keys() & self.capped):
            now = change_of(self.open_account(fresh=True))
            findings = await in_thread(partial(self._findings, now, whole=whole))
            blocks = [each for each in findings if each.level == "block" and each.pool in at_risk]
            self.run.enforce(blocks, STOPPED)

    async def _wait_until_allowed(self, examine: Callable[[], list[Finding]]) -> None:
        """A pool may yet be declared, after an invoke or in an `apply`, and lift a block."""
        for _ in range(PATIENCE_SECONDS * 5):
            findings, awaited = examine(), [*self.run.unclaimed(POOL), *self.run.orphans()]
            blocked = {each.pool for each in findings if each.level == "block"}
            if self.run.refusal or not blocked or blocked - {pool.name for pool in awaited}:
                break
            await asyncio.sleep(0.2)
        self.run.enforce(findings)

    def _gated(
        self, args: ResourceTransformationArgs, check: Callable[[], Awaitable[None]] | None = None
    ) -> ResourceTransformationResult:
        """The engine touches a resource once it has its dependencies, so they wait for the check."""
        depends_on, props = args.opts.depends_on or [], args.props
        inputs = [value for value in dict(props).values() if isinstance(value, pulumi.Output)]

        async def gate() -> Any:
            resources: Any = await pulumi.Output.from_input([depends_on]).future() or [[]]
            first = [*_listed(args.opts.parent), *_listed(resources[0])]
            await pulumi.Output.all(*inputs, *(each.urn for each in first)).future()
            if check and not self.run.refusal:
                await check()
            if self.run.refusal:
                raise self.run.refusal
            return depends_on

        if not runtime.is_mocked():
            args.opts.depends_on = pulumi.Output.from_input(gate())
        return ResourceTransformationResult(props, args.opts)

    def _is_waived(self) -> bool:
        """A waiver that lets the cluster be replaced covers its pools."""
        findings = self._findings(self.change(self.account), whole=True) if self._owns else []
        return any(each.level == "waived" and not each.pool for each in findings)

    def _claim(self, pool: str | None, component: str, opts: ResourceOptions) -> Recorded | None:
        """A parent's aliases are inherited and cannot be seen, so there the live name decides."""
        state, former = self.run.state or State(), options.former_names(opts)
        may_have_moved = bool(opts.aliases or opts.parent)

        def may_have_been(each: Recorded) -> bool:
            is_namesake = each.name == (pool or self.spec.name) and may_have_moved
            is_here = not pool or each.cluster_id == self.cluster_id
            return each.component.name in former or (is_namesake and is_here)

        if not (candidates := state.all(POOL if pool else CLUSTER)):
            return None
        found = self.run.claim(candidates, options.address_of(component, opts), may_have_been)
        if not found and (may_have_moved or not pool):
            self._doubtful.add(pool)
        return found

    def undeclared(self) -> list[Recorded]:
        return [pool for pool in self.pools_in_the_state() if pool not in self.run.claimed]

    def _name_of(self, pool: Recorded) -> str | None:
        return next((name for name, each in self.recorded.items() if each is pool), None)

    def _provider_id(self, pool: Recorded) -> str | None:
        """Empty for the default provider, and None where that cannot be found out."""
        if not (self.run.state or State()).has_explicit_providers:
            return ""
        return pool.notes.get("providerId") or self.run.provider_ids.get(pool.urn)

    def _change_of_provider(self, name: str, args: ResourceTransformationArgs) -> str:
        provider = options.provider_of(args.opts)
        was = self._provider_id(self.recorded[name]) if name in self.recorded else None
        if was is None or was == (runtime.wait_for(provider.id) if provider else ""):
            return ""
        return "Its provider changes, and Pulumi can delete and remake a pool for that."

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


def _listed(resources: Any) -> Iterable[pulumi.Resource]:
    return filter(None, resources if isinstance(resources, list | tuple) else [resources])


def today() -> date:
    return datetime.now(UTC).date()
