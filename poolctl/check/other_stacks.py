"""Finds a stack file that was copied from another, and still names that one's cluster."""

from collections.abc import Iterator

from capacity.errors import UserError
from capacity.scaleway.names import bare_id
from policies.findings import Finding
from poolctl.options import stacks_in
from pools.spec.stack_file import StackFile


def same_cluster(file: StackFile) -> Iterator[Finding]:
    """It only warns, since the environment can give each stack a Scaleway Project of its own."""
    stacks = stacks_in(file.path.parent)
    own = next((stack for stack, path in stacks.items() if path == file.path), None)
    if not own:  # A draft, which Pulumi does not read.
        return
    for path in stacks.values():
        try:
            if path != file.path and (finding := _clash(own, file, StackFile(path))):
                yield finding
        except UserError:
            continue  # That stack's own check reports it.


def _clash(stack: str, file: StackFile, other: StackFile) -> Finding | None:
    ours, theirs = file.spec.cluster, other.spec.cluster
    name = f"{ours.name}-{stack}" if ours.name == theirs.name else ours.name
    rename = f"set cluster.name: {name}"
    if ours.import_id and theirs.import_id:
        if bare_id(ours.import_id) != bare_id(theirs.import_id):
            return None
        key, reason = "importId", f"Both have cluster.importId: {ours.import_id}."
        fixes = [f"if this file is the copy, remove each importId and ImportId key, and {rename}"]
    else:
        projects = [each.provider_config.get("projectId") for each in (file, other)]
        is_apart = all(projects) and projects[0] != projects[1]
        if is_apart or (ours.name, ours.region) != (theirs.name, theirs.region):
            return None
        key, reason = "name", f"Both have a cluster named {ours.name} in {ours.region}."
        fixes = [
            f"if this file is the copy, rename its cluster: {rename}",
            "if the stacks are in different Projects, set scaleway:projectId in both files",
        ]
    return Finding(
        "warn",
        f"This stack names the same cluster as {other.path.name}, and only one can own it.",
        detail=reason,
        fixes=fixes,
        rule="same-cluster",
        path=("cluster", key),
    )
