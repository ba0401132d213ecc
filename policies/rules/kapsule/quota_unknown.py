from collections.abc import Iterator

from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan
from policies.quota_advice import ask_for

EXAMPLE = Example(
    account="quota: {L4-1-24G: null}",
    refused="pools: {ci-training-l40s: {kind: gpu, type: L4-1-24G}}",
    accepted="""
        pools: {ci-training-l40s: {kind: gpu, type: L4-1-24G}}
        guardrails: {waivers: [{rule: quota-unknown, pool: ci-training-l40s, reason: it is 1, until: '2027-01-31'}]}
    """,
)


@rule("quota-unknown", scope="resource", example=EXAMPLE)
def quota_unknown(context: Context) -> Iterator[Finding]:
    """The account must list a quota for a GPU type. For other types, a missing quota is a warning.

    What a missing entry, or one with no limit, means is unconfirmed. Most GPU quotas start at 0, so
    it is not read as "unlimited".
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    if context.supply(pool).quota is None and context.instance_type(pool):
        need = context.quota_need(pool)
        waive = context.waive("quota-unknown", pool, "seen in the console")
        yield pool.finding(
            "block" if context.is_gpu(pool) else "warn",
            f"Pool {pool.name} may never get a node: the account lists no quota for {pool.type}.",
            "type",
            detail=[
                f"The quota {need.name} has no value for {pool.zone}.",
                "If that means 0, the pool's nodes will stick in creation_error.",
            ],
            fixes=[
                f"if the Scaleway console shows a quota of {need.needed:,} or more, {waive}",
                ask_for(need),
                context.other_type(pool),
            ],
            pre_existing=context.is_kept(pool),
            quota=need,
        )
