"""How the API's objects are made and changed."""

from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import yaml

from poolctl.sandbox.cloud.wire import ORGANIZATION_ID, PROJECT_ID, Json

DEFAULTS = yaml.safe_load(Path(__file__).with_name("defaults.yaml").read_text())
OWNER = {"organization_id": ORGANIZATION_ID, "project_id": PROJECT_ID}
# These change field by field. Any other mapping, such as labels, is replaced whole.
BLOCKS = {
    "autoscaler_config",
    "auto_upgrade",
    "maintenance_window",
    "open_id_connect_config",
    "upgrade_policy",
}
# How the SDKs say "not set" in a field that cannot be null.
UNSET = {
    "type": "",
    "estimator": "unknown_estimator",
    "expander": "unknown_expander",
    "container_runtime": "unknown_runtime",
    "root_volume_type": "default_volume_type",
}
# Requests and replies name these differently.
RENAMED = {
    "enable": "enabled",
    "enable_masquerade": "masquerade_enabled",
    "enable_smtp": "smtp_enabled",
    "enable_bastion": "bastion_enabled",
    "enable_transitivity": "transitivity_enabled",
}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def new(kind: str, /, **fields: Any) -> Json:
    common = {"id": str(uuid4()), "created_at": now(), "updated_at": now()}
    return update(common | deepcopy(DEFAULTS.get(kind, {})), fields)


def update(target: Json, changes: Json) -> Json:
    for name, value in changes.items():
        if value is None or value == UNSET.get(name):
            continue
        if name in BLOCKS:
            update(target[name], value)
        elif name in ("taints", "startup_taints"):
            target[name] = sorted(deepcopy(value), key=lambda taint: taint["key"])
        else:
            target[RENAMED.get(name, name)] = deepcopy(value)
    return target


def server(name: str, commercial_type: str, zone: str, **fields: Any) -> Json:
    own = {"name": name, "hostname": name, "commercial_type": commercial_type, "zone": zone}
    return new("server", **{"organization": ORGANIZATION_ID, "project": PROJECT_ID} | own | fields)
