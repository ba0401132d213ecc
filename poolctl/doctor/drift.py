"""Where the stack file and the live cluster disagree.

Each is a warning: the file may just be ahead of `up`.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from capacity.pool_state import PoolState
from policies.model.differences import Difference, compare, from_api, from_spec, pool_differences
from policies.model.fields import CLUSTER_FIELDS, Effect
from poolctl.doctor.facts import Examination, Symptom
from pools.spec import StackSpec

MEND = "Edit the stack file to match, or apply it: `pulumi refresh`, then `pulumi up`."
PARKING_KEYS = ("autoscaling", "size", "minSize", "maxSize")


def drift(facts: Examination, lowered: Collection[str | None]) -> Iterator[Symptom]:
    """`lowered` names the pools whose bounds are told already, as parked or held."""
    if not (stack := facts.stack):
        return
    cluster = facts.cluster
    differences = compare(
        CLUSTER_FIELDS, from_api(CLUSTER_FIELDS, cluster), from_spec(CLUSTER_FIELDS, stack.cluster)
    )
    # The version is compared as the file writes it, and shown as it runs.
    shown = [
        replace(each, before=cluster.version) if each.key == "version" else each
        for each in differences
    ]
    yield from _differing(None, shown)
    for state in facts.states:
        if state.pool.status != "deleting":
            yield from _of_pool(stack, state, PARKING_KEYS if state.pool.name in lowered else ())
    live = {state.pool.name for state in facts.states}
    for name in (name for name in stack.enabled_pools if name not in live):
        message = f"Pool {name} is in the stack file, and not in the cluster."
        mend = "Run `pulumi refresh`, then `pulumi up`."
        yield Symptom("warn", "drift", name, message, "Pods that select it stay Pending.", mend)


def _of_pool(stack: StackSpec, state: PoolState, told: Collection[str]) -> Iterator[Symptom]:
    live = state.pool
    if declared := stack.enabled_pools.get(live.name):
        differences = pool_differences(live.name, declared, stack.cluster, live)
        yield from _differing(live.name, [each for each in differences if each.key not in told])
    elif not live.is_parked:
        how = "the stack file drops it" if live.name in stack.pools else "not in the stack file"
        yield Symptom(
            "warn",
            "drift",
            live.name,
            f"Pool {live.name} ({live.node_type}) is in the cluster, and {how}.",
            "No rule checks it, and the budget leaves it out.",
            "`pulumi up` removes it if the stack owns it. "
            "If not, delete it, or declare it: see `poolctl adopt`.",
        )


def _differing(pool: str | None, differences: list[Difference]) -> Iterator[Symptom]:
    if not differences:
        return
    what = f"pool {pool}" if pool else "the cluster"
    if any(each.replaces and (pool or each.key != "type") for each in differences):
        blocks = (
            f"That replaces {what}, "
            f"which `pulumi up` refuses{' while it has running nodes' if pool else ''}."
        )
    elif any(each.effect is not Effect.IN_PLACE for each in differences):
        blocks = (
            "`pulumi up` undoes a change that was made by hand, "
            "and refuses if that would cost a running node."
        )
    else:
        blocks = "Nothing, but `pulumi up` undoes a change that was made by hand."
    message = (
        f"The stack file differs from {what}, and would change {'; '.join(map(str, differences))}."
    )
    yield Symptom("warn", "drift", pool, message, blocks, MEND)
