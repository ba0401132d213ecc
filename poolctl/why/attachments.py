"""A pod's volumes and resource claims: those that can never be served, and those that tie it to a place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from capacity.manifests.claims import CLAIM, CLASS, TEMPLATE, alternatives, claim_refs, requests
from capacity.nodes import NodeTemplate
from capacity.placement import rules_out, why_not
from capacity.pods import Pod
from capacity.text import listed
from capacity.values import dig, items, text
from policies.findings import Finding
from poolctl.why.view import LivePod, View

VOLUME_CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"


@dataclass(frozen=True)
class Tie:
    """A volume or an allocated claim, which only some nodes can reach."""

    reason: str
    what: str
    place: Pod  # has nothing but a node affinity
    fixes: tuple[str, ...]

    def allows(self, node: NodeTemplate) -> bool:
        return not rules_out(
            reason for reason in why_not(self.place, node) if reason.kind == "label"
        )

    def __str__(self) -> str:
        places = [
            value for term in self.place.affinity for each in term for value in each.values or ()
        ]
        return f"its {self.what} is in {listed(list(dict.fromkeys(places)))}"


def ties(pod: LivePod, view: View) -> tuple[Tie, ...]:
    found = []
    for volume in view.volumes_of(pod):
        if any(volume.affinity):
            fixes = ("select or add a pool in the volume's zone", "copy the data to a new volume")
            place = Pod(affinity=volume.affinity)
            found.append(Tie("volume-zone", f"volume {volume.claim}", place, fixes))
    for name in (ref.name for ref in claim_refs(pod.spec) if ref.shared):
        claim = view.find(CLAIM, name, pod.namespace)
        if selector := dig(claim, "status", "allocation", "nodeSelector"):
            fix = "give each pod its own claim, with a ResourceClaimTemplate"
            found.append(Tie("claim", f"ResourceClaim {name}", _place(selector), (fix,)))
    return tuple(found)


def unserved(pod: LivePod, view: View) -> Iterator[Finding]:
    """What keeps the pod from every node."""
    yield from _unserved_claims(pod, view)
    for volume in view.volumes_of(pod):
        for reason in () if _is_bound(volume.claim, pod, view) else volume.reasons:
            yield Finding(
                "stuck",
                "It will never start, because a volume cannot be made.",
                rule="volume",
                detail=[
                    f"It {reason}.",
                    "A claim cannot be edited: delete it, and create it again.",
                ],
                fixes=[reason.fix, *reason.alternatives],
            )
    for name in _volume_claims(pod):
        claim = f"Its {VOLUME_CLAIM} {pod.namespace}/{name}"
        if VOLUME_CLAIM not in view.objects or VOLUME not in view.objects:
            yield _unreadable(f"{VOLUME_CLAIM}s and {VOLUME}s")
        elif not view.find(VOLUME_CLAIM, name, pod.namespace):
            yield Finding(
                "stuck",
                "It stays Pending, because a volume is missing.",
                rule="volume",
                detail=f"{claim} does not exist.",
                fixes=["create the claim", "correct claimName in the pod"],
            )
        elif "unbound immediate" in pod.refusal and not _is_bound(name, pod, view):
            yield Finding(
                "stuck",
                "It stays Pending, because a volume is missing.",
                rule="volume",
                detail=f"{claim} has no volume yet.",
                fixes=f"check its storage class with `kubectl describe pvc -n {pod.namespace} {name}`",
            )


def _unserved_claims(pod: LivePod, view: View) -> Iterator[Finding]:
    if not pod.spec.get("resourceClaims"):
        return
    if any(kind not in view.objects for kind in (CLAIM, TEMPLATE, CLASS, "ResourceSlice")):
        yield _unreadable("the objects of resource.k8s.io/v1")
        return
    summary = "It stays Pending, because a resource claim cannot be served."
    claimed = view.claims.of_pod(pod.spec, pod.namespace)
    if claimed.missing:
        yield Finding(
            "stuck",
            summary,
            rule="claim",
            detail=[
                f"Its {listed(claimed.missing)} does not exist.",
                f"There is {listed(claimed.elsewhere)}, in another namespace."
                * bool(claimed.elsewhere),
            ],
            fixes=f"create it in the namespace {pod.namespace}",
        )
    for ref in claim_refs(pod.spec):
        spec = dig(view.find(CLAIM if ref.shared else TEMPLATE, ref.name, pod.namespace), "spec")
        for request in requests(spec if ref.shared else dig(spec, "spec")):
            classes = [text(dig(each, "deviceClassName")) for each in alternatives(request)]
            if not any(view.find(CLASS, name) for name in classes):
                yield Finding(
                    "stuck",
                    summary,
                    rule="claim",
                    detail=f"Its claim {ref.name} asks for the {CLASS} {classes[0]}, "
                    "which the cluster does not have.",
                    fixes=[
                        "correct deviceClassName in the claim",
                        "install the class's driver: for NVIDIA's, give a pool gpuAccess: dra",
                    ],
                )


def _unreadable(what: str) -> Finding:
    return Finding(
        "queued",
        "Why it waits is not known.",
        rule="unknown",
        detail=f"It depends on {what}, which could not be listed.",
        fixes="give --kubeconfig a user that may list them",
    )


def _volume_claims(pod: LivePod) -> list[str]:
    names = (
        dig(volume, "persistentVolumeClaim", "claimName")
        for volume in items(pod.spec.get("volumes"))
    )
    return [name for name in names if name]


def _is_bound(name: str, pod: LivePod, view: View) -> bool:
    return bool(dig(view.find(VOLUME_CLAIM, name, pod.namespace), "spec", "volumeName"))


def _place(selector: Any) -> Pod:
    return Pod.from_spec(
        {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}}
    )
