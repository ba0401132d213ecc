"""Fakes of the provider plugins, which Pulumi would otherwise download from GitHub."""

import shlex
import sys
from importlib.metadata import version

SDKS = {"scaleway": "pulumiverse-scaleway", "kubernetes": "pulumi-kubernetes"}


def launchers() -> dict[str, str]:
    """Scripts by their path in Pulumi's plugins folder, under the versions that the installed SDKs ask for."""
    return {
        f"resource-{name}-v{version(sdk)}/pulumi-resource-{name}": (
            "#!/bin/sh\n"
            f"exec {shlex.quote(sys.executable)} -P -m {__name__} {name} {version(sdk)}\n"
        )
        for name, sdk in SDKS.items()
    }
