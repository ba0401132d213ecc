"""Helpers for text that ends up in messages."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

# GitHub's runner obeys `::error::` after any indent, and `##[error]` anywhere in a line.
_CI_COMMAND = re.compile(r"^\s*:(?=:[a-zA-Z])|##(?=(vso)?\[)")


def printable(text: str) -> str:
    """One line that neither a terminal nor a CI runner takes for a command."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return _CI_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##" in text else text


def closest(word: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing when no choice is close."""
    return f" Did you mean {close}?" if (close := closest(word, choices)) else ""


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Sequence[object], limit: int = 3) -> str:
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(map(str, words[:limit])) + more
