"""What the components of one program share: the state, the accounts, and the watch on deletions."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn
from weakref import WeakKeyDictionary

import pulumi
from pydantic.alias_generators import to_snake

from capacity.account import Account
from capacity.errors import Unavailable, UserError
from capacity.live import PROVIDER_KEYS, LiveAccount
from capacity.scaleway.background import start
from capacity.scaleway.credentials import find_client
from capacity.scaleway.names import bare_id
from capacity.text import printable
from policies import report
from policies.findings import Finding
from policies.settings import stack_config
from pools.changes.change import Options
from pools.state import engine, runtime
from pools.state.ownership import CLUSTER, POOL, Address, Recorded, State

if TYPE_CHECKING:
    from pools.guard.cluster import Guard

# States record this name, so it must never change.
HOOK = "kapsule-pools-last-look"
NO_HOOKS = (
    "This Pulumi CLI has no resource hooks, so nothing keeps `destroy --target`, `destroy "
    "--exclude-protected` or `destroy --skip-preview` from deleting a busy pool. "
    "Pulumi 3.182 and later have them."
)
REFUSED = "Refused, before touching what is named here."
STOPPED = "Stopped on a recheck, before touching these pools. Earlier steps stay applied."

_runs: WeakKeyDictionary[object, "Run"] = WeakKeyDictionary()


def current_run() -> "Run":
    """A process can run many programs. Under mocks they share a root, but no task or monitor."""
    key: object = pulumi.runtime.get_root_resource()
    if runtime.is_mocked():
        key = pulumi.runtime.settings.get_monitor()
        with suppress(RuntimeError):
            key = asyncio.current_task() or key
    return _runs.setdefault(key, Run()) if key else Run()


class Run:
    def __init__(self) -> None:
        self.guards: list[Guard] = []
        self.folder = Path()  # where the paths of `guardrails.manifests` start
        self.secrets: set[str] = set()  # values of the specs that no message may show
        self.refusal: pulumi.RunError | None = None
        self.claimed: dict[Recorded, Address] = {}  # what the program has declared again, and where
        self.kept: set[str] = set()  # ids of pools that are kept, or replaced where they stand
        self._is_watching = False
        self._told: set[object] = set()
        self._configs: dict[object, Mapping[str, str] | None] = {}
        self._accounts: dict[object, Account] = {}

    @cached_property
    def state(self) -> State | None:
        return engine.read_state()

    @cached_property
    def pools(self) -> list[Recorded]:
        return self.state.all(POOL) if self.state else []

    @cached_property
    def provider_ids(self) -> dict[str, str]:
        return engine.read_providers()

    def account(self, provider: pulumi.ProviderResource | None, *, fresh: bool = False) -> Account:
        """The one that a provider deploys to. None is the default provider."""
        if provider not in self._configs:
            self._configs[provider] = _config_of(provider)
        config = self._configs[provider]
        if provider in self._accounts and not fresh:
            return self._accounts[provider]
        account = _UnknownAccount() if config is None else LiveAccount(config)
        self._accounts.setdefault(provider, account)
        return account

    def organization(self, provider: pulumi.ProviderResource | None) -> str | None:
        with suppress(Unavailable):
            return find_client(self._configs[provider] or {}).default_organization_id
        return None

    @cached_property
    def hook(self) -> pulumi.ResourceHook | None:
        if runtime.is_mocked() or not runtime.has_hooks():
            return None
        options = pulumi.ResourceHookOptions(on_dry_run=True)
        return pulumi.ResourceHook(HOOK, self._before_delete, options)

    def add(self, guard: "Guard") -> None:
        # Only mocks let a cluster be declared twice, and then the last one counts.
        earlier = [
            each for each in self.guards if not each.address or each.address != guard.address
        ]
        self.guards = [*earlier, guard]
        self._watch_deletions()
        # The state may name the hook on a pool that is being removed, so it is always registered.
        _ = self.hook

    def claim(
        self,
        candidates: Collection[Recorded],
        address: Address,
        may_have_been: Callable[[Recorded], bool],
    ) -> Recorded | None:
        """Which of the state's resources a component declares: by its URN, else by an alias."""
        exact = (each for each in candidates if each.component == address)
        moved = (
            each
            for each in candidates
            if self.claimed.get(each, address) == address and may_have_been(each)
        )
        if found := next(exact, None) or next(moved, None):
            self.claimed[found] = address
        return found

    def unclaimed(self, type: str) -> list[Recorded]:
        return [each for each in (self.state or State()).all(type) if each not in self.claimed]

    def orphans(self) -> list[Recorded]:
        """The pools of the clusters that the program has not declared, whoever made them."""
        clusters = {each.id: each.outputs["id"] for each in self.unclaimed(CLUSTER)}
        pools = {each.id: each for each in self.pools if each.cluster_id in clusters}
        for id, guard in product(clusters.values(), self.guards):
            with suppress(Unavailable):  # Then the stack's own pools count as busy.
                cluster = guard.account.find_cluster(guard.spec.region, id=id)
                for live in guard.account.pools(cluster) if cluster else ():
                    outputs = {"id": live.id, "clusterId": id}
                    pools.setdefault(live.id, Recorded("", POOL, Address("", live.name), outputs))
        return list(pools.values())

    def losses(
        self, pools: Iterable[Recorded], cause: str = "", *, fresh: bool = False
    ) -> list[Finding]:
        """What stands against deleting these pools, whose cluster may have left the program."""
        accounts = {guard: guard.open_account(fresh) for guard in self.guards}
        leaving = {cluster.id: cluster.name for cluster in self.unclaimed(CLUSTER)}
        findings = []
        for pool in pools:
            why = Options(cause=cause)
            if cluster := leaving.get(pool.cluster_id):
                fixes = [
                    f"declare cluster {cluster} again, with an alias if its component has moved",
                    f"add a waiver of disruptive-change for the pool {pool.name}, to let it go",
                ]
                why = Options(cause=f"Its cluster, {cluster}, would be deleted.", fixes=fixes)
            elif pool.notes.get("retained"):
                continue
            guard = max(accounts, key=lambda each: each.closeness(pool))
            findings += guard.loss(pool, accounts[guard], why)
        return findings

    def enforce(self, findings: Iterable[Finding], headline: str = REFUSED) -> None:
        findings = report.in_reading_order(list(findings))
        self.warn(each for each in findings if each.level != "block")
        if blocks := [each for each in findings if each.level == "block"]:
            self.refuse("\n".join([headline, *map(report.text, blocks)]))

    def warn(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if self._is_new(replace(finding, rule="")):
                pulumi.log.warn(self._masked(report.text(finding)))

    def tell_of_hooks(self) -> None:
        if not self.hook and self._is_new(NO_HOOKS):
            pulumi.log.info(NO_HOOKS)

    def refuse(self, message: str) -> NoReturn:
        """Never log and return: the engine reads a clean exit as "delete the rest"."""
        runtime.mark_failure_as_explained()
        self._watch_deletions()  # The program may catch the error.
        self.refusal = pulumi.RunError(self._masked(message))
        raise self.refusal from None

    @contextmanager
    def refusing_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.refuse(str(error))

    def _watch_deletions(self) -> None:
        if not (self._is_watching or runtime.is_mocked()) and pulumi.runtime.get_root_resource():
            self._is_watching = True
            runtime.before_deletions(self._finish)

    def _finish(self) -> None:
        if self.refusal:
            raise self.refusal
        self.warn(
            Finding(
                "warn",
                f"Pool {name} gets no {' and no '.join(guard.pools[name].in_cluster_keys)}.",
                detail="That is set up inside the cluster, and no InCluster has this pool.",
                fixes="declare an InCluster after the pools, with this one among them",
                rule="in-cluster",
            )
            for guard in self.guards
            for name in sorted(guard.unserved)
        )
        dropped = (pool for pool in self.pools if pool.id not in self.kept)
        gone = list(dict.fromkeys([*self.orphans(), *dropped]))
        self.enforce(self.losses(gone) if gone else [])
        if gone and runtime.is_applied():
            self.enforce(self.losses(gone, fresh=True), STOPPED)

    async def _before_delete(self, args: pulumi.ResourceHookArgs) -> None:
        outputs = {**(args.old_outputs or {}), "id": args.id}
        pools = (each for each in self.pools if each.id == bare_id(args.id))
        pool = next(pools, Recorded(args.urn, POOL, Address("", args.name), outputs))
        cause = "Pulumi is about to delete it, as `destroy` and `--replace` do."
        findings = await in_thread(partial(self.losses, [pool], cause, fresh=runtime.is_applied()))
        self.enforce([each for each in findings if each.level == "block"], STOPPED)

    def _is_new(self, message: object) -> bool:
        is_new = message not in self._told
        self._told.add(message)
        return is_new

    def _masked(self, message: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            message = message.replace(secret, "[secret]").replace(bare_id(secret), "[secret]")
        return "\n".join(map(printable, message.split("\n")))


async def in_thread(job: Callable[[], list[Finding]]) -> list[Finding]:
    """So that other resources go on while the API answers."""
    return await asyncio.wrap_future(start(job))


class _UnknownAccount(LiveAccount):
    def _connect(self) -> NoReturn:
        raise Unavailable(
            "The settings of the cluster's provider are not known yet, so its account cannot be read."
        )


def _config_of(provider: pulumi.ProviderResource | None) -> Mapping[str, str] | None:
    """None if a preview cannot know it."""
    if provider is None:
        return stack_config.namespace("scaleway")
    settings = {key: runtime.setting_of(provider, to_snake(key)) for key in PROVIDER_KEYS}
    unknown = {key for key, value in settings.items() if value is pulumi.UNKNOWN}
    if unknown - {"projectId"}:  # A Project that is yet to be made has nothing to read.
        return None
    return {key: value for key, value in settings.items() if value and key not in unknown}
