"""The HTTP side: a threaded server on a free loopback port."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from capacity.errors import UserError
from poolctl.sandbox.cloud import account, kapsule, network, scaling, wire
from poolctl.sandbox.cloud.routing import answer
from poolctl.sandbox.cloud.store import Cloud
from poolctl.sandbox.cloud.wire import HttpError, Reply, Request, check


@dataclass
class Api:
    cloud: Cloud
    url: str
    requests: list[Request] = field(default_factory=list)
    # Runs before each request, outside the cloud's lock. A reply from it is sent in place of the
    # cloud's.
    intercept: Callable[[Request], Reply | None] | None = None

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.method != "GET"]

    @property
    def environment(self) -> dict[str, str]:
        return {
            "SCW_API_URL": self.url,
            "SCW_ACCESS_KEY": wire.ACCESS_KEY,
            "SCW_SECRET_KEY": wire.SECRET_KEY,
            "SCW_DEFAULT_PROJECT_ID": wire.PROJECT_ID,
            "SCW_DEFAULT_ORGANIZATION_ID": wire.ORGANIZATION_ID,
        }

    def respond(self, request: Request, content: bytes, token: str | None) -> Reply:
        body = None
        with suppress(ValueError):
            body = json.loads(content or b"{}")
        request.body = body if isinstance(body, dict) else {}
        self.requests.append(request)
        if self.intercept and (reply := self.intercept(request)):
            return reply
        try:
            if token != wire.SECRET_KEY and request.path != "/metadata":
                cause = {"method": "api_key", "reason": "not_found"}
                raise HttpError(401, "denied_authentication", "authentication is denied", **cause)
            check(isinstance(body, dict), "body", "must be a JSON object")
            return answer(
                [account.route, kapsule.route, network.route, scaling.route], self.cloud, request
            )
        except HttpError as refusal:
            return refusal.reply
        except UserError as error:
            return HttpError(400, "invalid_request_error", str(error)).reply
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            # A value of the wrong form.
            return HttpError(400, "invalid_request_error", f"{type(error).__name__}: {error}").reply


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 512
    api: Api


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _HttpServer

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client may give up or be killed
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = {name: ",".join(values) for name, values in parse_qs(url.query).items()}
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, query, {})
        reply = self.server.api.respond(request, content, self.headers.get("X-Auth-Token"))
        body = (
            reply.body
            if isinstance(reply.body, bytes)
            else json.dumps(reply.body, default=str).encode()
        )
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        self.send_response(reply.status)
        for name, value in (
            headers | {name.title(): value for name, value in reply.headers.items()}
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Requests are kept in `Api.requests` and not printed."""


@contextmanager
def serve(cloud: Cloud) -> Iterator[Api]:
    with _HttpServer(("127.0.0.1", 0), _Handler) as server:
        server.api = Api(cloud, f"http://127.0.0.1:{server.server_port}")
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server.api
        finally:
            server.shutdown()
