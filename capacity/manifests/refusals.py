"""Why the API server would refuse a pod for its scheduling fields. The rest of the schema is not read."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from capacity.manifests.demand import share
from capacity.manifests.kinds import kind_of
from capacity.placement import Reason
from capacity.pods import REQUIRED
from capacity.quantities import quantity
from capacity.scheduling import GPU
from capacity.values import Path, dig, dotted, each, entries, is_unknown, items, text

Problem = tuple[str, str]  # what is wrong, which reads on from "It", and its fix

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
NATIVE = ("cpu", "memory", "ephemeral-storage")
_NAME = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
LABEL_KEY = re.compile(rf"({_DOMAIN}/)?{_NAME}", re.ASCII)
LABEL_VALUE = re.compile(f"({_NAME})?", re.ASCII)


def _expressions(*more: str, values: Any = LABEL_VALUE) -> list[Any]:
    operators = ("In", "NotIn", "Exists", "DoesNotExist", *more)
    return [{"key": LABEL_KEY, "operator": operators, "values": [values]}]


# A list stands for a list of its one item, and "*" for any key. A tuple has the choices for a text.
# A mapping with `...` has more fields, which do not bear on scheduling.
_NODES = {"matchExpressions": _expressions("Gt", "Lt"), "matchFields": _expressions(values=str)}
# Kubernetes lets a preference name values that no label can have.
_PREFERENCE = dict.fromkeys(_NODES, _expressions("Gt", "Lt", values=str))
_LABELS = {"matchLabels": {"*": LABEL_VALUE}, "matchExpressions": _expressions()}
_PODS = {"topologyKey": LABEL_KEY, "labelSelector": _LABELS, ...: ...}
_POD_AFFINITY = {REQUIRED: [_PODS], PREFERRED: [{"weight": int, "podAffinityTerm": _PODS}]}
_RESOURCES = {"requests": {"*": Decimal}, "limits": {"*": Decimal}, "claims": [{...: ...}]}
_CONTAINERS = [{"resources": _RESOURCES, "ports": [{"hostPort": int, ...: ...}], ...: ...}]
SCHEDULING_FIELDS: dict[Any, Any] = {
    "nodeSelector": {"*": LABEL_VALUE},
    "tolerations": [
        {
            "key": LABEL_KEY,
            "operator": ("", "Equal", "Exists", "Gt", "Lt"),
            "value": LABEL_VALUE,
            "effect": ("", *EFFECTS),
            "tolerationSeconds": int,
        }
    ],
    "affinity": {
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [_NODES]},
            PREFERRED: [{"weight": int, "preference": _PREFERENCE}],
        },
        "podAffinity": _POD_AFFINITY,
        "podAntiAffinity": _POD_AFFINITY,
    },
    "topologySpreadConstraints": [
        {
            "maxSkew": int,
            "minDomains": int,
            "topologyKey": str,
            "whenUnsatisfiable": ("DoNotSchedule", "ScheduleAnyway"),
            "labelSelector": _LABELS,
            ...: ...,
        }
    ],
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "resources": _RESOURCES,
    "resourceClaims": [{...: ...}],
    **dict.fromkeys(("nodeName", "priorityClassName", "runtimeClassName", "schedulerName"), str),
    ...: ...,
}
POD_LEVEL = ("nodeSelector", "tolerations", "affinity")


class Fields:
    """One pass over a PodSpec's scheduling fields."""

    def __init__(self, spec: Any, defaulted: Collection[str] | None) -> None:
        """`defaulted` are the resources that get a limit later. None where an operator may set any."""
        self.refused: list[Problem] = []
        # What gets through and is not what was meant, such as an unknown key, which Helm drops.
        self.doubtful: list[Problem] = []
        self._defaulted = defaulted
        claims = each(dig(spec, "resourceClaims"), "name")
        self._claims = None if any(map(is_unknown, claims)) else set(map(text, claims))
        self._read(spec, SCHEDULING_FIELDS, ())

    def _read(self, value: Any, shape: Any, path: Path) -> None:
        if isinstance(value, str) and not isinstance(shape, (dict, list)):
            self.refused += _text(value, shape, path)
        elif value is None or is_unknown(value):
            return
        elif not isinstance(shape, (dict, list)):
            self.refused += _scalar(value, shape, path)
        elif not isinstance(value, type(shape)):
            wanted = "a list" if isinstance(shape, list) else "a mapping"
            self.refused.append(
                (f"has a {dotted(path)} that is not {wanted}", _reshape(path, shape))
            )
        elif isinstance(value, list):
            for index, item in enumerate(value):
                self._read(item, shape[0], (*path, index))
        else:
            self._read_mapping(value, shape, path)

    def _read_mapping(self, mapping: dict[str, Any], shape: Any, path: Path) -> None:
        before, known = len(self.refused), tuple(shape)
        for key, value in mapping.items():
            if key in shape and key != "*":
                self._read(value, shape[key], (*path, key))
            elif "*" in shape:
                self._read(key or " ", LABEL_KEY, path)
                self._read(value, shape["*"], (*path, key))
                if key == "memory" and shape["*"] is Decimal:
                    self.doubtful += _few_bytes(value, path)
            elif value:
                self.doubtful += _unknown_key(key, known, path)
        if len(self.refused) > before or "*" in shape or "resources" in shape:
            return
        if shape is _RESOURCES:
            is_known = not any(map(is_unknown, mapping.values()))
            self.refused += self._resources(mapping, path) if is_known else ()
        elif not any(map(is_unknown, mapping.values())):
            self.refused += _contradictions(mapping, shape, path)

    def _resources(self, resources: dict[str, Any], path: Path) -> Iterator[Problem]:
        requests, limits = (entries(resources.get(key)) for key in ("requests", "limits"))
        where = dotted(path)
        for name in requests | limits:
            if name in NATIVE and name not in limits and path != ("resources",):
                continue
            request, limit = quantity(requests.get(name)), quantity(limits.get(name))
            is_extended = "/" in name and "kubernetes.io/" not in name
            is_exact = is_extended or name.startswith("hugepages-")
            if is_unknown(name):
                continue
            if not is_exact and "/" not in name and name not in NATIVE:
                meant = GPU if "gpu" in name.lower() else _meant(name.lower(), NATIVE)
                yield (
                    f"asks for {name}, which is no resource that Kubernetes knows",
                    f"write {meant} in its place" if meant else f"remove {name} from {where}",
                )
            elif path == ("resources",) and (is_extended or name == "ephemeral-storage"):
                yield f"asks for {name} for the whole pod", "move it to a container's resources"
            elif is_extended and (part := next(filter(_is_fraction, (limit, request)), None)):
                yield (
                    f"asks for {part.normalize():f} of {name}, which comes in whole numbers only",
                    f"set {name}: {int(part) + 1} in {where}",
                )
            elif (
                is_exact and self._defaulted is not None and name not in (*limits, *self._defaulted)
            ):
                yield f"has {name} among its requests alone", f"put it under {where}.limits"
            elif request is None or limit is None:
                continue
            elif request > limit or (is_exact and request != limit):
                yield (
                    f"requests {name}: {requests[name]}, and "
                    f"{'that must equal' if is_exact else 'that is over'} its limit of {limits[name]}",
                    f"set {name}: {limits[name]} under {where}.requests",
                )
        for name in each(resources.get("claims"), "name"):
            if self._claims is not None and text(name) not in self._claims and not is_unknown(name):
                yield (
                    f"uses the claim {text(name)}, which is not among the pod's resourceClaims",
                    f"add {{name: {text(name)}, resourceClaimTemplateName: ...}} to resourceClaims",
                )


def of_workload(manifest: dict[str, Any]) -> Iterator[Problem]:
    """The fields of a built-in workload that say how many of its pods run, and for how long."""
    if not kind_of(manifest).pod:
        return
    spec = entries(manifest.get("spec"))
    for key in ("replicas", "parallelism", "activeDeadlineSeconds"):
        if spec.get(key) is not None and not is_unknown(spec[key]):
            yield from _scalar(spec[key], int, ("spec", key))
    if manifest["kind"] != "Deployment":
        return
    if text(strategy := spec.get("strategy")) and not is_unknown(strategy):
        yield "has a spec.strategy that is not a mapping", f"write strategy: {{type: {strategy}}}"
    kind, rolling = (dig(spec, "strategy", key) for key in ("type", "rollingUpdate"))
    yield from _text(text(kind), ("", "RollingUpdate", "Recreate"), ("spec", "strategy", "type"))
    limits = {key: dig(rolling, key) for key in ("maxSurge", "maxUnavailable")}
    if kind == "Recreate" and isinstance(rolling, dict):
        yield "has rollingUpdate beside type: Recreate", "remove spec.strategy.rollingUpdate"
    elif all(each is not None and share(each, 100, up=True) == 0 for each in limits.values()):
        yield "has both maxSurge and maxUnavailable at 0", "set maxUnavailable: 1"
    for key, value in limits.items():
        if text(value).isdigit():
            yield f"has a {key} in quotes that is no percentage", f"set {key}: {value}"


def refusal(problem: Problem, *, certain: bool) -> Reason:
    return Reason("spec", "", *problem, certain=certain)


def _is_fraction(amount: Decimal | None) -> bool:
    return amount is not None and amount != amount.to_integral_value()


def _few_bytes(memory: Any, path: Path) -> Iterator[Problem]:
    """The API server takes `512m`, and no container starts within half a byte."""
    amount = quantity(memory)
    if amount and amount < 2**20 and (match := re.fullmatch(r"([\d.]+)(m?)", _shown(memory))):
        number, is_milli = match.groups()
        yield (
            f"has memory: {match[0]}, which means {'thousandths of a byte' if is_milli else 'bytes'}",
            f"set memory: {number}{'Mi' if is_milli or amount >= 128 else 'Gi'} in {dotted(path)}",
        )


@lru_cache(4096)
def _text(value: str, shape: Any, path: Path) -> tuple[Problem, ...]:
    """Most workloads repeat the same few values."""
    return () if is_unknown(value) else tuple(_scalar(value, shape, path))


def _scalar(value: Any, shape: Any, path: Path) -> Iterator[Problem]:
    if shape is Decimal:
        if quantity(value) is None:
            yield (
                f"asks for {path[-1]}: {_shown(value)}, which is not a Kubernetes quantity",
                _unit(value, path),
            )
    elif shape is int:
        if isinstance(value, bool) or not isinstance(value, int | float) or value % 1:
            yield (
                f"has a {dotted(path)} that is not a whole number",
                "write it as one, with no quotes",
            )
    elif not isinstance(value, str):
        is_plain = not isinstance(value, (dict, list))
        yield (
            f"has a {dotted(path)} that YAML does not read as text",
            f'quote it: "{_shown(value)}"' if is_plain else "write one plain value there",
        )
    elif isinstance(shape, tuple) and value not in shape:
        choices = tuple(filter(None, shape))
        yield (
            f"has {dotted(path)}: {value}, which Kubernetes does not know",
            f"write {_meant(value, choices) or ' or '.join(choices)}",
        )
    elif (
        isinstance(shape, re.Pattern)
        and value
        and not (len(value) < 318 and shape.fullmatch(value))
    ):
        part = "key" if shape is LABEL_KEY else "value"
        yield (
            f'has "{value}" in {dotted(path)}, which is not a valid label {part}',
            "write at most 63 letters, digits, dots, dashes and underscores there",
        )


def _contradictions(mapping: dict[str, Any], shape: Any, path: Path) -> Iterator[Problem]:
    """Fields that are each well formed, and do not go together."""
    operator, values = mapping.get("operator"), items(mapping.get("values"))
    needed = [
        key
        for key in ("topologyKey", "maxSkew", "whenUnsatisfiable", "weight", "nodeSelectorTerms")
        if key in shape
    ]
    if "values" in shape:
        needed += [
            "key",
            "operator",
            *(["values"] if operator in ("In", "NotIn", "Gt", "Lt") else []),
        ]
        if values and operator in ("Exists", "DoesNotExist"):
            yield f"has values beside operator: {operator}", f"remove {dotted((*path, 'values'))}"
        if values[1:] and operator in ("Gt", "Lt"):
            yield f"has several values for operator: {operator}", f"keep one in {dotted(path)}"
    elif "effect" in shape:
        if operator == "Exists" and mapping.get("value"):
            yield (
                "has a toleration with both a value and operator: Exists",
                f"remove {dotted((*path, 'value'))}",
            )
        if operator != "Exists" and not mapping.get("key"):
            yield "has a toleration with no key", f"set {dotted((*path, 'operator'))}: Exists"
        if mapping.get("tolerationSeconds") is not None and mapping.get("effect") != "NoExecute":
            yield (
                "has tolerationSeconds without effect: NoExecute",
                f"remove {dotted((*path, 'tolerationSeconds'))}",
            )
    elif mapping.get("minDomains") and mapping.get("whenUnsatisfiable") == "ScheduleAnyway":
        yield "has minDomains beside ScheduleAnyway", f"remove {dotted((*path, 'minDomains'))}"
    elif "weight" in shape and (mapping.get("weight") or 0) > 100:
        yield "has a weight over 100", f"set {dotted((*path, 'weight'))}: 100"
    for key in needed:
        if isinstance(number := mapping.get(key), int | float) and number < 1:
            yield f"has {key}: {_shown(number)}", f"set {dotted((*path, key))}: 1"
        elif not mapping.get(key):
            yield f"has no {key} in {dotted(path)}", f"give {dotted((*path, key))} a value"


@lru_cache(1024)
def _unknown_key(key: str, known: tuple[Any, ...], path: Path) -> tuple[Problem, ...]:
    where = f" in {dotted(path)}" if path else ""
    what = f"has {key}{where}, where it has no effect"
    if "resources" in known and path and key in POD_LEVEL:
        return ((what, "move it beside `containers`"),)
    if "resources" in known and key in _RESOURCES:
        return ((what, "move it under a container's `resources`"),)
    if is_unknown(key) or not ((meant := _meant(key, known)) or ... not in known):
        return ()
    fix = f"write {meant}" if meant else f"move it under {' or '.join(known[:2])}, or remove it"
    return ((f"has the key {key}{where}, which Kubernetes does not know", fix),)


def _meant(word: str, choices: tuple[Any, ...]) -> str:
    by_lower_case = {each.lower(): each for each in choices if each is not ...}
    close = get_close_matches(word[:60].lower(), by_lower_case, n=1, cutoff=0.88)
    return str(by_lower_case[close[0]]) if close else ""


def _reshape(path: Path, shape: Any) -> str:
    if isinstance(shape, list):
        return f"start each item under {dotted(path)} with a dash"
    return f"write {dotted(path)} as `key: value` lines, with no dash"


def _shown(value: Any) -> str:
    if isinstance(value, (dict, list)):
        return "..."
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def _unit(value: Any, path: Path) -> str:
    if match := re.fullmatch(r"([\d.]+) ?([kmgt])(i?b?)", text(value), re.IGNORECASE):
        unit = "m" if path[-1] == "cpu" else f"{match[2].upper()}i"
        return f"set {dotted(path)}: {match[1]}{unit}"
    return f"write {dotted(path)} as a number, with no unit or one such as Mi, Gi or m"
