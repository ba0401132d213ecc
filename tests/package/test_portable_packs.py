"""What `poolctl packs --portable` writes. test_installs.py runs such a pack."""

import ast
import io
import sys
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.utils import canonicalize_name

from poolctl.pack_folders import DEPENDENCIES, PACKAGES, build_wheel, is_free_for, write_packs
from tests.stacks import ROOT


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.glob("*/*")}


def test_the_wheel_holds_every_file_and_names_all_that_they_import():
    wheel = zipfile.ZipFile(io.BytesIO(build_wheel().content))
    files = [
        file for package in PACKAGES for file in (ROOT / package).rglob("*.*") if file.suffix not in (".pyc", ".typed")
    ]
    assert {file.relative_to(ROOT).as_posix() for file in files} <= set(wheel.namelist())
    nodes = [node for file in files if file.suffix == ".py" for node in ast.walk(ast.parse(file.read_bytes()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    foreign = {module.partition(".")[0] for module in modules} - {*sys.stdlib_module_names, *PACKAGES}
    owners = packages_distributions()
    assert {canonicalize_name(owners[module][0]) for module in foreign} == set(DEPENDENCIES)


def test_it_names_no_path_and_is_the_same_wherever_it_is_written(tmp_path):
    for name in ("a", "b"):
        write_packs(tmp_path / name, portable=True)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    for content in contents(tmp_path / "a").values():
        assert not any(str(path).encode() in content for path in (ROOT, sys.prefix, tmp_path))


def test_writing_it_again_keeps_the_teams_version_and_drops_the_old_wheel(tmp_path):
    pack, _ = write_packs(tmp_path, portable=True)
    (manifest := pack / "PulumiPolicy.yaml").write_text(manifest.read_text().replace("0.1.0", "2.3.0"))
    (pack / "kapsule_pools_packs-0.0.1-py3-none-any.whl").touch()
    (pack / "venv").mkdir()
    assert is_free_for("kapsule", pack, portable=True)
    write_packs(tmp_path, portable=True)
    assert ("version: 2.3.0" in manifest.read_text(), len(list(pack.glob("*.whl")))) == (True, 1)


def test_a_bound_pack_can_be_made_portable_but_not_the_other_way(tmp_path):
    pack, _ = write_packs(tmp_path)
    assert is_free_for("kapsule", pack, portable=True)
    write_packs(tmp_path, portable=True)
    assert not is_free_for("kapsule", pack)


@pytest.mark.parametrize("name", ["requirements.txt", "__main__.py"])
def test_a_teams_own_file_is_not_overwritten(tmp_path, name):
    pack, _ = write_packs(tmp_path, portable=True)
    (pack / name).write_text("ours")
    assert not is_free_for("kapsule", pack, portable=True)
