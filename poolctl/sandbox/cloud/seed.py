"""What a new sandbox starts with: a scenario, or a snapshot of a real account."""

from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from capacity.errors import UserError
from poolctl.sandbox.cloud.catalog import commercial

if TYPE_CHECKING:
    from poolctl.sandbox.cloud.state import Cloud

SCENARIOS = {path.stem: path for path in sorted(Path(__file__).with_name("scenarios").glob("*.yaml"))}


def from_scenario(cloud: "Cloud", scenario: str) -> None:
    path = SCENARIOS.get(scenario, Path(scenario))
    if not path.is_file():
        raise UserError(
            f"There is no scenario {scenario!r}. Use {', '.join(SCENARIOS)} or a YAML file's path."
        )
    data = yaml.safe_load(path.read_bytes())
    if "extends" in data:
        from_scenario(cloud, data["extends"])
    cloud.quota |= {commercial(name): limit for name, limit in data.get("quota", {}).items()}
    cloud.stock |= {commercial(name): level for name, level in data.get("stock", {}).items()}
    for server in data.get("servers", []):
        cloud.add_server(**server)
    for cluster in data.get("clusters", []):
        pools = cluster.pop("pools", [])
        cluster_id = cloud.add_cluster(**cluster)["id"]
        for pool in pools:
            cloud.add_pool(cluster_id, **pool)


def from_account(cloud: "Cloud", account: Path) -> None:
    raise UserError("The sandbox cannot start from an account snapshot yet.")
