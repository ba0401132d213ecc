"""The two policy packs, as folders that `pulumi --policy-pack` can run.

A folder is bound to the current Python environment, or portable: it then holds its own code.
"""

import re
import sys
from importlib.resources import files
from pathlib import Path

import yaml

from policies.rules import PACKS

MANIFEST, ENTRY_POINT, REQUIREMENTS = "PulumiPolicy.yaml", "__main__.py", "requirements.txt"
HEADER = "# Written by `poolctl packs --portable`. Run that again to update this pack.\n"
WHEELS = "kapsule_pools_packs-*.whl"
# `pulumi policy publish` leaves out what this names.
IGNORED = "venv/\n__pycache__/\n!*.whl\n"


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
    from poolctl.pack_wheel import build_wheel

    wheel = build_wheel()
    # pip takes a plain path from the current folder, and --find-links from that of the file.
    lines = ["--find-links .", wheel.requirement, *wheel.dependencies]
    (folder / REQUIREMENTS).write_text(HEADER + "\n".join(lines) + "\n")
    (folder / wheel.name).write_bytes(wheel.content)
    for older in set(folder.glob(WHEELS)) - {folder / wheel.name}:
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
