"""One entry of a pool's `warm`, with days and times as people type them."""

import re
from functools import cache
from typing import Annotated, Any, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from capacity.text import did_you_mean
from capacity.warm import DAY, Window
from policies.settings.validation import NUMERIC, Settings

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SHORTHANDS = {
    "daily": "mon-sun",
    "weekdays": "mon-fri",
    "weekend": "sat-sun",
    "weekends": "sat-sun",
}
# Files of the system's database that Kubernetes does not take for zones.
NOT_ZONES = {"localtime", "Factory"}


def _day(word: str) -> int:
    for number, name in enumerate(DAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValueError(
        "must be days such as mon-fri, [sat, sun] or daily."
        + did_you_mean(word[:20], [name[:3] for name in DAYS])
    )


def _days(value: Any) -> list[str]:
    """A range may go through the weekend, as fri-mon does."""
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    days: set[int] = set()
    joined = "-".join(part.strip() for part in re.split("[-\u2013]", text.lower()))
    for word in joined.replace(",", " ").split() or [""]:
        first, dash, last = SHORTHANDS.get(word, word).partition("-")
        start, end = _day(first), _day(last if dash else first)
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return [DAYS[day][:3] for day in sorted(days)]


def _time(value: Any) -> str:
    """A number is refused: 480 may be what a YAML reader made of 8:00."""
    match = re.fullmatch(r"(\d?\d):([0-5]\d)(:00)?", str(value).strip(), re.ASCII)
    if not match or _minutes(match[0]) > DAY:
        raise ValueError('must be a time from "00:00" to "24:00" in quotes, such as "08:00"')
    return f"{match[1]:0>2}:{match[2]}"


def _minutes(time: str) -> int:
    hours, minutes, *_ = time.split(":")
    return int(hours) * 60 + int(minutes)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - NOT_ZONES)}


def _time_zone(value: str) -> str:
    if zone := _zones().get(typed := value.strip().lower()):
        return zone
    in_full = next((name for key, name in _zones().items() if key.endswith(f"/{typed}")), value)
    raise ValueError(
        "must be a time zone such as Europe/Paris or UTC."
        + did_you_mean(in_full[:100], _zones().values())
    )


Time = Annotated[str, BeforeValidator(_time)]


class WarmSpec(Settings):
    days: Annotated[list[str], BeforeValidator(_days, str | list[str])] = Field(
        description="The days on which the window starts: mon-fri, [sat, sun] or daily."
    )
    from_: Time = Field(alias="from", description='Its start, such as "08:00".')
    to: Time = Field(description="Its end, on the next day if that is before its start.")
    time_zone: Annotated[str, AfterValidator(_time_zone)] = Field(
        description="Such as Europe/Paris. The window follows its summer time."
    )
    nodes: Annotated[int, Field(ge=1, le=10**6), NUMERIC] = Field(
        1, description="The nodes to keep up."
    )

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.window.start == self.window.end:
            raise ValueError(
                'starts when it ends. For whole days, write from: "00:00" and to: "24:00"'
            )
        if self.window.start == DAY:
            raise ValueError('starts at 24:00. Write from: "00:00", and name the day after')
        return self

    @property
    def window(self) -> Window:
        days = tuple(map(_day, self.days))
        return Window(days, _minutes(self.from_), _minutes(self.to), self.time_zone, self.nodes)
