"""Typed components for a Kapsule cluster and its pools, and the program that declares them from a stack file."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pools.components.cluster import Cluster
    from pools.components.in_cluster.component import InCluster
    from pools.components.pool import (
        CompileCpuPool,
        CpuPool,
        GpuPool,
        H100Pool,
        HighMemoryPool,
        L40sPool,
        PlatformPool,
        Pool,
    )
    from pools.kapsule import Kapsule
    from pools.spec import ClusterSpec, PoolSpec, StackSpec
    from pools.spec.pool import (
        CompileCpuPoolSpec,
        CpuPoolSpec,
        GpuPoolSpec,
        H100PoolSpec,
        HighMemoryPoolSpec,
        L40sPoolSpec,
        PlatformPoolSpec,
    )

__all__ = [
    "Cluster",
    "ClusterSpec",
    "CompileCpuPool",
    "CompileCpuPoolSpec",
    "CpuPool",
    "CpuPoolSpec",
    "GpuPool",
    "GpuPoolSpec",
    "H100Pool",
    "H100PoolSpec",
    "HighMemoryPool",
    "HighMemoryPoolSpec",
    "InCluster",
    "Kapsule",
    "L40sPool",
    "L40sPoolSpec",
    "PlatformPool",
    "PlatformPoolSpec",
    "Pool",
    "PoolSpec",
    "StackSpec",
]


def __getattr__(name: str) -> Any:
    """Names are loaded late, so that `poolctl` can use this package without loading Pulumi."""
    if name not in __all__:
        raise AttributeError(name)
    homes = {
        "Cluster": "components.cluster",
        "ClusterSpec": "spec",
        "InCluster": "components.in_cluster.component",
        "Kapsule": "kapsule",
        "StackSpec": "spec",
    }
    home = homes.get(name, "spec.pool" if name.endswith("Spec") else "components.pool")
    return getattr(import_module(f"pools.{home}"), name)


def _refuse_name_clashes() -> None:
    """Python looks beside the program first, and would take a user's `policies.py` for our package."""
    for name in ("capacity", "policies"):
        found, ours = find_spec(name), Path(__file__).parent.with_name(name) / "__init__.py"
        if found and found.origin and not ours.samefile(found.origin):
            raise import_module("pulumi").RunError(
                f"{found.origin} hides the package `{name}`, which is part of kapsule-pools. "
                f"Rename yours, such as to my_{name}, and change the imports of it."
            )


_refuse_name_clashes()
