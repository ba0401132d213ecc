"""The settings of the DRA rules. They are keys of `guardrails`, and of a policy's own config."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from capacity.scheduling import DRA_LABEL
from policies.settings.validation import Settings, Text

GKE_DRA_LABEL = "cloud.google.com/gke-nvidia-gpu-dra-driver"
# Each marks a pool for DRA. The last is for self-managed clusters on Google Cloud.
DRA_LABELS = (DRA_LABEL, GKE_DRA_LABEL, "cloud.google.com/gke-gpu-dra-driver")

# (1, 35, 2), or (1, 35) for any patch of that release.
Version = tuple[int, ...]

# The rows of policies/model/dra/support.yaml.
Autoscaler = Literal[
    "scaleway",
    "aws",
    "azure",
    "gke",
    "clusterapi",
    "karpenter",
    "karpenter-other",
    "eks-auto-mode",
    "nebius",
    "digitalocean",
    "oci",
    "other",
]
Waking = Literal["works", "fails", "unconfirmed"]


def parse_version(text: object) -> Version | None:
    """Reads what clouds write: `1.35`, `v1.35.2`, `1.35.2-gke.1100`, `v1.36.1+3`."""
    written = text.strip() if isinstance(text, str) else ""
    match = re.fullmatch(r"v?(\d{1,4}\.\d{1,4}(?:\.\d{1,4})?)([-+@].*)?", written)
    return tuple(map(int, match[1].split("."))) if match else None


def _version(text: str) -> str:
    if not parse_version(text):
        raise ValueError('must be a version such as "1.35" or "1.35.2"')
    return text


def _list(value: Any) -> Any:
    if not isinstance(value, list | tuple | set | frozenset):
        raise ValueError("must be a list of pool names")
    return value


VersionText = Annotated[Text, AfterValidator(_version)]
PoolNames = Annotated[frozenset[Text], BeforeValidator(_list)]


class DraSettings(Settings):
    uses_dra: bool = Field(
        False, description="Every GPU pool uses DRA, except those in `devicePluginPools`."
    )
    dra_pools: PoolNames = Field(
        frozenset(), description="Pools that use DRA, for pods that are deployed from elsewhere."
    )
    device_plugin_pools: PoolNames = Field(
        frozenset(),
        description="Pools that do not use DRA. This does not overrule a pool's own DRA label.",
    )
    dra_support: dict[Autoscaler, Waking] = Field(
        {},
        description="Overrides of the support table: works, fails or unconfirmed, by autoscaler.",
    )
    kubernetes_version: VersionText | None = Field(
        None,
        description="The version that the DRA rules go by, "
        "in place of the one that the stack states.",
    )
    rollback_version: VersionText | None = Field(
        None, description="Also block what a downgrade to this Kubernetes version would break."
    )
    dra_beta_apis: bool = Field(
        False, description="The API server has the opt-in resource.k8s.io betas turned on."
    )
    cluster_autoscaler_version: VersionText | None = Field(
        None, description="The cluster-autoscaler release, when it is installed from elsewhere."
    )
    karpenter_version: VersionText | None = Field(
        None, description="The Karpenter release, when it is installed from elsewhere."
    )
    karpenter_dra: bool | None = Field(
        None,
        description="Whether Karpenter has its DRA opt-in, when it is installed from elsewhere.",
    )
