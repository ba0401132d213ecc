"""The pack for Scaleway Kapsule: quota, types, budget and fit."""

from typing import TYPE_CHECKING

from capacity.startup import collect_garbage_seldom

if TYPE_CHECKING:
    from pulumi_policy import Policy


def serve() -> None:
    collect_garbage_seldom()
    from policies.server import serve_pack

    serve_pack("kapsule", load)


def load() -> "list[Policy]":
    from policies.adapters.kapsule import KapsuleAdapter
    from policies.kapsule.rules import RULES
    from policies.pack import Pack

    return Pack(RULES, KapsuleAdapter()).policies()
