"""The table of pods: where each one can run, and which pool the autoscaler would wake for it."""

from collections import Counter
from collections.abc import Sequence

from capacity.candidates import CandidatePool
from capacity.text import counted, printable
from policies.model.pods.placements import Placement, Placements, pool_names
from poolctl.markup import markdown_table

HEADER = ("Pod", "Where", "Can run on", "Wakes", ">EUR an hour")
PLACED, NO_POOL, NOT_READ = "placed", "with no pool", "not understood"
MAX_MARKDOWN_ROWS = 500  # GitHub drops a job's summary that is over 1 MiB.


def tally(placements: Placements) -> str:
    """What was placed, and what was not understood. Empty where nothing runs pods."""
    counts = Counter(map(_outcome, placements))
    counts[NOT_READ] += len(placements.unread)
    parts = [f"{counts[each]:,} {each}" for each in (NO_POOL, NOT_READ) if counts[each]]
    placed = f"{counted(counts[PLACED], 'pod template')} placed"
    return f"{', '.join([placed, *parts])}." if counts.total() else ""


def _outcome(placement: Placement) -> str:
    if placement.pod.unread or (placement.may_fit and not placement.fits):
        return NOT_READ
    return PLACED if placement.fits else NO_POOL


def text_table(placements: Sequence[Placement]) -> str:
    """Without rich, which takes longer to load and to lay a thousand rows out than the whole check does."""
    lines = [
        [title.lstrip(">") for title in HEADER],
        *(list(map(printable, _row(each))) for each in placements),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def markdown(placements: Sequence[Placement]) -> str:
    table = markdown_table(HEADER, map(_row, placements[:MAX_MARKDOWN_ROWS]))
    left_out = len(placements) - MAX_MARKDOWN_ROWS
    return (
        f"{table}\n\nAnd {left_out:,} more, which the text and JSON formats list."
        if left_out > 0
        else table
    )


def document(placement: Placement) -> dict[str, object]:
    pod = placement.pod
    return {
        "kind": pod.kind,
        "namespace": pod.namespace,
        "name": pod.name,
        "file": pod.manifest.file,
        "line": pod.line,
        "pools": [attempt.name for attempt in placement.fits],
    }


def _row(placement: Placement) -> tuple[str, ...]:
    pod, woken = placement.pod, placement.woken
    names = [
        f"{each.name} (out of stock)" if each.is_out_of_stock else each.name for each in woken[:3]
    ]
    wakes = " or ".join([*names, "another"] if woken[3:] else names)
    return pod.title, pod.where, _pools(placement), wakes or "-", _price(woken)


def _pools(placement: Placement) -> str:
    perhaps = f"perhaps {pool_names(placement.may_fit)}" if placement.may_fit else ""
    return "; ".join(filter(None, [pool_names(placement.fits), perhaps])) or "none"


def _price(woken: Sequence[CandidatePool]) -> str:
    prices = sorted(
        each.type.hourly_price for each in woken if each.type and each.type.hourly_price
    )
    return " to ".join(dict.fromkeys(f"{price:.2f}" for price in prices[:1] + prices[-1:])) or "-"
