"""The pods that manifests declare, as the scheduler would get them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from capacity.manifests.admission import Admission
from capacity.manifests.claims import Claimed, Claims
from capacity.manifests.demand import PodDemand
from capacity.manifests.kinds import kind_of
from capacity.manifests.objects import Manifest, Objects, file_name
from capacity.manifests.references import References
from capacity.manifests.template import PodTemplate
from capacity.manifests.volumes import Volume, Volumes
from capacity.placement import Reason
from capacity.pods import Pod
from capacity.values import Path, dig, dotted, entries, text


@dataclass(frozen=True, eq=False, kw_only=True)
class Declared:
    """What a finding is about: an object, or one pod template in it."""

    manifest: Manifest
    namespace: str
    path: Path = ()
    role: str = ""
    # What was not read or not applied. Each reads on from `title`.
    unread: tuple[Reason, ...] = ()

    @property
    def kind(self) -> str:
        """Helm values and a runner's config have no kind."""
        return self.manifest.kind or "Settings"

    @property
    def name(self) -> str:
        return self.manifest.name or PurePath(file_name(self.manifest.file)).name

    @property
    def line(self) -> int:
        return self.manifest.template_lines.get(self.path, self.manifest.line)

    @property
    def where(self) -> str:
        """Empty for a Pulumi resource."""
        return f"{file_name(self.manifest.file)}:{self.line}" if self.manifest.file else ""

    @property
    def title(self) -> str:
        role = f" ({self.role})" if self.role else ""
        return f"{self.kind} {self.namespace}/{self.name}{role}"

    @property
    def names(self) -> tuple[str, ...]:
        """Those that a waiver may use."""
        qualified = f"{self.namespace}/{self.name}"
        return (self.name, qualified, f"{self.kind}/{self.name}", f"{self.kind}/{qualified}")


@dataclass(frozen=True, eq=False, kw_only=True)
class DeclaredPod(Declared):
    template: PodTemplate
    # One for each choice of Kueue flavors, and it is enough that one can run.
    variants: tuple[Pod, ...]
    claimed: Claimed
    volumes: tuple[Volume, ...]
    priority_class: str  # the one that it names, or else the global default. Empty for none.
    # Those that hold on any node: of its claims, its volumes, its queue and the API server.
    reasons: tuple[Reason, ...]
    unseen: tuple[str, ...]  # what may add tolerations, and is not among the manifests

    @property
    def demand(self) -> PodDemand:
        return self.template.demand

    @property
    def labels(self) -> dict[str, Any]:
        return entries(dig(self.template.metadata, "labels"))

    @property
    def doubt(self) -> str:
        """Why the real pod may differ from this one. Empty where it does not."""
        return (
            "its operator builds the pod from these settings"
            if self.template.implied
            else self.manifest.doubt
        )


def declared_pods(
    manifests: Sequence[Manifest], admission_plugins: Collection[str] = ()
) -> Iterator[DeclaredPod]:
    objects = Objects(manifests)
    admission, claims = (
        Admission(manifests, admission_plugins),
        Claims(each.object for each in manifests),
    )
    references, volumes = References(manifests), Volumes(objects)
    defaults = [each for each in objects.all("PriorityClass") if each.object.get("globalDefault")]
    for manifest in manifests:
        for template in references.templates_of(manifest):
            namespace = text(dig(template.metadata, "namespace")) or manifest.namespace
            variants, unseen = admission.admit(manifest, template, namespace or "default")
            claimed = (
                claims.of_pod(template.spec, namespace)
                if isinstance(template.spec, dict)
                else Claimed()
            )
            if claimed.gpus:
                variants = [replace(pod, claimed_gpus=claimed.gpus) for pod in variants]
            name = text(dig(template.spec, "priorityClassName") or (defaults and defaults[0].name))
            if given := objects.get("PriorityClass", name):
                priority = Pod.from_spec({"priority": given.get("value")}).priority
                variants = [replace(pod, priority=priority) for pod in variants]
            yield DeclaredPod(
                manifest=manifest,
                template=template,
                path=template.path,
                role=template.role,
                namespace=namespace or "default",
                variants=tuple(variants),
                claimed=claimed,
                volumes=tuple(volumes.of_pod(manifest, template, namespace or "default")),
                priority_class=name,
                reasons=tuple(claimed.reasons()),
                unseen=tuple(unseen),
            )


def unread_objects(manifests: Sequence[Manifest]) -> Iterator[Declared]:
    """Those that plainly run pods, and gave none."""
    for manifest in manifests:
        if (path := kind_of(manifest.object).pod) and not manifest.templates:
            reason = Reason("spec", "", f"has no {dotted(path)}", "put the pod's spec there", False)
            yield Declared(
                manifest=manifest, namespace=manifest.namespace or "default", unread=(reason,)
            )
