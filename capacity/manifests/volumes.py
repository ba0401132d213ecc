"""The volumes that a pod claims, as far as their claims, volumes and classes are among the objects."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from capacity.manifests.demand import PodTemplate
from capacity.manifests.objects import Manifest, Objects
from capacity.placement import Reason
from capacity.pods import REQUIRED, Pod, Term
from capacity.values import dig, entries, first, items, text

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
OLD_CLASS = "volume.beta.kubernetes.io/storage-class"  # Kubernetes still reads it, and first.
ZONE = "topology.kubernetes.io/zone"
BLOCK_DRIVER = "csi.scaleway.com"
BLOCK_CLASSES = ("scw-bssd", "sbs-")  # how the names of Kapsule's own classes start


class Volume(NamedTuple):
    claim: str
    affinity: tuple[Term, ...]  # a node must meet one of the terms, as with a pod's
    reasons: tuple[Reason, ...]  # why it would never be bound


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
                yield self._volume(name, claim, namespace)
            elif claim := entries(dig(volume, "ephemeral", "volumeClaimTemplate")):
                yield self._volume(text(volume.get("name")), claim, namespace)
        for own in items(dig(manifest.object, "spec", "volumeClaimTemplates")):
            yield self._volume(text(dig(own, "metadata", "name")), own, namespace)

    def _volume(self, name: str, claim: Any, namespace: str) -> Volume:
        spec, annotated = dig(claim, "spec"), dig(claim, "metadata", "annotations", OLD_CLASS)
        volume_name = text(dig(spec, "volumeName")) or self._reserved.get((namespace, name), "")
        given = self._objects.get("PersistentVolume", volume_name)
        volume = given.get("spec")
        class_name = first(annotated, dig(spec, "storageClassName"), self._default)
        storage_class = {} if volume_name else self._objects.get("StorageClass", text(class_name))
        terms = dig(volume, "nodeAffinity", "required", "nodeSelectorTerms") or [
            {"matchExpressions": list(_expressions(dig(term, "matchLabelExpressions")))}
            for term in items(storage_class.get("allowedTopologies"))
        ]
        if not terms and (zones := text(dig(given, "metadata", "labels", ZONE))):
            terms = [
                {"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones.split("__")}]}
            ]
        required = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
        driver = first(dig(volume, "csi", "driver"), storage_class.get("provisioner"))
        # With no class the default one serves, which is block storage unless someone changed it.
        is_usual = class_name is None or text(class_name).startswith(BLOCK_CLASSES)
        is_block = driver == BLOCK_DRIVER or (
            is_usual and not (driver or volume_name or dig(spec, "selector"))
        )
        reasons = (
            Reason(
                "volume",
                name,
                f"mounts the claim {name} as {mode}, and Scaleway's Block Storage serves one node",
                f"set accessModes: [ReadWriteOnce] in the claim {name}",
                certain=class_name is not None or bool(driver),
                alternatives=("give the claim a storageClassName of File Storage or NFS",),
            )
            for mode in ("ReadWriteMany", "ReadOnlyMany")
            if is_block and mode in items(dig(spec, "accessModes"))
        )
        return Volume(name, Pod.from_spec({"affinity": required}).affinity, tuple(reasons))


def _expressions(topology: Any) -> Iterable[dict[str, Any]]:
    return (entries(each) | {"operator": "In"} for each in items(topology))
