"""Amounts of memory and CPU, as Kubernetes and people write them."""

import re
from decimal import Decimal
from functools import lru_cache

GIB = 2**30
GB = 10**9

_NUMBER = r"(\d{1,15}(?:\.\d+)?(?:[eE]\d{1,2})?|\.\d+)"
_MEMORY = re.compile(rf"{_NUMBER}\s*(?:([kmgtp])(i?)b?|b)?", re.IGNORECASE)
_CPU = re.compile(rf"{_NUMBER}\s*(m?)")
_QUANTITY = re.compile(
    r"\+?(\d{1,20}(?:\.\d*)?|\.\d+)(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d{1,2}))?"
)


@lru_cache(4096)
def parse_quantity(text: str) -> Decimal:
    """As the API server reads a request or a limit. It is stricter than the two functions below."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match:
        raise ValueError("is not a Kubernetes quantity")
    number, binary, decimal, exponent = match.groups()
    if binary:
        return Decimal(number) * Decimal(1024) ** ("KMGTPE".index(binary) + 1)
    power = 3 * ("num kMGTPE".index(decimal) - 3) if decimal else int(exponent or 0)
    return Decimal(number).scaleb(power)


def quantity(value: object) -> Decimal | None:
    """Of any value in a manifest. None where it is missing, or is no quantity."""
    try:
        return None if value is None else parse_quantity(str(value))
    except ValueError:
        return None


def as_quantity(resource: str, amount: Decimal) -> str:
    """Exactly, as a manifest would write it."""
    if resource in ("memory", "ephemeral-storage") and amount:
        for unit, size in (("Gi", GIB), ("Mi", 2**20), ("G", GB), ("M", 10**6)):
            if (number := amount / size) == number.to_integral_value():
                return f"{number.normalize():f}{unit}"
    return f"{amount.normalize():f}"


def parse_memory(text: str) -> int:
    """Bytes. `60G` and `60GB` are decimal; `60Gi` and `60GiB` are binary."""
    match = _MEMORY.fullmatch(text.strip())
    if not match:
        raise ValueError("must be an amount of memory such as 60G, 60GB, 60Gi or 512Mi")
    number, prefix, binary = match.groups()
    if text.strip().endswith("m"):
        raise ValueError(f"is thousandths of a byte to Kubernetes; write {number}M or {number}Mi")
    power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
    amount = round(float(number) * (1024 if binary else 1000) ** power)
    if not prefix and 0 < amount < 2**20:
        raise ValueError(f"has no unit, so it would mean bytes; write {number}G or {number}Gi")
    return int(amount)


def parse_cpu(text: str) -> float:
    match = _CPU.fullmatch(text.strip())
    if not match:
        raise ValueError("must be a number of CPUs such as 8, 0.5 or 500m")
    return float(match[1]) / (1000 if match[2] else 1)


def gibibytes(amount: float) -> str:
    if 0 < amount < GIB / 10:
        return f"{amount / 2**20:.3g} MiB"
    return f"{round(amount / GIB, 1):g} GiB"
