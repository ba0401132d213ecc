"""The generated parts of docs/dra.md, from the support table and the settings."""

from collections.abc import Iterable, Iterator

from policies.model.dra.support import SupportRow, table
from policies.settings.dra import DraSettings

VERDICTS = {"works": "passes", "fails": "**blocks**", "unconfirmed": "warns"}


def support() -> str:
    rows = [
        (
            f"{row.title} (`{key}`)",
            "<br>".join(_verdicts(row)),
            "<br>".join(_conditions(row)),
            f"[{row.read}]({row.source})",
        )
        for key, row in table().autoscalers.items()
    ]
    heading = ("Autoscaler", "A DRA pool at zero", "Conditions", "Source")
    return f"Table of {table().date}.\n\n{_table(heading, rows)}"


def _verdicts(row: SupportRow) -> Iterator[str]:
    if not row.releases:
        yield f"{VERDICTS[row.waking]}: {row.why}"
    for release in row.releases:
        yield (
            f"{row.software} {row.covered_by(release)} "
            f"{VERDICTS[release.waking]}{release.why and ': '}{release.why}"
        )


def _conditions(row: SupportRow) -> Iterator[str]:
    if row.needs:
        yield f"Blocks without {row.needs}."
        if len(row.to_supply) > 1:
            yield f"To supply it, {'; or '.join(row.to_supply)}."
    if row.kubernetes:
        yield f"Blocks before Kubernetes {row.kubernetes}."
    if row.software:
        yield "Warns if the release is not stated."
    if row.blind_to:
        yield f"Warns of claims that select on {', '.join(sorted(row.blind_to))}."


def settings() -> str:
    rows = [
        (f"`{field.alias}`", field.description or "") for field in DraSettings.model_fields.values()
    ]
    return _table(("Setting", "Meaning"), rows)


def _table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [heading, ("---",) * len(heading), *rows]
    )
