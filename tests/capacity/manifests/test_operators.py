"""Pods that an operator builds from settings, or from more than one object."""

import pytest

from tests.capacity.manifests.reading import pods, reasons, says, thing, unread

MI = 2**20
SPARK = "sparkoperator.k8s.io/v1beta2/SparkApplication"
WORKFLOW = "argoproj.io/v1alpha1/Workflow"
SERVICE = "serving.kserve.io/v1beta1/InferenceService"


def read(*objects):
    """By role: what it selects, the keys that it tolerates, and what it asks for."""
    return [
        (each.role, " ".join(map(str, pod.selector)), [t.key for t in pod.tolerations], dict(pod.requests))
        for each in pods(*objects)
        for pod in each.variants
    ]


@pytest.mark.parametrize(
    ("spec", "executor"),
    [
        ("executor: {}", {"cpu": 1, "memory": (1024 + 384) * MI}),
        ("executor: {cores: 4, coreRequest: 500m, memory: 10g}", {"cpu": 0.5, "memory": 11264 * MI}),
        ("{type: Python, executor: {memory: 10g}}", {"cpu": 1, "memory": 14336 * MI}),
        (
            "{sparkConf: {spark.executor.cores: '3'}, "
            "executor: {memory: 512m, memoryOverhead: '100', gpu: {name: nvidia.com/gpu, quantity: 2}}}",
            {"cpu": 3, "memory": 612 * MI, "nvidia.com/gpu": 2},
        ),
    ],
)
def test_spark_sizes_its_pods(spec, executor):
    assert read(thing(SPARK, spec))[1] == ("executor", "", [], executor)


def test_spark_overwrites_the_memory_of_a_template():
    container = "{name: spark-kubernetes-driver, resources: {limits: {memory: 1Mi}}}"
    app = thing(SPARK, f"{{nodeSelector: {{a: b}}, driver: {{template: {{spec: {{containers: [{container}]}}}}}}}}")
    assert (reasons(app), read(app)[0][1]) == ([], "a=b")


def test_a_tekton_run_overrides_its_pipeline_task_by_task():
    task = thing("tekton.dev/v1/Task", "steps: [{name: s, computeResources: {requests: {cpu: 1}}}]", "t")
    tasks = ", ".join(f"{{name: {name}, taskRef: {{name: t}}}}" for name in "abc")
    run = """
        pipelineRef: {name: p}
        taskRunTemplate: {podTemplate: {nodeSelector: {pool: small}, tolerations: [{key: k}]}}
        taskRunSpecs:
          - {pipelineTaskName: a, podTemplate: {nodeSelector: {pool: big}}, computeResources: {requests: {cpu: 8}}}
          - {pipelineTaskName: b, stepSpecs: [{name: s, computeResources: {requests: {cpu: 2}}}]}
    """
    objects = task, thing("tekton.dev/v1/Pipeline", f"tasks: [{tasks}]", "p"), thing("tekton.dev/v1/PipelineRun", run)
    assert read(*objects) == [
        ("a", "pool=big", ["k"], {"cpu": 8}),
        ("b", "pool=small", ["k"], {"cpu": 2}),
        ("c", "pool=small", ["k"], {"cpu": 1}),
    ]
    assert not unread(*objects)
    assert ("a", "pool=big", ["k"], {"cpu": 8}) in read(objects[-1])
    assert says(unread(objects[-1]), "not given: the Pipeline p")


def test_argo_takes_pod_resources_claims_and_priority_from_the_workflow():
    spec = """
        podResources: {requests: {cpu: 6}}
        podPriorityClassName: low
        resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]
        templates: [{name: a, container: {}}, {name: b, container: {}, podResources: {requests: {cpu: 2}}}]
    """
    found = pods(thing(WORKFLOW, spec), thing("scheduling.k8s.io/v1/PriorityClass", name="low", value=-50))
    assert [(dict(p.variants[0].requests), p.variants[0].priority, p.claimed.missing) for p in found] == [
        ({"cpu": cpus}, -50, ("ResourceClaimTemplate one",)) for cpus in (6, 2)
    ]


def test_an_argo_template_runs_with_the_settings_of_what_calls_it():
    library = "templates: [{name: outer, steps: [[{template: leaf}]]}, {name: leaf, container: {}}]"
    spec = """
        nodeSelector: {pool: a}
        templates:
          - name: main
            tolerations: [{key: k}]
            dag: {tasks: [{template: own}, {templateRef: {name: lib, template: outer}}]}
          - {name: own, container: {}}
    """
    found = read(thing(WORKFLOW, spec), thing(f"{WORKFLOW}Template", library, "lib"))
    assert found == [("own", "pool=a", ["k"], {}), ("leaf", "pool=a", [], {})]


def test_kserve_is_read_with_no_gpu_and_with_its_runtime():
    service = thing(SERVICE, "predictor: {model: {runtime: r, resources: {limits: {cpu: 12}}}}")
    runtime = "{tolerations: [{key: k}], containers: [{name: c, resources: {limits: {cpu: 99, memory: 1Mi}}}]}"
    assert read(service) == [("model", "", [], {"cpu": 12})]
    assert read(service, thing("serving.kserve.io/v1alpha1/ClusterServingRuntime", runtime, "r")) == [
        ("model", "", ["k"], {"cpu": 12, "memory": MI})
    ]


def test_a_runtime_is_checked_as_its_jobs_run_it():
    jobs = "template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {containers: [C]}}}}}]}}"
    container = "{name: node, resources: {requests: {nvidia.com/gpu: 2}, limits: {nvidia.com/gpu: 2}}}"
    runtime = thing("trainer.kubeflow.org/v1alpha1/ClusterTrainingRuntime", jobs.replace("C", container), "r")
    spec = "{runtimeRef: {name: r}, trainer: {resourcesPerNode: {limits: {nvidia.com/gpu: 1}}}}"
    assert [pod.variants[0].gpus for pod in pods(runtime, thing("trainer.kubeflow.org/v1alpha1/TrainJob", spec))] == [1]
    assert "only a default" in pods(runtime)[0].doubt


def runners(mount="{name: v, mountPath: /hook}", source="{name: hook}", env=""):
    container = f"""{{name: runner, volumeMounts: [{mount}],
        env: [{{name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: /hook/job.yaml}}, {env}]}}"""
    spec = f"{{nodeSelector: {{pool: a}}, containers: [{container}], volumes: [{{name: v, configMap: {source}}}]}}"
    return thing("actions.github.com/v1alpha1/AutoscalingRunnerSet", f"{{maxRunners: 5, template: {{spec: {spec}}}}}")


def hook(key="job.yaml"):
    content = "spec: {tolerations: [{key: k}], containers: [{name: $job, resources: {requests: {cpu: 16}}}]}"
    return thing("v1/ConfigMap", name="hook", data={key: content})


@pytest.mark.parametrize(
    "objects",
    [
        (runners(), hook()),
        (runners(source="{name: hook, items: [{key: content, path: job.yaml}]}"), hook("content")),
        (runners(mount="{name: v, mountPath: /hook/job.yaml, subPath: content}"), hook("content")),
    ],
)
def test_a_runners_hook_makes_the_pod_of_each_job(objects):
    assert read(*objects)[1:] == [("jobs", "", ["k"], {"cpu": 16})]
    assert (pods(*objects)[1].demand.most, unread(*objects)) == (5, [])


def test_the_older_hook_keeps_the_job_on_its_runners_node():
    older = runners(env="{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s/index.js}")
    assert read(older, hook())[1] == ("jobs", "pool=a", [], {"cpu": 16})


def test_a_hook_that_was_not_given_is_asked_for():
    assert says(unread(runners()), "the ConfigMap that holds /hook/job.yaml")


@pytest.mark.parametrize(
    "content",
    [
        "{apiVersion: v1, kind: Pod, spec: {nodeSelector: {pool: a}, containers: [{name: base}]}}",
        "pod-spec-patch: {nodeSelector: {pool: a}}",
    ],
)
def test_a_pod_in_a_config_map_is_read_and_never_certain(content):
    [pod] = pods(thing("v1/ConfigMap", data={"file.yaml": content}))
    assert (str(pod.variants[0].selector[0]), bool(pod.doubt)) == ("pool=a", True)
