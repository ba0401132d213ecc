"""Warnings about groups that do less than they say.

Only a stack file has groups, so no pack holds this check.
"""

from collections.abc import Iterator

from policies.findings import Finding, rule
from pools.spec import StackSpec


# Reported under the rule that reads `workloads`. No finding names a pool, so a waiver for them
# waives nothing else.
@rule("workload-fit", scope="stack", can_block=False)
def group_warnings(stack: StackSpec) -> Iterator[Finding]:
    for group, members in stack.groups.items():
        disabled = [pool for pool in members if pool not in stack.enabled_pools]
        for pool in disabled:
            effect = (
                "has no pool left, so a pod that selects it stays Pending"
                if disabled == members
                else f"skips pool {pool}"
            )
            yield Finding(
                "warn",
                f"Group {group} {effect}.",
                detail=f"Pool {pool} is disabled.",
                fixes=[
                    f"remove {pool} from groups.{group}"
                    if members != [pool]
                    else f"remove groups.{group}",
                    f"set pools.{pool}.enabled: true",
                ],
                path=("groups", group, str(members.index(pool))),
            )

    ordered = [
        group
        for group, members in stack.groups.items()
        if len(stack.enabled_pools.keys() & members) > 1
    ]
    cluster, edits = stack.cluster, {}
    if not cluster.in_cluster:
        edits["cluster.inCluster: true"] = "inCluster is off, so the stack declares no ranking."
    if (expander := cluster.autoscaler.expander) not in (None, "priority"):
        edits["cluster.autoscaler.expander: priority"] = f"Its expander is {expander}."
    if ordered and edits:
        yield Finding(
            "warn",
            f"The autoscaler may wake any pool of group {', '.join(ordered)}, whatever the order.",
            detail=list(edits.values()),
            fixes=f"set {' and '.join(edits)}",
            path=("cluster", "autoscaler", "expander")
            if cluster.in_cluster
            else ("cluster", "inCluster"),
        )
