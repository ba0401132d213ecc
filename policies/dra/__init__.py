"""The DRA pack: what Dynamic Resource Allocation accepts and then never schedules, on any cloud."""

from typing import TYPE_CHECKING

from capacity.startup import collect_garbage_seldom

if TYPE_CHECKING:
    from pulumi_policy import Policy


def serve() -> None:
    collect_garbage_seldom()
    from policies.server import serve_pack

    serve_pack("dra", load)


def load() -> "list[Policy]":
    from policies.adapters.dra import DraAdapter
    from policies.dra.rules import RULES
    from policies.pack import Pack

    return Pack(RULES, DraAdapter()).policies()
