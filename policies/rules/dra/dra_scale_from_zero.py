from collections.abc import Iterator

from capacity.scheduling import GPU
from capacity.text import did_you_mean
from policies.findings import Example, Finding, Level, rule
from policies.model.dra.plan import DraContext, DraPool, DraUse, PoolBounds
from policies.model.dra.support import Support, WakeUp, table
from policies.model.dra.usage import DraUsage

OUTCOMES = {
    "fails": "No node would be added",
    "unconfirmed": "Waking is unconfirmed",
    "unknown": "Waking could not be checked",
}

EXAMPLE = Example(
    refused="pools: {ci-training-l40s: {gpuAccess: dra}}",
    accepted="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        guardrails: {budget: {idleMonthly: 1200}}
    """,
)


@rule("dra-scale-from-zero", scope="both", waivable=False, example=EXAMPLE)
def dra_scale_from_zero(context: DraContext) -> Iterator[Finding]:
    """A GPU pool that uses DRA must not reach zero nodes where its autoscaler cannot wake it.

    To add the first node for a pod with a ResourceClaim, an autoscaler has to predict the
    ResourceSlices of a node that does not exist yet. Most cannot, and the pod stays Pending.
    Starting the pool at one node only hides this: cluster-autoscaler remembers that node until it
    restarts.
    """
    usage, support = DraUsage(context), Support(context)
    reads = usage.reads()
    for pool, use in usage.uses.items():
        if not (zero := _way_to_zero(pool.size)):
            continue
        if (wake_up := support.wake_up(pool)).waking != "works":
            finding = _cannot_wake(pool, use, wake_up, *zero)
            if context.whole or finding.level == "block":
                yield finding
        elif blind := sorted(reads[pool] & table().autoscalers[pool.autoscaler].blind_to):
            yield pool.finding(
                "warn",
                f"Pool {pool.name} may not wake from zero nodes for claims that select on a device.",
                [
                    f"Claims that can land on it select on {', '.join(blind)}.",
                    "The devices that its autoscaler predicts lack that, or differ in it.",
                ],
                [
                    "choose the pool with a node selector, in place of the claim's",
                    _keep_one_node(pool),
                ],
            )
    if context.whole:
        yield from _misspelt_pools(context)


def _way_to_zero(size: PoolBounds) -> tuple[Level, str] | None:
    if size.autoscaled is False or size.maximum == 0:
        return None
    if size.autoscaled and size.minimum == 0:
        minimum = "unset" if size.minimum_unset else 0
        return "block", f"It can reach zero nodes: {size.minimum_key} is {minimum}."
    if size.autoscaled and size.initial == 0:
        why = f"{size.initial_key} is 0, and autoscalers do not raise a pool to its minimum."
        # Fixing a live pool leaves its ignored initial size at 0, and must pass.
        if size.initial_ignored:
            return "warn", f"Unless it is live already, it starts at zero nodes: {why}"
        return "block", f"It starts at zero nodes: {why}"
    if size.minimum_pending:
        return "warn", f"It may reach zero nodes: {size.minimum_key} is not known until it exists."
    bounds = (size.minimum, size.initial)
    if None in bounds or (size.autoscaled is None and 0 in bounds):
        return "unchecked", "It may reach zero nodes: its size is not known until `up`."
    return None


def _cannot_wake(pool: DraPool, use: DraUse, wake_up: WakeUp, level: Level, zero: str) -> Finding:
    if use.certainty == "suspected" or wake_up.waking == "unconfirmed":
        level = "warn"
    elif level == "block" and "unknown" in (use.certainty, wake_up.waking):
        level = "unchecked"
    sure = use.certainty == "sure"
    cannot, would = ("cannot", "would") if level == "block" else ("may not", "may")
    detail = [
        f"It {'uses' if sure else 'may use'} DRA: {use.reason}.",
        zero,
        f"{OUTCOMES[wake_up.waking]}: {wake_up.why}.",
        f"See the row {pool.autoscaler} of the support table of {table().date}, in docs/dra.md.",
    ]
    fixes = [
        *wake_up.fixes,
        "" if sure else f"add {pool.name} to guardrails.devicePluginPools, if it does not use DRA",
        f"{use.undo or 'use the device plugin'}, and have its pods ask for {GPU}",
        *table().autoscalers[pool.autoscaler].other_fixes,
        _keep_one_node(pool),
    ]
    summary = (
        f"Pool {pool.name} {cannot} wake from zero nodes, "
        f"so pods with a GPU claim {would} stay Pending."
    )
    return pool.finding(level, summary, detail, fixes)


def _keep_one_node(pool: DraPool) -> str:
    size = pool.size
    keys = [size.minimum_key] if not size.minimum or size.minimum_pending else []
    if size.initial_key not in ("", *keys) and (size.initial == 0 or not keys):
        keys.append(size.initial_key)
    # A key with a slash is an annotation, which takes text.
    edits = " and ".join(
        f'{key}: "1"' if "/" in key else f"{key}: 1" for key in keys or [size.minimum_key]
    )
    return f"set {edits}{pool.always_on}"


def _misspelt_pools(context: DraContext) -> Iterator[Finding]:
    names = {name for pool in context.plan.pools for name in (pool.name, pool.alias) if name}
    if missing := sorted(context.settings.dra_pools - names):
        yield Finding(
            "unchecked",
            "A pool that uses DRA may pass unchecked, because guardrails.draPools has a wrong name.",
            detail=f"This stack has no pool {' or '.join(missing)}.{did_you_mean(missing[0], names)}",
            fixes=f"correct {missing[0]} in guardrails.draPools, or remove it",
            path=("guardrails", "draPools"),
        )
