"""Asks the engine what the stack owns. Stack outputs would not do: an `up` that is killed writes none."""

import pulumi

from pools.ownership import Owned


def read_owned() -> Owned:
    stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"
    # The engine saves the state as it registers the root resource, and a file backend cannot be read during that.
    root = pulumi.runtime.get_root_resource()
    arguments = {"stackName": root.urn.apply(lambda _: stack) if root else stack}
    resources = pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", arguments).value["outputs"]
    outputs = {
        (resource["type"], urn.split("::", 3)[3]): resource["outputs"]
        for urn, resource in resources.items()
        if resource["type"].startswith("scaleway:")
    }
    return Owned({key: values["id"] for key, values in outputs.items()}, outputs)


def import_only_once(owned: Owned) -> None:
    """Left on a resource that the stack owns, an import id would forbid its replacement, or swap it for another."""

    def drop_import(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult:
        if (args.type_, args.name) in owned.resources:
            args.opts.import_ = None
        return pulumi.ResourceTransformationResult(args.props, args.opts)

    pulumi.runtime.register_stack_transformation(drop_import)
