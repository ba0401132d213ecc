"""Every key that a settings model takes, at any depth."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

ANY_NAME, ANY_INDEX = "NAME", "N"


class Key(NamedTuple):
    path: tuple[str, ...]  # such as ("pools", ANY_NAME, "maxSize")
    field: FieldInfo

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def types(self) -> list[Any]:
        """All that its annotation mentions: types, and the choices of a Literal."""
        return list(_mentioned(self.field.annotation))

    def is_at(self, path: tuple[str, ...]) -> bool:
        if len(path) != len(self.path):
            return False
        steps = zip(self.path, path, strict=True)
        return all(step in (given, ANY_NAME, ANY_INDEX) for step, given in steps)


@cache
def keys_of(model: type[BaseModel]) -> list[Key]:
    """A parent comes right before its children, and required keys before their siblings."""
    return list(_keys(model, ()))


def where_it_belongs(model: type[BaseModel], name: str) -> list[str]:
    """The maps that take a key of this name, as in `pools.NAME`."""
    return [".".join(key.path[:-1]) or "config" for key in keys_of(model) if key.name == name]


def _keys(annotation: Any, path: tuple[str, ...]) -> Iterator[Key]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields.items()
        for name, field in sorted(fields, key=lambda item: not item[1].is_required()):
            yield (key := Key((*path, field.alias or name), field))
            yield from _keys(field.annotation, key.path)
    step = {dict: (ANY_NAME,), list: (ANY_INDEX,)}.get(get_origin(annotation), ())
    for argument in get_args(annotation):
        yield from _keys(argument, path + step)


def _mentioned(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _mentioned(argument)
