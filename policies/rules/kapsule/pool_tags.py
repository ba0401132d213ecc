import json
from collections.abc import Iterator
from datetime import date

from capacity.pools import NodePool
from capacity.scaleway.records import Taint
from capacity.scaleway.tags import EFFECTS, NO_PREFIX, TAINT, label_from_tag, taint_from_tag
from policies.findings import Example, Finding, rule
from policies.model import bounds
from policies.model.context import Context
from policies.model.plan import PoolPlan

TAGS_END = date(2027, 2, 28)

EXAMPLE = Example(
    refused="pools: {ci-compile-cpu: {tags: [noprefix=team=ci]}}",
    accepted="pools: {ci-compile-cpu: {labels: {team: ci}}}",
)


@rule("pool-tags", scope="resource", can_block=False, example=EXAMPLE)
def pool_tags(context: Context) -> Iterator[Finding]:
    """A pool's tags should not set labels or taints, nor look as if they did.

    From 2027-02-28 tags set neither. Scaleway converts them to `labels` and `taints` on that day,
    which a program that does not declare them may undo. A plain tag such as `prod` is fine.
    """
    for pool in context.plan.pools:
        tags = [tag for tag in dict.fromkeys(pool.tags) if not _is_plain(tag)]
        faults = {tag: _fault(pool, tag) for tag in tags}
        yield from filter(None, faults.values())
        if to_convert := [tag for tag in tags if not faults[tag] and not _is_declared(tag, pool)]:
            when = "From" if context.today < TAGS_END else "Since"
            yield pool.finding(
                "warn",
                f"Pool {pool.name} can lose the labels and taints that its tags set.",
                "tags",
                detail=f"{when} {TAGS_END}, tags set neither: {', '.join(to_convert)}.",
                fixes=_native_form(pool, to_convert),
            )


def _is_plain(tag: str) -> bool:
    """The controller makes a label of a bare word too, but nobody writes `prod` for that."""
    return "=" not in tag and not _has_effect(tag) and not (":" in tag and label_from_tag(tag))


def _has_effect(tag: str) -> bool:
    return ":" in tag and tag.rpartition(":")[2].lower() in map(str.lower, EFFECTS)


def _fault(pool: PoolPlan, tag: str) -> Finding | None:
    if taint_from_tag(tag):
        return None
    label = label_from_tag(tag)
    if tag.startswith(TAINT) or _has_effect(tag):
        text = tag.removeprefix(TAINT).removeprefix(NO_PREFIX)
        pair, _, effect = text.rpartition(":") if _has_effect(tag) else (text, "", "NoSchedule")
        key, _, value = pair.partition("=")
        effects = {each.lower(): each for each in EFFECTS}
        meant = Taint(key=key, value=value, effect=effects[effect.lower()])
        result = f"reads {tag} as the label {label[0]}" if label else f"drops {tag}"
        return pool.finding(
            "warn",
            f"A tag of pool {pool.name} looks like a taint, and keeps no pod away.",
            "tags",
            detail=f"Scaleway {result}.",
            fixes=f"{_add_taints(pool, [meant])}, and remove the tag",
        )
    if label:
        return None
    key, _, value = tag.removeprefix(NO_PREFIX).partition("=")
    is_valid = bounds.LABEL_KEY.accepts(key) and bounds.LABEL_VALUE.accepts(value)
    return pool.finding(
        "warn",
        f"A tag of pool {pool.name} looks like a label, and sets none.",
        "tags",
        detail=f"Scaleway drops {tag}.",
        fixes=f"{_add_labels(pool, {key: value})}, and remove the tag"
        if is_valid
        else f"put a valid key and value into {pool.place('labels')}, and remove the tag",
    )


def _is_declared(tag: str, pool: NodePool) -> bool:
    """Whether the pool has the tag's label or taint in its native form too."""
    label = label_from_tag(tag)
    return label[0] in pool.labels if label else taint_from_tag(tag) in pool.taints


def _native_form(pool: PoolPlan, tags: list[str]) -> str:
    labels = dict(filter(None, map(label_from_tag, tags)))
    taints = list(filter(None, map(taint_from_tag, tags)))
    edits = [_add_labels(pool, labels)] if labels else []
    return ", and ".join([*edits, _add_taints(pool, taints)] if taints else edits)


def _add_labels(pool: PoolPlan, labels: dict[str, str]) -> str:
    return f"add {json.dumps(labels)} to {pool.place('labels')}"


def _add_taints(pool: PoolPlan, taints: list[Taint]) -> str:
    """The list is whole, because in a stack file it replaces the kind's taint."""
    whole = dict.fromkeys([*pool.taints, *taints])
    return pool.set(taints=[taint.model_dump() if pool.is_raw else str(taint) for taint in whole])
