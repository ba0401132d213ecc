"""Asks the engine what the stack owns. Stack outputs would not do: an `up` that is killed writes none."""

import pulumi

from pools.ownership import Owned


def read_owned() -> Owned:
    stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"
    resources = pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", {"stackName": stack}).value["outputs"]
    return Owned(
        {
            (resource["type"], urn.split("::", 3)[3]): resource["outputs"]["id"]
            for urn, resource in resources.items()
            if resource["type"].startswith("scaleway:")
        }
    )


def import_only_once(owned: Owned) -> None:
    """Left on a resource that the stack owns, an import id would forbid its replacement, or swap it for another."""

    def drop_import(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult:
        if (args.type_, args.name) in owned.resources:
            args.opts.import_ = None
        return pulumi.ResourceTransformationResult(args.props, args.opts)

    pulumi.runtime.register_stack_transformation(drop_import)
