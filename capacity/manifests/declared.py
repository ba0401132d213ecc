"""The pods that manifests declare, as the scheduler would get them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from capacity.files import file_name
from capacity.manifests import unread
from capacity.manifests.admission import Admission, Admitted
from capacity.manifests.claims import Claimed, Claims
from capacity.manifests.demand import PodDemand, PodTemplate
from capacity.manifests.kinds import OTHER, kind_of
from capacity.manifests.objects import MAX_NAME, Manifest, Objects
from capacity.manifests.queues import Queued, Queues, pod_group
from capacity.manifests.references import References
from capacity.manifests.refusals import Fields, of_workload, refusal
from capacity.manifests.volumes import Volume, Volumes
from capacity.placement import Reason
from capacity.pods import Pod
from capacity.values import Path, count, dig, entries, text
from capacity.warm import WARM_LABEL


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
        if self.template.implied:
            return "another program builds the pod from these settings"
        if user := kind_of(self.manifest.object).default_for:
            return f"it is only a default, which {user} can replace"
        return self.manifest.doubt


def declared_pods(
    manifests: Sequence[Manifest], admission_plugins: Collection[str] = ()
) -> Iterator[DeclaredPod]:
    reader = _Reader(manifests, admission_plugins)
    for manifest in manifests:
        # A warm window's placeholders are ours, and no workload.
        if not dig(manifest.object, "metadata", "labels", WARM_LABEL):
            yield from reader.pods(manifest)


def unread_objects(manifests: Sequence[Manifest]) -> Iterator[Declared]:
    """Those that plainly run pods, and gave none."""
    references = References(manifests, Objects(manifests))
    for manifest in manifests:
        if references.templates_of(manifest) or references.is_used(manifest):
            continue
        if reasons := tuple(unread.of_object(manifest, (), references.missing[manifest])):
            namespace = manifest.namespace or "default"
            yield Declared(manifest=manifest, namespace=namespace, unread=reasons)


class _Reader:
    def __init__(self, manifests: Sequence[Manifest], admission_plugins: Collection[str]) -> None:
        self._objects = objects = Objects(manifests)
        self._admission, self._queues = Admission(objects, admission_plugins), Queues(objects)
        self._claims, self._volumes = Claims(each.object for each in manifests), Volumes(objects)
        self._references = References(manifests, objects)
        self._neighbours = unread.Neighbours(t for each in manifests for t in each.templates)

    def pods(self, manifest: Manifest) -> Iterator[DeclaredPod]:
        if not (templates := self._references.templates_of(manifest)):
            return
        home = manifest.namespace or "default"
        if not templates[1:] and self._objects.all("PodGroup"):
            templates = [self._in_its_group(templates[0], home)]
        admitted = [
            self._admission.admit(manifest, each, _namespace(manifest, each) or home)
            for each in templates
        ]
        pods = [(template, each.pod) for template, each in zip(templates, admitted, strict=True)]
        queued = self._queues.admit(manifest, pods, home)
        # What the object as a whole leaves unread is told with its first pod.
        notes = tuple(unread.of_object(manifest, templates, self._references.missing[manifest]))
        for each in zip(templates, admitted, queued, strict=True):
            yield self._pod(manifest, *each, notes)
            notes = ()

    def _in_its_group(self, template: PodTemplate, namespace: str) -> PodTemplate:
        """A PodGroup makes a gang of any pods. Other objects may bring the rest of its members."""
        members = count(dig(pod_group(self._objects, template, namespace), "minMember"), None)
        if not members or members > (template.demand.steady or 0):
            return template
        return replace(template, demand=template.demand._replace(least=members, gang="all"))

    def _pod(
        self,
        manifest: Manifest,
        template: PodTemplate,
        admitted: Admitted,
        queued: Queued,
        notes: tuple[Reason, ...],
    ) -> DeclaredPod:
        kind, namespace = kind_of(manifest.object), _namespace(manifest, template)
        is_plain = bool(kind.pod)  # No operator stands between the manifest and the API server.
        defaulted = self._admission.default_limits(namespace or "default") if is_plain else None
        fields = Fields(template.spec, defaulted)
        is_certain = kind is not OTHER and not template.implied
        claimed = (
            self._claims.of_pod(template.spec, namespace)
            if isinstance(template.spec, dict)
            else Claimed()
        )
        volumes = tuple(self._volumes.of_pod(manifest, template, namespace or "default"))
        annotated = () if admitted.pod.uses_gpu else tuple(unread.gpu_annotations(template))
        unseen = admitted.unseen + queued.unseen
        variants = queued.variants
        if unseen or claimed.gpus or fields.refused:
            # A value of the wrong type is told as that, and not as one that is not known yet.
            variants = [
                replace(
                    pod,
                    claimed_gpus=claimed.gpus,
                    unknown=(frozenset() if fields.refused else pod.unknown)
                    | ({"tolerations"} if unseen else frozenset()),
                )
                for pod in variants
            ]
        return DeclaredPod(
            manifest=manifest,
            template=template,
            path=template.path,
            role=template.role[:MAX_NAME],
            namespace=namespace or "default",
            variants=tuple(variants),
            claimed=claimed,
            volumes=volumes,
            priority_class=admitted.priority_class,
            reasons=(
                *(refusal(each, certain=is_certain) for each in fields.refused),
                *(refusal(each, certain=True) for each in of_workload(manifest.object)),
                *(refusal(each, certain=is_plain) for each in admitted.refused),
                *claimed.reasons(),
                *(reason for volume in volumes for reason in volume.reasons),
                *queued.reasons,
                *annotated,
            ),
            unread=(
                *notes,
                *(refusal(each, certain=False) for each in fields.doubtful if is_certain),
                *(() if annotated else unread.of_template(manifest, template)),
                *self._neighbours.missing_for(template),
            ),
            unseen=unseen,
        )


def _namespace(manifest: Manifest, template: PodTemplate) -> str:
    """Empty where it is left to whoever applies the object."""
    return text(dig(template.metadata, "namespace"))[:MAX_NAME] or manifest.namespace
