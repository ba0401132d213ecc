"""Reads manifests from files, folders and standard input."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from capacity.errors import BadFile, UserError
from capacity.files import STDIN, file_name, read_limited
from capacity.manifests.objects import Manifest
from capacity.manifests.parsing import MAX_OBJECTS, SPLIT_IT, Document, parse, parse_toml
from capacity.values import dig, items, text
from capacity.yaml_builder import ParseError, decoded

LIMIT_MIB = 32  # for each file
SUFFIXES = (".yaml", ".yml", ".json", ".toml")
SKIPPED_FOLDERS = ("node_modules", "venv", "__pycache__")
KUSTOMIZE_EDITS = (
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "components",
    "replacements",
    "transformers",
)
GO_TEMPLATE = re.compile(
    rb"\{\{-?\s*(?:[.$]|/\*|(?:if|range|with|include|template|define|toYaml|tpl|end)\b)"
)


class BadManifest(BadFile):
    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(f"{file_name(file)}, line {line}: {problem}")
        self.file, self.line, self.problem = file, line, problem


class ManifestReader:
    """Reads each file once, however many paths lead to it."""

    def __init__(self) -> None:
        self.manifests: list[Manifest] = []
        self._seen: set[str] = set()

    def read(self, paths: Iterable[Path], *, guarded: bool = False) -> None:
        found = []
        for path in paths:
            for file in self._files(path):
                found += _manifests(file, _content(file, guarded))
        for manifest in found:
            manifest.guarded = guarded
        _doubt_what_kustomize_patches(found)
        self.manifests += found

    def _files(self, path: Path) -> Iterator[Path]:
        if (real := os.path.realpath(path)) in self._seen:
            return
        self._seen.add(real)
        if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a name that is too long.
            yield path
            return
        try:
            inside = sorted(path.iterdir())
        except OSError as error:
            raise UserError(
                f"Cannot read the folder {path}: {error.strerror}. Check its permissions."
            ) from None
        for entry in inside:
            if entry.name.startswith(".") or entry.name in SKIPPED_FOLDERS:
                continue
            if entry.is_dir() or entry.suffix.lower() in SUFFIXES:
                yield from self._files(entry)


def _content(file: Path, guarded: bool) -> bytes:
    if str(file) != STDIN or guarded:
        return read_limited(file, "manifest", LIMIT_MIB)
    content = sys.stdin.buffer.read(LIMIT_MIB * 2**20 + 1) if sys.stdin else b""
    if len(content) > LIMIT_MIB * 2**20:
        raise UserError(
            f"Standard input is over {LIMIT_MIB} MiB, the limit for a manifest. "
            "Split it into files."
        )
    if not content.strip():  # A pipe hides the failure of the command before it.
        raise UserError(
            "Standard input is empty. Check that the command which prints the manifests succeeds."
        )
    return content


def _manifests(file: Path, content: bytes) -> list[Manifest]:
    try:
        documents = _toml(content) if file.suffix.lower() == ".toml" else parse(content)
        objects = ((each, lines) for value, lines in documents for each in _objects(value))
        found = [_manifest(str(file), *each) for each in islice(objects, MAX_OBJECTS + 1)]
        if len(found) > MAX_OBJECTS:
            raise ParseError(found[-1].line, f"it has more than {MAX_OBJECTS:,} objects", SPLIT_IT)
        return found
    except ParseError as error:
        raise BadManifest(str(file), error.line, _explain(error, content)) from None


def _toml(content: bytes) -> list[Document]:
    """The only TOML that makes pods is the config of GitLab's runner."""
    return [Document(parse_toml(decoded(content)), {})] if b"runners.kubernetes" in content else []


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)
    elif isinstance(value, dict) and value:
        kind = text(value.get("kind"))
        if not kind.lower().endswith("list") or not isinstance(value.get("items"), list):
            yield value
            return
        for item in _objects(value["items"]):
            if kind.lower() != "list":  # The API leaves the kind out of a PodList's items.
                item.setdefault("kind", kind[: -len("List")])
                item.setdefault("apiVersion", value.get("apiVersion"))
            yield item


def _manifest(file: str, value: dict[str, Any], lines: dict[int, int]) -> Manifest:
    is_secret = value.get("kind") == "Secret"
    manifest = Manifest(object={} if is_secret else value, file=file, line=lines.get(id(value), 1))
    if len(manifest.templates) > 1:
        for template in manifest.templates:
            line = lines.get(id(dig(value, *template.path)))
            manifest.template_lines[template.path] = line or manifest.line
    return manifest


def _explain(error: ParseError, content: bytes) -> str:
    if b"{{" in error.nearby(content) and GO_TEMPLATE.search(content):
        return (
            "this is a template that has not been rendered. Check what Helm makes of it: "
            "`helm template CHART | poolctl check -f -`."
        )
    return error.explained(content)


def _doubt_what_kustomize_patches(manifests: list[Manifest]) -> None:
    """A base lacks what its overlays add, and a patch is only part of an object."""
    roots = {
        (Path(manifest.file).parent / text(path)).resolve()
        for manifest in manifests
        if Path(manifest.file).stem.lower() == "kustomization"
        and any(map(manifest.object.get, KUSTOMIZE_EDITS))
        for path in (
            ".",
            *items(manifest.object.get("resources")),
            *items(manifest.object.get("bases")),
        )
        if "\0" not in text(path)
    }
    for manifest in manifests if roots else ():
        file = Path(manifest.file).resolve()
        if not roots.isdisjoint([file, *file.parents]):
            manifest.doubt = "kustomize may patch it, so check the output of `kustomize build`"
