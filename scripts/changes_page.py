"""The tables in docs/changes.md, from the table of fields."""

from collections import defaultdict
from collections.abc import Iterable

from policies.model.fields import (
    CLUSTER_FIELDS,
    GATEWAY_FIELDS,
    NETWORK_FIELDS,
    POOL_FIELDS,
    Effect,
    Field,
)


def fields() -> str:
    cluster = _table([*CLUSTER_FIELDS, *NETWORK_FIELDS, *GATEWAY_FIELDS])
    return f"### cluster\n\n{cluster}\n\n### pools.NAME\n\n{_table(POOL_FIELDS)}"


def _table(fields: list[Field]) -> str:
    keys = defaultdict(list)
    for field in sorted(fields, key=lambda field: list(Effect).index(field.effect)):
        keys[field.effect, field.note].append(field.key)
    rows = [
        f"| {_listed(names, fields)} | {effect.value}. {note}".rstrip() + " |"
        for (effect, note), names in keys.items()
    ]
    return "\n".join(["| Key | Changing it |", "|---|---|", *rows])


def _listed(keys: list[str], fields: Iterable[Field]) -> str:
    """A section whose keys are all in one row is named once."""
    elsewhere = {field.key.partition(".")[0] for field in fields if field.key not in keys}
    sections = [key.partition(".")[0] for key in keys]
    names = [
        key if section in elsewhere else section
        for key, section in zip(keys, sections, strict=True)
    ]
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))
