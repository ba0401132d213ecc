"""The values that Kapsule refuses in a request."""

from capacity.scaleway.names import type_name
from capacity.scaleway.tags import EFFECTS
from poolctl.sandbox.cloud.account import on_sale
from poolctl.sandbox.cloud.catalog import GB, GIB, OFFERS
from poolctl.sandbox.cloud.store import Cloud
from poolctl.sandbox.cloud.wire import Json, check

MAX_NAME = 100
MAX_LOG_LEVEL = 4


def check_cluster(cloud: Cloud, asked: Json, current: Json) -> None:
    """`current` is the cluster before the request, and is empty for a new one."""
    _check_name(asked)
    version = (current or asked)["version"]
    for field in ("feature_gates", "admission_plugins"):
        _check_offered(cloud, version, field, asked, current)
    if not current:
        check(
            asked["cni"] in _offered(cloud, version, "cnis"),
            "cni",
            f"{asked['cni']} is not available",
        )
    autoscaler = asked.get("autoscaler_config", {})
    level = autoscaler.get("log_level") or 0
    check(
        0 <= level <= MAX_LOG_LEVEL,
        "autoscaler_config.log_level",
        f"must be from 0 to {MAX_LOG_LEVEL}",
    )
    threshold = autoscaler.get("scale_down_utilization_threshold") or 0
    check(
        0 <= threshold < 1,
        "autoscaler_config.scale_down_utilization_threshold",
        "must be less than 1",
    )
    window = asked.get("auto_upgrade", {}).get("maintenance_window") or {}
    check(
        0 <= (window.get("start_hour") or 0) <= 23,
        "auto_upgrade.maintenance_window.start_hour",
        "must be from 0 to 23",
    )


def check_pool(cloud: Cloud, version: str, asked: Json, current: Json) -> None:
    """`current` is the pool before the request, and is empty for a new one."""
    _check_name(asked)
    _check_offered(cloud, version, "kubelet_args", asked, current)
    for field in ("taints", "startup_taints"):
        for taint in asked.get(field, []):
            check(
                taint.get("effect") in EFFECTS,
                field,
                f"the effect must be one of {', '.join(EFFECTS)}",
            )
    pool = current | asked
    check(pool["size"] >= 0, "size", "must not be negative")
    if pool.get("autoscaling"):
        check(pool["min_size"] <= pool["max_size"], "min_size", "must not be above max_size")
        check(
            pool["min_size"] <= pool["size"] <= pool["max_size"],
            "size",
            "must be between min_size and max_size",
        )


def root_volume(cloud: Cloud, pool: Json) -> Json:
    """Check a new pool's Instance type, and give its root volume with the defaults filled in."""
    node_type, zone = pool["node_type"], pool["zone"]
    offer = on_sale(cloud, zone).get(type_name(node_type), {})
    check(
        offer and not offer["end_of_service"],
        "node_type",
        f"{node_type} is not available in {zone}",
    )
    check(offer["ram"] > 2 * GIB, "node_type", f"{node_type} has too little memory")
    local = offer["volumes_constraint"]["max_size"]
    volume = pool.get("root_volume_type", "default_volume_type")
    if volume == "default_volume_type":
        volume = "l_ssd" if local else "sbs_5k"
    check(
        volume in ("l_ssd", "sbs_5k", "sbs_15k"),
        "root_volume_type",
        f"{volume} is closed to new pools",
    )
    usual, largest = (local, local) if volume == "l_ssd" else (20 * GB, 10_000 * GB)
    size = pool.get("root_volume_size", usual)
    check(
        20 * GB <= size <= largest,
        "root_volume_size",
        f"{volume} on {node_type} takes from 20 to {largest // GB} GB",
    )
    return {"root_volume_type": volume, "root_volume_size": size}


def _check_name(asked: Json) -> None:
    check(len(asked.get("name", "")) <= MAX_NAME, "name", f"must be at most {MAX_NAME} characters")


def _offered(cloud: Cloud, version: str, field: str) -> list[str]:
    """A patch that is no longer listed offers what the listed patch of its minor does."""
    minor = version.rpartition(".")[0]
    listed = next(
        (own for name, own in cloud.versions.items() if name.rpartition(".")[0] == minor), {}
    )
    return list((OFFERS["every_version"] | listed)[f"available_{field}"])


def _check_offered(cloud: Cloud, version: str, field: str, asked: Json, current: Json) -> None:
    allowed = [*_offered(cloud, version, field), *current.get(field, [])]
    for name in asked.get(field, []):
        check(name in allowed, field, f"{name} is not available in version {version}")
