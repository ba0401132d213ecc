"""Manifests that ship with poolctl."""

import json
from importlib.resources import files
from string import Template


def filled(path: str, **values: object) -> str:
    """Each `$name` becomes JSON, so that users' text stays text."""
    template = Template((files("poolctl") / path).read_text(encoding="utf-8"))
    return template.substitute({name: json.dumps(value) for name, value in values.items()})
