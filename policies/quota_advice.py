"""What to do about a pool that its quota cannot cover. The rules and `poolctl doctor` both ask here.

An advised edit stops no running node and passes `protect`. It is also tried against the other rules.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from typing import Any, NamedTuple

from capacity.availability import Supply
from capacity.errors import Unavailable
from capacity.groups import ranking_price
from capacity.pools import NodePool
from capacity.text import counted
from policies.evaluation import evaluate
from policies.findings import QuotaNeed
from policies.model.context import FIXED_AT_CREATION, Context
from policies.model.plan import PoolPlan
from policies.rules import rules_of

QUOTA_RULES = {"zero-quota", "quota-headroom"}
# A trial runs every rule on every pool and manifest. Once trials have seen this many, edits go
# untried, so that a thousand pools over their quota do not each get one.
TRIAL_BUDGET = 1000


class QuotaEdit(NamedTuple):
    words: str  # the fix
    changes: dict[str, Any]  # to the pool's entry in a stack file
    result: PoolPlan | None  # None if it drops the pool


def ask_for(need: QuotaNeed) -> str:
    return f"ask Scaleway to raise {need.name} in {need.zone} to {need.needed:,}"


def quota_fixes(context: Context, pool: PoolPlan) -> list[str]:
    """The best first. The last is always to ask for more quota."""
    fixes = [edit.words for edit in quota_edits(context, pool)]
    with suppress(Unavailable):  # The finding is certain all the same.
        if not fixes and context.live_pool(pool) and not context.is_kept(pool):
            fixes = [f"undo the edit to pool {pool.name}"]
    if not fixes and context.supply(pool).quota:
        fixes = [f"lower what else uses {pool.type}, or this pool once it runs fewer nodes"]
    return [*(fixes or [context.other_type(pool)]), ask_for(context.quota_need(pool))]


def quota_edits(context: Context, pool: PoolPlan) -> list[QuotaEdit]:
    """The best first. None where the pool's nodes cannot be counted."""
    if context.is_trial:
        return []

    def passing(edits: Iterator[QuotaEdit], most: int = 1) -> list[QuotaEdit]:
        return list(islice((edit for edit in edits if _passes(context, pool, edit.result)), most))

    try:
        if context.supply(pool).quota:
            return passing(_within_quota(context, pool))
        return passing(_keeping(context, pool)) + passing(_doing_without(context, pool), 2)
    except Unavailable:
        return []


def _within_quota(context: Context, pool: PoolPlan) -> Iterator[QuotaEdit]:
    """The smallest edit first. Each fits the quota, or asks for no more than is live."""
    excess = int(max(context.demand(pool).total - (context.supply(pool).quota or 0), 0))
    running = 0 if context.is_created(pool) else context.running(pool)
    room = pool.max_nodes - excess
    target = max(room, running)
    lowered = replace(pool, min_nodes=min(pool.min_nodes, target), max_nodes=target)
    if 0 < target < pool.max_nodes and (target == room or context.pre_existing(lowered)):
        changes = pool.capped_at(target)
        keeps = "" if target == room else f", which keeps its {counted(running, 'running node')}"
        inputs = pool.inputs and pool.inputs | changes
        yield QuotaEdit(pool.set(changes) + keeps, changes, replace(lowered, inputs=inputs))
    steady = replace(pool, surge=0)
    if pool.surge and (pool.surge >= excess or context.pre_existing(steady)):
        # An upgrade needs one of the two above 0.
        pace = {"maxUnavailable": max(pool.max_unavailable, 1), "maxSurge": 0}
        changed = {"maxSurge": 0} if pool.max_unavailable else pace
        words = pool.set({f"upgradePolicy.{key}": value for key, value in changed.items()})
        yield QuotaEdit(words, {"upgradePolicy": pace}, steady)
    yield from _undoing(context, pool)
    yield from _doing_without(context, pool)


def _keeping(context: Context, pool: PoolPlan) -> Iterator[QuotaEdit]:
    """Edits after which a pool whose quota is 0 still has nodes."""
    if not context.live_pool(pool):
        for type in _similar_types(context, pool)[:3]:
            yield QuotaEdit(pool.set(type=type), {"type": type}, replace(pool, type=type))
    yield from _undoing(context, pool)
    running = context.running(pool)
    if running and not context.is_created(pool) and not context.is_capped(pool):
        yield _fixed_at(pool, running, f"which keeps its {counted(running, 'running node')}")


def _undoing(context: Context, pool: PoolPlan) -> Iterator[QuotaEdit]:
    if (changes := context.replaced_values(pool)) and (live := context.live_pool(pool)):
        old = NodePool.of_live(live)
        kept = replace(pool, **{name: getattr(old, name) for name in FIXED_AT_CREATION.values()})
        yield QuotaEdit(context.undo(pool), changes, kept)


def _doing_without(context: Context, pool: PoolPlan) -> Iterator[QuotaEdit]:
    if context.running(pool) or context.is_needed(pool):
        return
    if context.can_delete(pool):
        yield QuotaEdit(pool.removal, {"enabled": False}, None)
    if not context.is_created(pool) and not pool.is_parked:
        yield _fixed_at(pool, 0, "which parks it")


def _fixed_at(pool: PoolPlan, size: int, effect: str) -> QuotaEdit:
    changes = {"autoscaling": False, "size": size}
    # Without autoscaling Scaleway pins the bounds to the size. Our components leave them out.
    bounds = [key for key in ("minSize", "maxSize") if pool.is_raw and key in pool.inputs]
    remove = f" and remove its {' and '.join(bounds)}" if bounds else ""
    fixed = replace(pool, autoscaling=False, min_nodes=size, max_nodes=size, inputs={})
    return QuotaEdit(f"{pool.set(changes)}{remove}, {effect}", changes, fixed)


def _similar_types(context: Context, pool: PoolPlan) -> list[str]:
    """Those of its family whose quota has room for it, the nearest in price first."""
    catalog = context.account.catalog(pool.zone)
    if not (family := re.match(r"[^-]+-(H[A-Z]-)?", pool.type)):
        return []
    peak = pool.max_nodes + pool.surge

    def has_room(type: str) -> bool:
        quota = Supply(context.account, type, pool.zone).quota
        return bool(quota and quota >= context.demand(replace(pool, type=type)).total + peak)

    def distance(type: str) -> float:
        price = ranking_price(pool.type, catalog.get(pool.type))
        return abs(ranking_price(type, catalog.get(type)) - price)

    types = [type for type in catalog if type.startswith(family[0]) and not type.endswith("-WIN")]
    return sorted(filter(has_room, types), key=distance)


def _passes(context: Context, pool: PoolPlan, edited: PoolPlan | None) -> bool:
    """Whether the edit ends the pool's refusal for quota, and brings no new one.

    Another type must end every refusal of the pool.
    """
    plan = context.plan
    size = len(plan.pools) + sum(map(len, plan.manifests.values()))
    if next(context.once(_trials)) * size > TRIAL_BUDGET:
        return True
    pools = [edited if each is pool else each for each in plan.pools]
    dropped = plan.dropped if edited else plan.dropped | {pool.name}
    after = _blocks(
        context.trial_of(replace(plan, pools=list(filter(None, pools)), dropped=dropped))
    )
    left = {rule for rule, name in after if name == pool.name}
    if left & QUOTA_RULES or (left and edited and edited.type != pool.type):
        return False
    return not after or after <= context.once(_blocks_before)


def _trials(_: Context) -> Iterator[int]:
    return count()


def _blocks_before(context: Context) -> set[tuple[str, str | None]]:
    return _blocks(context.trial_of(context.plan))


def _blocks(trial: Context) -> set[tuple[str, str | None]]:
    rules = [
        rule
        for rule in rules_of("kapsule")
        if rule.can_block and (trial.plan.whole or rule.scope != "stack")
    ]
    findings = evaluate(rules, trial, trial.guardrails, trial.today)
    return {(each.rule, each.pool) for each in findings if each.level == "block"}
