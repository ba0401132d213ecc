"""The code that a pack runs, as a wheel.

It is made from the installed files, since an install from a wheel or from git has no source to build.
"""

import hashlib
import io
import zipfile
from base64 import urlsafe_b64encode
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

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


def build_wheel() -> Wheel:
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
