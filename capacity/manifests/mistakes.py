"""Slips in a manifest that bear on where its pod runs.

The API server refuses them, and Helm drops some in silence.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from capacity.manifests import kinds
from capacity.manifests.objects import Manifest
from capacity.manifests.shapes import SCHEDULING
from capacity.manifests.template import PodTemplate
from capacity.scheduling import GPU
from capacity.values import dig, entries, items

KEYS = (*SCHEDULING, "containers", "initContainers", "resources", "requests", "limits")
KINDS = {kind.lower(): kind for kind in kinds.KINDS[""] if kinds.KINDS[""][kind].pod}


def mistakes(manifest: Manifest, template: PodTemplate) -> Iterator[str]:
    """Each reads on from the pod's name, and ends with the fix."""
    spec = entries(template.spec)
    for key, value in entries(spec.get("nodeSelector")).items():
        if isinstance(value, int | float):
            yield (
                f"selects {key} with a value that YAML does not read as text. "
                "The API server refuses that: quote it."
            )
    # An operator's own kinds have their own keys, and it may fill a limit in.
    kind = KINDS.get(manifest.kind.lower())
    if not kind or kinds.api_group(manifest.object):
        return
    if kind != manifest.kind:
        yield f"has a kind that the API server does not know. Write {kind}."
    for depth in range(len(template.path)):
        holder = entries(dig(manifest.object, *template.path[:depth]))
        for key in (key for key in SCHEDULING if key in holder):
            yield (
                f"has {key} outside the pod's spec, where it has no effect. "
                "Move it beside `containers`."
            )
    yield from _misspelt(spec)
    for container in [*items(spec.get("containers")), *items(spec.get("initContainers"))]:
        resources = entries(dig(container, "resources"))
        yield from _misspelt(entries(container) | resources)
        yield from _odd_gpus(dig(resources, "requests", GPU), dig(resources, "limits", GPU))


def _misspelt(mapping: dict[str, Any]) -> Iterator[str]:
    for key in mapping:
        if meant := _meant(key):
            yield f"has the key {key}, which Kubernetes does not know. Write {meant}."


@lru_cache(1024)
def _meant(key: str) -> str:
    return "" if key in KEYS else "".join(get_close_matches(key[:40], KEYS, n=1, cutoff=0.88))


def _odd_gpus(request: Any, limit: Any) -> Iterator[str]:
    if request is not None and limit is None:
        yield f"has {GPU} among its requests alone. The API server refuses that: put it under limits."
    elif isinstance(limit, float) and not limit.is_integer():
        yield f"asks for {limit:g} GPUs. The API server refuses that: ask for a whole number."
