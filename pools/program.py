"""The Pulumi program: read the stack config, run the rules, and only then declare anything."""

from datetime import UTC, datetime
from typing import Any

import pulumi

from capacity.account import Account
from capacity.errors import UserError
from capacity.live import LiveAccount
from capacity.text import printable
from policies import stack_config
from policies.judge import judge, stops_the_run
from pools import report
from pools.cluster import Cluster
from pools.leftovers import leftovers
from pools.ownership import Owned
from pools.pool import Pool
from pools.preflight import check_stack
from pools.spec import PoolSpec, StackSpec
from pools.state import import_only_once, read_owned
from pools.unread_inputs import hold_unread_inputs


def main() -> None:
    try:
        stack = StackSpec.from_sections(stack_config.sections())
        owned = read_owned()
        account = LiveAccount(stack_config.namespace("scaleway"))
        _guard(stack, account, owned)
    except UserError as error:
        # Never log and return: the engine reads a clean exit as "delete the rest".
        raise pulumi.RunError("\n".join(map(printable, str(error).split("\n")))) from None
    import_only_once(owned)
    hold_unread_inputs(stack, account, owned)
    for name, value in declare(stack, account, owned).items():
        pulumi.export(name, value)


def _guard(stack: StackSpec, account: LiveAccount, owned: Owned) -> None:
    today = datetime.now(UTC).date()
    findings = check_stack(stack, account, today, owned)
    # An empty backend beside a running cluster has been told to adopt it, network and all.
    if owned.resources or not any(stops_the_run(finding, stack.guardrails) for finding in findings):
        findings += judge([leftovers], (stack.cluster, account, owned), stack.guardrails, today)
    stops = []
    for finding in report.in_reading_order(findings):
        if stops_the_run(finding, stack.guardrails):
            stops.append(finding)
        else:
            pulumi.log.warn(report.line(finding))
    summary = f"{report.tally(findings)}. Facts: {account.source}."
    if stops:
        way_out = [report.UNCHECKED] if any(finding.level == "unchecked" for finding in stops) else []
        raise UserError("\n".join([f"Refused, and nothing was changed: {summary}", *map(report.line, stops), *way_out]))
    pulumi.log.info(f"Checked the stack: {summary}")


def declare(stack: StackSpec, account: Account | None = None, owned: Owned | None = None) -> dict[str, Any]:
    """Declare the resources, and return the stack's outputs. The names given here are part of every URN."""
    cluster = Cluster("cluster", stack.cluster)
    pools: dict[str, Pool[PoolSpec]] = {
        name: Pool(name, spec, cluster) for name, spec in sorted(stack.enabled_pools.items(), key=_always_on_first)
    }
    outputs = {
        name: {"id": pool.id, "nodeSelector": pool.node_selector, "tolerations": pool.tolerations}
        for name, pool in pools.items()
    }
    if stack.cluster.in_cluster:
        from pools.in_cluster.component import InCluster  # Only now, because it loads the Kubernetes SDK.

        inside = InCluster(
            "in-cluster", cluster, pools.values(), stack.workloads.values(), account=account, owned=owned
        )
        for name, template in inside.claim_templates.items():
            outputs[name]["resourceClaimTemplate"] = template
    return {"clusterId": cluster.id, "kubeconfig": cluster.kubeconfig, "pools": outputs}


def _always_on_first(entry: tuple[str, PoolSpec]) -> tuple[bool, bool, str]:
    name, pool = entry
    return (not pool.fewest, not pool.is_platform, name)
