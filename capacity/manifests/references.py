"""Objects that make pods from another object's templates: a TrainJob, and a workflow that names a template."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from capacity.manifests import argo
from capacity.manifests.demand import demands
from capacity.manifests.objects import Manifest
from capacity.manifests.patches import merged
from capacity.manifests.template import PodTemplate
from capacity.values import count, dig, each, entries, first, items, text

TRAINER = "node"  # the name of the job, and of its container, that a TrainJob's `trainer` changes
WORKFLOW_TEMPLATES = ("WorkflowTemplate", "ClusterWorkflowTemplate")
RUNTIMES = ("TrainingRuntime", "ClusterTrainingRuntime")

Key = tuple[str, str, str]  # a kind, a namespace and a name


class References:
    def __init__(self, manifests: Sequence[Manifest]) -> None:
        bases = (each for each in manifests if each.kind in (*WORKFLOW_TEMPLATES, *RUNTIMES))
        self._bases = {_key(base.kind, base.namespace, base.name): base for base in bases}
        self._called = {key for manifest in manifests if (key := _workflow_base(manifest))}

    def templates_of(self, manifest: Manifest) -> list[PodTemplate]:
        if manifest.kind == "TrainJob":
            return [self._of_train_job(manifest)]
        if (key := _workflow_base(manifest)) and (base := self._bases.get(key)):
            own, inherited = _workflow_spec(manifest), entries(base.object.get("spec"))
            spec = (
                inherited
                | own
                | {"templates": [*items(inherited.get("templates")), *items(own.get("templates"))]}
            )
            del spec["workflowTemplateRef"]
            return list(argo.pod_templates(spec, ("spec",), manifest.kind))
        # A template that a workflow calls is checked as that workflow runs it.
        is_called = (
            self._called and _key(manifest.kind, manifest.namespace, manifest.name) in self._called
        )
        return [] if is_called else manifest.templates

    def _of_train_job(self, job: Manifest) -> PodTemplate:
        spec = entries(job.object.get("spec"))
        kind = text(dig(spec, "runtimeRef", "kind")) or "ClusterTrainingRuntime"
        name = text(dig(spec, "runtimeRef", "name"))
        runtime = self._bases.get(_key(kind, job.namespace, name))
        base = (
            next((each for each in runtime.templates if each.role == TRAINER), None)
            if runtime
            else None
        )
        pod: Any = base.spec if base else {}
        for patch in _patches(spec):
            pod = merged(pod, patch)
        if resources := dig(spec, "trainer", "resourcesPerNode"):
            pod = merged(pod, {"containers": [{"name": TRAINER, "resources": resources}]})
        nodes = count(dig(spec, "trainer", "numNodes"), base.replicas if base else 1)
        [own] = demands(job.object, [("spec", "trainer")])
        return replace(
            base or PodTemplate(path=(), spec=pod),
            path=("spec",),
            spec=pod,
            role="",
            demand=replace(own, least=nodes, counts=(nodes,), most=nodes),
            completed_by="" if base else f"the {kind} {name}",
        )


def _key(kind: str, namespace: str, name: str) -> Key:
    return kind, "" if kind.startswith("Cluster") else namespace or "default", name


def _workflow_spec(manifest: Manifest) -> dict[str, Any]:
    spec = manifest.object.get("spec")
    return entries(first(dig(spec, "workflowSpec"), spec))


def _workflow_base(manifest: Manifest) -> Key | None:
    if manifest.kind not in ("Workflow", "CronWorkflow"):
        return None
    reference = entries(_workflow_spec(manifest).get("workflowTemplateRef"))
    kind = "ClusterWorkflowTemplate" if reference.get("clusterScope") else "WorkflowTemplate"
    return _key(kind, manifest.namespace, text(reference.get("name"))) if reference else None


def _patches(spec: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The changes to the trainer's PodSpec. Kubeflow has spelt them in three ways."""
    for override in (
        *items(spec.get("podSpecOverrides")),
        *items(spec.get("podTemplateOverrides")),
    ):
        if TRAINER in each(dig(override, "targetJobs"), "name"):
            yield entries(first(override.get("spec"), override))
    patches = spec.get("runtimePatches")
    for jobs in each(patches, "trainingRuntimeSpec", "template", "spec", "replicatedJobs"):
        for job in items(jobs):
            if dig(job, "name") == TRAINER:
                yield entries(dig(job, "template", "spec", "template", "spec"))
