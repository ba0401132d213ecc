"""What all providers share: labels, taints, sizes, and which machines have GPUs."""

import base64
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from capacity.scaleway.records import Taint
from capacity.values import UNKNOWN, any_of, count, dig, entries, items, text
from policies.adapters.resource import Resource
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


def have_gpus(machines: Sequence[Any]) -> bool | None:
    """None when the machines are not known."""
    answers = [
        bool(GPU_MACHINE.fullmatch(machine)) if text(machine) else None for machine in machines
    ]
    return any_of(answers or [None])


def size_of(
    resource: Resource, source: Any, minimum: str, initial: str, maximum: str, unset: int = 0
) -> PoolBounds:
    """Sizes by their dotted paths in `source`.

    A pool with no initial size starts at its minimum.
    """
    min_nodes, start, max_nodes = (
        dig(source, *path.split(".")) for path in (minimum, initial, maximum)
    )
    ignored = any(
        re.search(rf"(^|\.)({'|'.join(initial.split('.'))}|\*)$", path) for path in resource.ignored
    )
    return PoolBounds(
        count(min_nodes, unset),
        count(start, count(min_nodes, unset)),
        count(max_nodes, None),
        minimum,
        "" if start is None else initial,
        minimum_unset=min_nodes is None,
        initial_ignored=ignored,
    )


@dataclass
class NodeTraits:
    """Gathers what a pool's nodes will carry."""

    machines: Sequence[Any] = ()
    labels: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    taints: list[Taint] = field(default_factory=list)
    complete: bool = True  # nodes have no labels of the user's but these
    doubt: DraUse | None = None  # an input that is unknown may hold a DRA label

    def label(self, labels: Any, source: str = "labels") -> None:
        if labels is UNKNOWN:
            self.complete, self.doubt = (
                False,
                DraUse("unknown", f"its {source} are not known until `up`"),
            )
        for key, value in entries(labels).items():
            self.labels[key] = None if value is UNKNOWN else (label_value(value),)

    def note_unknown_tags(self, tags: Any) -> None:
        """One unknown tag is most often an id, so it only earns a warning.

        `up` checks the pool again.
        """
        if tags is UNKNOWN:
            self.label(UNKNOWN, "tags")
        elif any(dig(tag, "key") is UNKNOWN for tag in items(tags)):
            self.complete, self.doubt = (
                False,
                DraUse("suspected", "one of its tags is not known until `up`"),
            )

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
        self,
        resource: Resource,
        name: Any,
        autoscaler: Autoscaler,
        size: PoolBounds,
        name_labels: Iterable[str] = (),
    ) -> DraPool:
        """`name` is the input that holds the pool's cloud name, and `name_labels` carry it."""
        machines = tuple(dict.fromkeys(filter(text, self.machines)))
        labels = dict.fromkeys(name_labels, (name,) if text(name) else None) | self.labels
        return DraPool(
            name=text(name) or resource.name,
            alias=resource.name,
            urn=resource.urn,
            autoscaler=autoscaler,
            size=size,
            gpus=have_gpus(self.machines),
            has_machine_type=bool(machines),
            labels={INSTANCE_TYPE: machines, **labels} if machines else labels,
            labels_complete=self.complete,
            taints=tuple(self.taints),
            use=use_shown_by(labels) or self.doubt,
        )
