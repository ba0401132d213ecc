"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import cleandoc
from typing import Generic, Literal, TypeVar

Level = Literal["block", "warn", "waived", "unchecked"]
Scope = Literal["resource", "stack", "both"]

CaseT = TypeVar("CaseT")


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    pool: str | None = None
    # The fault is live already and the edit makes it no worse, so `judge` turns a block into a warning.
    standing: bool = False
    path: tuple[str, ...] = ()  # where in the stack file, such as ("pools", "gpu", "maxSize")
    urn: str | None = None  # or which Pulumi resource
    rule: str = ""  # filled in by `judge`


@dataclass(frozen=True)
class Rule(Generic[CaseT]):
    name: str
    summary: str
    reason: str
    check: Callable[[CaseT], Iterable[Finding]]
    scope: Scope  # what a pack needs to see: one resource, the whole stack, or first one and then the other
    waivable: bool
    can_block: bool


def rule(
    name: str, *, scope: Scope, waivable: bool = True, can_block: bool = True
) -> Callable[[Callable[[CaseT], Iterable[Finding]]], Rule[CaseT]]:
    """Declare a rule. Its docstring is a summary line and then the reason; both go into the manual."""

    def declare(check: Callable[[CaseT], Iterable[Finding]]) -> Rule[CaseT]:
        summary, _, reason = cleandoc(check.__doc__ or "").partition("\n\n")
        return Rule(name, summary, reason, check, scope, waivable, can_block)

    return declare
