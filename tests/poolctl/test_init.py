"""A project from `poolctl init`, as its new owner uses it."""

import os
import shutil
import subprocess
import sysconfig

import pytest

from pools.spec.stack_file import StackFile, load_yaml
from tests.poolctl.operating import ROOT, poolctl, write_snapshot

BUILD = """\
apiVersion: v1
kind: Pod
metadata: {name: build}
spec:
  nodeSelector: {k8s.scaleway.com/pool-name: ci-compile-cpu}
  tolerations: [{key: kapsule-pools/burst, operator: Exists}]
  containers: [{name: build, image: gcc, resources: {requests: {memory: MEMORY}}}]
"""


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine")
    with pytest.MonkeyPatch.context() as patch:
        # The user's own settings must play no part.
        patch.setenv("SCW_API_URL", "http://127.0.0.1:1")
        patch.setenv("SCW_PROFILE", "absent")
        assert poolctl("init", ".", cwd=folder).code == 0
    return folder


@pytest.fixture
def project(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "project")


def shell(script, folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment["RUNNER_TEMP"] = str(folder.parent)
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)


def run_the_check(project):
    steps = load_yaml(project / ".github/workflows/check.yaml")["jobs"]["check"]["steps"]
    (script,) = [step["run"] for step in steps if "poolctl check" in step.get("run", "")]
    return shell(script, project)


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add_stack(project, name="staging"):
    """The files that it adds. It must change no other."""
    before = files_of(project)
    result = poolctl("init", project, "--stack", name)
    after = files_of(project)
    assert (result.code, before.items() <= after.items()) == (0, True), result.err
    return {name: after[name].decode() for name in after.keys() - before.keys()}, result.err


def test_its_test_passes_offline_and_fails_for_a_stack_that_is_refused(project):
    passed = shell("pytest", project)
    assert "1 passed in" in passed.stdout, passed.stdout  # and no warning
    file = project / "Pulumi.production.yaml"
    file.write_text(file.read_text().replace("kind: l40s, maxSize: 1", "kind: l40s, maxSize: 50"))
    assert "block [quota-headroom]" in shell("pytest", project).stdout


def test_its_test_is_the_manuals_and_does_not_expire(project):
    assert (project / "tests/test_stack.py").read_text() in (ROOT / "docs/testing.md").read_text()
    assert "endOfLifeAt" not in (project / "tests/account.json").read_text()


def test_the_stack_guards_the_pods_in_its_folder_of_manifests(api, project):
    assert StackFile(project / "Pulumi.production.yaml").spec.guardrails.manifests == ["k8s/"]
    assert poolctl("check", "--strict", cwd=project).code == 0


@pytest.mark.parametrize(("memory", "code"), [("40Gi", 0), ("60Gi", 1)])
def test_the_pull_request_check_refuses_a_pod_that_no_pool_can_run(api, project, memory, code):
    write_snapshot(project)
    (project / "k8s/build.yaml").write_text(BUILD.replace("MEMORY", memory))
    result = run_the_check(project)
    assert (result.returncode, result.stdout.count("::error file=k8s/build.yaml")) == (code, code), result.stdout


def test_a_new_project_can_name_its_stack(api, tmp_path):
    assert poolctl("init", tmp_path, "--stack", "staging").code == 0
    assert [name for name, content in files_of(tmp_path).items() if b"production" in name.encode() + content] == []
    assert poolctl("check", "--strict", "--stack", "staging", cwd=tmp_path).code == 0


def test_an_added_stack_has_a_cluster_and_workflows_of_its_own(api, project):
    added, said = add_stack(project)
    deploy, doctor = (f".github/workflows/{name}-staging.yaml" for name in ("deploy", "doctor"))
    assert added.keys() == {"Pulumi.staging.yaml", deploy, doctor}
    assert [(text.count("--stack staging"), "production" in text) for text in map(added.get, (deploy, doctor))] == [
        (2, False)
    ] * 2
    assert ("pulumi stack init staging" in said, "queue" in said) == (True, False)
    assert StackFile(project / "Pulumi.staging.yaml").spec.cluster.name == "ci-staging"
    assert poolctl("check", "--strict", "--stack", "staging", cwd=project).code == 0
    assert "2 passed in" in shell("pytest", project).stdout


def test_the_pull_request_check_goes_through_every_stack(api, project):
    write_snapshot(project)
    add_stack(project, "dev")
    file = project / "Pulumi.dev.yaml"
    file.write_text(file.read_text().replace("kind: l40s, maxSize: 1", "kind: l40s, maxSize: 50"))
    result = run_the_check(project)
    assert (result.returncode, "::error file=Pulumi.dev.yaml" in result.stdout) == (1, True)
    assert "\nPassed: no findings." in result.stdout


def test_a_stack_is_added_to_a_project_of_an_earlier_release(project):
    (project / ".github/actionlint.yaml").unlink()
    (project / ".github/workflows/check.yaml").write_text("jobs: {check: {steps: [{run: poolctl check}]}}")
    (project / ".github/workflows/deploy.yaml").write_text("concurrency:\n  group: pulumi-production\n")
    added, said = add_stack(project)
    assert added[".github/workflows/check-stacks.yaml"] == (ROOT / ".github/workflows/check.yaml").read_text()
    assert (".github/actionlint.yaml" in added, "deploy.yaml. Add `queue: max`" in said) == (True, True)
    assert not any("check" in name for name in add_stack(project, "dev")[0])


def test_an_added_stack_follows_the_projects_layout_and_takes_no_name_in_use(project):
    shutil.rmtree(project / ".github")
    (project / "stacks").mkdir()
    (project / "stacks/Pulumi.broken.yaml").write_text("config: {kapsule-pools:cluster: {name: ci-staging}")
    with (project / "Pulumi.yaml").open("a") as file:
        file.write("stackConfigDir: stacks\n")
    assert add_stack(project, "acme/kapsule-pools/staging")[0].keys() == {"stacks/Pulumi.staging.yaml"}
    assert StackFile(project / "stacks/Pulumi.staging.yaml").spec.cluster.name == "ci-staging-2"


@pytest.mark.parametrize("name", ["production", "", "a b", "..", "$(id)", "-x", "é", "x" * 101])
def test_a_stack_that_cannot_be_added_changes_nothing(project, name):
    before = files_of(project)
    assert (poolctl("init", project, f"--stack={name}").code, files_of(project)) == (2, before)


def test_no_stack_is_added_to_another_kind_of_project(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: website\nruntime: nodejs\n")
    assert (poolctl("init", tmp_path, "--stack", "staging").code, list(files_of(tmp_path))) == (2, ["Pulumi.yaml"])


def test_a_folder_of_manifests_that_exists_is_left_alone(tmp_path):
    (tmp_path / "k8s").mkdir()
    assert poolctl("init", ".", cwd=tmp_path).code == 0
    assert list((tmp_path / "k8s").iterdir()) == []


@pytest.mark.parametrize(("command", "blocks"), [("init", 8), ("packs", 0)])
def test_a_write_that_fails_can_be_run_again(tmp_path, command, blocks):
    failed = shell(f"ulimit -f {blocks}; PYTHONDONTWRITEBYTECODE=1 poolctl {command} new", tmp_path)
    assert failed.returncode == 2
    assert failed.stderr.startswith("error: Cannot write to new: File too large.")
    assert poolctl(command, "new", cwd=tmp_path).code == 0
