"""What differs from one kind of workload to the next. Any other kind is read by its shape alone."""

from typing import Any, Literal, NamedTuple

from capacity.values import Path, text

BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
TEMPLATE: Path = ("spec", "template", "spec")
STOP_FIRST = "{maxSurge: 0, maxUnavailable: 1}"


class Strategy(NamedTuple):
    """How new pods replace old ones. Settings are dotted, and at any level on the way to a pod."""

    fix: str  # the edit after which it needs no spare room
    type: str = ""  # the setting that can name another strategy
    limits: str = ""  # where maxSurge and maxUnavailable are. Empty if all the new pods come first.


class Kind(NamedTuple):
    pod: Path = ()  # where a built-in kind has its PodSpec
    # How its pods are found: by their shape, by a reader of its own, or not at all.
    reader: Literal["shape", "argo", "spark", "tekton", "none"] = "shape"
    # Parts that each stand for a pod, which the operator builds from the settings there.
    parts: tuple[Path, ...] = ()
    default_for: str = ""  # it makes no pod by itself, and is filled in by this
    bases: str = ""  # the setting that names objects which are merged into its pods
    borrows: str = ""  # the setting with which it uses another object's pods, and has none
    always_on: bool = False  # its pods never end
    runners: bool = False  # it makes a pod for each CI job, up to a maximum
    idle: int = 1  # its replicas, where it does not say
    # Its templates run side by side, and it needs this many of the replicas of each.
    gang: Literal["", "all", "one", "minimum"] = ""
    rollout: Strategy | None = None
    # Settings whose clocks run while a pod is Pending, at any level on the way to it.
    timeouts: tuple[str, ...] = ("activeDeadlineSeconds", "runPolicy.activeDeadlineSeconds")


def _all(names: str, kind: Kind) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


NO_PODS = Kind(reader="none")  # It can hold the shape or the size of a pod, and runs none.
OTHER = Kind()
# In any group, these ration or shape the pods of others.
NO_PODS_ENDINGS = ("Class", "Policy", "Queue", "Quota")

# By API group, which is empty for the built-in workloads, and then by kind. "*" is any kind, of
# that group or of one below it.
KINDS: dict[str, dict[str, Kind]] = {
    "": {
        "Pod": Kind(pod=("spec",)),
        "CronJob": Kind(pod=("spec", "jobTemplate", *TEMPLATE)),
        **_all("DaemonSet Job", Kind(pod=TEMPLATE)),
        **_all("ReplicaSet ReplicationController StatefulSet", Kind(pod=TEMPLATE, always_on=True)),
        "Deployment": Kind(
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
    "actions.github.com": {"AutoscalingRunnerSet": Kind(always_on=True, runners=True, idle=0)},
    "actions.summerwind.dev": _all(
        "RunnerDeployment RunnerSet", Kind(always_on=True, runners=True)
    ),
    "argoproj.io": {
        **_all(
            "Workflow CronWorkflow WorkflowTemplate ClusterWorkflowTemplate",
            Kind(reader="argo", timeouts=("activeDeadlineSeconds", "timeout")),
        ),
        "Rollout": Kind(
            borrows="workloadRef",
            always_on=True,
            rollout=Strategy(f"set spec.strategy: {{canary: {STOP_FIRST}}}", "", "strategy.canary"),
        ),
    },
    "batch.volcano.sh": {"Job": Kind(gang="all")},
    "helm.sh": {"Chart": NO_PODS},  # Pulumi's. What it renders are resources of their own.
    "jobset.x-k8s.io": {"JobSet": Kind(gang="all")},
    "kubeflow.org": {
        "Notebook": Kind(always_on=True),
        "Profile": NO_PODS,
        **_all("JAXJob MPIJob MXJob PaddleJob PyTorchJob TFJob XGBoostJob", Kind(gang="all")),
    },
    "kubernetes.dask.org": {"DaskCluster": Kind(always_on=True)},
    "kueue.x-k8s.io": {"Workload": Kind(gang="all"), "*": NO_PODS},
    "leaderworkerset.x-k8s.io": {"LeaderWorkerSet": Kind(always_on=True, gang="one")},
    "monitoring.coreos.com": _all(
        "Alertmanager Prometheus PrometheusAgent ThanosRuler",
        Kind(parts=(("spec",),), always_on=True),
    ),
    "nvidia.com": {"NVIDIADriver": NO_PODS},  # A node's reserve stands for NVIDIA's pods.
    "postgresql.cnpg.io": {"Cluster": Kind(parts=(("spec",),), always_on=True)},
    "ray.io": {
        "RayCluster": Kind(always_on=True, gang="minimum"),
        "RayJob": Kind(gang="all", borrows="clusterSelector"),
        "RayService": Kind(
            always_on=True,
            gang="minimum",
            rollout=Strategy(
                "set spec.upgradeStrategy: {type: None}, and recreate it to change its cluster",
                "upgradeStrategy.type",
            ),
        ),
    },
    "serving.kserve.io": {
        "InferenceService": Kind(
            parts=(("spec", "predictor"), ("spec", "transformer"), ("spec", "explainer")),
            always_on=True,
            rollout=Strategy(
                "set deploymentStrategy: {type: Recreate} beside its minReplicas, "
                "in KServe's Standard mode",
                "deploymentStrategy.type",
                "deploymentStrategy.rollingUpdate",
            ),
        ),
        "LLMInferenceService": Kind(always_on=True, bases="baseRefs"),
        "LLMInferenceServiceConfig": Kind(default_for="an LLMInferenceService"),
        **_all("ServingRuntime ClusterServingRuntime", Kind(default_for="an InferenceService")),
        **_all("ClusterStorageContainer TrainedModel", NO_PODS),
    },
    "sparkoperator.k8s.io": _all(
        "SparkApplication ScheduledSparkApplication", Kind(reader="spark", gang="one")
    ),
    "tekton.dev": {
        **_all(
            "Task ClusterTask TaskRun Pipeline PipelineRun",
            Kind(reader="tekton", timeouts=("timeout", "timeouts.pipeline", "timeouts.tasks")),
        ),
        "StepAction": NO_PODS,
    },
    "trainer.kubeflow.org": {
        "TrainJob": Kind(gang="all"),
        **_all(
            "TrainingRuntime ClusterTrainingRuntime", Kind(gang="all", default_for="a TrainJob")
        ),
    },
    "workload.codeflare.dev": {"AppWrapper": Kind(gang="all")},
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


def kind_of(manifest: dict[str, Any]) -> Kind:
    group = api_group(manifest)
    own, above = KINDS.get(group, {}), KINDS.get(group.partition(".")[2], {})
    name = text(manifest.get("kind"))
    known = own.get(name) or own.get("*") or above.get("*")
    return known or (NO_PODS if name.endswith(NO_PODS_ENDINGS) else OTHER)
