"""The inputs in a terragrunt.hcl or .tfvars file.

Literals, locals, templates and `merge` resolve; nothing is run.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hcl2
from hcl2.utils import process_escape_sequences
from lark import Token, Tree, UnexpectedInput

from capacity.errors import UserError
from capacity.files import read_limited

LIMIT_MIB = 0.1  # Real files have a few KiB, and the parser takes many seconds over one MiB.
MAX_DEPTH = 32
MAX_TEXT = 10_000  # of one string, which locals could otherwise double without end
BRACKETS = {"LBRACE": 1, "LSQB": 1, "LPAR": 1, "INTERP_START": 1, "DIRECTIVE_START": 1}
BRACKETS |= {"RBRACE": -1, "RSQB": -1, "RPAR": -1}

Node = Tree[Token]


@dataclass(frozen=True)
class Unresolved:
    source: str
    line: int

    def __str__(self) -> str:
        return f"{self.source} (line {self.line})"


@dataclass
class Map:
    """A number stays the text that was typed, so that a version of 1.30 keeps its zero."""

    values: dict[str, Any] = field(default_factory=dict)
    rest: Unresolved | None = None  # what may supply any other key

    def get(self, key: str) -> Any:
        return self.values.get(key, self.rest)


class HclFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        body = _parts(self._parse())[0]
        blocks = [
            (self._source(_parts(block)[0]), _parts(block)[-1]) for block in _parts(body, "block")
        ]
        self.includes = any(name == "include" for name, _ in blocks)
        self._locals = self._attributes(content for name, content in blocks if name == "locals")
        self._resolved: dict[str, Any] = {}
        attributes = self._attributes([body])
        if "inputs" in attributes:
            self.inputs = self._merged([attributes["inputs"]], 0)
        else:
            self.inputs = Map({name: self._value(node, 0) for name, node in attributes.items()})

    def _parse(self) -> Node:
        try:
            text = read_limited(self.path, "Terragrunt file", LIMIT_MIB).decode("utf-8-sig")
            self._text = text.replace("\r\n", "\n")
            tree: Node = hcl2.parses_to_tree(self._text)
        except UnicodeDecodeError:
            raise UserError(f"{self.path} is not UTF-8 text. Save it as UTF-8.") from None
        except UnexpectedInput as error:
            # Its own message quotes the line, which may hold a secret.
            line = min(error.line, self._text.rstrip().count("\n") + 1)
            raise self._error(
                line, "this is not valid HCL. Fix it; `terragrunt hcl fmt` says how"
            ) from None
        depth = 0
        for token in _tokens(tree):
            if (depth := depth + BRACKETS.get(token.type, 0)) > MAX_DEPTH:
                raise self._error(
                    token.line,
                    f"values nest more than {MAX_DEPTH} levels deep. Is it the right file?",
                )
        return tree

    def _attributes(self, bodies: Iterable[Node]) -> dict[str, Node]:
        pairs = [_parts(attribute) for body in bodies for attribute in _parts(body, "attribute")]
        return self._once_each((self._source(name), value) for name, value in pairs)

    def _once_each(self, pairs: Iterable[tuple[str, Node]]) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        for name, node in pairs:
            if (first := nodes.setdefault(name, node)) is not node:
                raise self._error(
                    node.meta.line,
                    f"{name} is set twice, here and on line {first.meta.line}. Keep one",
                )
        return nodes

    def _value(self, node: Node, depth: int) -> Any:
        """Text, a bool, None, a `Map` or `Unresolved`."""
        if depth > 4 * MAX_DEPTH:
            raise self._error(
                node.meta.line,
                "locals refer to each other in a circle, or too deeply. Write the value",
            )
        parts, depth = _parts(node), depth + 1
        match node.data:
            case "expr_term" | "interpolation":
                return self._value(parts[0], depth)
            case "int_lit" | "float_lit":
                return self._source(node)
            case "literal_value":
                return {"true": True, "false": False, "null": None}[self._source(node)]
            case "string":
                return self._template(node, depth)
            case "object":
                return self._object(node, depth)
            case "function_call" if (
                self._source(parts[0]) == "merge" and "..." not in self._source(node)[-8:]
            ):
                return self._merged([each for group in parts[1:] for each in _parts(group)], depth)
            case "get_attr_expr_term":
                return self._attribute(node, depth)
        return self._unresolved(node)

    def _attribute(self, node: Node, depth: int) -> Any:
        owner, name = _parts(node)[0], self._source(_parts(node)[1]).lstrip(". ")
        if self._source(owner) == "local" and name in self._locals:
            if name not in self._resolved:
                self._resolved[name] = self._value(self._locals[name], depth)
            return self._resolved[name]
        is_chain = _parts(owner)[0].data == "get_attr_expr_term" and len(self._source(owner)) < 200
        found = self._value(owner, depth) if is_chain else None
        return (
            found.values[name]
            if isinstance(found, Map) and name in found.values
            else self._unresolved(node)
        )

    def _template(self, node: Node, depth: int) -> Any:
        pieces: list[Any] = []
        for part in _parts(node):
            if isinstance(piece := part.children[0], Token):
                pieces.append(
                    process_escape_sequences(piece) if piece.type == "STRING_CHARS" else piece[1:]
                )
            else:
                pieces.append(self._value(piece, depth))
        if len(pieces) == 1 and not isinstance(pieces[0], Unresolved):
            return pieces[0]
        is_text = (
            all(isinstance(piece, str) for piece in pieces) and sum(map(len, pieces)) <= MAX_TEXT
        )
        return "".join(pieces) if is_text else self._unresolved(node)

    def _object(self, node: Node, depth: int) -> Any:
        pairs = [(self._key(key, depth), value) for key, value in map(_parts, _parts(node))]
        if not all(isinstance(key, str) for key, _ in pairs):
            return self._unresolved(node)
        return Map(
            {key: self._value(value, depth) for key, value in self._once_each(pairs).items()}
        )

    def _key(self, node: Node, depth: int) -> Any:
        source = self._source(node)
        return (
            source
            if source.replace("-", "_").isidentifier()
            else self._value(_parts(node)[0], depth)
        )

    def _merged(self, nodes: list[Node], depth: int) -> Map:
        """What cannot be resolved may override any key that came before it."""
        merged = Map()
        for node in nodes:
            if not isinstance(later := self._value(node, depth), Map):
                later = Map(rest=self._unresolved(node))
            earlier = dict.fromkeys(merged.values, later.rest) if later.rest else merged.values
            merged = Map(earlier | later.values, later.rest or merged.rest)
        return merged

    def _unresolved(self, node: Node) -> Unresolved:
        """Cut at the first bracket: arguments and objects may hold a secret."""
        source = self._source(node)
        end = min([80, *(source.index(mark) + 1 for mark in ("(", "\n", "{ ") if mark in source)])
        return Unresolved(
            source if len(source) <= end else source[:end].rstrip() + "...", node.meta.line
        )

    def _source(self, node: Node) -> str:
        return self._text[node.meta.start_pos : node.meta.end_pos].strip()

    def _error(self, line: int | None, problem: str) -> UserError:
        return UserError(
            f"{self.path}, line {line}: {problem}{'' if problem.endswith('?') else '.'}"
        )


def _parts(node: Node, kind: str | None = None) -> list[Node]:
    trees = [
        child
        for child in node.children
        if isinstance(child, Tree) and child.data != "new_line_or_comment"
    ]
    return [tree for tree in trees if kind in (None, tree.data)]


def _tokens(tree: Node) -> Iterator[Token]:
    """In the file's order.

    Lark's own walk recurses, and this one runs before the depth is known.
    """
    waiting: list[Node | Token] = [tree]
    while waiting:
        if isinstance(next := waiting.pop(), Tree):
            waiting += reversed(next.children)
        else:
            yield next
