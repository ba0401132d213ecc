"""What a URN tells: `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`."""

import re


def logical_name(urn: str) -> str:
    return urn.split("::", 3)[-1]


def parent_type(urn: str) -> str:
    """Empty for a resource at the top."""
    parents = urn.split("::", 3)[2].rpartition("$")[0]
    return parents.rpartition("$")[2]


def lasting_name(name: str, urn: str | None) -> str:
    """The logical name, if Pulumi's auto-naming made `name` by adding random digits to it."""
    logical = logical_name(urn) if urn else name
    return logical if re.fullmatch(rf".*{re.escape(logical)}[-_]?[0-9a-f]{{4,}}", name) else name
