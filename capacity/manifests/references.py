"""Objects whose pods depend on another object: a runtime, a template that they call, an autoscaler."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from capacity.manifests import argo
from capacity.manifests.demand import KEDA_MAXIMUM, PodDemand, PodTemplate, demands
from capacity.manifests.objects import Manifest, Objects
from capacity.manifests.patches import embedded, merged
from capacity.manifests.shapes import pod_templates
from capacity.values import UNKNOWN, count, dig, each, entries, first, items, text

TRAINER = "node"  # the name of the job, and of its container, that a TrainJob's `trainer` changes
HOOK = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"
ON_THE_RUNNERS_NODE = (
    "The hook puts this pod on its runner's node, "
    'unless the runner has ACTIONS_RUNNER_USE_KUBE_SCHEDULER: "true".'
)
# The kind that each one scales by default, and its least and most, with their defaults.
SCALERS = {
    "HorizontalPodAutoscaler": ("Deployment", "minReplicas", 1, "maxReplicas", 1),
    "HorizontalRunnerAutoscaler": ("RunnerDeployment", "minReplicas", 1, "maxReplicas", 1),
    "ScaledObject": ("Deployment", "minReplicaCount", 0, "maxReplicaCount", KEDA_MAXIMUM),
}
POD_IN_TEXT = re.compile(r"\b(containers|pod-spec-patch)\"?:")
ALL = None  # in place of a role


class References:
    def __init__(self, manifests: Sequence[Manifest], objects: Objects) -> None:
        self._objects = objects
        # What each object names and was not given, such as "the Pipeline build".
        self.missing: dict[Manifest, list[str]] = defaultdict(list)
        # The roles that another object runs, and that are checked as it runs them.
        self._used: dict[Manifest, set[str | None]] = defaultdict(set)
        self._scales = dict(self._scaled())
        resolvers: dict[str, Callable[[Manifest], list[PodTemplate]]] = {
            "ConfigMap": _of_config_map,
            "InferenceService": self._of_inference_service,
            "TrainJob": self._of_train_job,
            **dict.fromkeys(("Workflow", "CronWorkflow"), self._of_workflow),
            **dict.fromkeys(("PipelineRun", "TaskRun"), self._of_tekton_run),
            **dict.fromkeys(("AutoscalingRunnerSet", "RunnerSet"), self._of_runners),
        }
        self._resolved = {
            each: resolvers[each.kind](each) for each in manifests if each.kind in resolvers
        }

    def templates_of(self, manifest: Manifest) -> list[PodTemplate]:
        templates = self._resolved[manifest] if manifest in self._resolved else self._own(manifest)
        if used := self._used.get(manifest):
            return [] if ALL in used else [each for each in templates if each.role not in used]
        return templates

    def is_used(self, manifest: Manifest) -> bool:
        return manifest in self._used

    def _own(self, manifest: Manifest) -> list[PodTemplate]:
        if not (scale := self._scales.get(manifest)):
            return manifest.templates
        return _with_spec(manifest, merged(manifest.object.get("spec"), scale))

    def _scaled(self) -> Iterator[tuple[Manifest, dict[str, Any]]]:
        for kind, (usual, low, least, high, most) in SCALERS.items():
            for scaler in self._objects.all(kind):
                spec = entries(scaler.object.get("spec"))
                target_kind, name = (text(dig(spec, "scaleTargetRef", k)) for k in ("kind", "name"))
                target = self._objects.find(target_kind or usual, name, scaler.namespace)
                if target and isinstance(target.object.get("spec"), dict):
                    idle = first(spec.get("idleReplicaCount"), spec.get(low), least)
                    yield target, {"replicas": idle, high: first(spec.get(high), most)}

    def _use(self, user: Manifest, kind: str, name: Any, role: str | None = ALL) -> dict[str, Any]:
        """The spec of the object that `user` names. Empty where that was not given."""
        if not (found := self._objects.find(kind, text(name), user.namespace)):
            self.missing[user].append(f"the {kind} {text(name)}".rstrip())
            return {}
        self._used[found].add(role)
        return entries(found.object.get("spec"))

    def _of_train_job(self, job: Manifest) -> list[PodTemplate]:
        spec = entries(job.object.get("spec"))
        kind = text(dig(spec, "runtimeRef", "kind")) or "ClusterTrainingRuntime"
        name = text(dig(spec, "runtimeRef", "name"))
        self._use(job, kind, name, TRAINER)
        runtime = self._objects.find(kind, name, job.namespace)
        base = next((t for t in runtime.templates if t.role == TRAINER), None) if runtime else None
        pod: Any = base.spec if base else {}
        for patch in _trainer_patches(spec):
            pod = merged(pod, patch)
        if resources := dig(spec, "trainer", "resourcesPerNode"):
            for value in (None, resources):  # They replace the runtime's, and are not merged.
                pod = merged(pod, {"containers": [{"name": TRAINER, "resources": value}]})
        nodes = count(dig(spec, "trainer", "numNodes"), base.demand.steady if base else 1)
        [own] = demands(job.object, [("spec", "trainer")])
        template = PodTemplate(
            path=("spec",),
            spec=pod,
            metadata=base and base.metadata,
            demand=own._replace(least=nodes, counts=(nodes,), most=nodes, gang="all"),
            completed_by="" if base else f"the {kind} {name}",
        )
        if not base and resources:  # The job's own size is read, and `completed_by` tells the rest.
            self.missing.pop(job, None)
        return [template]

    def _of_inference_service(self, service: Manifest) -> list[PodTemplate]:
        """KServe brings runtimes of its own, so one that was not given is not asked for."""
        predictor = entries(dig(service.object, "spec", "predictor"))
        name = text(dig(predictor, "model", "runtime"))
        kinds = ("ServingRuntime", "ClusterServingRuntime")
        kind = next((k for k in kinds if self._objects.find(k, name, service.namespace)), None)
        if not kind:
            return service.templates
        runtime = self._use(service, kind, name)
        defaults = {key: runtime.get(key) for key in ("nodeSelector", "affinity")}
        defaults["model"] = {"resources": dig(runtime, "containers", 0, "resources")}
        tolerations = [*items(runtime.get("tolerations")), *items(predictor.get("tolerations"))]
        predictor = merged(defaults, predictor | {"tolerations": tolerations})
        return _with_spec(service, service.object["spec"] | {"predictor": predictor})

    def _of_workflow(self, workflow: Manifest) -> list[PodTemplate]:
        outer = entries(workflow.object.get("spec"))
        spec = entries(outer.get("workflowSpec", outer))
        templates = items(spec.get("templates"))
        if reference := entries(spec.get("workflowTemplateRef")):
            base = self._use(workflow, _workflow_kind(reference), reference.get("name"))
            templates = [*items(base.get("templates")), *templates]
            spec = base | spec | ({"workflowTemplateRef": None} if base else {})
        called = list(self._called_templates(workflow, templates))
        if not reference and not called:
            return workflow.templates
        spec = spec | {"templates": [*templates, *called]}
        return _with_spec(
            workflow, outer | {"workflowSpec": spec} if "workflowSpec" in outer else spec
        )

    def _called_templates(self, workflow: Manifest, own: list[Any]) -> Iterator[Any]:
        """Those of other objects that its steps call, and all that those call in turn."""
        waiting = [dig(call, "templateRef") for template in own for call in argo.calls(template)]
        libraries: dict[tuple[str, str], dict[str, Any]] = {}
        seen = set()
        while waiting:
            reference = entries(waiting.pop())
            library, name = text(reference.get("name")), text(reference.get("template"))
            if not reference or (key := (_workflow_kind(reference), library, name)) in seen:
                continue
            seen.add(key)
            if key[:2] not in libraries:
                given = items(self._use(workflow, *key).get("templates"))
                libraries[key[:2]] = {text(dig(template, "name")): template for template in given}
            if template := libraries[key[:2]].get(name):
                self._use(workflow, *key)
                yield template
                waiting += [
                    call.get("templateRef") or reference | {"template": call.get("template")}
                    for call in argo.calls(template)
                ]

    def _of_tekton_run(self, run: Manifest) -> list[PodTemplate]:
        def inlined(spec: Any) -> Any:
            if not isinstance(spec, dict):
                return spec
            for part in ("pipeline", "task") if spec is run.object["spec"] else ("task",):
                reference = entries(spec.get(f"{part}Ref"))
                # A custom task has an apiVersion, and its controller may make no pod.
                if reference and reference.get("apiVersion") in (None, "tekton.dev/v1"):
                    kind = "ClusterTask" if reference.get("kind") == "ClusterTask" else part.title()
                    if given := self._use(run, kind, _tekton_name(reference)):
                        spec = merged(spec, {f"{part}Ref": None, f"{part}Spec": given})
            if pipeline := entries(dig(spec, "pipelineSpec")):
                tasks = {
                    k: list(map(inlined, items(pipeline.get(k)))) for k in ("tasks", "finally")
                }
                spec = spec | {"pipelineSpec": pipeline | tasks}
            return spec

        return _with_spec(run, inlined(run.object.get("spec")))

    def _of_runners(self, runners: Manifest) -> list[PodTemplate]:
        """A runner with container hooks starts a second pod for each job, from a file that it mounts."""
        found = list(self._own(runners))
        for runner in found[:]:
            for container in items(dig(runner.spec, "containers")):
                env = {text(dig(v, "name")): dig(v, "value") for v in items(dig(container, "env"))}
                if not (file := text(env.get(HOOK))):
                    continue
                content = self._mounted(runners, runner.spec, container, PurePosixPath(file))
                if content is None:
                    self.missing[runners].append(f"the ConfigMap that holds {file}")
                else:
                    found.append(_job_pod(runner, embedded(content), env))
        return found

    def _mounted(self, user: Manifest, spec: Any, container: Any, file: PurePosixPath) -> Any:
        volumes = {text(dig(volume, "name")): volume for volume in items(dig(spec, "volumes"))}
        for mount in items(dig(container, "volumeMounts")):
            source = dig(volumes.get(text(dig(mount, "name"))), "configMap")
            if source and file.is_relative_to(folder := text(dig(mount, "mountPath"))):
                inside = str(text(dig(mount, "subPath")) / file.relative_to(folder))
                renamed = (
                    i.get("key") for i in items(dig(source, "items")) if dig(i, "path") == inside
                )
                if found := self._objects.find(
                    "ConfigMap", text(dig(source, "name")), user.namespace
                ):
                    self._used[found].add(ALL)
                    return dig(found.object, "data", text(next(renamed, inside)))
        return None


def _job_pod(runner: PodTemplate, hook: Any, env: dict[str, Any]) -> PodTemplate:
    """Which hook a runner's image has is out of sight, so the pod is not certain."""
    spec = first(dig(hook, "spec"), {})
    is_pinned = (
        text(env.get("ACTIONS_RUNNER_CONTAINER_HOOKS")).endswith("/k8s/index.js")
        and env.get("ACTIONS_RUNNER_USE_KUBE_SCHEDULER") != "true"
    )
    if is_pinned and spec is not UNKNOWN:
        own = {key: dig(runner.spec, key) for key in ("nodeSelector", "affinity")}
        spec = entries(merged(own, spec)) | {"tolerations": dig(runner.spec, "tolerations")}
    return PodTemplate(
        path=runner.path,
        spec=spec,
        metadata=dig(hook, "metadata"),
        role="jobs",
        demand=runner.demand._replace(least=1, counts=(), always_on=False),
        implied=True,
        how_to_edit=ON_THE_RUNNERS_NODE
        if is_pinned
        else f"This pod is in the file that {HOOK} names.",
    )


def _tekton_name(reference: dict[str, Any]) -> str:
    """A resolver takes a name, or the path of a file that is usually named for what it holds."""
    given = {text(dig(p, "name")): text(dig(p, "value")) for p in items(reference.get("params"))}
    file = PurePosixPath(given.get("pathInRepo") or given.get("url") or "")
    return text(reference.get("name")) or given.get("name") or file.stem


def _of_config_map(config: Manifest) -> list[PodTemplate]:
    """Airflow, Buildkite and others keep the pods that they start in a file of YAML."""
    found = [
        replace(each, path=("data", name), role=each.role or name, demand=PodDemand(), implied=True)
        for name, content in entries(config.object.get("data")).items()
        if POD_IN_TEXT.search(text(content))
        for each in pod_templates(entries(embedded(content)))
        if not each.per_node
    ]
    return [*config.templates, *found]


def _with_spec(manifest: Manifest, spec: Any) -> list[PodTemplate]:
    return pod_templates(manifest.object | {"spec": spec})


def _workflow_kind(reference: dict[str, Any]) -> str:
    return "ClusterWorkflowTemplate" if reference.get("clusterScope") else "WorkflowTemplate"


def _trainer_patches(spec: dict[str, Any]) -> Iterator[dict[str, Any]]:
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
