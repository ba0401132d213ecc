"""A stack's costs: with bars for the terminal, as Markdown and as JSON."""

from decimal import Decimal
from typing import Any

from capacity.pricing import HOURS_A_MONTH, LIST_PRICES_OF, cents
from poolctl.cost.estimate import Costs, PoolCost, changes, extra_changes
from poolctl.markup import Screen, markdown_table, markdown_text

BAR_WIDTH = 12
HEADER = ("Pool", "Type", ">Nodes", ">EUR/h", ">Idle EUR", ">Peak EUR")
CHANGE_HEADER = ("Pool", "Change", ">Idle EUR", ">Peak EUR")
COVERS = (
    f"Prices are before tax, at {HOURS_A_MONTH} hours a month. Idle is a month with no job: "
    "each pool at its minimum, or more for always-on pods and warm hours. Peak is each pool at its "
    "maximum. The total and the budget cover the instances alone, at catalog "
    f"prices. Root disks and nodes' public IPs are at the list prices of {LIST_PRICES_OF}. Other "
    "volumes, gateways, load balancers and a dedicated control plane are extra."
)


def show(costs: Costs, before: Costs | None, screen: Screen) -> None:
    highest = max((pool.peak for pool in costs.pools), default=Decimal())
    bars = (_bar(pool.idle, pool.peak, highest) for pool in costs.pools)
    screen.table((*HEADER, "█ idle ░ peak"), ((*row, next(bars, "")) for row in _rows(costs)))
    screen.heading("Budget" if costs.budget_uses else "Budget: none is set in guardrails.budget")
    for each in costs.budget_uses:
        bar = _bar(each.amount, each.limit, max(each.amount, each.limit)).ljust(BAR_WIDTH)
        screen.line(f"{each.title:<22} ", (bar, "red" if each.is_over else "green"), f"  {each}")
    if before:
        changed = changes(before, costs) or extra_changes(before, costs)
        screen.heading("Change" if changed else "Change: none")
        if changed:
            screen.table(CHANGE_HEADER, _change_rows(before, costs))
    screen.line()
    for reason in left_out(costs, before):
        screen.paragraph(reason, "red")
    for warning in costs.warnings:
        screen.paragraph(warning, "yellow")
    screen.paragraph(COVERS, "dim")


def document(costs: Costs, before: Costs | None) -> dict[str, Any]:
    budget = {
        each.key: {"amount": float(each.amount), "limit": float(each.limit), "over": each.is_over}
        for each in costs.budget_uses
    }
    result = _months(costs.idle, costs.peak) | {
        "pools": [_pool(pool) for pool in costs.pools],
        **{each.key: _months(each.idle, each.peak) for each in [*costs.extras, costs.all_together]},
        "budget": budget,
        "warnings": costs.warnings,
        "currency": "EUR",
        "hoursAMonth": HOURS_A_MONTH,
        "covers": COVERS,
        "unpriced": left_out(costs, before),
    }
    if before:
        pools = [
            {"name": each.name, "change": each.what} | _months(each.idle, each.peak)
            for each in changes(before, costs)
        ]
        result["change"] = _months(costs.idle - before.idle, costs.peak - before.peak) | {
            "pools": pools
        }
    return result


def _pool(pool: PoolCost) -> dict[str, Any]:
    sizes = {"minSize": pool.min_nodes, "maxSize": pool.max_nodes, "hourly": float(pool.hourly)}
    sizes |= {"idleNodes": round(float(pool.idle_nodes), 3)}
    return (
        {"name": pool.name, "type": pool.type, "zone": pool.zone}
        | sizes
        | _months(pool.idle, pool.peak)
        | {"alwaysOn": list(pool.always_on)}
    )


def _months(idle: Decimal, peak: Decimal) -> dict[str, Any]:
    return {"idleMonthly": float(cents(idle)), "peakMonthly": float(cents(peak))}


def _bar(solid: Decimal, whole: Decimal, scale: Decimal) -> str:
    """Any amount above 0 shows."""
    dark, both = (
        max(round(amount / scale * BAR_WIDTH), 1) if amount else 0 for amount in (solid, whole)
    )
    return ("█" * dark).ljust(both, "░")


def _rows(costs: Costs) -> list[tuple[str, ...]]:
    return [
        *(
            (
                pool.name,
                pool.type,
                pool.nodes,
                f"{pool.hourly:.4f}",
                f"{cents(pool.idle):,}",
                f"{cents(pool.peak):,}",
            )
            for pool in costs.pools
        ),
        ("Total", "", "", "", f"{costs.idle:,}", f"{costs.peak:,}"),
        *(
            (each.title, "", "", "", f"{each.idle:,}", f"{each.peak:,}")
            for each in [*costs.extras, costs.all_together]
        ),
    ]


def _change_rows(before: Costs, after: Costs) -> list[tuple[str, ...]]:
    return [
        *(
            (change.name, change.what, _signed(change.idle), _signed(change.peak))
            for change in changes(before, after)
        ),
        ("Total", "", _signed(after.idle - before.idle), _signed(after.peak - before.peak)),
        *(
            (each.title, "", _signed(each.idle), _signed(each.peak))
            for each in extra_changes(before, after)
        ),
    ]


def left_out(costs: Costs, before: Costs | None) -> list[str]:
    return [
        *costs.unpriced,
        *(f"Before: {reason}" for reason in (before.unpriced if before else [])),
    ]


def markdown(costs: Costs, before: Costs | None = None) -> str:
    """It has no heading, so that it fits under any."""
    blocks = [markdown_table(HEADER, _rows(costs))]
    if costs.budget_uses:
        blocks.append(
            "\n".join(
                f"- {each.title}: {f'**{each}**' if each.is_over else each}"
                for each in costs.budget_uses
            )
        )
    if before:
        changed = changes(before, costs) or extra_changes(before, costs)
        blocks.append(
            markdown_table(CHANGE_HEADER, _change_rows(before, costs))
            if changed
            else "No change in cost."
        )
    return "\n\n".join(
        [*blocks, *map(markdown_text, [*left_out(costs, before), *costs.warnings]), COVERS]
    )


def _signed(amount: Decimal) -> str:
    return f"{cents(amount):+,}" if cents(amount) else "0.00"
