"""A Kubernetes object, and where it was declared."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from capacity.manifests.demand import PodTemplate
from capacity.manifests.shapes import pod_templates
from capacity.values import Path, dig, first, text

MAX_NAME = 253  # Kubernetes' own limit
CLUSTER_WIDE = (
    "Cohort",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "Queue",
    "ResourceFlavor",
    "RuntimeClass",
    "StorageClass",
)


@dataclass(eq=False, kw_only=True)
class Manifest:
    object: dict[str, Any]
    file: str = ""
    line: int = 0
    template_lines: dict[Path, int] = field(default_factory=dict)
    urn: str | None = None  # of the Pulumi resource, in place of a file
    # Only `guardrails.manifests` names it, so a fault that is live already only warns.
    guarded: bool = False
    # Why it may not reach this cluster as it stands, such as "kustomize may patch it".
    doubt: str = ""

    @cached_property
    def templates(self) -> list[PodTemplate]:
        return pod_templates(self.object)

    @cached_property
    def kind(self) -> str:
        return text(self.object.get("kind"))[:MAX_NAME]

    @cached_property
    def name(self) -> str:
        metadata = self.object.get("metadata")
        name = first(dig(metadata, "name"), dig(metadata, "generateName"))
        return str(name)[:MAX_NAME] if isinstance(name, str | int) else ""

    @property
    def namespace(self) -> str:
        """Empty where it is left to whoever applies the object."""
        return text(dig(self.object, "metadata", "namespace"))[:MAX_NAME]


class Objects:
    """The objects of one run, for those that name each other. The last of a name counts."""

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._by_kind: dict[str, dict[tuple[str, str], Manifest]] = defaultdict(dict)
        for each in manifests:
            self._by_kind[each.kind][_place(each.kind, each.namespace), each.name] = each

    def all(self, kind: str) -> Collection[Manifest]:
        return self._by_kind[kind].values()

    def find(self, kind: str, name: str, namespace: str = "") -> Manifest | None:
        return self._by_kind[kind].get((_place(kind, namespace), name)) if name else None

    def get(self, kind: str, name: str, namespace: str = "") -> dict[str, Any]:
        """Empty where it was not given."""
        found = self.find(kind, name, namespace)
        return found.object if found else {}


def _place(kind: str, namespace: str) -> str:
    return "" if kind in CLUSTER_WIDE or kind.startswith("Cluster") else namespace or "default"
