import pytest

from capacity.scheduling import QUEUE_LABEL
from tests.capacity.manifests.reading import pods, thing

RAY = "{headGroupSpec: {template: POD}, workerGroupSpecs: [{groupName: w, replicas: 3, minReplicas: 1, template: POD}]}"
VOLCANO = "tasks: [{name: a, replicas: 1, template: POD}, {name: b, replicas: 6, minAvailable: 3, template: POD}]"


def numbers(*objects):
    return [(pod.demand.least, pod.demand.steady, pod.demand.most, pod.demand.always_on) for pod in pods(*objects)]


@pytest.mark.parametrize(
    ("kind", "spec", "found"),
    [
        ("apps/v1/StatefulSet", "{replicas: 3, template: POD}", [(1, 3, 3, True)]),
        ("apps/v1/Deployment", "{replicas: 0, template: POD}", [(0, 0, 0, True)]),
        ("batch/v1/Job", "{parallelism: 4, template: POD}", [(1, 4, 4, False)]),
        ("actions.github.com/v1alpha1/AutoscalingRunnerSet", "template: POD", [(0, 0, 1, True)]),
        (
            "actions.github.com/v1/AutoscalingRunnerSet",
            "{minRunners: 2, maxRunners: 9, template: POD}",
            [(1, 2, 9, True)],
        ),
        (
            "actions.github.com/v1/AutoscalingRunnerSet",
            "{minRunners: 2, listenerTemplate: POD, template: POD}",
            [(1, 1, 1, True), (1, 2, 2, True)],
        ),
        ("serving.knative.dev/v1/Service", "template: POD", [(0, 0, 1, True)]),
        (
            "ray.io/v1/RayCluster",
            "workerGroupSpecs: [{groupName: w, maxReplicas: 4, template: POD}]",
            [(0, 0, 4, True)],
        ),
        (
            "ray.io/v1/RayJob",
            "rayClusterSpec: {workerGroupSpecs: [{groupName: w, replicas: 1, minReplicas: 3, template: POD}]}",
            [(3, 3, 3, False)],
        ),
        ("ray.io/v1/RayCluster", RAY, [(1, 1, 1, True), (1, 3, 3, True)]),
        ("ray.io/v1/RayJob", f"rayClusterSpec: {RAY}", [(1, 1, 1, False), (3, 3, 3, False)]),
        ("batch.volcano.sh/v1alpha1/Job", VOLCANO, [(1, 1, 1, False), (3, 6, 6, False)]),
        ("batch.volcano.sh/v1alpha1/Job", f"{{minAvailable: 5, {VOLCANO}}}", [(1, 1, 1, False), (4, 6, 6, False)]),
        (
            "batch.volcano.sh/v1alpha1/Job",
            "{minAvailable: 5, tasks: [{replicas: 4, template: GPU_POD}, {replicas: 4, template: POD}]}",
            [(1, 4, 4, False), (1, 4, 4, False)],
        ),
        (
            "leaderworkerset.x-k8s.io/v1/LeaderWorkerSet",
            "{replicas: 5, leaderWorkerTemplate: {size: 2, workerTemplate: POD}}",
            [(2, 10, 10, True)],
        ),
        (
            "kubeflow.org/v1/PyTorchJob",
            "{elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 8, template: POD}}}",
            [(2, 8, 8, False)],
        ),
        (
            "serving.kserve.io/v1beta1/InferenceService",
            "predictor: {minReplicas: 0, maxReplicas: 3}",
            [(0, 0, 3, True)],
        ),
        (
            "sparkoperator.k8s.io/v1beta2/SparkApplication",
            "{executor: {instances: 9}, dynamicAllocation: {enabled: true, minExecutors: 2, maxExecutors: 20}}",
            [(1, 1, 1, False), (1, 2, 20, False)],
        ),
    ],
)
def test_least_steady_most_and_whether_it_ends(kind, spec, found):
    assert numbers(thing(kind, spec)) == found


@pytest.mark.parametrize(
    ("scaler", "found"),
    [
        (
            thing(
                "autoscaling/v2/HorizontalPodAutoscaler",
                "{scaleTargetRef: {name: work}, minReplicas: 2, maxReplicas: 7}",
            ),
            (2, 7),
        ),
        (thing("keda.sh/v1alpha1/ScaledObject", "scaleTargetRef: {name: work}"), (0, 100)),
        (thing("keda.sh/v1alpha1/ScaledObject", "scaleTargetRef: {name: work}", namespace="other"), (3, 3)),
    ],
)
def test_an_autoscaler_replaces_the_replicas(scaler, found):
    [(_, *bounds, _)] = numbers(thing("apps/v1/Deployment", "{replicas: 3, template: POD}"), scaler)
    assert tuple(bounds) == found


def test_the_values_of_a_runner_set_are_read_as_one():
    [pod] = pods({"githubConfigUrl": "a", "maxRunners": 9, "template": {"spec": {"containers": [{"name": "a"}]}}})
    assert (pod.demand.steady, pod.demand.most, pod.demand.runners) == (0, 9, True)


def test_a_pod_group_makes_a_gang_of_a_job():
    template = "{metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}, spec: {containers: [{name: a}]}}"
    job = thing("batch/v1/Job", f"{{parallelism: 6, template: {template}}}")
    [pod] = pods(job, thing("scheduling.x-k8s.io/v1alpha1/PodGroup", "minMember: 4", "g"))
    assert (pod.demand.least, bool(pod.demand.gang)) == (4, True)


def test_the_stages_of_a_job_set_are_separate_gangs():
    jobs = """replicatedJobs:
      - {name: load, template: {spec: {template: POD}}}
      - {name: a, dependsOn: [{name: load, status: Complete}], template: {spec: {template: POD}}}
      - {name: b, dependsOn: [{name: load, status: Complete}], template: {spec: {template: POD}}}
      - {name: c, dependsOn: [{name: b, status: Ready}], template: {spec: {template: POD}}}"""
    load, a, b, c = (pod.demand.gang for pod in pods(thing("jobset.x-k8s.io/v1alpha2/JobSet", jobs)))
    assert load != a == b == c


@pytest.mark.parametrize(
    ("replicas", "strategy", "is_stuck"),
    [
        (1, "{}", True),
        (3, "{}", True),  # A quarter of 3 rounds down to 0.
        (4, "{}", False),
        (1, "{type: Recreate}", False),
        (1, "{rollingUpdate: {maxUnavailable: 1}}", False),
        (1, "{rollingUpdate: {maxUnavailable: 99%}}", True),
        (1, "{rollingUpdate: {maxSurge: 0}}", False),  # Both are 0, so the controller stops one.
        (8, "{rollingUpdate: {maxSurge: 1%, maxUnavailable: 0}}", True),
        (1, "{rollingUpdate: {maxUnavailable: '${N}'}}", False),
    ],
)
def test_a_rollout_with_no_spare_room(replicas, strategy, is_stuck):
    [pod] = pods(thing("apps/v1/Deployment", f"{{replicas: {replicas}, strategy: {strategy}, template: POD}}"))
    assert pod.demand.is_rollout_stuck(room=replicas) == is_stuck
    assert not pod.demand.is_rollout_stuck(room=replicas + 1)


@pytest.mark.parametrize(
    ("kind", "spec", "needs"),
    [
        ("ray.io/v1/RayService", f"rayClusterConfig: {RAY}", [1, 3]),
        ("ray.io/v1/RayService", f"{{upgradeStrategy: {{type: None}}, rayClusterConfig: {RAY}}}", [0, 0]),
        ("argoproj.io/v1alpha1/Rollout", "{strategy: {canary: {maxUnavailable: 1}}, template: POD}", [0]),
        ("serving.kserve.io/v1beta1/InferenceService", "predictor: {model: {}}", [1]),
        ("serving.kserve.io/v1beta1/InferenceService", "predictor: {deploymentStrategy: {type: Recreate}}", [0]),
        ("apps/v1/StatefulSet", "template: POD", [0]),
    ],
)
def test_the_new_pods_that_a_rollout_starts_first(kind, spec, needs):
    assert [pod.demand.rollout.needs for pod in pods(thing(kind, spec))] == needs


@pytest.mark.parametrize(
    ("kind", "spec", "found"),
    [
        ("batch/v1/Job", "{activeDeadlineSeconds: 60, template: POD}", (60, "set spec.activeDeadlineSeconds: 900")),
        ("v1/Pod", "{activeDeadlineSeconds: 60, containers: [{name: a}]}", None),  # It runs from the pod's start.
        ("argoproj.io/v1alpha1/Workflow", "templates: [{activeDeadlineSeconds: 9, container: {}}]", None),
        (
            "argoproj.io/v1alpha1/Workflow",
            "templates: [{timeout: 1m30s, container: {}}]",
            (90, "set spec.templates[0].timeout: 900s"),
        ),
        ("tekton.dev/v1/TaskRun", "{timeout: 0s, taskSpec: {steps: [{}]}}", None),
        (
            "tekton.dev/v1/PipelineRun",
            "{timeouts: {pipeline: 1h, tasks: 2m}, pipelineSpec: {tasks: [{taskSpec: {steps: [{}]}}]}}",
            (120, "set spec.timeouts.tasks: 900s"),
        ),
    ],
)
def test_a_timeout_counts_if_it_runs_while_the_pod_waits(kind, spec, found):
    [pod] = pods(thing(kind, spec))
    timeout = pod.demand.timeout
    assert (timeout and (timeout.seconds, timeout.fix(900))) == found


@pytest.mark.parametrize(("strategy", "needs"), [("blueGreen: {activeService: a}", 4), ("canary: {}", 0)])
def test_a_blue_green_rollout_starts_all_its_new_pods_first(strategy, needs):
    [pod] = pods(thing("argoproj.io/v1alpha1/Rollout", f"{{replicas: 4, strategy: {{{strategy}}}, template: POD}}"))
    assert pod.demand.rollout.needs == needs


@pytest.mark.parametrize(("fields", "workers"), [("maxReplicas: 2", 2), ("suspend: true", 0), ("suspend: false", 5)])
def test_ray_starts_no_workers_over_their_maximum_or_while_suspended(fields, workers):
    spec = f"workerGroupSpecs: [{{groupName: w, replicas: 5, {fields}, template: POD}}]"
    assert pods(thing("ray.io/v1/RayCluster", spec))[0].demand.steady == workers


@pytest.mark.parametrize(
    ("kind", "spec", "metadata", "always_on"),
    [
        ("ray.io/v1/RayCluster", "{suspend: true, headGroupSpec: {template: POD}}", {}, False),
        (
            "ray.io/v1/RayCluster",
            "{suspend: true, headGroupSpec: {template: POD}}",
            {"labels": {QUEUE_LABEL: "q"}},
            True,
        ),
        ("kubeflow.org/v1/Notebook", "template: POD", {"annotations": {"kubeflow-resource-stopped": "today"}}, False),
        ("kubeflow.org/v1/Notebook", "template: POD", {}, True),
    ],
)
def test_a_stopped_workload_keeps_no_node_up(kind, spec, metadata, always_on):
    assert pods(thing(kind, spec, metadata=metadata))[0].demand.always_on == always_on
