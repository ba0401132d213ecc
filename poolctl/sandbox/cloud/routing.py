"""Which function answers which call."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy

from poolctl.sandbox.cloud.store import Cloud
from poolctl.sandbox.cloud.wire import HttpError, Json, Reply, Request

Handler = Callable[..., Json | Reply]


class Routes:
    """One product's calls.

    A handler takes the cloud, the request and the region or zone. Where its path names an object,
    as in `/pools/{pool}`, it takes that object in place of the region or zone.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.handlers: list[tuple[str, re.Pattern[str], Handler]] = []

    def __call__(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", self.prefix + path)
            self.handlers.append((method, re.compile(pattern), handler))
            return handler

        return register


def answer(products: list[Routes], cloud: Cloud, request: Request) -> Reply:
    for method, pattern, handler in (entry for routes in products for entry in routes.handlers):
        if method == request.method and (match := pattern.fullmatch(request.path)):
            named = match.groupdict()
            place = named.pop("place", "")
            with cloud.lock:
                with nullcontext() if method == "GET" else cloud.writing():
                    found: list[object] = [
                        cloud.find(kind, key, place) for kind, key in named.items()
                    ]
                    result = handler(cloud, request, *(found or [place]))
                return deepcopy(result if isinstance(result, Reply) else Reply(200, result))
    raise HttpError(
        404, "unknown_resource", f"the sandbox does not simulate {request.method} {request.path}"
    )
