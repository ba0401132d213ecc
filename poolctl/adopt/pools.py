"""Running pools as the `pools` section."""

from typing import cast

from capacity.scaleway.names import family_has_gpus
from capacity.scaleway.records import LiveCluster, LivePool
from capacity.scheduling import GROUP_PREFIX, node_taints, repels
from policies.model.differences import from_api, from_spec
from policies.model.fields import POOL_FIELDS
from policies.settings.validation import InvalidSettings
from poolctl.adopt.draft import Draft, Settings, settings_for
from pools.spec import ClusterSpec, PoolSpec, StackSpec
from pools.spec.kinds import KindName, burst_kind_for
from pools.spec.pool import BURST_LABELS, DRA_LABELS

# Written even where they equal the kind's default, so that another kind neither replaces nor
# shrinks the pool.
ALWAYS = ("type", "rootVolumeType", "rootVolumeGb", "size", "minSize", "maxSize")


def add_pools(draft: Draft, cluster: LiveCluster, pools: list[LivePool]) -> None:
    private = draft.cluster.get("publicIpDisabled", False)
    section = ClusterSpec.model_construct(
        name=cluster.name,
        version=cluster.version,
        zone=draft.cluster["zone"],
        public_ip_disabled=private,
    )
    for live in sorted(pools, key=lambda pool: (_kind(pool) != "platform", pool.name)):
        draft.running.append(live.name)
        settings = _pool(live, cluster, section)
        if reason := _obstacle(live, cluster) or _refusal(live.name, settings, draft.cluster):
            draft.left_out.append(
                f"Pool {live.name} stays as it is, outside the stack, and uses quota. {reason}"
            )
            continue
        draft.pools[live.name] = settings
        for group in _groups(live).values():
            draft.groups.setdefault(group, []).append(live.name)
    if draft.groups:
        draft.cautions.append(
            "Labels do not tell a group's order, so its pools are listed by name. "
            "Put them in order."
        )


def _kind(live: LivePool) -> str:
    is_tainted = any(map(repels, node_taints(live.taints, live.tags)))
    is_home = live.min_nodes and not is_tainted and not family_has_gpus(live.node_type)
    return "platform" if is_home else burst_kind_for(live.node_type)


def _pool(live: LivePool, cluster: LiveCluster, section: ClusterSpec) -> Settings:
    kind = cast(KindName, _kind(live))
    usual = PoolSpec.model_construct(kind=kind, type=live.node_type, version=cluster.version)
    uses_dra = usual.is_gpu and DRA_LABELS.items() <= live.labels.items()
    has_burst_label = not usual.is_platform and BURST_LABELS.items() <= live.labels.items()
    implied = {
        *(BURST_LABELS if has_burst_label else ()),
        *(DRA_LABELS if uses_dra else ()),
        *_groups(live),
    }
    found = from_api(POOL_FIELDS, live)
    found |= {
        key: f"{live.zone}/{found[key]}" for key in found if key.endswith("Id") and found[key]
    }
    found |= {
        "maxSize": live.max_size if live.autoscaling else max(live.max_size, live.min_size, 1),
        "labels": {key: value for key, value in live.labels.items() if key not in implied},
        "burstLabel": has_burst_label,
        "gpuAccess": "dra" if uses_dra else None,
    }
    if live.autoscaling:
        del found["size"]
    defaults = from_spec(POOL_FIELDS, usual, section)
    defaults.update(labels={}, gpuAccess=None, burstLabel=not usual.is_platform)
    identity = {"kind": kind, "importId": f"{cluster.region}/{live.id}"}
    return identity | settings_for(found, defaults, always=ALWAYS)


def _groups(live: LivePool) -> dict[str, str]:
    """The groups that the pool's labels put it in, by label."""
    labels = (
        key
        for key, value in live.labels.items()
        if key.startswith(GROUP_PREFIX) and value == "true"
    )
    return {label: label.removeprefix(GROUP_PREFIX) for label in labels}


def _obstacle(live: LivePool, cluster: LiveCluster) -> str | None:
    if live.status == "deleting":
        return "It is being deleted."
    if live.container_runtime != "containerd":
        return f"It runs {live.container_runtime}, and importing it would replace it."
    if live.private_network_id and live.private_network_id != cluster.private_network_id:
        return "It has a Private Network of its own, which a stack file cannot name."
    if live.labels.keys() - BURST_LABELS.keys() == {"secure"}:
        return (
            "Pulumi would take its one label, `secure`, for an encrypted value. Add a second label."
        )
    return None


def _refusal(name: str, settings: Settings, cluster: Settings) -> str | None:
    try:
        StackSpec.from_sections({"cluster": cluster, "pools": {name: settings}})
    except InvalidSettings as error:
        return " ".join(str(each) for each in error.mistakes if each.path[0] == "pools") or None
    return None
