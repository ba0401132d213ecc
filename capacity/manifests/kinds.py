"""What differs from one kind of workload to the next. Any other kind is read by its shape alone."""

from typing import Any, Literal, NamedTuple

from capacity.values import Path, text

BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
TEMPLATE: Path = ("spec", "template", "spec")


class Kind(NamedTuple):
    pod: Path = ()  # where a built-in kind has its PodSpec
    always_on: bool = False  # its pods never end
    idle: int = 1  # its replicas, where it does not say
    gang: bool = False  # its templates run side by side, and are of use only together
    runners: bool = False  # it makes a pod for each CI job, up to a maximum
    # "surge" reads maxSurge and maxUnavailable, and "copy" starts a whole second set of pods.
    rollout: Literal["", "surge", "copy"] = ""
    # Settings that run while a pod is Pending, at any level on the way to it.
    timeouts: tuple[str, ...] = ("activeDeadlineSeconds", "runPolicy.activeDeadlineSeconds")


_SERVER = Kind(always_on=True)
_GANG = Kind(gang=True)
_RUNNERS = Kind(always_on=True, runners=True)
_ARGO = Kind(timeouts=("activeDeadlineSeconds", "timeout"))
_TEKTON = Kind(timeouts=("timeout", "timeouts.pipeline", "timeouts.tasks"))

# By API group, which is empty for all the built-in ones, and then by kind.
KINDS: dict[str, dict[str, Kind]] = {
    "": {
        "Pod": Kind(pod=("spec",)),
        "Job": Kind(pod=TEMPLATE),
        "CronJob": Kind(pod=("spec", "jobTemplate", *TEMPLATE)),
        "Deployment": Kind(pod=TEMPLATE, always_on=True, rollout="surge"),
        **dict.fromkeys(
            ("DaemonSet", "ReplicaSet", "ReplicationController", "StatefulSet"),
            Kind(pod=TEMPLATE, always_on=True),
        ),
    },
    "actions.github.com": {"AutoscalingRunnerSet": _RUNNERS._replace(idle=0)},
    "actions.summerwind.dev": dict.fromkeys(("RunnerDeployment", "RunnerSet"), _RUNNERS),
    "argoproj.io": dict.fromkeys(
        ("Workflow", "CronWorkflow", "WorkflowTemplate", "ClusterWorkflowTemplate"), _ARGO
    ),
    "batch.volcano.sh": {"Job": _GANG},
    "jobset.x-k8s.io": {"JobSet": _GANG},
    "kubeflow.org": {
        "Notebook": _SERVER,
        **dict.fromkeys(
            ("JAXJob", "MPIJob", "MXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"), _GANG
        ),
    },
    "kueue.x-k8s.io": {"Workload": _GANG},
    "leaderworkerset.x-k8s.io": {"LeaderWorkerSet": Kind(always_on=True, gang=True)},
    "ray.io": {
        "RayCluster": Kind(always_on=True, gang=True),
        "RayJob": _GANG,
        "RayService": Kind(always_on=True, gang=True, rollout="copy"),
    },
    "tekton.dev": dict.fromkeys(
        ("Task", "ClusterTask", "TaskRun", "Pipeline", "PipelineRun"), _TEKTON
    ),
    "trainer.kubeflow.org": dict.fromkeys(
        ("TrainJob", "TrainingRuntime", "ClusterTrainingRuntime"), _GANG
    ),
    "workload.codeflare.dev": {"AppWrapper": _GANG},
}
OTHER = Kind()


def api_group(manifest: dict[str, Any]) -> str:
    """Empty for the groups of Kubernetes' own workloads."""
    group = text(manifest.get("apiVersion")).rpartition("/")[0]
    return "" if group in BUILT_IN_GROUPS else group


def kind_of(manifest: dict[str, Any]) -> Kind:
    return KINDS.get(api_group(manifest), {}).get(text(manifest.get("kind")), OTHER)
