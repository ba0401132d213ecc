from collections.abc import Iterator
from contextlib import suppress

from capacity.errors import Unavailable
from capacity.quantities import GB, GIB, gibibytes
from capacity.scaleway.names import region_of
from capacity.text import closest
from policies.findings import Example, Finding, rule
from policies.model.context import Context
from policies.model.plan import PoolPlan

# Kapsule refuses the types with 1 or 2 GiB, and takes those with 4.
LEAST_MEMORY = 4 * GIB

EXAMPLE = Example(
    refused="pools: {ci-training-h100: {zone: fr-par-1}}",
    accepted="pools: {ci-compile-cpu: {zone: fr-par-1}}",
)


@rule("instance-type", scope="resource", example=EXAMPLE)
def instance_type(context: Context) -> Iterator[Finding]:
    """A pool's type must be sold in its zone, in service, and big enough for Kapsule.

    Otherwise `up` fails halfway, and a pool that was being replaced is already gone.
    """
    return context.each_pool(_check)


def _check(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    if not (type := context.instance_type(pool)):
        cause = f"{pool.type} is not in the catalog of {pool.zone}"
        detail, fixes = _not_sold(context, pool)
    elif type.end_of_service:
        cause, detail = f"{pool.type} is past its end of service", ""
        fixes = [context.other_type(pool)]
    elif type.memory < LEAST_MEMORY:
        cause = f"Kapsule refuses {pool.type}"
        detail = (
            f"It has {gibibytes(type.memory)} of memory. Kapsule needs {gibibytes(LEAST_MEMORY)}."
        )
        fixes = [context.other_type(pool, "DEV1-M")]
    elif pool.root_volume_type == "l_ssd" and (pool.root_volume_gb or 1) * GB > type.local_disk:
        cause = "its l_ssd root volume does not fit"
        detail = f"{pool.type} has {type.local_disk // GB} GB of local storage."
        fixes = [pool.set(rootVolumeType="sbs_5k")]
    else:
        return
    with suppress(Unavailable):  # The finding is certain all the same.
        if undo := context.undo(pool):
            fixes = [undo, *(fix for fix in fixes if not undo.startswith(fix))]
    yield pool.finding(
        "block",
        f"Pool {pool.name} could start no node: {cause}.",
        "type",
        detail=detail,
        fixes=fixes,
        pre_existing=context.is_kept(pool),
    )


def _not_sold(context: Context, pool: PoolPlan) -> tuple[str, list[str]]:
    """A reason, and the fixes."""
    account, other = context.account, context.other_type(pool, which=" that the zone sells")
    with suppress(Unavailable):
        in_region = account.zones(region_of(pool.zone))
        if zones := [zone for zone in in_region if pool.type in account.catalog(zone)]:
            usable = [zone for zone in zones if account.quota(pool.type, zone) != 0]
            moves = [pool.set(zone=zone) for zone in usable if context.can_delete(pool)]
            return f"It is sold in {' and '.join(zones)}.", [*moves, other]
    if not (catalog := account.catalog(pool.zone)):
        return "Scaleway sells nothing there.", [f"correct {pool.place('zone')}"]
    meant = closest(pool.type, catalog)
    return "", [context.other_type(pool, meant) if meant else other]
