"""YAML as Pulumi reads it, within limits, and with the line of every key."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from capacity.errors import UserError
from capacity.files import read_limited
from capacity.yaml_builder import (
    TAG,
    ParseError,
    YamlBuilder,
    YamlSize,
    decoded,
    line_of,
    spellings,
    unquoted,
)
from policies.settings.redaction import shown_key
from policies.settings.sections import MAX_KEY_LENGTH

LIMIT_MIB = 1
LIMITS = YamlSize(depth=32, values=100_000, characters=16_000_000)

# `yes`, `no`, `on` and `off` are text, unlike in a manifest.
WORDS = spellings(
    {"~ null": None, "true": True, "false": False, ".inf +.inf": math.inf, "-.inf": -math.inf}
) | dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan)
TAGGED_TYPES = {
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "null": (type(None),),
    "timestamp": (str,),
    "merge": (str,),
}


@dataclass(slots=True)
class Node:
    value: Any  # as plain data, with keys as they were typed
    line: int
    unquoted: str | None = None  # what was typed, if YAML was left to choose its type
    inline: bool = False  # a map or list in brackets
    anchored: bool = False
    children: dict[str, "Entry"] = field(default_factory=dict)  # a list's are named by their index

    def walk(self, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], "Entry"]]:
        for name, entry in self.children.items():
            yield (*path, name), entry
            yield from entry.value.walk((*path, name))


class Entry(NamedTuple):
    key: Node
    value: Node


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        content = read_limited(path, "Pulumi file", LIMIT_MIB)
        try:
            self.root = _PulumiBuilder(decoded(content), LIMITS).document()
        except ParseError as error:
            raise UserError(f"{path}, line {error.line}: {error.explained(content)}") from None
        if not isinstance(self.root.value, dict | None):
            raise UserError(
                f"{path} is not a Pulumi file, which is a map of keys such as `config:`."
            )
        self.document: dict[str, Any] = self.root.value or {}

    def line_of(self, path: tuple[str, ...]) -> int:
        """The line of a key, or of the nearest key above it that the file has."""
        node, line = self.root, 1
        for name in path:
            if name not in node.children:
                break
            key, node = node.children[name]
            line = key.line
        return line


class _PulumiBuilder(YamlBuilder[Node]):
    """Nodes, as yaml.v3 reads them: it refuses a key that is named twice, and a tag that is wrong."""

    def document(self) -> Node:
        documents = self.documents()
        _, root = next(documents, (1, Node(None, 1)))
        for line, _ in documents:
            fix = "Remove this `---`, or what follows it."
            raise ParseError(line, "a Pulumi file is a single document", fix)
        return root

    def scalar(self, event: Any) -> Node:
        node = Node(event.value, line_of(event), anchored=bool(event.anchor))
        has_tag = event.tag not in (None, "!")
        if event.tag == TAG + "str" or (event.style and not has_tag):
            return node
        node.unquoted, node.value = event.value, unquoted(event.value, WORDS)
        if has_tag and type(node.value) not in TAGGED_TYPES.get(event.tag.removeprefix(TAG), ()):
            raise _bad_tag(event)
        return node

    def add(self, members: dict[str, Any], event: Any, key: Node, value: Node) -> None:
        name = key.value if key.unquoted is None else key.unquoted
        if len(name) > MAX_KEY_LENGTH:
            problem = f"a key has more than {MAX_KEY_LENGTH:,} characters"
            raise ParseError.at(event, problem, "Shorten it.")
        if first := members.get(name):
            problem = f"{shown_key(name)} is named twice, here and on line {first.key.line}"
            raise ParseError.at(event, problem, "Keep one.")
        members[name] = Entry(key, value)

    def collection(self, start: Any, members: dict[str, Any] | list[Node]) -> Node:
        if start.tag not in (None, "!", TAG + ("map" if isinstance(members, dict) else "seq")):
            raise _bad_tag(start)
        node = Node(
            None, line_of(start), inline=bool(start.flow_style), anchored=bool(start.anchor)
        )
        if isinstance(members, list):
            node.children = {
                str(n): Entry(Node(str(n), item.line), item) for n, item in enumerate(members)
            }
        else:
            node.children = members
        if node.inline:
            _refuse_question_marks(node)
        if merge := node.children.pop("<<", None):  # even in quotes
            # The map's own keys win, wherever they stand.
            node.children = self.merged(merge.key.line, merge.value) | node.children
        data = {name: entry.value.value for name, entry in node.children.items()}
        node.value = data if isinstance(members, dict) else list(data.values())
        return node

    def members(self, value: Node) -> object:
        if isinstance(value.value, list):
            return [entry.value for entry in value.children.values()]
        return value.children if isinstance(value.value, dict) else None


def _refuse_question_marks(inline: Node) -> None:
    for entry in inline.children.values():
        for word in entry:
            # A word from above came by an alias, and is not inside the brackets.
            if "?" in (word.unquoted or "") and word.line >= inline.line:
                problem = "Pulumi cannot read an unquoted ? inside brackets"
                raise ParseError(word.line, problem, "Put that text in quotes.")


def _bad_tag(event: Any) -> ParseError:
    fix = "Remove the tag, or put text that starts with ! in quotes."
    return ParseError.at(event, "a tag is unknown, or does not fit its value", fix)
