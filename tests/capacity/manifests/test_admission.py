"""What the API server, a queue or a volume does to a pod. tests/e2e holds refusals against the real server."""

import json

import pytest

from capacity.manifests.admission import WHITELIST
from capacity.manifests.volumes import OLD_CLASS, ZONE
from capacity.scheduling import QUEUE_LABEL
from tests.capacity.manifests.reading import pods, reasons, says, thing

KUEUE = "kueue.x-k8s.io/v1beta1"


def pod(resources="{}", fields=""):
    return thing("v1/Pod", f"{{containers: [{{name: a, resources: {resources}}}], {fields}}}")


def limit_range(item):
    return thing("v1/LimitRange", f"limits: [{item}]", "r")


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([pod("{limits: {nvidia.com/gpu: 1500m}}")], "surely ... set nvidia.com/gpu: 2"),
        ([pod("{limits: {nvidia.com/gpu: 2000m}}")], None),
        ([pod("{limits: {gpu: 1}}")], "write nvidia.com/gpu"),
        ([pod("{requests: {memory: 1Gi}, limits: {memory: 4gb}}")], "limits.memory: 4Gi"),
        ([pod("{requests: {cpu: 2}, limits: {cpu: 1500m}}")], "over its limit of 1500m"),
        ([pod("{requests: {cpu: '${CPUS}'}, limits: {cpu: 1}}")], None),
        ([pod(fields="tolerations: {key: a}")], "surely ... not a list"),
        ([pod(fields="tolerations: [{key: a, operator: exists}]")], "write Exists"),
        ([pod(fields="nodeSelector: {a: 1}")], 'quote it: "1"'),
        ([pod("{requests: {cpu: 2}}"), limit_range("{type: Container, default: {cpu: 1}}")], "own limit of cpu: 2"),
        ([pod(), limit_range("{type: Container, max: {cpu: 1}}")], None),
        ([pod(), limit_range("{type: Pod, max: {cpu: 1}}")], "no limit on cpu"),
        ([pod("{requests: {nvidia.com/gpu: 1}}"), limit_range("{type: Container, max: {cpu: 1}}")], "requests alone"),
        ([thing("example.com/v1/Other", "containers: [{name: a, resources: {limits: {memory: 1GB}}}]")], "maybe"),
        ([thing("example.com/v1/Other", "containers: [{name: a, resources: {requests: {nvidia.com/gpu: 1}}}]")], None),
    ],
)
def test_a_refusal_gives_the_edit(objects, words):
    assert says(reasons(*objects), words), reasons(*objects)


def test_a_value_of_the_wrong_type_is_not_called_unknown():
    assert not pods(pod(fields="nodeSelector: [a]"))[0].variants[0].unknown


def test_a_whitelist_counts_only_with_its_plugin():
    allowed = json.dumps([{"operator": "Exists", "effect": "NoExecute"}])
    namespace = thing("v1/Namespace", name="default", metadata={"annotations": {WHITELIST: allowed}})
    objects = pod(fields="tolerations: [{key: gpu, operator: Exists}]"), namespace
    assert not reasons(*objects)
    assert says(reasons(*objects, plugins=["PodTolerationRestriction"]), "surely gets a toleration of gpu,")


@pytest.mark.parametrize(("name", "unseen"), [("nvidia", ()), ("kata", ("the RuntimeClass kata",))])
def test_only_an_unknown_runtime_class_may_add_a_toleration(name, unseen):
    assert pods(pod(fields=f"runtimeClassName: {name}"))[0].unseen == unseen


@pytest.mark.parametrize(
    ("name", "priority"), [("", -20), ("high", 5), ("system-node-critical", 2000001000), ("gone", None)]
)
def test_a_priority_comes_from_its_class_or_the_default(name, priority):
    kind = "scheduling.k8s.io/v1/PriorityClass"
    classes = thing(kind, name="low", value=-20, globalDefault=True), thing(kind, name="high", value=5)
    assert pods(pod(fields=f"priorityClassName: '{name}'"), *classes)[0].variants[0].priority == priority


def claimed(claim, *others):
    mounted = pod(fields="volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]")
    return mounted, thing("v1/PersistentVolumeClaim", claim, "c"), *others


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        (claimed("{accessModes: [ReadWriteMany], storageClassName: sbs-default}"), "surely"),
        (claimed("{accessModes: [ReadWriteMany]}"), "maybe"),
        (claimed("{accessModes: [ReadWriteOnce], storageClassName: scw-bssd}"), None),
        (claimed("{accessModes: [ReadWriteMany], storageClassName: nfs}"), None),
        (claimed("{accessModes: [ReadWriteMany], volumeName: nfs}"), None),
        (
            claimed(
                "{accessModes: [ReadOnlyMany], storageClassName: work}",
                thing("v1/StorageClass", provisioner="csi.scaleway.com"),
            ),
            "surely",
        ),
    ],
)
def test_block_storage_serves_one_node(objects, words):
    assert says(reasons(*objects), words)


def test_a_volume_brings_its_zone():
    terms = "[{matchExpressions: [{key: zone, operator: In, values: [a]}]}]"
    volume = thing("v1/PersistentVolume", f"nodeAffinity: {{required: {{nodeSelectorTerms: {terms}}}}}")
    topologies = [{"matchLabelExpressions": [{"key": "zone", "values": ["a"]}]}]
    for objects in (
        claimed("volumeName: work", volume),
        claimed("volumeName: work", thing("v1/PersistentVolume", metadata={"labels": {ZONE: "a"}})),
        claimed("storageClassName: work", thing("v1/StorageClass", allowedTopologies=topologies)),
    ):
        assert str(pods(*objects)[0].volumes[0].affinity[0][0]).endswith("zone=a")


def cluster_queue(name="all", borrows=None, fields=None, **quotas):
    flavors = [
        {"name": flavor, "resources": [{"name": "nvidia.com/gpu", "nominalQuota": quota, "borrowingLimit": borrows}]}
        for flavor, quota in quotas.items()
    ]
    groups = [{"coveredResources": ["nvidia.com/gpu"], "flavors": flavors}]
    return thing(f"{KUEUE}/ClusterQueue", {"namespaceSelector": {}, "resourceGroups": groups} | (fields or {}), name)


def queued(kind="batch/v1/Job", spec="{parallelism: 2, template: GPU_POD}", **metadata):
    return [
        thing(kind, spec, namespace="ml", metadata={"labels": {QUEUE_LABEL: "q"}, **metadata}),
        thing(f"{KUEUE}/LocalQueue", "clusterQueue: all", "q", "ml"),
        *(thing(f"{KUEUE}/ResourceFlavor", f"nodeLabels: {{pool: {name}}}", name) for name in "ab"),
        thing(f"{KUEUE}/ResourceFlavor", "nodeTaints: [{key: spot, effect: NoSchedule}]", "spot"),
    ]


GANG = "kubeflow.org/v1/PyTorchJob", "pytorchReplicaSpecs: {Master: {template: GPU_POD}, Worker: {template: GPU_POD}}"
COHORT = {"cohort": "c"}


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([*queued(), cluster_queue(a=2)], None),
        ([*queued(), cluster_queue(a=1)], "surely needs nvidia.com/gpu: 2 at once ... set nominalQuota: 2"),
        ([*queued(), cluster_queue(a=1, b=1)], "surely"),  # One set of pods gets one flavor.
        ([*queued(*GANG), cluster_queue(a=1, b=1)], None),
        ([*queued(*GANG), cluster_queue(a=1)], "surely needs nvidia.com/gpu: 2 at once"),
        ([*queued(annotations={"kueue.x-k8s.io/job-min-parallelism": "1"}), cluster_queue(a=1)], None),
        ([*queued("apps/v1/Deployment", "{replicas: 9, template: GPU_POD}"), cluster_queue(a=1)], None),
        ([*queued(), cluster_queue(a=0, fields=COHORT)], None),
        ([*queued(), cluster_queue(a=0, fields=COHORT, borrows=1)], "surely"),
        ([*queued(), cluster_queue(a=0, fields=COHORT), cluster_queue("lender", a=2, fields=COHORT)], None),
        ([*queued(), cluster_queue(a=0, fields=COHORT), cluster_queue("lender", a=1, fields=COHORT)], "maybe"),
        ([*queued(), cluster_queue(fields={"resourceGroups": []})], "maybe ... has no quota"),
        ([*queued(), cluster_queue(a=2, gone=2)], "maybe ... without its flavor gone"),
        ([*queued()[:2], cluster_queue(gone=2)], None),
        ([*queued(), cluster_queue(spot=2)], "surely does not tolerate spot"),
        ([*queued(), cluster_queue(a=2, fields={"stopPolicy": "Hold"})], "on hold"),
        ([*queued(), cluster_queue(a=2, fields={"namespaceSelector": None})], "admits nothing"),
        ([*queued(), cluster_queue(a=2, fields={"namespaceSelector": {"matchLabels": {"team": "a"}}})], None),
        (
            [
                *queued(),
                cluster_queue(
                    a=2, fields={"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ci"}}}
                ),
            ],
            "surely ... does not select",
        ),
        ([queued()[0], thing(f"{KUEUE}/LocalQueue", "clusterQueue: all", "q", "ci")], "only one given is in ci"),
    ],
)
def test_a_kueue_queue_that_never_admits_the_job(objects, words):
    assert says(reasons(*objects), words), reasons(*objects)


def test_a_flavor_with_too_little_quota_is_no_choice():
    [job] = pods(*queued(), cluster_queue(a=1, b=2))
    assert [str(each.selector[0]) for each in job.variants] == ["pool=b"]


@pytest.mark.parametrize(
    ("least", "capability", "words"),
    [(3, "nvidia.com/gpu: 2", "surely needs nvidia.com/gpu: 3"), (2, "nvidia.com/gpu: 2", None), (3, "cpu: 1", None)],
)
def test_a_volcano_queue_that_never_admits_the_job(least, capability, words):
    spec = f"{{queue: q, minAvailable: {least}, tasks: [{{replicas: 4, template: GPU_POD}}]}}"
    queue = thing("scheduling.volcano.sh/v1beta1/Queue", f"capability: {{{capability}}}", "q")
    assert says(reasons(thing("batch.volcano.sh/v1alpha1/Job", spec), queue), words)


@pytest.mark.parametrize(("state", "words"), [("Closed", "maybe ... is closed"), ("Open", None)])
def test_a_closed_volcano_queue_admits_nothing(state, words):
    job = thing("batch.volcano.sh/v1alpha1/Job", "{queue: q, tasks: [{replicas: 1, template: GPU_POD}]}")
    queue = thing("scheduling.volcano.sh/v1beta1/Queue", "weight: 1", "q", status={"state": state})
    assert says(reasons(job, queue), words)


def test_a_cron_job_names_its_queue_on_its_jobs():
    jobs = f"jobTemplate: {{metadata: {{labels: {{{QUEUE_LABEL}: q}}}}, spec: {{template: GPU_POD}}}}"
    cron = thing("batch/v1/CronJob", jobs, namespace="ml")
    assert says(reasons(cron, *queued()[1:], cluster_queue(a=0)), "surely needs nvidia.com/gpu: 1")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("replicas: '2'", "surely has a spec.replicas that is not a whole number"),
        ("replicas: '${REPLICAS}'", None),
        ("strategy: Recreate", "write strategy: {type: Recreate}"),
        ("strategy: {type: recreate}", "write Recreate"),
        ("strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}", "remove spec.strategy.rollingUpdate"),
        ("strategy: {type: Recreate, rollingUpdate: null}", None),
        ("strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}", "set maxUnavailable: 1"),
        ("strategy: {rollingUpdate: {maxSurge: 0}}", None),
        ("strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1%}}", None),
        ("strategy: {rollingUpdate: {maxUnavailable: '1'}}", "in quotes ... set maxUnavailable: 1"),
    ],
)
def test_a_count_or_a_strategy_that_the_api_server_refuses(fields, words):
    assert says(reasons(thing("apps/v1/Deployment", f"{{{fields}, template: POD}}")), words)


SPREAD = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, minDomains: 2, whenUnsatisfiable: %s}]"
WEIGHT = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: %d, preference: {}}]}}"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (SPREAD % "ScheduleAnyway", "minDomains"),
        (SPREAD % "DoNotSchedule", None),
        (WEIGHT % 101, "weight over 100"),
        (WEIGHT % 100, None),
        ("initContainers: [{ports: [{hostPort: '80'}]}]", "hostPort that is not a whole number"),
        ("initContainers: [{ports: [{hostPort: 80, hostIP: 127.0.0.1}]}]", None),
    ],
)
def test_a_preference_or_a_port_that_the_api_server_refuses(fields, words):
    assert says(reasons(pod(fields=fields)), words)


@pytest.mark.parametrize(("name", "words"), [("nfs", None), ("sbs-5k", "surely mounts")])
def test_a_claim_can_name_its_class_in_an_annotation(name, words):
    notes = {"annotations": {OLD_CLASS: name}}
    claim = thing("v1/PersistentVolumeClaim", "accessModes: [ReadWriteMany]", "d", metadata=notes)
    assert says(reasons(claim, pod(fields="volumes: [{persistentVolumeClaim: {claimName: d}}]")), words)


@pytest.mark.parametrize(("mounted", "words"), [("shared", "mounts the claim shared"), ("other", None)])
def test_a_tekton_task_has_the_volumes_of_its_workspaces(mounted, words):
    task = f"{{name: t, workspaces: [{{name: w, workspace: {mounted}}}], taskSpec: {{steps: [{{name: a}}]}}}}"
    workspace = "{name: shared, volumeClaimTemplate: {spec: {accessModes: [ReadWriteMany]}}}"
    run = thing("tekton.dev/v1/PipelineRun", f"{{workspaces: [{workspace}], pipelineSpec: {{tasks: [{task}]}}}}")
    assert says(reasons(run), words)
