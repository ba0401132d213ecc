"""The manual stays true: generated parts are fresh, links lead somewhere, and examples work."""

import json
import re

import pytest
import yaml

from policies.settings.pack import pack_settings
from poolctl.sandbox.cloud import Cloud
from pools.spec import StackSpec
from scripts.generate import generated
from tests.mocked import run
from tests.stacks import ROOT, production

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_generated_files_are_fresh():
    stale = [name for name, text in generated().items() if (ROOT / name).read_text(encoding="utf-8") != text]
    assert stale == [], "run `make docs`"


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def examples(language, holding=""):
    fence = rf"^ *```{language}\n(.*?)^ *```"
    blocks = [each for page in PAGES for each in re.findall(fence, page.read_text(encoding="utf-8"), re.S | re.M)]
    found = [block for block in blocks if holding in block]
    assert found
    return found


def test_stack_examples_are_valid():
    for block in examples("yaml", "kapsule-pools:"):
        sections = {key.removeprefix("kapsule-pools:"): value for key, value in yaml.safe_load(block).items()}
        assert StackSpec.from_sections(production(**sections)) != StackSpec.from_sections(production())


def test_pack_config_examples_are_valid():
    for block in examples("json"):
        for policy, config in json.loads(block).items():
            assert pack_settings({}, policy, config).guardrails.model_fields_set


def test_the_scenario_example_opens(tmp_path):
    (block,) = examples("yaml", "extends:")
    (file := tmp_path / "scenario.yaml").write_text(block)
    assert Cloud.open(scenario=str(file)).pool("gpu")["status"] == "ready"


def test_program_examples_declare_pools(api):
    for block in examples("python", "from pools import"):
        api.requests.clear()
        assert any(name.startswith("Pool:") for name in run(lambda block=block: exec(block, {})))
        assert bool(api.requests) == ("Kapsule" in block or "InCluster" in block)
