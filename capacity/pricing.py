"""The arithmetic behind both the `budget` rule and `poolctl cost`."""

from decimal import ROUND_HALF_UP, Decimal

from capacity.errors import Unavailable
from capacity.pools import NodePool
from capacity.scaleway.records import InstanceType
from capacity.warm import average_nodes

HOURS_A_MONTH = 730

# The Instance catalog lacks these. They are Scaleway's list prices in EUR an hour, as others have
# quoted them.
LIST_PRICES_OF = "November 2026"
DISK_GB_HOURLY = {
    "sbs_5k": Decimal("0.000130"),
    "sbs_15k": Decimal("0.000177"),
    "l_ssd": Decimal("0.000049"),
}
IP_HOURLY = Decimal("0.005")


def hourly(type: InstanceType) -> Decimal:
    if not type.hourly_price:
        raise Unavailable(
            f"The catalog gives no price for {type.name}. Check it in the Scaleway console."
        )
    return Decimal(str(type.hourly_price))


def monthly(type: InstanceType, nodes: int | Decimal) -> Decimal:
    """Unrounded, so that a total is rounded once."""
    return hourly(type) * HOURS_A_MONTH * nodes


def idle_size(pool: NodePool, always_on: int = 0) -> Decimal:
    """The pool's nodes on average, over a month with no job.

    `always_on` is how many nodes its pods that never end keep up. Warm hours count too.
    """
    windows = frozenset(pool.warm if pool.autoscaling else ())
    return average_nodes(windows, max(pool.min_nodes, always_on))


def disks_monthly(pool: NodePool, nodes: int | Decimal) -> Decimal:
    """b_ssd is no longer sold, and is counted as sbs_5k."""
    price = DISK_GB_HOURLY.get(pool.root_volume_type or "", DISK_GB_HOURLY["sbs_5k"])
    return price * (pool.root_volume_gb or 0) * HOURS_A_MONTH * nodes


def ips_monthly(pool: NodePool, nodes: int | Decimal) -> Decimal:
    return Decimal() if pool.private else IP_HOURLY * HOURS_A_MONTH * nodes


def cents(amount: Decimal | float) -> Decimal:
    return Decimal(str(amount)).quantize(Decimal("0.01"), ROUND_HALF_UP)


def euros(amount: Decimal | float) -> str:
    return f"{cents(amount):,} EUR"
