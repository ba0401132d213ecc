from collections.abc import Iterator

from policies.findings import Example, Finding, rule
from policies.model.context import Context

KEY = "deleteAdditionalResources"

EXAMPLE = Example(
    refused="cluster: {deleteAdditionalResources: true}",
    accepted="cluster: {deleteAdditionalResources: false}",
)


@rule("destructive-delete", scope="resource", example=EXAMPLE)
def destructive_delete(context: Context) -> Iterator[Finding]:
    """`deleteAdditionalResources` must be false.

    Otherwise, deleting or replacing the cluster also deletes its volumes, its load balancers and
    its Private Network. It blocks on a live cluster too: turning it off changes nothing in the
    cloud.
    """
    for cluster in context.plan.clusters:
        if KEY in cluster.unknown:
            yield cluster.not_known(KEY)
        elif cluster.deletes_additional_resources:
            yield cluster.finding(
                "block",
                f"Deleting or replacing {cluster.label} would also delete its volumes.",
                KEY,
                detail=f"{KEY} takes its load balancers too, and its Private Network, "
                "even one that is managed elsewhere.",
                fixes=cluster.set({KEY: False}),
            )
