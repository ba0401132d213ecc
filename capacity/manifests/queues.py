"""What a Kueue or Volcano queue adds to a pod, and why it would never admit it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice, product
from typing import Any, NamedTuple

from capacity.manifests.admission import completed
from capacity.manifests.demand import PodTemplate
from capacity.manifests.objects import Manifest, Objects
from capacity.placement import Reason, rules_out
from capacity.pods import Amounts, Pod, selects
from capacity.quantities import as_quantity, quantity
from capacity.scaleway.records import Taint
from capacity.scheduling import QUEUE_LABEL
from capacity.text import listed
from capacity.values import UNKNOWN, count, dig, each, entries, first, items, text

MAX_FLAVOR_CHOICES = 256
NAME_LABEL = "kubernetes.io/metadata.name"


class Queued(NamedTuple):
    # The pod once for each choice of Kueue flavors. It is enough that one can run.
    variants: list[Pod]
    reasons: Sequence[Reason] = ()
    unseen: tuple[str, ...] = ()  # what may add tolerations, and is not among the manifests


class _Needs(NamedTuple):
    pod: Pod
    own: Amounts  # of all the pods of its template that the queue takes at once
    total: Amounts  # with those of the rest of its gang


class Queues:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._local_queues = {q.name: q.namespace or "default" for q in objects.all("LocalQueue")}
        self._members: Counter[str] = Counter()
        # What the given members of a cohort have between them, by cohort, flavor and resource.
        self._lent: dict[tuple[str, str, str], Decimal] = defaultdict(Decimal)
        for spec in (queue.object.get("spec") for queue in objects.all("ClusterQueue")):
            self._members[_cohort(spec)] += 1
            for flavor in chain(*map(items, each(dig(spec, "resourceGroups"), "flavors"))):
                for entry in items(dig(flavor, "resources")):
                    key = _cohort(spec), text(dig(flavor, "name")), text(dig(entry, "name"))
                    self._lent[key] += quantity(dig(entry, "nominalQuota")) or 0

    def admit(
        self, manifest: Manifest, pods: Sequence[tuple[PodTemplate, Pod]], namespace: str
    ) -> Iterator[Queued]:
        """One for each of an object's pods. What holds a whole gang back is told with its first."""
        gangs: dict[tuple[bool, str], Amounts] = {}
        told: set[Reason] = set()

        def needs(template: PodTemplate, pod: Pod, *, kueue: bool) -> _Needs:
            own, gang = _amounts(manifest, template, pod, kueue=kueue), template.demand.gang
            if gang and (kueue, gang) not in gangs:
                total = gangs[kueue, gang] = defaultdict(Decimal)
                for other in (one for one in pods if one[0].demand.gang == gang):
                    for resource, amount in _amounts(manifest, *other, kueue=kueue).items():
                        total[resource] += amount
            return _Needs(pod, own, gangs[kueue, gang] if gang else own)

        has_default = self._objects.find("LocalQueue", "default", namespace)
        for template, pod in pods:
            job = dig(manifest.object, "spec", "jobTemplate", "metadata")
            owners = (job, manifest.object.get("metadata"), template.metadata)
            name = first(*(dig(owner, "labels", QUEUE_LABEL) for owner in owners))
            if name is None and has_default and not template.per_node:
                name = "default"
            queued = Queued([pod])
            if name and name is not UNKNOWN:
                queued = self._kueue(needs(template, pod, kueue=True), text(name), manifest)
            elif queue := self._volcano_queue(manifest, template, namespace):
                queued = Queued(
                    [pod], [*_volcano_refusals(queue, needs(template, pod, kueue=False))]
                )
            yield queued._replace(reasons=[one for one in queued.reasons if one not in told])
            told.update(queued.reasons if template.demand.gang else ())

    def _kueue(self, needs: _Needs, name: str, manifest: Manifest) -> Queued:
        pod, namespace = needs.pod, manifest.namespace
        unseen = (f"a flavor of the Kueue queue {name}",)
        local = entries(self._objects.get("LocalQueue", name, namespace).get("spec"))
        if not local and namespace and (elsewhere := self._local_queues.get(name)):
            what = f"names the LocalQueue {name}, and the only one given is in {elsewhere}"
            fix = f"declare a LocalQueue {name} in the namespace {namespace}"
            return Queued([pod], [_reason(what, fix, certain=False)], unseen)
        if not (queue := self._objects.find("ClusterQueue", text(local.get("clusterQueue")))):
            return Queued([pod], (), unseen)
        spec = entries(queue.object.get("spec"))
        reasons = list(self._closed(queue.name, spec, local, namespace))
        groups, uncovered = [], set(dict(pod.requests))
        for group in items(spec.get("resourceGroups")):
            covered = [
                r for r in map(text, items(dig(group, "coveredResources"))) if r in needs.own
            ]
            uncovered -= {*covered}
            if covered and (flavors := items(dig(group, "flavors"))):
                usable, why_not = self._usable(queue, flavors, covered, needs)
                groups.append(list(map(self._flavor, usable or flavors)))
                reasons += why_not
        if uncovered and UNKNOWN not in items(spec.get("resourceGroups")):
            # Kueue's own configuration can leave a resource out of the count.
            names = ", ".join(sorted(uncovered))
            what = f"asks for {names}, for which the ClusterQueue {queue.name} has no quota"
            fix = f"add {names} to its coveredResources, with a nominalQuota in each flavor"
            reasons.append(_reason(what, fix, certain=False))
        choices = list(islice(product(*groups), MAX_FLAVOR_CHOICES + 1))
        if len(choices) > MAX_FLAVOR_CHOICES or not all(map(all, groups)):
            return Queued([pod], reasons, unseen)
        return Queued([completed(pod, map(_scheduling_of, each)) for each in choices], reasons)

    def _usable(
        self, queue: Manifest, flavors: list[Any], covered: list[str], needs: _Needs
    ) -> tuple[list[Any], list[Reason]]:
        """Kueue gives each template one flavor for a group of resources. The reasons are the best one's."""
        tried = [
            (one, [*self._short(queue, [one], covered, needs.own), *self._repelled(needs.pod, one)])
            for one in flavors
        ]
        best = min((why for _, why in tried), key=lambda why: (rules_out(why), len(why)))
        usable = [flavor for flavor, why in tried if not rules_out(why)]
        return usable, best or list(self._short(queue, flavors, covered, needs.total))

    def _flavor(self, entry: Any) -> dict[str, Any]:
        return self._objects.get("ResourceFlavor", text(dig(entry, "name")))

    def _closed(
        self, name: str, spec: dict[str, Any], local: Any, namespace: str
    ) -> Iterator[Reason]:
        if {text(each.get("stopPolicy")) for each in (spec, local)} & {"Hold", "HoldAndDrain"}:
            yield _reason(
                "is in a queue that is on hold", "set the queue's stopPolicy: None", certain=False
            )
        given_flavors = [flavor.name for flavor in self._objects.all("ResourceFlavor")]
        for entry in chain(*map(items, each(spec.get("resourceGroups"), "flavors"))):
            if given_flavors and (flavor := text(dig(entry, "name"))) and not self._flavor(entry):
                yield _reason(
                    f"goes to the ClusterQueue {name}, which is inactive without its flavor {flavor}",
                    f"declare a ResourceFlavor {flavor}, or name one of {listed(given_flavors)}",
                    certain=False,  # It may be on the cluster already.
                )
        if (selector := spec.get("namespaceSelector")) is None:
            yield _reason(
                f"goes to the ClusterQueue {name}, which has no namespaceSelector and so admits nothing",
                f"set spec.namespaceSelector: {{}} in the ClusterQueue {name}",
                certain=False,  # The field may be patched in, since an empty one is easily lost.
            )
        elif namespace and isinstance(selector, dict):
            keys = {
                *entries(selector.get("matchLabels")),
                *map(text, each(selector.get("matchExpressions"), "key")),
            }
            given = self._objects.get("Namespace", namespace)
            labels = entries(dig(given, "metadata", "labels")) | {NAME_LABEL: namespace}
            is_by_name = keys == {NAME_LABEL}  # Anything may add other labels to a namespace.
            if (given or is_by_name) and not selects(selector, labels):
                yield _reason(
                    f"is in the namespace {namespace}, which the ClusterQueue {name} does not select",
                    f"widen spec.namespaceSelector in the ClusterQueue {name}",
                    certain=is_by_name,
                )

    def _short(
        self, queue: Manifest, flavors: list[Any], covered: list[str], needs: Amounts
    ) -> Iterator[Reason]:
        """Each resource of which these flavors together can never give enough."""
        cohort = _cohort(queue.object.get("spec"))
        for resource in covered:
            most = [self._most(cohort, flavor, resource) for flavor in flavors]
            quota = sum((amount for amount, _ in most), Decimal())
            if (needed := needs.get(resource, Decimal())) > quota:
                amount = as_quantity(resource, needed)
                yield _reason(
                    f"needs {resource}: {amount} at once, and the ClusterQueue {queue.name} "
                    f"can give {as_quantity(resource, quota)}",
                    f"set nominalQuota: {amount} for {resource} in its flavor {text(dig(flavors[0], 'name'))}",
                    certain=all(certain for _, certain in most),
                )

    def _most(self, cohort: str, flavor: Any, resource: str) -> tuple[Decimal, bool]:
        """What a queue can get by borrowing, and whether that is sure: a cohort may have more members."""
        own, limit = (_quota(flavor, resource, key) for key in ("nominalQuota", "borrowingLimit"))
        if own is not None and (not cohort or limit is not None):
            return own + ((limit or 0) if cohort else 0), True
        if own is None or self._members[cohort] < 2 or self._objects.find("Cohort", cohort):
            return Decimal("Infinity"), False
        return self._lent[cohort, text(dig(flavor, "name")), resource], False

    def _repelled(self, pod: Pod, entry: Any) -> Iterator[Reason]:
        flavor = self._flavor(entry)
        for taint in items(dig(flavor, "spec", "nodeTaints")):
            key, value, effect = (text(dig(taint, part)) for part in ("key", "value", "effect"))
            admitted = completed(pod, [_scheduling_of(flavor)])
            if effect in ("NoSchedule", "NoExecute") and not admitted.tolerates(
                Taint(key=key, value=value, effect=effect)
            ):
                yield _reason(
                    f"does not tolerate {key}, a nodeTaint of the Kueue flavor {text(dig(entry, 'name'))}",
                    f"add the toleration {{key: {key}, operator: Exists}}",
                    certain="tolerations" not in admitted.unknown,
                )

    def _volcano_queue(
        self, manifest: Manifest, template: PodTemplate, namespace: str
    ) -> Manifest | None:
        if not self._objects.all("Queue"):
            return None
        spec, owners = (
            manifest.object.get("spec"),
            (template.metadata, manifest.object.get("metadata")),
        )
        is_volcanos = text(manifest.object.get("apiVersion")).startswith("batch.volcano.sh/")
        name = first(
            dig(spec, "queue") if is_volcanos else None,
            dig(spec, "runPolicy", "schedulingPolicy", "queue"),
            dig(spec, "batchSchedulerOptions", "queue"),
            dig(pod_group(self._objects, template, namespace), "queue"),
            *(dig(owner, "annotations", "scheduling.volcano.sh/queue-name") for owner in owners),
            *(dig(owner, "labels", "volcano.sh/queue-name") for owner in owners),
            "default" if is_volcanos or dig(template.spec, "schedulerName") == "volcano" else None,
        )
        return self._objects.find("Queue", text(name))


def pod_group(objects: Objects, template: PodTemplate, namespace: str) -> Any:
    """The spec of the PodGroup, Volcano's or the coscheduling plugin's, that the pod joins."""
    name = first(
        dig(template.metadata, "annotations", "scheduling.k8s.io/group-name"),
        dig(template.metadata, "labels", "scheduling.x-k8s.io/pod-group"),
    )
    return objects.get("PodGroup", text(name), namespace).get("spec")


def _amounts(manifest: Manifest, template: PodTemplate, pod: Pod, *, kueue: bool) -> Amounts:
    """Kueue admits a job whole, and Volcano with its least."""
    demand = template.demand
    pods = demand.least
    if kueue and not demand.always_on and manifest.kind != "Workload":
        partial = dig(
            manifest.object, "metadata", "annotations", "kueue.x-k8s.io/job-min-parallelism"
        )
        pods = count(partial, demand.steady)
    return {name: amount * (pods or 0) for name, amount in (*pod.requests, ("pods", Decimal(1)))}


def _volcano_refusals(queue: Manifest, needs: _Needs) -> Iterator[Reason]:
    if dig(queue.object, "status", "state") in ("Closed", "Closing"):
        fix = f"run `vcctl queue operate --name {queue.name} --action open`"
        yield _reason(f"is in the Volcano queue {queue.name}, which is closed", fix, certain=False)
    for resource, amount in needs.pod.requests:
        most = quantity(dig(queue.object, "spec", "capability", resource))
        # Volcano reads a capability of no CPU or no memory as no limit.
        is_limited = most or resource not in ("cpu", "memory")
        if (
            most is not None
            and is_limited
            and (needed := max(amount, needs.total[resource])) > most
        ):
            written = as_quantity(resource, needed)
            yield _reason(
                f"needs {resource}: {written} at once, "
                f"and the Volcano queue {queue.name} can give {as_quantity(resource, most)}",
                f"set {resource}: {written} under spec.capability in the Queue {queue.name}",
            )


def _reason(what: str, fix: str, *, certain: bool = True) -> Reason:
    return Reason("queue", "", what, fix, certain)


def _cohort(spec: Any) -> str:
    return text(first(dig(spec, "cohortName"), dig(spec, "cohort")))


def _quota(flavor: Any, resource: str, key: str) -> Decimal | None:
    entry = next((r for r in items(dig(flavor, "resources")) if dig(r, "name") == resource), None)
    return quantity(dig(entry, key))


def _scheduling_of(flavor: Any) -> dict[str, Any]:
    return {
        "nodeSelector": dig(flavor, "spec", "nodeLabels"),
        "tolerations": dig(flavor, "spec", "tolerations"),
    }
