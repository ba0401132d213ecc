"""What `--fix` would do to each pool, and why it would leave one alone.

Scaleway has no conditional update, so the pool may change between a look and a request: by the
autoscaler, or by another `--fix`. Each step is therefore one that costs no live node if it comes
late or twice.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from capacity.pool_state import WORKING_CLUSTER, PoolState
from capacity.pools import NodePool
from capacity.scaleway.records import LiveNode, LivePool
from capacity.text import counted
from poolctl.doctor.examination import Examination
from poolctl.target import trusts_quota

CHANGEABLE = ("ready", "scaling", "warning")


@dataclass(frozen=True)
class Removal:
    node: LiveNode

    def __str__(self) -> str:
        return f"remove node {self.node.name}, which never ran"

    def is_due(self, state: PoolState) -> bool:
        return any(node.id == self.node.id and node.status != "deleting" for node in state.nodes)

    def is_done(self, state: PoolState) -> bool:
        return all(node.id != self.node.id for node in state.nodes)

    def danger(self, state: PoolState) -> str | None:
        if all(node.id != self.node.id for node in state.never_ran):
            return f"node {self.node.name} has come to life"
        if state.alive and state.pool.size <= len(state.alive):
            return (
                "removing a node lowers the pool's size, "
                "which would then be short of its live nodes"
            )
        return None


@dataclass(frozen=True)
class Setting:
    words: str
    changes: dict[str, int | bool]
    keeps: int | None = None  # the live nodes that it was planned for
    # It lowers a bound, which is safe only while the autoscaler cannot add a node.
    needs_frozen: bool = False
    is_due: Callable[[PoolState], bool] = field(default=lambda state: True, compare=False)

    def __str__(self) -> str:
        return self.words

    def is_done(self, state: PoolState) -> bool:
        is_set = all(getattr(state.pool, key) == value for key, value in self.changes.items())
        return is_set or not self.is_due(state)

    def danger(self, state: PoolState) -> str | None:
        pool = state.pool
        if self.keeps is not None and len(state.alive) > self.keeps:
            return f"it now has {counted(len(state.alive), 'live node')}"
        ceiling = self.changes.get("max_size", self.changes.get("size"))
        if ceiling is None:
            return None
        if self.needs_frozen and pool.autoscaling and pool.max_size > ceiling:
            return "autoscaling has been turned on again"
        return f"its size is now {pool.size}" if state.alive and pool.size > ceiling else None


Step = Removal | Setting


@dataclass(frozen=True)
class PoolFix:
    state: PoolState
    steps: list[Step]


class Refusal(NamedTuple):
    reason: str
    fix: str


def plan(exam: Examination) -> list[PoolFix]:
    fixes = []
    for state in exam.states:
        if gets_stuck(exam, state) and not refusal(exam, state):
            fixes.append(PoolFix(state, _unstick(exam, state)))
        elif (
            exam.is_lowered(state)
            and not why_not_restored(exam, state)
            and not refusal(exam, state)
        ):
            fixes.append(PoolFix(state, [_restore(_wanted(exam, state))]))
    return fixes


def gets_stuck(exam: Examination, state: PoolState) -> bool:
    """With a quota of 0, a pool gets stuck the next time that it asks, even if its failed node is gone for now."""
    will_ask = state.pool.max_nodes > state.running and state.pool.status != "deleting"
    return bool(state.never_ran) or (will_ask and exam.supply(state).quota == 0)


def refusal(exam: Examination, state: PoolState) -> Refusal | None:
    """Why `--fix` leaves a pool alone, and what to do instead."""
    pool, alive = state.pool, len(state.alive)
    for noun, status, working in (
        ("cluster", exam.cluster.status, WORKING_CLUSTER),
        ("pool", pool.status, CHANGEABLE),
    ):
        if status not in working:
            return Refusal(
                f"--fix changes nothing while the {noun}'s status is {status}.",
                f"run `poolctl doctor --fix` once the {noun} is ready",
            )
    if not gets_stuck(exam, state):
        return None
    if state.unlisted or (alive and pool.size < alive + len(state.never_ran)):
        return Refusal(
            f"--fix leaves it: its size of {pool.size} does not match its nodes, "
            "so lowering it could cost a live one.",
            "try again once it has settled, or remove the node in the Scaleway console",
        )
    if busy := [node.name for node in state.never_ran if node.name in exam.occupied]:
        return Refusal(
            f"--fix leaves it: Kubernetes has pods on node {busy[0]}.",
            f"run `kubectl drain --ignore-daemonsets {busy[0]}`, then `poolctl doctor --fix`",
        )
    carriers = [
        other
        for other in exam.states
        if other.alive and (other.pool.min_nodes or not pool.min_nodes)
    ]
    if not alive and not carriers and not _resumes(exam, state):
        return Refusal(
            "--fix leaves it: no other pool keeps a node.",
            "add a platform pool of a type that can start, then run `poolctl doctor --fix`",
        )
    return None


def why_not_restored(exam: Examination, state: PoolState) -> str | None:
    """Why a pool that the stack file declares cannot have the file's bounds now, as a clause."""
    if lack := shortage(exam, state):
        return lack
    # The file may hold an edit that `up` has refused.
    if exam.advisor.over_budget & {None, state.pool.name}:
        return "the stack file is over its budget (see `poolctl check`)"
    return None


def shortage(exam: Examination, state: PoolState) -> str | None:
    """The stock or quota that the file's bounds lack, as a clause."""
    wanted, supply = _wanted(exam, state), exam.supply(state)
    for obstacle in supply.obstacles():
        if obstacle.kind != "quota-unknown" or not trusts_quota(exam.stack, wanted, exam.account):
            return str(obstacle)
    if supply.quota is not None:
        total = exam.demand(state, as_declared=True).total
        if exam.is_waived("quota-headroom", state):
            # The minimum is asked for at once, so it must still fit.
            total = len(supply.servers) + wanted.min_nodes - state.running
        if total > supply.quota:
            return (
                f"the file's bounds can bring {supply.type} to {total}, "
                f"and the quota is {supply.quota:g}"
            )
    return None


def _wanted(exam: Examination, state: PoolState) -> NodePool:
    return exam.wanted(state) or NodePool.of_live(state.pool)


def _resumes(exam: Examination, state: PoolState) -> bool:
    """Whether what made the pool stuck has passed, so that the pool can go straight back to the file's bounds."""
    wanted = exam.wanted(state)
    if (
        not wanted
        or wanted.max_nodes < max(state.pool.max_nodes, 1)
        or why_not_restored(exam, state)
    ):
        return False
    # A minimum asks for a substitute at once, which an unexplained fault would fail again.
    return wanted.min_nodes <= len(state.alive) or exam.cause(state) != "unknown"


def _unstick(exam: Examination, state: PoolState) -> list[Step]:
    """Only the removal of a named node lowers a pool that has live ones: with a size, Scaleway would choose."""
    wanted, keeps = _wanted(exam, state), len(state.alive)
    removals = [Removal(node) for node in state.never_ran]
    floor = [_floor(keeps)] if removals else []
    if _resumes(exam, state):
        return [*(floor if keeps else [_freeze(keeps)]), *removals, _restore(wanted)]
    if not keeps:
        return [_freeze(keeps), *removals, _park()]
    keep = _freeze(keeps, f"turn autoscaling off, keeping its {counted(keeps, 'live node')}")
    # With a quota of 0, a node that the autoscaler gave up would never come back.
    if exam.supply(state).quota == 0 or not wanted.autoscaling or wanted.min_nodes > keeps:
        return [*floor, *removals, keep]
    return [*floor, *removals, keep, _cap(wanted.min_nodes, keeps)]


def _floor(keeps: int) -> Setting:
    """Each removal lowers the size by one, but never below the minimum.

    So a removal that is sent twice is harmless.
    """
    words = f"set its minimum to {keeps} meanwhile, so that no removal can cost a live node"
    return Setting(
        words,
        {"autoscaling": True, "min_size": keeps},
        keeps,
        is_due=lambda state: bool(state.never_ran),
    )


def _freeze(keeps: int, words: str = "turn autoscaling off") -> Setting:
    """Scaleway then pins both bounds to the size, so neither is sent."""
    return Setting(words, {"autoscaling": False}, keeps)


def _park() -> Setting:
    """The removals have normally brought the size to 0 already, and then nothing is sent."""
    return Setting("park it at size 0", {"size": 0}, keeps=0, needs_frozen=True)


def _cap(min_size: int, keeps: int) -> Setting:
    words = f"turn autoscaling on again, from {min_size} to {counted(keeps, 'node')}"
    return Setting(
        words,
        {"autoscaling": True, "min_size": min_size, "max_size": keeps},
        keeps,
        needs_frozen=True,
    )


def _restore(wanted: NodePool) -> Setting:
    if not wanted.autoscaling:
        words = f"bring it back to the stack file's size of {wanted.max_nodes}"
        return Setting(words, {"autoscaling": False, "size": wanted.max_nodes})
    words = (
        "bring it back to the stack file's bounds, "
        f"{wanted.min_nodes} to {counted(wanted.max_nodes, 'node')}"
    )
    return Setting(
        words, {"autoscaling": True, "min_size": wanted.min_nodes, "max_size": wanted.max_nodes}
    )


def undo(before: LivePool) -> Setting:
    bounds = (
        {"min_size": before.min_size, "max_size": before.max_size} if before.autoscaling else {}
    )
    return Setting("put its bounds back", {"autoscaling": before.autoscaling, **bounds})
