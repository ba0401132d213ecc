"""The pods of Tekton: one for each task, with a container for each step."""

from collections.abc import Iterator
from typing import Any

from capacity.manifests.patches import merged
from capacity.manifests.template import PodTemplate
from capacity.values import Path, dig, entries, first, items, text

KINDS = ("Task", "ClusterTask", "TaskRun", "Pipeline", "PipelineRun")


def pod_templates(manifest: dict[str, Any]) -> Iterator[PodTemplate]:
    """Only a run says where the pods go. One that names its tasks is checked for that alone."""
    spec = entries(manifest.get("spec"))
    scheduling = entries(
        first(spec.get("podTemplate"), dig(spec, "taskRunTemplate", "podTemplate"))
    )
    is_whole = text(manifest.get("kind")).endswith("Run") and not spec.get("taskRunSpecs")
    tasks = list(_tasks(spec)) or ([(("spec",), "", {})] if scheduling else [])
    for path, role, task in tasks:
        steps = [merged(task.get("stepTemplate"), step) for step in items(task.get("steps"))]
        # A TaskRun's own resources replace those of its steps.
        whole_task = (
            [{"computeResources": spec["computeResources"]}]
            if spec.get("computeResources")
            else steps
        )
        containers = [
            {"resources": first(dig(each, "computeResources"), dig(each, "resources"))}
            for each in (*whole_task, *items(task.get("sidecars")))
        ]
        yield PodTemplate(
            path=path,
            spec=scheduling | {"containers": containers},
            role=role,
            completed_by="" if is_whole else "the podTemplate of a TaskRun or a PipelineRun",
        )


def _tasks(
    spec: dict[str, Any], path: Path = ("spec",)
) -> Iterator[tuple[Path, str, dict[str, Any]]]:
    """A pipeline's task holds its steps as a run does, or holds another pipeline."""
    if "steps" in (own := entries(spec.get("taskSpec")) or spec):
        yield path, text(spec.get("name")), own
    if inner := entries(spec.get("pipelineSpec")):
        yield from _tasks(inner, (*path, "pipelineSpec"))
    for key in ("tasks", "finally"):
        for index, task in enumerate(items(spec.get(key))):
            yield from _tasks(entries(task), (*path, key, index))
