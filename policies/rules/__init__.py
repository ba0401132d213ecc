"""One rule a file, in its pack's folder.

Each is a pure function of a plan, account data, settings and a date.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from policies.findings import Rule

PACKS = ("kapsule", "dra")


def rule_names(pack: str) -> list[str]:
    """From the files' names, because the settings need them and the rules import the settings."""
    files = Path(__file__).with_name(pack).glob("[a-z]*.py")
    return sorted(file.stem.replace("_", "-") for file in files)


@cache
def rules_of(pack: str) -> list[Rule[Any]]:
    """A file `zero_quota.py` defines the rule `zero_quota`.

    Rules that cannot be waived are reported first.
    """
    modules = [name.replace("-", "_") for name in rule_names(pack)]
    rules = [getattr(import_module(f"{__name__}.{pack}.{module}"), module) for module in modules]
    return sorted(rules, key=lambda rule: rule.waivable)
