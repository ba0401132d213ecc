"""A cluster and its pools, declared only once every rule has passed."""

from importlib import import_module
from typing import Any

import pulumi
from pulumi import ResourceOptions

from capacity.account import Account
from capacity.errors import UserError
from capacity.live import LiveAccount
from policies import report
from policies.evaluation import evaluate, stops_the_run
from policies.findings import Finding
from policies.model.differences import POOL_INPUTS
from policies.model.fields import CLUSTER_FIELDS
from policies.model.plan import PoolPlan
from pools.changes import Change, stock_outs
from pools.changes.change import Options
from pools.changes.identity import leftovers
from pools.checks.preflight import check_change
from pools.components.cluster import Cluster
from pools.components.inputs import resolve
from pools.components.pool import Pool
from pools.components.stack import declare, part_of
from pools.guard import options
from pools.guard.cluster import Guard, today
from pools.guard.run import current_run
from pools.spec import PoolSpec, StackSpec
from pools.state import runtime
from pools.state.ownership import Owned


class Kapsule:
    """Runs every rule on the spec, and then declares it. A refusal raises `pulumi.RunError`.

    It is no resource itself, so `opts` go to each of its components. With the name "cluster" they
    have the URNs of a stack file's. `account` gives the account data in place of the API.
    """

    cluster: Cluster
    pools: dict[str, Pool[PoolSpec]]
    outputs: dict[str, Any]  # what a stack file exports

    def __init__(
        self,
        name: str,
        spec: StackSpec,
        opts: ResourceOptions | None = None,
        *,
        account: Account | None = None,
    ) -> None:
        with current_run().refusing_errors():
            if not isinstance(spec, StackSpec):
                raise UserError(f"Kapsule {name} takes a StackSpec, not a {type(spec).__name__}.")
            if runtime.is_applied() and account and not account.is_live:
                raise UserError(
                    "A snapshot cannot tell which nodes run now, so `up` does not take one. "
                    "Remove `account=`."
                )
            spec, opts = resolve(name, spec, opts)
            account = account or current_run().account(options.provider_of(opts))
            # The API answers while the Kubernetes SDK loads and the engine reads the state.
            Change.of(spec, account, today()).context.prefetch()
            if spec.cluster.in_cluster:
                import_module("pools.components.in_cluster.component")
            guard = Guard(name, spec.cluster, opts, stack=spec, account=account)
            stack, owned = _check(name, spec, opts, guard)
            self.cluster, self.pools, self.outputs = declare(
                stack, guard.account, owned or Owned({}), name=name, opts=opts, guard=guard
            )


def _check(
    name: str, spec: StackSpec, opts: ResourceOptions, guard: Guard
) -> tuple[StackSpec, Owned | None]:
    """Returns the stack as `up` will apply it, and its part of the state."""
    for pool, pool_spec in (spec.pools | spec.enabled_pools).items():
        guard.add_pool(pool, pool_spec, *part_of(name, opts, pool))
    # A pool that the program added to `.cluster` is not this spec's to miss.
    for dropped in guard.undeclared():
        if not dropped.notes.get("standalone"):
            guard.recorded.setdefault(dropped.name, dropped)
    guard.options = dict.fromkeys(spec.pools, options.of_component(POOL_INPUTS, opts))
    guard.options[None] = Options(options.keys_for(CLUSTER_FIELDS, opts.ignore_changes))
    owned, siblings = guard.owned(guard.recorded), _siblings(guard)

    def change_of(stack: StackSpec) -> Change:
        return Change.of(stack, guard.account, today(), owned, guard.options, siblings)

    caps = stock_outs.caps(change_of(spec))
    guard.capped, stack = caps.keys(), stock_outs.with_caps(spec, caps)
    _enforce([*examine(change_of(stack)), *(cap.warning for cap in caps.values())], guard)
    return stack, owned


def examine(change: Change) -> list[Finding]:
    stack, account, owned = change.stack, change.account, change.owned
    findings = check_change(change, current_run().folder).findings
    is_refused = any(stops_the_run(finding, stack.guardrails) for finding in findings)
    if owned and isinstance(account, LiveAccount) and not is_refused:
        parts = (stack.cluster, account, owned)
        findings += evaluate([leftovers], parts, stack.guardrails, today())
    return findings


def _siblings(guard: Guard) -> list[PoolPlan]:
    """The pools that the program has declared so far in other clusters of the same Organization."""
    others = [each for each in guard.run.guards if each is not guard]
    for other in others:
        if other.account is guard.account and other.place == guard.place:
            raise UserError(
                f"The program declares two clusters named {guard.spec.name}. Give one another name."
            )
    return [
        pool
        for other in others
        if other.organization == guard.organization
        for pool in other.change(other.account).context.plan.pools
    ]


def _enforce(findings: list[Finding], guard: Guard) -> None:
    ordered = report.in_reading_order(findings)
    stops = [each for each in ordered if stops_the_run(each, guard.guardrails)]
    guard.run.warn(each for each in ordered if each not in stops)
    summary = f"{report.tally(findings)}. Account data: {guard.account.source}."
    if stops:
        lines = [f"Refused, and nothing was changed: {summary}", *map(report.text, stops)]
        if any(finding.level == "unchecked" for finding in stops):
            lines.append(report.UNCHECKED)
        raise UserError("\n".join([*lines, *report.quota_request(stops)]))
    pulumi.log.info(f"Checked the stack: {summary}")
