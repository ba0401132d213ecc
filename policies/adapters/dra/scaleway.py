from collections.abc import Iterator
from dataclasses import replace

from capacity.names import type_name
from capacity.scheduling import labels_from_tags
from policies.adapters.dra.nodes import Nodes, size_of
from policies.adapters.dra.stack import Stack
from policies.adapters.dra.values import count, items, switch, text
from policies.adapters.resource import UNKNOWN
from policies.adapters.scaleway import POOLS, pool_taints
from policies.dra.kapsule import kapsule_pool
from policies.model.dra import Pool, Use


def pools(stack: Stack) -> Iterator[Pool]:
    for resource in stack.all(*POOLS):
        nodes, tags = Nodes(), items(resource.get("tags"))
        nodes.label(UNKNOWN if resource.get("tags") is UNKNOWN else labels_from_tags(map(text, tags)), "tags")
        nodes.label(resource.get("labels"))
        start = count(resource.get("size"), 0)
        size = size_of(resource, resource.inputs, "minSize", "size", "maxSize", unset=int(start != 0))
        autoscaled = switch(resource.get("autoscaling"))
        size = replace(size, autoscaled=autoscaled, maximum=start if autoscaled is False else size.maximum)
        shown = nodes.pool(resource, resource.get("name"), "scaleway", size)
        pool = kapsule_pool(
            shown.name, type_name(text(resource.get("nodeType"))), size, nodes.labels, pool_taints(resource)
        )
        # One unknown tag is most often an id. `up` checks the pool again before it is created.
        doubt = Use("suspected", "one of its tags is not known until `up`") if UNKNOWN in tags else None
        yield replace(
            pool,
            alias=resource.name,
            urn=resource.urn,
            cluster=stack.cluster_of_pool(resource, "clusterId"),
            labels_complete=nodes.complete and not doubt,
            use=shown.use or doubt,
        )
