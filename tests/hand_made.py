"""A cluster that somebody made through the API, with hardly a setting at this project's default."""

from poolctl.sandbox.cloud import SECRET_KEY
from poolctl.sandbox.rest import RestClient

GB = 10**9
KAPSULE, VPC, GATEWAYS = "/k8s/v1/regions/fr-par", "/vpc/v2/regions/fr-par", "/vpc-gw/v2/zones/fr-par-1"
GROUP = "11111111-2222-4333-8444-555555555555"

CLUSTER = {
    "name": "legacy",
    "version": "1.35.9",
    "type": "kapsule-dedicated-4",
    "cni": "calico",
    "description": 'CI: "old" # not a comment',
    "tags": ["terraform", "1e3", "no"],
    "feature_gates": ["HPAScaleToZero"],
    "admission_plugins": ["PodNodeSelector"],
    "apiserver_cert_sans": ["k8s.example.com"],
    "pod_cidr": "100.96.0.0/15",
    "service_cidr": "10.48.0.0/20",
    "service_dns_ip": "10.48.0.10",
    "auto_upgrade": {"enabled": False, "maintenance_window": {"day": "tuesday", "start_hour": 0}},
    "autoscaler_config": {
        "expander": "most_pods",
        "scale_down_unneeded_time": "5m",
        "scale_down_utilization_threshold": 0.6,
        "expendable_pods_priority_cutoff": 0,
        "max_graceful_termination_sec": 0,
        "skip_nodes_with_local_storage": False,
    },
    "open_id_connect_config": {"issuer_url": "https://id.example.com", "client_id": "007", "groups_claim": ["teams"]},
}
POOLS = {
    "system": {"node_type": "DEV1-L", "autoscaling": True, "size": 2, "min_size": 2, "max_size": 4},
    "fixed": {"node_type": "PRO2-XS", "size": 1, "zone": "fr-par-1", "placement_group_id": GROUP},
    "builders": {
        "node_type": "POP2-HC-32C-64G",
        "autoscaling": True,
        "autohealing": True,
        "size": 1,
        "min_size": 0,
        "max_size": 4,
        "root_volume_type": "sbs_15k",
        "root_volume_size": 60 * GB,
        "security_group_id": GROUP,
        "tags": ["team=ci", "taint=ci=true:NoSchedule"],
        "labels": {"tier": "010", "example.com/on": "true", "empty": ""},
        "kubelet_args": {"maxPods": "50"},
        "upgrade_policy": {"max_unavailable": 2, "max_surge": 0},
    },
    "training": {
        "node_type": "L40S-1-48G",
        "autoscaling": True,
        "size": 0,
        "max_size": 1,
        "taints": [{"key": "gpu", "value": "", "effect": "NoExecute"}],
        "startup_taints": [{"key": "warming", "value": "up", "effect": "NoSchedule"}],
    },
    "no-quota": {"node_type": "H100-SXM-2-80G", "autoscaling": True, "size": 1, "min_size": 0, "max_size": 1},
}
ALLOW_LIST = [{"ip": "203.0.113.0/24", "description": "office"}, {"ip": "198.51.100.7/32"}, {"scaleway_ranges": True}]


def make_cluster(api):
    """Its nodes have no public IP, and the pool `builders` is a version behind the control plane."""
    client = RestClient(api.url, {"X-Auth-Token": SECRET_KEY})

    def post(path, **body):
        return client.call("POST", path, body)["id"]

    vpc = post(f"{VPC}/vpcs", name="legacy-vpc", tags=["net"])
    network = post(f"{VPC}/private-networks", name="legacy-pn", vpc_id=vpc, subnets=["10.7.0.0/22"], tags=["a"])
    address = post(f"{GATEWAYS}/ips", tags=["egress"])
    bastion = {"enable_bastion": True, "bastion_port": 2222, "enable_smtp": True}
    gateway = post(f"{GATEWAYS}/gateways", name="legacy-gw", type="VPC-GW-M", ip_id=address, tags=["gw"], **bastion)
    route = {"enable_masquerade": True, "push_default_route": True}
    post(f"{GATEWAYS}/gateway-networks", gateway_id=gateway, private_network_id=network, **route)
    cluster = KAPSULE + "/clusters/" + post(f"{KAPSULE}/clusters", private_network_id=network, **CLUSTER)
    client.call("PUT", f"{cluster}/acls", {"acls": ALLOW_LIST})
    shared = {"zone": "fr-par-2", "public_ip_disabled": True}
    pools = {name: post(f"{cluster}/pools", name=name, **shared | fields) for name, fields in POOLS.items()}
    post(f"{cluster}/upgrade", version="1.36.5", upgrade_pools=False)
    for name in pools.keys() - {"builders"}:
        post(f"{KAPSULE}/pools/{pools[name]}/upgrade", version="1.36.5")
