"""JSON over HTTP, to the sandbox's two APIs. It uses urllib because plugins have to start quickly."""

import json
from http.client import HTTPException
from ssl import SSLContext
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class ApiError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RestClient:
    def __init__(self, url: str, headers: dict[str, str], tls: SSLContext | None = None) -> None:
        self._url, self._headers, self._tls = url, headers, tls

    def call(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {**self._headers, "Content-Type": content_type}
        try:
            with urlopen(
                Request(self._url + path, data, headers, method=method), None, 150, context=self._tls
            ) as reply:
                text = reply.read()
                return json.loads(text) if text.startswith(b"{") else None
        except HTTPError as error:
            raise ApiError(f"{method} {path}: HTTP {error.code}: {error.read().decode()}", error.code) from None
        except (OSError, HTTPException) as error:
            raise ApiError(f"{self._url} is unreachable: {error}") from None

    def get(self, path: str) -> Any:
        """None if there is no such thing."""
        return self._unless_missing("GET", path)

    def delete(self, path: str) -> None:
        self._unless_missing("DELETE", path)

    def _unless_missing(self, method: str, path: str) -> Any:
        try:
            return self.call(method, path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None
