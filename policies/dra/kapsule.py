"""A Kapsule pool in the plan's terms. The stack file and the pack both come through here."""

from collections.abc import Iterable

from capacity import records
from capacity.names import GPU_FAMILIES
from capacity.scheduling import POOL_LABEL, repels
from policies.model.dra import Labels, Pool, Size, Taint, use_shown_by

# A type in neither list is new, and may have a GPU.
CPU_FAMILIES = (
    "BASIC",
    "COMPUTE",
    "COPARM",
    "DEV",
    "ENT",
    "GP1",
    "MEMORY",
    "PLAY",
    "POP",
    "PRO",
    "STANDARD",
    "STARDUST",
)


def kapsule_pool(name: str, type: str, size: Size, labels: Labels, taints: Iterable[records.Taint]) -> Pool:
    return Pool(
        name=name,
        autoscaler="scaleway",
        size=size,
        gpus=True if type.startswith(GPU_FAMILIES) else False if type.startswith(CPU_FAMILIES) else None,
        machine=type,
        labels={**labels, POOL_LABEL: (name,)},
        taints=tuple(Taint(taint.key, taint.value, taint.effect) for taint in taints if repels(taint)),
        use=use_shown_by(labels),
        cloud_plugin=True,
    )
