"""The package as users get it, in a clean environment outside the checkout. `make test-package` runs this."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.e2e.test_kapsule_pack import FAULTS, PROGRAM
from tests.stacks import ROOT

GKE_PROGRAM = """
import pulumi

pulumi.ComponentResource("gcp:container/nodePool:NodePool", "gpu", {
    "name": "gpu",
    "autoscaling": {"minNodeCount": 0, "maxNodeCount": 2},
    "nodeConfig": {"machineType": "g2-standard-8", "labels": {"nvidia.com/dra-kubelet-plugin": "true"}},
})
"""


def run(*words, cwd=None, env=None, code=0):
    result = subprocess.run(words, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == code, result.stdout
    return result.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """The environment's `poolctl`, and what pip was given."""
    scratch = tmp_path_factory.mktemp(request.param)
    source = scratch / "source"
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    if request.param == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, source)
        shutil.rmtree(source)
        target = next(scratch.glob("*.whl")).as_uri()
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
            run("git", *words, cwd=source)
        target = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", scratch / "venv")
    run(scratch / "venv/bin/pip", "install", "--no-compile", target)
    return scratch / "venv/bin/poolctl", target


def test_a_new_project_comes_up_in_the_sandbox_with_both_packs(installed, tmp_path):
    poolctl, target = installed
    run(poolctl, "init", project := tmp_path / "my project")
    output = run(poolctl, "sandbox", "up", cwd=project)
    assert all(text in output for text in ("kapsule@", "dra@", "scaleway:kubernetes:Pool ci-training-h100 created"))
    assert (project / "requirements.txt").read_text().startswith(f"kapsule-pools @ {target}")
    assert "ci-training-l40s" in run(poolctl, "sandbox", "run", "--", "check-gpu-availability", "--best", cwd=project)
    assert "KapsulePoolStuck" in run(poolctl, "metrics", "--alerts")
    assert "kind: Deployment" in run(poolctl, "metrics", "--manifest", "image", cwd=project)


def test_a_portable_pack_blocks_a_raw_program_far_from_where_it_was_written(installed, tmp_path):
    poolctl, _ = installed
    run(poolctl, "packs", written := tmp_path / "written", "--portable")
    for file in written.glob("*/*"):
        assert str(poolctl.parent.parent).encode() not in file.read_bytes()
    shutil.copytree(written / "kapsule", pack := tmp_path / "their packs/kapsule")
    shutil.rmtree(written)
    (project := tmp_path / "raw").mkdir()
    (project / "Pulumi.yaml").write_text("name: raw\nruntime: python\n")
    (project / "__main__.py").write_text(PROGRAM + FAULTS)
    pulumi = [poolctl, "sandbox", "run", "--", "pulumi"]
    if "git+" in installed[1]:
        run(*pulumi, "-C", pack, "install", cwd=project)
    else:  # By hand, and from another folder.
        run(sys.executable, "-m", "venv", pack / "venv")
        run(pack / "venv/bin/pip", "install", "--no-compile", "-r", pack / "requirements.txt", cwd=project)
    source = run(pack / "venv/bin/python", "-c", "import policies; print(policies.__file__)", cwd=project)
    assert source.startswith(str(pack / "venv"))

    preview = [*pulumi, "preview", f"--policy-pack={pack}"]
    refused = subprocess.run(preview, cwd=project, capture_output=True, text=True)
    assert (refused.returncode != 0, "block [zero-quota] Pool sxm" in refused.stdout) == (True, True), refused.stdout
    (project / "__main__.py").write_text(PROGRAM)
    assert "kapsule@" in run(*preview, cwd=project)


def test_the_dra_pack_judges_a_stack_on_another_cloud(installed, tmp_path):
    poolctl, _ = installed
    (project := tmp_path / "gke").mkdir()
    (project / "Pulumi.yaml").write_text("name: gke\nruntime: python\n")
    (project / "__main__.py").write_text(GKE_PROGRAM)
    run(poolctl, "packs", tmp_path / "packs")
    preview = ["env", *(f"--unset=SCW_{key}_KEY" for key in ("ACCESS", "SECRET")), "pulumi", "preview"]
    command = [poolctl, "sandbox", "run", "--", *preview, f"--policy-pack={tmp_path}/packs/dra"]
    result = subprocess.run(command, cwd=project, env=os.environ, capture_output=True, text=True)
    assert (result.returncode != 0, "block [dra-scale-from-zero]" in result.stdout) == (True, True), result.stdout
    label = '"cloud.google.com/gke-nvidia-gpu-dra-driver"'
    (project / "__main__.py").write_text(GKE_PROGRAM.replace('"nvidia.com/dra-kubelet-plugin"', label))
    run(*command, cwd=project)
