import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.manifests.declared import declared_pods, unread_objects
from capacity.manifests.kinds import KINDS as KNOWN
from capacity.manifests.objects import Manifest
from capacity.manifests.shapes import pod_templates
from capacity.pods import Pod, Toleration
from capacity.scheduling import QUEUE_LABEL
from capacity.values import UNKNOWN

POD = "{spec: {containers: [{name: main, image: x}]}}"


def templates(kind, spec):
    version, _, kind = kind.rpartition("/")
    return pod_templates({"apiVersion": version, "kind": kind, "spec": yaml.safe_load(spec.replace("POD", POD))})


@pytest.mark.parametrize(
    ("kind", "spec", "found"),
    [
        ("v1/Pod", "containers: [{name: main}]", [("", 1, 1, False)]),
        ("apps/v1/Deployment", "{replicas: 3, template: POD}", [("", 3, 3, False)]),
        ("apps/v1/Deployment", "{replicas: '${N}', template: POD}", [("", None, None, False)]),
        (
            "batch/v1/CronJob",
            "jobTemplate: {spec: {parallelism: 8, completions: 2, template: POD}}",
            [("", 2, 2, False)],
        ),
        (
            "kubeflow.org/v2beta1/MPIJob",
            "mpiReplicaSpecs: {Launcher: {template: POD}, Worker: {replicas: 4, template: POD}}",
            [("Launcher", 1, 1, True), ("Worker", 4, 4, True)],
        ),
        (
            "ray.io/v1/RayCluster",
            """{headGroupSpec: {template: POD},
                workerGroupSpecs: [{groupName: gpu, replicas: 1, maxReplicas: 5, numOfHosts: 2, template: POD}]}""",
            [("head", 1, 1, True), ("gpu", 2, 10, True)],
        ),
        (
            "leaderworkerset.x-k8s.io/v1/LeaderWorkerSet",
            "{replicas: 2, leaderWorkerTemplate: {size: 4, leaderTemplate: POD, workerTemplate: POD}}",
            [("leader", 2, 2, True), ("worker", 6, 6, True)],
        ),
        (
            "jobset.x-k8s.io/v1alpha2/JobSet",
            "replicatedJobs: [{name: w, replicas: 3, template: {spec: {parallelism: 2, template: POD}}}]",
            [("w", 6, 6, True)],
        ),
        (
            "trainer.kubeflow.org/v1alpha1/TrainingRuntime",
            "{mlPolicy: {numNodes: 2}, "
            "template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: POD}}}]}}}",
            [("node", 2, 2, True)],
        ),
        (
            "actions.github.com/v1alpha1/AutoscalingRunnerSet",
            "{minRunners: 0, maxRunners: 9, template: POD}",
            [("", 0, 9, False)],
        ),
        (
            "actions.summerwind.dev/v1alpha1/RunnerDeployment",
            "{replicas: 2, template: {spec: {repository: a/b}}}",
            [("", 2, 2, False)],
        ),
        ("keda.sh/v1alpha1/ScaledJob", "jobTargetRef: {template: POD}", [("", 1, 100, False)]),
        ("batch.volcano.sh/v1alpha1/Job", "tasks: [{name: t, replicas: 2, template: POD}]", [("t", 2, 2, True)]),
        ("example.com/v1/NobodyListedThis", "a: [{b: {replicas: 2, podTemplate: POD}}]", [("b", 2, 2, False)]),
        (
            "example.com/v1/Wrapper",
            "components: [{template: {apiVersion: batch/v1, kind: Job, spec: {template: POD}}}]",
            [("components", 1, 1, False)],
        ),
        (
            "tekton.dev/v1/Pipeline",
            "tasks: [{name: a, taskRef: {name: x}}, {name: b, taskSpec: {steps: [{image: x}]}}]",
            [("b", 1, 1, False)],
        ),
        ("kyverno.io/v1/ClusterPolicy", "rules: [{validate: {pattern: POD}}]", []),
        ("apiextensions.k8s.io/v1/CustomResourceDefinition", "default: POD", []),
        ("karpenter.sh/v1/NodePool", "template: {spec: {taints: [{key: a}]}}", []),
        ("v1/Service", "ports: [{port: 80}]", []),
    ],
)
def test_templates_are_found_with_their_counts(kind, spec, found):
    assert [(t.role, t.demand.steady, t.demand.most, bool(t.demand.gang)) for t in templates(kind, spec)] == found


def test_a_built_in_kind_has_a_pod_even_while_its_spec_is_unknown():
    [template] = pod_templates({"apiVersion": "apps/v1", "kind": "Deployment", "spec": UNKNOWN})
    assert (template.spec, template.demand.steady) == (UNKNOWN, None)


def test_argo_makes_a_pod_from_each_template_and_the_workflows_settings():
    job = json.dumps({"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": yaml.safe_load(POD)}})
    found = templates(
        "argoproj.io/v1alpha1/CronWorkflow",
        f"""
        workflowSpec:
          nodeSelector: {{pool: a}}
          podSpecPatch: '{{"containers": [{{"name": "main", "resources": {{"limits": {{"cpu": 2}}}}}}]}}'
          templates:
            - {{name: order, steps: [[{{name: inline, inline: {{container: {{image: x}}}}}}]]}}
            - name: own
              nodeSelector: {{zone: b}}
              script: {{image: x}}
              sidecars: [{{name: db, resources: {{requests: {{cpu: 1}}}}}}]
            - {{name: open, container: {{image: x}}, podSpecPatch: '{{{{inputs.parameters.patch}}}}'}}
            - {{name: job, resource: {{action: create, manifest: '{job}'}}}}
        """,
    )
    pods = {each.role: Pod.from_spec(each.spec) for each in found}
    assert {
        role: (list(map(str, pod.selector)), dict(pod.requests), bool(pod.unknown)) for role, pod in pods.items()
    } == {
        "inline": (["pool=a"], {"cpu": 2}, False),
        "own": (["zone=b"], {"cpu": 3}, False),
        "open": ([], {}, True),
        "job": ([], {}, False),
    }


def test_gitlabs_runner_makes_a_pod_from_its_settings():
    config = """
    concurrent = 4
    [[runners]]
      name = "gpu"
      [runners.kubernetes]
        cpu_request = "2"
        helper_cpu_limit = "500m"
        [runners.kubernetes.node_selector]
          "pool" = "a"
        [runners.kubernetes.node_tolerations]
          "a=b" = "NoSchedule"
          "c" = ""
        [[runners.kubernetes.affinity.node_affinity.required_during_scheduling_ignored_during_execution.node_selector_terms]]
          match_expressions = [{key = "my_key", operator = "Exists"}]
        [[runners.kubernetes.pod_spec]]
          patch = "containers: [{name: build, resources: {limits: {nvidia.com/gpu: 1}}}]"
    """
    [template] = pod_templates({"runners": {"config": config}})
    pod = Pod.from_spec(template.spec)
    assert (template.role, template.demand.most, dict(pod.requests)) == ("gpu", 4, {"cpu": 2.5, "nvidia.com/gpu": 1})
    assert [str(each) for each in (*pod.selector, *pod.affinity[0])] == ["pool=a", "my_key"]
    assert pod.tolerations == (Toleration("a", "b", "NoSchedule"), Toleration("c"))


KEYS = """spec template containers initContainers resources limits requests name templates container steps inline dag
    tasks podSpecPatch runners kubernetes pod_spec resourceClaims resourceClaimName nodeSelector tolerations affinity
    workflowTemplateRef trainer podSpecOverrides targetJobs replicas metadata labels taskSpec runtimeClassName
    resource manifest templateDefaults devices predictor model runtime executor memory cpu taskRef pipelineRef params
    taskRunSpecs templateRef volumes volumeMounts env value key operator max type minAvailable scaleTargetRef
    topologySpreadConstraints ports claims volumeClaimTemplates accessModes resourceGroups flavors coveredResources
    clusterQueue namespaceSelector matchLabels matchExpressions nodeTaints capability queue""".split()  # noqa: SIM905
# One of each way to be read, and the objects that others name.
KINDS = [
    *{kind: (group, name) for group, kinds in KNOWN.items() for name, kind in kinds.items()}.values(),
    *(("argoproj.io", kind) for kind in ("Workflow", "WorkflowTemplate")),
    *(("tekton.dev", kind) for kind in ("Task", "Pipeline")),
    *(("kueue.x-k8s.io", kind) for kind in ("LocalQueue", "ClusterQueue", "ResourceFlavor")),
    *(("", kind) for kind in ("LimitRange", "ResourceClaim", "PersistentVolume", "ScaledObject", "Queue", "")),
    ("example.com", "Other"),
]
VALUES = st.recursive(
    st.sampled_from([None, UNKNOWN, True, 1, 2.5, "", "node", "{{x}}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=25,
)


@settings(max_examples=15)
@given(VALUES)
def test_any_value_anywhere_gives_an_answer(value):
    for spec in (value, dict.fromkeys(KEYS, value), dict.fromkeys(KEYS, [value])):  # noqa: RUF024
        metadata = {"name": "node", "labels": {QUEUE_LABEL: "node"}}
        manifests = [
            Manifest(object={"apiVersion": f"{group}/v1", "kind": kind, "metadata": metadata, "spec": spec})
            for group, kind in KINDS
        ]
        assert all(pod.variants and pod.title for pod in declared_pods(manifests))
        assert all(each.unread for each in unread_objects(manifests))
