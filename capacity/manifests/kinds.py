"""What differs from one kind of workload to the next. Any other kind is read by its shape alone."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from capacity.values import Path, text

BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
TEMPLATE: Path = ("spec", "template", "spec")
DEADLINES = ("activeDeadlineSeconds", "runPolicy.activeDeadlineSeconds")
STOP_FIRST = "{maxSurge: 0, maxUnavailable: 1}"


class Strategy(NamedTuple):
    """How new pods replace old ones. Settings are dotted, and at any level on the way to a pod."""

    fix: str  # the edit after which it needs no spare room
    type: str = ""  # the setting that can name another strategy
    limits: str = ""  # where maxSurge and maxUnavailable are. Empty if all the new pods come first.
    all_first: str = ""  # a setting with which all the new pods come first, whatever the limits


class ObjectKind(NamedTuple):
    pod: Path = ()  # where a built-in kind has its PodSpec
    # How its pods are found: by their shape, by a reader of its own, or not at all.
    reader: Literal["shape", "argo", "spark", "tekton", "none"] = "shape"
    # Parts that each stand for a pod, which the operator builds from the settings there.
    parts: tuple[Path, ...] = ()
    default_for: str = ""  # it makes no pod by itself, and is filled in by this
    bases: str = ""  # the setting that names objects which are merged into its pods
    borrows: str = ""  # the setting with which it uses another object's pods, and has none
    always_on: bool = False  # its pods never end
    stopped_by: Path = ()  # a setting with which it keeps none of them up
    runners: bool = False  # it makes a pod for each CI job, up to a maximum
    idle: int = 1  # its replicas, where it does not say
    single: str = ""  # a template that makes one pod, whatever the replicas beside it
    # Its templates run side by side, and it needs this many of the replicas of each.
    gang: Literal["", "all", "one", "minimum"] = ""
    rollout: Strategy | None = None
    # Settings whose clocks run while a pod is Pending, at any level on the way to it.
    timeouts: tuple[str, ...] = DEADLINES


def _all(names: str, kind: ObjectKind) -> dict[str, ObjectKind]:
    return dict.fromkeys(names.split(), kind)


NO_PODS = ObjectKind(reader="none")  # It can hold the shape or the size of a pod, and runs none.
OTHER = ObjectKind()
RUNNER_SET = ObjectKind(always_on=True, runners=True, idle=0, single="listenerTemplate")
# In any group, these ration or shape the pods of others.
NO_PODS_ENDINGS = ("Class", "Policy", "Queue", "Quota", "Secret")

# By API group, which is empty for the built-in workloads, and then by kind. "*" is any kind, of
# that group or of one below it.
KINDS: dict[str, dict[str, ObjectKind]] = {
    "": {
        "Pod": ObjectKind(pod=("spec",)),
        "CronJob": ObjectKind(pod=("spec", "jobTemplate", *TEMPLATE)),
        **_all("DaemonSet Job", ObjectKind(pod=TEMPLATE)),
        **_all(
            "ReplicaSet ReplicationController StatefulSet", ObjectKind(pod=TEMPLATE, always_on=True)
        ),
        "Deployment": ObjectKind(
            pod=TEMPLATE,
            always_on=True,
            rollout=Strategy(
                f"set spec.strategy: {{type: RollingUpdate, rollingUpdate: {STOP_FIRST}}}",
                "strategy.type",
                "strategy.rollingUpdate",
            ),
        ),
        **_all("ControllerRevision Kustomization LimitRange Node ResourceQuota Secret", NO_PODS),
    },
    "actions.github.com": {"AutoscalingRunnerSet": RUNNER_SET},
    "actions.summerwind.dev": _all(
        "RunnerDeployment RunnerSet", ObjectKind(always_on=True, runners=True)
    ),
    "argoproj.io": {
        **_all(
            "Workflow CronWorkflow WorkflowTemplate ClusterWorkflowTemplate",
            ObjectKind(reader="argo", timeouts=("activeDeadlineSeconds", "timeout")),
        ),
        "Rollout": ObjectKind(
            borrows="workloadRef",
            always_on=True,
            rollout=Strategy(
                f"set spec.strategy: {{canary: {STOP_FIRST}}}",
                limits="strategy.canary",
                all_first="strategy.blueGreen",
            ),
        ),
    },
    "batch.volcano.sh": {"Job": ObjectKind(gang="all")},
    "helm.sh": {"Chart": NO_PODS},  # Pulumi's. What it renders are resources of their own.
    "jobset.x-k8s.io": {"JobSet": ObjectKind(gang="all")},
    "kubeflow.org": {
        "Notebook": ObjectKind(
            always_on=True, stopped_by=("metadata", "annotations", "kubeflow-resource-stopped")
        ),
        "Profile": NO_PODS,
        **_all("JAXJob MPIJob MXJob PaddleJob PyTorchJob TFJob XGBoostJob", ObjectKind(gang="all")),
    },
    "kubernetes.dask.org": {"DaskCluster": ObjectKind(always_on=True)},
    "kueue.x-k8s.io": {"Workload": ObjectKind(gang="all"), "*": NO_PODS},
    "leaderworkerset.x-k8s.io": {"LeaderWorkerSet": ObjectKind(always_on=True, gang="one")},
    "monitoring.coreos.com": _all(
        "Alertmanager Prometheus PrometheusAgent ThanosRuler",
        ObjectKind(parts=(("spec",),), always_on=True),
    ),
    "nvidia.com": {"NVIDIADriver": NO_PODS},  # A node's reserve stands for NVIDIA's pods.
    "postgresql.cnpg.io": {"Cluster": ObjectKind(parts=(("spec",),), always_on=True)},
    "ray.io": {
        "RayCluster": ObjectKind(always_on=True, stopped_by=("spec", "suspend"), gang="minimum"),
        "RayJob": ObjectKind(gang="all", borrows="clusterSelector"),
        "RayService": ObjectKind(
            always_on=True,
            gang="minimum",
            rollout=Strategy(
                "set spec.upgradeStrategy: {type: None}, and recreate it to change its cluster",
                "upgradeStrategy.type",
            ),
        ),
    },
    "serving.knative.dev": {"Service": ObjectKind(always_on=True, idle=0)},
    "serving.kserve.io": {
        "InferenceService": ObjectKind(
            parts=(("spec", "predictor"), ("spec", "transformer"), ("spec", "explainer")),
            always_on=True,
            rollout=Strategy(
                "set deploymentStrategy: {type: Recreate} beside its minReplicas, "
                "in KServe's Standard mode",
                "deploymentStrategy.type",
                "deploymentStrategy.rollingUpdate",
            ),
        ),
        "LLMInferenceService": ObjectKind(always_on=True, bases="baseRefs"),
        "LLMInferenceServiceConfig": ObjectKind(default_for="an LLMInferenceService"),
        **_all(
            "ServingRuntime ClusterServingRuntime", ObjectKind(default_for="an InferenceService")
        ),
        **_all("ClusterStorageContainer TrainedModel", NO_PODS),
    },
    "sparkoperator.k8s.io": _all(
        "SparkApplication ScheduledSparkApplication", ObjectKind(reader="spark", gang="one")
    ),
    "tekton.dev": {
        **_all(
            "Task ClusterTask TaskRun Pipeline PipelineRun",
            ObjectKind(
                reader="tekton", timeouts=("timeout", "timeouts.pipeline", "timeouts.tasks")
            ),
        ),
        "StepAction": NO_PODS,
    },
    "trainer.kubeflow.org": {
        "TrainJob": ObjectKind(gang="all"),
        **_all(
            "TrainingRuntime ClusterTrainingRuntime",
            ObjectKind(gang="all", default_for="a TrainJob"),
        ),
    },
    "workload.codeflare.dev": {"AppWrapper": ObjectKind(gang="all")},
    **{
        group: {"*": NO_PODS}
        for group in (
            "admissionregistration.k8s.io",
            "apiextensions.k8s.io",
            "autoscaling.k8s.io",
            "cert-manager.io",
            "cluster.x-k8s.io",
            "gatekeeper.sh",
            "karpenter.sh",
            "kustomize.config.k8s.io",
            "kustomize.toolkit.fluxcd.io",
            "kyverno.io",
            "metrics.k8s.io",
            "resource.k8s.io",
            "scheduling.volcano.sh",
            "scheduling.x-k8s.io",
        )
    },
}


def api_group(manifest: dict[str, Any]) -> str:
    """Empty for the groups of Kubernetes' own workloads."""
    group = text(manifest.get("apiVersion")).rpartition("/")[0]
    return "" if group in BUILT_IN_GROUPS else group


def kind_of(manifest: dict[str, Any]) -> ObjectKind:
    name = text(manifest.get("kind"))
    if not name and "githubConfigUrl" in manifest:  # The values of its chart are its spec.
        return RUNNER_SET
    return _row(api_group(manifest), name)


@lru_cache(256)
def _row(group: str, name: str) -> ObjectKind:
    own, above = KINDS.get(group, {}), KINDS.get(group.partition(".")[2], {})
    known = own.get(name) or own.get("*") or above.get("*")
    return known or (NO_PODS if name.endswith(NO_PODS_ENDINGS) else OTHER)
