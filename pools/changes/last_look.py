"""Checks again that a pool is idle, just before Pulumi touches it.

A pool can wake while `up` does other work.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import Any

import pulumi

from capacity.scaleway.background import start
from policies import report
from policies.findings import Finding
from pools.state import runtime
from pools.state.ownership import CLUSTER, POOL

# States record this name, so it must never change.
HOOK = "kapsule-pools-last-look"


class LastLook:
    """`blocks` gives the findings that stop the edit, from a fresh read.

    `at_risk` names the pools that it disturbs. With `hook_deletes`, the engine also asks right
    before it deletes a pool. It keeps the hook in the state, and then refuses a `destroy` that does
    not run the program. So only a protected cluster's pools get one.
    """

    def __init__(
        self, blocks: Callable[[], Iterable[Finding]], at_risk: Collection[str], hook_deletes: bool
    ) -> None:
        self._blocks, self._at_risk = blocks, set(at_risk)
        self._unfinished = 0
        # It is registered even when no pool gets it, since the state may name it on a pool that is
        # being removed.
        hook = pulumi.ResourceHook(HOOK, self._before_delete) if runtime.has_hooks() else None
        self._hooks = (
            pulumi.ResourceHookBinding(before_delete=[hook]) if hook and hook_deletes else None
        )

    def guard_changes(
        self, args: pulumi.ResourceTransformationArgs
    ) -> pulumi.ResourceTransformationResult:
        """The engine updates or replaces a resource once it has all its inputs, so one of them waits for the look."""
        props: Any = args.props
        names = {CLUSTER: self._at_risk, POOL: self._at_risk & {args.name}}.get(args.type_)
        if names:
            inputs = [value for value in props.values() if isinstance(value, pulumi.Output)]
            inputs += [resource.urn for resource in args.opts.depends_on or ()]  # type: ignore[union-attr]
            props["name"] = _output(self._after_looking(props["name"], inputs, names))
        if args.type_ == POOL:
            args.opts.hooks = self._hooks
        return pulumi.ResourceTransformationResult(props, args.opts)

    def guard_removals(self, declared: Collection[str]) -> None:
        """The engine removes pools after all else is done, and none if the program has failed by then."""
        removed = self._at_risk.difference(declared)

        async def look_if_last(resource: pulumi.Resource) -> None:
            await resource.urn.future()
            self._unfinished -= 1
            if not self._unfinished:
                await self._look(removed)

        def follow(args: pulumi.ResourceTransformationArgs) -> None:
            self._unfinished += 1
            _output(look_if_last(args.resource))

        if removed:
            # It also sees what the user declares later.
            pulumi.runtime.register_stack_transformation(follow)

    async def _after_looking(
        self, value: str, inputs: Iterable[pulumi.Output[Any]], names: Collection[str]
    ) -> str:
        """Not an `apply`: Pulumi would record that the value depends on `inputs`, and replace the pool with them."""
        for each in inputs:
            await each.future()
        await self._look(names)
        return value

    async def _before_delete(self, args: pulumi.ResourceHookArgs) -> None:
        if args.name in self._at_risk:
            await self._look([args.name])

    async def _look(self, names: Collection[str]) -> None:
        findings = await asyncio.wrap_future(start(lambda: list(self._blocks())))
        if lines := [report.text(finding) for finding in findings if finding.pool in names]:
            runtime.mark_failure_as_explained()
            headline = (
                "Stopped on a second look, before touching these pools. "
                "The steps before this one stay applied."
            )
            raise pulumi.RunError("\n".join([headline, *lines]))


def _output(job: Awaitable[Any]) -> pulumi.Output[Any]:
    """The program does not end before its outputs have resolved, and fails if one of them does."""
    return pulumi.Output.from_input(job)
