"""What the official SDK leaves out: a timeout, bounded retries, and failures put into words."""

import json
import logging
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

import requests
from requests.adapters import HTTPAdapter
from scaleway_core.client import Client
from urllib3 import Retry

from capacity.errors import Busy, Invalid, NotFound, Unavailable
from capacity.text import printable

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8
RETRY = Retry(
    total=3,
    connect=1,
    read=1,
    backoff_factor=0.25,
    retry_after_max=3,
    status_forcelist=[429, *range(500, 600)],
    allowed_methods=["GET", "PATCH"],  # Each DELETE of a node may lower its pool's size.
    raise_on_status=False,
)

# The permission set that reads each product, and the one that changes it.
PERMISSIONS = {
    "iam": ("OrganizationReadOnly, at Organization scope", ""),
    "instance": ("InstancesReadOnly", ""),
    "k8s": ("KubernetesReadOnly", "KubernetesFullAccess"),
    "vpc": ("VPCReadOnly and PrivateNetworksReadOnly", ""),
    "vpc-gw": ("VPCGatewayReadOnly", ""),
}


class Transport:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.host = urlsplit(client.api_url).netloc.rpartition("@")[2]
        self._session = requests.Session()
        self._session.mount(client.api_url, HTTPAdapter(max_retries=RETRY, pool_maxsize=32))
        self._outage: Unavailable | None = None

    def request(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, body: object = None
    ) -> requests.Response:
        """Takes the place of the SDK's `API._request`."""
        if self._outage:  # Each further call would wait as long again.
            raise self._outage
        query = urlencode(
            {key: value for key, value in (params or {}).items() if value is not None}, doseq=True
        )
        call, started = f"{method} {path}?{query}".removesuffix("?"), time.monotonic()
        try:
            response = self._session.request(
                method,
                self._client.api_url + path,
                params=params,
                json=body,
                headers={
                    "X-Auth-Token": str(self._client.secret_key),
                    "User-Agent": self._client.user_agent,
                },
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,  # A redirect would carry the key to another host.
            )
        except requests.RequestException as error:
            log.debug("%s: no reply", call)
            raise self.outage(timed_out="timed out" in str(error)) from None
        log.debug(
            "%s: %d in %.0f ms", call, response.status_code, (time.monotonic() - started) * 1000
        )
        if response.status_code >= 300:
            raise self._refusal(method, path, response)
        return _with_total(response, is_list=bool(params and params.get("page")))

    def outage(self, *, timed_out: bool) -> Unavailable:
        what = "timed out" if timed_out else "could not be reached, or broke off"
        self._outage = Unavailable(
            f"The Scaleway API at {self.host} {what}. "
            "Check the network and SCW_API_URL, then try again."
        )
        return self._outage

    def _refusal(self, method: str, path: str, response: requests.Response) -> Unavailable:
        status = response.status_code
        said = printable(_message(response).replace(str(self._client.secret_key), "[secret]"))[:200]
        answer = (
            f"The Scaleway API answered {status}{f' ({said})' if said else ''} to {method} {path}."
        )
        if status == 400:
            return Invalid(f"{answer} Check the zones and ids in the stack file.")
        if status == 401:
            return Unavailable(f"{answer} The key is wrong or has expired: check SCW_SECRET_KEY.")
        if status == 403 and "exceed" not in said.lower():  # An exceeded quota is a 403 too.
            needed = PERMISSIONS[path.split("/")[1]][method != "GET"]
            return Unavailable(f"{answer} The key lacks a permission: give it {needed}.")
        if status == 404:
            return NotFound(f"{answer} Check SCW_API_URL and the ids in the stack file.")
        if status == 409:
            return Busy(f"{answer} Try again in a minute.")
        if status == 429:
            return Unavailable(
                f"{answer} The rate limit outlasted {RETRY.total} retries: try again in a minute."
            )
        return Unavailable(f"{answer} Try again, or see https://status.scaleway.com.")


def _message(response: requests.Response) -> str:
    try:
        return str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        return ""


def _with_total(response: requests.Response, *, is_list: bool) -> requests.Response:
    """The SDK reads a list without a total as an empty one, and Instance lists have theirs in a header."""
    if is_list:
        body = response.json()
        body["total_count"] = int(response.headers.get("X-Total-Count") or body["total_count"])
        response._content = json.dumps(body).encode()
    return response
