"""The kinds of value that several sections share."""

import re
from collections.abc import Callable, Iterator
from ipaddress import ip_network
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, WrapValidator

from capacity.scaleway.names import REGION_PATTERN, ZONES, check_zone, region_of
from policies.model import bounds
from policies.settings.validation import Settings, Text

UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Stands for an Output that a preview cannot know. It is a valid label value, and no valid id.
NOT_KNOWN = "not-known-until-up"

T = TypeVar("T")


def is_output(value: object) -> bool:
    """By its methods, because specs are read without loading Pulumi."""
    return hasattr(type(value), "apply") and hasattr(type(value), "is_known")


def outputs_in(value: object) -> Iterator[Any]:
    if is_output(value):
        yield value
    elif isinstance(value, Settings | dict | list):
        for item in value if isinstance(value, list) else dict(value).values():
            yield from outputs_in(item)


def _unless_output(value: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
    is_from_a_program = info.context is None
    is_pending = is_output(value) or value == NOT_KNOWN
    return value if is_from_a_program and is_pending else validate(value)


def matching(pattern: str, demand: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"must be {demand}")
        return value

    return AfterValidator(check)


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _stack_region(info: ValidationInfo) -> str | None:
    """Known when a whole stack file is read, and its cluster's zone is valid."""
    region: str | None = (info.context or {}).get("region")
    return region


def _zone(value: str, info: ValidationInfo) -> str:
    zone, region = check_zone(value[:100]), _stack_region(info)
    if region and region_of(zone) != region:
        raise ValueError(f"must be a zone of the cluster's region, such as {region}-1")
    return zone


def _version(value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        raise ValueError(
            'must be in quotes, as in version: "1.36", '
            "or YAML reads it as a number (1.30 becomes 1.3)"
        )
    match = re.fullmatch(r"v?(\d{1,3}\.\d{1,3}(\.\d{1,3})?)", str(value).strip(), re.ASCII)
    if not match:
        raise ValueError('must be a Kubernetes version, "x.y" or "x.y.z"')
    return match[1]


def _regional_id(value: str, info: ValidationInfo) -> str:
    return _full_id(value, _stack_region(info), zonal=False)


def _zonal_id(value: str, info: ValidationInfo) -> str:
    return _full_id(value, _stack_region(info), zonal=True)


def _full_id(value: str, region: str | None, *, zonal: bool) -> str:
    id = value.strip().lower()
    if not re.fullmatch(f"{region or REGION_PATTERN}{'-[1-9]' if zonal else ''}/{UUID}", id):
        locality, suffix = ("zone", "-1") if zonal else ("region", "")
        raise ValueError(
            f"must be a full id with its {locality}, as in {region or 'fr-par'}{suffix}/<uuid>: "
            "Pulumi can delete a resource that was imported under a short one"
        )
    return id


def _cidr(value: str) -> str:
    try:
        network = ip_network(value.strip(), strict=False)
    except ValueError:
        raise ValueError("must be an IP address or a range such as 203.0.113.0/24") from None
    if (
        "/" in value
        and ip_network(value.strip().partition("/")[0]).network_address != network.network_address
    ):
        raise ValueError(f"is not the start of its range; write {network}, or the address alone")
    return str(network)


Name = Annotated[Text, matching(r"[^\s\x00-\x1f\x7f][^\x00-\x1f\x7f]{0,254}", "a name on one line")]
Zone = Annotated[
    str,
    AfterValidator(_zone),
    Field(examples=list(ZONES), json_schema_extra={"pattern": f"^{REGION_PATTERN}-[1-9]$"}),
]
Version = Annotated[str, BeforeValidator(_version, str)]
RegionalId = Annotated[str, AfterValidator(_regional_id)]
ZonalId = Annotated[str, AfterValidator(_zonal_id)]
Cidr = Annotated[str, AfterValidator(_cidr)]
LabelKey = Annotated[Text, AfterValidator(bounds.LABEL_KEY.check)]
LabelValue = Annotated[Text, AfterValidator(bounds.LABEL_VALUE.check)]

# A program may give these as Pulumi Outputs. The components validate the value once it is there.
OrOutput = Annotated[T, WrapValidator(_unless_output)]
Tags = OrOutput[list[OrOutput[Text]]]
