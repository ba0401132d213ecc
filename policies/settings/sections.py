"""What holds for this project's sections of the stack config, whether the engine or a file supplies them."""

import json
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from capacity.errors import UserError
from policies.settings.redaction import shown_key

NAMESPACE = "kapsule-pools"
SECTIONS = ("cluster", "pools", "groups", "workloads", "guardrails")
# YAML's own limit for an ordinary key. Each validation error below a key holds a copy of it.
MAX_KEY_LENGTH = 1024


def refuse_near_misses(keys: Iterable[str]) -> None:
    """Pulumi ignores a section under a misspelt namespace, and a budget that is ignored passes everything."""
    for key in keys:
        namespace, _, section = key.rpartition(":")
        if (
            namespace != NAMESPACE
            and section in SECTIONS
            and get_close_matches(namespace.lower(), [NAMESPACE], 1, 0.7)
        ):
            raise UserError(
                f"The config key {shown_key(key)} would be ignored. "
                f"Write it as {NAMESPACE}:{section}."
            )


def parse_section(text: str) -> Any:
    """The engine hands a section over as JSON, and `pulumi config set` can store it that way."""
    try:
        return json.loads(text, object_hook=_with_short_keys) if text else None
    except (ValueError, RecursionError):
        return text


def _with_short_keys(mapping: dict[str, Any]) -> dict[str, Any]:
    if any(len(key) > MAX_KEY_LENGTH for key in mapping):
        raise UserError(
            f"A key in the {NAMESPACE} config has more than {MAX_KEY_LENGTH:,} "
            "characters. Shorten it."
        )
    return mapping


def secret_section(name: str) -> UserError:
    if name not in SECTIONS:
        key = shown_key(name)
        return UserError(
            f"{NAMESPACE}:{key} is no section. If it is for the provider, name it scaleway:{key}."
        )
    return UserError(
        f"{NAMESPACE}:{name} holds a `secure:` value. Findings print these settings, and poolctl "
        "cannot decrypt them: set the value again without --secret."
    )
