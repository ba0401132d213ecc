import json
import os
import subprocess

import pytest

from capacity.errors import UserError
from policies.settings import validation
from poolctl.sandbox import tools
from pools.spec import StackSpec
from pools.spec.misreadings import as_text
from pools.spec.stack_file import StackFile, find_stack_file, load_yaml

CLEAN = """\
config:
  kapsule-pools:cluster:
    name: ci
    zone: fr-par-2
    version: "1.36"
    publicIpDisabled: false
  kapsule-pools:pools:
    platform: {kind: platform, minSize: 3, maxSize: 3}
    h100: {kind: h100, maxSize: 1}
    l40s: {kind: l40s, maxSize: 1}
    compile:
      kind: compile-cpu
      labels:
        team: ci
      maxSize: 4
  kapsule-pools:workloads:
    rebuild: {pool: compile, memory: 40G}
  kapsule-pools:guardrails:
    waivers: []
    budget: {nodeHourly: 2.5, peakMonthly: 7500}  # EUR
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
SECRET = "0badc0de-1234-4321-8765-0123456789ab"


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        path = tmp_path / "Pulumi.test.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return StackFile(path)

    return saved


@pytest.fixture
def refusal(saved):
    def refusal(content):
        with pytest.raises(UserError) as raised:
            _ = saved(content).spec
        return str(raised.value)

    return refusal


@pytest.fixture
def in_another_project(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: infra")


SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "document markers": f"---\n{CLEAN}...\n",
    "quoted numbers": CLEAN.replace("maxSize: 4", 'maxSize: "4"').replace("7500", "'7500'").replace("false", '"false"'),
    "other spellings of numbers": CLEAN.replace("7500", "7_500").replace("2.5", "2.50").replace(": 4\n", ": 04\n"),
    "exponents": CLEAN.replace("7500", "7.5e3").replace("40G", "4e10").replace(": 4\n", ": 0x4\n"),
    "no for false": CLEAN.replace("false", "no"),
    "spelling": CLEAN.replace("kind: h100", "kind: H100, type: h100_1_80g").replace("fr-par-2", "FR-PAR-2"),
    "tags": CLEAN.replace('"1.36"', "!!str 1.36").replace("false", "!!bool false").replace("[]", "!!seq []"),
    "anchors": CLEAN.replace("{kind: h100,", "&gpu {kind: h100,").replace("l40s, maxSize: 1", "l40s, <<: *gpu"),
    "anchors outside config": "labels: &all {team: ci}\n" + CLEAN.replace("team: ci", "<<: *all"),
    "notes outside config": f"owner: the CI team\n{CLEAN}",
    "secrets of others": f"encryptionsalt: v1:abc\n{CLEAN}  scaleway:secretKey:\n    secure: v1:abc\n",
    "settings of others": f"{CLEAN}  other:codes: {{007: 0123, budget: 1.30}}\n",
    "bare keys": CLEAN.replace("kapsule-pools:", ""),
    "emptied section": CLEAN.replace("waivers: []", "waivers:"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, name):
    assert SAME[name] != CLEAN
    assert saved(SAME[name]).spec.model_dump() == saved(CLEAN).spec.model_dump()


def test_sections_may_be_json_text(saved):
    clean = saved(CLEAN)
    config = {key: json.dumps(value) for key, value in load_yaml(clean.path)["config"].items()}
    assert saved(json.dumps({"config": config})).spec == clean.spec


REFUSED = {
    "platform is named twice, here and on line 8": CLEAN.replace("    h100: ", "    platform: "),
    "has both pools and kapsule-pools:pools": CLEAN + "  pools: {}\n",
    "kapsule-pools:cluster holds a `secure:` value": CLEAN.replace("name: ci", "name: {secure: v1abc}"),
    "name it scaleway:secretKey": CLEAN + "  secretKey: {secure: v1abc}\n",
    "must be in quotes": CLEAN.replace('"1.36"', "1.30"),
    "compile.maxSize: Pulumi reads a number that starts with 0 as octal, here 8": CLEAN.replace(": 4\n", ": 010\n"),
    "team: found null; must be text": CLEAN.replace("team: ci", "team: ~"),
    "no-break space": CLEAN.replace("name: ci", "name:\xa0ci"),
    "There is a tab": CLEAN.replace("    name", "\tname"),
    "Save it as UTF-8": CLEAN.replace("# EUR", "# €").encode("cp1252"),
    "more than 100,000 values": BOMB,
    "more than 16,000,000 characters": f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 200}]",
    "a key has more than 1,024 characters": f"? {'x' * 2000}\n: 1",
    "config has more than 1,024 characters": f"config:\n  pools: '{json.dumps({'x' * 2000: 1})}'",
    "alias refers to the value that holds it": "config: &loop {a: *loop}",
    "alias has no anchor": "config: *none",
    "takes a map, or a list of maps": "config: {<<: 3}",
    "a key must be plain text": "config: {{ template }}",
    "unquoted ? inside brackets": CLEAN.replace("40G", "why?"),
    "values nest more than 32 levels": "[" * 40 + "]" * 40,
    "nest more than 32 levels deep": "[" * 50_000,
    "aliases nest more than 32": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)),
    "over 1 MiB": CLEAN + "#" * 2**20,
    "is not a Pulumi file": "- a list",
    "`config` must be a map": "config: 3",
    "cluster: is required": "",
    "kapsule-pool:guardrails would be ignored": CLEAN.replace("pools:guardrails", "pool:guardrails"),
    "Kapsule_Pools:workloads would be ignored": CLEAN.replace("kapsule-pools:workloads", "Kapsule_Pools:workloads"),
    "max_size: unknown key. Did you mean maxSize?": CLEAN.replace("maxSize: 4", "max_size: 5"),
    "guardrails.nodeHourly: unknown key. It belongs under guardrails.budget.": CLEAN + "    nodeHourly: 1\n",
    "%TAG is not supported": f"%TAG !a! b\n---\n{CLEAN}",
    "single document": f"{CLEAN}---\n{CLEAN}",
}


@pytest.mark.parametrize("said", REFUSED)
def test_a_file_that_cannot_be_read_safely_names_the_cause(refusal, said):
    assert said in refusal(REFUSED[said])


@pytest.mark.parametrize(
    "value", ["!!bool maybe", "!!bool yes", "!!int x", "!!float ''", "!!null x", "!!set {a}", "!!map x", "!Ref x"]
)
def test_a_tag_that_does_not_fit(refusal, value):
    assert "line 6: a tag is unknown, or does not fit" in refusal(CLEAN.replace("false", value))


MISPLACED = {
    "line 20: budget is outside `config:`": CLEAN.replace("    budget", "budget"),
    "line 20: budget is outside its section": CLEAN.replace("    budget", "  budget"),
    "line 18: kapsule-pools:guardrails is outside `config:`": CLEAN.replace("  kapsule-pools:gu", "kapsule-pools:gu"),
    "line 18: kapsule-pools:guardrails is inside another": CLEAN.replace("  kapsule-pools:gu", "    kapsule-pools:gu"),
    "Indent it under kapsule-pools:cluster.": CLEAN.replace("    publicIp", "  publicIp"),
    "Indent it under kapsule-pools:pools.NAME.": CLEAN.replace("      maxSize: 4", "  maxSize: 4"),
    "Indent it under kapsule-pools:pools.": CLEAN + "extra: {kind: l40s}\n",
    "Indent it under kapsule-pools:workloads.": CLEAN.replace("    rebuild", "  rebuild"),
    "Indent it under kapsule-pools:groups.": CLEAN + "  kapsule-pools:groups:\n  training: [h100, l40s]\n",
    "line 15: maxSize is a key of the pool, inside its labels": CLEAN.replace("maxSize: 4", "  maxSize: 4"),
    "line 21: scaleway:profile is outside `config:`": CLEAN + "scaleway:profile: production\n",
}


@pytest.mark.parametrize("said", MISPLACED)
def test_a_key_at_a_wrong_level_stops_the_program_too(saved, refusal, in_another_project, said):
    assert said in refusal(MISPLACED[said])
    with pytest.raises(UserError, match=said):
        saved(MISPLACED[said]).refuse_misreadings()


def test_another_project_keeps_its_own_keys(saved, in_another_project):
    own = CLEAN.replace("  kapsule-pools:pools", "  zone: nl-ams-1\n  kapsule-pools:pools") + "  replicas: 3\n"
    assert saved(own).spec.cluster.zone == "fr-par-2"


def test_a_bare_section_in_another_project_is_refused(refusal, in_another_project):
    assert "Write kapsule-pools:guardrails" in refusal(CLEAN.replace("kapsule-pools:guardrails", "guardrails"))


@pytest.mark.parametrize("indent", range(0, 12, 2))
@pytest.mark.parametrize(
    "line",
    [
        "scaleway:secretKey: hunter2",
        "secretKey: hunter2",
        "secretKey:hunter2: x",
        "secretKey: 'hunter2' oops",
        "secretKey: !hunter2",
        "secretKey: *hunter2",
        "- {apiToken: hunter2}",
        f"key: {SECRET}",
        f"{SECRET}: 1",
        f"scaleway:secretKey:{SECRET}",
    ],
)
def test_a_stray_secret_is_in_no_error(saved, indent, line):
    lines, errors = CLEAN.splitlines(), []
    for place in range(1, len(lines) + 1):
        try:
            _ = saved("\n".join([*lines[:place], " " * indent + line, *lines[place:]])).spec
        except UserError as error:
            errors.append(str(error))
    assert errors
    assert [error for error in errors if "hunter2" in error or SECRET[:13] in error] == []


# As typed, and what Pulumi makes of it as text.
CHANGED = {"0123": "83", "007": "7", "08": "8", "0o17": "15", "0x1F": "31", "0b11": "3", "1_000": "1000"}
CHANGED |= {"1.30": "1.3", "1.0": "1", "1e3": "1000", "12e03": "12000"}
KEPT = ["7", "0", "yes", "no", "on", "off", "true", "1e", "1e999", "0x_1g", "1.2.3", "2027-02-30"]
OTHERS = [
    "+5",
    "1.5",
    ".5",
    "._5",
    "-0",
    "1:30",
    "8:00",
    "08:00",
    "True",
    "tRue",
    "null",
    "~",
    "1234567.5",
    "0.00001",
    "2027-01-31",
]


@pytest.mark.parametrize("typed", CHANGED)
def test_a_word_that_pulumi_would_change_needs_quotes(saved, typed):
    for text in (CLEAN.replace("team: ci", f"team: {typed}"), CLEAN.replace("    l40s:", f"    {typed}:")):
        with pytest.raises(UserError, match="must be in quotes"):
            _ = saved(text).spec
        with pytest.raises(UserError) as raised:
            saved(text).refuse_misreadings()
        assert f'as "{typed}", or Pulumi reads it as {CHANGED[typed]}.' in str(raised.value)


@pytest.mark.parametrize("typed", ["null", "True", "2027-01-31"])
def test_so_does_a_key_that_is_no_number(refusal, typed):
    assert f'must be in quotes, as "{typed}"' in refusal(CLEAN.replace("team: ci", f"{typed}: ci"))


@pytest.mark.parametrize("typed", [*KEPT, '"0123"', "'1.30'", '"1e3"'])
def test_a_word_that_pulumi_keeps_is_kept(saved, typed):
    spec = saved(CLEAN.replace("team: ci", f"team: {typed}").replace("    l40s:", f"    {typed}:")).spec
    assert spec.pools["compile"].labels["team"] == typed.strip("'\"")
    assert typed.strip("'\"") in spec.pools


def test_the_pulumi_cli_reads_as_we_do(tmp_path):
    words = [*CHANGED, *KEPT, *OTHERS, "2027-1-3", "2027-01-31T10:00:00Z", "2027-01-31T10:00:00"]
    environment = os.environ | {
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_BACKEND_URL": tmp_path.as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }

    def pulumi(*arguments):
        return subprocess.check_output([tools.pulumi(), *arguments], cwd=tmp_path, env=environment)

    (tmp_path / "Pulumi.yaml").write_text("name: words\nruntime: python\n")
    pulumi("stack", "init", "test")
    merges = "  words:merges: [&a {x: 1, y: 1}, &b {y: 2, z: 2}, {x: 0, <<: [*a, *b]}, &a {again: 1}, *a]\n"
    merges += "  words:keys: [{!!merge <<: *a}, {'<<': *a}, &c [&c 1, *c], *c, {from: 8:00, to: 18:00}]\n"
    pairs = "".join(f"  - {word}: {word}\n" for word in words)
    (file := tmp_path / "Pulumi.test.yaml").write_text(f"config:\n{merges}  words:pairs:\n{pairs}")
    theirs = {key: json.loads(each["value"]) for key, each in json.loads(pulumi("config", "--json")).items()}
    ours = load_yaml(file)["config"]

    for key in ("words:merges", "words:keys"):
        assert ours[key] == theirs[key]
    for word, our_pair, their_pair in zip(words, ours["words:pairs"], theirs["words:pairs"], strict=True):
        ((key, value),) = their_pair.items()
        assert (as_text(word, is_key=True) == word) == (key == word), word
        if isinstance(value, str):
            assert (as_text(word, is_key=False) == word) == (value.removesuffix(" 00:00:00 +0000 UTC") == word), word
        else:
            assert repr(our_pair[word]) == repr(value)


def test_only_the_errors_that_are_listed_cost_a_search(monkeypatch):
    searches = []
    monkeypatch.setattr(validation, "did_you_mean", lambda word, _: searches.append(word) or "")
    sections = {
        "cluster": {"name": "ci", "zone": "fr-par-2", "version": "1.36"},
        "pools": {f"pool-{n}": {"kind": "l40s"} for n in range(999)},
        "workloads": {f"job-{n}": {"pool": f"pol-{n}" + "x" * n} for n in range(999)},
    }
    with pytest.raises(UserError, match="has 999 errors") as raised:
        StackSpec.from_sections(sections)
    assert len(searches) == 25
    assert str(raised.value).endswith("and 974 more. Fix these first.")
    assert len(str(raised.value)) < 20_000


def test_the_project_file_supplies_sections_that_the_stack_lacks(saved, refusal, tmp_path):
    stack, guardrails = CLEAN.partition("  kapsule-pools:guardrails")[0], {"budget": {"nodeHourly": 1}}

    def share(declaration):
        project = {"name": "kapsule-pools", "config": {"kapsule-pools:guardrails": declaration}}
        (tmp_path / "Pulumi.yaml").write_text(json.dumps(project))

    share({"value": guardrails})
    assert saved(stack).spec.guardrails.budget.node_hourly == 1
    share(guardrails)
    assert "put it under `value:`" in refusal(stack)


def test_a_path_leads_to_its_line_or_the_nearest_above(saved):
    file = saved(CLEAN)
    paths = [("cluster", "version"), ("pools", "compile", "type"), ("pools", "gone"), ()]
    assert [file.line_of(path) for path in paths] == [5, 11, 7, 1]


def test_the_stack_file_is_found_where_pulumi_keeps_it(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.yaml").write_text("name: infra\nstackConfigDir: stacks")
    for folder in ("stacks", "src"):
        (tmp_path / folder).mkdir()
    (tmp_path / "stacks/Pulumi.dev.yaml").write_text(CLEAN + "  ownKey: 1\n")
    monkeypatch.chdir(tmp_path / "src")
    assert StackFile(find_stack_file("acme/infra/dev")).spec.cluster.name == "ci"
