"""No edit that the guard passes costs a running node, and no state locks anyone out.

Each trial is drawn from its number. For a longer run, set KAPSULE_POOLS_TRIALS.
"""

import os
import re
from copy import deepcopy
from random import Random

import pytest
import yaml

from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS, POOL_FIELDS
from poolctl.sandbox.cloud import Cloud, serve
from poolctl.sandbox.plugins.scaleway import FakeScaleway
from tests.edits import STACK, Work, all_edits, caught_up, draw_stack, faulty, guard_passes, live_on, nested, tables_of
from tests.pools.applying import owned_by, up
from tests.stacks import check, edited

TRIALS = int(os.environ.get("KAPSULE_POOLS_TRIALS", 60))
OLD_PATCH = {"cluster": {"version": "1.36.4"}}
HISTORIES = [[{}], [OLD_PATCH], [OLD_PATCH, {"cluster": {"version": "1.37", "upgradePools": False}}]]


class World:
    """A cloud with two doors: the program reads through `api`, which has the faults, and the provider does not."""

    def __init__(self, api, provider):
        self.api, self.cloud, self.provider = api, api.cloud, provider
        self.starts, empty = [], self.save({}, STACK)
        for history in HISTORIES:
            self.restore(empty)
            self.cloud.versions = {"1.36.4": self.cloud.versions["1.36.5"]} | self.cloud.versions
            for edit in history:
                if not edit:
                    del self.cloud.versions["1.36.4"]
                self.stack = edited(self.stack, edit)
                assert up(provider, self.state, self.stack) == []
                self.cloud.versions.pop("1.36.4", None)
            self.starts.append(self.save(self.state, self.stack))

    def save(self, state, stack):
        return deepcopy((tables_of(self.cloud), state, stack))

    def restore(self, saved):
        tables, self.state, self.stack = deepcopy(saved)
        vars(self.cloud).update(tables)
        self.api.intercept = None
        self.api.requests.clear()

    def begin(self, draw):
        self.restore(draw.choice(self.starts))
        live_on(self.cloud, draw)

    def guard_passes(self, sections):
        return guard_passes(sections, owned_by(self.state))

    def blocks(self, sections):
        return [each for each in check(sections, owned_by(self.state)) if each.level in ("block", "unchecked")]

    def cost_of(self, sections, *, refresh):
        before, intercept, work = self.save(self.state, self.stack), self.api.intercept, Work(self.cloud)
        self.errors = up(self.provider, self.state, sections, refresh=refresh)
        lost = work.lost()
        self.restore(before)
        self.api.intercept = intercept
        return lost


@pytest.fixture(scope="module")
def shared_world():
    cloud = Cloud.open()
    with serve(cloud) as api, serve(cloud) as providers_api, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCW_CONFIG_PATH", os.devnull)
        for name, value in providers_api.environment.items():
            patch.setenv(name, value)
        provider = FakeScaleway({})
        patch.setenv("SCW_API_URL", api.url)
        world = World(api, provider)
        patch.undo()
        yield world


@pytest.fixture
def world(shared_world, no_real_account, monkeypatch):
    for name, value in shared_world.api.environment.items():
        monkeypatch.setenv(name, value)
    return shared_world


def test_edits_are_drawn_for_every_row():
    keys = {f"cluster.{field.key}" for field in CLUSTER_FIELDS + NETWORK_FIELDS + GATEWAY_FIELDS}
    missing = (keys | {field.key for field in POOL_FIELDS}) - {edit.key for edit in all_edits()}
    # These need GPUs or an InCluster. tests/e2e/test_every_field.py and test_warm.py edit them.
    missing = {key for key in missing if not key.startswith(("sharing.", "warm."))}
    assert not missing, "Give each a value in tests/edits.py."


@pytest.mark.parametrize(
    ("edit", "loss"),
    [
        ({"cluster": {"network": {"subnet": "10.9.0.0/22"}}}, "the cluster is replaced"),
        ({"cluster": {"gateway": None}}, "burst is cut off"),
        ({"pools": {"burst": {"maxSize": 1}}}, "a node of burst is gone"),
        ({"pools": {"burst": {"taints": ["a=b:NoExecute"]}}}, "burst is drained"),
    ],
)
def test_the_cloud_shows_each_kind_of_loss(world, edit, loss):
    world.restore(world.starts[0])
    world.cloud.scale("burst", 2)
    assert loss in world.cost_of(edited(STACK, edit), refresh=False)


def test_the_keys_that_the_table_calls_harmless_pass_and_are_harmless(world):
    world.restore(world.starts[0])
    world.cloud.scale("burst", 2)
    stack = STACK
    for edit in all_edits():
        if not edit.is_harmful and not edit.key.endswith(("minSize", "mportId")):
            stack = edited(stack, edit.sections)
    assert world.guard_passes(stack)
    assert world.cost_of(stack, refresh=False) == set()
    assert world.errors == []


@pytest.mark.parametrize("trial", range(TRIALS))
def test_an_edit_that_the_guard_passes_costs_no_running_node(world, trial):
    draw = Random(trial)
    world.begin(draw)
    start = caught_up(world.stack, world.cloud) if draw.random() < 0.5 else world.stack
    stack, refresh = draw_stack(start, draw), draw.random() < 0.4
    passes = world.guard_passes(stack)
    paths = sorted({request.path for request in world.api.requests})
    faults = [(path, mode) for path in paths for mode in ("fails", "empty", "short")]
    # No fault may let a refused edit through. One that passes is applied with a single fault, or with none.
    for fault in draw.sample([None] * 4 + faults, 1) if passes else faults:
        world.api.intercept = fault and faulty(world.api, *fault)
        if world.guard_passes(stack):
            assert world.cost_of(stack, refresh=refresh) == set(), (stack, fault, refresh)


def hard_times(world, draw):
    """Quota, stock, versions and the budget turn against the stack."""
    cloud = world.cloud
    for type in ("DEV1-L", "PRO2-XS", "PRO2-XXS"):
        cloud.quota[type] = draw.choice([0, 1, 10, 10])
        cloud.stock[type] = draw.choice(["available", "shortage"])
    if draw.random() < 0.3:
        del cloud.versions["1.36.5"]
    # Waking a parked pool does add to the cost, and then the fix is to raise the budget.
    is_over_budget = draw.random() < 0.5 and cloud.pool("burst")["autoscaling"]
    budget = {"budget": {"idleMonthly": 1, "peakMonthly": 1}} if is_over_budget else {}
    return world.stack | {"guardrails": budget}


def advice_of(finding):
    """The first fix that sets keys of the stack, short of leave to stop work or to spend more."""
    for fix in finding.fixes:
        if fix.startswith("set ") and not re.search(r"allowDisruption|guardrails|[iI]mportId|cluster\.name", fix):
            edit = {}
            for path, value in re.findall(r"((?:pools|cluster)\.[-.\w]+): (\{\}|[-.\w\"]+)", fix):
                edit = merged(edit, nested(path, yaml.safe_load(value)))
            return edit
    return None


def merged(base, more):
    return base | {key: merged(base[key], value) if key in base else value for key, value in more.items()}


def follow_advice(world, stack):
    """The stack after each piece of advice in turn, and what still blocks it. Advice never leads in a circle."""
    tried = []
    while (blocks := world.blocks(stack)) and (advice := next(filter(None, map(advice_of, blocks)), None)):
        tried.append(stack)
        stack = edited(stack, advice)
        assert stack not in tried, [each.message for each in blocks]
    return stack, blocks


@pytest.mark.parametrize("trial", range(TRIALS // 2))
def test_from_every_state_the_messages_lead_to_an_edit_that_passes_and_kills_no_job(world, trial):
    draw = Random(trial)
    world.begin(draw)
    stack, blocks = follow_advice(world, hard_times(world, draw))
    assert [each.message for each in blocks] == []
    assert world.cost_of(stack, refresh=draw.random() < 0.5) == set(), stack


@pytest.mark.parametrize("trial", range(TRIALS // 2))
def test_an_edit_that_a_message_advises_passes_the_other_rules(world, trial):
    draw = Random(trial)
    world.begin(draw)
    stack, _ = follow_advice(world, hard_times(world, draw))
    stack = draw_stack(stack, draw) | {"guardrails": stack["guardrails"]}
    blocks = world.blocks(stack)
    for finding in blocks:
        if advice := advice_of(finding):
            known = {(each.rule, each.pool) for each in blocks}
            new = [each for each in world.blocks(edited(stack, advice)) if (each.rule, each.pool) not in known]
            assert [each.message for each in new] == [], finding.message
