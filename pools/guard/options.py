"""What a resource's Pulumi options mean for the guard."""

from collections.abc import Iterable, Mapping
from typing import Any

import pulumi
from pulumi import ResourceOptions
from pydantic.alias_generators import to_camel

from policies.model.differences import from_state
from policies.model.fields import Field
from policies.settings import stack_config
from policies.settings.guardrails import Guardrails
from policies.settings.pack import pack_settings
from policies.settings.sections import NAMESPACE, parse_section
from policies.urns import logical_name
from pools.changes.change import Options
from pools.spec.values import NOT_KNOWN
from pools.state import runtime
from pools.state.ownership import POOL, Address


def provider_of(opts: ResourceOptions) -> pulumi.ProviderResource | None:
    """Scaleway's, if the options or their parent name one."""
    given = opts.providers or []
    named = [opts.provider, *(given.values() if isinstance(given, Mapping) else given)]
    own = (each for each in named if each and each.package == "scaleway")
    return next(own, opts.parent.get_provider(POOL) if opts.parent else None)


def address_of(name: str, opts: ResourceOptions) -> Address:
    parents = runtime.wait_for(opts.parent.urn).split("::")[2] if opts.parent else ""
    return Address(parents.removeprefix("pulumi:pulumi:Stack"), name)


def former_names(opts: ResourceOptions) -> list[object]:
    aliases = runtime.wait_for(opts.aliases) if opts.aliases else []
    return [logical_name(each) if isinstance(each, str) else each.name for each in aliases or []]


def configured_guardrails() -> Guardrails:
    """A program of components has its waivers in the stack's config, where the packs read them."""
    text = stack_config.namespace(NAMESPACE).get("guardrails")
    return pack_settings({"guardrails": text and parse_section(text)}, "", {}).guardrails


def keys_for(fields: Iterable[Field], inputs: Iterable[str] | None) -> frozenset[str]:
    """The stack keys of the inputs that `ignore_changes` or `replace_on_changes` names."""
    paths = [".".join(map(to_camel, path.split("."))) for path in inputs or ()]
    return frozenset(
        field.key
        for field in fields
        if field.input is not None
        for path in paths
        if path == "*" or f"{field.input or field.key}.".startswith(f"{path}.")
    )


def of_component(fields: list[Field], opts: ResourceOptions) -> Options:
    # A change to one entry of a map or a list is a change to the whole.
    replacing = [path.partition(".")[0].partition("[")[0] for path in opts.replace_on_changes or ()]
    return Options(keys_for(fields, opts.ignore_changes), keys_for(fields, replacing))


def of_resource(
    fields: list[Field], declared: Mapping[str, Any], args: pulumi.ResourceTransformationArgs
) -> Options:
    """As the user's transformations have left it. `declared` has the inputs that they got."""
    altered = {
        to_camel(key): _plain(value)
        for key, value in dict(args.props).items()
        if _is_altered(value, declared.get(key))
    }
    keys = keys_for(fields, altered)
    overrides = from_state([field for field in fields if field.key in keys], altered)
    given = of_component(fields, args.opts)
    return Options(given.ignored, given.replacing, overrides)


def changes_project(args: pulumi.ResourceTransformationArgs, recorded: Mapping[str, Any]) -> bool:
    """No spec sets it, so it is in no row of the field table."""
    project = _plain(dict(args.props).get("project_id"))
    return bool(project) and project != recorded.get("projectId", project)


def unaltered(
    inputs: Mapping[str, Any], declared: Mapping[str, Any], props: Mapping[str, Any]
) -> dict[str, Any]:
    """A correction gives way to what a user's transformation has set."""
    return {
        key: value
        for key, value in inputs.items()
        if not _is_altered(props.get(key), declared.get(key))
    }


def _is_altered(value: object, declared: object) -> bool:
    return value is not declared and value != declared


def _plain(value: Any) -> Any:
    """As the state would have it."""
    if isinstance(value, pulumi.Output):
        known = runtime.wait_for([value])
        return _plain(known[0]) if known else NOT_KNOWN
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if type(value).__name__.endswith("Args"):
        return {to_camel(key): _plain(item) for key, item in vars(value).items()}
    return value
