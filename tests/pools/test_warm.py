"""Warm windows, from the stack file to the CronJobs. tests/autoscaler runs them."""

import re
from collections import Counter
from decimal import Decimal
from random import Random

import pytest

from capacity.pricing import idle_size
from capacity.warm import DAY, WEEK, Window
from policies.adapters.kapsule import KapsuleAdapter
from policies.adapters.scaleway import CLUSTERS, POOLS
from policies.kapsule import RULES
from policies.pack import Pack
from policies.settings.validation import InvalidSettings
from pools.components.in_cluster import warm
from pools.spec import PoolSpec, StackSpec
from pools.spec.stack_file import load_yaml
from tests.policies.packs import UNKNOWN, Declared, run_pack
from tests.policies.rules import raw
from tests.pools.test_in_cluster import declared
from tests.stacks import COMPILE, L40S, TODAY, check, production, summarize

OFFICE = {"days": "mon-fri", "from": "08:00", "to": "18:00", "timeZone": "Europe/Paris"}
HASTY = {"autoscaler": {"scaleDownUnneededTime": "5m", "scaleDownUtilizationThreshold": 0.5}}
RICH = {"budget": {"idleMonthly": 5000}}


def stack(*windows, cluster=None, guardrails=RICH, **keys):
    pool = {"warm": [OFFICE | each for each in windows], **keys}
    return production(pools={COMPILE: pool}, cluster=cluster or {}, guardrails=guardrails)


def pool(*windows, **keys):
    return next(each for each in StackSpec.from_sections(stack(*windows, **keys)).node_pools if each.name == COMPILE)


@pytest.mark.parametrize(
    ("typed", "days"),
    [
        ("Mon-Fri", "01234"),
        ("monday - Friday", "01234"),
        ("Mon\u2013Wed", "012"),
        ("weekdays", "01234"),
        (["sat", "Sun"], "56"),
        ("fri-mon", "0456"),
        ("tues, thurs", "13"),
        (["mon-tue", "tue", "sun"], "016"),
        ("daily", "0123456"),
    ],
)
def test_days_as_people_type_them(typed, days):
    assert pool({"days": typed}).warm[0].days == tuple(map(int, days))


def test_times_without_quotes_and_a_zone_in_lower_case(tmp_path):
    (file := tmp_path / "window.yaml").write_text("from: 8:00\nto: 18:30\ntimeZone: europe/paris\n")
    assert pool(load_yaml(file)).warm == [Window((0, 1, 2, 3, 4), 480, 1110, "Europe/Paris", 1)]


def test_a_program_builds_the_same_spec_and_its_dump_validates_again():
    spec = PoolSpec(kind="compile-cpu", warm=[{"days": "sat", "from_": "9:00", "to": "24:00", "time_zone": "UTC"}])
    assert spec == PoolSpec(**spec.model_dump(exclude_unset=True))
    assert spec.warm[0].window == Window((5,), 540, DAY, "UTC")


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (stack({"days": "mon-fry"}), "Did you mean fri?"),
        *((stack({"days": days}), "must be days such as") for days in ([], "", "mon-", "t", 1, "1-5", {"mon": 1})),
        *((stack({"from": time}), 'such as "08:00"') for time in (480, 8, 8.3, True, "8", "8pm", "24:01", "8:60")),
        (stack({"to": "8:00"}), "starts when it ends"),
        (stack({"from": "24:00"}), "name the day after"),
        (stack({"timeZone": "Paris"}), "Did you mean Europe/Paris?"),
        *((stack({"timeZone": zone}), "must be a time zone") for zone in ("CEST", "Local", "localtime", "Europe", "")),
        (stack({"timeZone": None}), "timeZone: is required"),
        (stack({"nodes": 0}), "greater than or equal to 1"),
        (stack({}, {"nodes": 5}), "keeps 5 nodes up, and maxSize is 4. Set nodes: 4, or maxSize: 5"),
        (stack({}, cluster={"inCluster": False}), f"Set cluster.inCluster: true, or remove pools.{COMPILE}.warm"),
    ],
)
def test_what_is_refused(sections, message):
    with pytest.raises(InvalidSettings, match=re.escape(message)):
        StackSpec.from_sections(sections)


@pytest.mark.parametrize(
    ("windows", "keys", "hours"),
    [
        ([{}], {}, 50),
        ([{}, {"from": "12:00", "to": "20:00"}], {}, 60),
        ([{}, {"days": "mon", "nodes": 3}], {}, 70),
        ([{"nodes": 2}], {"minSize": 1}, 168 + 50),
        ([{"days": "sun", "from": "22:00", "to": "09:00"}, {}], {}, 60),
        ([{}, {"timeZone": "Europe/London"}], {}, 55),
        ([{}, {"timeZone": "UTC"}], {}, Decimal("57.5")),
        ([{"days": "daily", "from": "0:00", "to": "24:00"}], {}, 168),
        ([{}], {"autoscaling": False}, 0),
    ],
)
def test_the_node_hours_of_an_idle_week(windows, keys, hours):
    assert round(idle_size(pool(*windows, **keys)) * 168, 6) == hours


def test_warm_hours_count_against_the_idle_budget(api):
    def findings(limit):
        return summarize(
            check(production(pools={L40S: {"warm": [OFFICE]}}, guardrails={"budget": {"idleMonthly": limit}}))
        )

    assert ("block", "budget", None) in findings(400)  # 94 EUR for the platform, and 319 for the window
    assert "budget" not in [rule for _, rule, _ in findings(420)]


@pytest.mark.parametrize(
    ("sections", "summary"),
    [
        (stack({}), None),
        (stack({}, autoscaling=False), "do nothing"),
        (stack({}, minSize=1), "do nothing"),
        (stack({}, cluster=HASTY), "may evict a job"),
        (stack({}, cluster=HASTY, maxSize=1), None),
        (stack({}, cluster={"autoscaler": {"scaleDownUnneededTime": "5m"}}), None),  # shipped: a threshold of 0.01
    ],
)
def test_the_rule_warns(api, sections, summary):
    found = [each.summary for each in check(sections) if each.rule == "warm-hours"]
    assert [summary in each for each in found] == ([True] if summary else [])


def fires(schedule):
    """The minutes of the week, from Monday's midnight."""
    *ranges, _, _, weekdays = schedule.split()
    minutes, hours = (range(int(low), int(high) + 1) for low, high in (each.split("-") for each in ranges))
    days = [["1", "2", "3", "4", "5", "6", "0"].index(day) for day in weekdays.split(",")]
    return [day * DAY + hour * 60 + minute for day in days for hour in hours for minute in minutes]


def test_the_schedules_fire_once_in_each_minute_of_a_window_and_in_no_other():
    random = Random(1)
    for _ in range(100):
        start, end = random.sample([0, 1, 59, 60, 480, 510, 515, 1080, 1439], 2)
        window = Window(tuple(random.sample(range(7), random.randint(1, 7))), start, end, "UTC")
        length = (end - start) % DAY
        wanted = Counter((day * DAY + start + minute) % WEEK for day in window.days for minute in range(length))
        assert Counter(minute for each in warm.schedules(window) for minute in fires(each)) == wanted


def test_pools_whose_names_differ_only_in_what_a_cron_job_cannot_hold_get_their_own():
    windows = [Window((0,), 1350, 390, "UTC")] * 50
    pools = ["A_b", "a-b", "x" * 63, "x" * 62]
    names = [each["metadata"]["name"] for pool in pools for each in warm.cron_jobs(pool, windows, [])]
    assert len(set(names)) == 800
    assert all(re.fullmatch(r"[-a-z0-9]{1,52}", name) for name in names)


def test_placeholders_have_the_priority_of_the_cutoff_and_tolerate_their_pool(api):
    keys = {"warm": [OFFICE | {"nodes": 2}], "startupTaints": ["setup:NoSchedule"], "tags": ["taint=a=b:NoSchedule"]}
    seen = declared(pools={COMPILE: keys}, cluster={"autoscaler": {"expendablePodsPriorityCutoff": -3}})
    (priority,), (cron_job,) = seen["PriorityClass"], seen["CronJob"]
    assert (priority.inputs["value"], priority.inputs["preemptionPolicy"]) == (-3, "Never")
    spec = cron_job.inputs["spec"]
    assert (spec["schedule"], spec["timeZone"]) == ("0-59 8-17 * * 1,2,3,4,5", "Europe/Paris")
    job = spec["jobTemplate"]["spec"]
    tolerated = {each.get("key") for each in job["template"]["spec"]["tolerations"]}
    assert job["parallelism"] == 2
    assert {"kapsule-pools/burst", "setup", "k8s.scaleway.com/a"} <= tolerated


def test_a_parked_pool_gets_no_placeholder(api):
    assert "CronJob" not in declared(pools={COMPILE: {"warm": [OFFICE], "autoscaling": False}})


@pytest.mark.parametrize(("limit", "rules"), [(300, ["budget"]), (400, [])])
def test_the_pack_reads_the_windows_from_the_cron_jobs(api, limit, rules):
    owner = Declared(CLUSTERS[0], "cluster", raw.CLUSTER)
    common = {"clusterId": UNKNOWN, "zone": "fr-par-2"}
    pools = [
        Declared(POOLS[0], name, common | inputs | {"name": name}, {"clusterId": [owner]})
        for name, inputs in {"platform": raw.PLATFORM, "gpu": raw.BURST}.items()
    ]
    ten_hours = Window((0, 1, 2, 3, 4), 510, 1110, "UTC")
    cron_jobs = [
        Declared("kubernetes:batch/v1:CronJob", each["metadata"]["name"], each)
        for each in warm.cron_jobs("gpu", [ten_hours], [])
    ]
    pack = Pack(RULES, KapsuleAdapter(TODAY), lambda: {"guardrails": {"budget": {"idleMonthly": limit}}}, TODAY)
    run_pack(pack, [owner, *pools, *cron_jobs])
    assert [each.rule for each in pack.findings] == rules
