"""The alert rules and the manual's queries, under `promtool test rules`."""

import subprocess

import pytest
import yaml

from tests.e2e.prometheus import promtool
from tests.poolctl.operating import poolctl
from tests.test_docs import examples

UP = {"kapsule_pools_up{}": "1x99", "kapsule_pools_kubernetes_up{}": "1x99"}
STUCK = 'kapsule_pool_stuck{pool="p"}'
IDLE, SPARE = 'kapsule_idle_node_age_seconds{pool="p",node="n",gpu="true"}', 'kapsule_pool_spare_nodes{pool="p"}'
COST, BUDGET = 'kapsule_pool_cost_euros_per_hour{pool="p"}', "kapsule_pools_budget_euros_per_month{}"


def waiting(level, reason="no-pool"):
    return f'kapsule_pods_waiting{{namespace="ml",pool="p",reason="{reason}",level="{level}"}}'


# For each alert: whether it fires, after how many minutes, on series that have a value a minute.
CASES = {
    "KapsulePoolStuck": [
        (True, 6, {STUCK: "1x9"}),
        (False, 6, {STUCK: "0x9"}),
        (False, 6, {STUCK: "0 0 0 1x9"}),
    ],
    "KapsulePodWillNotStart": [
        (True, 11, {waiting("stuck"): "1x20"}),
        (True, 11, {waiting("stuck", "out-of-stock"): "1x4 stale", waiting("stuck", "jammed"): "_x5 1x20"}),
        (False, 11, {waiting("queued"): "1x20", waiting("starts"): "1x20"}),
        (False, 11, {waiting("stuck"): "1x4 stale"}),
    ],
    "KapsuleGpuNodeIdle": [
        (True, 46, {IDLE: "0+60x60", SPARE: "1x60"}),
        (False, 20, {IDLE: "90000+60x60", SPARE: "1x60"}),  # an old node whose job has just ended
        (False, 46, {IDLE: "0+60x20 stale 1320+60x40", SPARE: "1x60"}),
        (False, 46, {IDLE: "0+60x60", SPARE: "0x60"}),
        (False, 46, {IDLE.replace("true", "false"): "0+60x60", SPARE: "1x60"}),
    ],
    "KapsuleGpuNodeForgotten": [
        (True, 1441, {IDLE: "0+60x1500", SPARE: "0x1500"}),
        (False, 1400, {IDLE: "0+60x1500", SPARE: "0x1500"}),
    ],
    "KapsuleSpendOverBudget": [
        (True, 600, {COST: "20x600", BUDGET: "730x600"}),  # 200 EUR, of the 168 that a week may cost
        (False, 480, {COST: "20x600", BUDGET: "730x600"}),
        (False, 600, {COST: "20x600"}),
    ],
    "KapsuleExporterBlind": [
        (True, 11, dict.fromkeys(UP, "0x20")),
        (True, 11, UP | {"kapsule_pools_kubernetes_up{}": "0x20"}),
        (True, 20, dict.fromkeys(UP, "1 1 stale")),
        (False, 11, UP),
        (False, 11, UP | {"kapsule_pools_up{}": "1 0 0 0 1x20"}),
    ],
}


@pytest.fixture
def check(tmp_path):
    (tmp_path / "alerts.yaml").write_text(poolctl("metrics", "--alerts").out)

    def check(cases):
        """Each case is a query, a minute, the series, and the one sample that is expected, if any."""
        tests = [
            {
                "interval": "1m",
                "input_series": [
                    {"series": key.replace("{", '{job="j",'), "values": each} for key, each in series.items()
                ],
                "promql_expr_test": [{"expr": query, "eval_time": f"{minute}m", "exp_samples": expected}],
            }
            for query, minute, series, expected in cases
        ]
        (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["alerts.yaml"], "tests": tests}))
        result = subprocess.run(
            [promtool(), "test", "rules", "tests.yaml"], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr

    return check


def test_every_alert_has_cases_for_firing_and_for_quiet():
    (group,) = yaml.safe_load(poolctl("metrics", "--alerts").out)["groups"]
    covered = {name: {fires for fires, *_ in cases} for name, cases in CASES.items()}
    assert covered == {rule["alert"]: {True, False} for rule in group["rules"]}


@pytest.mark.parametrize("alert", CASES)
def test_an_alert(check, alert):
    query = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})'
    check((query, minute, series, [{"labels": "{}", "value": 1}] * fires) for fires, minute, series in CASES[alert])


def test_the_manuals_queries_give_euros(check):
    by_team, unused = examples("promql")
    series = {
        'kapsule_namespace_cost_euros_per_hour{pool="p",namespace="ml"}': "_ 3x119 stale",
        'kapsule_pool_unused_cost_euros_per_hour{pool="p"}': "_ 2x29 stale",
    }
    ml, nobody = [{"labels": '{namespace="ml"}', "value": 6}], [{"labels": "{}", "value": 1}]
    check([(by_team, 200, series, ml), (unused, 200, series, nobody)])
