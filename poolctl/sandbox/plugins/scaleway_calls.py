"""The API calls behind each Scaleway resource, and the translation between its inputs and the wire format."""

import base64
import re
from collections.abc import Iterable
from typing import Any

from poolctl.sandbox.kube import credentials
from poolctl.sandbox.plugins import scaleway_kinds as kinds
from poolctl.sandbox.plugins.provider import Properties, Refused
from poolctl.sandbox.rest import RestClient

BLOCKS = ("autoscalerConfig", "openIdConnectConfig", "upgradePolicy", "aclRules")
EMPTY: Properties = {"description": "", "labels": {}, "kubeletArgs": {}, "bastionEnabled": False}
GB = 10**9


class ResourceCalls:
    """None of them waits, because the local API settles each change before it answers."""

    def __init__(self, api: RestClient, kind: kinds.ResourceKind, id: str) -> None:
        self.api, self.kind = api, kind
        self.place, _, self.uuid = id.partition("/")
        self.collection = kind.path.format(self.place)

    @property
    def id(self) -> str:
        return f"{self.place}/{self.uuid}"

    @property
    def path(self) -> str:
        return f"{self.collection}/{self.uuid}"

    def create(self, inputs: Properties) -> None:
        self.uuid = self.api.call("POST", self.collection, self.body(inputs, inputs))["id"]

    def update(self, inputs: Properties, changed: list[str], state: Properties) -> None:
        self.api.call("PATCH", self.path, self.body(inputs, changed))

    def remove(self, state: Properties) -> None:
        self.api.delete(self.path)

    def read(self) -> Properties | None:
        if not (live := self.api.get(self.path)):
            return None
        names = self.kind.sent_as | self.kind.read_as
        keys = [*self.kind.inputs, *self.kind.outputs.split(), "createdAt", "updatedAt"]
        found = {key: live.get(names.get(key) or _snake(key)) for key in keys}
        ours = {theirs: key for key, theirs in names.items()}
        for key in BLOCKS:
            if found.get(key):
                found[key] = {
                    ours.get(name) or _camel(name): value for name, value in found[key].items()
                }
        return {
            key: value for key, value in (found | self.read_more(live)).items() if value is not None
        }

    def read_more(self, live: Properties) -> Properties:
        return {}

    def body(self, inputs: Properties, keys: Iterable[str]) -> Properties:
        local = (
            self.kind.locality,
            "deleteAdditionalResources",
            "upgradePools",
            "waitForPoolReady",
        )
        sent = [key for key in keys if key in self.kind.inputs and key not in local]
        return self._to_wire({key: inputs.get(key, EMPTY.get(key, [])) for key in sent})

    def _to_wire(self, properties: Properties) -> Properties:
        def convert(key: str, value: Any) -> Any:
            if key in BLOCKS:
                return (
                    [self._to_wire(item) for item in value]
                    if isinstance(value, list)
                    else self._to_wire(value)
                )
            return value.rpartition("/")[2] if key.endswith("Id") and key != "clientId" else value

        return {
            self.kind.sent_as.get(key) or _snake(key): convert(key, value)
            for key, value in properties.items()
        }


class PrivateNetworkCalls(ResourceCalls):
    def body(self, inputs: Properties, keys: Iterable[str]) -> Properties:
        body = super().body(inputs, keys)
        if subnet := body.pop("ipv4_subnet", {}).get("subnet"):
            body["subnets"] = [subnet]
        return body

    def read_more(self, live: Properties) -> Properties:
        ipv4 = [
            {"id": each["id"], "subnet": each["subnet"]}
            for each in live["subnets"]
            if "." in each["subnet"]
        ]
        return {"ipv4Subnet": ipv4[0] if ipv4 else None, "vpcId": f"{self.place}/{live['vpc_id']}"}


class PublicGatewayCalls(ResourceCalls):
    def update(self, inputs: Properties, changed: list[str], state: Properties) -> None:
        super().update(inputs, [key for key in changed if key != "type"], state)
        if "type" in changed:
            self.api.call("POST", f"{self.path}/upgrade", {"type": inputs["type"]})

    def read_more(self, live: Properties) -> Properties:
        return {"ipId": f"{self.place}/{live['ipv4']['id']}"}


class GatewayNetworkCalls(ResourceCalls):
    def body(self, inputs: Properties, keys: Iterable[str]) -> Properties:
        body = super().body(inputs, keys)
        if configs := body.pop("ipam_configs", None):
            body["push_default_route"] = configs[0].get("pushDefaultRoute", False)
        return body

    def read_more(self, live: Properties) -> Properties:
        return {
            "gatewayId": f"{self.place}/{live['gateway_id']}",
            "privateNetworkId": f"{self.place.rpartition('-')[0]}/{live['private_network_id']}",
            "ipamConfigs": [{"pushDefaultRoute": live["push_default_route"]}],
        }


class ClusterCalls(ResourceCalls):
    def create(self, inputs: Properties) -> None:
        unset = {
            "expendablePodsPriorityCutoff": 0,
            "maxGracefulTerminationSec": 0,
            "skipNodesWithLocalStorage": False,
        }
        autoscaler = unset | inputs.get("autoscalerConfig", {})
        super().create(
            inputs | {"autoscalerConfig": autoscaler, "version": self._patch_release(inputs)}
        )

    def update(self, inputs: Properties, changed: list[str], state: Properties) -> None:
        version = self._patch_release(inputs)
        if "type" in changed:
            self.api.call("POST", f"{self.path}/set-type", {"type": inputs["type"]})
        super().update(inputs, [key for key in changed if key not in ("type", "version")], state)
        if "version" in changed and version != self.api.get(self.path)["version"]:
            upgrade = {"version": version, "upgrade_pools": inputs["upgradePools"]}
            self.api.call("POST", f"{self.path}/upgrade", upgrade)

    def remove(self, state: Properties) -> None:
        everything = "true" if state.get("deleteAdditionalResources") else "false"
        self.api.delete(f"{self.path}?with_additional_resources={everything}")

    def body(self, inputs: Properties, keys: Iterable[str]) -> Properties:
        body = super().body(inputs, keys)
        if auto := body.get("auto_upgrade"):
            window = {
                "day": auto["maintenanceWindowDay"],
                "start_hour": auto["maintenanceWindowStartHour"],
            }
            body["auto_upgrade"] = {"enable": auto["enable"], "maintenance_window": window}
        return body

    def read_more(self, live: Properties) -> Properties:
        automatic, window = (
            live["auto_upgrade"]["enabled"],
            live["auto_upgrade"]["maintenance_window"],
        )
        kubeconfig = base64.b64decode(
            self.api.call("GET", f"{self.path}/kubeconfig")["content"]
        ).decode()
        access = credentials(kubeconfig)
        return {
            "version": live["version"].rpartition(".")[0] if automatic else live["version"],
            "autoUpgrade": {
                "enable": automatic,
                "maintenanceWindowDay": window["day"],
                "maintenanceWindowStartHour": window["start_hour"],
            },
            "kubeconfigs": [
                {
                    "configFile": kubeconfig,
                    "host": access["server"],
                    "clusterCaCertificate": access.get("certificate-authority-data", ""),
                    "token": access["token"],
                }
            ],
        }

    def _patch_release(self, inputs: Properties) -> str:
        version: str = inputs["version"]
        if version.count(".") != 1:
            return version
        for offered in self.api.call("GET", f"/k8s/v1/regions/{self.place}/versions")["versions"]:
            if offered["name"].startswith(f"{version}."):
                return str(offered["name"])
        raise Refused(f"no available upstream version found for {version}")


class AclCalls(ResourceCalls):
    """The rules belong to the cluster, and go by its id."""

    def create(self, inputs: Properties) -> None:
        self.uuid = inputs["clusterId"].rpartition("/")[2]
        self.update(inputs, [], {})

    def update(self, inputs: Properties, changed: list[str], state: Properties) -> None:
        if bool(inputs.get("aclRules")) == bool(inputs.get("noIpAllowed")):
            raise Refused("exactly one of aclRules and noIpAllowed must be set")
        self.api.call(
            "PUT", f"{self.path}/acls", {"acls": self.body(inputs, ["aclRules"])["acl_rules"]}
        )

    def remove(self, state: Properties) -> None:
        self.update({"aclRules": [{"ip": "0.0.0.0/0"}, {"scalewayRanges": True}]}, [], {})

    def read(self) -> Properties | None:
        if not (live := self.api.get(f"{self.path}/acls?page_size=100")):
            return None
        keys = ("ip", "scaleway_ranges", "description")
        rules = [
            {_camel(key): rule[key] for key in keys if rule.get(key)} for rule in live["rules"]
        ]
        return {
            "clusterId": self.id,
            "region": self.place,
            "aclRules": rules,
            "noIpAllowed": not rules,
        }


class PoolCalls(ResourceCalls):
    def create(self, inputs: Properties) -> None:
        size = inputs["size"]
        # The real provider reads a bound of 0 as unset.
        inputs = inputs | {
            "minSize": inputs.get("minSize") or min(size, 1),
            "maxSize": inputs.get("maxSize") or size,
        }
        body = self.body(inputs, inputs.keys() - {"clusterId", "version"})
        if gigabytes := body.pop("root_volume_size_in_gb", None):
            body["root_volume_size"] = gigabytes * GB
        self.uuid = self.api.call("POST", f"{self._cluster(inputs['clusterId'])}/pools", body)["id"]

    def update(self, inputs: Properties, changed: list[str], state: Properties) -> None:
        apart = [key for key in ("labels", "taints", "startupTaints") if key in changed]
        unsent = [*apart, "version", *(["size"] if inputs["autoscaling"] else [])]
        super().update(inputs, [key for key in changed if key not in unsent], state)
        for key in apart:
            self.api.call(
                "PUT", f"{self.path}/set-{_snake(key).replace('_', '-')}", self.body(inputs, [key])
            )
        # Any update takes a pool with no version of its own to the cluster's.
        version = (
            inputs.get("version") or self.api.get(self._cluster(inputs["clusterId"]))["version"]
        )
        if version != state["version"]:
            self.api.call("POST", f"{self.path}/upgrade", {"version": version})

    def read_more(self, live: Properties) -> Properties:
        nodes = self.api.get(
            f"{self._cluster(live['cluster_id'])}/nodes?pool_id={self.uuid}&page_size=100"
        )
        return {
            "clusterId": f"{self.place}/{live['cluster_id']}",
            "size": None if live["autoscaling"] else live["size"],
            "rootVolumeSizeInGb": live["root_volume_size"] // GB,
            "nodes": [
                {key: node[key] for key in ("id", "name", "status")} for node in nodes["nodes"]
            ],
        }

    def _cluster(self, id: str) -> str:
        return f"{kinds.CLUSTER.path.format(self.place)}/{id.rpartition('/')[2]}"


def calls_for(kind: kinds.ResourceKind) -> type[ResourceCalls]:
    special = {each.__name__: each for each in ResourceCalls.__subclasses__()}
    name = kind.tokens.split()[0].rpartition(":")[2]
    return special.get(f"{name}Calls", ResourceCalls)


def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name)


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda letter: letter[1].upper(), name)
