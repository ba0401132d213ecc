"""The keys of `cluster` that are about Kubernetes resources."""

from typing import Literal

from pydantic import Field

from policies.validation import Settings


class InClusterSpec(Settings):
    in_cluster: bool = Field(True, description="False declares no Kubernetes resource.")
    admission: Literal["warn", "deny", "off"] = Field("warn", description="What a pod that cannot land is told.")
