"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from inspect import cleandoc
from typing import Generic, Literal, NamedTuple, TypeVar

from capacity.errors import Unavailable

MAX_SUMMARY = 120
MAX_LINE = 2000  # A line may quote a value, which can have any length.
CUT = "[...]"

# The gravest first. Rules give "block", "unchecked", "warn" and "waived", and `doctor` "problem" and
# "warn". For `why`, a pod is "stuck", is "queued" behind something that will end, or "starts".
Level = Literal["block", "problem", "stuck", "unchecked", "warn", "queued", "waived", "starts"]
Scope = Literal["resource", "stack", "both"]

ContextT = TypeVar("ContextT")


class QuotaNeed(NamedTuple):
    """A quota to ask Scaleway for."""

    name: str
    zone: str
    now: int | None  # None where the account lists no such quota
    needed: int


@dataclass(frozen=True)
class Finding:
    """Something that is wrong, why, and what to do about it."""

    level: Level
    summary: str  # one sentence: what will happen to the user
    pool: str | None = None
    _: KW_ONLY
    detail: Sequence[str] = ()  # the reasons, one to a line
    # The best first. Each reads on from "Fix: ", so it starts in lower case and has no full stop.
    fixes: Sequence[str] = ()
    rule: str = ""  # filled in by `evaluate`. In `doctor` it is the kind, and in `why` the reason
    effect: str = ""  # for `doctor`: what the fault blocks
    cause: str | None = None  # for `doctor`: "quota", "stock" or "unknown"
    path: tuple[str, ...] = ()  # where in the stack file, such as ("pools", "gpu", "maxSize")
    urn: str | None = None  # or which Pulumi resource
    place: tuple[str, int] | None = None  # or the file and line of a manifest
    workload: tuple[str, ...] = ()  # the names by which a waiver can single out its workload
    quota: QuotaNeed | None = None  # the quota that would end it
    # The fault is live already and the edit makes it no worse, so a block becomes a warning.
    pre_existing: bool = False
    # It tells of something that the user asked for, so `--strict` does not fail on it.
    intended: bool = False

    def __post_init__(self) -> None:
        summary, detail = self.summary, _lines(self.detail)
        if len(summary) > MAX_SUMMARY:  # Users' names can have any length.
            summary, detail = _cut(summary, MAX_SUMMARY), _lines([summary, *detail])
        vars(self).update(summary=summary, detail=detail, fixes=_lines(self.fixes))

    @property
    def remedy(self) -> str:
        """The fixes as sentences."""
        return " ".join(f"{'Or' if n else 'Fix'}: {fix}." for n, fix in enumerate(self.fixes))

    @property
    def explanation(self) -> str:
        """The summary and the reasons, as one paragraph."""
        return " ".join(self.detail if self.summary.endswith(CUT) else [self.summary, *self.detail])

    @property
    def message(self) -> str:
        """All of it, as one paragraph."""
        return " ".join(filter(None, [self.explanation, self.effect, self.remedy]))

    def noting(self, line: str) -> "Finding":
        return replace(self, detail=[*self.detail, line])


def _lines(lines: Sequence[str]) -> tuple[str, ...]:
    """One line may be given as it is. Empty lines and repeats are dropped."""
    given = [lines] if isinstance(lines, str) else lines
    return tuple(dict.fromkeys(_cut(line, MAX_LINE) for line in given if line))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - len(CUT)] + CUT


def unavailable(error: Unavailable | str) -> Finding:
    return Finding(
        "unchecked",
        "Some checks could not be made, because account data is missing.",
        detail=str(error),
        fixes="run this again when the data can be read",
    )


class Example(NamedTuple):
    """Two edits to the production stack, in YAML. `make docs` runs both, and puts them into the manual."""

    refused: str
    accepted: str
    # What differs from the sandbox's default account: `quota` and `stock` by type, and `live` nodes
    # by pool.
    account: str = "{}"


@dataclass(frozen=True)
class Rule(Generic[ContextT]):
    name: str
    summary: str
    reason: str
    check: Callable[[ContextT], Iterable[Finding]]
    # What a pack needs to see: one resource, the whole stack, or first one and then the other.
    scope: Scope
    waivable: bool
    can_block: bool
    example: Example | None


def rule(
    name: str,
    *,
    scope: Scope,
    waivable: bool = True,
    can_block: bool = True,
    example: Example | None = None,
) -> Callable[[Callable[[ContextT], Iterable[Finding]]], Rule[ContextT]]:
    """Declare a rule.

    Its docstring is a summary line and then the reason; both go into the manual.
    """

    def declare(check: Callable[[ContextT], Iterable[Finding]]) -> Rule[ContextT]:
        summary, _, reason = cleandoc(check.__doc__ or "").partition("\n\n")
        return Rule(name, summary, reason, check, scope, waivable, can_block, example)

    return declare
