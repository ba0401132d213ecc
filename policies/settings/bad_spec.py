import pulumi
from pydantic import ValidationError

from capacity.errors import UserError


class BadSpec(ValidationError, pulumi.RunError, UserError):
    """Pulumi prints it with no traceback, and a program can still catch it as pydantic's error."""

    def __str__(self) -> str:
        return self.title

    __repr__ = __str__
