"""What a URN tells: `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`."""


def logical_name(urn: str) -> str:
    return urn.split("::", 3)[-1]


def parent_type(urn: str) -> str:
    """Empty for a resource at the top."""
    parents = urn.split("::", 3)[2].rpartition("$")[0]
    return parents.rpartition("$")[2]


def lasting_name(name: str, urn: str | None) -> str:
    """The logical name, if the name at the cloud is made from it, as Pulumi's auto-naming does."""
    return logical_name(urn) if urn and logical_name(urn) in name else name
