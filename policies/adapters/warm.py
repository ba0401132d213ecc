"""A pool's warm windows, read back from the CronJobs that `InCluster` declares for them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter

from capacity.values import dig, text
from capacity.warm import WARM_LABEL, WINDOW, Window
from policies.model.plan import ClusterPlan, Plan


def with_windows(plan: Plan) -> Plan:
    """The CronJobs leave the manifests: their pods are no workload of the user's."""
    windows: dict[tuple[ClusterPlan, str], dict[Window, None]] = defaultdict(dict)
    manifests = defaultdict(list)
    for cluster, found in plan.manifests.items():
        for manifest in found:
            metadata = manifest.object["metadata"]
            if pool := text(dig(metadata, "labels", WARM_LABEL)):
                with suppress(ValueError):
                    written = text(dig(metadata, "annotations", WINDOW))
                    windows[cluster, pool][TypeAdapter(Window).validate_json(written)] = None
                    continue
            manifests[cluster].append(manifest)
    if not windows:
        return plan
    pools = [replace(pool, warm=list(windows[pool.cluster, pool.name])) for pool in plan.pools]
    return replace(plan, pools=pools, manifests=dict(manifests))
