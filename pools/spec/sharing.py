"""A pool's `sharing`."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from capacity.slices import MIG_PROFILE, mig_labels, mig_profiles, time_slice_labels
from policies.settings.validation import NUMERIC, Settings

MAX_TIME_SLICES = 110  # A node has room for no more pods.


def _profile(value: Any) -> Any:
    """NVIDIA's label has `all-` before it."""
    return value.strip().lower().removeprefix("all-") if isinstance(value, str) else value


class SharingSpec(Settings):
    mig: Annotated[str, BeforeValidator(_profile)] | None = Field(
        None, description="Cut each GPU into slices of this MIG profile, such as 1g.10gb."
    )
    time_slices: Annotated[int, Field(ge=2, le=MAX_TIME_SLICES), NUMERIC] | None = Field(
        None, description="Or let this many pods take turns on each GPU."
    )

    @model_validator(mode="after")
    def _is_one_way(self) -> Self:
        if (self.mig is None) == (self.time_slices is None):
            raise ValueError("must have either mig or timeSlices")
        return self

    @property
    def labels(self) -> dict[str, str]:
        return (
            time_slice_labels(self.time_slices) if self.time_slices else mig_labels(self.mig or "")
        )


def check_profile(profile: str, type: str) -> None:
    profiles = mig_profiles(type)
    if profiles is None and not re.fullmatch(MIG_PROFILE, profile):
        raise ValueError("mig must be a MIG profile such as 1g.10gb")
    if profiles == {}:
        raise ValueError(
            f"{type} has no MIG. Write sharing: {{timeSlices: 4}}, or take an H100 or B300 type"
        )
    if profiles and profile not in profiles:
        choices = ", ".join(f"{name} ({count} a GPU)" for name, count in profiles.items())
        raise ValueError(f"mig must be a profile that {type} has: {choices}")
