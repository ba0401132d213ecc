"""What a URN tells: `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`."""

import re

_RANDOM_SUFFIX = re.compile(r"[-_]?[0-9a-f]{4,}")


def logical_name(urn: str) -> str:
    return urn.split("::", 3)[-1]


def parent_type(urn: str) -> str:
    """Empty for a resource at the top."""
    parents = urn.split("::", 3)[2].rpartition("$")[0]
    return parents.rpartition("$")[2]


def lasting_name(name: str, urn: str | None) -> str:
    """The logical name, if Pulumi's auto-naming made `name` by adding random digits to it."""
    logical = logical_name(urn) if urn else name
    ends = (at for at in range(len(name)) if name.endswith(logical, 0, at))
    return logical if any(_RANDOM_SUFFIX.fullmatch(name, at) for at in ends) else name
