import pytest
import yaml

from capacity.errors import UserError
from poolctl.sandbox.workspace import dump, project_copy, stack_copy


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "file.yaml"

    return saved


def test_a_stack_copy_holds_no_secret_and_nothing_that_leads_out(saved):
    file = saved("""
        secretsprovider: awskms://key
        encryptedkey: abc
        encryptionsalt: v1:abc
        environment: [production]
        config:
          scaleway:secretKey: {secure: v1:abc}
          scaleway:apiUrl: https://api.invalid
          scaleway:profile: production
          scaleway:zone: fr-par-2
          kubernetes:kubeconfig: ~/.kube/config
          app:database: {host: db, password: {secure: v1:abc}, keys: [plain, {secure: v1:abc}]}
    """)
    assert yaml.safe_load(dump(stack_copy(file))) == {
        "config": {"scaleway:zone": "fr-par-2", "app:database": {"host": "db", "keys": ["plain"]}}
    }


def test_a_project_copy_has_no_backend_and_no_environment_of_its_own(saved):
    file = saved("name: p\nbackend: {url: s3://state}\nruntime: {name: python, options: {virtualenv: .venv}}")
    assert yaml.safe_load(dump(project_copy(file))) == {
        "name": "p",
        "runtime": {"name": "python", "options": {"toolchain": "pip"}},
        "config": {},
    }


@pytest.mark.parametrize("value", ["1.30", '"1.30"', "1e3", "off", "010", "2027-01-31", "'2027-01-31'", "~", "é"])
def test_pulumi_gets_each_value_as_it_was_typed(saved, value):
    assert dump(stack_copy(saved(f"config: {{key: {value}}}"))) == f"config:\n  key: {value}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_anchors_and_line_ends_make_no_difference(saved, encoding):
    file = saved("config:\r\n  a: &a {x: 1}  # shared\r\n  b: {<<: *a, y: 2}\r\n", encoding)
    assert yaml.safe_load(dump(stack_copy(file))) == {"config": {"a": {"x": 1}, "b": {"x": 1, "y": 2}}}


@pytest.mark.parametrize(("text", "message"), [("config: [a]", "`config` must be"), ("a: 1\na: 2", "named twice")])
def test_a_wrong_file_is_refused(saved, text, message):
    with pytest.raises(UserError, match=message):
        stack_copy(saved(text))


def test_manifests_are_found_from_the_copy(saved, tmp_path):
    def manifests(project):
        file = saved("config: {kapsule-pools:guardrails: {manifests: [k8s/, ../shared]}}")
        return yaml.safe_load(dump(stack_copy(file, project)))["config"]["kapsule-pools:guardrails"]["manifests"]

    assert manifests(tmp_path) == ["k8s/", f"{tmp_path}/../shared"]
    assert manifests(tmp_path.parent) == [f"{tmp_path}/k8s", f"{tmp_path}/../shared"]
