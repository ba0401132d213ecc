"""What the admission policies know of the pools, as CEL variables that fit into one Kubernetes object."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from capacity.errors import UserError
from capacity.nodes import Amounts, NodeTemplate
from capacity.scheduling import GPU, GROUP_PREFIX, POOL_LABEL, repels
from capacity.text import printable
from pools.components.in_cluster import cel

RESOURCES = ("cpu", "memory", "ephemeral-storage", GPU)
PLENTY = 1e30  # stands for an amount that is not known
# etcd takes 1.5 MiB an object, but the API server parses a policy on each write, and needs seconds
# for this much.
MAX_CHARACTERS = 500_000
TAINTS = "the taints"


class PoolTable:
    """The variables `pools` and `keys`.

    A policy ignores what a pod demands of any label that is not in `keys`.
    """

    def __init__(self, nodes: Sequence[NodeTemplate], obstacles: Mapping[str, str]) -> None:
        """`obstacles` says, for a pool that gets no node until someone acts, why and what to do."""
        self.nodes, self._obstacles = nodes, obstacles
        # What is left out only makes a policy say less, so a table that is too large loses the end
        # of this list.
        parts = [TAINTS, *_comparable_keys(nodes)]
        self.variables = self._variables(parts)
        kept = len(parts)
        if not _fits(self.variables):
            kept = (
                bisect_left(
                    range(kept), True, key=lambda size: not _fits(self._variables(parts[:size]))
                )
                - 1
            )
            if kept < 0:
                raise UserError(
                    f"The admission policy cannot hold the cluster's {len(nodes):,} pools. "
                    "Set cluster.admission: off."
                )
            self.variables = self._variables(parts[:kept])
        self.left_out = parts[kept:]

    def _variables(self, parts: Collection[str]) -> dict[str, str]:
        known = set(parts)
        keys = [POOL_LABEL, *sorted(known - {TAINTS})]
        pools = cel.records("pools", [self._record(node, known) for node in self.nodes])
        return pools | cel.long_list("keys", map(cel.literal, keys))

    def _record(self, node: NodeTemplate, known: set[str]) -> dict[str, Any]:
        labels = {key: node.labels[key] for key in sorted(known.intersection(node.labels))}
        taints = filter(repels, node.taints) if TAINTS in known else ()
        return {
            "name": printable(node.pool),
            # Kubernetes' labels repeat for each type and zone. Kept apart from the others, they are
            # written once.
            "labels": {key: value for key, value in labels.items() if "kubernetes.io/" not in key},
            "wellKnown": {key: value for key, value in labels.items() if "kubernetes.io/" in key},
            "taints": [taint.model_dump() for taint in taints],
            "capacity": _amounts(node.capacity),
            "allocatable": _amounts(node.allocatable),
            "servesClaims": node.dra_gpus != 0,
            "fromZero": node.from_zero,
            "obstacle": printable(self._obstacles.get(node.pool, "")),
        }


def _comparable_keys(nodes: Sequence[NodeTemplate]) -> list[str]:
    """The labels that every node is known to have or to lack.

    Groups come first, then those with few values.
    """
    values: dict[str, set[str | None]] = defaultdict(set)
    for node in nodes:
        for key, value in node.labels.items():
            values[key].add(value)
    uncertain = {
        pattern for node in nodes for pattern in (node.maybe_labels, node.maybe_boot_labels)
    }
    keys = [
        key
        for key in values.keys() - {POOL_LABEL}
        if None not in values[key] and not any(pattern.fullmatch(key) for pattern in uncertain)
    ]
    return sorted(keys, key=lambda key: (not key.startswith(GROUP_PREFIX), len(values[key]), key))


def _amounts(amounts: Amounts) -> dict[str, float]:
    found = {resource: amounts.get(resource, 0) for resource in RESOURCES}
    return {
        resource: PLENTY if amount is None else float(amount) for resource, amount in found.items()
    }


def _fits(variables: Mapping[str, str]) -> bool:
    sizes = list(map(len, variables.values()))
    return sum(sizes) <= MAX_CHARACTERS and max(sizes) < cel.MAX_CHARACTERS
