"""The ConfigMap from which NVIDIA's device plugin learns how often to offer each GPU."""

from collections.abc import Iterable

import yaml

from capacity.scheduling import GPU
from capacity.slices import CONFIG_MAP, PLUGIN_CONFIG_LABEL, time_slice_labels
from pools.components.in_cluster.manifests import Manifest, manifest


def config_map(counts: Iterable[int]) -> Manifest:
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
