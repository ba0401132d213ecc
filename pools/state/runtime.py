"""What runs the program: Pulumi's mocks, an inline Automation API call, or the CLI's language host."""

import asyncio
import atexit
import os
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

import pulumi
from pulumi.runtime import settings
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.sync_await import _sync_await

# The language host reads this exit code as a failure that the program has explained already.
EXPLAINED_FAILURE = 32
ENDED_EARLY = "The program called sys.exit, so Pulumi would delete all that it had not declared."


def is_mocked() -> bool:
    return isinstance(settings.get_monitor(), MockMonitor)


def is_applied() -> bool:
    return not is_mocked() and not pulumi.runtime.is_dry_run()


def is_started_by_the_cli() -> bool:
    """Only then does the program share the engine's folder and environment, and so its backend."""
    return any("pulumi-language-python-exec" in word for word in sys.orig_argv)


def has_hooks() -> bool:
    return settings.monitor_supports_feature(resource_pb2.RESOURCE_MONITOR_FEATURE_RESOURCE_HOOKS)


def wait_for(value: object) -> Any:
    """The value of an Input, or None if a preview cannot know it. It blocks as an invoke does."""
    return _sync_await(pulumi.Output.from_input(value).future())


def in_the_background(job: Awaitable[Any]) -> None:
    """The program does not end before its Outputs have resolved, and fails if one of them does."""
    pulumi.Output.from_input(job)


def setting_of(resource: pulumi.Resource, name: str) -> Any:
    """None if it was not given, and `pulumi.UNKNOWN` if it is not known. `wait_for` mixes them up."""
    output = getattr(resource, name, None)
    value = _sync_await(output.future(with_unknowns=True)) if output is not None else pulumi.UNKNOWN
    return pulumi.UNKNOWN if pulumi.output.contains_unknowns(value) else value


def before_deletions(check: Callable[[], None]) -> None:
    """Calls `check`, on a thread, once the program and all its Outputs have finished without error.

    The SDK then tells the engine so, and only after that is anything deleted that left the program.
    It has no callback for this moment, and an Output cannot wait for it: an invoke wakes it early.
    """
    monitor: Any = settings.get_monitor()
    signal = monitor.SignalAndWaitForShutdown

    def check_and_signal(request: object) -> object:
        atexit.unregister(check_at_exit)
        check()
        return signal(request)

    def check_at_exit() -> None:
        """After `sys.exit(0)` the SDK signals nothing, and the engine takes the exit for success."""
        errors = [task.exception() for task in tasks if task.done() and not task.cancelled()]
        if all(isinstance(each, SystemExit) and not each.code for each in filter(None, errors)):
            try:
                check()
            except Exception as error:  # From Python 3.12 on, the API cannot be read this late.
                print(f"error: {error}\n{ENDED_EARLY}", file=sys.stderr, flush=True)
                os._exit(EXPLAINED_FAILURE)

    monitor.SignalAndWaitForShutdown = check_and_signal
    if is_started_by_the_cli():
        tasks = asyncio.all_tasks()  # The program's own is among them.
        atexit.register(check_at_exit)


def mark_failure_as_explained() -> None:
    """Pulumi's launcher prints a RunError and exits with 1, which the engine reports as "an unhandled error".

    Only that exit code is changed. The RunError is raised as usual, and a failure stays a failure.
    `sys.exit(32)` in its place would get past the programs that catch RunError, and stop the event
    loop while steps are under way.
    """
    original = sys.exit

    def exit(code: str | int | None = None, /) -> NoReturn:
        original(EXPLAINED_FAILURE if code == 1 else code)

    if is_started_by_the_cli():
        sys.exit = exit
