"""Holds a resource back from the engine until a check has passed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import pulumi
from pulumi import ResourceTransformationArgs, ResourceTransformationResult

from policies.findings import Finding
from pools.guard.run import current_run
from pools.state import runtime
from pools.state.ownership import POOL

# How long a refusal waits for a pool that the program has yet to declare, and that could lift it.
PATIENCE_SECONDS = 10
PAUSE_SECONDS = 0.2


def gated(
    args: ResourceTransformationArgs, check: Callable[[], Awaitable[None]] | None = None
) -> ResourceTransformationResult:
    """The engine touches a resource once it has its dependencies, so they wait for the check.

    After a refusal, no gate opens.
    """
    run, depends_on = current_run(), args.opts.depends_on or []
    inputs = [value for value in dict(args.props).values() if isinstance(value, pulumi.Output)]

    async def gate() -> Any:
        resources: Any = await pulumi.Output.from_input([depends_on]).future() or [[]]
        first = [*_listed(args.opts.parent), *_listed(resources[0])]
        await pulumi.Output.all(*inputs, *(each.urn for each in first)).future()
        if check and not run.refusal:
            await check()
        if run.refusal:
            raise run.refusal
        return depends_on

    if not runtime.is_mocked():
        args.opts.depends_on = pulumi.Output.from_input(gate())
    return ResourceTransformationResult(args.props, args.opts)


async def enforce_patiently(examine: Callable[[], list[Finding]]) -> None:
    """A pool may yet be declared, after an invoke or in an `apply`, and lift a block."""
    run = current_run()
    for _ in range(round(PATIENCE_SECONDS / PAUSE_SECONDS)):
        findings, awaited = examine(), [*run.unclaimed(POOL), *run.orphans()]
        blocked = {each.pool for each in findings if each.level == "block"}
        if run.refusal or not blocked or blocked - {pool.name for pool in awaited}:
            break
        await asyncio.sleep(PAUSE_SECONDS)
    run.enforce(findings)


def _listed(resources: Any) -> Iterable[pulumi.Resource]:
    return filter(None, resources if isinstance(resources, list | tuple) else [resources])
