"""The kinds of pool. A kind supplies defaults and is no part of a pool's identity."""

from typing import Literal, NamedTuple

from capacity.scaleway.names import family_has_gpus

KindName = Literal["platform", "h100", "l40s", "compile-cpu", "high-memory", "gpu", "cpu"]


class Kind(NamedTuple):
    default_type: str | None
    family: str = ""  # how its types' names begin
    gpu: bool = False

    def accepts(self, type: str) -> bool:
        return type.startswith(self.family) and family_has_gpus(type) in (None, self.gpu)

    @property
    def accepted(self) -> str:
        return f"{self.family}* types" if self.family else f"{'GPU' if self.gpu else 'CPU'} types"


KINDS: dict[str, Kind] = {
    "platform": Kind("DEV1-L"),
    "h100": Kind("H100-1-80G", "H100-", gpu=True),
    "l40s": Kind("L40S-1-48G", "L40S-", gpu=True),
    "compile-cpu": Kind("POP2-HC-32C-64G", "POP2-HC-"),
    "high-memory": Kind("POP2-HM-32C-256G", "POP2-HM-"),
    "gpu": Kind(None, gpu=True),
    "cpu": Kind(None),
}
GPU_KINDS = ", ".join(name for name, kind in KINDS.items() if kind.gpu)


def burst_kind_for(type: str) -> str:
    """The narrowest kind, other than platform, that takes a type."""
    own = (name for name, kind in KINDS.items() if kind.family and kind.accepts(type))
    return next(own, "gpu" if family_has_gpus(type) else "cpu")
