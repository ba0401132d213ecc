"""Finds the pod templates of any object by their shape."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from capacity.manifests import argo, gitlab, spark, tekton
from capacity.manifests.demand import PodTemplate, demands
from capacity.manifests.kinds import OTHER, api_group, kind_of
from capacity.scheduling import GROUP_PREFIX, POOL_LABEL
from capacity.values import UNKNOWN, Path, dig, entries, first, is_unknown, text

# Parts of an object that are merged into a template which is elsewhere.
PATCHES = ("podSpecOverrides", "podTemplateOverrides", "runtimePatches")
PLACEMENT = ("nodeSelector", "tolerations", "affinity")
SCHEDULING = (*PLACEMENT, "resourceClaims")
# Keys that lead to a template and say nothing of its role.
PLAIN_KEYS = ("spec", "template", "jobTemplate", "jobTargetRef", "podTemplate", "podSpec", "values")
# What an implied pod takes from the levels above it.
INHERITED = (*SCHEDULING, "priorityClassName", "runtimeClassName", "schedulerName", "volumes")
VALUES = {"values", "valuesObject"}
# Under these, Buildkite and SkyPilot take a part of a PodSpec.
PATCH_KEYS = {"podSpec", "podSpecPatch", "pod-spec-patch", "pod_config"}
# What adds to the pod that is under each of these keys.
COMPLETED_BY = {"plugins": "the pod-spec-patch of Buildkite's controller", "pod_config": "SkyPilot"}
MAX_DEPTH = 40
READERS: dict[str, Callable[[dict[str, Any]], Iterable[PodTemplate]]] = {
    "none": lambda _: (),
    "spark": spark.pod_templates,
    "tekton": tekton.pod_templates,
}


class _Step(NamedTuple):
    holder: Any  # a mapping or a list
    key: str | int


def pod_templates(manifest: dict[str, Any]) -> list[PodTemplate]:
    """In the order in which the object has them. It takes any value anywhere."""
    if path := kind_of(manifest).pod:  # It has a pod even while its spec is unknown.
        return list(_built_in(manifest, path))
    found = _find(manifest)
    # What was read from an object inside this one, or from a runner's config, has its demand.
    return [
        replace(template, demand=demand) if template.demand is PodTemplate.demand else template
        for template, demand in zip(
            found, demands(manifest, [each.path for each in found]), strict=True
        )
    ]


def _find(manifest: dict[str, Any]) -> list[PodTemplate]:
    kind = kind_of(manifest)
    if kind.reader in READERS:
        return list(READERS[kind.reader](manifest))
    return list(_search(manifest, manifest, ()))


def _built_in(manifest: dict[str, Any], path: Path) -> Iterator[PodTemplate]:
    holder = dig(manifest, *path[:-1])
    if isinstance(spec := dig(holder, "spec"), dict) or is_unknown(spec):
        yield PodTemplate(
            path=path,
            spec=spec,
            metadata=dig(holder, "metadata"),
            demand=demands(manifest, [path])[0],
            per_node=manifest["kind"] == "DaemonSet",
        )


def _search(
    manifest: dict[str, Any], value: Any, steps: tuple[_Step, ...]
) -> Iterator[PodTemplate]:
    if isinstance(value, str):
        yield from gitlab.pod_templates(value, _path(steps))
    elif len(steps) > MAX_DEPTH:
        return
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _search(manifest, item, (*steps, _Step(value, index)))
    elif not isinstance(value, dict):
        return
    elif steps and "apiVersion" in value and "kind" in value:  # an object inside another
        yield from _inner(value, _path(steps), _role(steps))
    elif argo.is_workflow(value):
        yield from argo.pod_templates(value, _path(steps), text(manifest.get("kind")))
        for path, role, created in argo.created_objects(value):
            yield from _inner(created, _path(steps) + path, role)
    elif gitlab.is_config(value):
        yield from gitlab.pod_templates(value, _path(steps))
    elif _is_pod_spec(manifest, value, steps):
        yield _template(manifest, steps, value)
    else:
        keys = (key for key in value if key not in ("metadata", "status", *PATCHES))
        found = [
            each
            for key in keys
            for each in _search(manifest, value[key], (*steps, _Step(value, key)))
        ]
        if _is_implied(manifest, value, steps, has_pods=bool(found)):
            yield _implied(manifest, value, steps)
        yield from found


def _is_implied(
    manifest: dict[str, Any], value: dict[str, Any], steps: tuple[_Step, ...], *, has_pods: bool
) -> bool:
    """Operators such as KServe build a pod from settings that give its size or name its pool."""
    asked = [
        name for key in ("limits", "requests") for name in entries(dig(value, "resources", key))
    ]
    if has_pods and not asked:
        return False
    names = (*asked, *entries(value.get("nodeSelector")))
    is_marked = any(name.startswith(("nvidia.com/", POOL_LABEL, GROUP_PREFIX)) for name in names)
    # Helm values size many things that are no pod, or that the chart leaves out.
    is_sized = ("cpu" in asked or "memory" in asked) and VALUES.isdisjoint(_path(steps))
    kind = kind_of(manifest)
    # Beside the templates of a known kind, a size is that of a container which the operator adds.
    if not (
        is_marked or (is_sized and (kind is OTHER or kind.parts)) or _path(steps) in kind.parts
    ):
        return False
    holders = (value, *(entries(step.holder) for step in steps))
    return "." in api_group(manifest) and not any(one.get("enabled") is False for one in holders)


def _implied(
    manifest: dict[str, Any], value: dict[str, Any], steps: tuple[_Step, ...]
) -> PodTemplate:
    holders = [value, *(entries(step.holder) for step in reversed(steps))]
    spec = {key: first(*(holder.get(key) for holder in holders)) for key in INHERITED}
    # CloudNativePG and others keep the selector and the tolerations under `affinity`.
    spec |= {key: inner for key in PLACEMENT if (inner := dig(spec["affinity"], key))}
    spec["containers"] = [{"resources": value.get("resources")}]
    return replace(_template(manifest, steps, spec), metadata=None, implied=True)


def _inner(manifest: Any, path: Path, role: str) -> list[PodTemplate]:
    found = [PodTemplate(path=(), spec=UNKNOWN)] if manifest is UNKNOWN else pod_templates(manifest)
    return [replace(each, path=path + each.path, role=each.role or role) for each in found]


def _is_pod_spec(manifest: dict[str, Any], value: dict[str, Any], steps: tuple[_Step, ...]) -> bool:
    containers = value.get("containers")
    if isinstance(containers, list) and any(map(_is_container, containers)):
        return True
    # An operator may bring the containers itself, as the one for GitHub's runners does.
    is_template = _path(steps[-2:]) == ("template", "spec")
    is_runner = api_group(manifest) == "actions.summerwind.dev"
    is_scheduled = any(value.get(key) for key in SCHEDULING)
    if is_scheduled and not manifest.get("kind") and not PATCH_KEYS.isdisjoint(_path(steps[-2:])):
        return True
    return is_template and (is_runner or is_unknown(containers) or is_scheduled)


def _is_container(value: Any) -> bool:
    return value is UNKNOWN or any(key in entries(value) for key in ("name", "image", "resources"))


def _path(steps: tuple[_Step, ...]) -> Path:
    return tuple(step.key for step in steps)


def _template(manifest: dict[str, Any], steps: tuple[_Step, ...], spec: Any) -> PodTemplate:
    return PodTemplate(
        path=_path(steps),
        spec=spec,
        metadata=dig(steps[-1].holder, "metadata") if steps else None,
        role=_role(steps),
        per_node=manifest.get("kind") == "DaemonSet",  # Other projects have such a kind too.
        completed_by=_completed_by(manifest, steps),
    )


def _completed_by(manifest: dict[str, Any], steps: tuple[_Step, ...]) -> str:
    if not manifest.get("kind"):
        return next((COMPLETED_BY[key] for key in _path(steps) if key in COMPLETED_BY), "")
    kind = kind_of(manifest)
    return f"its {kind.bases}" if dig(manifest, "spec", kind.bases) else kind.default_for


def _role(steps: tuple[_Step, ...]) -> str:
    """The innermost name on the way to the template."""
    for holder, key in reversed(steps):
        if isinstance(key, int):
            if name := text(first(dig(holder, key, "name"), dig(holder, key, "groupName"))):
                return name
        elif key not in PLAIN_KEYS:
            return str(key).removesuffix("Template").removesuffix("GroupSpec")
    return ""
