"""From what a program gives a component to what the component gives its resources."""

from typing import Any, TypeVar

import pulumi
from pulumi import ResourceOptions
from pydantic import ValidationError

from capacity.scaleway.tags import label_from_tag, taint_from_tag
from policies.settings.validation import Settings, invalid_settings
from pools.guard.run import current_run
from pools.spec.values import NOT_KNOWN, is_output, outputs_in
from pools.state import runtime

SpecT = TypeVar("SpecT", bound=Settings)

# Pulumi applies these to a component alone, where they mean nothing.
PASSED_ON = (
    "ignore_changes",
    "replace_on_changes",
    "delete_before_replace",
    "retain_on_delete",
    "deleted_with",
    "custom_timeouts",
    "additional_secret_outputs",
    "depends_on",
    "version",
    "plugin_download_url",
)


def resolve(name: str, spec: SpecT, opts: ResourceOptions | None) -> tuple[SpecT, ResourceOptions]:
    """Waits for the spec's Outputs, so that rules see values. The options depend on their sources.

    Were an Output passed on as it is, Pulumi would delete a pool along with a placement group that
    is replaced, before the guard could look.
    """
    outputs = list(outputs_in(spec))
    sources = [each for output in outputs for each in runtime.wait_for(output.resources())]
    opts = ResourceOptions.merge(opts, ResourceOptions(depends_on=sources or None))
    if opts.import_ and "import_id" in type(spec).model_fields:
        spec, opts.import_ = spec.model_copy(update={"import_id": opts.import_}), None
    if not outputs:
        return spec, opts
    try:
        return type(spec).model_validate(_resolved(spec)), opts
    except ValidationError as error:
        raise invalid_settings(type(spec), error, f"With its Outputs, the spec of {name}") from None


def as_input(value: Any) -> Any:
    """Makes unknown or secret again what `resolve` found to be so, in a copy."""
    if isinstance(value, dict):
        if NOT_KNOWN in value:
            return as_input(NOT_KNOWN)
        return {key: as_input(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_input, value))
    if not isinstance(value, str):
        return value
    if value == NOT_KNOWN:
        return pulumi.Output.from_input(pulumi.UNKNOWN)
    return pulumi.Output.secret(value) if value in current_run().secrets else value


def last_of_all(component: pulumi.Resource, watch: pulumi.ResourceTransformation) -> None:
    """Has `watch` see the component's children as the user's own transformations leave them."""
    component._transformations = [*component._transformations, watch]


def once_applied(child: pulumi.Resource, **notes: object) -> dict[str, object]:
    """Outputs for the next run's guard. The state gets them only if the child's step succeeds."""
    return {key: pulumi.Output.all(note, child.urn)[0] for key, note in notes.items()}


def for_child(opts: ResourceOptions, **own: Any) -> ResourceOptions:
    """The options of a component's main resource."""
    passed_on = ResourceOptions(**{key: getattr(opts, key) for key in PASSED_ON})
    return ResourceOptions.merge(passed_on, ResourceOptions(**own))


def _resolved(value: Any, key: str = "") -> Any:
    if is_output(value):
        if not (known := runtime.wait_for([value])):
            whole = {"tags": [NOT_KNOWN], "ip_tags": [NOT_KNOWN], "labels": {NOT_KNOWN: ""}}
            return whole.get(key, NOT_KNOWN)
        if runtime.wait_for(value.is_secret()):
            _keep_secret(known[0])
        return known[0]
    if not list(outputs_in(value)):
        return value
    if isinstance(value, Settings):
        return {name: _resolved(getattr(value, name), name) for name in value.model_fields_set}
    if isinstance(value, dict):
        return {name: _resolved(item) for name, item in value.items()}
    return list(map(_resolved, value))


def _keep_secret(value: object) -> None:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _keep_secret(item)
    elif value:
        label, taint = label_from_tag(str(value)), taint_from_tag(str(value))
        parts = [str(value), label[1] if label else "", taint.value if taint else ""]
        current_run().secrets.update(filter(None, parts))
