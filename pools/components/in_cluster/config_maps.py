"""The ConfigMaps that Kapsule's autoscaler and NVIDIA's device plugin read."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import yaml

from capacity.scaleway.names import bare_id
from capacity.scheduling import GPU
from capacity.slices import CONFIG_MAP, PLUGIN_CONFIG_LABEL, time_slice_labels
from pools.components.in_cluster.manifests import Manifest, manifest


def priorities(ranks: Iterable[tuple[str, int]]) -> str:
    """From each pool's id and its rank by `rank_pools`. In the ConfigMap, the highest number wins.

    The autoscaler knows a pool by its bare UUID: a name or `region/uuid` would never match.
    """
    ids = defaultdict(list)
    for id, rank in ranks:
        ids[rank].append(bare_id(id))
    return yaml.safe_dump(
        {10 * (len(ids) - rank): sorted(ids[rank]) for rank in sorted(ids)}, sort_keys=False
    )


def expander(priorities: Any) -> Manifest:
    """It makes the autoscaler wake the best-ranked pool that fits."""
    return manifest(
        "v1",
        "ConfigMap",
        "cluster-autoscaler-priority-expander",
        "kube-system",
        data={"priorities": priorities},
    )


def time_slices(counts: Iterable[int]) -> Manifest:
    """It tells the device plugin how often to offer each GPU."""
    data = {
        time_slice_labels(count)[PLUGIN_CONFIG_LABEL]: yaml.safe_dump(
            {
                "version": "v1",
                "sharing": {"timeSlicing": {"resources": [{"name": GPU, "replicas": count}]}},
            }
        )
        for count in sorted(counts)
    }
    # Kapsule installs NVIDIA's operator there.
    return manifest("v1", "ConfigMap", CONFIG_MAP, "kube-system", data=data)
