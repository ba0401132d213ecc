"""Reads inputs that may be missing, unknown or of the wrong type. Their provider reports the wrong types."""

import re
from collections.abc import Iterable
from typing import Any

from policies.adapters.resource import UNKNOWN, dig


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def items(value: Any) -> list[Any]:
    """A list that is unknown reads as one unknown item."""
    return value if isinstance(value, list) else [UNKNOWN] if value is UNKNOWN else []


def entries(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def count(value: Any, default: int | None) -> int | None:
    """None when unknown. Annotations and aws-native hold numbers as strings."""
    if value is UNKNOWN:
        return None
    if isinstance(value, str | float | int) and (match := re.fullmatch(r"\+?(\d{1,15})(\.0)?", str(value).strip())):
        return int(match[1])
    return default


def switch(value: Any, default: bool = False) -> bool | None:
    """None when unknown. Helm values may hold true as a string."""
    if value is UNKNOWN:
        return None
    return default if value is None else str(value).lower() == "true"


def any_of(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return True if True in found else None if None in found else False


def label_value(value: Any) -> str:
    """A program in YAML may leave true or 1 unquoted."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def each(value: Any, *path: str) -> list[Any]:
    """The value at a path in each item of a list."""
    return [dig(item, *path) for item in items(value)]
