"""A pod that fits a pool may still never run: for its neighbours, its rollout, its priority or its clock."""

import pytest

from capacity.pods import HOSTNAME, REQUIRED
from capacity.scheduling import POOL_LABEL
from poolctl.check.pods import tally
from tests.policies.rules import placing
from tests.policies.rules.placing import BURST, GPU, ONE_GPU, job, pytorch, spec, thing
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, bring_up, edited, production

place = placing.place

ZONE = "topology.kubernetes.io/zone"
ON_L40S, ANY_GPU = spec(L40S, GPU, ONE_GPU), spec(None, GPU, ONE_GPU)
WHOLE_NODE = spec(COMPILE, BURST, {"cpu": 30})
RECREATE = {"type": "Recreate"}
NEVER = "would never get all the pods that it needs to start"
STUCK = "its next rollout would never finish"


def server(pod, replicas=1, name="web", kind="Deployment", **fields):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return thing(kind, name, version="apps/v1", spec={"replicas": replicas, "template": template, **fields})


def daemon(pod, name="agent"):
    return server(pod, None, name, "DaemonSet")


def rolling(surge=None, unavailable=None):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def apart(key, pod=None, app="web", **term):
    term |= {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return (pod or spec()) | {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def spread(key, pod=None, **fields):
    constraint = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    constraint["labelSelector"] = {"matchLabels": {"app": "web"}}
    return (pod or spec()) | {"topologySpreadConstraints": [constraint | fields]}


def with_port(port, pod=None, **fields):
    container = {"name": "main", "ports": [{"containerPort": 80, "hostPort": port, **fields}]}
    return (pod or spec()) | {"containers": [container]}


def priority(value, name="low", **fields):
    return thing("PriorityClass", name, version="scheduling.k8s.io/v1", value=value, **fields)


def ray(kind, head, worker, **group):
    cluster = {
        "headGroupSpec": {"template": {"spec": head}},
        "workerGroupSpecs": [{"groupName": "workers", "template": {"spec": worker}, **group}],
    }
    return thing(kind, version="ray.io/v1", spec=cluster if kind == "RayCluster" else {"rayClusterConfig": cluster})


def volcano(*tasks, **fields):
    tasks = [{"name": f"t{n}", "replicas": pods, "template": {"spec": pod}} for n, (pods, pod) in enumerate(tasks)]
    return thing("Job", version="batch.volcano.sh/v1alpha1", spec={"tasks": tasks, **fields})


def runners(pod, **fields):
    fields["template"] = {"spec": pod}
    return thing("AutoscalingRunnerSet", "ci", version="actions.github.com/v1alpha1", spec=fields)


def volume_in(zone):
    term = {"matchExpressions": [{"key": "topology.csi.scaleway.com/zone", "operator": "In", "values": [zone]}]}
    return [
        job(ANY_GPU | {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}),
        thing("PersistentVolumeClaim", "data", spec={"volumeName": "disk"}),
        thing("PersistentVolume", "disk", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
    ]


def cpus(number, pool=COMPILE):
    return spec(pool, BURST, {"cpu": number})


SOUND = {
    "recreate": [server(ON_L40S, strategy=RECREATE)],
    "stop first": [server(ON_L40S, strategy=rolling(0, 1))],
    "a second pool for the surge": [server(ANY_GPU)],
    "a quarter of four is one": [server(WHOLE_NODE, 4)],
    "room for the surge": [server(WHOLE_NODE, 3)],
    "a stateful set stops first": [server(ON_L40S, kind="StatefulSet")],
    "scaled to zero": [server(ON_L40S, 0)],
    "two servers that share one spare node": [server(WHOLE_NODE), server(WHOLE_NODE, 2, "api")],
    "one server given twice": [server(ANY_GPU), server(ANY_GPU)],
    "a ray service with room for its copy": [ray("RayService", spec(), ANY_GPU, replicas=1)],
    "apart within a revision": [server(apart(HOSTNAME, matchLabelKeys=["pod-template-hash"]), 3)],
    "apart with a node to spare": [server(apart(HOSTNAME), 2)],
    "apart from another app": [server(apart(ZONE, app="db"), 3)],
    "apart by a key that no node has": [server(apart("example.com/rack"), 5)],
    "spread over one zone": [server(spread(ZONE), 9)],
    "spread over nodes": [server(spread(HOSTNAME), 9)],
    "a spread that is only wished for": [server(spread("example.com/rack", whenUnsatisfiable="ScheduleAnyway"), 9)],
    "a small daemon is in the reserve": [daemon(cpus("400m")), job(cpus(31.5))],
    "a daemon of another pool": [daemon(cpus(8, HIGH_MEMORY)), job(cpus(31))],
    "a daemon beside a pod that leaves it room": [daemon(cpus(8)), job(cpus(24))],
    "a daemon given twice": [daemon(with_port(9100, cpus(0))), daemon(with_port(9100, cpus(0)))],
    "the same port on another protocol": [daemon(with_port(53, protocol="UDP")), job(with_port(53))],
    "two servers on two ports": [server(with_port(80), 2), server(with_port(443), 2, "api")],
    "at the cutoff": [priority(-10), job(ON_L40S | {"priorityClassName": "low"})],
    "under the cutoff on nodes that are up": [priority(-99), job(spec(priorityClassName="low"))],
    "a class that was not given": [job(ON_L40S | {"priorityClassName": "high"})],
    "a volume in the zone": volume_in("fr-par-2"),
    "a gang that just fits": [volcano((1, cpus(1)), (4, cpus(30)))],
    "runners that the pool holds": [runners(cpus(15), maxRunners=8)],
    "runners with no maximum": [runners(cpus(15))],
    "a deadline that allows for the node": [job(ON_L40S, activeDeadlineSeconds=300)],
    "a short deadline on nodes that are up": [job(spec(), activeDeadlineSeconds=10)],
    "a pod's own deadline starts on its node": [job(ON_L40S | {"activeDeadlineSeconds": 10})],
    "a job beside a server that leaves a GPU": [server(ON_L40S, strategy=RECREATE), job(ANY_GPU)],
    "a job that can preempt the server": [
        server(ON_L40S, strategy=RECREATE),
        priority(5, "high"),
        job(ON_L40S | {"priorityClassName": "high"}),
    ],
}


@pytest.mark.parametrize("name", SOUND)
def test_what_runs_is_silent(place, name):
    assert place(*SOUND[name]) == [], place.said


BLOCKED = {
    "a daemon takes the CPU": (
        [daemon(cpus(8)), job(cpus(25))],
        "leaves pods 24 (32 less 8 for DaemonSet default/agent). Fix: request at most cpu: 24",
    ),
    "two daemons add up": (
        [daemon(cpus(3)), daemon(cpus(5), "cache"), job(cpus(25))],
        "less 8 for DaemonSet default/cache and 1 other",
    ),
    "a daemon takes the GPU": ([daemon(ON_L40S), job(ON_L40S)], "less 1 for DaemonSet default/agent"),
    "a daemon has the port": (
        [daemon(with_port(9100)), job(with_port(9100))],
        "host port 9100, which DaemonSet default/agent has",
    ),
    "two daemons want one port": ([daemon(with_port(80)), daemon(with_port(80), "other")], "default/other fits no"),
    "spread over racks": ([server(spread("example.com/rack"))], "must spread over example.com/rack"),
    "a misspelt zone key": ([server(spread(ZONE + "s"))], f"Fix: write {ZONE} in place of"),
    "a volume elsewhere": (volume_in("fr-par-1"), "Fix: give data a volume in fr-par-2"),
}


@pytest.mark.parametrize("name", BLOCKED)
def test_what_can_never_run_blocks(place, name):
    objects, said = BLOCKED[name]
    assert place(*objects) == ["block"]
    assert said in place.said


WARNED = {
    "one GPU": ([server(ON_L40S)], f"{STUCK}. A rollout needs 2 pods at once, and {L40S} can hold 1."),
    "both GPUs": ([server(ANY_GPU, 2)], STUCK),
    "none may be unavailable": ([server(WHOLE_NODE, 4, strategy=rolling(1, 0))], STUCK),
    "a share that rounds to none": ([server(WHOLE_NODE, 4, strategy=rolling("1%", "24%"))], STUCK),
    "one to each node": ([server(apart(HOSTNAME), 3)], STUCK),
    "a host port on each node": ([server(with_port(443), 3)], STUCK),
    "another server has the spare GPU": (
        [server(ANY_GPU), server(ON_L40S, name="chat", strategy=RECREATE)],
        "They include those of Deployment default/chat.",
    ),
    "a second ray cluster": ([ray("RayService", spec(), ANY_GPU, replicas=2)], "needs 4 pods at once"),
    "more than nodes": ([server(apart(HOSTNAME), 5)], "would leave 2 of its pods waiting"),
    "more than zones": ([server(apart(ZONE), 2)], "Fix: move that anti-affinity to preferred"),
    "more than ports": ([server(with_port(443), 4)], "has host port 443"),
    "fewer zones than minDomains": ([server(spread(ZONE, minDomains=2), 2)], "have 1 where minDomains is 2"),
    "nodes that count and take none": (
        [server(spread(HOSTNAME, spec(None, BURST, {"cpu": 8})), 6)],
        f"{COMPILE}, {HIGH_MEMORY} can hold 5",
    ),
    "two servers on one port": (
        [server(with_port(443), 2, name, strategy=RECREATE) for name in "ab"],
        "default/b would leave 1 of its pods waiting",
    ),
    "a gang on one port": ([pytorch(with_port(23456), workers=3)], NEVER),
    "a daemon too big for one of its pools": (
        [daemon(spec(None, BURST, {"cpu": 6}))],
        "would have a Pending pod on each node of platform.",
    ),
    "low replicas are told once": ([priority(-11, globalDefault=True), server(ANY_GPU, 2)], "wakes no pool"),
    "a low class": ([priority(-11), job(ON_L40S | {"priorityClassName": "low"})], "wakes no pool"),
    "a low default": ([priority(-11, globalDefault=True), job(ON_L40S)], "that of the PriorityClass low"),
    "too low to grow": (
        [priority(-11), server(spec(None, BURST, {"cpu": 3}, priorityClassName="low"), 4)],
        "can hold 3. It has priority -11",
    ),
    "an elastic gang": ([volcano((6, WHOLE_NODE), minAvailable=4)], "would leave 2 of its pods waiting"),
    "a gang's minimum": ([volcano((6, WHOLE_NODE), minAvailable=5)], NEVER),
    "a launcher with no gap": ([volcano((1, cpus(8)), (4, cpus(28)))], NEVER),
    "neither pod is the bigger": (
        [volcano((1, spec(L40S, GPU, ONE_GPU | {"cpu": 6})), (1, spec(L40S, GPU, ONE_GPU | {"memory": "9Gi"})))],
        NEVER,
    ),
    "a head and its fewest workers": ([ray("RayCluster", ON_L40S, ON_L40S, minReplicas=1)], NEVER),
    "too many runners": ([runners(cpus(15), maxRunners=9)], "Or: set maxRunners: 8"),
    "a third server": (
        [server(ANY_GPU, name=name, strategy=RECREATE) for name in "abc"],
        "default/c would leave 1 of its pods waiting",
    ),
    "a job behind a server": ([server(ON_L40S, strategy=RECREATE), job(ON_L40S)], "default/work would wait for good"),
    "a GPU takes longer": ([job(ON_L40S, activeDeadlineSeconds=240)], "Fix: set spec.activeDeadlineSeconds: 900"),
    "a minute for a CPU": ([job(WHOLE_NODE, activeDeadlineSeconds=60)], "can time out before its node is up"),
}


@pytest.mark.parametrize("name", WARNED)
def test_what_would_wait_warns(place, name):
    objects, said = WARNED[name]
    assert place(*objects) == ["warn"], place.said
    assert said in place.said


def test_a_full_pool_is_told_a_few_times_and_not_for_every_job(place):
    jobs = [job(ON_L40S, name=f"job-{number}") for number in range(20)]
    assert place(server(ON_L40S, strategy=RECREATE), *jobs) == ["warn"] * 5
    assert f"Further workloads that find {L40S} full are not listed." in place.findings[-1].detail


def test_the_pool_edit_that_is_advised_works(place):
    crowd = job(cpus(10), parallelism=17)
    assert place(crowd) == ["warn"]
    assert place.fixes[0].startswith(f"set pools.{COMPILE}.maxSize: 6")
    assert (place(crowd, pools={COMPILE: {"maxSize": 6}}), place(crowd, pools={COMPILE: {"maxSize": 5}})) == (
        [],
        ["warn"],
    )


def test_more_nodes_are_not_advised_where_zones_are_short(place):
    place(server(apart(ZONE), 2))
    assert not any("maxSize" in fix for fix in place.fixes)
    two_zones = {"second": {"kind": "platform", "zone": "fr-par-1", "minSize": 1, "maxSize": 1}}
    assert place(server(apart(ZONE), 2, strategy=RECREATE), pools=two_zones) == []


def test_the_disk_that_is_advised_holds_the_pod(place):
    big = job(spec(COMPILE, BURST, {"ephemeral-storage": "450G"}))
    assert place(big) == ["block"]
    assert f"set pools.{COMPILE}.rootVolumeGb: 500" in place.fixes
    assert place(big, pools={COMPILE: {"rootVolumeGb": 500}}) == []


def test_one_fix_removes_every_reason(place):
    assert place(job(spec(COMPILE, None, {"memory": "60Gi"}))) == ["block"]
    toleration = "add the toleration {key: kapsule-pools/burst, operator: Exists}"
    assert place.fixes == [
        f"{toleration}, and request at most memory: 54Gi",
        f"select {POOL_LABEL}={HIGH_MEMORY}, and {toleration}",
    ]


def test_a_pod_under_the_cutoff_can_run_on_a_pool_and_wakes_none(place):
    place(priority(-11, globalDefault=True), job(ANY_GPU))
    assert (place.pools, place.placements[0].woken) == ([H100, L40S], [])
    lower = {"autoscaler": {"expendablePodsPriorityCutoff": -11}}
    assert place(priority(-11, globalDefault=True), job(ANY_GPU), cluster=lower) == []


@pytest.mark.parametrize(("cutoff", "levels"), [(0, []), (1, ["warn"])])
def test_a_cutoff_above_0_is_told(place, cutoff, levels):
    assert place(cluster={"autoscaler": {"expendablePodsPriorityCutoff": cutoff}}) == levels
    assert place.fixes == ["set cluster.autoscaler.expendablePodsPriorityCutoff: -10"] * cutoff


@pytest.mark.parametrize("name", BLOCKED)
def test_a_fault_that_the_edit_did_not_cause_locks_no_stack_out(place, cloud, name):
    assert place(*BLOCKED[name][0], guarded=True, owned=bring_up(cloud, production())) == ["warn"]


def test_an_edit_that_takes_a_pods_memory_is_refused(place, cloud):
    owned, build = bring_up(cloud, production()), job(spec(COMPILE, BURST, {"memory": "50Gi"}))
    strict = {COMPILE: {"kubeletArgs": {"evictionHard": "memory.available<25%"}}}
    assert (place(build, guarded=True, owned=owned), place(build, guarded=True, owned=owned, pools=strict)) == (
        [],
        ["block"],
    )


def test_a_gang_that_never_fitted_locks_no_stack_out(place, cloud):
    owned = bring_up(cloud, production())
    assert place(pytorch(WHOLE_NODE, workers=9), guarded=True, owned=owned) == ["warn"]


def test_objects_read_from_a_cluster_do_not_compete_with_their_owners(place):
    def owned(child, uid, kind, owner):
        return edited(child, {"metadata": {"uid": uid, "ownerReferences": [{"kind": kind, "uid": owner}]}})

    objects = [
        edited(server(ON_L40S, strategy=RECREATE), {"metadata": {"uid": "1"}}),
        owned(server(ON_L40S, kind="ReplicaSet"), "2", "Deployment", "1"),
        owned(thing("Pod", "web-1", spec=ON_L40S), "3", "ReplicaSet", "2"),
        edited(daemon(with_port(9100)), {"metadata": {"uid": "4"}}),
        owned(thing("Pod", "agent-1", spec=with_port(9100)), "5", "DaemonSet", "4"),
    ]
    assert place(*objects) == [], place.said


@pytest.mark.parametrize(
    ("objects", "said"),
    [
        ([server(ON_L40S, strategy=RECREATE)], L40S),
        ([runners(WHOLE_NODE, minRunners=1)], COMPILE),
        ([server(cpus(1), kind="StatefulSet")], COMPILE),
        ([runners(WHOLE_NODE, minRunners=0), job(ON_L40S), daemon(cpus(1))], None),
        ([server(spec(None, BURST, {"cpu": 1}), 3)], None),  # The platform pool has room.
    ],
)
def test_always_on_pods_count_against_the_idle_budget(place, objects, said):
    place(*objects, guardrails={"budget": {"idleMonthly": 150}})
    found = [finding for finding in place.others if finding.rule == "budget"]
    assert [(finding.level, said in finding.message) for finding in found] == [("warn", True)] * bool(said)


def test_the_tally_counts_what_was_not_understood(place):
    broken = thing("Job", "flat", version="batch/v1", spec={"template": {"containers": [{"name": "main"}]}})
    place(job(spec()), job(spec(), name="b"), job(spec("gone"), name="c"), job(spec("{{pool}}"), name="d"), broken)
    assert tally(place.placements) == "2 pod templates placed, 1 with no pool, 2 not understood."


@pytest.mark.parametrize("selector", [{"kubernetes.io/os": "windows"}, {"beta.kubernetes.io/arch": "arm64"}])
def test_a_daemon_set_for_other_machines_is_not_sent_to_these(place, selector):
    assert place(daemon(spec(selector))) == ["warn"]
    assert place.fixes == ["leave it out, as it is for other machines"]


def test_a_daemon_sets_pod_in_a_dump_wakes_no_gpu(place):
    pod = thing("Pod", spec=spec(None, {"operator": "Exists"}))
    assert place(pod) == ["warn"]
    assert place(edited(pod, {"metadata": {"ownerReferences": [{"kind": "DaemonSet"}]}})) == []


def test_an_autoscaled_workload_is_told_to_lower_its_minimum(place):
    def scaler(least):
        scale = {"scaleTargetRef": {"name": "web"}, "minReplicas": least, "maxReplicas": 9}
        return thing("HorizontalPodAutoscaler", version="autoscaling/v2", spec=scale)

    assert place(server(WHOLE_NODE), scaler(5)) == ["warn"]
    assert "set minReplicas: 4" in place.fixes
    assert place(server(WHOLE_NODE), scaler(4)) == []
