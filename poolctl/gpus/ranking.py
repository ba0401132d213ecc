"""Which pool to use now, and why not each of the others. Nothing here asks the API."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

from capacity.availability import Obstacle, Supply
from capacity.pool_state import PoolState
from capacity.pricing import euros
from capacity.quantities import GIB, gibibytes
from capacity.scaleway.records import InstanceType
from capacity.slices import Slices
from capacity.text import counted

Preference = Literal["fastest", "cheapest", "value"]

WORSE = {
    "fastest": "it is slower than",
    "cheapest": "it costs more than",
    "value": "it gives less for a euro than",
}


@cache
def figures() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("figures.yaml").read_bytes()))


@dataclass(frozen=True)
class Offer:
    """A GPU type in a zone."""

    type: InstanceType
    supply: Supply
    slices: Slices = field(default_factory=Slices)  # as a pool cuts it up

    @property
    def zone(self) -> str:
        return self.supply.zone

    @property
    def label(self) -> str:
        """Such as `H100 PCIe 1x80GB`."""
        model = (self.type.gpu_name or "GPU").replace("-", " ")
        label = f"{model} {self.type.gpus}x{round(self.type.gpu_memory / GIB)}GB"
        return f"{label} in {self.slices}s" if self.slices.is_shared else label

    @property
    def tflops(self) -> int | None:
        """Of the whole node."""
        each = figures()["gpus"].get(self.type.gpu_name, {}).get("tflops")
        return int(each * self.type.gpus) if each else None

    @property
    def price(self) -> float:
        """EUR an hour. A price that the catalog leaves out is not taken for a bargain."""
        return self.type.hourly_price or math.inf


@dataclass(frozen=True)
class Criteria:
    filter: str = ""
    prefer: Preference = "fastest"
    min_gpu_memory: int = 0  # bytes, for each GPU
    max_price: float = math.inf  # EUR an hour, for the node
    group: str | None = None
    members: Sequence[str] = ()  # of that group, whose order takes the place of `prefer`

    def matches(self, type: str, label: str = "") -> bool:
        return self.filter.upper().replace("_", "-") in type or self.filter.upper() in label.upper()

    def includes(self, pool: str) -> bool:
        return self.group is None or pool in self.members

    def objections(self, offer: Offer) -> list[str]:
        found = []
        if (memory := offer.slices.memory(offer.type.gpu_memory)) < self.min_gpu_memory:
            units = "MIG slices" if offer.slices.mig else "GPUs"
            found.append(f"its {units} have {gibibytes(memory)} each, under --min-gpu-memory")
        if offer.price > self.max_price:
            price = (
                f"costs {euros(offer.price)} an hour, over"
                if offer.type.hourly_price
                else "has no price to hold to"
            )
            found.append(f"it {price} --max-price")
        return found

    def merit(self, offer: Offer) -> float:
        """Rounded, so that the sizes of one GPU tie on value."""
        speed = (offer.tflops or 0) * offer.slices.share
        return round(
            {"fastest": speed, "cheapest": -offer.price, "value": speed / offer.price}[self.prefer],
            6,
        )


@dataclass(frozen=True)
class Candidate:
    state: PoolState
    offer: Offer | None  # None where the pool's type has left the catalog
    obstacles: Sequence[Obstacle]

    @property
    def name(self) -> str:
        return self.state.pool.name


@dataclass(frozen=True)
class Ranked:
    candidate: Candidate
    outcome: Literal["recommended", "usable", "unusable"]
    reason: str


def rank(candidates: Iterable[Candidate], criteria: Criteria) -> list[Ranked]:
    """The candidates that match the filter, best first, and the unusable last."""
    matching = [
        each
        for each in candidates
        if criteria.includes(each.name)
        and criteria.matches(each.state.pool.node_type, each.offer.label if each.offer else "")
    ]
    usable: list[Candidate] = []
    unusable = []
    for candidate in sorted(matching, key=lambda each: _order(each, criteria)):
        if faults := _faults(candidate, criteria):
            unusable.append(Ranked(candidate, "unusable", "; ".join(faults)))
        else:
            usable.append(candidate)
    return [
        *(Ranked(best, "recommended", _strength(best)) for best in usable[:1]),
        *(Ranked(other, "usable", _why_second(other, usable[0], criteria)) for other in usable[1:]),
        *unusable,
    ]


def alternatives(
    offers: Iterable[Offer], ranking: list[Ranked], criteria: Criteria, region: str
) -> list[Offer]:
    """What has both stock and quota, other than what was just passed over.

    What the filter asks for comes first.
    """
    tried = {
        (each.candidate.state.pool.node_type, each.candidate.state.pool.zone) for each in ranking
    }
    return sorted(
        (
            offer
            for offer in offers
            if (offer.type.name, offer.zone) not in tried
            and not offer.supply.obstacles()
            and not criteria.objections(offer)
        ),
        key=lambda offer: (
            not criteria.matches(offer.type.name, offer.label),
            not offer.zone.startswith(region),
            -criteria.merit(offer),
        ),
    )


def _order(candidate: Candidate, criteria: Criteria) -> tuple[float, bool, bool, float, str]:
    if criteria.group:
        return criteria.members.index(candidate.name), False, False, 0, candidate.name
    if not (offer := candidate.offer):
        return math.inf, True, True, math.inf, candidate.name
    is_low = offer.supply.stock != "available"
    return -criteria.merit(offer), not candidate.state.ready, is_low, offer.price, candidate.name


def _faults(candidate: Candidate, criteria: Criteria) -> list[str]:
    pool = candidate.state.pool
    if candidate.offer:
        objections = criteria.objections(candidate.offer)
    elif criteria.min_gpu_memory or criteria.max_price < math.inf:
        objections = [f"{pool.node_type} is not in the catalog of {pool.zone}"]
    else:
        objections = []
    return list(dict.fromkeys([*objections, *map(str, candidate.obstacles)]))


def _strength(best: Candidate) -> str:
    if best.state.ready:
        return f"it has {counted(len(best.state.ready), 'ready node')}"
    is_scarce = best.offer and best.offer.supply.stock == "scarce"
    return "it can start a node, though stock is low" if is_scarce else "it can start a node"


def _why_second(other: Candidate, best: Candidate, criteria: Criteria) -> str:
    if criteria.group:
        return f"it comes after {best.name} in the group {criteria.group}"
    if not other.offer or (criteria.prefer != "cheapest" and not other.offer.tflops):
        return f"it has no FP16 figure, so it ranks after {best.name}"
    if best.offer and criteria.merit(other.offer) < criteria.merit(best.offer):
        return f"{WORSE[criteria.prefer]} {best.name}"
    return f"it ties with {best.name}, which goes first by ready nodes, stock, price and name"
