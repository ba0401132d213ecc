"""The volumes that a pod claims, as far as their claims, volumes and classes are among the objects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from capacity.manifests.objects import Manifest, Objects
from capacity.manifests.template import PodTemplate
from capacity.pods import Pod, Term
from capacity.values import dig, entries, first, items, text

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


@dataclass(frozen=True)
class Volume:
    claim: str
    shared: bool  # all the replicas mount the one claim
    access_modes: tuple[str, ...]
    storage_class: str | None  # None is the cluster's default, and "" is none
    driver: str  # of its PersistentVolume or StorageClass. Empty where neither was given.
    bound: bool  # it names a PersistentVolume, or selects one, so no class provisions it
    block: bool  # `volumeMode: Block`
    affinity: tuple[Term, ...]  # a node must meet one of the terms, as with a pod's


class Volumes:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._default = next(
            (
                each.name
                for each in objects.all("StorageClass")
                if dig(each.object, "metadata", "annotations", DEFAULT_CLASS) == "true"
            ),
            None,
        )
        self._reserved = {
            (text(dig(ref, "namespace")), text(dig(ref, "name"))): each.name
            for each in objects.all("PersistentVolume")
            if (ref := dig(each.object, "spec", "claimRef"))
        }

    def of_pod(self, manifest: Manifest, template: PodTemplate, namespace: str) -> Iterator[Volume]:
        for volume in items(dig(template.spec, "volumes")):
            name = text(dig(volume, "persistentVolumeClaim", "claimName"))
            if claim := name and self._objects.get("PersistentVolumeClaim", name, namespace):
                yield self._volume(name, claim.get("spec"), namespace, shared=True)
            elif isinstance(spec := dig(volume, "ephemeral", "volumeClaimTemplate", "spec"), dict):
                yield self._volume(text(volume.get("name")), spec, namespace, shared=False)
        for own in items(dig(manifest.object, "spec", "volumeClaimTemplates")):
            name = text(dig(own, "metadata", "name"))
            yield self._volume(name, dig(own, "spec"), namespace, shared=False)

    def _volume(self, name: str, spec: Any, namespace: str, *, shared: bool) -> Volume:
        volume_name = text(dig(spec, "volumeName")) or self._reserved.get((namespace, name), "")
        volume = dig(self._objects.get("PersistentVolume", volume_name), "spec")
        class_name = first(dig(spec, "storageClassName"), self._default)
        storage_class = {} if volume_name else self._objects.get("StorageClass", text(class_name))
        terms = dig(volume, "nodeAffinity", "required", "nodeSelectorTerms") or [
            {"matchExpressions": list(_expressions(dig(term, "matchLabelExpressions")))}
            for term in items(storage_class.get("allowedTopologies"))
        ]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        return Volume(
            claim=name,
            shared=shared,
            access_modes=tuple(map(text, items(dig(spec, "accessModes")))),
            storage_class=None if class_name is None else text(class_name),
            driver=text(first(dig(volume, "csi", "driver"), storage_class.get("provisioner"))),
            bound=bool(volume_name or dig(spec, "selector")),
            block=dig(spec, "volumeMode") == "Block",
            affinity=Pod.from_spec({"affinity": {"nodeAffinity": required}}).affinity,
        )


def _expressions(topology: Any) -> Iterable[dict[str, Any]]:
    return (entries(each) | {"operator": "In"} for each in items(topology))
