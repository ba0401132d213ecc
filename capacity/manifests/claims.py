"""DRA: what a pod's ResourceClaims, their templates and their DeviceClasses ask of a node."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from capacity.placement import Reason
from capacity.values import UNKNOWN, count, dig, each, first, is_unknown, items, text

CLAIM, TEMPLATE, CLASS = "ResourceClaim", "ResourceClaimTemplate", "DeviceClass"
NVIDIA = "gpu.nvidia.com"  # the name of the driver, and of its class for whole GPUs
CHANNEL = "compute-domain-default-channel.nvidia.com"

GPU_NAME = re.compile(r"(^|[.-])(v?gpus?|mig)([.-]|$)")
GPU_DRIVER = re.compile(r"""driver\s*==\s*["']gpu\.|\[["']gpu\.""")
OTHER_VENDORS = re.compile(r"\bgpu\.(amd|intel)\.com\b")
MIG_DEVICE = re.compile(r"""==\s*["']mig["']""")
GPU_PROPERTY = re.compile(
    r"\b(capacity|productName|brand|architecture|cudaComputeCapability|\w*[dD]riverVersion)\b"
)


class ClaimRef(NamedTuple):
    name: Any  # text, or UNKNOWN
    # It names a ResourceClaim and not a template. None where the whole entry is unknown.
    shared: bool | None


@dataclass(frozen=True)
class Claimed:
    """What one pod's claims come to."""

    gpus: int = 0  # NVIDIA's, at least
    # ResourceClaims for GPUs. All the pods that name one run on one node.
    shared: tuple[str, ...] = ()
    # Such as "ResourceClaimTemplate ml/gpu", which is not among the objects.
    missing: tuple[str, ...] = ()
    elsewhere: tuple[str, ...] = ()  # namesakes of the missing ones, in other namespaces
    # DeviceClasses that are not known to be for whole NVIDIA GPUs.
    other_classes: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()  # those of them that are for another vendor's GPUs
    sliced: bool = False  # it claims MIG slices, which may all come from one more GPU
    selective: bool = False  # a request narrows its devices down with CEL
    known: bool = True  # False where a name or a count is not known yet

    def __add__(self, other: "Claimed") -> "Claimed":
        return Claimed(
            self.gpus + other.gpus,
            self.shared + other.shared,
            self.missing + other.missing,
            self.elsewhere + other.elsewhere,
            self.other_classes + other.other_classes,
            self.foreign + other.foreign,
            self.sliced or other.sliced,
            self.selective or other.selective,
            self.known and other.known,
        )

    def reasons(self) -> Iterator[Reason]:
        """Why the claims would not be served, whatever the node.

        `why_not` compares `gpus` with the node's.
        """
        if self.elsewhere:
            text = f"needs {self.missing[0]}, and the only one of that name is {self.elsewhere[0]}"
            yield Reason("claim", "", text, "declare it in the pod's own namespace")
        elif self.missing:
            text = f"needs {', '.join(self.missing)}, which is not among the manifests"
            yield Reason(
                "claim", "", text, "check its manifest together with the pod's", certain=False
            )
        for name in dict.fromkeys(self.other_classes):
            if name in self.foreign:
                text = f"claims a device of the class {name}, and Kapsule has NVIDIA's GPUs alone"
                yield Reason("claim", name, text, f"claim the class {NVIDIA}")
            else:
                text = (
                    f"claims a device of the class {name}, "
                    "and whether a node offers one is not known"
                )
                yield Reason(
                    "claim",
                    name,
                    text,
                    f"check the class: that of a whole GPU is {NVIDIA}",
                    certain=False,
                )
        if self.selective:
            text = "selects its devices with CEL, which this check does not evaluate"
            yield Reason(
                "claim", "", text, "check that the pool's GPUs meet the selector", certain=False
            )
        if not self.known:
            yield Reason(
                "claim",
                "",
                "has a claim that is not known yet",
                "give a plain value",
                certain=False,
            )


def claim_refs(spec: Any) -> Iterator[ClaimRef]:
    """The claims that a PodSpec names."""
    for entry in items(dig(spec, "resourceClaims")):
        # Up to Kubernetes 1.30, the names were under `source`.
        source = first(dig(entry, "source"), entry)
        if is_unknown(source):
            yield ClaimRef(UNKNOWN, None)
            continue
        shared = dig(source, "resourceClaimName") is not None
        name = dig(source, "resourceClaimName" if shared else "resourceClaimTemplateName")
        if is_unknown(name) or text(name):
            yield ClaimRef(UNKNOWN if is_unknown(name) else name, shared)


def requests(spec: Any) -> list[Any]:
    # Up to Kubernetes 1.30, a claim named one class and had no requests.
    if name := dig(spec, "resourceClassName"):
        return [{"deviceClassName": name}] if text(name) else [UNKNOWN]
    return items(dig(spec, "devices", "requests"))


def alternatives(request: Any) -> list[Any]:
    """Any one of them meets the request."""
    return items(dig(request, "firstAvailable")) or [first(dig(request, "exactly"), request)]


def devices(alternative: Any) -> int | None:
    """`All` takes what one node has, which is at least one."""
    return 1 if dig(alternative, "allocationMode") == "All" else count(dig(alternative, "count"), 1)


def selectors(holder: Any) -> str:
    """The CEL of a request or of a class, as one text."""
    return " ".join(map(text, each(dig(holder, "selectors"), "cel", "expression")))


def names_a_gpu(name: str) -> bool:
    return bool(GPU_NAME.search(name))


def claim_spec(claim: dict[str, Any]) -> Any:
    """A template holds the spec of the claims that it makes."""
    return dig(claim, "spec", "spec") if claim.get("kind") == TEMPLATE else claim.get("spec")


class Claims:
    """The claims, templates and classes among some objects. One with no namespace matches any."""

    def __init__(self, objects: Iterable[dict[str, Any]]) -> None:
        # By kind and name, then namespace.
        self._objects: dict[tuple[str, str], dict[str, dict[str, Any]]] = defaultdict(dict)
        for one in objects:
            kind, name = one.get("kind"), dig(one, "metadata", "name")
            namespace = text(dig(one, "metadata", "namespace"))
            if kind == "ComputeDomain":
                # It generates a template, for a channel and not for a GPU.
                kind, name = TEMPLATE, dig(one, "spec", "channel", "resourceClaimTemplate", "name")
                channel = {"devices": {"requests": [{"deviceClassName": CHANNEL}]}}
                one = {"kind": kind, "spec": {"spec": channel}}
            if kind in (CLAIM, TEMPLATE, CLASS):
                self._objects[kind, text(name)][namespace] = one

    def namesakes(self, kind: str, name: str) -> dict[str, dict[str, Any]]:
        """By namespace."""
        return self._objects.get((kind, name), {})

    def find(self, kind: str, name: str, namespace: str = "") -> dict[str, Any] | None:
        namesakes = self.namesakes(kind, name)
        places = (namespace, "") if namespace else ("", "default", *islice(namesakes, 1))
        return next((namesakes[place] for place in places if place in namesakes), None)

    def is_for_gpus(self, alternative: Any) -> bool:
        """Of any vendor. A class that names a driver is known by it, and any other by its own name."""
        name = text(dig(alternative, "deviceClassName"))
        declared = self.find(CLASS, name)
        cel = selectors(declared.get("spec") if declared else alternative)
        by_name = names_a_gpu(name) and not (declared and "driver" in cel)
        return by_name or bool(GPU_DRIVER.search(cel))

    def of_pod(self, spec: Any, namespace: str) -> Claimed:
        """An empty `namespace` is left to whoever applies the pod."""
        total = Claimed()
        if not dig(spec, "resourceClaims"):
            return total
        for name, shared in dict.fromkeys(ref for ref in claim_refs(spec) if ref.shared):
            total += self._of_claim(name, bool(shared), namespace)
        # A template makes a new claim each time that the pod names it.
        total = sum(
            (
                self._of_claim(ref.name, False, namespace)
                for ref in claim_refs(spec)
                if not ref.shared
            ),
            total,
        )
        return replace(total, gpus=total.gpus + 1) if total.sliced else total

    def _of_claim(self, name: Any, shared: bool, namespace: str) -> Claimed:
        if name is UNKNOWN:
            return Claimed(known=False)
        kind = CLAIM if shared else TEMPLATE
        if not (claim := self.find(kind, name, namespace)):
            missing = f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
            return Claimed(
                missing=(missing,),
                elsewhere=tuple(f"{kind} {other}/{name}" for other in self.namesakes(kind, name)),
            )
        claimed = sum(map(self._of_request, requests(claim_spec(claim))), Claimed())
        return replace(claimed, shared=(name,)) if shared and claimed.gpus else claimed

    def _of_request(self, request: Any) -> Claimed:
        """The alternative that is easiest to serve."""
        options = map(self._of_alternative, alternatives(request))
        return min(
            options,
            key=lambda option: (bool(option.foreign), option.gpus, bool(option.other_classes)),
        )

    def _of_alternative(self, alternative: Any) -> Claimed:
        name, number = dig(alternative, "deviceClassName"), devices(alternative)
        if is_unknown(name) or number is None:
            return Claimed(known=False)
        name = text(name)
        cel = selectors(dig(self.find(CLASS, name), "spec"))
        if name == NVIDIA or (NVIDIA in cel and not MIG_DEVICE.search(cel)):
            class_narrows = name != NVIDIA and GPU_PROPERTY.search(cel)
            is_narrowed = bool(selectors(alternative) or class_narrows)
            return Claimed(gpus=number, selective=is_narrowed)
        if name == "mig.nvidia.com" or NVIDIA in cel:
            return Claimed(sliced=True, other_classes=(name,))
        is_foreign = OTHER_VENDORS.search(f"{name} {cel}")
        return Claimed(other_classes=(name,), foreign=(name,) if is_foreign else ())
