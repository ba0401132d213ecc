"""The copy of the user's project in which commands run.

It has their Pulumi files, less all that leads to something real, and links to all the rest.
"""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from capacity.errors import UserError
from poolctl.sandbox.folder import recall, write
from pools.spec.stack_file import load_yaml

PULUMI_FILE = re.compile(r"Pulumi\.(.+\.)?(ya?ml|json)")
REAL_STACK_SETTINGS = ("secretsprovider", "encryptedkey", "encryptionsalt", "environment")
HARMLESS_PROVIDER_SETTINGS = ("scaleway:region", "scaleway:zone", "kubernetes:namespace")


class Workspace:
    """Reads the project when made, so that a bad file is refused before anything starts."""

    def __init__(self, folder: Path, project: Path, stack: str, config: Path | None) -> None:
        if not re.fullmatch(r"[\w.-]{1,100}", stack, re.ASCII):
            raise UserError(
                f"{stack!r} is not a stack name. Use letters, digits, '-', '_' and '.'."
            )
        self.path = folder / "project"
        self.stack = stack
        self._folder, self._project = folder, project
        self._settings = project_copy(project / "Pulumi.yaml")
        stack_folder = project / str(self._settings.pop("stackConfigDir", ""))
        self.stack_file = config or stack_folder / f"Pulumi.{stack}.yaml"
        exists = config or self.stack_file.exists()
        self.stack_copy = stack_copy(self.stack_file, project) if exists else {}
        self._other_stacks: dict[str, dict[str, Any]] = {}
        for other in stack_folder.glob("Pulumi.*.yaml"):
            with suppress(UserError):  # a fault in another stack's file is no reason to stop
                self._other_stacks[other.name] = stack_copy(other, project)

    def write(self, environment: Mapping[str, str]) -> None:
        write(self.path / "Pulumi.yaml", dump(self._settings))
        self._link_the_rest()
        salt = self._folder / "state/salt"
        if not salt.exists():
            # Pulumi rewrites the file that it adds a salt to (1.30 becomes 1.3), so it gets an
            # empty one.
            empty = write(self.path / f"Pulumi.{self.stack}.yaml", "")
            self._select(environment)
            write(salt, re.findall(r"encryptionsalt: (\S+)", recall(empty))[0])
        for name, document in (
            self._other_stacks | {f"Pulumi.{self.stack}.yaml": self.stack_copy}
        ).items():
            text = dump({"encryptionsalt": recall(salt), **document})
            # Edits to the copy, such as `pulumi config set`, last until the original changes.
            unedited = self._folder / "state/copied" / name
            if text != recall(unedited) or not (self.path / name).exists():
                write(self.path / name, text)
                write(unedited, text)
        self._select(environment)

    def _link_the_rest(self) -> None:
        for link in self.path.iterdir():
            if link.is_symlink():
                link.unlink()
        for entry in self._project.iterdir():
            is_internal = entry.name in (".git", ".pulumi", "__pycache__")
            private = is_internal or PULUMI_FILE.fullmatch(entry.name)
            if not private and entry != self._folder and not (self.path / entry.name).exists():
                (self.path / entry.name).symlink_to(entry)

    def _select(self, environment: Mapping[str, str]) -> None:
        command = [
            "pulumi",
            "stack",
            "select",
            "--create",
            "--non-interactive",
            f"--stack={self.stack}",
        ]
        result = subprocess.run(
            command, cwd=self.path, env=environment, capture_output=True, text=True
        )
        if result.returncode:
            raise UserError(
                f"Pulumi cannot use the project in {self._project}:\n{result.stderr.strip()}"
            )


def stack_copy(file: Path, project: Path | None = None) -> dict[str, Any]:
    """The copy lies among links to the project's files, so a stack file from elsewhere gets absolute paths."""
    copy, folder = _load(file, without=REAL_STACK_SETTINGS), file.absolute().parent
    for key, section in copy.get("config", {}).items():
        paths = (
            section.get("manifests")
            if key.endswith("guardrails") and isinstance(section, dict)
            else None
        )
        if isinstance(paths, list):
            section["manifests"] = [_from_copy(path, folder, project) for path in paths]
    return copy


def _from_copy(path: Any, folder: Path, project: Path | None) -> Any:
    if not isinstance(path, str) or (folder == project and ".." not in Path(path).parts):
        return path
    return str(folder / path)


def project_copy(file: Path) -> dict[str, Any]:
    project = _load(file, without=("backend",))
    runtime = project.get("runtime")
    if (runtime.get("name") if isinstance(runtime, dict) else runtime) == "python":
        # With no virtualenv, Pulumi runs PULUMI_PYTHON_CMD.
        project["runtime"] = {"name": "python", "options": {"toolchain": "pip"}}
    return project


def dump(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_AsTypedDumper, sort_keys=False, allow_unicode=True)


class _Scalar(str):
    """A value as it was typed.

    Pulumi and PyYAML read 1.30, 1e3, `no` and dates differently, so none is read.
    """

    node: yaml.ScalarNode


class _AsTypedLoader(yaml.SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            return super().construct_object(node, deep)
        scalar = _Scalar(node.value)
        scalar.node = node
        return scalar


class _AsTypedDumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, _Scalar):
            return self.represent_scalar(data.node.tag, str(data), data.node.style)
        return super().represent_data(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _load(file: Path, without: tuple[str, ...]) -> dict[str, Any]:
    if not load_yaml(file):  # also refuses duplicate keys and files beyond the limits
        return {}
    document = _without_secrets(yaml.load(file.read_bytes(), _AsTypedLoader))
    config = document.pop("config", None) or {}
    if isinstance(config, dict):
        document["config"] = {
            key: value for key, value in config.items() if not _points_outside(key)
        }
    elif config not in ("null", "~"):
        raise UserError(f"{file}: `config` must be a mapping of settings.")
    return {key: value for key, value in document.items() if key.lower() not in without}


def _points_outside(key: str) -> bool:
    return key.startswith(("scaleway:", "kubernetes:")) and key not in HARMLESS_PROVIDER_SETTINGS


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items() if not _is_secret(item)}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value if not _is_secret(item)]
    return value


def _is_secret(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["secure"]
