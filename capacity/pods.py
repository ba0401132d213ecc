"""What the scheduler reads of a pod."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from capacity.quantities import quantity
from capacity.scaleway.records import Taint
from capacity.scheduling import GPU
from capacity.values import count, dig, entries, is_unknown, items

Part = Literal["spec", "node selector", "node affinity", "tolerations", "resources", "claims"]
Spec = dict[str, Any]
Amounts = dict[str, Decimal]  # by resource

HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}


class Requirement(NamedTuple):
    key: str
    operator: str = "In"  # In, NotIn, Exists, DoesNotExist, Gt or Lt
    values: tuple[str, ...] | None = ()  # None where they are not known yet

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        values = ("a value that is not known yet",) if self.values is None else self.values
        if self.operator == "In" and len(values) == 1:
            return f"{self.key}={values[0]}"
        return f"{self.key} {self.operator} ({', '.join(values)})"


class Toleration(NamedTuple):
    """A field that is None matches every taint."""

    key: str | None = None
    value: str | None = None
    effect: str | None = None

    def tolerates(self, taint: Taint) -> bool:
        key, value, effect = self
        return (
            key in (None, taint.key)
            and value in (None, taint.value)
            and effect in (None, taint.effect)
        )


class Spread(NamedTuple):
    """A topology spread constraint that the scheduler must meet."""

    key: str
    max_skew: int = 1
    min_domains: int = 1
    counts_itself: bool = True  # its selector matches the pod's own labels
    per_revision: bool = False  # it counts only the pods of one rollout
    # Whether nodes that the pod does not select, or does not tolerate, are left out of the domains.
    honors_affinity: bool = True
    honors_taints: bool = False


class Apart(NamedTuple):
    """Required anti-affinity to the pod's own labels: one such pod to a domain."""

    key: str
    per_revision: bool = False


class HostPort(NamedTuple):
    port: int
    protocol: str = "TCP"
    ip: str = ""  # empty for every address

    def clashes_with(self, other: "HostPort") -> bool:
        return self[:2] == other[:2] and (self.ip == other.ip or "" in (self.ip, other.ip))


Term = tuple[Requirement, ...]  # a node must meet all of them


@dataclass(frozen=True, kw_only=True)
class Pod:
    """Pods that the scheduler cannot tell apart are equal, so one answer serves them all."""

    selector: Term = ()
    affinity: tuple[Term, ...] = ((),)  # a node must meet one of the terms
    tolerations: tuple[Toleration, ...] = ()
    requests: tuple[tuple[str, Decimal], ...] = ()  # sorted by resource, and none of them 0
    claimed_gpus: int = 0  # through DRA
    priority: int | None = 0  # None where its class was not given
    spread: tuple[Spread, ...] = ()
    apart: tuple[Apart, ...] = ()
    beside: tuple[str, ...] = ()  # topology keys of required pod affinity, which a node must have
    host_ports: tuple[HostPort, ...] = ()
    # Parts that are not known in full; the fields above hold what is.
    unknown: frozenset[Part] = frozenset()

    @property
    def gpus(self) -> int:
        """Whole GPUs, however it asks for them."""
        return int(dict(self.requests).get(GPU, 0)) + self.claimed_gpus

    @property
    def uses_gpu(self) -> bool:
        """A whole one, a slice or a share."""
        asks = any(resource.startswith("nvidia.com/") for resource, _ in self.requests)
        return asks or bool(self.claimed_gpus)

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)

    @staticmethod
    def needing(*, memory: int = 0, cpu: float = 0, gpus: int = 0) -> "Pod":
        """A pod that is known by its size alone, and so is taken to tolerate every taint."""
        amounts = {"memory": Decimal(memory), "cpu": Decimal(str(cpu)), GPU: Decimal(gpus)}
        return Pod(tolerations=(Toleration(),), requests=_sorted(amounts))

    @staticmethod
    def from_spec(spec: Any, labels: Any = None) -> "Pod":
        """From a PodSpec and the pod's labels.

        Claims and classes are objects of their own, so the caller sets what comes of them.
        """
        if not isinstance(spec, dict):
            return Pod(unknown=frozenset({"spec", "tolerations"}))
        return _SpecReader().pod(spec, entries(labels))


class _SpecReader:
    """Takes any value anywhere. What has not the shape of a PodSpec makes its part unknown."""

    def __init__(self) -> None:
        self._unknown: set[Part] = set()

    def pod(self, spec: Spec, labels: Spec) -> Pod:
        return Pod(
            selector=tuple(self._selector(spec)),
            affinity=self._affinity(spec),
            tolerations=tuple(self._tolerations(spec)),
            requests=_sorted(self._requests(spec)),
            priority=_priority(spec),
            spread=tuple(_spread(spec, labels)),
            apart=tuple(
                Apart(key, _is_per_revision(term))
                for key, term in _pod_terms(spec, "podAntiAffinity")
                if _selects_itself(term, labels)
            ),
            beside=tuple(key for key, _ in _pod_terms(spec, "podAffinity")),
            host_ports=tuple(_host_ports(spec)),
            unknown=frozenset(self._unknown),
        )

    def _selector(self, spec: Spec) -> Iterator[Requirement]:
        for key, value in self._map(spec.get("nodeSelector"), "node selector").items():
            yield from self._requirement(key, "In", [value], "node selector")
        if name := spec.get("nodeName"):
            yield from self._requirement(HOSTNAME, "In", [name], "node selector")

    def _affinity(self, spec: Spec) -> tuple[Term, ...]:
        if spec.get("affinity") is None:
            return ((),)
        required = spec
        for key in ("affinity", "nodeAffinity", REQUIRED):
            required = self._map(required.get(key), "node affinity")
        terms = [
            tuple(self._term(term))
            for term in self._maps(required.get("nodeSelectorTerms"), "node affinity")
        ]
        if not terms or "node affinity" in self._unknown:
            return ((),)
        return tuple(term for term in terms if term)  # An empty term matches no node.

    def _term(self, term: Spec) -> Iterator[Requirement]:
        for kind in ("matchExpressions", "matchFields"):
            for each in self._maps(term.get(kind), "node affinity"):
                # The one field that a term can match is the node's name.
                key = HOSTNAME if kind == "matchFields" else each.get("key")
                yield from self._requirement(
                    key, each.get("operator"), each.get("values") or [], "node affinity"
                )

    def _requirement(
        self, key: Any, operator: Any, values: Any, part: Part
    ) -> Iterator[Requirement]:
        if not _text(key) or not _text(operator):
            self._unknown.add(part)
            return
        texts = [_text(value) for value in values] if isinstance(values, list) else [None]
        known = tuple(text for text in texts if text is not None)
        yield Requirement(str(key), str(operator), known if len(known) == len(texts) else None)

    def _tolerations(self, spec: Spec) -> Iterator[Toleration]:
        if spec.get("nodeName"):
            # Such a pod skips the scheduler, and the kubelet minds NoExecute alone.
            yield Toleration(effect="NoSchedule")
        for each in self._maps(spec.get("tolerations"), "tolerations"):
            key, operator, value, effect = (
                _text(each.get(field)) for field in ("key", "operator", "value", "effect")
            )
            if None in (key, operator, value, effect):
                self._unknown.add("tolerations")
            elif operator in ("", "Equal", "Exists"):
                yield Toleration(
                    key or None, None if operator == "Exists" else value, effect or None
                )

    def _requests(self, spec: Spec) -> Amounts:
        """The most that runs at one time. A sidecar runs beside all that starts after it."""
        sidecars: Amounts = {}
        peak: Amounts = {}
        for container in self._maps(spec.get("initContainers"), "resources"):
            running = _sum(sidecars, self._container_requests(container))
            peak = _max(peak, running)
            if container.get("restartPolicy") == "Always":
                sidecars = running
        containers = self._maps(spec.get("containers"), "resources")
        requests = _max(peak, _sum(sidecars, *map(self._container_requests, containers)))
        if resources := self._map(spec.get("resources"), "resources"):
            # The pod's own replace the containers'. Its limit stands in only for a resource that no
            # container names.
            limits = self._amounts(resources.get("limits"))
            requests |= {
                name: limits[name]
                for name in limits
                if name not in requests or name.startswith("hugepages-")
            }
            requests |= self._amounts(resources.get("requests"))
        return _sum(requests, self._amounts(spec.get("overhead")))

    def _container_requests(self, container: Spec) -> Amounts:
        """A limit stands in for a request that is left out."""
        resources = self._map(container.get("resources"), "resources")
        limits, requests = (
            self._map(resources.get(key), "resources") for key in ("limits", "requests")
        )
        return self._amounts(limits | requests)

    def _amounts(self, value: Any) -> Amounts:
        amounts = {}
        for name, amount in self._map(value, "resources").items():
            if (text := _text(amount)) is None or not _text(name):
                self._unknown.add("resources")
                continue
            # What is no quantity is left out here, and told with the API server's refusals.
            amounts[str(name)] = quantity(text) or Decimal()
        return amounts

    def _map(self, value: Any, part: Part) -> Spec:
        if value is not None and not isinstance(value, dict):
            self._unknown.add(part)
        return value if isinstance(value, dict) else {}

    def _maps(self, value: Any, part: Part) -> list[Spec]:
        if value is not None and not isinstance(value, list):
            self._unknown.add(part)
        return (
            [self._map(each, part) for each in value if each is not None]
            if isinstance(value, list)
            else []
        )


def _priority(spec: Spec) -> int | None:
    if isinstance(number := spec.get("priority"), int | float) and abs(number) < 2**32:
        return int(number)
    name = _text(spec.get("priorityClassName"))
    return 0 if name == "" else SYSTEM_PRIORITIES.get(name or "")


def _spread(spec: Spec, labels: Spec) -> Iterator[Spread]:
    for each in map(entries, items(spec.get("topologySpreadConstraints"))):
        key, skew = _text(each.get("topologyKey")), count(each.get("maxSkew"), None)
        if key and skew and each.get("whenUnsatisfiable") == "DoNotSchedule":
            yield Spread(
                key,
                skew,
                count(each.get("minDomains"), 1) or 1,
                # The scheduler counts no pod for a selector that is empty.
                any(entries(each.get("labelSelector")).values())
                and selects(each["labelSelector"], labels),
                _is_per_revision(each),
                each.get("nodeAffinityPolicy") != "Ignore",
                each.get("nodeTaintsPolicy") == "Honor",
            )


def _is_per_revision(term: Spec) -> bool:
    return "pod-template-hash" in items(term.get("matchLabelKeys"))


def _pod_terms(spec: Spec, kind: str) -> Iterator[tuple[str, Spec]]:
    for term in map(entries, items(dig(spec, "affinity", kind, REQUIRED))):
        if key := _text(term.get("topologyKey")):
            yield key, term


def _selects_itself(term: Spec, labels: Spec) -> bool:
    """A term that names namespaces may leave the pod's own out."""
    looks_here = term.get("namespaceSelector") == {} or not (
        term.get("namespaces") or term.get("namespaceSelector")
    )
    is_plain = looks_here and not term.get("mismatchLabelKeys")
    return is_plain and selects(term.get("labelSelector"), labels)


def selects(selector: Any, labels: Spec) -> bool:
    """Whether a label selector surely matches."""
    if not isinstance(selector, dict) or is_unknown(selector.get("matchLabels")):
        return False
    wanted = [(key, "In", [value]) for key, value in entries(selector.get("matchLabels")).items()]
    wanted += [
        (_text(dig(each, "key")) or "", dig(each, "operator"), items(dig(each, "values")))
        for each in items(selector.get("matchExpressions"))
    ]
    return all(
        operator == ("Exists" if key in labels else "DoesNotExist")
        or operator == ("In" if key in labels and labels[key] in values else "NotIn")
        for key, operator, values in wanted
    )


def _host_ports(spec: Spec) -> Iterator[HostPort]:
    sidecars = (
        each for each in items(spec.get("initContainers")) if dig(each, "restartPolicy") == "Always"
    )
    for container in (*items(spec.get("containers")), *sidecars):
        for port in map(entries, items(dig(container, "ports"))):
            own = port.get("containerPort") if spec.get("hostNetwork") is True else None
            if number := count(port.get("hostPort") or own, None):
                ip = _text(port.get("hostIP")) or ""
                yield HostPort(
                    number, _text(port.get("protocol")) or "TCP", "" if ip == "0.0.0.0" else ip
                )


def _text(value: Any) -> str | None:
    """None for a value that is not known yet."""
    if isinstance(value, str):
        return None if is_unknown(value) else value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():  # Pulumi holds every number as a float.
        return str(int(value))
    return str(value) if isinstance(value, int | float) else None


def _sum(first: Amounts, *others: Amounts) -> Amounts:
    total = dict(first)
    for amounts in others:
        for resource, amount in amounts.items():
            total[resource] = total.get(resource, 0) + amount
    return total


def _max(one: Amounts, other: Amounts) -> Amounts:
    return one | {
        resource: max(amount, one.get(resource, amount)) for resource, amount in other.items()
    }


def _sorted(amounts: Amounts) -> tuple[tuple[str, Decimal], ...]:
    return tuple(sorted((resource, amount) for resource, amount in amounts.items() if amount))
