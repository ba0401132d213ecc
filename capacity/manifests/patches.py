"""The patches that Argo, Kubeflow and GitLab's runner apply to a PodSpec."""

from typing import Any

from capacity.manifests.parsing import parse
from capacity.values import UNKNOWN, dig, is_unknown
from capacity.yaml_builder import ParseError

MAX_PATCH = 2**16  # characters
MAX_ALIASED = 1000


def patched(spec: Any, patch: Any) -> Any:
    """`patch` is a strategic merge patch in YAML or JSON. One that cannot be read may change anything."""
    if not patch or spec is UNKNOWN:
        return spec
    return merged(spec, embedded(patch))


def embedded(text: Any) -> Any:
    """The mapping that a text holds, or else UNKNOWN."""
    if not isinstance(text, str) or len(text) > MAX_PATCH:
        return UNKNOWN
    try:
        [(value, _)] = parse(text.encode(), MAX_ALIASED)
    except (ParseError, ValueError):
        return UNKNOWN
    return value if isinstance(value, dict) else UNKNOWN


def merged(base: Any, patch: Any, key: str = "") -> Any:
    """Mappings merge by key and containers by name. Anything else is replaced."""
    if isinstance(base, dict) and isinstance(patch, dict):
        if any(map(is_unknown, patch)):
            return UNKNOWN
        both = base | {name: merged(base.get(name), value, name) for name, value in patch.items()}
        return {name: value for name, value in both.items() if value is not None}
    if (
        key in ("containers", "initContainers")
        and isinstance(base, list)
        and isinstance(patch, list)
    ):
        by_name = {
            str(dig(container, "name") or index): container for index, container in enumerate(base)
        }
        for container in patch:
            name = str(dig(container, "name"))
            by_name[name] = merged(by_name.get(name), container)
        return list(by_name.values())
    return patch
