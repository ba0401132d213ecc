"""What a fake provider does, in plain Python values."""

import secrets
from dataclasses import dataclass, field
from typing import Any, Protocol

Properties = dict[str, Any]

# Pulumi's marks for a value that a preview cannot know, and for a secret.
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
SECRET = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
# With this variable set, an import reports no difference, and notes in that file that it had one.
PUT_OFF_FILE = "POOLCTL_SANDBOX_PUT_OFF"


@dataclass
class ResourceRequest:
    token: str
    name: str
    id: str = ""
    inputs: Properties = field(default_factory=dict)
    old_inputs: Properties = field(default_factory=dict)
    state: Properties = field(default_factory=dict)
    ignored: tuple[str, ...] = ()

    def generated_name(self) -> str:
        return f"{self.name}-{secrets.token_hex(4)[:7]}"


@dataclass
class InputChanges:
    changed: list[str]
    replacing: list[str]
    delete_first: bool


class Refused(Exception):
    """The provider will not do this."""


class Unhealthy(Refused):
    """The resource exists and belongs in the state, but did not become ready."""

    def __init__(self, message: str, id: str, outputs: Properties) -> None:
        super().__init__(message)
        self.id, self.outputs = id, outputs


class FakeProvider(Protocol):
    def check(self, resource: ResourceRequest) -> Properties: ...
    def diff(self, resource: ResourceRequest) -> InputChanges: ...
    def preview(self, resource: ResourceRequest) -> Properties: ...
    def create(self, resource: ResourceRequest) -> tuple[str, Properties]: ...
    def update(self, resource: ResourceRequest) -> Properties: ...
    def delete(self, resource: ResourceRequest) -> None: ...
    def read(self, resource: ResourceRequest) -> tuple[Properties, Properties] | None:
        """The inputs and outputs of the live resource, or None if it is gone."""
