"""The pack's findings on a program of raw Scaleway resources."""

from policies.adapters.kapsule import KapsuleAdapter
from policies.adapters.scaleway import CLUSTERS, POOLS
from policies.kapsule import RULES
from policies.pack import Pack
from tests.policies.packs import UNKNOWN, Declared, run_pack
from tests.stacks import TODAY, edited

CLUSTER = {"name": "raw", "region": "fr-par", "version": "1.36.5", "cni": "cilium", "privateNetworkId": UNKNOWN}
PLATFORM = {"nodeType": "DEV1-L", "size": 1}
BURST = {"nodeType": "L40S-1-48G", "autoscaling": True, "size": 0, "minSize": 0, "maxSize": 1}


def check_raw(cluster=None, *, live=None, sections=None, **pools):
    """`cluster` edits the cluster's inputs, and each keyword gives a pool's. `live` is the cluster's id."""
    owner = Declared(CLUSTERS[0], "cluster", edited(CLUSTER, cluster or {}))
    common = {"clusterId": live or UNKNOWN, "zone": "fr-par-2"}
    declared = [
        Declared(POOLS[0], name, edited(common, inputs), {"clusterId": [owner]})
        for name, inputs in edited({"platform": PLATFORM}, pools).items()
    ]
    pack = Pack(RULES, KapsuleAdapter(TODAY), lambda: sections or {}, TODAY)
    run_pack(pack, [owner, *declared])
    return pack.findings
