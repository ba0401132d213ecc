"""The pods of an Argo workflow: one for each template that runs a container."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from capacity.manifests.demand import PodTemplate
from capacity.manifests.patches import embedded, merged, patched
from capacity.values import Path, dig, each, entries, first, items, text

RUNS = ("container", "script", "containerSet")
MAX_CALLERS = 16  # with settings of their own, for one template
# A template's own value replaces the workflow's. The two are not merged.
INHERITED = ("nodeSelector", "affinity", "tolerations")
# The PodSpec's field, and its name in a template and in the workflow.
RENAMED = (
    ("priorityClassName", "priorityClassName", "podPriorityClassName"),
    ("resourceClaims", "resourceClaims", "resourceClaims"),
    ("resources", "podResources", "podResources"),
    ("schedulerName", "schedulerName", "schedulerName"),
)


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
    # The steps or the DAG that call a template come between it and the workflow.
    callers: dict[str, dict[str, Any]] = defaultdict(dict)
    for caller in items(workflow.get("templates")):
        settings = {key: value for key in INHERITED if (value := dig(caller, key))}
        for call in calls(caller):
            name = first(
                call.get("template"), dig(call, "templateRef", "template"), call.get("name")
            )
            callers[text(name)][str(settings)] = settings
    for where, own in _templates(workflow):
        if not _runs(own):
            continue
        template = entries(
            merged({key: defaults[key] for key in defaults if key in own or key not in RUNS}, own)
        )
        role = text(template.get("name"))
        for caller in list(callers[role].values())[:MAX_CALLERS] or [{}]:
            yield PodTemplate(
                path=path + where,
                spec=_spec(template, workflow | caller),
                metadata=merged(workflow.get("podMetadata"), template.get("metadata") or {}),
                role=role,
                completed_by="another workflow"
                if is_partial and not template.get("tolerations")
                else "",
            )


def _spec(template: dict[str, Any], workflow: dict[str, Any]) -> Any:
    spec = {key: template.get(key) or workflow.get(key) for key in INHERITED}
    spec |= {key: template.get(own) or workflow.get(shared) for key, own, shared in RENAMED}
    claims = (
        {"name": dig(claim, "metadata", "name"), "ephemeral": {"volumeClaimTemplate": claim}}
        for claim in items(workflow.get("volumeClaimTemplates"))
    )
    volumes = (*items(workflow.get("volumes")), *items(template.get("volumes")), *claims)
    containers = _containers(template)
    holders = (*containers, template.get("containerSet"))
    mounted = {text(name) for one in holders for name in each(dig(one, "volumeMounts"), "name")}
    spec |= {
        "containers": containers,
        "initContainers": template.get("initContainers"),
        "volumes": [volume for volume in volumes if text(dig(volume, "name")) in mounted],
    }
    return patched(patched(spec, workflow.get("podSpecPatch")), template.get("podSpecPatch"))


def calls(template: Any) -> list[dict[str, Any]]:
    """Its steps, or the tasks of its DAG."""
    steps = [step for group in items(dig(template, "steps")) for step in items(group)]
    return list(map(entries, (*steps, *items(dig(template, "dag", "tasks")))))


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
        for call in calls(template):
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
