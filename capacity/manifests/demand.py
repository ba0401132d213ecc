"""A pod template, how many of its pods must run at once, and for how long."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

from capacity.durations import parse_seconds
from capacity.manifests.kinds import DEADLINES, ObjectKind, Strategy, kind_of
from capacity.pods import Pod
from capacity.scheduling import QUEUE_LABEL
from capacity.values import Path, count, dig, dotted, each, entries, first, is_unknown, items, text

REPLICAS = ("replicas", "instances")
MINIMA = ("minReplicas", "minRunners", "minReplicaCount")
MAXIMA = ("maxReplicas", "maxRunners", "maxReplicaCount")
BUILT_IN_COUNTS = {"replicas", "parallelism"}
KEDA_MAXIMUM = 100


class Rollout(NamedTuple):
    needs: int = 0  # new pods that must run beside the steady ones before any old one stops
    fix: str = ""  # the strategy that needs no spare room


class Timeout(NamedTuple):
    """A limit whose clock runs while the pod is still Pending."""

    seconds: int
    setting: str  # such as "spec.activeDeadlineSeconds"
    form: str = ": {}"  # how a number of seconds is written after the setting
    is_default: bool = False  # the user did not write it

    def fix(self, seconds: int) -> str:
        return f"set {self.setting}{self.form.format(seconds)}"


class PodDemand(NamedTuple):
    """Numbers are of one template's pods, and None where they are not known."""

    least: int | None = 1  # with fewer, the workload does nothing
    # What `steady` is the product of, outermost first: 3 jobs of 2 pods are (3, 2).
    counts: tuple[int | None, ...] = ()
    most: int | None = 1  # that it scales itself to
    most_setting: str = ""  # such as "maxRunners"
    runners: bool = False  # CI jobs take it to `most` in the ordinary way
    always_on: bool = False  # the steady pods never end
    # An object's templates of one gang run side by side, so their numbers add up. Empty for none.
    gang: str = ""
    rollout: Rollout = Rollout()
    timeout: Timeout | None = None  # the shortest
    deadline: int | None = None  # seconds for which a pod may run

    @property
    def steady(self) -> int | None:
        """What it asks for as it stands, or when idle if it scales itself."""
        return _product(self.counts)

    def is_rollout_stuck(self, room: int) -> bool:
        """With room for that many such pods, the steady ones run and can never be replaced."""
        return bool(self.steady and self.steady <= room < self.steady + self.rollout.needs)


@dataclass(frozen=True, eq=False, kw_only=True)
class PodTemplate:
    """A PodSpec inside an object."""

    path: Path  # where it is in its object
    spec: Any  # a PodSpec, or UNKNOWN
    metadata: Any = None  # the pods' own
    role: str = ""  # tells an object's templates apart: "Worker", or the name of a step
    demand: PodDemand = PodDemand()  # noqa: RUF009  A tuple is immutable.
    per_node: bool = False  # a DaemonSet's
    # The object has no template there, only settings from which its operator builds one.
    implied: bool = False
    completed_by: str = ""  # what may add tolerations to it before it runs, such as "a TrainJob"
    how_to_edit: str = ""  # a sentence, where the object does not write its pod as Kubernetes does


class _Size(NamedTuple):
    """A number by which one level of an object multiplies the pods below it."""

    least: int | None
    steady: int | None
    most: int | None
    most_setting: str = ""


def demands(manifest: dict[str, Any], paths: Sequence[Path]) -> list[PodDemand]:
    """One for each of the object's templates, given where they are."""
    kind = kind_of(manifest)
    stages = _stages(manifest) if kind.gang else {}
    found = [_demand(manifest, kind, path, stages) for path in paths]
    return _elastic(manifest, paths, found) if kind.gang else found


def _demand(
    manifest: dict[str, Any], kind: ObjectKind, path: Path, stages: dict[str, int]
) -> PodDemand:
    holders = [manifest]
    for key in path:
        holders.append(dig(holders[-1], key))
    # The PodSpec counts too: some operators keep `replicas` beside `containers`.
    levels = zip([*holders[:-1], entries(holders[-1])], [*path, ""], strict=True)
    is_single = kind.single in path
    sizes = [
        size
        for holder, key in levels
        if not is_single
        for size in _sizes(holder, key, kind, manifest)
    ]
    steady, most = _product(s.steady for s in sizes), _product(s.most for s in sizes)
    deadlines = (count(value, None) for _, value in _settings(holders, DEADLINES))
    is_gang = kind.gang or any(str(key).endswith("ReplicaSpecs") for key in path)
    gang = f"stage {stages.get(text(dig(manifest, *path[:3], 'name')), 0)}" if is_gang else ""
    return PodDemand(
        least=_product(s.least for s in sizes) if gang else steady and 1,
        counts=tuple(size.steady for size in sizes),
        most=most,
        most_setting=next((size.most_setting for size in sizes if size.most_setting), ""),
        runners=kind.runners and not is_single,
        always_on=kind.always_on and not _is_stopped(manifest, kind),
        gang=gang,
        rollout=_rollout(kind.rollout, holders, steady),
        timeout=min(_timeouts(kind, path, holders), default=None),
        deadline=min(filter(None, deadlines), default=None),
    )


def _is_stopped(manifest: dict[str, Any], kind: ObjectKind) -> bool:
    """Kueue starts what is suspended in one of its queues."""
    is_set = kind.stopped_by and dig(manifest, *kind.stopped_by)
    return bool(is_set) and not dig(manifest, "metadata", "labels", QUEUE_LABEL)


def _sizes(
    holder: Any, key: str | int, kind: ObjectKind, manifest: dict[str, Any]
) -> Iterator[_Size]:
    if not isinstance(holder, dict):
        yield from [_Size(None, None, None)] if is_unknown(holder) else ()
        return
    if "groupName" in holder and holder.get("suspend") is True:
        yield _Size(0, 0, 0)
        return
    starts_idle = key == "template" and not kind.idle
    if kind.pod and BUILT_IN_COUNTS.isdisjoint(holder):
        return
    scaling = (
        holder | _own_scaling(manifest, holder) if kind.reader == "spark" or starts_idle else holder
    )
    minimum = first(*map(scaling.get, MINIMA))
    replicas = first(*map(scaling.get, REPLICAS), minimum)
    setting = next((name for name in MAXIMA if scaling.get(name) is not None), "")
    maximum = first(scaling.get(setting), KEDA_MAXIMUM if key == "jobTargetRef" else None)
    if replicas is not None or maximum is not None or starts_idle:
        least = steady = count(replicas, kind.idle)
        if "groupName" in holder and steady is not None:  # Ray keeps its workers within bounds.
            wanted = max(count(replicas, 0) or 0, count(minimum, 0) or 0)
            least = steady = min(wanted, first(count(maximum, None), wanted))
        if kind.gang == "one":
            least = steady and 1
        elif kind.gang == "minimum":
            least = count(minimum, 0)
        yield _Size(
            least, steady, count(maximum, steady or 1 if replicas is None else steady), setting
        )
    for number in _multipliers(holder, key):
        yield _Size(number, number, number)
    if holder.get("name") == "node" and (policy := dig(manifest, "spec", "mlPolicy")):
        nodes = count(dig(policy, "numNodes"), 1)
        yield _Size(nodes, nodes, nodes)


def _own_scaling(manifest: dict[str, Any], holder: dict[str, Any]) -> dict[str, Any]:
    """Spark's dynamic allocation and Knative's annotations, in the usual words."""
    spark = entries(dig(manifest, "spec", "dynamicAllocation"))
    if spark.get("enabled") and holder is dig(manifest, "spec", "executor"):
        return {"instances": spark.get("minExecutors"), "maxReplicas": spark.get("maxExecutors")}
    notes = entries(dig(holder, "template", "metadata", "annotations"))
    least = first(*(notes.get(f"autoscaling.knative.dev/{k}") for k in ("min-scale", "minScale")))
    return {} if least is None else {"minReplicas": least}


def _multipliers(holder: dict[str, Any], key: str | int) -> Iterator[int | None]:
    if key == "template" and "parallelism" in holder:
        parallelism = count(holder["parallelism"], 1)
        yield parallelism and min(
            parallelism, first(count(holder.get("completions"), None), parallelism)
        )
    if key == "workerTemplate":  # The size of a LeaderWorkerSet's group includes its leader.
        size = count(holder.get("size"), 1)
        yield size and size - ("leaderTemplate" in holder)
    if key == "template":  # Ray's hosts in a replica, and the pods in one of Kueue's sets
        yield from (count(holder[name], 1) for name in ("numOfHosts", "count") if name in holder)


def _stages(manifest: dict[str, Any]) -> dict[str, int]:
    """A JobSet's job that waits for another to complete runs a stage later."""
    stages: dict[str, int] = {}
    for job in items(dig(manifest, "spec", "replicatedJobs")):
        after = (
            stages.get(text(dig(other, "name")), 0) + (dig(other, "status") == "Complete")
            for other in items(dig(job, "dependsOn"))
        )
        stages[text(dig(job, "name"))] = max(after, default=0)
    return stages


def _elastic(
    manifest: dict[str, Any], paths: Sequence[Path], found: list[PodDemand]
) -> list[PodDemand]:
    """A gang that starts with some of its pods needs of each template what the others cannot make up."""
    spec = manifest.get("spec")
    enough = first(
        dig(spec, "minAvailable"), dig(spec, "runPolicy", "schedulingPolicy", "minAvailable")
    )
    if (workers := dig(spec, "elasticPolicy", "minReplicas")) is not None:
        enough = first(enough, workers)
    total = _sum(demand.steady for demand in found)
    if enough is None:
        minima = each(dig(spec, "tasks"), "minAvailable") or each(dig(spec, "podSets"), "minCount")
        if len(minima) != len(found):
            return found
        return [d._replace(least=count(n, d.least)) for d, n in zip(found, minima, strict=True)]
    if (number := count(enough, None)) is None or total is None:
        return [demand._replace(least=None) for demand in found]
    spare = max(total - number, 0)
    # Among pods that are all alike, it does not matter which ones are left out.
    are_alike = len({Pod.from_spec(dig(manifest, *path)) for path in paths}) == 1
    for index, demand in reversed(list(enumerate(found))):
        left_out = min(demand.steady or 0, spare)
        found[index] = demand._replace(least=(demand.steady or 0) - left_out)
        spare -= left_out if are_alike else 0
    return found


def _rollout(strategy: Strategy | None, holders: list[Any], steady: int | None) -> Rollout:
    def setting(name: str) -> Any:
        return first(*(value for _, value in _settings(holders, [name])))

    if not strategy or setting(strategy.type) not in (None, "RollingUpdate", "NewCluster"):
        return Rollout()
    if not strategy.limits or setting(strategy.all_first):
        return Rollout(steady or 0, strategy.fix)
    surge, unavailable = (
        first(setting(f"{strategy.limits}.{key}"), "25%") for key in ("maxSurge", "maxUnavailable")
    )
    # With neither to spare, the controller takes one pod down.
    starts_first = share(unavailable, steady, up=False) == 0 and share(surge, steady, up=True)
    return Rollout(1 if starts_first else 0, strategy.fix)


def share(value: Any, pods: int | None, *, up: bool) -> int | None:
    """A number, or a percentage of the pods."""
    if not (percent := re.fullmatch(r"(\d{1,9})%", text(value))):
        return count(value, 0)
    return None if pods is None else (pods * int(percent[1]) + (99 if up else 0)) // 100


def _timeouts(kind: ObjectKind, path: Path, holders: list[Any]) -> Iterator[Timeout]:
    for (depth, setting), value in _settings(holders, kind.timeouts):
        is_duration = "timeout" in setting
        seconds = count(value, 0) or round(parse_seconds(text(value)) or 0)
        # A pod's own deadline runs only once it has a node.
        if seconds and (is_duration or depth < len(path)):
            yield Timeout(
                seconds, dotted((*path[:depth], setting)), ": {}s" if is_duration else ": {}"
            )


def _settings(holders: list[Any], names: Iterable[str]) -> Iterator[tuple[tuple[int, str], Any]]:
    """Each of these dotted settings that is given on the way to a pod, with its depth and name."""
    for name in names:
        top, *inside = name.split(".")
        for depth, holder in enumerate(holders):
            if isinstance(holder, dict) and top in holder:
                yield (depth, name), dig(holder[top], *inside)


def _product(numbers: Iterable[int | None]) -> int | None:
    known = list(numbers)
    return None if None in known else prod(number or 0 for number in known)


def _sum(numbers: Iterable[int | None]) -> int | None:
    known = list(numbers)
    return None if None in known else sum(number or 0 for number in known)
