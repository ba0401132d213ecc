"""For a pod that no pool can run: the pool that comes nearest, why it falls short, and the fixes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from capacity.candidates import Attempt
from capacity.placement import Reason
from capacity.pods import Pod
from capacity.scheduling import GPU, GROUP_PREFIX, POOL_LABEL
from capacity.selectors import required
from capacity.text import did_you_mean, listed

MAX_FIXES = 4
ON_ANY_NODE = ("spec", "queue", "volume")


class Advice(NamedTuple):
    """The parts of a finding."""

    detail: list[str]
    fixes: list[str]
    pool: str | None = None
    reasons: Sequence[Reason] = ()


def nearest(attempts: Sequence[Attempt]) -> Advice:
    """`attempts` has the pod on every pool."""
    if not attempts:
        return Advice(["The cluster has no pool."], ["add a pool"])
    if anywhere := [r for r in attempts[0].reasons if r.certain and r.kind in ON_ANY_NODE]:
        return explain(attempts[0]._replace(reasons=tuple(anywhere)))._replace(pool=None)
    meant = _meant_pools(attempts)
    best, *others = sorted(
        attempts, key=lambda each: (each.name not in meant, *_distance(each), each.candidate.price)
    )
    advice = explain(best)
    detail, fixes = advice.detail, advice.fixes
    for key, line in _unknown_names(attempts):
        told = [_line(best, reason) for reason in advice.reasons if reason.key == key]
        detail = [line, *(each for each in detail if each not in told)]
    if any(reason.kind not in ("label", "taint") for reason in advice.reasons):
        moves = [move for each in others if (move := _move_to(each))][:1]
        # A pod without its GPU is not what anyone wants.
        lacks_all = any(
            reason.kind == "resource" and reason.key not in best.node.allocatable
            for reason in advice.reasons
        )
        at = 0 if lacks_all else 1
        fixes = [*fixes[:at], *moves, *fixes[at:]]
    return advice._replace(detail=detail, fixes=fixes[:MAX_FIXES])


def explain(attempt: Attempt) -> Advice:
    """Why the pod does not fit that pool, or may not. Each fix removes all the reasons."""
    reasons = [
        _with_spelling(reason, attempt)
        for reason in dict.fromkeys(attempt.reasons)
        if reason.certain or not attempt.fails
    ]
    detail = [_line(attempt, reason) for reason in reasons]
    if any(reason.assumed for reason in reasons):
        detail.append("The reserve is an assumption, which guardrails.nodeReserve sets.")
    choices = [each for reason in reasons if (each := _fixes(reason, attempt))]
    best = [each[0] for each in choices]
    others = (
        [*best[:at], other, *best[at + 1 :]]
        for at, each in enumerate(choices)
        for other in each[1:]
    )
    fixes = [", and ".join(dict.fromkeys(edits)) for edits in (best, *others)]
    return Advice(detail, fixes[:MAX_FIXES], attempt.name, reasons)


def groups_of(pod: Pod) -> list[str]:
    """The labels of the groups that it selects."""
    return [
        key
        for key, operator, _ in chain(pod.selector, *pod.affinity)
        if key.startswith(GROUP_PREFIX) and operator in ("In", "Exists")
    ]


def unfit_members(attempts: Sequence[Attempt]) -> dict[str, Advice]:
    """For each group that the pod selects and partly fits, why it cannot fall back on the rest."""
    found = {}
    for label in groups_of(attempts[0].pod) if attempts else ():
        members = [each for each in attempts if label in each.node.labels]
        unfit = [each for each in members if each.fails]
        if 0 < len(unfit) < len(members):
            advice = explain(unfit[0])
            advice.detail.insert(0, f"It cannot fall back on {listed([e.name for e in unfit])}.")
            found[label.removeprefix(GROUP_PREFIX)] = advice
    return found


def _line(attempt: Attempt, reason: Reason) -> str:
    return f"It {reason}." if reason.kind in ON_ANY_NODE else f"{attempt.name}: it {reason}."


def _fixes(reason: Reason, attempt: Attempt) -> list[str]:
    edit = reason.pool_edit and attempt.candidate.set(*reason.pool_edit)
    return [fix for fix in (reason.fix, *reason.alternatives, edit) if fix]


def _with_spelling(reason: Reason, attempt: Attempt) -> Reason:
    """Where the node has a label or a resource of nearly that name, the first fix says so."""
    names = [*attempt.node.labels, *attempt.node.allocatable]
    is_absent = reason.kind in ("label", "topology", "resource") and reason.key not in names
    if is_absent and (close := get_close_matches(reason.key[:400], names, n=1, cutoff=0.9)):
        fix = f"write {close[0]} in place of {reason.key}"
        return replace(reason, fix=fix, alternatives=(reason.fix, *reason.alternatives))
    return reason


def _meant_pools(attempts: Sequence[Attempt]) -> set[str]:
    names = {each.name for each in attempts}
    return {
        like
        for pod in {each.pod for each in attempts}
        for key, operator, wanted in chain(pod.selector, *pod.affinity)
        if (key, operator) == (POOL_LABEL, "In")
        for name in wanted or ()
        for like in _like(name, names)
    }


def _like(name: str, names: Collection[str]) -> list[str]:
    """The pool of that name, or else those that it may be a misspelling or a short form of."""
    if name in names:
        return [name]
    close = get_close_matches(name, names, n=1, cutoff=0.8)
    return close or [each for each in names if name in each]


def _distance(attempt: Attempt) -> tuple[float, ...]:
    """Sorts first the pool that the pod was most likely meant for.

    A selector says the most, a toleration the least.
    """
    pod, node = attempt.pod, attempt.node
    certain = [reason for reason in attempt.reasons if reason.certain]
    labels = [reason for reason in certain if reason.kind == "label"]
    lacking = {reason.key for reason in certain if reason.kind == "resource"}
    claims = sum(reason.kind == "claim" for reason in certain)
    shares = [
        (node.allocatable.get(name) or 0) / amount
        for name, amount in pod.requests
        if name in lacking
    ]
    return (
        len(labels),
        sum(not reason.after_boot for reason in labels),
        pod.uses_gpu and not _has_gpus(attempt),
        claims + sum(not node.maybe_boot_resources.fullmatch(name) for name in lacking),
        _has_gpus(attempt) and not pod.uses_gpu,
        float(sum(1 - share for share in shares)),
        len(certain),
    )


def _has_gpus(attempt: Attempt) -> bool:
    return GPU in attempt.node.capacity or attempt.node.dra_gpus != 0


def _unknown_names(attempts: Sequence[Attempt]) -> Iterator[tuple[str, str]]:
    """The label, and a line, for each pool or group that the pod selects and that does not exist."""
    for key, operator, values in required(attempts[0].pod):
        if key == POOL_LABEL:
            noun, names, known = "pool", values, [each.name for each in attempts]
        elif key.startswith(GROUP_PREFIX):
            labels = {label for each in attempts for label in each.node.labels}
            noun, names = "group", (key.removeprefix(GROUP_PREFIX),)
            known = [each.removeprefix(GROUP_PREFIX) for each in labels if GROUP_PREFIX in each]
        else:
            continue
        if operator == "In" and names and not set(names) & set(known):
            line = f"It selects the {noun} {' or '.join(names)}, which the cluster does not have."
            yield key, line + did_you_mean(names[0], known)


def _move_to(attempt: Attempt) -> str:
    """Empty unless the pod has only to select and tolerate the pool."""
    if any(reason.kind not in ("label", "taint") for reason in attempt.reasons):
        return ""
    if _has_gpus(attempt) and not attempt.pod.uses_gpu:
        return ""
    labels = {reason.key: None for reason in attempt.reasons if reason.kind == "label"}
    others = ", ".join(key for key in labels if key != POOL_LABEL)
    select = f"select {POOL_LABEL}={attempt.name}{f' in place of {others}' if others else ''}"
    tolerate = (reason.fix for reason in attempt.reasons if reason.kind == "taint")
    return ", and ".join([select, *tolerate])
