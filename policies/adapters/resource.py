"""A Pulumi resource as plain data, in which an unknown value is a marker and not an exception."""

from dataclasses import dataclass, field
from typing import Any

from capacity.values import UNKNOWN, Unknown, dig
from policies.findings import Finding

__all__ = ["UNKNOWN", "CannotCheck", "Resource", "Unknown", "dig"]


class CannotCheck(Exception):
    """An adapter cannot build the rules' context."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass(frozen=True, eq=False)
class Resource:
    type: str
    name: str
    urn: str
    inputs: dict[str, Any]  # keys are camelCase, and numbers are floats
    provider: dict[str, Any] = field(default_factory=dict)  # the inputs of its provider
    provider_urn: str | None = None
    ignored: tuple[str, ...] = ()  # the paths under `ignoreChanges`
    protected: bool = False
    # The rest is known to stack policies alone. Other resources are named by URN.
    outputs: dict[str, Any] = field(default_factory=dict)
    parent: str | None = None
    dependencies: tuple[str, ...] = ()
    property_dependencies: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def get(self, *path: str | int) -> Any:
        return dig(self.inputs, *path)
