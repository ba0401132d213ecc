"""Reads the stack's state. Its outputs would not do: an `up` that is killed writes none."""

import json
import subprocess
from contextlib import suppress
from typing import Any

import pulumi
from pulumi.runtime.rpc import is_rpc_secret

from capacity.errors import Unavailable, UserError
from pools.state import runtime
from pools.state.ownership import State, is_default_provider

EXPORT_SECONDS = 120


def read_state() -> State | None:
    """None where the state is not known and nothing can be changed: under mocks, and in some previews."""
    stack = _stack_name()
    if runtime.is_mocked():
        resources = _invoke("readStackResourceOutputs", stackName=stack).get("outputs")
        return None if resources is None else _state(resources)
    try:
        # The engine crashes when asked for the resources of a stack that has never been updated.
        is_preview = pulumi.runtime.is_dry_run()
        if is_preview and not _invoke("readStackOutputs", name=stack).get("outputs"):
            return _without_outputs(stack)
        return _from_engine(stack)
    except Unavailable as engine_failure:
        try:
            return _from_export(stack)
        except Unavailable as export_failure:
            raise UserError(
                "Refused, and nothing was changed: the stack's state cannot be read, so there is "
                "no telling what this run would remove.\n"
                f"{engine_failure}\n"
                f"{export_failure}\n"
                "Check that `pulumi stack export` works here, and run this again."
            ) from None


def read_providers() -> dict[str, str]:
    """By URN, the id of each resource's provider, or "" for a default one.

    Only an export has them. Empty where there is none to be had.
    """
    with suppress(Unavailable):
        references = {each["urn"]: each.get("provider", "") for each in _export(_stack_name())}
        return {
            urn: ""
            if is_default_provider(reference.rpartition("::")[0])
            else reference.rpartition("::")[2]
            for urn, reference in references.items()
        }
    return {}


def _stack_name() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def _without_outputs(stack: str) -> State | None:
    """The stack is new, or its first `up` failed. Only an export tells the two apart."""
    try:
        return _from_export(stack)
    except Unavailable as failure:
        pulumi.log.warn(
            "The stack has no outputs yet, so this preview goes without its state. "
            f"`up` reads it. {failure}"
        )
        return None


def _from_engine(stack: str) -> State:
    # The engine saves the state as it registers the root resource, and a file backend cannot be
    # read during that.
    root = pulumi.runtime.get_root_resource()
    name = root.urn.apply(lambda _: stack) if root else stack
    resources = _invoke("readStackResourceOutputs", stackName=name).get("outputs")
    if not resources:  # By now, even a new stack holds its root resource.
        raise Unavailable("The engine's reply held no resources.")
    return _state(resources)


def _invoke(function: str, **arguments: pulumi.Input[str]) -> dict[str, Any]:
    try:
        return pulumi.runtime.invoke(f"pulumi:pulumi:{function}", arguments).value or {}
    except Exception as error:  # The SDK raises a plain Exception.
        raise Unavailable(f"The engine did not answer: {error}") from None


def _state(resources: Any) -> State:
    try:
        return State.of({urn: resource.get("outputs") or {} for urn, resource in resources.items()})
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Unavailable(
            "The list of the stack's resources is incomplete, or in an unknown form."
        ) from None


def _from_export(stack: str) -> State:
    return _state({each["urn"]: _exported(each) for each in _export(stack)})


def _export(stack: str) -> list[dict[str, Any]]:
    if not runtime.is_started_by_the_cli():
        raise Unavailable(
            "An inline program cannot run `pulumi stack export`, "
            "since it does not know the backend."
        )
    command = ["pulumi", "stack", "export", "--non-interactive", f"--stack={stack}"]
    try:
        export = subprocess.run(command, capture_output=True, check=True, timeout=EXPORT_SECONDS)
        resources = (json.loads(export.stdout)["deployment"] or {}).get("resources") or []
        return [each for each in resources if each["urn"] and not each.get("delete")]
    except subprocess.CalledProcessError as error:
        reason = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = str(error)
    except (AttributeError, KeyError, TypeError, ValueError):
        reason = "it printed no state"
    raise Unavailable(f"`pulumi stack export` failed: {reason}")


def _exported(resource: dict[str, Any]) -> dict[str, Any]:
    """In the form of the engine's reply. Secrets stay encrypted, and no check needs them."""
    outputs = {
        key: value
        for key, value in (resource.get("outputs") or {}).items()
        if not is_rpc_secret(value)
    }
    return {"outputs": outputs | ({"id": resource["id"]} if "id" in resource else {})}
