from collections.abc import Iterator

from policies.findings import Example, Finding, rule
from policies.model.dra.plan import DraContext, DraObject
from policies.model.dra.versions import DEVICES_PER_CLAIM

LIMIT = f"One allocation holds {DEVICES_PER_CLAIM}, though the API server accepts a larger claim."

EXAMPLE = Example(
    refused="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        workloads: {train: {pool: ci-training-l40s, sharedClaim: gpu, gpus: 33}}
    """,
    accepted="""
        pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
        workloads: {train: {pool: ci-training-l40s, sharedClaim: gpu, gpus: 1}}
        guardrails: {budget: {idleMonthly: 1200}}
    """,
)


@rule("dra-claim-size", scope="resource", example=EXAMPLE)
def dra_claim_size(context: DraContext) -> Iterator[Finding]:
    """A claim must not ask for more devices than one allocation holds.

    An allocation lists at most 32 devices. The API server accepts a larger claim, and the scheduler
    never places its pod. Of the alternatives in `firstAvailable`, the smallest counts.
    """
    for claim in context.plan.objects:
        if claim.devices > DEVICES_PER_CLAIM:
            yield claim.finding(
                "block",
                f"{claim.name} asks for at least {claim.devices} devices, "
                "so its pods would stay Pending.",
                [LIMIT],
                [_lower(claim), "split it into several claims"],
            )
        elif not claim.devices_known:
            yield claim.finding(
                "unchecked",
                f"{claim.name} may ask for too many devices, so its pods may stay Pending.",
                ["A count is not known until `up`.", LIMIT],
                ["write each count as a plain number"],
            )


def _lower(claim: DraObject) -> str:
    if claim.path[:1] == ("workloads",):
        return f"set workloads.{claim.path[1]}.gpus: 1, or up to the GPUs of one node"
    return f"lower its counts to {DEVICES_PER_CLAIM} in all"
