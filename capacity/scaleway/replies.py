"""Reads the API's replies: whole lists from their pages, and records where the SDK's form is not ours."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from capacity.quantities import GB
from capacity.scaleway.background import start
from capacity.scaleway.names import QUOTA_PREFIX, type_name
from capacity.scaleway.records import GLOBAL, InstanceType, Limit, OtherQuota, QuotaKind, Server

if TYPE_CHECKING:
    from scaleway.instance.v1 import ServerType

PAGE_SIZE = 100
MAX_PAGES = 200

# No source gives the names of these quotas, so they are known by the words of their name or title.
WORDS: dict[QuotaKind, str] = {
    "ips": r"(cp|compute|instances?)( public| flexible| routed)? ip(v4)?s?( addresses| count)?",
    "block_storage_gb": r"(?!.*(snapshot|count|number))(sbs|block)\b.*\b(size|storage|capacity)\b.*",
}
GIGABYTES_IN = {"b": 1 / GB, "byte": 1 / GB, "bytes": 1 / GB, "gb": 1, "gigabytes": 1, "tb": 1000}

# From a page's number to its items, by their ids or names, and the length of the whole list.
Page = Callable[[int], tuple[Mapping[Hashable, Any], int]]


class Quotas(NamedTuple):
    servers: dict[str, dict[str, Limit]]  # by type
    others: dict[QuotaKind, OtherQuota]


def every(page: Page) -> dict[Any, Any]:
    """A short list would read as "nothing runs", so it is checked against its total.

    A page shifts when an item comes or goes meanwhile, so one that falls short is asked for again.
    """
    for _ in range(2):
        first, total = page(1)
        pages = min(math.ceil(total / len(first)), MAX_PAGES) if first else 1
        items, totals = dict(first), {total}
        for later in [start(partial(page, number)) for number in range(2, pages + 1)]:
            more, total = later.result()
            items |= more
            totals.add(total)
        if len(totals) == 1 and len(items) >= total:
            return items
    raise ValueError("the list is incomplete")


def listed(ask: Callable[..., Any], key: str, size: str = "page_size") -> dict[Any, Any]:
    """Every item that one of the SDK's list calls has under `key`."""

    def page(number: int) -> tuple[Mapping[Hashable, Any], int]:
        reply = ask(**{"page": number, size: PAGE_SIZE})
        items = getattr(reply, key)
        by_id = items if isinstance(items, dict) else {item.id: item for item in items}
        return by_id, reply.total_count

    return every(page)


def read_quotas(entries: Iterable[Mapping[str, Any]]) -> Quotas:
    """From the API's own JSON: the SDK reads a limit of null as 0."""
    quotas = Quotas({}, {})
    for entry in entries:
        name = str(entry.get("name"))
        if name.startswith(QUOTA_PREFIX):
            quotas.servers[type_name(name)] = _limits(entry)
            continue
        titles = [
            title.lower().replace("_", " ") for title in (name, str(entry.get("pretty_name")))
        ]
        for kind, words in WORDS.items():
            scale = 1 if kind == "ips" else GIGABYTES_IN.get(str(entry.get("unit")).lower())
            if scale and any(re.fullmatch(words, title) for title in titles):
                quotas.others[kind] = OtherQuota(name=name, limits=_limits(entry, scale))
    return quotas


def _limits(entry: Mapping[str, Any], scale: float = 1) -> dict[str, Limit]:
    """A place whose limit is not a number is left out, and so is unknown."""
    limits: dict[str, Limit] = {}
    # The entry's own `limit` and `unlimited` are deprecated, and count only where it has no list.
    for item in entry.get("limits") or [entry]:
        place = item.get("zone") or item.get("region") or GLOBAL
        if item.get("unlimited") is True:
            limits[place] = "unlimited"
        elif re.fullmatch(r"[0-9]{1,20}", str(item.get("limit"))):
            limits[place] = round(int(item["limit"]) * scale)
    return limits


def read_instance_type(name: str, entry: "ServerType") -> InstanceType:
    return InstanceType(
        name=name,
        cpus=entry.ncpus,
        memory=entry.ram,
        hourly_price=entry.hourly_price or 0,
        gpus=entry.gpu or 0,
        gpu_name=entry.gpu_info.gpu_name if entry.gpu_info else None,
        gpu_memory=entry.gpu_info.gpu_memory if entry.gpu_info else 0,
        local_disk=entry.volumes_constraint.max_size if entry.volumes_constraint else 0,
        arch=str(entry.arch),
        end_of_service=entry.end_of_service,
    )


def read_server(type: str, tags: list[str]) -> Server:
    values = dict(tag.partition("=")[::2] for tag in tags)
    return Server(type=type, cluster_id=values.get("kapsule"), pool_id=values.get("pool"))
