"""Applies, reads and deletes Kubernetes objects of any kind."""

import base64
import ssl
from typing import Any
from urllib.parse import quote

import yaml

from poolctl.sandbox.rest import ApiError, RestClient

Manifest = dict[str, Any]


def credentials(kubeconfig: str) -> dict[str, str]:
    """The server, certificate authority and token of a kubeconfig with one cluster."""
    config = yaml.safe_load(kubeconfig)
    return {**config["clusters"][0]["cluster"], **config["users"][0]["user"]}


class KubeClient(RestClient):
    def __init__(self, kubeconfig: str) -> None:
        access = credentials(kubeconfig)
        tls = ssl.create_default_context(cadata=base64.b64decode(access["certificate-authority-data"]).decode())
        super().__init__(access["server"], {"Authorization": f"Bearer {access['token']}"}, tls)
        self._served: dict[tuple[str, str], Manifest] = {}

    def path(self, manifest: Manifest) -> str:
        version, kind, metadata = manifest["apiVersion"], manifest["kind"], manifest["metadata"]
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if (version, kind) not in self._served:
            resources = (self.get(group) or {}).get("resources", [])
            self._served |= {(version, each["kind"]): each for each in resources if "/" not in each["name"]}
        if not (resource := self._served.get((version, kind))):
            raise ApiError(f"the cluster does not serve {kind} in {version}")
        scope = f"/namespaces/{quote(metadata.get('namespace', 'default'))}" if resource["namespaced"] else ""
        return f"{group}{scope}/{resource['name']}/{quote(metadata['name'])}"

    def apply(self, path: str, manifest: Manifest) -> Any:
        query = "?fieldManager=sandbox&force=true&fieldValidation=Strict"
        return self.call("PATCH", path + query, manifest, "application/apply-patch+yaml")
