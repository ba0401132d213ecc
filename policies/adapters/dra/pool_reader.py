"""What all providers share: labels, taints, sizes, and which machines have GPUs."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from capacity.scaleway.records import Taint
from capacity.values import UNKNOWN, any_of, count, dig, entries, items, text
from policies.adapters.resource import Resource
from policies.adapters.stack_index import StackIndex
from policies.model.dra.plan import DraPool, DraUse, PoolBounds, use_shown_by
from policies.settings.dra import Autoscaler

INSTANCE_TYPE = "node.kubernetes.io/instance-type"

# No two clouds' names overlap, so one pattern serves them all.
GPU_MACHINE = re.compile(
    r"(p|g|gr)\d[^.]*\..*"  # AWS
    r"|(a\d|g\d)x?-[^.]*"  # Google Cloud
    r"|standard_n[cdvg].*"  # Azure
    r"|(vm|bm)\.gpu.*"  # OCI
    r"|gpu-.*",  # Nebius
    re.IGNORECASE,
)
TAINT_FIELDS = ("key", "value", "effect")
EFFECTS = {"noschedule": "NoSchedule", "noexecute": "NoExecute"}


def label_value(value: Any) -> str:
    """A program in YAML may leave true or 1 unquoted."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def by_key(pairs: Any) -> dict[str, Any]:
    """From a list of `{key, value}`."""
    return {text(dig(pair, "key")): dig(pair, "value") for pair in items(pairs)}


def have_gpus(machines: Sequence[Any]) -> bool | None:
    """None when the machines are not known."""
    answers = [
        bool(GPU_MACHINE.fullmatch(machine)) if text(machine) else None for machine in machines
    ]
    return any_of(answers or [None])


def standalone(stack: StackIndex, cluster_input: str, *kinds: str) -> Iterator["PoolReader"]:
    """The pools that are resources of their own."""
    for resource in stack.all(*kinds):
        yield PoolReader(resource, resource.inputs, stack.cluster_of_pool(resource, cluster_input))


def inline(stack: StackIndex, kind: str, *path: str) -> Iterator["PoolReader"]:
    """The pool, or the list of pools, inside each cluster of a kind."""
    for cluster in stack.all(kind):
        found = cluster.get(*path)
        for index, source in enumerate([found] if entries(found) else items(found)):
            yield PoolReader(cluster, source, cluster.urn, (path[-1], str(index)))


@dataclass
class PoolReader:
    """Gathers from one pool's inputs what its nodes will carry."""

    resource: Resource
    source: Any  # the resource's inputs, or the part of them that is this pool
    cluster: str | None = None
    path: tuple[str, ...] = ()  # tells apart the pools inside one resource
    machines: Sequence[Any] = ()
    labels: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    taints: list[Taint] = field(default_factory=list)
    complete: bool = True  # nodes have no labels of the user's but these
    doubt: DraUse | None = None  # an input that is unknown may hold a DRA label

    def get(self, *path: str) -> Any:
        return dig(self.source, *path)

    def size(
        self,
        minimum: str,
        initial: str,
        maximum: str,
        unset: int = 0,
        autoscaled: bool | None = True,
    ) -> PoolBounds:
        """From the inputs at these dotted paths. A pool with no initial size starts at its minimum."""
        low, start, high = (self.get(*path.split(".")) for path in (minimum, initial, maximum))
        first_size = count(start, count(low, unset))
        ignoring = rf"(^|\.)({'|'.join(initial.split('.'))}|\*)$"
        return PoolBounds(
            count(low, unset),
            first_size,
            first_size if autoscaled is False else count(high, None),
            minimum,
            "" if start is None else initial,
            autoscaled,
            minimum_unset=low is None,
            initial_ignored=any(re.search(ignoring, path) for path in self.resource.ignored),
        )

    def label(self, labels: Any, source: str = "labels") -> None:
        if labels is UNKNOWN:
            self.complete = False
            self.doubt = DraUse("unknown", f"its {source} are not known until `up`")
        for key, value in entries(labels).items():
            self.labels[key] = None if value is UNKNOWN else (label_value(value),)

    def note_unknown_tags(self, tags: Any) -> None:
        """One unknown tag is most often an id, so it only earns a warning.

        `up` checks the pool again.
        """
        if tags is UNKNOWN:
            self.label(UNKNOWN, "tags")
        elif any(dig(tag, "key") is UNKNOWN for tag in items(tags)):
            self.complete = False
            self.doubt = DraUse("suspected", "one of its tags is not known until `up`")

    def label_from_text(self, labels: Any, source: str = "labels") -> None:
        """From `a=b,c=d`."""
        pairs = (pair.strip().partition("=") for pair in text(labels).split(","))
        self.label(
            labels if labels is UNKNOWN else {key: value for key, _, value in pairs if key}, source
        )

    def taint(self, taints: Any) -> None:
        """From maps or `key=value:Effect`.

        An unknown taint is left out, so that no pod is ruled out by it.
        """
        for taint in items(taints):
            if match := re.fullmatch(r"([^=:]+)(?:=([^:]*))?:(\w+)", text(taint).strip()):
                taint = dict(zip(TAINT_FIELDS, match.groups(), strict=True))
            key, value, effect = (dig(taint, name) for name in TAINT_FIELDS)
            if (
                text(key)
                and value is not UNKNOWN
                and (repels := EFFECTS.get(text(effect).replace("_", "").lower()))
            ):
                self.taints.append(Taint(key=key, value=label_value(value), effect=repels))

    def read_boot_script(self, user_data: Any) -> None:
        """The labels and taints that it passes to the kubelet."""
        script = text(user_data)
        with suppress(ValueError):
            script = base64.b64decode(script, validate=True).decode()
        for labels in re.findall(r"--node-labels[= ]['\"]?([\w./=,-]+)", script):
            self.label_from_text(labels)
        for taints in re.findall(r"--register-with-taints[= ]['\"]?([\w./=,:-]+)", script):
            self.taint(taints.split(","))

    def pool(
        self, name: Any, autoscaler: Autoscaler, size: PoolBounds, *name_labels: str
    ) -> DraPool:
        """`name` is the input that holds the pool's cloud name, and `name_labels` carry it."""
        machines = tuple(dict.fromkeys(filter(text, self.machines)))
        labels = dict.fromkeys(name_labels, (name,) if text(name) else None) | self.labels
        return DraPool(
            name=text(name) or self.resource.name,
            alias="" if self.path else self.resource.name,
            urn=self.resource.urn,
            path=self.path,
            cluster=self.cluster,
            autoscaler=autoscaler,
            size=size,
            gpus=have_gpus(self.machines),
            has_machine_type=bool(machines),
            labels={INSTANCE_TYPE: machines, **labels} if machines else labels,
            labels_complete=self.complete,
            taints=tuple(self.taints),
            use=use_shown_by(labels) or self.doubt,
        )
