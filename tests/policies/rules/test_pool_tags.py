import re
from datetime import date

import pytest
import yaml

from pools.spec import StackSpec
from tests.policies.rules.raw import BURST, check_raw
from tests.stacks import COMPILE, check, production, summarize

pytestmark = pytest.mark.usefixtures("api")


def tagged(*tags, **pool):
    return production(pools={COMPILE: {"tags": list(tags), **pool}})


def test_plain_tags_are_quiet():
    assert check(tagged("prod", "managed by pulumi", "https://wiki.example.com/ci", "équipe")) == []


@pytest.mark.parametrize(
    ("tag", "said"),
    [
        ("noprefix=team=ci", 'add {"team": "ci"} to pools.ci-compile-cpu.labels'),
        ("env:prod", '{"k8s.scaleway.com/env": "prod"}'),
        ("taint=dedicated:NoSchedule", '"k8s.scaleway.com/dedicated=:NoSchedule"]'),
        (
            "taint=nvidia.com/gpu=true:NoSchedule",
            '"nvidia.com/gpu=true:NoSchedule"], and remove the tag',
        ),
        ("taint=a=b:noschedule", '"a=b:NoSchedule"]'),
        ("taint=a=b", "keeps no pod away. Scaleway drops"),
        ("dedicated=gpu:NoSchedule", "as the label k8s.scaleway.com/dedicated"),
        ("nvidia.com/gpu.present=true", "and sets none. Scaleway drops"),
    ],
)
def test_a_tag_that_sets_a_label_or_taint_or_looks_as_if_it_did(tag, said):
    (finding,) = check(tagged(tag))
    assert (finding.level, finding.rule, finding.path) == ("warn", "pool-tags", ("pools", COMPILE, "tags"))
    assert said in finding.message


def test_the_native_form_gives_the_same_nodes_and_ends_the_warning():
    tags = ["noprefix=on=010", "tier=1e3", "taint=noprefix=ci=true:NoExecute", "taint=dedicated:NoSchedule"]
    (finding,) = check(tagged(*tags))
    assert "From 2027-02-28" in finding.message
    edits = re.fullmatch(r"add (.*) to \S+\.labels, and set \S+\.taints: (.*)", finding.fixes[0])
    native = {"labels": yaml.safe_load(edits[1]), "taints": yaml.safe_load(edits[2])}
    before, after = (StackSpec.from_sections(stack).pools[COMPILE] for stack in (tagged(*tags), tagged(**native)))
    assert (after.node_labels, after.node_taints) == (before.node_labels, before.node_taints)
    assert check(tagged(*tags, **native)) == []


def test_after_the_date_the_message_says_so():
    assert "Since 2027-02-28" in check(tagged("team=ci"), today=date(2027, 2, 28))[0].message


def test_a_raw_pool():
    assert summarize(check_raw(gpu=BURST | {"tags": ["noprefix=team=ml"]})) == [("warn", "pool-tags", "gpu")]
