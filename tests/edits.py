"""Edits for each row of the table of fields, things that happen to a live cluster, and what an `up` cost it."""

from copy import deepcopy
from functools import cache
from typing import NamedTuple

from capacity.errors import UserError
from capacity.live import LiveAccount
from policies.evaluation import evaluate, stops_the_run
from policies.model.fields import CLUSTER_FIELDS, GATEWAY_FIELDS, NETWORK_FIELDS, POOL_FIELDS, Effect
from poolctl.sandbox.cloud import SECRET_KEY, Api, Reply
from pools.changes import Change, disruptive_change
from pools.spec import StackSpec
from tests.stacks import TODAY, edited

UUID = "00000000-0000-4000-8000-000000000000"
GROWN = 6
STACK = {
    "cluster": {
        "name": "ci",
        "zone": "fr-par-2",
        "version": "1.36",
        "inCluster": False,
        "protect": False,
        "gateway": {"name": "out"},
    },
    "pools": {
        "platform": {"kind": "platform", "minSize": 1, "maxSize": 3},
        "burst": {"kind": "cpu", "type": "PRO2-XS", "maxSize": 4, "publicIpDisabled": True, "tags": ["team=ci"]},
        "fixed": {"kind": "cpu", "type": "PRO2-XXS", "autoscaling": False, "size": 2},
    },
}

# Values to try, by key. None deletes the key.
CLUSTER_VALUES = {
    "region": ["fr-par"],
    "zone": ["fr-par-1", "nl-ams-1"],
    "cni": ["calico"],
    "podCidr": ["100.64.0.0/15", "100.96.0.0/15"],
    "serviceCidr": ["10.48.0.0/20"],
    "serviceDnsIp": ["10.32.0.11"],
    "type": ["kapsule-dedicated-4", "multicloud"],
    "publicIpDisabled": [True],
    "version": ["1.36", "1.36.4", "1.36.5", "1.37", "1.37.1"],
    "upgradePools": [True, False],
    "network.subnet": ["10.9.0.0/22"],
    "network.id": [f"fr-par/{UUID}"],
    "gateway.zone": ["fr-par-1", "fr-par-2"],
    "gateway.type": ["VPC-GW-M"],
    "gateway.bastionPort": [2222],
    "gateway.ipImportId": [f"fr-par-2/{UUID}"],
    "gateway.importId": [f"fr-par-2/{UUID}"],
    "gateway.attachmentImportId": [f"fr-par-2/{UUID}"],
    "featureGates": [["HPAScaleToZero"]],
    "admissionPlugins": [["PodNodeSelector"]],
    "allowedIps": [["203.0.113.0/24"]],
    "maintenanceWindow.day": ["monday"],
    "autoscaler.expander": ["random"],
    "inCluster": [False],
    "admission": ["deny"],
    "draDriver.version": ["0.5.0"],
    "draDriver.driverRoot": ["/"],
}
POOL_VALUES = {
    "type": ["DEV1-XL"],
    "kind": ["cpu", "platform"],
    "zone": ["fr-par-1", "fr-par-2"],
    "rootVolumeType": ["sbs_15k"],
    "rootVolumeGb": [60],
    "placementGroupId": [f"fr-par-2/{UUID}"],
    "securityGroupId": [f"fr-par-2/{UUID}"],
    "version": ["1.36.4", "1.36.5", "1.37.1"],
    "taints": [[], ["a=b:NoSchedule"], ["a=b:NoExecute"]],
    "startupTaints": [["a=b:NoExecute"]],
    "tags": [None, ["a=b"], ["taint=a=b:NoExecute"]],
    "size": [None, 0, 1, 3],
    "maxSize": [None, 1, 2, 5],
    "minSize": [None, 0, 2],
    "labels": [{"a": "b"}],
    "kubeletArgs": [{"maxPods": "50"}],
    "gpuAccess": ["device-plugin"],
    "allowDisruption": [False],
}
# For the other keys, whichever of these the spec takes.
ANY_VALUES = [True, False, 1, 0.4, "5m", ["a"], f"fr-par/{UUID}"]


def nested(key, value):
    for name in reversed(key.split(".")):
        value = {name: value}
    return value


class Edit(NamedTuple):
    key: str
    is_harmful: bool  # by the table, which decides only how often the edit is drawn
    sections: dict


def is_valid(sections):
    try:
        return bool(StackSpec.from_sections(sections))
    except UserError:
        return False


@cache
def all_edits():
    return [edit for edit in _candidates() if is_valid(edited(STACK, edit.sections))]


def draw_stack(stack, draw, *, only_harmful=False):
    """The stack after one to three edits, with or without allowUnchecked."""
    weights = [6 if edit.is_harmful else int(not only_harmful) for edit in all_edits()]
    for edit in draw.choices(all_edits(), weights, k=draw.choice([1, 1, 2, 3])):
        if is_valid(candidate := edited(stack, edit.sections)):
            stack = candidate
    return stack | {"guardrails": {"allowUnchecked": draw.random() < 0.8}}


def _candidates():
    sign_in = {"openIdConnect": {"issuerUrl": "https://id.example.com", "clientId": "ci"}}
    for field in [*CLUSTER_FIELDS, *NETWORK_FIELDS, *GATEWAY_FIELDS]:
        base = sign_in if field.key.startswith("openIdConnect.") else {}
        for value in CLUSTER_VALUES.get(field.key, ANY_VALUES):
            edit = {"cluster": edited(base, nested(field.key, value))}
            yield Edit(f"cluster.{field.key}", field.effect is not Effect.IN_PLACE, edit)
    for name in STACK["pools"]:
        for field in POOL_FIELDS:
            for value in POOL_VALUES.get(field.key, ANY_VALUES):
                yield Edit(field.key, field.effect is not Effect.IN_PLACE, {"pools": {name: nested(field.key, value)}})
        yield Edit("enabled", True, {"pools": {name: None}})
        yield Edit("autoscaling", True, {"pools": {name: {"autoscaling": True, "size": None, "maxSize": 1}}})
        yield Edit("size", True, {"pools": {name: {"autoscaling": False, "size": 2}}})
        yield Edit("labels", False, {"groups": {"ci": [name]}})
    yield Edit("cluster.gateway.zone", True, {"cluster": {"gateway": None}})
    yield Edit("cluster.version", True, {"cluster": {"version": "1.37", "upgradePools": False}})


def guard_passes(sections, owned):
    """The guard alone, so that no other rule hides a gap in it."""
    stack = StackSpec.from_sections(sections)
    findings = evaluate([disruptive_change], Change.of(stack, LiveAccount(), TODAY, owned), stack.guardrails, TODAY)
    return not any(stops_the_run(finding, stack.guardrails) for finding in findings)


def tables_of(cloud):
    """All that a trial can change."""
    return {name: value for name, value in vars(cloud).items() if isinstance(value, dict) and name != "catalog"}


def live_on(cloud, draw):
    """What the autoscaler, Scaleway, `doctor --fix` and people in the console do between two runs."""
    (cluster,) = cloud.clusters.values()
    cloud.scale("platform", draw.randint(1, 3))
    cloud.scale("burst", draw.randint(0, 4))
    name = draw.choice(list(STACK["pools"]))
    pool = cloud.pool(name)
    for event in draw.sample(
        ["grown", "sick", "jammed", "parked", "by hand", "converted", "patched", "pinned", "none"], 2
    ):
        if event == "grown":
            pool["max_size"] = GROWN
            cloud.scale(name, GROWN)
        elif event == "sick":
            for node in cloud.nodes.values():
                if node["status"] == "ready" and node["pool_id"] != cloud.pool("burst")["id"]:
                    node["status"] = draw.choice(["not_ready", "starting", "rebooting"])
        elif event == "jammed" and cloud.pool("burst")["size"] < cloud.pool("burst")["max_size"]:
            cloud.stock["PRO2-XS"] = "shortage"
            cloud.scale("burst", cloud.pool("burst")["size"] + 1)
        elif event == "parked":
            cloud.pool("burst")["autoscaling"] = False
            cloud.scale("burst", 0)
        elif event == "by hand":
            cloud.add_pool(cluster["id"], "by-hand", "DEV1-M", size=1, public_ip_disabled=draw.random() < 0.5)
        elif event == "converted":
            cloud.convert_tags()
        elif event == "pinned":
            cluster["auto_upgrade"]["enabled"] = False
            cloud.versions = {"1.36.6": cloud.versions["1.36.5"]} | cloud.versions
        elif event == "patched":
            for each in cloud.pools.values():
                if each["version"] == "1.36.4" and cluster["version"] != "1.36.4":
                    each["version"] = "1.36.5"


def caught_up(stack, cloud):
    """The stack with room for a pool that was grown in the console."""
    for name, pool in stack["pools"].items():
        if cloud.pool(name)["size"] == GROWN:
            stack = edited(stack, {"pools": {name: {"size" if "size" in pool else "maxSize": GROWN}}})
    return stack


def faulty(api, path, mode):
    """An `intercept` under which one read fails, comes back empty, or lacks its last entry."""

    def intercept(request):
        if request.path != path or request.method != "GET" or "pool_id" in request.query:
            return None
        if mode == "fails":
            return Reply(403)
        reply = Api(api.cloud, api.url).respond(request, b"", SECRET_KEY)
        body, headers = dict(reply.body), dict(reply.headers)
        if "id" not in body and (key := next((key for key in body if isinstance(body[key], list)), None)):
            body[key] = [] if mode == "empty" else body[key][:-1]
            body["total_count"] = len(body[key])
            headers = {name: value for name, value in headers.items() if name.lower() != "x-total-count"}
        return Reply(reply.status, body, headers)

    return intercept


class Work:
    """The nodes that run now. It knows the cloud alone, and nothing of the table."""

    def __init__(self, cloud):
        self.cloud = cloud
        self.clusters, self.pools = set(cloud.clusters), deepcopy(cloud.pools)
        self.routes = set(cloud.gateway_networks)
        self.nodes = {id: node["pool_id"] for id, node in cloud.nodes.items() if node["status"] != "creation_error"}

    def lost(self):
        cloud = self.cloud
        losses = {"the cluster is replaced"} if set(cloud.clusters) != self.clusters else set()
        for node, pool in self.nodes.items():
            before, after = self.pools[pool], cloud.pools.get(pool)
            if node not in cloud.nodes:
                losses.add(f"a node of {before['name']} is gone")
            elif after["version"] != before["version"] or _evicting(after) - _evicting(before):
                losses.add(f"{before['name']} is drained")
            elif before["public_ip_disabled"] and not self.routes <= set(cloud.gateway_networks):
                losses.add(f"{before['name']} is cut off")
        return losses


def _evicting(pool):
    taints = {taint["key"] for taint in pool["taints"] if taint["effect"] == "NoExecute"}
    return taints | {tag for tag in pool["tags"] if tag.startswith("taint=") and tag.endswith(":NoExecute")}
