import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from capacity.errors import UserError
from capacity.manifests import files, parsing
from capacity.manifests.files import ManifestReader
from capacity.manifests.parsing import parse
from poolctl.sandbox import tools

POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: NAME}\nspec: {containers: [{name: main}]}\n"
A, B = POD.replace("NAME", "a"), POD.replace("NAME", "b")
AS_JSON = {"kind": "Pod", "metadata": {"name": "a", "annotations": {"x": "\N{ROCKET} } {"}}, "spec": {"containers": []}}
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
SECRET = "kind: Secret\nstringData:\n  password: "


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(*paths):
    (reader := ManifestReader()).read(map(Path, paths))
    return [manifest for manifest in reader.manifests if manifest.templates]


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (f"---\n# Source: a.yaml\n{A}---\n---\nplain text\n---\n{B}...\n", [("a", 3), ("b", 11)]),
        (f"\ufeff{A}---\n{B}".replace("\n", "\r\n"), [("a", 1), ("b", 6)]),
        (A.encode("utf-16"), [("a", 1)]),
        ("kind: List\nitems:\n- " + A.replace("\n", "\n  "), [("a", 3)]),
        ("apiVersion: v1\nkind: PodList\nitems:\n- {metadata: {name: a}, spec: {containers: []}}", [("a", 4)]),
        (json.dumps({"kind": "List", "items": [AS_JSON]}, indent="\t"), [("a", 4)]),
        (f"{json.dumps(AS_JSON)}\n{json.dumps(AS_JSON)}", [("a", 1), ("a", 2)]),
        (f"{json.dumps(AS_JSON, ensure_ascii=False)}\n---\n{B}", [("a", 1), ("b", 3)]),
        (json.dumps(AS_JSON).encode("utf-16"), [("a", 1)]),
        (f"\ufeff{A}---\n\ufeffkind: Pod\n{B.partition('Pod')[2]}", [("a", 1), ("b", 6)]),
        ("", []),
    ],
)
def test_objects_are_found_on_their_lines(content, found):
    assert [(each.name, each.line) for each in read(write("pods.yaml", content))] == found


AS_KUBECTL_READS = {
    "[yes, 'no', Off, y, ~, '']": [True, "no", False, True, None, ""],
    "[0123, 0x10, 0X1f, 1_000, 1e3, .5, 08, 1.0, 1e999, ._5]": [83, 16, 31, 1000, 1000, 0.5, 8, 1, "1e999", "._5"],
    "[1:30, 2026-12-25, 1Gi, =, !!str 1, !mine x, !!int '2']": ["1:30", "2026-12-25", "1Gi", "=", "1", "x", 2],
    "{a: 1, a: 2, 80: x, 010: x, y: x}": {"a": 2, "80": "x", "8": "x", "true": "x"},
    "{b: 2, <<: {a: 1, b: 1}}": {"b": 1, "a": 1},
    "{<<: {a: 1, b: 1}, b: 2}": {"a": 1, "b": 2},
    "{<<: [{a: 1}, {a: 2, b: 2}]}": {"a": 1, "b": 2},
    "{<<: {a: 1}, <<: {a: 2}}": {"a": 2},
    "[&one {a: 1}, {!!merge <<: *one}, {'<<': *one}]": [{"a": 1}, {"a": 1}, {"<<": {"a": 1}}],
    "[&a [&a 1, *a], *a, ! 2]": [[1, 1], 1, "2"],
}


@pytest.mark.parametrize("text", AS_KUBECTL_READS)
def test_yaml_is_read_as_kubectl_reads_it(text):
    assert repr([document.value for document in parse(f"--- {text}".encode())]) == repr([AS_KUBECTL_READS[text]])


def test_json_has_the_numbers_of_yaml():
    assert repr(next(parse(b"[2.0, 0.5, 1e999, NaN]")).value) == repr([2, 0.5, "1e999", "NaN"])


def test_the_real_kubectl_reads_it_so():
    cases = "".join(f"- {text}\n" for text in AS_KUBECTL_READS)
    file = write("cases.yaml", f"apiVersion: example.com/v1\nkind: Cases\nmetadata: {{name: a}}\ncases:\n{cases}")
    command = [tools.kubernetes() / "kubectl", "label", "--local", "-f", file, "a=b", "-o", "json"]
    printed = subprocess.check_output(command, env=os.environ | {"KUBECONFIG": os.devnull})
    assert json.loads(printed)["cases"] == list(AS_KUBECTL_READS.values())


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (
            "kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n",
            "line 3: this is a template that has not been rendered",
        ),
        ("{{- if .Values.enabled }}\nkind: Pod\n{{- end }}\n", "helm template"),
        ("kind: Pod\nspec:\n  {{- with .Values.x }}\n  a: b\n  c: d\n  e: f\n  {{- end }}\n", "helm template"),
        ("spec:\n\tcontainers: []", "line 2: .* There is a tab"),
        (b"a: b\nc: caf\xe9\n", "line 2: .* Save it as UTF-8"),
        ("a: é\nb: \x07\n", "line 2: it has a control character"),
        (BOMB, r"more than 1\d\d,\d+ values, counting what aliases stand for"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 2000}]", "more than 64,000,000 characters"),
        (f"a: &a {{? {'x' * 100_000} : 1}}\nb: [{'*a, ' * 2000}]", "more than 64,000,000 characters"),
        ("a: *b", "no anchor"),
        (f"```yaml\n{A}```\n", "line 1: .* belong to Markdown"),
        ('// a pod\n{\n  "kind": "Pod"\n}', "Remove the // comment"),
        ("a: &a 1\n---\nb: *a", "line 3: an alias has no anchor"),
        ("# a\n%TAG !a! b\n---\n", "line 2: %TAG is not supported"),
        ("a: &a [*a]", "refers to the value that holds it"),
        ("a: " + "[" * 100_000, "nest more than 100"),
        ("[" * 200 + "]" * 200, "nest more than 100"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "aliases nest more than 100"),
        ("a: {<<: 1}", "<< takes a map"),
    ],
    ids=range(19),
)
def test_bad_input_names_the_file_and_the_cause(content, said):
    with pytest.raises(UserError, match=said) as error:
        read(write("bad.yaml", content))
    assert str(error.value).startswith("bad.yaml, line ")


@pytest.mark.parametrize(
    "value", ["*hunter2", "'hunter2", '"hunter2\\q"', "hunter2: x: y", "!h!hunter2 x", "{{hunter2}}", "@hunter2"]
)
def test_no_error_quotes_a_secret(value):
    with pytest.raises(UserError) as error:
        read(write("secret.yaml", SECRET + value))
    assert "hunter2" not in str(error.value)


def test_a_secret_is_not_read_even_where_it_holds_a_runners_config():
    assert not read(write("secret.yaml", SECRET + json.dumps("[[runners]]\n[runners.kubernetes]\n")))


def test_a_folder_is_read_whole_and_each_file_once():
    for name in ("k8s/a.yaml", "k8s/deep/b.YML", "k8s/.git/c.yaml", "k8s/README.md", "elsewhere/d.yaml"):
        write(name, A)
    write("k8s/config.toml", "[[runners]]\n[runners.kubernetes]\n")
    write("k8s/other.toml", "not TOML at all")
    Path("k8s/loop").symlink_to(".")
    Path("k8s/more").symlink_to("../elsewhere")
    found = [each.file for each in read("k8s", "k8s/a.yaml")]
    assert found == ["k8s/a.yaml", "k8s/config.toml", "k8s/deep/b.YML", "k8s/more/d.yaml"]


def test_what_kustomize_patches_is_in_doubt():
    write("k8s/overlay/kustomization.yaml", "resources: [../base]\npatches: [{path: patch.yaml}]")
    for name in ("k8s/base/a.yaml", "k8s/overlay/patch.yaml", "k8s/plain/a.yaml"):
        write(name, A)
    assert [bool(each.doubt) for each in read("k8s")] == [True, True, False]


@pytest.mark.parametrize(
    ("start", "unit"), [("[", "{},"), ("a: [", "{},"), ("", "- {}\n"), ("", "---\n"), ("", "{}"), ("", "- - - - a\n")]
)
def test_a_file_of_too_many_values_is_refused_before_any_is_built(monkeypatch, start, unit):
    monkeypatch.delattr(parsing, "_json")
    with pytest.raises(UserError, match=r"more than 2,000,000 lines, or .* Split it"):
        read(write("many.yaml", start + unit * 2_000_001))


@pytest.mark.parametrize(
    ("content", "what"), [("---\n" * 11, "documents"), ("{} " * 20, "documents"), ("- a: 1\n" * 11, "objects")]
)
def test_objects_and_documents_are_limited(monkeypatch, content, what):
    for module in (files, parsing):
        monkeypatch.setattr(module, "MAX_OBJECTS", 10)
    with pytest.raises(UserError, match=f"more than 10 {what}"):
        read(write("many.yaml", content))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a." * 50_000 + "a = 1", "nests too deeply"),
        ("'a b' . " * 50_000 + "a = 1", "nests too deeply"),
        ("x = " + "{a.a.a.a = " * 50 + "1" + "}" * 50, "nests too deeply"),
        ("#" * 1_000_000, "characters of TOML"),
        ("a = ?", "line 2: it is not valid TOML"),
    ],
    ids=range(5),
)
def test_toml_has_limits_too(content, said):
    with pytest.raises(UserError, match=said):
        read(write("config.toml", f"[runners.kubernetes]\n{content}"))


def test_nested_anchors_add_no_work_for_each_value():
    def calls(anchors):
        made = []
        content = "a: " + "".join(f"&a{n} [" for n in range(anchors)) + "x, " * 5000 + "]" * anchors
        sys.setprofile(lambda *_: made.append(None))
        try:
            list(parse(content.encode()))
        finally:
            sys.setprofile(None)
        return len(made)

    assert calls(95) < 1.1 * calls(1)


def test_limits_and_missing_input(monkeypatch):
    monkeypatch.setattr(files, "LIMIT_MIB", 1)
    for given, said in ((b"#" * 2**20 + b"\n", "over 1 MiB"), (b"\n", "Standard input is empty")):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given)))
        with pytest.raises(UserError, match=said):
            read("-")
    for path, said in ((write("big.yaml", "#" * 2**21), "big.yaml is over 1 MiB"), ("absent", "No such file")):
        with pytest.raises(UserError, match=said):
            read(path)
