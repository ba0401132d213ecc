"""What bears on where pods run, and was not read or not applied."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from capacity.manifests.demand import PodTemplate
from capacity.manifests.drivers import drivers_of
from capacity.manifests.kinds import KINDS, OTHER, api_group, kind_of
from capacity.manifests.objects import Manifest
from capacity.manifests.patches import embedded
from capacity.manifests.shapes import INHERITED, MAX_DEPTH, PATCHES, SCHEDULING
from capacity.placement import Reason
from capacity.pods import REQUIRED, selects
from capacity.scheduling import GPU, POOL_LABEL
from capacity.values import Path, dig, dotted, entries, is_unknown, items, text

BUILT_IN = {name.lower(): name for name, kind in KINDS[""].items() if kind.pod}
# Volcano's filters are those of Kubernetes, and its queues and gangs are read.
SCHEDULERS = ("", "default-scheduler", "volcano")
RELEASES = ("Application", "ApplicationSet", "HelmChart", "HelmRelease", "Release")
# Keys as charts and operators spell them: gpu, nvidia.com/gpu, requestGPU, num_gpus, cpuLimit.
_AMOUNT = r"(.*/|spark\..*|num_?|n_?|requests?_?|limits?_?|min|max)?({})_?(count|requests?|limits?|per_?\w+)?"
GPU_KEY = re.compile(_AMOUNT.format("gpus?|accelerators?"), re.IGNORECASE)
SIZE_KEY = re.compile(_AMOUNT.format("cpus?|cores|memory"), re.IGNORECASE)
AMOUNT = re.compile(r"([\w-]+:)?0*\.?0*[1-9][\d.]*\s?[a-zA-Z]{0,3}\+?")
GPU_ANNOTATION = re.compile(r"(.*/)?v?gpu-?(fraction|memory|mem|cores?|count|number)")
RENDER = "check the rendered chart: `helm template CHART -f VALUES | poolctl check -f -`"
GIVE_PODS = "check the pods that it makes: `kubectl get pods -n {} -o yaml | poolctl check -f -`"
MAX_NAMED = 3
# Under these, a word such as `gpu` is a name of the user's own, or a ration.
SKIPPED = {"annotations", "data", "env", "hard", "labels", "matchLabels", "metadata", "selector"}


def _unread(what: str, fix: str, *others: str) -> Reason:
    return Reason("spec", "", what, fix, certain=False, alternatives=others)


def of_object(
    manifest: Manifest, templates: Sequence[PodTemplate], missing: Sequence[str]
) -> Iterator[Reason]:
    """`missing` is what the object names and was not given."""
    kind = kind_of(manifest.object)
    if missing:
        yield _unread(
            f"takes its pods from what was not given: {_some(missing)}",
            "give that in the same run, with one more -f",
            _fix(manifest),
        )
    elif kind.pod:
        # What kustomize patches may be only part of an object.
        if not manifest.doubt and not any(map(_has_containers, templates)):
            where = dotted((*kind.pod, "containers"))
            yield _unread(
                f"has no {where}, so it makes no pod", f"put its containers under {where}"
            )
    elif manifest.kind.lower() in BUILT_IN and not api_group(manifest.object):
        fix = f"write kind: {BUILT_IN[manifest.kind.lower()]}"
        yield _unread("has a kind that the API server does not know", fix)
    elif kind.reader == "shape":
        yield from _settings_left_over(manifest, templates)
    elif kind.reader != "none" and not templates and (found := _clues(manifest, ())):
        yield _unread(f"has {found} in a place where no pod is made of it", _fix(manifest))
    elif kind.reader == "tekton":
        roles = {template.role for template in templates}
        for own in items(dig(manifest.object, "spec", "taskRunSpecs")):
            name = text(dig(own, "pipelineTaskName"))
            if name not in roles and dig(own, "podTemplate") and not is_unknown(name):
                yield _unread(
                    f"has taskRunSpecs for {name}, which is no task of its pipeline",
                    f"set pipelineTaskName to one of: {_some(sorted(roles))}",
                )


def _has_containers(template: PodTemplate) -> bool:
    return is_unknown(template.spec) or bool(dig(template.spec, "containers"))


def _settings_left_over(manifest: Manifest, templates: Sequence[PodTemplate]) -> Iterator[Reason]:
    if manifest.kind and not api_group(manifest.object) and manifest.kind not in RELEASES:
        return  # Kubernetes' other core kinds run nothing.
    kind = kind_of(manifest.object)
    if dig(manifest.object, "spec", kind.borrows) or any(drivers_of(manifest.object)):
        return
    if kind is not OTHER and not (templates or kind.default_for or manifest.doubt):
        yield _unread("has no pod template with containers", "add one under spec", _fix(manifest))
    for path in (each.path for each in templates if kind.gang or kind.runners):
        if path[-1] in ("template", "leaderTemplate", "workerTemplate"):
            where = dotted(path)
            yield _unread(f"has no spec under {where}", f"move its pod's fields to {where}.spec")
    if not (found := _clues(manifest, templates)):
        return
    if _is_values(manifest):
        what = (
            f"sets {found}, as Helm values or a tool's settings do, and no pod was read from that"
        )
    elif templates:
        what = f"sets {found}, and that was not applied to its pods"
    elif kind is not OTHER:
        return
    else:
        what = f"sets {found}, and has no pod template that this check knows"
    yield _unread(what, _fix(manifest))


def _fix(manifest: Manifest) -> str:
    return RENDER if _is_values(manifest) else GIVE_PODS.format(manifest.namespace or "default")


def _is_values(manifest: Manifest) -> bool:
    return not manifest.kind or manifest.kind in RELEASES


def _clues(manifest: Manifest, templates: Sequence[PodTemplate]) -> str:
    """Where the object, outside its templates, shows that it runs pods or where they go."""
    read = {template.path for template in templates if not template.implied}
    for path in (template.path for template in templates if template.implied):
        read |= {(*path, "resources", "requests"), (*path, "resources", "limits")}
        read |= {(*path[:depth], key) for depth in range(len(path) + 1) for key in INHERITED}
    # A release can install anything, so only a size or a place says that it matters here.
    is_own = not templates and manifest.kind not in RELEASES
    # Beside its templates, a known kind only shares out the GPUs that they ask for.
    counts_gpus = not templates or kind_of(manifest.object) is OTHER
    counts_sizes = not templates or (counts_gpus and not _is_values(manifest))
    # Most of a program's own releases are add-ons, for which only a GPU or a pool is worth a word.
    is_add_on = bool(manifest.urn) and _is_values(manifest)
    gpus, others = [], []
    for path, holder in _mappings(manifest.object, (), read):
        for key, value in holder.items():
            if not value or (*path, key) in read:
                continue
            is_amount = not isinstance(value, (dict, list)) and AMOUNT.fullmatch(str(value)[:40])
            if counts_gpus and GPU_KEY.fullmatch(key) and (is_amount or _is_counted(value)):
                gpus.append(dotted((*path, key)))
            elif is_add_on:
                others += [dotted((*path, key))] if POOL_LABEL in entries(value) else []
            elif (
                (is_amount and counts_sizes and SIZE_KEY.fullmatch(key))
                or _is_placement(manifest, key, value)
                or (is_own and _is_container(manifest, holder, key))
            ):
                others.append(dotted((*path, key)))
    return _some(gpus or others)


def _mappings(value: Any, path: Path, read: set[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    if path in read or len(path) > MAX_DEPTH:
        return
    if isinstance(value, dict):
        yield path, value
    inside = enumerate(value) if isinstance(value, list) else entries(value).items()
    for key, item in inside:
        # A key with a colon is a Pulumi stack's.
        is_skipped = key in SKIPPED or key in ("status", *PATCHES) or ":" in str(key)
        if key in ("values", "valuesContent") and isinstance(item, str):
            item = embedded(item)
        if isinstance(item, (dict, list)) and not is_skipped:
            yield from _mappings(item, (*path, key), read)


def _is_counted(value: Any) -> bool:
    """Such as `gpu: {count: 2}`, or SkyPilot's `accelerators: {H100: 8}`."""
    return any(type(number) is int and number > 0 for number in entries(value).values())


def _is_placement(manifest: Manifest, key: str, value: Any) -> bool:
    """Many objects that run nothing select nodes, and only those that run pods tolerate a taint."""
    if key == "nodeSelector" and isinstance(value, dict):
        is_usual = value.keys() <= {"kubernetes.io/os"}
        return not is_usual and (_is_values(manifest) or kind_of(manifest.object) is not OTHER)
    return key == "tolerations" and isinstance(value, list)


def _is_container(manifest: Manifest, holder: dict[str, Any], key: str) -> bool:
    if not manifest.kind:
        names_one = not {"repository", "tag"}.isdisjoint(entries(holder[key]))
        return key == "replicaCount" or (key == "image" and names_one)
    # A machine's image, or a repository to watch, has no tag and no command.
    is_run = not holder.keys().isdisjoint(("replicas", "command", "args", "env", "resources"))
    if key == "minReplicas":
        return not any(name.endswith("Ref") for name in holder)  # An autoscaler names its target.
    return key in ("containers", "inference", "predictor") or (
        key == "image" and (is_run or ":" in text(holder[key]).rpartition("/")[2])
    )


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - MAX_NAMED:,} more" if distinct[MAX_NAMED:] else ""
    return ", ".join(distinct[:MAX_NAMED]) + more


def gpu_annotations(template: PodTemplate) -> Iterator[Reason]:
    """The node that such a pod needs does not show in its spec."""
    for key in entries(dig(template.metadata, "annotations")):
        if GPU_ANNOTATION.fullmatch(key):
            yield Reason(
                "resource",
                key,
                f"asks for a GPU in the annotation {key}, which the autoscaler does not read",
                f"ask for {GPU}: 1 under limits",
                certain=False,
            )


def of_template(manifest: Manifest, template: PodTemplate) -> Iterator[Reason]:
    kind, spec = kind_of(manifest.object), entries(template.spec)
    for depth in range(len(template.path)) if kind.pod else ():
        holder = entries(dig(manifest.object, *template.path[:depth]))
        for key in sorted(holder.keys() & SCHEDULING):
            yield _unread(
                f"has {key} outside the pod's spec, where it has no effect",
                f"move it to {dotted((*template.path, key))}",
            )
    if (scheduler := text(spec.get("schedulerName"))) not in SCHEDULERS:
        yield _unread(
            f"is placed by {scheduler}, and was checked by the rules of Kubernetes' own scheduler",
            f"remove schedulerName, unless {scheduler} runs on the cluster",
        )
    for gate in (text(dig(each, "name")) for each in items(spec.get("schedulingGates"))):
        if not gate.startswith("kueue.x-k8s.io/"):
            yield _unread(
                f"waits for something to remove its scheduling gate {gate}",
                "remove schedulingGates, unless a controller of yours does",
            )


class Neighbours:
    """The labels of the pods that were given, for those that must run beside another."""

    def __init__(self, templates: Iterable[PodTemplate]) -> None:
        self._templates = templates

    @cached_property
    def _labels(self) -> dict[tuple[str, str], dict[str, Any]]:
        """By a key and its value. Pods with the same labels count once."""
        found: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        for template in self._templates:
            labels = entries(dig(template.metadata, "labels"))
            for key, value in labels.items():
                found[key, text(value)].setdefault(str(labels), labels)
        return found

    def missing_for(self, template: PodTemplate) -> Iterator[Reason]:
        for term in items(dig(template.spec, "affinity", "podAffinity", REQUIRED)):
            selector = dig(term, "labelSelector")
            wanted = [*entries(dig(selector, "matchLabels")).items()] or [
                (text(dig(each, "key")), value)
                for each in items(dig(selector, "matchExpressions"))
                if dig(each, "operator") == "In"
                for value in items(each.get("values"))
            ]
            candidates = (
                labels
                for key, value in wanted
                for labels in self._labels[key, text(value)].values()
            )
            if wanted and not any(selects(selector, labels) for labels in candidates):
                yield _unread(
                    f"must run beside a pod with {_some(f'{k}={text(v)}' for k, v in wanted)}, "
                    "which is not among the manifests",
                    "give that pod's manifest in the same run",
                )
