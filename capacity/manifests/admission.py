"""What is added to a pod before the scheduler sees it: by its RuntimeClass, its namespace and its Kueue queue."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

from capacity.manifests.objects import Manifest
from capacity.manifests.template import PodTemplate
from capacity.pods import Pod
from capacity.values import UNKNOWN, dig, each, entries, first, items, text

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
NAMESPACE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
NAMESPACE_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
CLUSTER_WIDE = ("ClusterQueue", "Namespace", "ResourceFlavor", "RuntimeClass")
MAX_FLAVOR_CHOICES = 256


class Admission:
    def __init__(self, manifests: Iterable[Manifest], plugins: Collection[str] = ()) -> None:
        """`plugins` are the admission plugins that the cluster turns on."""
        self._plugins = plugins
        # By kind, namespace and name.
        self._objects: dict[tuple[str, str, str], dict[str, Any]] = {}
        # containers' requests, by namespace.
        self._defaults: dict[str, dict[str, Any]] = defaultdict(dict)
        for manifest in manifests:
            kind, namespace = manifest.kind, manifest.namespace or "default"
            if kind in CLUSTER_WIDE or kind == "LocalQueue":
                self._objects[kind, "" if kind in CLUSTER_WIDE else namespace, manifest.name] = (
                    manifest.object
                )
            elif kind == "LimitRange":
                self._defaults[namespace] = (
                    _default_requests(manifest.object) | self._defaults[namespace]
                )

    def admit(
        self, manifest: Manifest, template: PodTemplate, namespace: str
    ) -> tuple[list[Pod], list[str]]:
        """The pod once for each choice of Kueue flavors, and what is out of sight that may add tolerations."""
        if not isinstance(template.spec, dict):
            return [Pod.from_spec(template.spec)], []
        spec = _with_defaults(_unbound(template.spec, manifest), self._defaults.get(namespace))
        unseen = [template.completed_by] if template.completed_by else []
        additions = self._of_namespace(namespace, unseen)
        if name := spec.get("runtimeClassName"):
            if runtime := self._objects.get(("RuntimeClass", "", text(name))):
                spec = spec | {
                    "overhead": first(dig(runtime, "overhead", "podFixed"), spec.get("overhead"))
                }
                additions.append(entries(runtime.get("scheduling")))
            else:
                unseen.append(f"the RuntimeClass {text(name)}".rstrip())
        pod = _with(Pod.from_spec(spec, dig(template.metadata, "labels")), additions)
        queue = first(
            *(
                dig(owner, "labels", QUEUE_LABEL)
                for owner in (dig(manifest.object, "metadata"), template.metadata)
            )
        )
        if queue is None and ("LocalQueue", namespace, "default") in self._objects:
            queue = "default"
        choices = (
            self._flavors(pod, text(queue), namespace) if queue and queue is not UNKNOWN else [()]
        )
        if not choices:
            unseen.append(f"a flavor of the Kueue queue {text(queue)}")
        if unseen:
            pod = replace(pod, unknown=pod.unknown | {"tolerations"})
        return [_with(pod, flavors) for flavors in choices or [()]], unseen

    def _of_namespace(self, name: str, unseen: list[str]) -> list[dict[str, Any]]:
        if not self._plugins:
            return []
        namespace = self._objects.get(("Namespace", "", name))
        annotations = entries(dig(namespace, "metadata", "annotations"))
        added: dict[str, Any] = {}
        if "PodNodeSelector" in self._plugins:
            pairs = (
                pair.partition("=")
                for pair in text(annotations.get(NAMESPACE_SELECTOR)).split(",")
                if pair
            )
            added["nodeSelector"] = {key.strip(): value.strip() for key, _, value in pairs}
        if "PodTolerationRestriction" in self._plugins:
            if not namespace:
                unseen.append(f"the Namespace {name}")
            with suppress(ValueError, RecursionError):
                added["tolerations"] = json.loads(text(annotations.get(NAMESPACE_TOLERATIONS)))
        return [added]

    def _flavors(self, pod: Pod, queue: str, namespace: str) -> list[tuple[dict[str, Any], ...]]:
        """Kueue picks one flavor for each group of resources.

        Empty where part of the queue is out of sight.
        """
        local = self._objects.get(("LocalQueue", namespace, queue))
        cluster_queue = self._objects.get(
            ("ClusterQueue", "", text(dig(local, "spec", "clusterQueue")))
        )
        if not cluster_queue:
            return []
        requested = ["pods", *dict(pod.requests)]
        groups = []
        for group in items(dig(cluster_queue, "spec", "resourceGroups")):
            if any(resource in requested for resource in items(dig(group, "coveredResources"))):
                names = each(dig(group, "flavors"), "name")
                flavors = [self._objects.get(("ResourceFlavor", "", text(name))) for name in names]
                if not all(flavors):
                    return []
                groups.append([_scheduling_of(flavor) for flavor in flavors])
        choices = list(islice(product(*groups), MAX_FLAVOR_CHOICES + 1))
        return choices if len(choices) <= MAX_FLAVOR_CHOICES else []


def _scheduling_of(flavor: Any) -> dict[str, Any]:
    return {
        "nodeSelector": dig(flavor, "spec", "nodeLabels"),
        "tolerations": dig(flavor, "spec", "tolerations"),
    }


def _with(pod: Pod, additions: Iterable[dict[str, Any]]) -> Pod:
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


def _default_requests(limit_range: dict[str, Any]) -> dict[str, Any]:
    """The API server fills `defaultRequest` in from `default`, then from `max`, and last from `min`."""
    requests: dict[str, Any] = {}
    for limit in items(dig(limit_range, "spec", "limits")):
        if dig(limit, "type") == "Container":
            for key in ("min", "max", "default", "defaultRequest"):
                requests |= entries(limit.get(key))
    return requests


def _with_defaults(spec: dict[str, Any], defaults: dict[str, Any] | None) -> dict[str, Any]:
    """A container's or the pod's own limit stands in for its request before a LimitRange gets its turn."""
    if not defaults:
        return spec
    if limits := entries(dig(spec, "resources", "limits")):
        settled = Pod.from_spec(spec | {"overhead": None}).requests
        requests = {name: f"{amount:f}" for name, amount in settled if name in limits}
        requests |= entries(dig(spec, "resources", "requests"))
        spec = spec | {"resources": {"limits": limits, "requests": requests}}

    def filled(container: Any) -> Any:
        own = [dig(container, "resources", key) for key in ("limits", "requests")]
        is_readable = all(isinstance(amounts, dict | None) for amounts in own)
        if not isinstance(container, dict) or not is_readable:
            return container
        return container | {"resources": {"requests": defaults | entries(own[0]) | entries(own[1])}}

    return spec | {
        key: list(map(filled, items(spec.get(key)))) for key in ("containers", "initContainers")
    }
