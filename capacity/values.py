"""Reads manifests and Pulumi inputs, in which any value may be missing, unknown or of the wrong type."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import Any, Final

Path = tuple[str | int, ...]  # to a value inside an object


class Unknown(Enum):
    UNKNOWN = "unknown"


# A value that the engine will know only during `up`.
UNKNOWN: Final = Unknown.UNKNOWN

_VARIABLE = re.compile(r"\$[({]|^\$[A-Za-z_]")


def is_unknown(value: Any) -> bool:
    """Also for a value that Argo, Tekton or a shell fills in later."""
    if not isinstance(value, str):
        return value is UNKNOWN
    return "{{" in value or ("$" in value and bool(_VARIABLE.search(value)))


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path: None where it is missing, and `UNKNOWN` where it or a part above it is."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif value is None:
            return None
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return UNKNOWN if is_unknown(value) else None
    return value


def dotted(path: Path) -> str:
    """Such as `spec.containers[0].name`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def items(value: Any) -> list[Any]:
    """A list that is unknown reads as one unknown item."""
    return value if isinstance(value, list) else [UNKNOWN] if value and is_unknown(value) else []


def entries(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def first(*values: Any) -> Any:
    for value in values:
        if value is not None:
            return value
    return None


def count(value: Any, default: int | None) -> int | None:
    """None when unknown. Pulumi holds numbers as floats, and annotations hold them as strings."""
    if value is None:
        return default
    if is_unknown(value):
        return None
    written = str(value).strip() if isinstance(value, str | float | int) else ""
    if match := re.fullmatch(r"\+?(\d{1,15})(\.0)?", written):
        return int(match[1])
    return default


def switch(value: Any, default: bool = False) -> bool | None:
    """None when unknown. Helm values may hold true as a string."""
    if is_unknown(value):
        return None
    return default if value is None else str(value).lower() == "true"


def any_of(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return True if True in found else None if None in found else False


def each(value: Any, *path: str) -> list[Any]:
    """The value at a path in each item of a list."""
    return [dig(item, *path) for item in items(value)]
