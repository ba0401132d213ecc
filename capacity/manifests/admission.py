"""What the API server adds to a pod, or refuses it for, by its classes and its namespace."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from capacity.manifests.demand import PodTemplate
from capacity.manifests.objects import Manifest, Objects
from capacity.manifests.patches import merged
from capacity.manifests.refusals import Problem
from capacity.pods import Pod
from capacity.quantities import quantity
from capacity.values import dig, each, entries, first, is_unknown, items, text

NAMESPACE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
NAMESPACE_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
WHITELIST = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
# NVIDIA's operator makes these, and they have no `scheduling`.
PLAIN_RUNTIMES = ("nvidia", "nvidia-cdi", "nvidia-legacy")
CONTAINERS = ("containers", "initContainers")


class Admitted(NamedTuple):
    pod: Pod
    priority_class: str = ""
    unseen: tuple[str, ...] = ()  # what may add tolerations, and is not among the manifests
    refused: tuple[Problem, ...] = ()


class Admission:
    def __init__(self, objects: Objects, plugins: Collection[str] = ()) -> None:
        """`plugins` are the admission plugins that the cluster turns on."""
        self._objects, self._plugins = objects, plugins
        # With their names, by namespace.
        self._ranges: dict[str, list[tuple[str, dict[str, Any]]]] = defaultdict(list)
        for limits in objects.all("LimitRange"):
            self._ranges[limits.namespace or "default"] += [
                (limits.name, entries(item)) for item in items(dig(limits.object, "spec", "limits"))
            ]
        classes = objects.all("PriorityClass")
        self._default_class = next((c.name for c in classes if c.object.get("globalDefault")), "")

    def default_limits(self, namespace: str) -> set[str]:
        """The resources for which a container there needs no limit of its own."""
        return {name for _, item in self._ranges.get(namespace, ()) for name in _limits_of(item)}

    def admit(self, manifest: Manifest, template: PodTemplate, namespace: str) -> Admitted:
        if not isinstance(template.spec, dict):
            return Admitted(Pod.from_spec(template.spec))
        spec = _unbound(template.spec, manifest)
        refused: list[Problem] = []
        if ranges := self._ranges.get(namespace):
            spec = _with_defaults(spec, ranges)
            refused += _out_of_range(spec, ranges)
        unseen = [template.completed_by] if template.completed_by else []
        additions = []
        if name := spec.get("runtimeClassName"):
            if runtime := self._objects.get("RuntimeClass", text(name)):
                overhead = first(dig(runtime, "overhead", "podFixed"), spec.get("overhead"))
                spec = spec | {"overhead": overhead}
                additions.append(entries(runtime.get("scheduling")))
            elif name not in PLAIN_RUNTIMES:
                unseen.append(f"the RuntimeClass {text(name)}".rstrip())
        priority_class = text(spec.get("priorityClassName") or self._default_class)
        if given := self._objects.get("PriorityClass", priority_class):
            spec = spec | {"priority": given.get("value"), "priorityClassName": priority_class}
        own = self._objects.get("Namespace", namespace)
        notes = entries(dig(own, "metadata", "annotations"))
        if "PodNodeSelector" in self._plugins:
            pairs = (p.partition("=") for p in text(notes.get(NAMESPACE_SELECTOR)).split(",") if p)
            additions.append({"nodeSelector": {k.strip(): value.strip() for k, _, value in pairs}})
        if "PodTolerationRestriction" in self._plugins:
            unseen += [] if own else [f"the Namespace {namespace}"]
            additions.append({"tolerations": _json_list(notes.get(NAMESPACE_TOLERATIONS))})
            if allowed := _json_list(notes.get(WHITELIST)):
                refused += _not_whitelisted(spec, additions, allowed, namespace)
        pod = completed(Pod.from_spec(spec, dig(template.metadata, "labels")), additions)
        return Admitted(pod, priority_class, tuple(unseen), tuple(refused))


def completed(pod: Pod, additions: Iterable[dict[str, Any]]) -> Pod:
    """With the selectors and the tolerations of these parts of a PodSpec."""
    for added in map(Pod.from_spec, additions):
        pod = replace(
            pod,
            selector=tuple(dict.fromkeys(pod.selector + added.selector)),
            tolerations=pod.tolerations + added.tolerations,
            unknown=pod.unknown | added.unknown,
        )
    return pod


def _unbound(spec: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """A pod that was read from a cluster names the node that it got, which is no demand of its own."""
    if manifest.kind != "Pod" or not dig(manifest.object, "metadata", "uid"):
        return spec
    is_daemon = "DaemonSet" in each(dig(manifest.object, "metadata", "ownerReferences"), "kind")
    return {
        key: value
        for key, value in spec.items()
        if key != "nodeName" and not (is_daemon and key == "affinity")
    }


def _limits_of(item: dict[str, Any]) -> dict[str, Any]:
    """Those that one item of a LimitRange gives to a container."""
    is_for_one = item.get("type") == "Container"
    return entries(item.get("max")) | entries(item.get("default")) if is_for_one else {}


def _with_defaults(
    spec: dict[str, Any], ranges: list[tuple[str, dict[str, Any]]]
) -> dict[str, Any]:
    """A container's or the pod's own limit stands in for its request before a LimitRange gets its turn."""
    default_limits: dict[str, Any] = {}
    default_requests: dict[str, Any] = {}
    for _, item in reversed(ranges):
        if item.get("type") == "Container":
            limits = _limits_of(item)
            default_limits |= limits
            default_requests |= (
                entries(item.get("min")) | limits | entries(item.get("defaultRequest"))
            )
    if limits := entries(dig(spec, "resources", "limits")):
        settled = Pod.from_spec(spec | {"overhead": None}).requests
        requests = {name: f"{amount:f}" for name, amount in settled if name in limits}
        requests |= entries(dig(spec, "resources", "requests"))
        spec = spec | {"resources": {"limits": limits, "requests": requests}}

    def filled(container: Any) -> Any:
        own = [dig(container, "resources", key) for key in ("limits", "requests")]
        if not isinstance(container, dict) or not all(isinstance(n, dict | None) for n in own):
            return container
        limits, requests = (merged({}, entries(amounts)) for amounts in own)  # without nulls
        resources = {
            "limits": default_limits | limits,
            "requests": default_requests | limits | requests,
        }
        return container | {"resources": resources}

    return spec | {key: list(map(filled, items(spec.get(key)))) for key in CONTAINERS}


def _out_of_range(
    spec: dict[str, Any], ranges: list[tuple[str, dict[str, Any]]]
) -> Iterator[Problem]:
    containers = {
        f"the container {text(dig(container, 'name'))}".rstrip(): entries(
            dig(container, "resources")
        )
        for key in CONTAINERS
        for container in spec[key]
    }
    for name, item in ranges:
        if item.get("type") == "Container":
            for who, resources in containers.items():
                yield from _beyond(who, resources, name, item)
        elif item.get("type") == "Pod" and not Pod.from_spec(spec).unknown:
            totals = {bound: _total(spec, bound) for bound in ("requests", "limits")}
            yield from _beyond("the whole pod", totals, name, item)


def _total(spec: dict[str, Any], bound: str) -> dict[str, str]:
    """Limits add up over a pod as requests do."""

    def only(holder: Any) -> dict[str, Any]:
        return entries(holder) | {"resources": {"requests": dig(holder, "resources", bound)}}

    parts = only(spec) | {key: list(map(only, items(spec.get(key)))) for key in CONTAINERS}
    return {name: f"{amount.normalize():f}" for name, amount in Pod.from_spec(parts).requests}


def _beyond(
    who: str, resources: dict[str, Any], name: str, item: dict[str, Any]
) -> Iterator[Problem]:
    requests, limits = (entries(resources.get(key)) for key in ("requests", "limits"))
    source = f"the LimitRange {name}"
    for key in ("min", "max", "maxLimitRequestRatio", "default"):
        bounds = _limits_of(item) if key == "default" else entries(item.get(key))
        for resource, written in bounds.items():
            own = requests.get(resource), limits.get(resource)
            request, limit, bound = map(quantity, (*own, written))
            if bound is None or any(map(is_unknown, (*own, *resources.values()))):
                continue
            is_exact = "/" in resource and request is not None and request != limit
            if key == "min" and min(request or 0, first(limit, bound)) < bound:
                yield (
                    f"has less {resource} for {who} than {source} allows",
                    f"give {who} a request and a limit of at least {resource}: {written}",
                )
            elif key == "max" and (limit is None or max(limit, request or 0) > bound):
                yield (
                    f"has {'no limit on' if limit is None else 'more'} {resource} for {who}, "
                    f"and {source} allows {written}",
                    f"give {who} a request and a limit of at most {resource}: {written}",
                )
            elif key == "default" and limit == bound and ((request or 0) > bound or is_exact):
                yield (
                    f"requests {resource}: {own[0]} for {who}, and {source} limits it to {written}",
                    f"give {who} its own limit of {resource}: {own[0]}",
                )
            elif key.endswith("Ratio") and not (request and limit and limit <= request * bound):
                yield (
                    f"has no {resource} limit for {who} within {written} times its request, "
                    f"as {source} requires",
                    f"give {who} a request and a limit of {resource} that are equal",
                )


def _json_list(annotation: Any) -> list[Any]:
    try:
        return items(json.loads(text(annotation)))
    except (ValueError, RecursionError):
        return []


def _not_whitelisted(
    spec: dict[str, Any], additions: list[dict[str, Any]], allowed: list[Any], namespace: str
) -> Iterator[Problem]:
    """The list must also have the tolerations that Kubernetes adds to every pod."""
    pod = Pod.from_spec(spec)
    tolerations = [
        entries(t) for part in (spec, *additions) for t in items(part.get("tolerations"))
    ]
    added: list[dict[str, Any]] = [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
        if not any(
            t.key in (key, None) and t.effect in ("NoExecute", None) for t in pod.tolerations
        )
    ]
    if not {"cpu", "memory"}.isdisjoint([*dict(pod.requests), *_total(spec, "limits")]):
        key = "node.kubernetes.io/memory-pressure"
        added.append({"key": key, "operator": "Exists", "effect": "NoSchedule"})
    lacking = [
        toleration
        for toleration in (*tolerations, *added)
        if not any(_covers(entries(entry), toleration) for entry in allowed)
    ]
    if lacking and "tolerations" not in pod.unknown:
        keys = ", ".join(text(toleration.get("key")) or "every taint" for toleration in lacking)
        yield (
            f"gets a toleration of {keys}, which the whitelist of the Namespace {namespace} lacks",
            f"add {', '.join(json.dumps(t, default=str) for t in lacking)} to its annotation {WHITELIST}",
        )


def _covers(entry: dict[str, Any], toleration: dict[str, Any]) -> bool:
    fields = ("key", "operator", "value", "effect")
    key, operator, value, effect = wide = [text(entry.get(name)) for name in fields]
    own = [text(toleration.get(name)) for name in fields]
    most, seconds = (quantity(t.get("tolerationSeconds")) for t in (entry, toleration))
    if effect == "NoExecute" and most is not None and (seconds is None or seconds > most):
        return False
    is_wider = key in ("", own[0]) if operator == "Exists" else [key, "Equal", value] == own[:3]
    return wide == own or (is_wider and effect in ("", own[3]))
