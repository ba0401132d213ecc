"""The pack for Scaleway Kapsule: quota, types, budget and fit."""

from capacity.startup import collect_garbage_seldom


def serve() -> None:
    collect_garbage_seldom()
    from policies.adapters.kapsule import KapsuleAdapter
    from policies.kapsule.rules import RULES
    from policies.pack import Pack

    Pack(RULES, KapsuleAdapter()).serve("kapsule")
