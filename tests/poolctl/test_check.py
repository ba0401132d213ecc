import io
import json
import subprocess
import sys

import pytest
import yaml
from markdown_it import MarkdownIt

from poolctl import main, options
from poolctl.check.other_stacks import same_cluster
from poolctl.sandbox.cloud import Reply
from pools.spec.stack_file import StackFile
from tests.poolctl.operating import nodes_of
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, ROOT, TODAY, bring_up, production, waiver

CLEAN = (ROOT / "Pulumi.production.yaml").read_text()
TWO_GPUS = CLEAN.replace("kind: h100,", "kind: h100, type: H100-2-80G,")
WARM = production(pools={L40S: {"minSize": 1}}, guardrails={"budget": None})


@pytest.fixture
def poolctl(api, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(options, "today", lambda: TODAY)
    for name in ("GITHUB_WORKSPACE", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)

    def poolctl(line, stack=CLEAN):
        text = stack if isinstance(stack, str) else yaml.safe_dump({"config": stack})
        (tmp_path / "Pulumi.production.yaml").write_text(text)
        monkeypatch.setattr(sys, "argv", ["poolctl", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main.main()
        return exit.value.code, *capsys.readouterr()

    return poolctl


def save_snapshot(poolctl, tmp_path, day):
    data = json.loads(poolctl("account")[1])
    (tmp_path / "account.json").write_text(json.dumps(data | {"takenAt": f"{day}T12:00:00Z"}))


def test_a_pass_names_the_source_and_date_of_its_data(poolctl, tmp_path):
    save_snapshot(poolctl, tmp_path, "2026-11-25")
    assert poolctl("check --account account.json") == (
        0,
        "Passed: no findings. Account data: the snapshot account.json, 2026-11-25 12:00 UTC.\n",
        "",
    )


@pytest.mark.parametrize("day", ["2026-11-24", "2027-01-01"])
def test_a_snapshot_from_too_far_away_is_unchecked(poolctl, tmp_path, day):
    save_snapshot(poolctl, tmp_path, day)
    code, output, _ = poolctl("check --account account.json")
    assert (code, output.startswith("unchecked [account-age]")) == (2, True)


def test_a_finding_starts_with_its_file_and_line(poolctl):
    head, *lines = poolctl("check", TWO_GPUS)[1].split("\n\n")[0].splitlines()
    assert head == "block [budget] Pulumi.production.yaml:13"
    assert all(line.startswith("  ") for line in lines)
    assert any(line.startswith("  Fix: ") for line in lines[1:])


@pytest.mark.parametrize("format", ["text", "github", "markdown"])
@pytest.mark.parametrize("kind", ["::error::no", "  ::stop-commands::x", "a\n::error::no", "##[error]no"])
def test_a_manifests_kind_is_no_command_for_ci(poolctl, tmp_path, format, kind):
    pod = {"containers": [{"name": "a", "image": "a", "resources": {"requests": {"memory": "9Ti"}}}]}
    manifest = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a"}}
    (tmp_path / "a.json").write_text(json.dumps(manifest | {"spec": {"template": {"spec": pod}}}))
    _, output, errors = poolctl(f"check -f a.json --format {format}")
    lines = [line.strip() for line in (output + errors).splitlines()]
    assert "a.json" in output + errors
    assert [line for line in lines if line.startswith("::") and "file=a.json" not in line] == []
    assert "##[" not in output + errors


IMPORT = {"importId": "fr-par/11111111-1111-4111-8111-111111111111"}


@pytest.mark.parametrize(
    ("ours", "theirs", "projects", "warns"),
    [
        ({}, {}, (), True),
        ({}, {"zone": "fr-par-1"}, (), True),
        ({}, {}, ("a", "a"), True),
        ({}, {}, ("a",), True),
        ({}, IMPORT, (), True),
        (IMPORT, IMPORT | {"name": "renamed"}, (), True),
        ({}, {"name": "ci-staging"}, (), False),
        ({}, {"zone": "nl-ams-1"}, (), False),
        ({}, {}, ("a", "b"), False),
        (IMPORT, {"importId": IMPORT["importId"].replace("1", "2")}, (), False),
        ({}, {"zone": "nowhere"}, (), False),
    ],
    ids=str,
)
def test_a_copied_stack_file_that_names_the_same_cluster(tmp_path, ours, theirs, projects, warns):
    stacks = [production(cluster=ours), production(cluster=theirs)]
    for stack, project in zip(stacks, projects, strict=False):
        stack["scaleway:projectId"] = project
    for name, stack in zip(("Pulumi.a.yaml", "Pulumi.b.yaml", "draft.yaml"), [*stacks, stacks[1]], strict=True):
        (tmp_path / name).write_text(yaml.safe_dump({"config": stack}))
    assert [each.level for each in same_cluster(StackFile(tmp_path / "Pulumi.a.yaml"))] == ["warn"] * warns
    assert list(same_cluster(StackFile(tmp_path / "draft.yaml"))) == []


def test_the_advised_name_ends_the_warning(poolctl, tmp_path):
    (copy := tmp_path / "Pulumi.staging.yaml").write_text(CLEAN)
    code, output, _ = poolctl("check --stack staging")
    assert (code, output.splitlines()[0]) == (0, "warn [same-cluster] Pulumi.staging.yaml:4")
    assert "set cluster.name: ci-staging\n" in output
    copy.write_text(CLEAN.replace("name: ci", "name: ci-staging"))
    assert poolctl("check --stack staging --strict")[0] == 0


def test_json(poolctl):
    code, output, _ = poolctl("check --format json", TWO_GPUS)
    first = json.loads(output)["findings"][0]
    assert (code, first["rule"], first["level"], first["pool"], first["line"]) == (1, "budget", "block", H100, 13)


def test_strict_fails_on_a_warning_but_not_on_a_waiver(poolctl):
    waived = WARM | {"guardrails": waiver("idle-gpu", L40S)}
    assert [poolctl(*run)[0] for run in [("check", WARM), ("check --strict", WARM), ("check --strict", waived)]] == [
        0,
        1,
        0,
    ]


@pytest.mark.parametrize(
    "edit",
    [None, {"enabled": False, "allowDisruption": True}, {"rootVolumeGb": 300, "allowDisruption": True}],
    ids=["removed", "disabled", "replaced"],
)
def test_an_edit_that_takes_nodes_says_so_in_every_format_and_passes_strict(poolctl, cloud, tmp_path, edit):
    bring_up(cloud, production())
    (tmp_path / "base.yaml").write_text(CLEAN)
    stack, line = production(pools={COMPILE: edit}), "check --strict --against base.yaml --format"
    assert json.loads(poolctl(f"{line} json", stack)[1])["findings"] == []

    cloud.scale(COMPILE, 2)
    outputs = {format: poolctl(f"{line} {format}", stack) for format in ("text", "json", "github", "markdown")}
    assert {code for code, _, _ in outputs.values()} == {0}
    assert all(node["name"] in output for node in nodes_of(cloud, COMPILE) for _, output, _ in outputs.values())
    (finding,) = json.loads(outputs["json"][1])["findings"]
    assert (finding["level"], finding["pool"]) == ("warn", COMPILE)
    assert outputs["github"][1].startswith("::warning file=Pulumi.production.yaml,")
    assert outputs["text"][1].splitlines()[-1].startswith("Passed: 1 warning (1 that --strict allows).")


def test_an_outage_is_told_once_and_never_as_a_pass(poolctl, api):
    api.intercept = lambda request: Reply(403) if request.path.startswith("/iam") else None
    code, output, _ = poolctl("check")
    assert (code, output.count("OrganizationReadOnly")) == (2, 1)
    code, output, _ = poolctl("check", production(guardrails={"allowUnchecked": True}))
    assert (code, "OrganizationReadOnly" in output, "Passed" in output) == (0, True, False)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("check --stack prod", "Use --stack with one of production"),
        ("check --config absent.yaml", "Cannot read the Pulumi file absent.yaml"),
        ("check --config .", "Is a directory"),
        ("check --account Pulumi.production.yaml", "is not a snapshot"),
        ("check --stack a --config b", "Give only one"),
        ("account --region paris", "There is no region paris"),
    ],
)
def test_bad_input_exits_2_with_a_message(poolctl, line, said):
    code, output, errors = poolctl(line)
    assert (code, output, said in errors) == (2, "", True)


def test_github_puts_findings_on_their_lines_and_the_change_in_cost_in_the_summary(poolctl, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    (tmp_path / "base.yaml").write_text(CLEAN)
    code, output, _ = poolctl("check --format github --against base.yaml", TWO_GPUS)
    assert (code, [line.split("::")[1] for line in output.splitlines()[:2]]) == (
        1,
        [f"error file=Pulumi.production.yaml,line={line},title=budget" for line in (13, 20)],
    )
    assert f"| {H100} | H100-1-80G to H100-2-80G | 0.00 | +2,092.55 |" in (tmp_path / "summary.md").read_text()


def test_github_puts_errors_on_their_lines_too(poolctl):
    code, output, _ = poolctl("check --format github", CLEAN.replace("maxSize: 4", "maxsize: 4"))
    assert code == 2
    assert output.startswith(f"::error file=Pulumi.production.yaml,line=15,title=stack file::pools.{COMPILE}.maxsize")


def test_an_earlier_file_that_cannot_be_read_fails_no_check(poolctl, tmp_path):
    (tmp_path / "base.yaml").write_text("")
    code, output, _ = poolctl("check --strict --format markdown --against base.yaml")
    assert (code, "The change is not known" in output, "6,947.95" in output) == (0, True, True)


def test_a_reason_stays_text(poolctl):
    reason = "100% | <b>[x](y)</b>\n::error::no \x1b[31m"
    stack = production(guardrails={"waivers": [{"rule": "budget", "reason": reason, "until": "2027-01-01"}]})
    command, *rest = poolctl("check --format github", stack)[1].splitlines()
    assert r"100%25 | <b>[x](y)</b>\n::error::no \x1b[31m" in command
    assert not any(line.startswith("::") for line in rest)
    markdown = MarkdownIt().render(poolctl("check --format markdown", stack)[1])
    assert "100% | &lt;b&gt;[x](y)&lt;/b&gt;" in markdown
    assert "\x1b" not in poolctl("check", stack)[1]


def test_a_check_from_a_snapshot_loads_only_what_it_needs(poolctl, tmp_path):
    save_snapshot(poolctl, tmp_path, "2026-12-25")
    program = "from poolctl.main import main; main()"
    words = [sys.executable, "-X", "importtime", "-c", program, "check", "--account", "account.json"]
    result = subprocess.run(words, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert ("pydantic" in loaded, "Account data:" in result.stdout) == (True, True)
    libraries = ("pulumi", "scaleway", "rich", "requests")
    ours = ("capacity.manifests", "policies.model.pods", "policies.model.dra.", "policies.rules.dra", "poolctl.cost")
    assert {name for name in loaded if name.startswith(libraries + ours)} == set()


JOBS = "---\n".join((ROOT / f"docs/examples/{name}.yaml").read_text() for name in ("rebuild", "rebuild-fixed"))


@pytest.fixture
def jobs(tmp_path):
    (tmp_path / "k8s").mkdir()
    (tmp_path / "k8s/jobs.yaml").write_text(JOBS)


def test_pods_in_json(poolctl, jobs):
    code, output, _ = poolctl("check -f k8s --format json")
    document = json.loads(output)
    job = {"kind": "Job", "namespace": "ci", "name": "rebuild", "file": "k8s/jobs.yaml"}
    assert (code, document["pods"]) == (1, [job | {"line": 2, "pools": []}, job | {"line": 14, "pools": [HIGH_MEMORY]}])
    assert [(each["rule"], each["file"], each["line"]) for each in document["findings"]] == [
        ("pod-placement", "k8s/jobs.yaml", 2)
    ]
    assert "pods" not in json.loads(poolctl("check --format json")[1])


def test_pods_in_text_from_standard_input(poolctl, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(JOBS.encode())))
    lines = poolctl("check -f -")[1].splitlines()
    assert lines[-2] == "1 pod template placed, 1 with no pool."
    assert lines[2].split() == ["Job", "ci/rebuild", "<stdin>:14", HIGH_MEMORY, HIGH_MEMORY, "1.65"]


def test_pods_in_github_and_markdown(poolctl, jobs):
    output = poolctl("check -f k8s --format github")[1]
    assert output.startswith("::error file=k8s/jobs.yaml,line=2,title=pod-placement::Job ci/rebuild")
    assert (output.splitlines()[0].count("fits no pool"), "%0AFix: " in output) == (1, True)
    assert f"| {HIGH_MEMORY} | {HIGH_MEMORY} | 1.65 |" in poolctl("check -f k8s --format markdown")[1]


def test_a_file_that_the_stack_names_too_is_checked_once_and_strictly(poolctl, jobs, cloud):
    bring_up(cloud, stack := production(guardrails={"manifests": ["k8s/"]}))
    assert poolctl("check", stack)[0] == 0
    code, output, _ = poolctl("check -f k8s --format json", stack)
    assert (code, len(json.loads(output)["pods"])) == (1, 2)


def test_manifests_are_relative_to_the_stack_file(poolctl, jobs, tmp_path):
    (tmp_path / "infra").mkdir()
    (tmp_path / "infra/stack.yaml").write_text(
        yaml.safe_dump({"config": production(guardrails={"manifests": ["../k8s"]})})
    )
    assert poolctl("check --config infra/stack.yaml")[0] == 1


def test_no_pods_pass_and_manifests_that_cannot_be_read_do_not(poolctl, tmp_path):
    (tmp_path / "k8s").mkdir()
    code, output, _ = poolctl("check -f k8s")
    assert (code, len(output.splitlines())) == (0, 1)
    (tmp_path / "k8s/bad.yaml").write_text("kind: Pod\nmetadata: {{ .Values.metadata }}")
    for line, stack in (("check -f k8s", CLEAN), ("check", production(guardrails={"manifests": ["k8s"]}))):
        code, output, _ = poolctl(f"{line} --format github", stack)
        assert (code, output.startswith("::error file=k8s/bad.yaml,line=2,")) == (2, True)


def test_it_ends_with_the_quotas_to_ask_for_and_the_count(poolctl, cloud):
    cloud.quota |= {"H100-1-80G": 0, "POP2-HC-32C-64G": 2}
    *_, quotas, count = poolctl("check")[1].split("\n\n")
    assert count.startswith("Refused: 2 blocking.")
    assert quotas.splitlines() == [
        "Please raise these quotas of our Organization:",
        "  cp_servers_type_H100_1_80G in fr-par-2: 1 (now 0)",
        "  cp_servers_type_POP2_HC_32C_64G in fr-par-2: 4 (now 2)",
    ]


def test_init_and_packs_overwrite_nothing(poolctl, tmp_path):
    assert poolctl("init .")[0] == 2
    assert not (tmp_path / "__main__.py").exists()
    (tmp_path / "new").mkdir()
    (tmp_path / "new/.gitignore").write_text("mine")
    assert poolctl("init new")[0] == 0
    assert (tmp_path / "new/.gitignore").read_text().startswith("mine\n.venv/\n")
    assert [poolctl("packs packs")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "packs/dra/__main__.py").write_text("mine")
    assert poolctl("packs packs")[0] == 2
    assert (tmp_path / "packs/dra/__main__.py").read_text() == "mine"


@pytest.mark.parametrize(("output", "code"), [("| true", 0), ("> /dev/full", 2)])
def test_output_that_cannot_be_written_is_no_verdict(poolctl, tmp_path, output, code):
    poolctl("check")
    script = f"set -o pipefail; '{sys.executable}' -c 'from poolctl.main import main; main()' account {output}"
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (code, False)
