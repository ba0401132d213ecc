"""What the releases promised still holds. The files beside this one were written by them."""

import re
import shutil
from pathlib import Path

import pytest

from tests.e2e.conftest import Box
from tests.released.surface import surface
from tests.stacks import ROOT

HERE = Path(__file__).parent


def test_every_released_name_is_still_there(monkeypatch):
    monkeypatch.chdir(ROOT)
    released = set((HERE / "surface.txt").read_text().splitlines())
    assert sorted(released - surface()) == []


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """The stack `wide` is up: a gateway, an allow-list, a DRA pool, a fixed pool with a tag, and a parked pool."""
    copy = shutil.copytree(HERE, tmp_path_factory.mktemp("released"), dirs_exist_ok=True)
    with Box(copy / "sandbox", copy / "project", stack="wide", control_plane=False) as box:
        # The released packs' entry points, with a manifest that names this environment.
        box.packs = box.pack_arguments()
        shutil.copytree(copy / "packs", box.folder / "packs", dirs_exist_ok=True)
        yield box


def test_a_released_state_changes_only_in_its_admission_policies_under_the_released_packs(box):
    result = box.pulumi("preview", "--diff", *box.packs, packs=False)
    assert (result.returncode, "32 unchanged" in result.output, "kapsule@" in result.output) == (0, True, True)
    assert set(re.findall(r"([A-Z]\w+): \((?!same)([a-z-]+)\)", result.output)) == {
        ("ValidatingAdmissionPolicy", "update"),
        ("ValidatingAdmissionPolicy", "create"),
        ("ValidatingAdmissionPolicyBinding", "create"),
    }


def unchanged(box, *command):
    """The state is from Pulumi 3.125. Later engines move a provider's download address, whatever the program."""
    result = box.pulumi(*command, "--expect-no-changes", packs=False)
    if re.search(r"providers:scaleway own .*\[diff: -pluginDownloadURL\]", result.output):
        assert re.search(r"Resources:\s+~ 1 (to update|updated)\s+64 unchanged", result.output), result.output
        box.pulumi("up", packs=False)
        result = box.pulumi(*command, "--expect-no-changes", packs=False)
    assert (result.returncode, "65 unchanged" in result.output, box.api.writes) == (0, True, []), result.output
    return result.output


def test_a_stack_and_a_program_of_the_second_release_are_unchanged(tmp_path):
    """`main()` beside a cluster of bare components, whose pools missed its provider. One of them is busy."""
    copy = shutil.copytree(HERE / "second", tmp_path, dirs_exist_ok=True)
    with Box(copy / "sandbox", copy / "project", stack="wide", control_plane=False) as box:
        assert "Pool busy stays with the default provider" in unchanged(box, "up")


def test_a_bare_pool_that_a_release_made_in_spite_of_enabled_false_stays(tmp_path):
    copy = shutil.copytree(HERE / "second", tmp_path, dirs_exist_ok=True)
    program = copy / "project/__main__.py"
    program.write_text(program.read_text().replace("size=0)", "size=0, enabled=False)"))
    with Box(copy / "sandbox", copy / "project", stack="wide", control_plane=False) as box:
        for command in (["up", "--skip-preview"], ["preview"]):
            assert "Pool none stays, although" in unchanged(box, *command)
