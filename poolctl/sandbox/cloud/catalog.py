"""What Scaleway offers: Instance types, Kubernetes versions and control planes."""

import csv
from datetime import UTC, date, datetime
from pathlib import Path

import yaml

from capacity.scaleway.names import version_numbers
from capacity.scaleway.records import InstanceType
from poolctl.sandbox.cloud.wire import Json

HERE = Path(__file__).parent
OFFERS = yaml.safe_load((HERE / "kapsule.yaml").read_text())
GB, GIB = 10**9, 2**30
# These zones are newer than the catalog. They are assumed to sell what their region's first zone
# does.
OPENED_SINCE = {"it-mil-1": ("it-mil-2", "it-mil-3")}


def server_types() -> dict[str, Json]:
    """Each type as the API gives it, plus the `zones` that sell it and what differs `in_zone`."""
    lines = (HERE / "catalog.csv").read_text().splitlines()
    return {row["type"]: _server_type(row) for row in csv.DictReader(lines[1:])}


def _server_type(row: dict[str, str]) -> Json:
    zones = [zone.partition("=") for zone in row["zones"].split()]
    zones += [
        (newer, "", price) for zone, _, price in zones for newer in OPENED_SINCE.get(zone, ())
    ]
    type = InstanceType(
        name=row["type"],
        cpus=int(row["vcpus"]),
        memory=int(row["ram_gib"]) * GIB,
        gpus=int(row["gpus"]),
        gpu_name=row["gpu_name"],
        gpu_memory=int(row["gpu_gib"]) * GIB,
        hourly_price=float(row["hourly_price"]),
        local_disk=int(row["local_disk_gb"]) * GB,
    )
    return offer(type) | {
        "zones": [zone for zone, _, _ in zones],
        "in_zone": {zone: {"hourly_price": float(price)} for zone, _, price in zones if price},
    }


def offer(type: InstanceType) -> Json:
    gpu = {"gpu_manufacturer": "NVIDIA", "gpu_name": type.gpu_name, "gpu_memory": type.gpu_memory}
    return type.model_dump(include={"arch", "hourly_price", "end_of_service"}) | {
        "ncpus": type.cpus,
        "ram": type.memory,
        "gpu": type.gpus,
        "gpu_info": gpu if type.gpu_name else None,
        "volumes_constraint": {"min_size": 0, "max_size": type.local_disk},
    }


def can_upgrade(running: str, wanted: str) -> bool:
    old, new = version_numbers(running), version_numbers(wanted)
    return old < new and new[1] <= old[1] + 1


def versions(today: date | None = None) -> dict[str, Json]:
    """The real dates until the oldest version closes; then all move on by whole years, so none ever does."""
    today = today or datetime.now(UTC).date()
    first = min(dates["deprecated_at"] for dates in OFFERS["versions"].values())
    years = max(0, today.year - first.year + (today >= first.replace(year=today.year)))
    return {
        name: {key: f"{day.replace(year=day.year + years)}T00:00:00Z" for key, day in dates.items()}
        | {"released_at": f"{dates['released_at']}T00:00:00Z"}
        for name, dates in OFFERS["versions"].items()
    }
