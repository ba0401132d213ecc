"""The two policy packs, as folders that `pulumi --policy-pack` can run.

A folder is bound to the current Python environment, or portable: it then holds its own code.
"""

import hashlib
import io
import re
import sys
import zipfile
from base64 import urlsafe_b64encode
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import yaml

from policies.rules import PACKS

MANIFEST, ENTRY_POINT, REQUIREMENTS = "PulumiPolicy.yaml", "__main__.py", "requirements.txt"
HEADER = "# Written by `poolctl packs --portable`. Run that again to update this pack.\n"
# `pulumi policy publish` leaves out what this names.
IGNORED = "venv/\n__pycache__/\n!*.whl\n"

NAME = "kapsule_pools_packs"
PACKAGES = ("capacity", "policies")
# What those import. A test holds that the list is whole.
DEPENDENCIES = (
    "pulumi",
    "pulumi-policy",
    "pydantic",
    "pydantic-core",
    "pyyaml",
    "requests",
    "scaleway",
    "scaleway-core",
    "urllib3",
)
WHEEL = "Wheel-Version: 1.0\nGenerator: poolctl\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


class Wheel(NamedTuple):
    name: str
    content: bytes  # the same for the same code, so that writing it again changes no commit
    requirement: str
    dependencies: list[str]  # pinned as they are installed


def write_packs(folder: Path, *, portable: bool = False) -> list[Path]:
    for pack in PACKS:
        source, target = files("policies") / pack, folder / pack
        manifest = yaml.safe_load((source / MANIFEST).read_bytes())
        # Without a virtualenv, Pulumi runs the python3 on PATH.
        virtualenv = {"virtualenv": sys.prefix} if sys.prefix != sys.base_prefix else {}
        target.mkdir(parents=True, exist_ok=True)
        (target / ENTRY_POINT).write_bytes((source / ENTRY_POINT).read_bytes())
        if portable:
            virtualenv = {"virtualenv": "venv"}
            manifest["version"] = _version_in(target) or manifest["version"]
            _add_the_code(target)
        manifest["runtime"] = {"name": "python", "options": {"toolchain": "pip", **virtualenv}}
        (target / MANIFEST).write_text(yaml.safe_dump(manifest, sort_keys=False))
    return [folder / pack for pack in PACKS]


def _version_in(folder: Path) -> str | None:
    """Each publication needs a version of its own, so one that the team has set stays."""
    text = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).exists() else b""
    found = re.search(rb"""(?m)^version: *["']?([\w.+-]+)""", text)
    return found[1].decode() if found else None


def _add_the_code(folder: Path) -> None:
    wheel = build_wheel()
    # pip takes a plain path from the current folder, and --find-links from that of the file.
    lines = ["--find-links .", wheel.requirement, *wheel.dependencies]
    (folder / REQUIREMENTS).write_text(HEADER + "\n".join(lines) + "\n")
    (folder / wheel.name).write_bytes(wheel.content)
    for older in set(folder.glob(f"{NAME}-*.whl")) - {folder / wheel.name}:
        older.unlink()
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(IGNORED)


def is_free_for(pack: str, folder: Path, *, portable: bool = False) -> bool:
    """Whether writing there would lose nothing but what `write_packs` put there.

    A portable pack is not made into a bound one.
    """
    names = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    names -= {"__pycache__"}
    if not names:
        return True
    # A full disk leaves a file empty.
    if ENTRY_POINT not in names or not _holds(
        folder / ENTRY_POINT, f"from policies.{pack} import serve"
    ):
        return False
    if portable and REQUIREMENTS in names:
        return _holds(folder / REQUIREMENTS, HEADER.strip())
    return names <= {ENTRY_POINT, MANIFEST}


def _holds(file: Path, text: str) -> bool:
    content = file.read_bytes()
    return not content or text.encode() in content


def build_wheel() -> Wheel:
    """From the installed files, since an install from a wheel or from git has no source to build."""
    project, entries = metadata.distribution("kapsule-pools"), _sources()
    # A public index takes no version with a `+`, so no other package can match the pin. The digest
    # makes pip reinstall changed code.
    digest = hashlib.sha256(_record(entries).encode()).hexdigest()[:12]
    version = f"{project.version}+g{digest}"
    info = f"{NAME}-{version}.dist-info"
    entries[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {version}\n"
        f"Requires-Python: {project.metadata['Requires-Python']}\n"
    ).encode()
    entries[f"{info}/LICENSE"] = (project.read_text("licenses/LICENSE") or "").encode()
    entries[f"{info}/WHEEL"] = WHEEL.encode()
    entries[f"{info}/RECORD"] = f"{_record(entries)}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, data in entries.items():
            archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return Wheel(
        f"{NAME}-{version}-py3-none-any.whl",
        content.getvalue(),
        f"{NAME.replace('_', '-')}=={version}",
        [f"{name}=={metadata.version(name)}" for name in DEPENDENCIES],
    )


def _sources() -> dict[str, bytes]:
    roots = [Path(str(files(package))) for package in PACKAGES]
    return {
        file.relative_to(root.parent).as_posix(): file.read_bytes()
        for root in roots
        for file in sorted(root.rglob("*"))
        if file.suffix in (".py", ".yaml") and (file.parent / "__init__.py").exists()
    }


def _record(entries: dict[str, bytes]) -> str:
    return "".join(
        f"{path},sha256={urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},"
        f"{len(data)}\n"
        for path, data in entries.items()
    )
