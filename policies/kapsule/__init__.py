"""The pack for Scaleway Kapsule: quota, types, budget and fit."""

from policies.adapters.disruptive_change import disruptive_change
from policies.adapters.kapsule import KapsuleAdapter
from policies.pack import Pack
from policies.rules import rules_of

RULES = [*rules_of("kapsule"), disruptive_change]


def serve() -> None:
    Pack(RULES, KapsuleAdapter()).serve("kapsule")
