"""YAML as Go's parsers read it, within limits. PyYAML's own loaders have none, and follow YAML 1.1.

kubectl and Pulumi differ in details, so manifests and stack files each have a subclass of the
builder. No error quotes the text, which may hold a secret.
"""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

TAG = "tag:yaml.org,2002:"
OCTAL = re.compile(r"[-+]?0[0-7]++")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,19}|0x[0-9a-f]++|0o[0-7]++|0b[01]++)", re.IGNORECASE)
_DECIMAL = re.compile(r"[-+]?(\.[0-9]++|[0-9]++(\.[0-9]*+)?)([eE][-+]?[0-9]++)?")
# At the start of a line. libyaml's time for these grows with the square of the file's size.
_TAG_DIRECTIVE = re.compile(r"%TAG(?<![^\r\n\x85\u2028\u2029]%TAG)[ \t]")
_NOT_TEXT = ("it has a control character, or is in another encoding", "Save it as UTF-8 text.")
# Common causes, which the parser's own words do not name.
_HINTS = {
    rb"(?m)^```": "Remove the ``` lines, which belong to Markdown.",
    rb"(?m)^ *//": "Remove the // comment: YAML's comments start with #, and JSON has none.",
    b"\t": "There is a tab on or just above that line: use plain spaces.",
    b"\xc2\xa0": "There is a no-break space on or just above that line: use plain spaces.",
}

T = TypeVar("T")


class ParseError(Exception):
    def __init__(self, line: int, problem: str, fix: str = "") -> None:
        super().__init__(problem)
        self.line, self.fix = line, fix

    @classmethod
    def at(cls, event: Any, problem: str, fix: str = "") -> "ParseError":
        return cls(line_of(event), problem, fix)

    def nearby(self, content: bytes) -> bytes:
        """Its line, and the two above it."""
        return b"\n".join(content.split(b"\n", self.line)[max(self.line - 3, 0) : self.line])

    def explained(self, content: bytes) -> str:
        """The problem and its fix."""
        nearby = self.nearby(content)
        causes = (hint for mark, hint in _HINTS.items() if re.search(mark, nearby))
        return f"{self}. {self.fix or next(causes, 'Fix the file there.')}"


class YamlSize(NamedTuple):
    """With aliases written out, since whoever reads the result walks all of that."""

    depth: int
    values: int  # keys among them
    characters: int


def decoded(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ParseError(content.count(b"\n", 0, error.start) + 1, *_NOT_TEXT) from None


def line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def spellings(meanings: Mapping[str, Any]) -> dict[str, Any]:
    """A word has its meaning in lower case, in upper case, and with a capital."""
    return {
        spelling: value
        for words, value in meanings.items()
        for word in words.split(" ")
        for spelling in (word, word.title(), word.upper())
    }


def unquoted(text: str, words: Mapping[str, Any]) -> Any:
    """What a word with no quotes means. A date or a time, such as 8:00, stays as it was typed."""
    if text in words:
        return words[text]
    if not text:
        return None
    if text[0] not in "+-.0123456789" or text.startswith("._"):
        return text
    digits = text.replace("_", "")
    if (octal := OCTAL.fullmatch(digits)) or _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if octal else 0)
        if -(2**63) <= integer < 2**63:
            return integer
    if _DECIMAL.fullmatch(digits) and math.isfinite(number := float(digits)):
        # Both tools pass it on as JSON, in which Go writes 1.0 as 1.
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def is_merge_key(event: Any) -> bool:
    is_word = type(event) is ScalarEvent and event.value == "<<"
    return is_word and (event.implicit[0] or event.tag == TAG + "merge")


class YamlBuilder(ABC, Generic[T]):
    """Builds a `T` for each value from the C parser's events, in one pass."""

    def __init__(self, text: str, limits: YamlSize) -> None:
        self._text, self._limits = text, limits
        self._next: Callable[[], Any] = yaml.CSafeLoader(text).get_event
        self._values = self._characters = self._deepest = 0
        # Each holds its value and that value's size, and is empty until the value ends.
        self._anchors: dict[str, list[tuple[T, YamlSize]]] = {}

    @abstractmethod
    def scalar(self, event: Any) -> T: ...

    @abstractmethod
    def add(self, members: dict[str, Any], event: Any, key: T, value: T) -> None:
        """Puts an entry into a map's members. `event` is the key's."""

    @abstractmethod
    def collection(self, start: Any, members: dict[str, Any] | list[T]) -> T: ...

    @abstractmethod
    def members(self, value: T) -> object:
        """What `collection` made the value from. For a scalar, neither a dict nor a list."""

    def documents(self) -> Iterator[tuple[int, T]]:
        """Each with the line that it starts on."""
        if directive := _TAG_DIRECTIVE.search(self._text):
            line = self._text.count("\n", 0, directive.start()) + 1
            raise ParseError(line, "%TAG is not supported", "Remove it, and the tags that use it.")
        try:
            while (event := self._next()) is not None:
                if type(event) is yaml.DocumentStartEvent:
                    self._anchors = {}
                    yield line_of(event), self._value(self._next(), 0)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = " ".join(filter(None, [error.context, error.problem]))
            if (
                "nesting depth" in problem
            ):  # libyaml looks ahead, and may reach its own limit first.
                problem = f"values nest more than {self._limits.depth} levels deep"
            raise ParseError(line, problem) from None
        except yaml.reader.ReaderError as error:
            line = self._text.encode().count(b"\n", 0, error.position) + 1
            raise ParseError(line, *_NOT_TEXT) from None

    def merged(self, line: int, value: T) -> dict[str, Any]:
        """The members that `<<: value` brings in. An earlier source wins over a later one."""
        given = self.members(value)
        merged: dict[str, Any] = {}
        for source in map(self.members, reversed(given)) if isinstance(given, list) else [given]:
            if not isinstance(source, dict):
                raise ParseError(line, "<< takes a map, or a list of maps")
            merged.update(source)
        return merged

    def _value(self, event: Any, depth: int) -> T:
        if event.anchor is None:
            return self._written(event, depth)
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        # The size is what the counters gain meanwhile. To measure it afterwards would walk nested
        # anchors again and again.
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        anchor = self._anchors[event.anchor] = []
        value = self._written(event, depth)
        gained = (self._deepest - depth, self._values - values, self._characters - characters)
        anchor.append((value, YamlSize(*gained)))
        self._deepest = max(deepest, self._deepest)
        return value

    def _written(self, event: Any, depth: int) -> T:
        self._values += 1
        if self._values > self._limits.values:
            raise self._too_many(event, f"{self._limits.values:,} values")
        if type(event) is ScalarEvent:
            self._characters += len(event.value)
            return self.scalar(event)
        depth += 1
        if depth > self._deepest:
            self._reach(event, depth, "values")
        if type(event) is MappingStartEvent:
            return self.collection(event, self._entries(depth))
        items = []
        while type(item := self._next()) is not SequenceEndEvent:
            items.append(self._value(item, depth))
        return self.collection(event, items)

    def _entries(self, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        while type(event := self._next()) is not MappingEndEvent:
            key = self._value(event, depth)
            if type(event) is not ScalarEvent and isinstance(self.members(key), dict | list):
                fix = "Put text that starts with { or [ in quotes."
                raise ParseError.at(event, "a key must be plain text", fix)
            self.add(members, event, key, self._value(self._next(), depth))
        return members

    def _alias(self, event: Any, depth: int) -> T:
        if event.anchor not in self._anchors:
            fix = "Put text that starts with * in quotes."
            raise ParseError.at(event, "an alias has no anchor above it", fix)
        if not self._anchors[event.anchor]:
            raise ParseError.at(event, "an alias refers to the value that holds it")
        [(value, size)] = self._anchors[event.anchor]
        self._reach(event, depth + size.depth, "aliases")
        self._values += size.values
        self._characters += size.characters
        if self._values > self._limits.values:
            raise self._too_many(event, f"{self._limits.values:,} values")
        if self._characters > self._limits.characters:
            raise self._too_many(event, f"{self._limits.characters:,} characters")
        return value

    def _reach(self, event: Any, depth: int, what: str) -> None:
        if depth > self._limits.depth:
            raise ParseError.at(event, f"{what} nest more than {self._limits.depth} levels deep")
        self._deepest = max(depth, self._deepest)

    @staticmethod
    def _too_many(event: Any, limit: str) -> ParseError:
        problem = f"there are more than {limit}, counting what aliases stand for"
        return ParseError.at(event, problem, "Make the file smaller, or use fewer aliases.")
