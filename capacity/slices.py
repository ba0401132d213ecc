"""How a node's labels make NVIDIA's operator cut its GPUs up: by MIG, by time-slicing, or both."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from capacity.quantities import GIB
from capacity.scaleway.names import family_has_gpus

MIG_LABEL = "nvidia.com/mig.config"
MIG_OFF = "all-disabled"
MIG_PROFILE = r"\dg\.(\d{1,3})gb"
# Its value is a key of the ConfigMap that the operator gives the device plugin.
PLUGIN_CONFIG_LABEL = "nvidia.com/device-plugin.config"
CONFIG_MAP = "kapsule-pools-time-slices"
USE_CONFIG_MAP = (
    "kubectl patch clusterpolicy cluster-policy --type merge "
    f"-p '{json.dumps({'spec': {'devicePlugin': {'config': {'name': CONFIG_MAP}}}})}'"
)


class Slices(NamedTuple):
    """What one `nvidia.com/gpu` stands for. By default, a whole GPU."""

    mig: str | None = None  # the profile
    mig_count: int = 1
    time_slices: int = 1
    # False where a label names a configuration of the user's own, or a profile that the GPU lacks.
    is_known: bool = True

    @property
    def per_gpu(self) -> int | None:
        return self.mig_count * self.time_slices if self.is_known else None

    @property
    def is_shared(self) -> bool:
        """Whether a pod is known to get less than a GPU of its own."""
        return self.is_known and (bool(self.mig) or self.time_slices > 1)

    @property
    def share(self) -> float:
        """Of a GPU's speed, while all slices are in use. A profile counts it in sevenths."""
        return (int(self.mig[0]) / 7 if self.mig else 1) / self.time_slices

    @property
    def product_suffix(self) -> str:
        return (f"-MIG-{self.mig}" if self.mig else "") + "-SHARED" * (self.time_slices > 1)

    def memory(self, of_a_gpu: int) -> int:
        """The bytes that a pod can use. Time slices have them in common."""
        profile = re.fullmatch(MIG_PROFILE, self.mig or "")
        return int(profile[1]) * GIB if profile else of_a_gpu

    def __str__(self) -> str:
        return f"{self.mig} MIG slice" if self.mig else f"1/{self.time_slices} time slice"


def mig_labels(profile: str) -> dict[str, str]:
    return {MIG_LABEL: f"all-{profile}"}


def time_slice_labels(count: int) -> dict[str, str]:
    """Each count has a key of its own, because the plugin notices a new label and no edit of a key."""
    return {PLUGIN_CONFIG_LABEL: f"time-slices-{count}"}


def asked_profile(labels: Mapping[str, str | None]) -> str | None:
    """The MIG profile that the labels ask for, whether or not the GPU has it."""
    match = re.fullmatch(f"all-({MIG_PROFILE})", labels.get(MIG_LABEL) or "")
    return match[1] if match else None


def slices_of(type: str, labels: Mapping[str, str | None]) -> Slices:
    if family_has_gpus(type) is False:
        return Slices()
    config = labels.get(PLUGIN_CONFIG_LABEL)
    ours = re.fullmatch(r"time-slices-([1-9]\d{0,5})", config or "")
    time_slices, is_known = int(ours[1]) if ours else 1, bool(ours or not config)
    # The operator ignores the label on a GPU that has no MIG.
    if labels.get(MIG_LABEL, MIG_OFF) == MIG_OFF or (profiles := mig_profiles(type)) == {}:
        return Slices(time_slices=time_slices, is_known=is_known)
    profile = asked_profile(labels)
    if not profile or not profiles or profile not in profiles:
        return Slices(time_slices=time_slices, is_known=False)
    return Slices(profile, profiles[profile], time_slices, is_known)


def mig_profiles(type: str) -> Mapping[str, int] | None:
    """Slices of one GPU, by profile. None for a family of types that is new."""
    return next((each for family, each in _families().items() if type.startswith(family)), None)


@cache
def _families() -> dict[str, dict[str, int]]:
    return dict(yaml.safe_load(Path(__file__).with_name("mig.yaml").read_text()))
