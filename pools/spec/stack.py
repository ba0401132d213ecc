"""The whole of this project's config."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator

from capacity.groups import check_groups
from capacity.pools import NodePool
from capacity.scaleway.names import check_zone, region_of
from capacity.scaleway.tags import LABEL_NAME
from capacity.scheduling import GROUP_PREFIX
from capacity.values import dig, text
from policies.settings.guardrails import Guardrails, Workload
from policies.settings.validation import Settings, Text, validate
from pools.spec.cluster import ClusterSpec
from pools.spec.pool import PoolSpec
from pools.spec.values import matching, outputs_in

MAX_POOLS = 1000

# A pool's name is the value of the label that pods select it by.
PoolName = Annotated[
    str, matching(LABEL_NAME, "a name of up to 63 letters, digits and . _ - between them")
]


class StackSpec(Settings):
    cluster: ClusterSpec
    pools: dict[PoolName, PoolSpec]
    groups: dict[Text, list[Text]] = Field(
        {}, description="Pools in order of preference, by group."
    )
    workloads: dict[str, Workload] = Field({}, description="What must fit where.")
    guardrails: Guardrails = Field(default_factory=Guardrails)

    @classmethod
    def from_sections(cls, sections: Mapping[str, Any], where: str = "The stack config") -> Self:
        # The context comes from the raw values, so that an error in one section hides none in
        # another.
        context = {
            name: sections[name]
            for name in ("pools", "groups")
            if isinstance(sections.get(name), dict)
        }
        with suppress(ValueError):
            context["region"] = region_of(check_zone(text(dig(sections, "cluster", "zone"))[:100]))
        return validate(cls, sections, where, context)

    @field_validator("pools", mode="before")
    @classmethod
    def _is_within_the_limit(cls, pools: Any) -> Any:
        if isinstance(pools, dict) and len(pools) > MAX_POOLS:
            raise ValueError(f"has {len(pools):,} pools, and the limit is {MAX_POOLS:,}")
        return pools

    @field_validator("pools")
    @classmethod
    def _imports_each_once(cls, pools: dict[str, PoolSpec]) -> dict[str, PoolSpec]:
        importers: dict[str, str] = {}
        for name, pool in pools.items():
            if pool.import_id in importers:
                first = importers[pool.import_id]
                raise ValueError(
                    f"{first} and {name} have the same importId. Remove it from the copy"
                )
            if pool.import_id:
                importers[pool.import_id] = name
        return pools

    @field_validator("pools")
    @classmethod
    def _have_what_they_need_in_the_cluster(
        cls, pools: dict[str, PoolSpec], info: ValidationInfo
    ) -> dict[str, PoolSpec]:
        if (cluster := info.data.get("cluster")) and not cluster.in_cluster:
            for name, pool in pools.items():
                if pool.enabled and (keys := pool.in_cluster_keys):
                    raise ValueError(
                        f"{name} has {keys[0]}, which works through Kubernetes resources. "
                        f"Set cluster.inCluster: true, or remove pools.{name}.{keys[0]}"
                    )
        return pools

    @field_validator("groups")
    @classmethod
    def _are_consistent(
        cls, groups: dict[str, list[str]], info: ValidationInfo
    ) -> dict[str, list[str]]:
        pools: dict[str, PoolSpec] = info.data.get("pools", {})
        check_groups(
            groups,
            info.data.get("pools"),
            {name for name, pool in pools.items() if not pool.enabled},
        )
        groups_of = _groups_by_pool(groups)
        for name, pool in pools.items():
            if list(outputs_in([pool.labels, pool.tags])):
                continue  # It is validated again once they have resolved.
            claimed = [
                key.removeprefix(GROUP_PREFIX)
                for key in pool.node_labels
                if key.startswith(GROUP_PREFIX)
            ]
            for group in claimed:
                if group in groups and group not in groups_of[name]:
                    raise ValueError(
                        f"the pool {name} has the label {GROUP_PREFIX}{group}, "
                        "and is not in that group. Remove the label, and add the pool to the group"
                    )
        return groups

    @field_validator("workloads")
    @classmethod
    def _share_claims_with_dra(
        cls, workloads: dict[str, Workload], info: ValidationInfo
    ) -> dict[str, Workload]:
        pools: dict[str, PoolSpec] = info.data.get("pools", {})
        # By what a workload may name: a group, or a pool, which wins over a group of its name.
        candidates = {
            group: [name for name in members if name in pools and pools[name].enabled]
            for group, members in info.data.get("groups", {}).items()
        } | {name: [name] for name in pools}
        without_dra = {
            key: [name for name in names if not pools[name].uses_dra]
            for key, names in candidates.items()
        }
        for name, workload in workloads.items():
            if workload.shared_claim and (unfit := without_dra.get(workload.pool)):
                raise ValueError(
                    f"{name} has a sharedClaim, so its pool {unfit[0]} needs gpuAccess: dra"
                )
        return workloads

    @cached_property
    def enabled_pools(self) -> dict[str, PoolSpec]:
        """With the labels of their groups."""
        groups_of = _groups_by_pool(self.groups)
        return {
            name: pool.in_groups(groups_of[name])
            for name, pool in self.pools.items()
            if pool.enabled
        }

    @cached_property
    def node_pools(self) -> list[NodePool]:
        return [pool.as_pool(name, self.cluster) for name, pool in self.enabled_pools.items()]


def _groups_by_pool(groups: Mapping[str, list[str]]) -> defaultdict[str, list[str]]:
    groups_of = defaultdict(list)
    for group, members in groups.items():
        for name in members:
            groups_of[name].append(group)
    return groups_of
