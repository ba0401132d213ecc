"""Lengths of time, as Go writes them and as messages do."""

import re
from datetime import timedelta

from capacity.text import counted

_SECONDS = {"h": 3600, "ms": 0.001, "m": 60, "s": 1}
_PART = rf"(\d{{1,9}}(?:\.\d+)?)({'|'.join(_SECONDS)})"


def parse_seconds(text: str) -> float | None:
    """From such as `1h30m`. A number with no unit is seconds. None for anything else."""
    text = re.sub(r"(?<=\d)$", "s", text.strip().lower())
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))


def duration(time: timedelta) -> str:
    hours, minutes = divmod(max(time, timedelta()) // timedelta(minutes=1), 60)
    return f"{hours:,} h {minutes} min" if hours else counted(minutes, "minute")
