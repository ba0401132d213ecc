"""A survey, for people and as JSON."""

import math
from collections.abc import Callable
from typing import Any

from capacity.availability import STOCK_WORDS
from capacity.pricing import cents
from capacity.scheduling import node_selector, node_taints, tolerations
from capacity.text import sentence
from poolctl.gpus.ranking import Candidate, Offer, figures
from poolctl.gpus.survey import Survey
from poolctl.markup import Screen, Span, Tone

Json = dict[str, Any]

MOST_ALTERNATIVES = 6
STOCK_TONES: dict[str | None, Tone] = {"available": "green", "scarce": "yellow"}


def show(survey: Survey, screen: Screen) -> None:
    cluster = survey.cluster
    screen.line((f"GPUs in {', '.join(survey.zones)}", "bold"), f", for cluster {cluster.name}")
    screen.line((f"Account data: {survey.account.source}", "dim"))
    show_offers(survey.offers, screen, survey.pools_of)
    _show_pools(survey, screen)
    _show_nodes(survey, screen)
    _show_errors(survey, screen)
    show_recommendation(survey, screen)


def show_offers(
    offers: list[Offer], screen: Screen, pools_of: Callable[[Offer], list[str]] = lambda _: []
) -> None:
    if not offers:
        return
    for zone in (zones := dict.fromkeys(offer.zone for offer in offers)):
        if len(zones) > 1:
            screen.heading(f"Types in {zone}")
        else:
            screen.line()
        screen.table(
            ("Type", "GPUs", ">TFLOPS", ">EUR/h", "Stock", ">Quota", "Pool"),
            (_offer_row(offer, pools_of(offer)) for offer in offers if offer.zone == zone),
        )
    screen.line(
        (
            f"TFLOPS: dense FP16 of the whole node, as of {figures()['date']}. "
            "Quota: in use/limit.",
            "dim",
        )
    )


def show_recommendation(survey: Survey, screen: Screen) -> None:
    if passed_over := [ranked for ranked in survey.ranking if ranked is not survey.best]:
        screen.heading("Passed over")
        for ranked in passed_over:
            name = ranked.candidate.name
            screen.line(f"{name}: {ranked.reason}.")
            if fix := survey.fallbacks.get(name):
                screen.fix(fix)
    screen.line()
    if best := survey.best:
        name, offer = best.candidate.name, best.candidate.offer
        about = f" ({offer.label}, {_price(offer)} EUR/h)" if offer else ""
        screen.line(("Recommended: ", "bold"), (name, "green"), f"{about}: {best.reason}.")
        live = best.candidate.state.pool
        screen.how_to_land(name, node_taints(live.taints, live.tags))
    else:
        screen.line((f"{nothing_usable(survey)}.", "red"))
        _show_elsewhere(survey, screen)


def nothing_usable(survey: Survey) -> str:
    that = f" that matches {survey.criteria.filter!r}" if survey.criteria.filter else ""
    if survey.criteria.group:
        return f"No pool of the group {survey.criteria.group}{that} is usable now"
    if survey.ranking:
        return f"No GPU pool{that} is usable now"
    return f"Cluster {survey.cluster.name} has no GPU pool{that} in {', '.join(survey.zones)}"


def _offer_row(offer: Offer, pools: list[str]) -> list[Span]:
    if offer.supply.quota is None:
        quota = "unknown"
    else:
        quota = (
            "unlimited"
            if offer.supply.quota == math.inf
            else f"{len(offer.supply.servers)}/{offer.supply.quota:g}"
        )
    stock = "retired" if offer.type.end_of_service else STOCK_WORDS[offer.supply.stock]
    return [
        offer.type.name,
        offer.label,
        f"{offer.tflops:,}" if offer.tflops else "-",
        _price(offer),
        (stock, STOCK_TONES.get(offer.supply.stock, "red")),
        (quota, "" if offer.supply.quota_left else "red"),
        ", ".join(pools) or "-",
    ]


def _price(offer: Offer) -> str:
    return str(cents(offer.price)) if offer.type.hourly_price else "?"


def _show_pools(survey: Survey, screen: Screen) -> None:
    rows: list[list[Span]] = []
    for pool in (candidate.state.pool for candidate in survey.candidates):
        status = "parked" if pool.is_parked and pool.status == "ready" else pool.status
        tone: Tone = "" if status == "ready" else "yellow"
        rows.append(
            [
                pool.name,
                pool.node_type,
                pool.zone,
                str(pool.size),
                str(pool.max_nodes),
                (status, tone),
            ]
        )
    _section(screen, "GPU pools", ("Pool", "Type", "Zone", ">Size", ">Max", "Status"), rows)


def _show_nodes(survey: Survey, screen: Screen) -> None:
    rows: list[list[Span]] = [
        [node.name, candidate.name, node.status]
        for candidate in survey.candidates
        for node in candidate.state.alive
    ]
    _section(screen, "Running GPU nodes", ("Node", "Pool", "Status"), rows)


def _show_errors(survey: Survey, screen: Screen) -> None:
    screen.heading("Provisioning errors" if survey.errors else "Provisioning errors: none")
    for pool, node, message in survey.errors:
        screen.line(f"{pool}{f', node {node}' if node else ''}: ", (message, "red"))
    if survey.errors:
        screen.line("These can stall the autoscaler for other pools too.")
        screen.fix("run `poolctl doctor`")


def _show_elsewhere(survey: Survey, screen: Screen) -> None:
    if survey.elsewhere:
        screen.heading("These have both stock and quota")
    else:
        screen.line("No other type or zone that was read has both stock and quota.")
        screen.fix("add `--wait 30m` to wait for stock", "ask Scaleway for quota")
    for offer in survey.elsewhere[:MOST_ALTERNATIVES]:
        if pools := survey.pools_of(offer):
            how = f"see pool {', '.join(pools)}"
        else:
            how = (
                "add a pool"
                if offer.zone.startswith(survey.cluster.region)
                else "needs a cluster in that region"
            )
        stock = STOCK_WORDS[offer.supply.stock]
        screen.line(f"{offer.type.name} in {offer.zone} ({stock}, {_price(offer)} EUR/h): {how}")
    if (more := len(survey.elsewhere) - MOST_ALTERNATIVES) > 0:
        screen.line(f"And {more} more, which --format json lists without --best.")
    if survey.unread:
        screen.line(
            f"Could not look at {', '.join(survey.unread)}. {next(iter(survey.unread.values()))}"
        )


def _section(screen: Screen, title: str, header: tuple[str, ...], rows: list[list[Span]]) -> None:
    screen.heading(title if rows else f"{title}: none")
    if rows:
        screen.table(header, rows)


def recommendation(survey: Survey) -> Json:
    """All that a pod needs in order to land there."""
    if not survey.best:
        return {"pool": None, "type": None, "nodeSelector": None, "tolerations": None}
    pool = survey.best.candidate.state.pool
    return {
        "pool": pool.name,
        "type": pool.node_type,
        "nodeSelector": node_selector(pool.name),
        "tolerations": tolerations(node_taints(pool.taints, pool.tags)),
    }


def document(survey: Survey) -> Json:
    ranking = {
        each.candidate.name: {"outcome": each.outcome, "reason": each.reason}
        for each in survey.ranking
    }
    filtered = {"outcome": "filtered", "reason": "it does not match the filter"}
    return recommendation(survey) | {
        "cluster": survey.cluster.name,
        "zones": survey.zones,
        "time": survey.account.taken_at.isoformat(timespec="seconds"),
        "source": survey.account.source,
        "types": [_offer_entry(offer, survey) for offer in survey.offers],
        "pools": [
            _pool_entry(candidate) | ranking.get(candidate.name, filtered)
            for candidate in survey.candidates
        ],
        "errors": [error._asdict() for error in survey.errors],
        "alternatives": [_offer_entry(offer, survey) for offer in survey.elsewhere],
        "fallbacks": {name: sentence(fix) for name, fix in survey.fallbacks.items()},
        "unreadZones": survey.unread,
    }


def _offer_entry(offer: Offer, survey: Survey) -> Json:
    return {
        "type": offer.type.name,
        "zone": offer.zone,
        "label": offer.label,
        "gpus": offer.type.gpus,
        "gpuMemory": offer.type.gpu_memory,
        "tflops": offer.tflops,
        "hourly": offer.type.hourly_price or None,
        "stock": offer.supply.stock,
        "quota": "unlimited" if offer.supply.quota == math.inf else offer.supply.quota,
        "inUse": len(offer.supply.servers),
        "pools": survey.pools_of(offer),
    }


def _pool_entry(candidate: Candidate) -> Json:
    pool = candidate.state.pool
    return {
        "name": pool.name,
        "type": pool.node_type,
        "zone": pool.zone,
        "size": pool.size,
        "maxSize": pool.max_nodes,
        "slicesPerGpu": candidate.offer.slices.per_gpu if candidate.offer else None,
        "status": pool.status,
        "nodes": [{"name": node.name, "status": node.status} for node in candidate.state.nodes],
    }
