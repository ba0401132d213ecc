"""The pods of an Argo workflow: one for each template that runs a container."""

from collections.abc import Iterator
from typing import Any

from capacity.manifests.patches import embedded, merged, patched
from capacity.manifests.template import PodTemplate
from capacity.values import Path, dig, entries, items, text

RUNS = ("container", "script", "containerSet")
# A template's own value replaces the workflow's. The two are not merged.
INHERITED = ("nodeSelector", "affinity", "tolerations")


def is_workflow(spec: dict[str, Any]) -> bool:
    return any(
        _runs(template) or dig(template, "resource", "manifest") for _, template in _templates(spec)
    )


def pod_templates(workflow: dict[str, Any], path: Path, kind: str) -> Iterator[PodTemplate]:
    # Templates with no entry point are a library, and run with the settings of the workflow that
    # calls them.
    is_library = kind.endswith("WorkflowTemplate") and not workflow.get("entrypoint")
    is_partial = is_library or "workflowTemplateRef" in workflow
    defaults = entries(workflow.get("templateDefaults"))
    for where, own in _templates(workflow):
        if not _runs(own):
            continue
        template = entries(
            merged({key: defaults[key] for key in defaults if key in own or key not in RUNS}, own)
        )
        spec = {key: template.get(key) or workflow.get(key) for key in INHERITED}
        spec |= {
            "containers": _containers(template),
            "initContainers": template.get("initContainers"),
        }
        yield PodTemplate(
            path=path + where,
            spec=patched(patched(spec, workflow.get("podSpecPatch")), template.get("podSpecPatch")),
            metadata=merged(workflow.get("podMetadata"), template.get("metadata") or {}),
            role=text(template.get("name")),
            completed_by="another workflow"
            if is_partial and not template.get("tolerations")
            else "",
        )


def created_objects(workflow: dict[str, Any]) -> Iterator[tuple[Path, str, Any]]:
    """What its `resource` templates create, with their paths and names.

    UNKNOWN where that is not YAML yet.
    """
    for where, template in _templates(workflow):
        manifest = text(dig(template, "resource", "manifest"))
        # A workflow inside it could hold yet another, without end.
        if dig(template, "resource", "action") in ("create", "apply") and "container" in manifest:
            yield (
                where,
                text(template.get("name")),
                embedded(manifest.replace("manifest:", "unread:")),
            )


def _templates(workflow: dict[str, Any]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Those with a name, and those that a step or a task holds inline."""
    for index, template in enumerate(map(entries, items(workflow.get("templates")))):
        yield ("templates", index), template
        steps = [step for group in items(template.get("steps")) for step in items(group)]
        for call in (*steps, *items(dig(template, "dag", "tasks"))):
            if isinstance(inline := dig(call, "inline"), dict):
                yield ("templates", index), inline | {"name": call.get("name")}


def _runs(template: dict[str, Any]) -> bool:
    return any(isinstance(template.get(key), dict) for key in RUNS)


def _containers(template: dict[str, Any]) -> list[Any]:
    main = [
        template[key] | {"name": "main"}
        for key in ("container", "script")
        if isinstance(template.get(key), dict)
    ]
    return [
        *main,
        *items(dig(template, "containerSet", "containers")),
        *items(template.get("sidecars")),
    ]
