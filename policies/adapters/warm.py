"""A pool's warm windows, read back from the CronJobs that `InCluster` declares for them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter

from capacity.values import dig, text
from capacity.warm import WARM_LABEL, WINDOW, Window
from policies.model.plan import Plan


def with_windows(plan: Plan) -> Plan:
    windows = defaultdict(set)
    for cluster, manifests in plan.manifests.items():
        for metadata in (each.object["metadata"] for each in manifests):
            if written := text(dig(metadata, "annotations", WINDOW)):
                with suppress(ValueError):
                    pool = text(dig(metadata, "labels", WARM_LABEL))
                    windows[cluster, pool].add(TypeAdapter(Window).validate_json(written))
    pools = [replace(pool, warm=list(windows[pool.cluster, pool.name])) for pool in plan.pools]
    return replace(plan, pools=pools)
