"""The sandbox's replies beside the real API's."""

import json
import re
from datetime import date

import pytest

from poolctl.sandbox.cloud import catalog

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|scw-[\w-]+")  # a node's name ends in its id
# Made up anew for each object: only their presence is compared.
GENERATED = re.compile(
    r".*_at|.*address|subnet|reverse|cluster_url|dns_wildcard|provider_id|public_ip_v4|content|conditions"
    r"|iam_nodes_group_id|organization_id"
)
# States on the way, which the sandbox skips.
IN_PROGRESS = re.compile(r"(?!running)\w+ing|created")
# Where a later recording shows that the API has moved on since this one.
SINCE_CHANGED = {
    "cluster-pool-size-zero": ("log_level", "skip_nodes_with_local_storage"),
    "cluster-private-pool-gateway": ("new_images_enabled", "recorded '0.7.4'"),
}


def load(path):
    return json.loads(path.read_text())


def differences(recorded, ours, ids, path=""):
    """Where our reply lacks or contradicts a recorded value. Pairs up unseen ids on the way."""
    name = path.rpartition(".")[2]
    if GENERATED.fullmatch(name) or (name == "status" and IN_PROGRESS.fullmatch(recorded)):
        return
    if isinstance(recorded, dict) and isinstance(ours, dict):
        for key, value in recorded.items():
            if key in ours:
                yield from differences(value, ours[key], ids, f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(recorded, list) and isinstance(ours, list) and len(recorded) == len(ours):
        for theirs, mine in zip(recorded, ours, strict=True):
            yield from differences(theirs, mine, ids, path)
    elif isinstance(recorded, str) and ID.fullmatch(recorded):
        if ids.setdefault(recorded, ours) != ours:
            yield f"{path} is another object's id"
    elif recorded != ours:
        yield f"{path}: recorded {recorded!r}, ours {ours!r}"


@pytest.mark.parametrize(
    "exchange",
    [
        "cluster-acl",
        "cluster-pool-labels-taints",
        "cluster-pool-security-group",
        "cluster-pool-size-zero",
        "cluster-private-pool-gateway",
        "cluster-upgrade",
        "gateway-reserved-ip",
    ],
)
def test_a_recorded_life_cycle_replays(recordings, cloud, call, exchange):
    ids, statuses, found = {}, {}, []
    for step in load(recordings / f"exchanges/{exchange}.json")["steps"]:
        recorded = step.get("body") or {}
        if step["path"].endswith("/versions"):  # the offer of that day
            cloud.versions = {version["name"]: {} for version in recorded["versions"]}
            continue
        # The catalog is compared below. Security groups and private addresses are not simulated.
        if step["path"].startswith(("/instance/", "/ipam/")):
            continue
        # A read is skipped while its object, or one that it lists, is on its way to another state.
        listed = [*recorded.get("nodes", []), *recorded.get("gateway_networks", [])]
        statuses |= {item["id"]: item["status"] for item in [recorded, *listed] if "status" in item}
        about = [*ID.findall(step["path"])[-1:], *(item["id"] for item in listed)]
        unsettled = any(IN_PROGRESS.fullmatch(statuses.get(key, "")) for key in about)
        if unsettled and (step["method"], step["status"]) == ("GET", 200):
            continue
        request = json.dumps([step["path"], step.get("request_body")])
        reply = call(step["method"], *json.loads(ID.sub(lambda it: ids.get(it[0], it[0]), request)))
        assert reply.status_code == step["status"], (step["method"], step["path"], reply.text)
        ours = reply.json() if reply.content else {}
        found += [f"{step['method']} {ID.sub('', step['path'])}: {it}" for it in differences(recorded, ours, ids)]
    found = [it for it in found if not any(name in it for name in SINCE_CHANGED.get(exchange, ()))]
    assert not found, "\n".join(sorted(set(found)))


def recorded_types(folder, zone):
    pages = folder.glob(f"{zone}.page-*.json")
    return {kind: offer for page in pages for kind, offer in load(page)["body"]["servers"].items()}


def served_types(call, path):
    return call("GET", f"/instance/v1/zones/{path}?per_page=100").json()["servers"]


def test_the_catalog_has_the_recorded_figures_in_every_zone(recordings, cloud, call):
    folder = recordings / "instance/servers"
    zones = {page.name.partition(".")[0] for page in folder.iterdir()}
    assert zones | {"it-mil-2", "it-mil-3"} == {zone for offer in cloud.catalog.values() for zone in offer["zones"]}
    for zone in zones:
        recorded, ours = recorded_types(folder, zone), served_types(call, f"{zone}/products/servers")
        assert set(ours) == {kind for kind in recorded if kind in cloud.catalog or recorded[kind]["gpu"]}
        assert ours == {kind: {key: recorded[kind][key] for key in offer} for kind, offer in ours.items()}


def test_the_default_stock_is_the_recorded_one(recordings, cloud, call):
    recorded = recorded_types(recordings / "instance/availability", "fr-par-2")
    ours = served_types(call, "fr-par-2/products/servers/availability")
    assert ours == {kind: recorded[kind] for kind in cloud.catalog}


def test_the_versions_are_the_recorded_ones(recordings, cloud, call):
    cloud.versions = catalog.versions(date(2026, 10, 12))
    recorded = load(recordings / "k8s/versions-2026-10.json")["body"]
    for version in recorded["versions"]:
        del version["srn"]
    assert list(differences(recorded, call("GET", "versions").json(), {})) == []


def test_a_nodes_server_has_the_recorded_tags(recordings, cloud, call):
    recorded = load(recordings / "instance/server-kapsule-node.json")["body"]["server"]
    cloud.add_pool(cloud.add_cluster("test-k8s-public-ip")["id"], "test-k8s-public-ip", "pro2_xxs", size=1)
    (ours,) = served_types(call, "fr-par-2/servers")
    assert ID.sub("", str(ours["tags"])) == ID.sub("", str(recorded["tags"]))
    assert ours["name"][:-6] == recorded["name"][:-6]
    assert (ours["commercial_type"], ours["state"]) == (recorded["commercial_type"], recorded["state"])


@pytest.mark.parametrize(
    ("name", "headers"),
    [("metadata", {}), ("errors/not-found", {}), ("errors/denied-authentication", {"X-Auth-Token": "another"})],
)
def test_replies_that_are_the_same_word_for_word(recordings, call, name, headers):
    recorded = load(recordings / f"{name}.json")
    reply = call(recorded["method"], recorded["path"], headers=headers)
    assert (reply.status_code, reply.json()) == (recorded["status"], recorded["body"])


@pytest.mark.parametrize("name", ["invalid-arguments", "precondition-failed"])
def test_other_errors_have_the_recorded_form(recordings, cloud, call, name):
    recorded = load(recordings / f"errors/{name}.json")
    in_use = f"/vpc/v2/regions/fr-par/vpcs/{cloud.add_network()['vpc_id']}"
    reply = call("POST", "clusters") if name == "invalid-arguments" else call("DELETE", in_use)
    assert reply.status_code == recorded["status"]
    own_words = r"\S*\.(help_message|argument_name|precondition): "
    assert [it for it in differences(recorded["body"], reply.json(), {}) if not re.match(own_words, it)] == []
