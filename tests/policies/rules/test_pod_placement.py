"""The rule on manifests, as `check -f` and `guardrails.manifests` hand them over."""

import json

import pytest

from capacity.live import LiveAccount
from capacity.scheduling import POOL_LABEL
from pools.checks.preflight import check_stack_and_pods
from pools.spec import StackSpec
from tests.policies.rules import placing
from tests.policies.rules.placing import BURST, GPU, ONE_GPU, job, pytorch, spec, thing
from tests.stacks import COMPILE, H100, HIGH_MEMORY, L40S, TODAY, bring_up, edited, production

place = placing.place

PARKED = {"autoscaling": False, "size": 0, "maxSize": None}
DRA_STACK = {"pools": {L40S: {"gpuAccess": "dra", "minSize": 1}}}
OWN_DRIVER = DRA_STACK | {"cluster": {"inCluster": False}}


def claim(kind="ResourceClaimTemplate", namespace=None, device_class="gpu.nvidia.com", **request):
    devices = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": device_class, **request}}]}}
    return thing(kind, "gpu", namespace, spec=devices if kind == "ResourceClaim" else {"spec": devices})


def claiming(name="gpu", key="resourceClaimTemplateName", limits=None):
    return spec(None, GPU, limits, resourceClaims=[{"name": "gpu", key: name}])


def driver(command="gpu-kubelet-plugin", tolerates=GPU):
    return job({"tolerations": [tolerates], "containers": [{"name": "x", "command": [command]}]}, "DaemonSet", "driver")


def queue(*flavors):
    group = {"coveredResources": ["nvidia.com/gpu"], "flavors": [{"name": name} for name in flavors]}
    return [
        thing("LocalQueue", "q", spec={"clusterQueue": "all"}),
        thing("ClusterQueue", "all", spec={"namespaceSelector": {}, "resourceGroups": [group]}),
        *(
            thing("ResourceFlavor", name, spec={"nodeLabels": {POOL_LABEL: name}, "tolerations": [GPU]})
            for name in flavors
        ),
    ]


def workflow(kind="Workflow", name="work", **fields):
    return thing(kind, name, version="argoproj.io/v1alpha1", spec=fields)


QUEUED = job(spec(limits=ONE_GPU), labels={"kueue.x-k8s.io/queue-name": "q"})
LIMITS = thing("LimitRange", namespace="ci", spec={"limits": [{"type": "Container", "default": {"memory": "60Gi"}}]})
STEPS = [{"name": "train", "container": {"resources": {"limits": ONE_GPU}}}]
TRAIN_JOB = thing(
    "TrainJob", spec={"runtimeRef": {"name": "torch"}, "trainer": {"resourcesPerNode": {"limits": ONE_GPU}}}
)
RUNTIME = thing(
    "ClusterTrainingRuntime",
    "torch",
    spec={
        "template": {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": job(spec(L40S, GPU))["spec"]}}]}}
    },
)


@pytest.mark.parametrize(
    ("objects", "edits", "pools"),
    [
        ([job(spec(None, BURST, {"memory": "60Gi"}))], {}, [HIGH_MEMORY]),
        ([job(spec(None, GPU, ONE_GPU))], {}, [H100, L40S]),
        ([job(spec(None, BURST), namespace="ci"), LIMITS], {}, [HIGH_MEMORY]),
        ([job(spec()), LIMITS], {}, ["platform"]),
        ([job(spec(limits={"memory": "1Gi"}), namespace="ci"), LIMITS], {}, ["platform"]),
        (
            [
                job(spec(limits=ONE_GPU, runtimeClassName="gpu")),
                thing("RuntimeClass", "gpu", scheduling={"tolerations": [GPU]}),
            ],
            {},
            [H100, L40S],
        ),
        ([QUEUED, *queue(L40S, "gone")], {}, [L40S]),
        (
            [
                job(spec(limits=ONE_GPU), namespace="ml"),
                edited(
                    thing("Namespace", "ml"),
                    {
                        "metadata": {
                            "annotations": {"scheduler.alpha.kubernetes.io/defaultTolerations": json.dumps([GPU])}
                        }
                    },
                ),
            ],
            {"cluster": {"admissionPlugins": ["PodTolerationRestriction"]}},
            [H100, L40S],
        ),
        ([job(spec({"nvidia.com/gpu.present": "true"}, GPU), "DaemonSet")], {}, [H100, L40S]),
        ([edited(thing("Pod", spec=spec(nodeName="scw-1")), {"metadata": {"uid": "1"}})], {}, ["platform"]),
        ([job(claiming()), claim()], DRA_STACK, [L40S]),
        ([job(claiming(f"{L40S}-gpu"))], DRA_STACK, [L40S]),
        ([job(claiming()), claim(), driver()], OWN_DRIVER, [L40S]),
        (
            [
                workflow(workflowTemplateRef={"name": "base"}, tolerations=[GPU]),
                workflow("WorkflowTemplate", "base", entrypoint="train", templates=STEPS),
            ],
            {},
            [H100, L40S],
        ),
    ],
)
def test_a_pod_that_runs_raises_no_alarm(place, objects, edits, pools):
    assert (place(*objects, **edits), place.pools) == ([], pools), place.said


def test_a_train_job_takes_its_place_from_its_runtime(place):
    assert "block" not in place(TRAIN_JOB, RUNTIME)
    assert place.pools == [L40S]


@pytest.mark.parametrize(
    ("objects", "edits", "said"),
    [
        ([job(spec(COMPILE, BURST, {"memory": "60Gi"}))], {}, f"memory: 54Gi. Or: select {POOL_LABEL}={HIGH_MEMORY}."),
        ([job(spec("ci-compile-cp", BURST))], {}, f"select {POOL_LABEL}={COMPILE}."),
        ([job(spec(limits=ONE_GPU))], {}, f"{L40S}: it does not tolerate"),
        ([job(spec(None, GPU, {"nvidia.com/mig-1g.10gb": 1}))], {}, "only after it boots"),
        ([job(spec(L40S, GPU, ONE_GPU))], {"pools": {L40S: PARKED}}, "it is parked"),
        (
            [job(spec(H100, GPU, ONE_GPU))],
            {"pools": {H100: {"type": "H100-SXM-2-80G"}}},
            "quota for H100-SXM-2-80G is 0",
        ),
        ([job(spec(limits={"memory": "100Gi"}), "DaemonSet")], {}, "would stay Pending"),
        ([job(spec({"kapsule-pools/burst": True}, BURST))], {}, "would be refused by the API server"),
        ([QUEUED, *queue("gone")], {}, f"{POOL_LABEL}=gone"),
        ([workflow(templates=STEPS)], {}, "does not tolerate"),
        ([job(claiming()), claim()], {}, "no DRA driver offers any"),
        ([job(claiming()), claim()], {"pools": {L40S: {"gpuAccess": "dra"}}}, "cannot wake an empty pool for a claim"),
        ([job(claiming()), claim(count=2)], DRA_STACK, "claims 2 GPUs through DRA, and L40S-1-48G has 1"),
        ([job(claiming()), claim(device_class="gpu.amd.com")], DRA_STACK, "NVIDIA's GPUs alone"),
        (
            [job(claiming(), namespace="a"), claim(namespace="b")],
            DRA_STACK,
            "only one of that name is ResourceClaimTemplate b/gpu",
        ),
        ([job(claiming()), claim(), driver(tolerates=BURST)], OWN_DRIVER, "(DaemonSet driver) does not tolerate"),
        ([job(claiming()), claim(), driver("compute-domain-kubelet-plugin")], OWN_DRIVER, "has GPUs off"),
        (
            [
                job(claiming(key="resourceClaimName", limits={"cpu": 4}), "Deployment", replicas=2),
                claim("ResourceClaim"),
            ],
            DRA_STACK,
            "shares the ResourceClaim gpu among 2 pods",
        ),
    ],
)
def test_a_pod_with_no_pool_blocks(place, objects, edits, said):
    assert place(*objects, **edits) == ["block"]
    assert said in place.said


@pytest.mark.parametrize(
    ("objects", "edits", "said"),
    [
        ([job(spec("{{workflow.parameters.pool}}"))], {}, "cannot tell"),
        ([QUEUED], {}, "may come from a flavor of the Kueue queue q"),
        ([job(spec(limits=ONE_GPU, runtimeClassName="gpu"))], {}, "may come from the RuntimeClass gpu"),
        ([workflow("WorkflowTemplate", templates=STEPS)], {}, "may come from another workflow"),
        ([TRAIN_JOB], {}, "may come from the ClusterTrainingRuntime torch"),
        ([job(claiming())], DRA_STACK, "ResourceClaimTemplate gpu, which is not among the manifests"),
        ([job(claiming()), claim(device_class="big-gpu")], DRA_STACK, "class big-gpu"),
        ([job(spec({"kubernetes.io/os": "windows"}), "DaemonSet")], {}, "would make no pod"),
        ([job(spec(COMPILE, BURST, {"cpu": 16}), parallelism=5)], {}, f"5 pods at once, and {COMPILE} can hold 4"),
        ([pytorch(spec(L40S, GPU, ONE_GPU), workers=1)], {}, "needs 2 pods at once"),
        ([job(spec(None, {"operator": "Exists"}))], {}, "A node of H100-1-80G costs"),
        (
            [job(spec(COMPILE, BURST), activeDeadlineSeconds=7200)],
            {},
            "may run for 2 hours. The autoscaler can evict",
        ),
        (
            [job(spec({"group.kapsule-pools/train": "true"}, GPU, ONE_GPU | {"cpu": 12}))],
            {"groups": {"train": [H100, L40S]}},
            f"only some pools of the group train. It cannot fall back on {L40S}",
        ),
    ],
)
def test_a_doubt_or_a_risk_warns(place, objects, edits, said):
    assert place(*objects, **edits) == ["warn"]
    assert said in place.said


def test_a_long_job_that_cannot_be_evicted_is_no_risk(place):
    protected = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    assert not place(job(spec(COMPILE, BURST), annotations=protected, activeDeadlineSeconds=7200))
    assert not place(job(spec(L40S, GPU, ONE_GPU), activeDeadlineSeconds=7200))
    assert not place(
        job(spec(COMPILE, BURST), activeDeadlineSeconds=7200), cluster={"autoscaler": {"disableScaleDown": True}}
    )


@pytest.mark.parametrize(
    ("edits", "woken"),
    [
        ({}, [L40S]),
        ({"groups": {"train": [H100, L40S]}}, [H100]),
        ({"cluster": {"autoscaler": {"expander": "random"}}}, [H100, L40S]),
        ({"pools": {L40S: {"minSize": 1}}}, [H100]),
    ],
)
def test_the_pool_that_is_woken_follows_the_expander(place, edits, woken):
    place(job(spec(None, GPU, ONE_GPU)), **edits)
    assert [each.name for each in place.placements[0].woken] == woken


RENAMED = {COMPILE: None, "builds": {"kind": "compile-cpu", "maxSize": 4}}


@pytest.mark.parametrize("has_state", [True, False])
@pytest.mark.parametrize(
    "pools",
    [
        RENAMED,
        {COMPILE: {"enabled": False}},
        {COMPILE: {"taints": [{"key": "dedicated", "value": "x", "effect": "NoSchedule"}]}},
        {COMPILE: PARKED},
        {COMPILE: {"kind": "cpu", "type": "DEV1-L"}},
    ],
)
def test_an_edit_that_strands_a_checked_in_job_is_refused(place, cloud, pools, has_state):
    owned = bring_up(cloud, production())
    build = job(spec(COMPILE, BURST, {"memory": "40Gi"}))
    assert place(build, guarded=True, owned=owned if has_state else None, pools=pools) == ["block"]
    assert f"Before this edit it had {COMPILE}." in place.said


def test_a_removal_that_only_the_state_could_confirm_warns(place, cloud):
    owned, build = bring_up(cloud, production()), job(spec(COMPILE, BURST))
    assert place(build, guarded=True, pools={COMPILE: None}) == ["warn"]
    assert place(build, guarded=True, pools={COMPILE: None}, owned=owned) == ["block"]


def test_shrinking_a_pool_under_a_gang_is_refused(place, cloud):
    owned, gang = bring_up(cloud, production()), pytorch(spec(COMPILE, BURST, {"cpu": 30}), workers=3)
    assert place(gang, guarded=True, owned=owned) == []
    assert place(gang, guarded=True, owned=owned, pools={COMPILE: {"maxSize": 3}}) == ["block"]


def test_a_pod_that_was_stranded_already_only_warns_the_stack(place, cloud):
    stranded = job(spec("gone"))
    assert place(stranded, guarded=True) == ["block"]  # There is no cluster yet.
    owned = bring_up(cloud, production())
    assert (place(stranded, guarded=True, owned=owned), place(stranded, owned=owned)) == (["warn"], ["block"])


def test_live_pools_outside_the_stack_count(place, cloud):
    owned = bring_up(cloud, production())
    cloud.add_pool(next(iter(cloud.clusters)), "theirs", "DEV1-M", size=1)
    for state in (owned, None):
        assert (place(job(spec("theirs")), owned=state), place.pools) == ([], ["theirs"])


@pytest.mark.parametrize(
    ("workload", "levels"),
    [
        ("a", ["waived", "block"]),
        ("ci/a", ["waived", "block"]),
        ("Job/ci/b", ["block", "waived"]),
        (None, ["waived", "waived"]),
        ("ml/a", ["block", "block", "waived"]),  # The last says that the waiver matches nothing.
    ],
)
def test_a_waiver_can_name_a_workload(place, workload, levels):
    waiver = {"rule": "pod-placement", "workload": workload, "reason": "moving", "until": "2027-01-31"}
    jobs = [job(spec("gone"), name=name, namespace="ci") for name in "ab"]
    assert place(*jobs, guardrails={"waivers": [waiver]}) == levels


def test_a_compute_domains_channel_may_be_on_no_node(place):
    domain = thing("ComputeDomain", spec={"channel": {"resourceClaimTemplate": {"name": "channel"}}})
    assert place(job(claiming("channel")), domain) == ["warn"]
    assert "compute-domain-default-channel.nvidia.com" in place.said


def test_the_nearest_pool_is_the_one_that_a_short_name_stands_for(place):
    assert place(job(spec("h100", GPU, ONE_GPU))) == ["block"]
    assert f"Fix: select {POOL_LABEL}={H100}." in place.said


def test_an_operators_own_settings_are_placed_and_only_warn(place):
    model = {"model": {"resources": {"limits": {"nvidia.com/gpu": 2}}}, "tolerations": [GPU]}
    service = thing("InferenceService", version="serving.kserve.io/v1beta1", spec={"predictor": model})
    assert place(service) == ["warn"]
    assert "needs 2 GPUs" in place.said


def test_a_pod_that_names_its_node_needs_no_toleration(place):
    assert "block" not in place(job(spec(L40S, None, ONE_GPU, nodeName="gpu-node")))


def test_a_long_job_that_fills_half_of_its_node_is_not_evicted(place):
    defaults = {"cluster": {"autoscaler": None}}
    small, large = (job(spec(COMPILE, BURST, {"cpu": cpus}), activeDeadlineSeconds=7200) for cpus in (12, 16))
    assert (place(small, **defaults), place(large, **defaults)) == (["warn"], [])


def test_the_nearest_pool_is_the_one_whose_node_gets_the_label_after_boot(place):
    assert place(job(spec({"nvidia.com/gpu.product": "NVIDIA-H100-PCIe"}, GPU, ONE_GPU))) == ["block"]
    assert f"{H100}: it selects" in place.said


def container(**fields):
    return spec(None, GPU) | {"containers": [{"name": "main", **fields}]}


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (job(spec(nodeSelectors={POOL_LABEL: COMPILE})), "Fix: write nodeSelector."),
        (job(spec(), nodeSelector={POOL_LABEL: COMPILE}), "nodeSelector outside the pod's spec"),
        (job(spec(), "job"), "Fix: write kind: Job."),
        (job(container(resource={"limits": ONE_GPU})), "Fix: write resources."),
        (job(container(resources={"limit": ONE_GPU})), "Fix: write limits."),
        (job(container(resources={"requests": ONE_GPU})), "put it under containers[0].resources.limits."),
        (job(spec(None, GPU, {"nvidia.com/gpu": 0.5})), "whole numbers only"),
        (job(spec(None, GPU, {"nvidia.com/gpus": 1})), "Fix: write nvidia.com/gpu in place of"),
        (job(spec({"k8s.scaleway.com/pool_name": "platform"})), f"Fix: write {POOL_LABEL} in place of"),
        (job(spec({"group.kapsule-pools/serving": "true"})), "list platform under groups.serving"),
    ],
)
def test_a_typing_error_is_named(place, manifest, words):
    assert place(manifest)
    assert words in place.said


def test_a_selector_that_a_queue_adds_is_named_as_such(place):
    pinned = edited(QUEUED, {"spec": {"template": {"spec": {"nodeSelector": {POOL_LABEL: L40S}}}}})
    assert place(pinned, *queue(H100)) == ["block"]
    assert f"The selector {POOL_LABEL}={H100} comes from its Kueue flavor" in place.said


def test_a_pods_own_limit_counts_before_a_limit_range_fills_its_containers_in(place):
    small = edited(LIMITS, {"spec": {"limits": [{"type": "Container", "defaultRequest": {"memory": "1Gi"}}]}})
    place(job(spec(None, BURST, resources={"limits": {"memory": "60Gi"}}), namespace="ci"), small)
    assert place.pools == [HIGH_MEMORY]


def test_a_checked_in_driver_that_never_ran_locks_no_stack_out(place, cloud):
    owned = bring_up(cloud, production(**OWN_DRIVER))
    objects = (job(claiming()), claim(), driver(tolerates=BURST))
    assert place(*objects, guarded=True, owned=owned, **OWN_DRIVER) == ["warn"]


def test_a_daemon_set_that_kustomize_may_patch_only_warns_of_a_pod(api, tmp_path):
    (base := tmp_path / "base").mkdir()
    (base / "kustomization.yaml").write_text("{resources: [agent.yaml], patches: [{path: less.yaml}]}")
    (base / "agent.yaml").write_text(json.dumps(job(spec(COMPILE, BURST, {"cpu": 8}), "DaemonSet")))

    def levels(cpus):
        (file := tmp_path / "job.yaml").write_text(json.dumps(job(spec(COMPILE, BURST, {"cpu": cpus}))))
        stack = StackSpec.from_sections(production())
        outcome = check_stack_and_pods(stack, LiveAccount(), TODAY, None, tmp_path, [base, file])
        return [finding.level for finding in outcome.findings]

    assert (levels(24), levels(25), levels(32)) == ([], ["warn"], ["block"])
