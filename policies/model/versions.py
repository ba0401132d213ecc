"""Where a live cluster can go.

Kapsule upgrades to a higher patch or to the next minor version, and no further.
"""

from collections.abc import Iterable

from capacity.scaleway.names import version_numbers
from policies.model.plan import ClusterPlan


def minor_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def next_minor(running: str) -> str:
    major, minor, *_ = version_numbers(running)
    return f"{major}.{minor + 1}"


def upgrades(running: str, offered: Iterable[str]) -> list[str]:
    """Lowest first."""
    releases = (name for name in offered if "-" not in name)
    near = [name for name in releases if minor_of(name) in (minor_of(running), next_minor(running))]
    return sorted(
        (name for name in near if version_numbers(name) > version_numbers(running)),
        key=version_numbers,
    )


def version_fixes(cluster: ClusterPlan, running: str, offered: Iterable[str]) -> list[str]:
    """They name only versions that the cluster can take."""
    keep = cluster.set(version=f'"{running}"')
    return [f"{keep}, which keeps the cluster as it is", *upgrade_fixes(cluster, running, offered)]


def upgrade_fixes(cluster: ClusterPlan, running: str, offered: Iterable[str]) -> list[str]:
    edits = [cluster.set(version=f'"{name}"') for name in upgrades(running, offered)]
    return [f"{edit}, which upgrades it" for edit in edits] or [
        "upgrade to a version that `scw k8s cluster list-available-versions` shows for the cluster",
        "ask Scaleway to upgrade it",
        "move the work to a new cluster",
    ]
