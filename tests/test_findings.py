"""A finding, and its renderer for each format."""

import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from policies import report
from policies.findings import MAX_LINE, MAX_SUMMARY, Finding
from poolctl.markup import Screen, markdown_findings

FINDING = Finding(
    "block",
    "Job ci/rebuild fits no pool, and would stay Pending.",
    rule="pod-placement",
    detail=["ci-compile-cpu: it needs 60 GiB of memory, and a node leaves pods 54.4 GiB."],
    fixes=["in the container of the job, request memory: 54Gi", "run `poolctl fit --memory 60Gi` for a pool"],
)


def test_text_wraps_but_not_inside_what_is_pasted(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "52")
    Screen().finding(FINDING, "k8s/rebuild.yaml:2")
    assert capsys.readouterr().out.splitlines() == [
        "block [pod-placement] k8s/rebuild.yaml:2",
        "  Job ci/rebuild fits no pool, and would stay",
        "    Pending.",
        "  ci-compile-cpu: it needs 60 GiB of memory, and a",
        "    node leaves pods 54.4 GiB.",
        "  Fix: in the container of the job, request",
        "       memory: 54Gi",
        "  Or:  run `poolctl fit --memory 60Gi` for a pool",
        "",
    ]


def test_text_gives_the_place_of_a_manifest():
    placed = replace(FINDING, place=("k8s/a.yaml", 2))
    assert report.text(placed).startswith(f"block [pod-placement] k8s/a.yaml:2\n  {FINDING.summary}\n")
    assert report.text(placed, "") == report.text(FINDING)


def test_the_message_has_every_part_once():
    parts = [FINDING.summary, *FINDING.detail, *FINDING.fixes]
    assert [FINDING.message.count(part) for part in parts] == [1, 1, 1, 1]


def test_a_huge_name_is_cut():
    finding = Finding("warn", f"Pool {'a' * 10**6} is odd.", detail="b" * 10**6, fixes="c" * 10**6)
    assert len(finding.summary) == MAX_SUMMARY
    assert len(report.text(finding, width=80)) < 4 * MAX_LINE


@pytest.mark.parametrize(
    "text",
    ["</details><img src=x>", "[a](http://b) **c** `d` | e", "```\n# title\n\n- item", "&lt; @all", "::error::a"],
)
def test_users_text_stays_text_in_markdown(text):
    markdown = markdown_findings([(Finding("warn", text, rule="rule", detail=text, fixes=text), text)])
    page = MarkdownIt().enable("table").render(markdown)
    assert set(re.findall(r"<(\w+)", page)) == {
        *("table", "thead", "tbody", "tr", "th", "td"),
        *("details", "summary", "pre", "code"),
    }
    assert page.count("</details>") == 1
    assert page.index("</table>") < page.index("<details>")
    assert not re.search(r"^\s*::", markdown, re.MULTILINE)
