"""Which pools hand out their GPUs through DRA, and where drivers and device plugins run.

Most clouds have no field that says so.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from operator import or_

from policies.findings import Level
from policies.model.dra.plan import (
    ClaimUse,
    DraContext,
    DraPlan,
    DraPool,
    DraUse,
    GpuDaemon,
    PodSet,
    PoolBounds,
)
from policies.model.dra.pool_index import PoolIndex, Reach, is_known, requirements

CERTAINTIES = ("sure", "unknown", "suspected")


class DraUsage:
    def __init__(self, context: DraContext) -> None:
        self._plan, self._settings = context.plan, context.settings
        self._named, self._exempt = context.settings.dra_pools, context.settings.device_plugin_pools
        pools = self._plan.pools
        self.index = index = PoolIndex(pools)
        self.uses = {pool: use for pool in pools if (use := self._stated(pool, context.whole))}
        self.gpu_pools = index.where(pool.gpus for pool in pools)
        self._stated_dra = index.where(
            pool in self.uses and self.uses[pool].certainty == "sure" for pool in pools
        )
        self._candidates = self._stated_dra | index.where(
            pool.gpus is not False and self._exempt.isdisjoint((pool.name, pool.alias))
            for pool in pools
        )
        self._reads: dict[str, int] = defaultdict(int)

        # A pool keeps the first of its surest reasons.
        visited = dict.fromkeys(CERTAINTIES, self._stated_dra)
        for reached, use in chain(self._from_claims(), self._from_drivers()):
            for pool in index.members(reached & ~visited[use.certainty]):
                self.uses[pool] = min(
                    self.uses.get(pool, use), use, key=lambda one: CERTAINTIES.index(one.certainty)
                )
            visited[use.certainty] |= reached

    def reads(self) -> dict[DraPool, set[str]]:
        """What the claims that can land on each pool ask of a device."""
        reads = defaultdict(set)
        for word, reached in self._reads.items():
            for pool in self.index.members(reached):
                reads[pool].add(word)
        return reads

    def _stated(self, pool: DraPool, whole: bool) -> DraUse | None:
        names = (pool.name, pool.alias)
        if not self._named.isdisjoint(names):
            undo = ", ".join(
                filter(None, ["remove it from guardrails.draPools", pool.use and pool.use.undo])
            )
            return DraUse("sure", "guardrails.draPools names it", undo)
        if pool.gpus is False:
            return None
        if pool.use and pool.use.certainty == "sure":
            # The rest of the stack may yet show that it has no GPU, in a launch template.
            return pool.use if pool.gpus or pool.has_machine_type or whole else None
        if not self._exempt.isdisjoint(names):
            return None
        if self._settings.uses_dra and pool.gpus:
            undo = "add it to guardrails.devicePluginPools"
            return DraUse("sure", "guardrails.usesDra is true", undo)
        if self._settings.uses_dra:
            return DraUse(
                "unknown",
                "guardrails.usesDra is true, and the stack does not show whether it has GPUs",
            )
        return pool.use

    def _from_claims(self) -> Iterator[tuple[int, DraUse]]:
        served = Reach(0, 0)
        for daemon in self._plan.daemons:
            if daemon.role == "driver":
                served = Reach(*map(or_, served, self.index.reach(daemon.pod, daemon.cluster)))
        for pods in self._plan.pods:
            for claim in pods.claims:
                # Beside nvidia.com/gpu, a claim that cannot be read is for something else.
                if pods.per_node or claim.gpu is False or (claim.gpu is None and pods.asks_plugin):
                    continue
                reach = self.index.reach(pods.pod, pods.cluster)
                perhaps = reach.perhaps & self._candidates
                # A claim is served only where its driver runs.
                if (reach.surely & perhaps or perhaps) & served.surely:
                    perhaps &= served.perhaps | self._stated_dra
                yield from self._weigh(pods, claim, Reach(reach.surely & perhaps, perhaps))
                for word in claim.reads:
                    self._reads[word] |= perhaps

    def _weigh(self, pods: PodSet, claim: ClaimUse, reach: Reach) -> Iterator[tuple[int, DraUse]]:
        surely, perhaps = reach
        if claim.gpu is None and claim.declared:
            yield (
                perhaps,
                DraUse(
                    "unknown", f"{pods} can land on it with a claim that is not known until `up`"
                ),
            )
        elif claim.gpu is None:
            reason = (
                f"{pods} can land on it with the claim {claim.name}, "
                "which this stack does not declare"
            )
            yield perhaps & self.gpu_pools, DraUse("suspected", reason)
        elif surely & self._stated_dra:
            reason = (
                f"{pods} has a GPU claim, and fits this pool as well as one that is marked for DRA"
            )
            yield perhaps & self.gpu_pools, DraUse("suspected", reason)
        else:
            only_choice = perhaps.bit_count() == 1
            reason = f"{pods} can land on it with a GPU claim"
            yield perhaps if only_choice else surely & self.gpu_pools, DraUse("sure", reason)
            if not is_known(pods.pod):
                yield (
                    perhaps,
                    DraUse(
                        "unknown",
                        f"{pods} has a GPU claim, and where it runs is not known until `up`",
                    ),
                )
            else:
                yield (
                    perhaps & self.gpu_pools if surely & self.gpu_pools else perhaps,
                    DraUse(
                        "suspected",
                        f"{pods} has a GPU claim, "
                        "and the stack does not show whether it can land here",
                    ),
                )

    def _from_drivers(self) -> Iterator[tuple[int, DraUse]]:
        on_plugin = 0
        for pods in self._plan.pods:
            if pods.asks_plugin:
                on_plugin |= self.index.reach(pods.pod, pods.cluster).surely
        role = (
            "driver" if any(daemon.role == "driver" for daemon in self._plan.daemons) else "class"
        )
        for daemon in self._plan.daemons:
            if daemon.role == role:
                reached = self.index.reach(daemon.pod, daemon.cluster).perhaps
                reason = f"{daemon.name} brings DRA for GPUs to its nodes"
                yield (
                    reached & self.gpu_pools & self._candidates & ~on_plugin,
                    DraUse("suspected", reason),
                )


class DaemonsByPool:
    """For each pool, the first daemon of one role that runs on it."""

    def __init__(self, plan: DraPlan, role: str, index: PoolIndex) -> None:
        self.surely: dict[DraPool, GpuDaemon] = {}
        self.perhaps: dict[DraPool, GpuDaemon] = {}
        surely = perhaps = 0
        for daemon in plan.daemons:
            if daemon.role == role:
                reach = index.reach(daemon.pod, daemon.cluster)
                self.surely |= dict.fromkeys(index.members(reach.surely & ~surely), daemon)
                self.perhaps |= dict.fromkeys(index.members(reach.perhaps & ~perhaps), daemon)
                surely, perhaps = surely | reach.surely, perhaps | reach.perhaps
        self.perhaps |= self.surely


def clashing_without_pools(plan: DraPlan) -> Iterator[tuple[Level, GpuDaemon, GpuDaemon]]:
    """Where the GPU pools are declared elsewhere, each driver's selector stands in for the nodes that it runs on."""
    if any(pool.gpus is not False for pool in plan.pools):
        return
    drivers = {_selected_by(daemon): daemon for daemon in plan.daemons if daemon.role == "driver"}
    plugins = DaemonsByPool(plan, "plugin", PoolIndex(list(drivers)))
    for nodes, plugin in plugins.perhaps.items():
        # Nodes that are set apart for a driver may have further labels, which keep the plugin away.
        kept_away = nodes.labels and any(need.operator != "In" for need in requirements(plugin.pod))
        if not nodes.labels or nodes in plugins.surely:
            known = is_known(plugin.pod) and is_known(drivers[nodes].pod)
            yield "block" if known and not kept_away else "warn", drivers[nodes], plugin


def _selected_by(driver: GpuDaemon) -> DraPool:
    needs = [*driver.pod.selector, *next(iter(driver.pod.affinity), ())]
    labels = {need.key: need.values for need in needs if need.operator == "In"}
    size = PoolBounds(minimum=None, initial=None, maximum=None, minimum_key="")
    return DraPool(
        name="",
        autoscaler="other",
        size=size,
        gpus=True,
        labels=labels,
        labels_complete=False,
        cluster=driver.cluster,
    )
