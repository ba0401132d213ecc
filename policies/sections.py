"""What holds for this project's sections of the stack config, whether the engine or a file supplies them."""

import json
from typing import Any

from capacity.errors import UserError

NAMESPACE = "kapsule-pools"


def parse_section(text: str) -> Any:
    """The engine hands a section over as JSON, and `pulumi config set` can store it that way."""
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError):
        return text


def secret_section(name: str) -> UserError:
    return UserError(
        f"{NAMESPACE}:{name} holds a `secure:` value. Findings print these settings, and poolctl "
        "cannot decrypt them: set the value again without --secret."
    )
