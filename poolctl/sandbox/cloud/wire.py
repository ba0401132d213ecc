"""What all of Scaleway's products share on the wire: requests, replies, errors and paging."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# Made up, but shaped like real ones: the SDKs check the shape before they send anything.
ACCESS_KEY = "SCWSANDBOX0000000000"
SECRET_KEY = "5a9db0c5-5ec2-4e70-8000-000000000001"
PROJECT_ID = "5a9db0c5-0000-4000-8000-000000000002"
ORGANIZATION_ID = "5a9db0c5-0000-4000-8000-000000000003"

PAGE_SIZE, MAX_PAGE_SIZE = 50, 100


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]  # a repeated parameter's values are joined by commas
    body: Json

    def flag(self, name: str) -> bool:
        return self.query.get(name, "").lower() == "true"

    def need(self, *names: str) -> list[Any]:
        for name in names:
            check(self.body.get(name) not in (None, ""), name, "value is required")
        return [self.body[name] for name in names]

    def given(self, names: str) -> Json:
        return {name: self.body[name] for name in names.split() if self.body.get(name) is not None}


@dataclass
class Reply:
    status: int = 200
    body: Json | bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class HttpError(Exception):
    def __init__(self, status: int, kind: str, message: str, **fields: Any) -> None:
        self.reply = Reply(status, {"type": kind, "message": message, **fields})
        super().__init__(self.reply.body)


def check(holds: object, argument: str, help_message: str) -> None:
    if not holds:
        details = [
            {"argument_name": argument, "reason": "constraint", "help_message": help_message}
        ]
        raise HttpError(400, "invalid_arguments", "invalid argument(s)", details=details)


def check_unused(users: object, help_message: str) -> None:
    if users:
        fields = {"precondition": "resource_still_in_use", "help_message": help_message}
        raise HttpError(412, "precondition_failed", "precondition is not respected", **fields)


def where(items: Iterable[Json], **fields: Any) -> list[Json]:
    return [
        item for item in items if all(item.get(name) == value for name, value in fields.items())
    ]


def matching(request: Request, items: Iterable[Json], filters: str) -> list[Json]:
    """Apply a list call's filters. Names match in part, and the Go SDK says "unknown" for "any"."""

    def matches(item: Json, name: str, wanted: str) -> bool:
        if name == "name":
            return wanted in item[name]
        if name == "tags":
            return set(wanted.split(",")) <= set(item[name])
        value = item.get(name.replace("_ids", "_id"))
        return wanted.startswith("unknown") or value in wanted.split(",")

    asked = {name: request.query[name] for name in filters.split() if request.query.get(name)}
    return [item for item in items if all(matches(item, *pair) for pair in asked.items())]


def page(request: Request, items: list[Any], size_parameter: str = "page_size") -> list[Any]:
    number, size = request.query.get("page", "1"), request.query.get(size_parameter, str(PAGE_SIZE))
    check(number.isdecimal() and int(number) >= 1, "page", "must be at least 1")
    check(
        size.isdecimal() and 1 <= int(size) <= MAX_PAGE_SIZE,
        size_parameter,
        "must be from 1 to 100",
    )
    return items[(int(number) - 1) * int(size) :][: int(size)]


def listing(request: Request, key: str, items: Iterable[Json], filters: str = "") -> Json:
    found = matching(request, items, filters)
    return {"total_count": len(found), key: page(request, found)}
