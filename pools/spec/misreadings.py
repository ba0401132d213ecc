"""Finds what Pulumi would drop or change in silence: keys at a wrong level, and unquoted words."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache
from typing import Any

from capacity.values import dig, entries
from capacity.yaml_builder import OCTAL, unquoted
from policies.settings.keys import Key, keys_of, where_it_belongs
from policies.settings.redaction import shown_value
from policies.settings.sections import NAMESPACE, SECTIONS
from policies.settings.validation import SettingError
from pools.spec.kinds import KINDS
from pools.spec.pool import PoolSpec
from pools.spec.stack import StackSpec
from pools.spec.yaml_file import WORDS, Entry, Node

Problem = tuple[Node, str]  # a key, and the rest of a sentence about it

PROVIDER = "scaleway:"
CREDENTIALS = ("secretKey", "accessKey")
_CLOCK = r"\d\d?:\d\d?:\d\d?(?:\.\d+)?"
TIMESTAMP = re.compile(
    rf"(\d{{4}})-(\d\d?)-(\d\d?)( +{_CLOCK}|[Tt]{_CLOCK}(?:Z|[-+]\d\d:\d\d))?", re.ASCII
)


def outside_config(root: Node, sections: Mapping[str, Any]) -> Iterator[Problem]:
    for name, (key, value) in root.children.items():
        if name.startswith((f"{NAMESPACE}:", PROVIDER)) or name in SECTIONS:
            yield key, "is outside `config:`, so it would be ignored. Indent it."
        elif name not in ("config", "environment") and not _defines_an_anchor(key, value):
            for home in _homes(name, value.value, sections):
                yield (
                    key,
                    "is outside `config:`, so it would be ignored. "
                    f"Indent it under {NAMESPACE}:{home}.",
                )


def beside_sections(config: Node, sections: Mapping[str, Any]) -> Iterator[Problem]:
    """A key with no namespace belongs to the project.

    It may be the user's own, so only clear cases count.
    """
    above = None
    for name, (key, value) in config.children.items():
        namespace, _, section = name.rpartition(":")
        if namespace or name in SECTIONS:
            above = section if section in SECTIONS and namespace in (NAMESPACE, "") else None
        elif not _defines_an_anchor(key, value):
            homes = _homes(name, value.value, sections)
            near = [home for home in homes if home.partition(".")[0] in (above, "guardrails")]
            if near and all(dig(sections, *home.split("."), name) is None for home in near):
                yield (
                    key,
                    "is outside its section, so it would be ignored. "
                    f"Indent it under {NAMESPACE}:{near[0]}.",
                )


def too_deep(config: Node) -> Iterator[Problem]:
    for name, (_, setting) in config.children.items():
        is_ours = name.removeprefix(f"{NAMESPACE}:") in SECTIONS
        for path, entry in setting.walk((name,)):
            if path[-1].startswith(f"{NAMESPACE}:"):
                yield (
                    entry.key,
                    "is inside another setting, so it would be ignored. "
                    "Put it right under `config:`.",
                )
            elif is_ours and _is_for_the_provider(path[-1], entry):
                yield (
                    entry.key,
                    "is or holds a setting of the provider. "
                    "Put `scaleway:KEY` right under `config:`.",
                )


def among_labels(pools: Node) -> Iterator[Problem]:
    """A key such as `zone` makes a fair label.

    One such as `maxSize` has slipped in from the pool above.
    """
    settings = {
        key.name for key in keys_of(PoolSpec) if len(key.path) == 1 and not key.name.islower()
    }
    for _, pool in pools.children.values():
        for name, (_, free_form) in pool.children.items():
            if name not in ("labels", "kubeletArgs") or free_form.inline:
                continue
            for key, _ in free_form.children.values():
                if key.unquoted in settings and key.unquoted not in pool.children:
                    yield (
                        key,
                        f"is a key of the pool, inside its {name}. "
                        "Outdent it, or quote it to keep it there.",
                    )


def _homes(name: str, value: Any, sections: Mapping[str, Any]) -> list[str]:
    """Where a stray entry could belong: by its name, or else as a pool, a workload or a group by its shape."""
    pools = entries(sections.get("pools"))
    if _is_among(dig(value, "kind"), KINDS):
        return ["pools"]
    groups = entries(sections.get("groups"))
    if any(_is_among(dig(value, "pool"), names) for names in (pools, groups)):
        return ["workloads"]
    is_group = (
        isinstance(value, list) and value and all(_is_among(member, pools) for member in value)
    )
    return where_it_belongs(StackSpec, name) or (["groups"] if is_group else [])


def _is_among(value: Any, names: Mapping[str, Any]) -> bool:
    return isinstance(value, str) and value in names


def _defines_an_anchor(key: Node, value: Node) -> bool:
    """Such an entry is there for aliases to use.

    A node that an alias brought in has the line of its anchor.
    """
    nodes = [value, *(entry.value for _, entry in value.walk(()))]
    return any(node.anchored and node.line >= key.line for node in nodes)


def _is_for_the_provider(name: str, entry: Entry) -> bool:
    """Indented under a text of several lines, a setting becomes part of that text."""
    text = entry.value.value if isinstance(entry.value.value, str) else ""
    return name.startswith(PROVIDER) or name in CREDENTIALS or f"{PROVIDER}secretKey:" in text


def misread_words(name: str, section: Node) -> Iterator[SettingError]:
    for path, (key, value) in section.walk((name,)):
        if (
            key.unquoted is not None
            and (read := as_text(key.unquoted, is_key=True)) != key.unquoted
        ):
            yield _needs_quotes(path, key.unquoted, read)

        # Null means "left out", and True means true wherever it stands.
        if value.unquoted is None or isinstance(value.value, bool | None):
            continue
        if (read := as_text(value.unquoted, is_key=False)) == value.unquoted:
            continue
        if not any(setting.is_at(path) for setting in _not_text()):
            yield _needs_quotes(path, value.unquoted, read)
        elif _is_octal_by_accident(value.unquoted):
            yield SettingError(
                path, f"Pulumi reads a number that starts with 0 as octal, here {read}. Drop the 0."
            )


@cache
def _not_text() -> list[Key]:
    """The keys that take a number or a date, whose spelling does not matter."""
    return [
        key
        for key in keys_of(StackSpec)
        if any(type in (int, float, bool, date) for type in key.types)
    ]


def _needs_quotes(path: tuple[str, ...], typed: str, read: str) -> SettingError:
    if not (quoted := shown_value(path, typed)):
        return SettingError(path, "must be in quotes, or Pulumi reads it as something else.")
    message = f"must be in quotes, as {quoted}, or Pulumi reads it as {read}."
    if isinstance(unquoted(typed, WORDS), int | float):
        message += f' If the stack is deployed already, write "{read}" to keep what it has.'
    return SettingError(path, message)


def as_text(text: str, *, is_key: bool) -> str:
    """What an unquoted word has become once it is used as text.

    Anything other than `text` is a misreading.
    """
    value = unquoted(text, WORDS)
    if value is None and is_key:
        return "<nil>"
    if not isinstance(value, str):
        is_large_decimal = "." in text and value and abs(value) >= 10**6
        return f"{value:e}" if is_key and is_large_decimal else json.dumps(value)
    if not (stamp := TIMESTAMP.fullmatch(text)):
        return text
    try:
        day = date(int(stamp[1]), int(stamp[2]), int(stamp[3]))
    except ValueError:
        return text
    # `Text` takes the time of day off a plain date again, but only in a value.
    return f"{day} at a time of day" if is_key or stamp[4] else str(day)


def _is_octal_by_accident(text: str) -> bool:
    """`010` is 8. `03` is 3 either way."""
    digits = text.replace("_", "")
    return bool(OCTAL.fullmatch(digits)) and unquoted(text, WORDS) != float(digits)
