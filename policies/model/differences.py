"""Reads the table's fields from the stack file, the API or the state, and compares any two of them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from capacity.scaleway.records import LivePool, Record
from policies.model.fields import IMPLIED_POOL_FIELDS, POOL_FIELDS, Effect, Field, Values
from policies.settings.validation import Settings

POOL_INPUTS = [*IMPLIED_POOL_FIELDS, *POOL_FIELDS]


class Difference(NamedTuple):
    key: str  # in the stack file, under the pool or the cluster
    before: Any
    after: Any
    effect: Effect

    @property
    def replaces(self) -> bool:
        return self.effect in (
            Effect.REPLACES_CLUSTER,
            Effect.REPLACES_GATEWAY,
            Effect.REPLACES_POOL,
        )

    def __str__(self) -> str:
        before, after = self.before, self.after
        if isinstance(before, dict) and isinstance(after, dict):  # Only the entries that differ.
            before, after = (
                {key: value for key, value in one.items() if other.get(key) != value}
                for one, other in ((before, after), (after, before))
            )
        return f"{self.key} from {_shown(before)} to {_shown(after)}"


def compare(fields: Iterable[Field], before: Values, after: Values) -> Iterator[Difference]:
    for field in fields:
        if field.key not in before or field.key not in after:
            continue
        old, new = before[field.key], after[field.key]
        # To the provider, an empty value and a missing one are the same.
        if (old or None) == (new or None):
            continue
        if field.meaning and field.meaning(before) == field.meaning(after):
            continue
        has_its_effect = not field.only_if or field.only_if(before, after)
        yield Difference(field.key, old, new, field.effect if has_its_effect else Effect.IN_PLACE)


def pool_differences(
    name: str, pool: Settings, cluster: Settings, live: LivePool
) -> list[Difference]:
    return list(
        compare(POOL_INPUTS, from_api(POOL_INPUTS, live), from_pool_spec(name, pool, cluster))
    )


def from_pool_spec(name: str, pool: Settings, cluster: Settings) -> Values:
    return from_spec(POOL_INPUTS, pool, cluster) | {"name": name}


def from_spec(fields: Iterable[Field], spec: Settings, *parents: Settings) -> dict[str, Any]:
    written, values = spec.model_dump(by_alias=True), {}
    for field in fields:
        with suppress(KeyError, TypeError):  # The key is in a section that the file leaves out.
            value = field.declared(spec, *parents) if field.declared else _at(written, field.key)
            if value is not None or not field.computed:
                values[field.key] = _spelt(field, value)
    return values


def from_api(fields: Iterable[Field], record: Record) -> dict[str, Any]:
    reply, values = record.model_dump(by_alias=True), {}
    for field in fields:
        with suppress(KeyError, TypeError, AttributeError):
            # The record does not have it, so it is unknown.
            if field.live:
                values[field.key] = _spelt(field, field.live(record))
            elif field.input is not None:
                values[field.key] = _spelt(field, _at(reply, field.input or field.key))
    return values


def from_state(fields: Iterable[Field], outputs: Mapping[str, Any]) -> dict[str, Any]:
    """The provider takes an input that the state lacks to be unset."""
    values: dict[str, Any] = {}
    for field in fields:
        if outputs and field.input is not None:
            values[field.key] = None
            with suppress(KeyError, TypeError):
                values[field.key] = _spelt(field, _at(outputs, field.input or field.key))
    return values


def _at(values: Mapping[str, Any], path: str) -> Any:
    return reduce(getitem, path.split("."), values)


def _spelt(field: Field, value: Any) -> Any:
    return field.form(value) if field.form and value else value


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, list):
        return f"[{', '.join(map(str, value))}]"
    if value is None or value == "":
        return "none"
    if isinstance(value, float):  # The state has every number as one.
        return f"{value:g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
