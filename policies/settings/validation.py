"""Settings that people type: their base model, and errors that say where, what was found and what is valid."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from traceback import extract_stack
from typing import Annotated, Any, NamedTuple, TypeVar, cast

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic._internal._model_construction import ModelMetaclass
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from capacity.errors import UserError
from capacity.text import counted, did_you_mean
from policies.settings.keys import where_it_belongs
from policies.settings.redaction import SEARCHED_LENGTH, redacted, shortened, shown_key, shown_value

MAX_ERRORS = 25
MAX_CHOICES = 30
MAX_MESSAGE_LENGTH = 2500


class SettingError(NamedTuple):
    path: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(shown_key, self.path)) or 'top level'}: {self.message}"


class InvalidSettings(UserError):
    """`errors` holds the first few, and `total` counts them all."""

    def __init__(self, where: str, errors: list[SettingError], total: int = 0) -> None:
        self.errors = errors[:MAX_ERRORS]
        self.total = total or len(errors)
        lines = [f"{where} has {counted(self.total, 'error')}:", *map(str, self.errors)]
        if unlisted := self.total - len(self.errors):
            lines.append(f"... and {unlisted:,} more. Fix these first.")
        super().__init__("\n  ".join(lines))


@dataclass(frozen=True)
class _ValidKeys:
    """Takes the place of an unknown key's value, and so reaches the error about that key."""

    names: list[str]


class _NotAChoice(ValueError):
    """It carries the choices, so that only the errors that are listed pay for going through them."""

    def __init__(self, choices: Collection[str]) -> None:
        super().__init__("is not among the valid names")
        self.choices = choices


class _Explained(ModelMetaclass):
    """A spec that a program builds gets the stack file's messages.

    With an `__init__` for that, pydantic would validate the sections of a file without its context.
    """

    def __call__(cls, /, **data: Any) -> Any:
        try:
            return super().__call__(**data)
        except ValidationError as error:
            from policies.settings.bad_spec import BadSpec  # It loads Pulumi.

            line = extract_stack(limit=2)[0]
            where = f"{cls.__name__} ({Path(line.filename).name}:{line.lineno})"
            message = str(invalid_settings(cast("type[Settings]", cls), error, where))
            raise BadSpec.from_exception_data(message, cast("Any", error.errors())) from None


class Settings(BaseModel, metaclass=_Explained):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, Mapping):
            return data
        aliases = [field.alias or name for name, field in cls.model_fields.items()]
        # Python code may use the fields' own names. Files, which come with a context, may not.
        names = list(cls.model_fields) if info.context is None else aliases
        known = {*aliases, *names}
        # A key with nothing after it is what is left when its entries are commented out.
        return {
            str(key): value if key in known else _ValidKeys(names)
            for key, value in data.items()
            if value is not None or key not in known
        }


SettingsT = TypeVar("SettingsT", bound=Settings)


def validate(model: type[SettingsT], data: object, where: str, context: object = None) -> SettingsT:
    try:
        return model.model_validate(data, context=context or {}, by_name=False)
    except ValidationError as error:
        raise invalid_settings(model, error, where) from None


def invalid_settings(model: type[Settings], error: ValidationError, where: str) -> InvalidSettings:
    # A default that follows from a wrong value is no error of its own.
    errors = [
        each
        for each in error.errors(include_url=False)
        if each["type"] != "default_factory_not_called"
    ]
    return InvalidSettings(
        where, [_explain(model, each) for each in errors[:MAX_ERRORS]], len(errors)
    )


def one_of(value: Any, choices: Collection[str]) -> str:
    if value not in choices:
        raise _NotAChoice(choices)
    return str(value)


def _explain(model: type[Settings], error: ErrorDetails) -> SettingError:
    path = tuple(str(part) for part in error["loc"] if part != "[key]")
    found = error["input"]
    if isinstance(found, _ValidKeys):
        homes = where_it_belongs(model, path[-1])
        hint = (
            f" It belongs under {' or '.join(homes)}." if homes else _nearest(path[-1], found.names)
        )
        return SettingError(path, f"unknown key.{hint} Valid keys: {', '.join(found.names)}.")
    if error["type"] == "missing":
        return SettingError(path, "is required.")

    demand = shortened(redacted(_demand(error)), MAX_MESSAGE_LENGTH)
    demand += "" if demand[-1] in ".?" else "."
    # Our own validators also run on a key that was left out, and on a whole section.
    is_ours = error["type"] == "value_error" and (found is None or isinstance(found, dict))
    shown = None if is_ours else shown_value(path, found)
    return SettingError(path, f"found {shown}; {demand}" if shown else demand)


def _demand(error: ErrorDetails) -> str:
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, _NotAChoice):
        return _demand_one_of(error["input"], list(cause.choices))
    if error["type"] == "literal_error":
        return _demand_one_of(error["input"], re.findall(r"'(.*?)'", error["ctx"]["expected"]))
    if error["type"] in ("model_type", "dict_type"):
        return "must be a map of keys and values"
    if error["type"] == "string_type" and not isinstance(error["input"], dict | list):
        return "must be text, so put it in quotes"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _demand_one_of(found: object, choices: list[str]) -> str:
    listed = ", ".join(map(shown_key, choices[:MAX_CHOICES]))
    rest = f" and {len(choices) - MAX_CHOICES:,} more" if len(choices) > MAX_CHOICES else ""
    return f"must be one of {listed}{rest}.{_nearest(found, choices)}"


def _nearest(word: object, choices: Collection[str]) -> str:
    # The search costs the product of two lengths, and no real name is long.
    names = [name for name in choices if len(name) <= 100]
    return did_you_mean(word[:SEARCHED_LENGTH], names) if isinstance(word, str) else ""


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _as_text(value: Any) -> Any:
    """`pulumi config set` stores 1 and true unquoted.

    A decimal may have lost digits, so it is refused.
    """
    if isinstance(value, float):
        raise ValueError("must be in quotes, or YAML reads it as a number (1.30 becomes 1.3)")
    if isinstance(value, str):
        return value.removesuffix(" 00:00:00 +0000 UTC")  # Pulumi adds this to an unquoted date.
    return json.dumps(value) if isinstance(value, int) else value


NUMERIC = BeforeValidator(_not_a_switch)
Count = Annotated[int, Field(ge=0, le=10**6), NUMERIC]
Amount = Annotated[float, Field(ge=0, le=10**12), NUMERIC]
Text = Annotated[str, BeforeValidator(_as_text)]
