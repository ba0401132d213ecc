"""A Pulumi resource as plain data, in which an unknown value is a marker and not an exception."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Final


class Unknown(Enum):
    UNKNOWN = "unknown"


# A value that the engine will know only during `up`.
UNKNOWN: Final = Unknown.UNKNOWN


@dataclass(frozen=True, eq=False)
class Resource:
    type: str
    name: str
    urn: str
    inputs: dict[str, Any]  # keys are camelCase, and numbers are floats
    provider: dict[str, Any] = field(default_factory=dict)  # the inputs of its provider
    provider_urn: str | None = None
    ignored: tuple[str, ...] = ()  # the paths under `ignoreChanges`
    # The rest is known to stack policies alone. Other resources are named by URN.
    outputs: dict[str, Any] = field(default_factory=dict)
    parent: str | None = None
    dependencies: tuple[str, ...] = ()
    property_dependencies: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def get(self, *path: str | int) -> Any:
        return dig(self.inputs, *path)


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path: None where it is missing, and `UNKNOWN` where it or a part above it is."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return UNKNOWN if value is UNKNOWN else None
    return value
