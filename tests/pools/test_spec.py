from datetime import date

import pytest

from policies.settings.validation import InvalidSettings
from pools import H100PoolSpec, PlatformPoolSpec
from pools.spec import StackSpec
from tests.stacks import H100, L40S, production, waiver


def errors(**edits):
    with pytest.raises(InvalidSettings) as raised:
        StackSpec.from_sections(production(**edits))
    return [str(each) for each in raised.value.errors]


def test_the_production_inventory():
    pools = StackSpec.from_sections(production()).pools
    assert {name: (pool.type, pool.min_size, pool.max_size) for name, pool in pools.items()} == {
        "platform": ("DEV1-L", 3, 3),
        "ci-training-h100": ("H100-1-80G", 0, 1),
        "ci-training-l40s": ("L40S-1-48G", 0, 1),
        "ci-compile-cpu": ("POP2-HC-32C-64G", 0, 4),
        "ci-compile-cpu-hm": ("POP2-HM-32C-256G", 0, 1),
    }


def test_all_errors_come_at_once_with_path_value_and_choices():
    assert errors(
        cluster={"version": 1.3, "region": "nl-ams"},
        pools={"a": {"kind": "h10"}, "b": {"kind": "l40s", "minSize": 2, "maxSize": 1, "zone": "nl-ams-1"}},
        workloads={"job": {"pool": "platfrom"}},
        guardrail={},
    ) == [
        'cluster.region: found "nl-ams"; must be fr-par, the region of the zone fr-par-2, or left out.',
        'cluster.version: found 1.3; must be in quotes, as in version: "1.36", or YAML reads it as a number '
        "(1.30 becomes 1.3).",
        'pools.a.kind: found "h10"; must be one of platform, h100, l40s, compile-cpu, high-memory, gpu, cpu. '
        "Did you mean h100?",
        "pools.b.maxSize: found 1; must be at least minSize, which is 2.",
        'pools.b.zone: found "nl-ams-1"; must be a zone of the cluster\'s region, such as fr-par-1.',
        'workloads.job.pool: found "platfrom"; must be one of platform, ci-training-h100, ci-training-l40s, '
        "ci-compile-cpu, ci-compile-cpu-hm, a, b. Did you mean platform?",
        "guardrail: unknown key. Did you mean guardrails? Valid keys: cluster, pools, groups, workloads, guardrails.",
    ]


@pytest.mark.parametrize(
    ("pool", "said"),
    [
        ({"maxsize": 2}, "maxsize: unknown key. Did you mean maxSize?"),
        ({"maxSize": 0}, "set enabled: false"),
        ({"maxSize": True}, "must be a number"),
        ({"maxSize": 1.5}, "valid integer"),
        ({"minSize": -1}, "greater than or equal to 0"),
        ({"size": 1}, "counts only with autoscaling: false"),
        ({"type": "H100-1-80G"}, "takes L40S-* types. For this one, use kind: h100"),
        ({"kind": "gpu"}, "type: is required for the kind gpu"),
        ({"kind": "gpu", "type": "DEV1-L"}, "takes GPU types. For this one, use kind: cpu"),
        ({"kind": "platform", "type": "L4-1-24G"}, "takes CPU types"),
        ({"kind": "compile-cpu", "gpuAccess": "dra"}, "is for the kinds h100, l40s, gpu"),
        ({"rootVolumeGb": 10}, "greater than or equal to 20"),
        ({"taints": ["a=b"]}, "must be key=value:Effect"),
        ({"labels": {"a b": "c"}}, "must be a Kubernetes key"),
        ({"labels": {"cuda": 12.10}}, "must be in quotes"),
        ({"version": "1.36"}, 'a full version, "x.y.z"'),
        ({"importId": "11111111-1111-4111-8111-111111111111"}, "must be a full id with its region, as in fr-par/"),
        ({"importId": "nl-ams/11111111-1111-4111-8111-111111111111"}, "must be a full id"),
    ],
    ids=str,
)
def test_a_wrong_pool(pool, said):
    (error,) = errors(pools={L40S: pool})
    assert error.startswith(f"pools.{L40S}.")
    assert said in error


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"cluster": None}, "cluster: is required."),
        ({"cluster": {"zone": "fr-par"}}, "Did you mean fr-par-"),
        ({"cluster": {"allowedIps": []}}, "would lock everyone out"),
        ({"cluster": {"allowedIps": ["10.0.0.1/8"]}}, "write 10.0.0.0/8"),
        ({"cluster": {"allowedIps": [{"description": "office"}]}}, "either ip or scalewayRanges"),
        ({"cluster": {"maintenanceWindow": {"hour": 24}}}, "less than or equal to 23"),
        ({"pools": ["platform"]}, "must be a map"),
        ({"pools": {"-a": {"kind": "l40s"}}}, "must be a name of up to 63"),
        ({"pools": {f"p{n}": {"kind": "l40s"} for n in range(1000)}}, "the limit is 1,000"),
        ({"workloads": {"job": {"pool": L40S, "memory": 60}}}, "write 60G or 60Gi"),
        ({"workloads": {"job": {"pool": L40S, "sharedClaim": "gpu"}}}, "needs gpuAccess: dra"),
        ({"groups": {"training": [H100, "ci-training-l40"]}}, f"no such pool. Did you mean {L40S}?"),
        ({"groups": {"fast": [H100, L40S], "cheap": [L40S, H100]}}, "orders clash"),
        ({"groups": {"training": H100}}, "groups.training: found"),
        (
            {"groups": {"training": [H100]}, "pools": {L40S: {"labels": {"group.kapsule-pools/training": "true"}}}},
            "is not in that group",
        ),
        ({"guardrails": {"waivers": [{"rule": "budget", "until": "2027-01-01"}]}}, "reason: is required"),
        ({"guardrails": {"waivers": [{"rule": "budget", "reason": "x"}]}}, "until: is required"),
        ({"guardrails": waiver("budgets")}, "Did you mean budget?"),
        ({"guardrails": waiver("budget", until="31/01/2027")}, "YYYY-MM-DD"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_stack(edits, said):
    (error,) = errors(**edits)
    assert said in error


@pytest.mark.parametrize("until", ["2027-01-31", "2027-01-31 00:00:00 +0000 UTC", "2027-01-31T00:00:00Z"])
def test_dates_in_the_forms_that_pulumi_writes(until):
    stack = StackSpec.from_sections(production(guardrails=waiver("budget", until=until)))
    assert stack.guardrails.waivers[0].until == date(2027, 1, 31)


def test_a_typed_spec_narrows_the_kind():
    assert H100PoolSpec(type="h100_sxm_2_80g", max_size=2).type == "H100-SXM-2-80G"
    assert PlatformPoolSpec().min_size == 1
    with pytest.raises(ValueError, match=r"takes H100-\* types"):
        H100PoolSpec(type="L40S-1-48G")


def test_a_date_that_is_meant_as_text_comes_back_from_pulumi_as_it_was_typed():
    pool = {"labels": {"until": "2027-01-31 00:00:00 +0000 UTC"}}
    assert StackSpec.from_sections(production(pools={L40S: pool})).pools[L40S].labels == {"until": "2027-01-31"}


def test_a_zone_that_opens_later_needs_no_release():
    id = "11111111-1111-4111-8111-111111111111"
    cluster = {"zone": "de-ber-1", "region": "de-ber", "importId": f"de-ber/{id}"}
    pool = {"zone": "de-ber-4", "securityGroupId": f"de-ber-4/{id}"}
    assert StackSpec.from_sections(production(cluster=cluster, pools={L40S: pool})).pools[L40S].zone == "de-ber-4"
    assert "Did you mean fr-par-2?" in errors(cluster={"zone": "fr-pra-2"})[0]
