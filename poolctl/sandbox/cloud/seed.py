"""What a new sandbox starts with: a scenario, or a snapshot of a real account."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, NonNegativeInt, ValidationError

from capacity.errors import UserError
from capacity.scaleway.names import type_name
from capacity.scaleway.records import Limit, Stock, Version
from capacity.snapshot import ClusterFacts, Snapshot
from capacity.text import did_you_mean
from poolctl.sandbox.cloud.catalog import offer
from poolctl.sandbox.cloud.objects import OWNER
from poolctl.sandbox.cloud.state import CloudState
from poolctl.sandbox.cloud.wire import Json

SCENARIOS = {
    path.stem: path for path in sorted(Path(__file__).with_name("scenarios").glob("*.yaml"))
}


class _SeededServer(BaseModel, extra="allow"):
    commercial_type: str


class _SeededTaint(BaseModel):
    key: str
    value: str
    effect: str


class _SeededPool(BaseModel, extra="allow"):
    name: str
    node_type: str
    size: NonNegativeInt
    taints: list[_SeededTaint] = []


class _SeededCluster(BaseModel, extra="allow"):
    name: str
    version: Version | None = None
    auto_upgrade: Json = {}
    autoscaler_config: Json = {}
    pools: list[_SeededPool] = []


class _Scenario(BaseModel, extra="forbid"):
    extends: Literal["default"] | None = None
    quota: dict[str, Limit | dict[str, Limit | None] | None] = {}
    stock: dict[str, Stock | dict[str, Stock]] = {}
    servers: list[_SeededServer] = []
    clusters: list[_SeededCluster] = []


def _read(name: str) -> _Scenario:
    path = SCENARIOS.get(name, Path(name))
    if not path.is_file():
        raise UserError(
            f"There is no scenario {name!r}. Use {', '.join(SCENARIOS)} or a YAML file's path."
        )
    try:
        return _Scenario.model_validate(yaml.safe_load(path.read_bytes()) or {})
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the scenario {path}: {error}") from error
    except ValidationError as error:
        faults = "".join(f"\n  {'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UserError(
            f"{path} is not a scenario; {SCENARIOS['quota-jam']} is an example.{faults}"
        ) from None


def from_scenario(cloud: CloudState, name: str) -> None:
    def known(spelling: str) -> str:
        if (kind := type_name(spelling)) not in cloud.catalog:
            raise UserError(
                f"{name}: the sandbox has no type {spelling!r}.{did_you_mean(kind, cloud.catalog)}"
            )
        return kind

    scenario = _read(name)
    if scenario.extends:
        from_scenario(cloud, scenario.extends)
    cloud.quota |= {known(kind): limit for kind, limit in scenario.quota.items()}
    cloud.stock |= {known(kind): level for kind, level in scenario.stock.items()}
    for server in scenario.servers:
        cloud.add_server(**server.model_dump() | {"commercial_type": known(server.commercial_type)})
    for cluster in scenario.clusters:
        cluster_id = cloud.add_cluster(**cluster.model_dump(exclude={"pools"}))["id"]
        for pool in cluster.pools:
            cloud.add_pool(cluster_id, **pool.model_dump() | {"node_type": known(pool.node_type)})


def from_account(cloud: CloudState, path: Path) -> None:
    """A copy of the account under its real ids, in the sandbox's own Project.

    What was under way has settled.
    """
    data = Snapshot.read(path).facts
    cloud.quota = {kind: limits for kind, limits in data.quotas.items() if limits}
    cloud.versions = {
        version.name: version.model_dump(mode="json", exclude_none=True)
        for version in data.versions
    }
    cloud.catalog = {}
    copied = {found.cluster.id for found in data.clusters}
    for zone, local in data.zones.items():
        for kind in local.catalog:
            entry = cloud.catalog.setdefault(kind.name, offer(kind) | {"zones": [], "in_zone": {}})
            entry["zones"].append(zone)
            entry["in_zone"][zone] = {
                key: value for key, value in offer(kind).items() if value != entry[key]
            }
        for name, level in local.stock.items():
            cloud.stock.setdefault(name, {})[zone] = level
        for server in local.servers:
            if server.cluster_id not in copied:
                owners = {"kapsule": server.cluster_id, "pool": server.pool_id}
                cloud.add_server(
                    server.type, zone, tags=[f"{tag}={key}" for tag, key in owners.items() if key]
                )
    for found in data.clusters:
        _copy_network(cloud, found)
        _copy_cluster(cloud, found)


def _fields(record: BaseModel, *left_out: str) -> Json:
    dumped = record.model_dump(mode="json", exclude=set(left_out))
    return {name.removesuffix("_"): value for name, value in dumped.items()}


def _copy_network(cloud: CloudState, found: ClusterFacts) -> None:
    if network := found.network:
        cloud.add("vpc", region=found.cluster.region, **OWNER | _fields(network.vpc))
        cloud.add_network(found.cluster.region, vpc_id=network.vpc.id, **_fields(network, "vpc"))
    for gateway in found.gateways or []:
        address = cloud.add(
            "gateway_ip", id=gateway.ip_id, zone=gateway.zone, tags=gateway.ip_tags, **OWNER
        )
        cloud.add_gateway(
            **_fields(gateway, "attachment", "ip_tags", "network_count") | {"ip_id": address["id"]}
        )
        cloud.attach(
            gateway.id, str(found.cluster.private_network_id), **_fields(gateway.attachment)
        )


def _copy_cluster(cloud: CloudState, found: ClusterFacts) -> None:
    cluster = cloud.add_cluster(**_fields(found.cluster, "status"))
    if found.allow_list is not None:
        cloud.set_acl(cluster, [_fields(rule) for rule in found.allow_list])
    for pool in found.pools:
        for node in found.nodes:
            running = node.may_hold_work and node.provider_id
            if node.pool_id == pool.id and (running or node.status == "creation_error"):
                own = _fields(node) | ({"status": "ready"} if running else {})
                cloud.add("node", region=cluster["region"], cluster_id=cluster["id"], **own)
        keys = (found.user_data_keys or {}).get(pool.id)
        cloud.add_pool(cluster["id"], **_fields(pool, "status"), user_data=keys)
