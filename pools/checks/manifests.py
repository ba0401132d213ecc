"""The manifests whose pods a stack file's pools must be able to run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from capacity.errors import BadFile, UserError
from capacity.manifests.files import ManifestReader
from capacity.manifests.objects import Manifest
from policies.findings import Finding
from pools.components.in_cluster import dra
from pools.spec import StackSpec


def read_manifests(
    stack: StackSpec, folder: Path, paths: Sequence[Path]
) -> tuple[list[Manifest], list[Finding]]:
    """A fault in `paths` raises.

    One in `guardrails.manifests` is a finding, so that it hides no other rule's.
    """
    reader, unread = ManifestReader(), []
    reader.read(paths)
    try:
        reader.read([folder / path for path in stack.guardrails.manifests], guarded=True)
    except UserError as error:
        place = (error.file, error.line) if isinstance(error, BadFile) else None
        unread.append(
            Finding(
                "unchecked",
                "The pods of guardrails.manifests were not checked.",
                detail=str(error),
                fixes="correct that file"
                if place
                else "correct the paths under guardrails.manifests",
                path=("guardrails", "manifests"),
                rule="pod-placement",
                place=place,
            )
        )
    if not reader.manifests:
        return [], unread
    return [
        *reader.manifests,
        *(Manifest(object=each) for each in _declared_by_the_stack(stack)),
    ], unread


def _declared_by_the_stack(stack: StackSpec) -> list[dict[str, Any]]:
    """The DRA driver and the claims that the program puts into the cluster, which pods may rely on."""
    cluster = stack.cluster
    pools = [name for name, pool in stack.enabled_pools.items() if pool.uses_dra]
    if not pools or not cluster.in_cluster:
        return []
    release = dra.driver_release(cluster.dra_driver)
    driver = {"kind": "Release", "chart": release["name"], "values": release["values"]}
    return [
        driver,
        *dra.claims(pools, cluster.claim_namespaces, stack.workloads.values(), stack.groups),
    ]
