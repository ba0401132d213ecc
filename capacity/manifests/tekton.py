"""The pods of Tekton: one for each task, with a container for each step."""

from collections.abc import Iterator
from typing import Any

from capacity.manifests.demand import PodTemplate
from capacity.manifests.patches import merged
from capacity.values import Path, dig, entries, first, items, text


def pod_templates(manifest: dict[str, Any]) -> Iterator[PodTemplate]:
    """Only a run says where the pods go. A task whose steps are elsewhere is checked for that alone."""
    spec = entries(manifest.get("spec"))
    shared = entries(first(spec.get("podTemplate"), dig(spec, "taskRunTemplate", "podTemplate")))
    is_run = text(manifest.get("kind")).endswith("Run")
    overrides = {
        text(dig(each, "pipelineTaskName")): (("spec", "taskRunSpecs", index), entries(each))
        for index, each in enumerate(items(spec.get("taskRunSpecs")))
    }
    tasks = list(_tasks(spec))
    if "pipelineRef" in spec:
        tasks += [(path, name, {}, {}) for name, (path, _) in overrides.items()]
    for path, role, task, holder in tasks:
        # A TaskRun holds for its one task what a PipelineRun holds under `taskRunSpecs`.
        where, own = overrides.get(role, (path, spec))
        own_template = entries(first(own.get("podTemplate"), own.get("taskPodTemplate")))
        scheduling = shared | {key: v for key, v in own_template.items() if v is not None}
        containers = [{"resources": _resources(each)} for each in _containers(task, own)]
        volumes = [*items(scheduling.get("volumes")), *_workspaces(spec, holder)]
        if scheduling or containers:
            yield PodTemplate(
                path=where if "timeout" in own else path,
                spec=scheduling | {"containers": containers, "volumes": volumes},
                role=role,
                completed_by="" if is_run else "the podTemplate of a TaskRun or a PipelineRun",
            )


def _workspaces(run: dict[str, Any], holder: dict[str, Any]) -> list[Any]:
    """Those of the run that the task mounts, as a pod's volumes."""
    used = [first(dig(w, "workspace"), dig(w, "name")) for w in items(holder.get("workspaces"))]
    return [
        workspace | {"ephemeral": workspace}  # Both keep a volumeClaimTemplate under that name.
        for workspace in map(entries, items(run.get("workspaces")))
        if workspace.get("name") in used
    ]


def _containers(task: dict[str, Any], run: dict[str, Any]) -> Iterator[Any]:
    for part in ("step", "sidecar"):
        if part == "step" and run.get("computeResources"):  # They replace those of all the steps.
            yield run
            continue
        changes = items(first(run.get(f"{part}Specs"), run.get(f"{part}Overrides")))
        by_name = {text(dig(change, "name")): change for change in changes}
        for each in items(task.get(f"{part}s")):
            whole = merged(task.get("stepTemplate"), each) if part == "step" else each
            change = by_name.get(text(dig(each, "name")))
            yield merged(whole, change) if change else whole


def _resources(container: Any) -> Any:
    return first(dig(container, "computeResources"), dig(container, "resources"))


def _tasks(
    spec: dict[str, Any], path: Path = ("spec",)
) -> Iterator[tuple[Path, str, dict[str, Any], dict[str, Any]]]:
    """Each with what holds it: a run, or a pipeline's task, which may also hold another pipeline."""
    own = entries(spec.get("taskSpec")) or spec
    if "steps" in own or "taskRef" in spec or "pipelineRef" in spec:
        yield path, text(spec.get("name")), own, spec
    if inner := entries(spec.get("pipelineSpec")):
        yield from _tasks(inner, (*path, "pipelineSpec"))
    for key in ("tasks", "finally"):
        for index, task in enumerate(items(spec.get(key))):
            yield from _tasks(entries(task), (*path, key, index))
