"""For each declared pod: the pools that can run it, and the one that the autoscaler would wake."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from capacity.candidates import Attempt, CandidatePool
from capacity.groups import rank_pools
from capacity.manifests.declared import Declared, DeclaredPod, declared_pods, unread_objects
from capacity.nearest import Advice, nearest
from capacity.placement import Reason, VolumePlace, with_daemons
from capacity.pods import Pod
from capacity.selectors import NodeIndex
from capacity.text import listed
from capacity.values import dig, each, items, text
from policies.findings import Finding, Level
from policies.model.context import Context
from policies.model.plan import ClusterPlan
from policies.model.pods.pools import live_pools, planned_pools

MAX_NAMES = 6


class _Question(NamedTuple):
    """All that bears on where a pod can run. Pods that are alike in it share one answer."""

    variants: tuple[Pod, ...]
    reasons: tuple[Reason, ...]
    volumes: tuple[VolumePlace, ...]
    daemon: str

    def put_to(self, pool: CandidatePool) -> Attempt:
        """For the variant that comes closest."""
        attempts = [pool.attempt(pod, self.volumes, self.daemon) for pod in self.variants]
        if attempts[1:]:
            attempts.sort(key=lambda attempt: (attempt.fails, len(attempt.reasons)))
        return Attempt(pool, attempts[0].pod, attempts[0].reasons + self.reasons)


class Answer:
    """One question, put to some pools."""

    def __init__(self, question: _Question, pools: dict[str, CandidatePool], index: NodeIndex):
        self._question, self._pools = question, pools
        pod, *others = question.variants
        # A pool that the pod does not select can still count for its spread.
        nodes = index.nodes if others or pod.spread else index.candidates(pod)
        self.attempts = [question.put_to(pools[node.pool]) for node in nodes]
        self.fits = [attempt for attempt in self.attempts if attempt.fits]
        self.may_fit = [one for one in self.attempts if not one.fits and not one.fails]

    @cached_property
    def everywhere(self) -> list[Attempt]:
        """With the pools that its selector rules out, which `attempts` may lack."""
        return list(map(self._question.put_to, self._pools.values()))

    @cached_property
    def nearest(self) -> Advice:
        return nearest(self.everywhere)


class Placer:
    def __init__(self, pools: Iterable[CandidatePool], daemons: dict[str, Pod]) -> None:
        by_name = {
            pool.name: replace(pool, node=with_daemons(pool.node, daemons)) for pool in pools
        }
        index = NodeIndex([pool.node for pool in by_name.values()])
        self.pools = by_name
        self.answer = cache(lambda question: Answer(question, by_name, index))


class ClusterPools:
    """One cluster's pools, with the DaemonSets among its manifests on their nodes."""

    def __init__(self, context: Context, cluster: ClusterPlan, pods: Sequence[DeclaredPod]) -> None:
        self.cluster, self._context = cluster, context
        daemons = (pod for pod in pods if pod.template.per_node and not pod.reasons)
        self.daemons = {_daemon_name(pod): pod for pod in daemons}
        self._placers: dict[tuple[bool, bool], Placer] = {}

    def place(self, pod: DeclaredPod, *, live: bool = False, bare: bool = False) -> "Placement":
        """Among the pools after the edit, or the `live` ones. `bare` leaves the DaemonSets out."""
        daemon = _daemon_name(pod) if pod.template.per_node else ""
        # Neither a second copy of a DaemonSet nor one of its own pods competes with it.
        is_copy = bool(daemon) and self.daemons.get(daemon) is not pod
        placer = self._placer(live, bare or is_copy or "DaemonSet" in owners(pod, "kind"))
        volumes = tuple((one.claim, one.affinity) for one in pod.volumes if one.affinity != ((),))
        question = _Question(pod.variants, pod.reasons, volumes, daemon)
        return Placement(pod, self, placer.answer(question))

    @property
    def is_live(self) -> bool:
        return bool(self._context.live_pools(self.cluster))

    @cached_property
    def ranks(self) -> dict[str, int]:
        """The stack's ranking, which the autoscaler follows if `is_ranked`."""
        prices = {name: pool.price for name, pool in self._placer(False, False).pools.items()}
        return rank_pools(prices, self._context.plan.groups)

    @cached_property
    def is_ranked(self) -> bool:
        follows = self.cluster.setting("autoscaler.expander") in (None, "priority")
        return follows and bool(self.cluster.setting("inCluster"))

    def _placer(self, live: bool, bare: bool) -> Placer:
        if (live, bare) not in self._placers:
            pools = (live_pools if live else planned_pools)(self._context, self.cluster)
            daemons = {} if bare else {name: pod.variants[0] for name, pod in self.daemons.items()}
            self._placers[live, bare] = Placer(pools, daemons)
        return self._placers[live, bare]


@dataclass(frozen=True, eq=False)
class Placement:
    pod: DeclaredPod
    pools: ClusterPools
    answer: Answer

    @property
    def fits(self) -> list[Attempt]:
        return self.answer.fits

    @property
    def may_fit(self) -> list[Attempt]:
        return self.answer.may_fit

    @cached_property
    def in_order(self) -> list[Attempt]:
        """The pools that fit, as the stack ranks them."""
        return sorted(self.fits, key=lambda attempt: self.pools.ranks[attempt.name])

    @property
    def woken(self) -> list[CandidatePool]:
        """The autoscaler wakes one of these when no node has room. It never does for a DaemonSet."""
        growing = [attempt.candidate for attempt in self.fits if attempt.wakes]
        if self.pod.template.per_node or not growing:
            return []
        if not self.pools.is_ranked:
            return growing
        best = min(self.pools.ranks[pool.name] for pool in growing)
        return [pool for pool in growing if self.pools.ranks[pool.name] == best]

    @property
    def before(self) -> "Placement | None":
        """On the live pools, for a pod that only the stack's edit is to answer for."""
        is_guarded = self.pod.manifest.guarded and self.pools.is_live
        return self.pools.place(self.pod, live=True) if is_guarded else None


class Placements(list[Placement]):
    """Those of a run's pods."""

    unread: Sequence[Declared] = ()  # objects that plainly run pods, and gave none


def placements(context: Context) -> Placements:
    """Worked out once for a context. Raises `Unavailable`."""
    return context.once(_place_all)


def _place_all(context: Context) -> Placements:
    found = Placements()
    for cluster, manifests in context.plan.manifests.items():
        plugins = list(map(text, items(cluster.setting("admissionPlugins"))))
        pods = list(declared_pods(manifests, plugins))
        found += map(ClusterPools(context, cluster, pods).place, pods)
        found.unread = [*found.unread, *unread_objects(manifests)]
    return found


def about(
    subject: Declared, level: Level, effect: str, advice: Advice, pre_existing: bool = False
) -> Finding:
    """`effect` reads on from the subject's title."""
    manifest = subject.manifest
    return Finding(
        level,
        f"{subject.title} {effect}.",
        detail=advice.detail,
        fixes=advice.fixes,
        pre_existing=pre_existing,
        urn=manifest.urn,
        place=(manifest.file, subject.line) if manifest.file else None,
        workload=subject.names,
    )


def doubted(finding: Finding, doubt: str) -> Finding:
    """Only what is certain blocks."""
    if not doubt or finding.level != "block":
        return finding
    softened = replace(finding, level="warn", summary=finding.summary.replace(" would ", " may "))
    return softened.noting(f"This check cannot tell for sure: {doubt}.")


def pool_names(attempts: Iterable[Attempt]) -> str:
    return listed(list(dict.fromkeys(attempt.name for attempt in attempts)), MAX_NAMES)


def owners(pod: DeclaredPod, key: str) -> list[str]:
    """Of an object that was read from a cluster."""
    return list(map(text, each(dig(pod.manifest.object, "metadata", "ownerReferences"), key)))


def _daemon_name(pod: DeclaredPod) -> str:
    return f"{pod.namespace}/{pod.name}"
