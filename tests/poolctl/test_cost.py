import re
import subprocess
import sys

import pytest
import yaml

from tests.e2e.kube import pod, wrapped
from tests.poolctl.operating import COMPILE, H100, ROOT, poolctl, write_stack

PRODUCTION = ROOT / "Pulumi.production.yaml"


def test_production_comes_to_the_known_totals(api):
    result = poolctl("cost", "--format", "json").json
    assert (result["idleMonthly"], result["peakMonthly"]) == (93.82, 6947.95)
    assert [(pool["name"], pool["idleMonthly"], pool["peakMonthly"]) for pool in result["pools"][:2]] == [
        ("platform", 93.82, 93.82),
        (H100, 0, 2092.55),
    ]
    assert result["budget"]["peakMonthly"] == {"amount": 6947.95, "limit": 7500, "over": False}


def test_the_text_has_bars_and_says_what_the_price_covers(api):
    out = poolctl("cost").out
    assert re.search(rf"^{COMPILE} +POP2-HC-32C-64G +0-4 +0\.8512 +0\.00 +2,485\.50 +░{{12}}$", out, re.MULTILINE)
    assert re.search(r"Idle month +█{8}░{4} +93\.82 EUR of 150\.00 EUR, 56\.18 EUR left", out)
    assert "instances alone" in out


def test_the_budget_rule_agrees_to_the_cent(api, tmp_path):
    for limit, is_over in ((6947.95, False), (6947.94, True)):
        stack = write_stack(tmp_path, guardrails={"budget": {"peakMonthly": limit, "idleMonthly": 0}})
        budget = poolctl("cost", "--format=json", "--config", stack).json["budget"]
        findings = poolctl("check", "--format=json", "--config", stack).json["findings"]
        assert budget["peakMonthly"]["over"] == any("6,947.95" in each["message"] for each in findings) == is_over


def test_the_change_from_another_file(api, tmp_path):
    pools = {
        H100: {"kind": "h100", "enabled": False},
        COMPILE: {"kind": "compile-cpu", "minSize": 1, "maxSize": 8},
        "small": {"kind": "cpu", "type": "POP2-2C-8G", "zone": "fr-par-3"},
    }
    arguments = ("cost", "--config", write_stack(tmp_path, pools), "--against", PRODUCTION)
    change = poolctl(*arguments, "--format", "json").json["change"]
    assert (change["idleMonthly"], change["peakMonthly"]) == (621.38, 473.44)
    markdown = poolctl(*arguments, "--format", "markdown").out
    for row in (
        f"| {COMPILE} | nodes 0-4 to 1-8 | +621.38 | +2,485.50 |",
        "| small | added | 0.00 | +80.48 |",
        f"| {H100} | removed | 0.00 | -2,092.55 |",
        "- Idle month: **715.20 EUR of 150.00 EUR, 565.20 EUR over**",
    ):
        assert row in markdown.split("\n")
    assert "Change: none" in poolctl("cost", "--against", PRODUCTION).out


def test_a_pool_without_a_price_is_not_free(api, tmp_path):
    result = poolctl("cost", "--config", write_stack(tmp_path, {H100: {"kind": "h100", "zone": "fr-par-1"}}))
    assert result.code == 2
    assert f"Pool {H100} is left out: the catalog of fr-par-1 has no price for H100-1-80G." in result.out


def test_rich_the_sdk_and_the_model_of_pods_load_only_when_needed():
    heavy = {"rich", "scaleway", "capacity.manifests"}
    program = f"import sys, poolctl.commands.cost; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def test_root_disks_and_ips_are_figures_of_their_own(api, tmp_path):
    result = poolctl("cost", "--format", "json").json
    assert result["rootDisks"] == {"idleMonthly": 28.47, "peakMonthly": 113.88}
    assert result["publicIps"] == {"idleMonthly": 10.95, "peakMonthly": 36.5}
    assert result["withDisksAndIps"] == {"idleMonthly": 133.24, "peakMonthly": 7098.33}
    private = write_stack(tmp_path, cluster={"publicIpDisabled": True})
    markdown = poolctl("cost", "--config", private, "--against", PRODUCTION, "--format", "markdown").out
    assert "| Public IPs |  | -10.95 | -36.50 |" in markdown


def test_without_scale_down_the_idle_month_can_reach_the_peak(api, tmp_path):
    stack = write_stack(tmp_path, cluster={"autoscaler": {"disableScaleDown": True}})
    result = poolctl("cost", "--config", stack, "--format", "json").json
    assert (result["idleMonthly"], len(result["warnings"])) == (93.82, 1)
    assert "an idle month costs as much as the peak: 6,947.95 EUR" in poolctl("cost", "--config", stack).out
    assert poolctl("cost", "--format", "json").json["warnings"] == []


def workload(folder, kind, pool=H100, limits=None, **spec):
    manifest = wrapped(kind, pod(pool, {"operator": "Exists"}, name="llm", limits=limits or {"nvidia.com/gpu": 1}))
    (folder / "llm.yaml").write_text(yaml.safe_dump(manifest | {"spec": manifest["spec"] | spec}))
    return folder / "llm.yaml"


@pytest.mark.parametrize(
    ("kind", "options", "idle"),
    [
        ("Deployment", {}, 2186.36),
        ("StatefulSet", {"replicas": 5}, 2186.36),  # The pool has one node at most.
        ("Deployment", {"pool": COMPILE, "limits": {"cpu": 12}, "replicas": 3}, 1336.57),
        ("Deployment", {"pool": "platform", "limits": {"cpu": 1}}, 93.82),
        ("Deployment", {"replicas": 0}, 93.82),
        ("Job", {}, 93.82),
    ],
)
def test_pods_that_never_end_count_in_the_idle_month(api, tmp_path, kind, options, idle):
    file = workload(tmp_path, kind, **options)
    given = poolctl("cost", "--format=json", "-f", file).json
    assert (given["idleMonthly"], given["peakMonthly"]) == (idle, 6947.95)
    assert (f"{kind} default/llm" in str(given["warnings"]), given["budget"]["idleMonthly"]["over"]) == (
        idle > 150,
    ) * 2
    assert (given["rootDisks"]["idleMonthly"] > 28.47) == (idle > 150)

    stack = write_stack(tmp_path, guardrails={"manifests": [file.name]})
    guarded = poolctl("cost", "--format=json", "--config", stack, "--against", PRODUCTION).json
    assert (guarded["idleMonthly"], guarded["change"]["idleMonthly"]) == (idle, 0)
    findings = poolctl("check", "--format=json", "--config", stack).json["findings"]
    assert any(f"{idle:,}" in each["message"] for each in findings if each["rule"] == "budget") == (idle > 150)


def test_manifests_that_cannot_be_read_are_not_taken_for_free(api, tmp_path):
    assert poolctl("cost", "-f", tmp_path / "absent.yaml").code == 2
    result = poolctl("cost", "--config", write_stack(tmp_path, guardrails={"manifests": ["absent.yaml"]}))
    assert (result.code, "absent.yaml" in result.out) == (0, True)
