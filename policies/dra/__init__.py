"""The DRA pack: what Dynamic Resource Allocation accepts and then never schedules, on any cloud."""

from capacity.startup import collect_garbage_seldom


def serve() -> None:
    collect_garbage_seldom()
    from policies.adapters.dra import DraAdapter
    from policies.dra.rules import RULES
    from policies.pack import Pack

    Pack(RULES, DraAdapter()).serve("dra")
