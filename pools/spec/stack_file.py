"""Reads a stack file without the engine, to the same settings that the engine would hand to the program."""

from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from capacity.errors import UserError
from policies.settings.redaction import shown_key
from policies.settings.sections import (
    NAMESPACE,
    SECTIONS,
    parse_section,
    refuse_near_misses,
    secret_section,
)
from policies.settings.validation import InvalidSettings, SettingError
from pools.spec import StackSpec, misreadings
from pools.spec.yaml_file import Node, YamlFile


def load_yaml(path: Path) -> dict[str, Any]:
    return YamlFile(path).document


def find_stack_file(stack: str) -> Path:
    """Where Pulumi keeps it, from any folder of the project.

    `stack` may be `organization/project/stack`.
    """
    project = _nearest_project(Path())
    return (
        _stack_folder(project) if project else Path()
    ) / f"Pulumi.{stack.rpartition('/')[2]}.yaml"


class StackFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = YamlFile(path)
        project = _project_of(path)
        self._project_name = (
            str(project.document.get("name", NAMESPACE))[:100] if project else NAMESPACE
        )
        self._config = self._qualified(self._file)
        if project:
            for key, declaration in self._qualified(project).items():
                self._config.setdefault(key, _declared_value(key, declaration, project.path))

    @cached_property
    def spec(self) -> StackSpec:
        self._refuse_misplaced_keys()
        for name, section in self._namespace(NAMESPACE).items():
            if _holds_a_secret(section):
                raise secret_section(name)
        misread = self._misread_words()
        try:
            spec = StackSpec.from_sections(self._sections, str(self.path))
        except InvalidSettings as error:
            reported = {each.path for each in error.errors}
            others = [each for each in misread if each.path not in reported]
            raise InvalidSettings(
                str(self.path), error.errors + others, error.total + len(others)
            ) from None
        if misread:
            raise InvalidSettings(str(self.path), misread)
        return spec

    def refuse_misreadings(self) -> None:
        """For the program.

        It gets its config from the engine, which has dropped or changed these in silence.
        """
        self._refuse_misplaced_keys()
        if misread := self._misread_words():
            raise InvalidSettings(str(self.path), misread)

    @property
    def provider_config(self) -> dict[str, str]:
        """The `scaleway:` settings that need no decrypting."""
        return {
            key: node.value
            for key, node in self._namespace("scaleway").items()
            if isinstance(node.value, str)
        }

    def line_of(self, path: tuple[str, ...]) -> int:
        """For a path such as ("pools", "gpu", "maxSize")."""
        section, *rest = path or ("",)
        keys = (f"{NAMESPACE}:{section}", section)
        return max(self._file.line_of(("config", key, *rest)) for key in keys)

    @cached_property
    def _sections(self) -> dict[str, Any]:
        values = {name: node.value for name, node in self._namespace(NAMESPACE).items()}
        return {
            name: parse_section(value) if isinstance(value, str) else value
            for name, value in values.items()
        }

    def _misread_words(self) -> list[SettingError]:
        return [
            each
            for name, node in self._namespace(NAMESPACE).items()
            for each in misreadings.misread_words(name, node)
        ]

    def _refuse_misplaced_keys(self) -> None:
        config = _config_of(self._file)
        problems = chain(
            misreadings.outside_config(self._file.root, self._sections),
            misreadings.beside_sections(config, self._sections),
            misreadings.too_deep(config),
            misreadings.among_labels(self._config.get(f"{NAMESPACE}:pools", Node(None, 1))),
        )
        for key, problem in problems:
            raise UserError(f"{self.path}, line {key.line}: {shown_key(str(key.value))} {problem}")
        refuse_near_misses(self._config)
        for name in SECTIONS:
            if (
                f"{self._project_name}:{name}" in self._config
                and f"{NAMESPACE}:{name}" not in self._config
            ):
                raise UserError(
                    f"{self.path}: {name} would be ignored in this project. "
                    f"Write {NAMESPACE}:{name}."
                )

    def _namespace(self, name: str) -> dict[str, Node]:
        return {
            key.removeprefix(f"{name}:"): node
            for key, node in self._config.items()
            if key.startswith(f"{name}:")
        }

    def _qualified(self, file: YamlFile) -> dict[str, Node]:
        """The config by full key. Pulumi puts a key with no namespace into the project's."""
        qualified = {}
        for name, entry in _config_of(file).children.items():
            key = name if ":" in name else f"{self._project_name}:{name}"
            if key in qualified:
                both = f"{shown_key(key.partition(':')[2])} and {shown_key(key)}"
                raise UserError(f"{file.path} has both {both}, which are one key. Keep one.")
            qualified[key] = entry.value
        return qualified


def _nearest_project(folder: Path) -> YamlFile | None:
    paths = (each / "Pulumi.yaml" for each in (folder, *folder.resolve().parents))
    return next((YamlFile(path) for path in paths if path.is_file()), None)


def _stack_folder(project: YamlFile) -> Path:
    return project.path.parent / str(project.document.get("stackConfigDir") or "")


def _project_of(stack_file: Path) -> YamlFile | None:
    project = _nearest_project(stack_file.parent)
    folders = (project.path.parent.resolve(), _stack_folder(project).resolve()) if project else ()
    return project if stack_file.parent.resolve() in folders else None


def _config_of(file: YamlFile) -> Node:
    if not file.document.get("config"):
        return Node(None, 1)
    if not isinstance(file.document["config"], dict):
        raise UserError(
            f"{file.path}: `config` must be a map, with keys such as {NAMESPACE}:cluster."
        )
    return file.root.children["config"].value


def _declared_value(key: str, declaration: Node, project_path: Path) -> Node:
    """Pulumi.yaml holds a map under `value:` or `default:`."""
    if not isinstance(declaration.value, dict):
        return declaration
    if entry := declaration.children.get("value") or declaration.children.get("default"):
        return entry.value
    describing = {"type", "description", "secret", "items"}
    if key.startswith(f"{NAMESPACE}:") and declaration.value.keys() - describing:
        raise UserError(
            f"{project_path}: {shown_key(key)} would be ignored. "
            "In this file, put it under `value:`."
        )
    return Node(None, declaration.line)


def _holds_a_secret(section: Node) -> bool:
    nodes = [section, *(entry.value for _, entry in section.walk(()))]
    return any(
        list(node.children) == ["secure"] and isinstance(node.value["secure"], str)
        for node in nodes
    )
