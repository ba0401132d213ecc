import pytest
import yaml

from tests.capacity.manifests.reading import pods, reasons, says, thing, unread

TERM = "{topologyKey: a, labelSelector: {matchLabels: {app: db}}}"
BESIDE = f"{{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{TERM}]}}}}"


def pod(fields, **more):
    return thing("v1/Pod", f"{{containers: [{{name: a}}], {fields}}}", **more)


def with_resources(resources):
    return thing("v1/Pod", f"containers: [{{name: a, resources: {{{resources}}}}}]")


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (thing("batch/v1/Job", "template: {containers: [{name: a}]}"), "no spec.template.spec.containers"),
        (
            thing("batch/v1/CronJob", "jobTemplate: {template: POD}"),
            "no spec.jobTemplate.spec.template.spec.containers",
        ),
        (thing("apps/v1/Deployment", "template: {spec: {container: [{name: a}]}}"), "no spec.template.spec.containers"),
        (thing("apps/v1/deployment", "template: POD"), "write kind: Deployment"),
        (
            thing("kubeflow.org/v1/PyTorchJob", "pytorchReplicaSpecs: {Worker: {template: {spec: {image: 'a:1'}}}}"),
            "no pod template",
        ),
        (thing("ray.io/v1/RayCluster", "headGroupSpec: {template: {containers: [{name: a}]}}"), "no spec under"),
        (thing("example.com/v1/Model", "size: {gpus: 2}"), "spec.size.gpus ... kubectl get pods"),
        (thing("example.com/v1/Model", "{image: a, replicas: 2}"), "spec.image"),
        (thing("example.com/v1/Model", "{gpuCount: 2, template: POD}"), "spec.gpuCount, and that was not applied"),
        (
            thing("ray.io/v1/RayCluster", "headGroupSpec: {nodeSelector: {a: b}, template: POD}"),
            "headGroupSpec.nodeSelector",
        ),
        (thing("argoproj.io/v1alpha1/Workflow", "workflowTemplateRef: {name: a}"), "the WorkflowTemplate a"),
        (thing("helm.toolkit.fluxcd.io/v2/HelmRelease", "values: {resources: {requests: {cpu: 9}}}"), "helm template"),
        (yaml.safe_load("{replicaCount: 1, image: {repository: a}}"), "helm template"),
        (yaml.safe_load("resources: {accelerators: 'H100:8'}"), "resources.accelerators"),
        (
            thing("batch/v1/Job", "{tolerations: [{key: a}], template: POD}"),
            "move it to spec.template.spec.tolerations",
        ),
        (pod("nodeselector: {a: b}"), "write nodeSelector"),
        (pod("affinity: {nodeAffinity: {nodeSelectorTerms: [{}]}}"), "under requiredDuringScheduling"),
        (thing("v1/Pod", "containers: [{name: a, nodeSelector: {a: b}}]"), "move it beside `containers`"),
        (thing("v1/Pod", "containers: [{name: a, limits: {cpu: 1}}]"), "under a container's `resources`"),
        (thing("v1/Pod", "containers: [{name: a, resources: {nvidia.com/gpu: 1}}]"), "under requests or limits"),
        (thing("example.com/v1/Stream", "{worker: {memory: 64g}, template: POD}"), "spec.worker.memory"),
        (thing("example.com/v1/Model", "{gpus: 2, resources: {limits: {cpu: 1}}}"), "spec.gpus"),
        (thing("argoproj.io/v1alpha1/Application", "helm: {values: 'gpu: 1'}"), "spec.helm.values.gpu"),
        (thing("spark.apache.org/v1/SparkApplication", "sparkConf: {spark.executor.memory: 9g}"), "executor.memory"),
        (
            thing(
                "tekton.dev/v1/PipelineRun",
                "{pipelineSpec: {tasks: [{name: build, taskSpec: {steps: [{name: a}]}}]}, "
                "taskRunSpecs: [{pipelineTaskName: biuld, podTemplate: {nodeSelector: {a: b}}}]}",
            ),
            "taskRunSpecs for biuld ... one of: build",
        ),
        (with_resources("limits: {memory: 512m}"), "thousandths of a byte ... set memory: 512Mi"),
        (with_resources("requests: {memory: 60}"), "means bytes ... set memory: 60Gi"),
        (with_resources("limits: {memory: '2048'}"), "means bytes ... set memory: 2048Mi"),
        (pod("schedulerName: other"), "is placed by other"),
        (pod("schedulingGates: [{name: a}]"), "scheduling gate a"),
        (pod(f"affinity: {BESIDE}"), "beside a pod with app=db"),
    ],
)
def test_what_was_not_read_is_named(manifest, words):
    assert any(says([line], words) for line in unread(manifest)), unread(manifest)


@pytest.mark.parametrize(
    "manifest",
    [
        thing("v1/PersistentVolumeClaim", "resources: {requests: {storage: 1Gi}}"),
        thing("v1/ResourceQuota", "hard: {cpu: 4, requests.nvidia.com/gpu: 1}"),
        thing("v1/ConfigMap", data={"gpu": "1", "memory": "2Gi", "image": "a:1"}),
        thing("node.k8s.io/v1/RuntimeClass", scheduling={"tolerations": [{"key": "a"}]}),
        thing("kueue.x-k8s.io/v1beta1/ResourceFlavor", "tolerations: [{key: a}]"),
        thing("scheduling.run.ai/v2/Queue", "resources: {gpu: {quota: 2}}"),
        thing("autoscaling.k8s.io/v1/VerticalPodAutoscaler", "policies: [{maxAllowed: {cpu: 2}}]"),
        thing("image.toolkit.fluxcd.io/v1/ImageRepository", "image: 'example.com:5000/a'"),
        thing("helm.toolkit.fluxcd.io/v2/HelmRelease", "values: {image: {repository: a}, gpu: 0}"),
        thing("monitoring.coreos.com/v1/PodMonitor", "selector: {matchLabels: {gpu: '1'}}"),
        thing("cilium.io/v2/CiliumNodeConfig", "nodeSelector: {matchLabels: {a: b}}"),
        thing("argoproj.io/v1alpha1/Workflow", "templates: [{name: a, suspend: {}}]"),
        thing("ray.io/v1/RayJob", "{clusterSelector: {a: b}, entrypointNumGpus: 1}"),
        yaml.safe_load("{apiVersion: v2, name: chart, version: 1.0.0}"),
        yaml.safe_load("config: {'kapsule-pools:workloads': {train: {gpus: 1}}}"),
    ],
)
def test_an_object_that_runs_nothing_is_silent(manifest):
    assert (unread(manifest), pods(manifest)) == ([], [])


@pytest.mark.parametrize(
    "objects",
    [
        [with_resources("requests: {memory: 0, cpu: 512m}, limits: {memory: 1288490188800m}")],
        [with_resources("requests: {memory: 1Ki}, limits: {memory: 134217728}")],
        [pod("schedulerName: volcano, schedulingGates: [{name: kueue.x-k8s.io/admission}]")],
        [pod(f"affinity: {BESIDE}"), pod("", metadata={"labels": {"app": "db"}})],
        [thing("monitoring.coreos.com/v1/Prometheus", "{image: 'a:1', replicas: 2, tolerations: [{key: a}]}")],
        [
            thing(
                "ray.io/v1/RayCluster",
                "{autoscalerOptions: {resources: {limits: {cpu: 1}}}, headGroupSpec: {template: POD}}",
            )
        ],
    ],
)
def test_a_workload_that_was_read_whole_is_silent(objects):
    assert (unread(*objects), len(pods(*objects))) == ([], len(objects))


def test_a_gpu_in_an_annotation_leaves_the_pool_in_doubt():
    shared = pod("schedulerName: kai-scheduler", metadata={"annotations": {"gpu-memory": "2000"}})
    assert says(reasons(shared), "maybe asks for a GPU in the annotation gpu-memory")
