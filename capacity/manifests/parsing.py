"""YAML and JSON as kubectl reads them, with the line of every map, and TOML. All within limits."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from capacity.values import entries, items
from capacity.yaml_builder import (
    TAG,
    ParseError,
    YamlBuilder,
    YamlSize,
    decoded,
    is_merge_key,
    line_of,
    spellings,
    unquoted,
)

MAX_DEPTH = 100
MAX_OBJECTS = 100_000  # and documents
MAX_MARKS = 2_000_000
MAX_VALUES = 4_000_000
MAX_CHARACTERS = 64_000_000
# Aliases may add this many values, and no more than so many for each byte of the file.
MAX_ALIASED, ALIASED_PER_BYTE = 1_000_000, 100
MAX_TOML = 1_000_000
SPLIT_IT = "Split it into files."

_WORDS = spellings({"~ null": None, "y yes on true": True, "n no off false": False})
# Manifests repeat a few words, which then share their memory too.
_unquoted = lru_cache(4096)(partial(unquoted, words=_WORDS))
_TYPED = {TAG + name for name in ("int", "float", "bool", "null")}  # Other tags leave it as text.
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|([][{}\n])')
_LONG_TOML_KEY = re.compile(r"""(\.[ \t]*+([\w-]++|"(?:[^"\\]|\\.)*+"|'[^']*+')[ \t]*+){32}""")
_NOT_SPACE = re.compile(r"\S")


class Document(NamedTuple):
    value: Any
    lines: dict[int, int]  # by the `id` of each map


def parse(content: bytes, max_aliased: int = MAX_ALIASED) -> Iterator[Document]:
    # Files that were joined with `cat` each bring their byte-order mark.
    text = decoded(content).replace("\n\ufeff", "\n")
    # Counting is quick, where building that many values takes seconds and gigabytes.
    if max(text.count("\n"), sum(map(text.count, (",", "- ", "[", "{")))) > MAX_MARKS:
        problem = f"it has more than {MAX_MARKS:,} lines, or as many commas, dashes and brackets"
        raise ParseError(1, problem, SPLIT_IT)
    values = min(len(text) + min(max_aliased, ALIASED_PER_BYTE * len(text)), MAX_VALUES)
    limits = YamlSize(MAX_DEPTH, values, min(100 * values, MAX_CHARACTERS))
    for number, document in enumerate(_json(text) or _KubectlBuilder(text, limits).with_lines()):
        if number == MAX_OBJECTS:
            raise ParseError(1, f"it has more than {MAX_OBJECTS:,} documents", SPLIT_IT)
        yield document


class _KubectlBuilder(YamlBuilder[Any]):
    """Plain values, as yaml.v2 reads them: of a key that is set twice, the later one counts."""

    def with_lines(self) -> Iterator[Document]:
        self._lines: dict[int, int] = {}
        for _, value in self.documents():
            yield Document(value, self._lines)
            self._lines = {}

    def scalar(self, event: Any) -> Any:
        is_typed = event.tag in _TYPED if event.tag else event.implicit[0]
        return _unquoted(event.value) if is_typed else event.value

    def add(self, members: dict[str, Any], event: Any, key: Any, value: Any) -> None:
        if key == "<<" and is_merge_key(event):
            # Unlike in the YAML standard, it replaces the keys above it.
            members.update(self.merged(line_of(event), value))
        else:
            members[key if type(key) is str else json.dumps(key)] = value

    def collection(self, start: Any, members: dict[str, Any] | list[Any]) -> Any:
        if type(members) is dict:
            self._lines[id(members)] = line_of(start)
        return members

    def members(self, value: Any) -> object:
        return value


def parse_toml(text: str) -> dict[str, Any]:
    """tomllib is slow, and its work for a key grows with the square of the key's parts."""
    if len(text) > MAX_TOML:
        raise ParseError(1, f"it has more than {MAX_TOML:,} characters of TOML", SPLIT_IT)
    too_deep = ParseError(1, "its TOML nests too deeply")
    if _LONG_TOML_KEY.search(text):
        raise too_deep
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise ParseError(int(line[1]) if line else 1, "it is not valid TOML") from None
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        level = [inner for one in level for inner in (*entries(one).values(), *items(one))]
        level = [one for one in level if isinstance(one, dict | list)]
    if level:
        raise too_deep
    return document


def _json(text: str) -> list[Document]:
    """Empty where it is not JSON, though it may be YAML in braces.

    libyaml refuses one value after another, as jq prints them, and JSON's escapes for emoji.
    """
    maps: list[dict[str, Any]] = []  # in the order in which they close

    def keep(each: dict[str, Any]) -> dict[str, Any]:
        maps.append(each)
        return each

    decoder = json.JSONDecoder(object_hook=keep, parse_float=_unquoted, parse_constant=str)
    end = 0
    values: list[Any] = []
    with suppress(ValueError, RecursionError):
        while len(values) <= MAX_OBJECTS and (start := _NOT_SPACE.search(text, end)):
            if start[0] not in "{[" and not values:
                return []
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
        lines = dict(zip(map(id, maps), _lines_of_braces(text[:end]), strict=True))
        return [Document(value, lines) for value in values]
    return []


def _lines_of_braces(text: str) -> Iterator[int]:
    line, opened = 1, []
    for token in filter(None, _JSON_TOKEN.findall(text)):
        if token == "\n":
            line += 1
        elif token in "{[":
            opened.append(line)
            if len(opened) > MAX_DEPTH:
                raise ParseError(line, f"values nest more than {MAX_DEPTH} levels deep")
        elif token == "}":
            yield opened.pop()
        else:
            opened.pop()
