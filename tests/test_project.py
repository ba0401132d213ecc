"""What holds for the repository as a whole."""

import ast
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import jsonschema
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from policies.rules import PACKS, rule_names, rules_of
from poolctl.sandbox import tools
from pools.spec.stack_file import load_yaml
from tests.stacks import L40S, ROOT, production

LAYERS = ["capacity", "policies", "pools", "poolctl"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def imports_of(package):
    """Imports inside functions count too."""
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                yield from ((name.partition(".")[0], str(file.relative_to(ROOT))) for name in names)


@pytest.mark.parametrize("package", LAYERS)
def test_imports_go_one_way(package):
    above = {*LAYERS[LAYERS.index(package) + 1 :], "tests", "scripts", "bench"}
    assert [(name, file) for name, file in imports_of(package) if name in above] == []


@pytest.mark.parametrize("package", ["capacity", "policies/rules", "policies/model", "pools/spec", "pools/checks"])
def test_account_data_rules_and_specs_know_no_pulumi(package):
    assert [(name, file) for name, file in imports_of(package) if name.startswith("pulumi")] == []


@pytest.mark.parametrize("pack", PACKS)
def test_every_rule_is_named_after_its_file(pack):
    assert sorted(rule.name for rule in rules_of(pack)) == rule_names(pack)


@pytest.mark.parametrize("pack", PACKS)
def test_a_packs_folder_holds_no_logic(pack):
    files = {file.name for file in (ROOT / "policies" / pack).glob("*.*")}
    assert files == {"PulumiPolicy.yaml", "__init__.py", "__main__.py"}


@pytest.mark.parametrize("package", LAYERS)
def test_every_imported_package_is_declared(package):
    declared = {canonicalize_name(Requirement(each).name) for each in PROJECT["dependencies"]}
    provided = {
        module
        for module, distributions in packages_distributions().items()
        if declared.intersection(map(canonicalize_name, distributions))
    }
    known = {*provided, *LAYERS, *sys.stdlib_module_names}
    assert [(name, file) for name, file in imports_of(package) if name not in known] == []


def test_the_requirements_pin_what_the_project_declares():
    lines = [line for file in ROOT.glob("requirements*.txt") for line in file.read_text().splitlines()]
    pins = {canonicalize_name(line.partition("==")[0]): line.partition("==")[2] for line in lines if "==" in line}
    for declared in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]):
        assert pins[canonicalize_name(declared.name)] in declared.specifier


def test_what_the_unit_target_leaves_out_exists():
    listed = re.search(r"NOT_UNIT :=(.*?)\n\n", (ROOT / "Makefile").read_text(), re.DOTALL)[1]
    for path, _, test in (each.partition("::") for each in listed.replace("\\", " ").split()):
        assert f"def {test}(" in (ROOT / path).read_text() if test else (ROOT / path).exists()


def test_the_committed_stack_file_holds_no_salt():
    assert load_yaml(ROOT / "Pulumi.production.yaml").keys() == {"config"}


@pytest.mark.parametrize(
    ("edits", "valid"),
    [
        ({}, True),
        ({"pools": {L40S: {"taints": ["a=b:NoSchedule", {"key": "c"}], "rootVolumeGb": 300}}}, True),
        ({"cluster": {"allowedIps": ["203.0.113.0/24"]}, "workloads": {"job": {"pool": L40S, "cpu": "500m"}}}, True),
        ({"cluster": {"version": 1.3}}, False),
        ({"pools": {L40S: {"maxsize": 1}}}, False),
        ({"pools": {L40S: {"rootVolumeGb": 10}}}, False),
        ({"guardrail": {}}, False),
    ],
    ids=str,
)
def test_the_schema(edits, valid):
    schema = jsonschema.Draft202012Validator(yaml.safe_load((ROOT / "stack.schema.json").read_text()))
    config = {f"kapsule-pools:{key}": value for key, value in production(**edits).items()}
    assert schema.is_valid({"config": config | {"scaleway:zone": "fr-par-2"}}) == valid


def test_the_workflows_pass_actionlint():
    actionlint = tools.from_conda_forge("actionlint", ["actionlint"]) / "actionlint"
    workflows = sorted(ROOT.glob(".github/workflows/*.yaml"))
    command = [actionlint, "-config-file", ".github/actionlint.yaml", *workflows]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (len(workflows), result.returncode) == (3, 0), result.stdout


def test_the_pull_request_job_needs_no_secret_and_every_real_run_has_both_packs():
    assert "secrets." not in (ROOT / ".github/workflows/check.yaml").read_text()
    jobs = load_yaml(ROOT / ".github/workflows/deploy.yaml")["jobs"]
    runs = [shlex.split(job["steps"][-1]["run"]) for job in jobs.values()]
    assert [(words[1], words.count("--policy-pack")) for words in runs] == [("preview", 2), ("up", 2)]
    assert jobs["up"]["environment"] == "production"


def test_deploys_are_queued_apart_from_pull_requests():
    concurrency = load_yaml(ROOT / ".github/workflows/deploy.yaml")["concurrency"]
    assert (concurrency["queue"], concurrency["cancel-in-progress"]) == ("max", False)
    assert "github.event_name == 'pull_request' && github.ref" in concurrency["group"]


def test_plugin_downloads_are_not_anonymous():
    assert load_yaml(ROOT / ".github/workflows/deploy.yaml")["env"]["GITHUB_TOKEN"] == "${{ github.token }}"


def test_the_scheduled_workflow_fixes_only_on_request_and_is_never_cancelled():
    workflow = load_yaml(ROOT / ".github/workflows/doctor.yaml")
    (fixing,) = [job for job in workflow["jobs"].values() if "--fix --yes" in job["steps"][-1]["run"]]
    assert "vars.DOCTOR_FIX == 'true'" in fixing["if"].split(" && ")
    assert workflow["concurrency"]["cancel-in-progress"] is False
