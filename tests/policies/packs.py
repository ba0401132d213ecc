"""Drives a pack's policies in process, through the SDK's own proxies, in the order that the engine does."""

from dataclasses import dataclass, field
from types import SimpleNamespace

from pulumi_policy import EnforcementLevel, ResourceValidationPolicy
from pulumi_policy.proxy import UNKNOWN_STRING_VALUE, unknown_checking_proxy

UNKNOWN = UNKNOWN_STRING_VALUE


@dataclass
class Declared:
    type: str
    name: str
    inputs: dict
    links: dict = field(default_factory=dict)  # input name -> the resources that it comes from
    parent: "Declared | None" = None
    provider: "dict | Declared | None" = None  # its inputs, or the provider itself
    ignore_changes: tuple = ()
    protect: bool = False
    outputs: dict = field(default_factory=dict)  # what stack policies see besides, once it exists

    @property
    def urn(self):
        parent = f"{self.parent.type}$" if self.parent else ""
        return f"urn:pulumi:test::test::{parent}{self.type}::{self.name}"


@dataclass
class Violation:
    policy: str
    mandatory: bool
    message: str


def on_the_wire(value):
    if isinstance(value, dict):
        return {key: on_the_wire(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [on_the_wire(item) for item in value]
    return float(value) if type(value) is int else value


def _view(resource, outputs=()):
    provider = resource.provider
    if isinstance(provider, Declared):
        provider = _view(provider)
    elif provider:
        provider = SimpleNamespace(urn="urn:provider", props=provider)
    return SimpleNamespace(
        resource_type=resource.type,
        name=resource.name,
        urn=resource.urn,
        props=unknown_checking_proxy(on_the_wire(resource.inputs | dict(outputs))),
        provider=provider,
        opts=SimpleNamespace(ignore_changes=resource.ignore_changes, protect=resource.protect),
        parent=resource.parent,
        dependencies=[other for others in resource.links.values() for other in others],
        property_dependencies=resource.links,
    )


def run_pack(pack, resources, config=None):
    """`config` is what `--policy-pack-config` would hold."""
    violations = []
    policies = pack.policies()

    def run(policy, args):
        mandatory = policy.enforcement_level == EnforcementLevel.MANDATORY
        args.get_config = lambda: on_the_wire((config or {}).get(policy.name, {}))
        policy.validate(args, lambda message, urn=None: violations.append(Violation(policy.name, mandatory, message)))

    for view in map(_view, resources):
        for policy in policies:
            if isinstance(policy, ResourceValidationPolicy):
                run(policy, view)
    stack = SimpleNamespace(resources=[_view(resource, resource.outputs) for resource in resources])
    for policy in policies:
        if not isinstance(policy, ResourceValidationPolicy):
            run(policy, stack)
    return violations
