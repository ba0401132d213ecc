from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from ipaddress import ip_address, ip_network
from itertools import combinations
from typing import Any

from capacity.scaleway.names import region_of
from capacity.scaleway.records import KubernetesVersion, LiveCluster
from capacity.scaleway.tags import EFFECTS
from capacity.text import closest
from capacity.values import UNKNOWN, dig, items
from policies.findings import Example, Finding, rule
from policies.model import bounds
from policies.model.context import Context
from policies.model.plan import KOSMOS, ClusterPlan, PoolPlan
from policies.model.versions import minor_of

DEFAULT_RANGES = {"podCidr": "100.64.0.0/15", "serviceCidr": "10.32.0.0/20"}
RESERVED_RANGE = "198.18.0.0/15"
TAINT_BOUNDS = {
    "key": bounds.LABEL_KEY,
    "value": bounds.LABEL_VALUE,
    "effect": bounds.one_of(*EFFECTS),
}

Owner = ClusterPlan | PoolPlan

EXAMPLE = Example(
    refused="cluster: {featureGates: [ImageVolumes]}",
    accepted="cluster: {featureGates: [ImageVolume]}",
)


@rule("accepted-values", scope="both", example=EXAMPLE)
def accepted_values(context: Context) -> Iterator[Finding]:
    """Every value must be one that Scaleway and its provider accept.

    They check these only during `up`, when a pool that is being replaced is already gone: lengths
    and ranges, `b_ssd` on a new pool, a pool at 0 with no `maxSize`, a missing Private Network,
    address ranges that overlap, and a CNI, feature gate, admission plugin or kubelet argument that
    the version does not list. A value that is live and unchanged never blocks. The rule warns of
    bounds on a raw pool that the provider would ignore.
    """
    for cluster in context.plan.clusters:
        if cluster.declared:
            yield from _check_cluster(context, cluster)
    yield from context.each_pool(_check_pool)
    names = Counter((pool.cluster, pool.name) for pool in context.plan.pools if pool.input("name"))
    for pool in context.plan.pools:
        if names[pool.cluster, pool.name] > 1:
            reason = "Another pool of its cluster has the same name."
            yield _refusal(pool, "name", reason, f"change {pool.place('name')}")
        if pool.is_external and not (context.cluster_type(pool.cluster) or KOSMOS).startswith(
            KOSMOS
        ):
            reason = "The type is external, which only a Kosmos cluster takes."
            yield _refusal(pool, "type", reason, f"change {pool.place('type')} to an Instance type")


def _refusal(owner: Owner, key: str, reason: str, *fixes: str, is_live: bool = False) -> Finding:
    subject = f"{'pool' if isinstance(owner, PoolPlan) else 'cluster'} {_short(owner.name)}"
    summary = f"`up` would fail halfway, on the {owner.key(key)} of {subject}."
    if is_live:
        summary = f"Scaleway no longer offers a value in the {owner.key(key)} of {subject}."
    return owner.finding(
        "block", summary, *key.split("."), detail=reason, fixes=fixes, pre_existing=is_live
    )


def _outside(
    owner: Owner, key: str, value: Any, bound: bounds.Bound, part: str = ""
) -> Iterator[Finding]:
    """`part` says which part of the key's value it is, such as "label key"."""
    if value in (None, UNKNOWN) or bound.accepts(value):
        return
    shown, instead = _short(value), bound.instead(value)
    if part:
        fix = f"change {shown} in {owner.place(key)} to {instead or f'be {bound.wanted}'}"
    elif instead is None:
        fix = f"make {owner.place(key)} {bound.wanted}"
    else:
        fix = owner.set({key: instead})
    reason = f"{f'The {part}' if part else 'It'} is {shown}, and must be {bound.wanted}."
    yield _refusal(owner, key, reason, fix)


def _short(value: Any) -> str:
    text = f"{value:.12g}" if isinstance(value, float) else str(value)
    return f"{text[:40]}... ({len(text):,} characters)" if len(text) > 63 else text


def _check_cluster(context: Context, cluster: ClusterPlan) -> Iterator[Finding]:
    live = context.live_cluster(cluster)
    yield from _allow_list(cluster)
    for key, field, bound in bounds.CLUSTER_BOUNDS:
        present = reduce(lambda record, name: getattr(record, name, None), field.split("."), live)
        if (value := cluster.setting(key)) not in ("", present):
            yield from _outside(cluster, key, value, bound)
    if not live:  # None of these can change afterwards.
        yield from _network(context, cluster)
        yield from _ranges(cluster)
    if version := _listed(context, cluster, cluster.version):
        yield from _not_offered_by(version, cluster, live)


def _not_offered_by(
    version: KubernetesVersion, cluster: ClusterPlan, live: LiveCluster | None
) -> Iterator[Finding]:
    for key, offered, present in (
        ("cni", version.available_cnis, live and [live.cni]),
        ("featureGates", version.available_feature_gates, live and live.feature_gates),
        ("admissionPlugins", version.available_admission_plugins, live and live.admission_plugins),
    ):
        wanted = [cluster.setting(key)] if key == "cni" else items(cluster.setting(key))
        yield from _not_offered(cluster, key, wanted, version, offered, present or ())


def _allow_list(cluster: ClusterPlan) -> Iterator[Finding]:
    key, bound = "allowedIps", bounds.ALLOW_RULE_DESCRIPTION
    rules = items(cluster.setting(key))
    for each in rules:
        yield from _outside(cluster, key, dig(each, "description"), bound, "description")
    if sum(dig(each, "scalewayRanges") is True for each in rules) > 1:
        fix = f"keep one entry with scalewayRanges in {cluster.place(key)}"
        yield _refusal(cluster, key, "More than one entry has scalewayRanges.", fix)


def _network(context: Context, cluster: ClusterPlan) -> Iterator[Finding]:
    offer = context.cluster_type(cluster) or ""
    # A stack file's cluster always has a network. A resource may have one whose id is not known
    # yet.
    has_network = "network" in cluster.settings or bool(cluster.settings.get("privateNetworkId"))
    if offer.startswith("kapsule") and not has_network:
        reason = "It has no Private Network, which Kapsule requires."
        yield _refusal(cluster, "network", reason, f"give {cluster.source} a privateNetworkId")
    if offer.startswith(KOSMOS) and has_network:
        reason = "A Kosmos cluster takes no Private Network."
        remove = f"remove {cluster.place('privateNetworkId')}" if cluster.is_raw else ""
        yield _refusal(cluster, "type", reason, remove, cluster.set(type="kapsule"))


def _ranges(cluster: ClusterPlan) -> Iterator[Finding]:
    if UNKNOWN in map(cluster.settings.get, DEFAULT_RANGES):
        return
    texts = {
        key: cluster.setting(key) or DEFAULT_RANGES.get(key)
        for key in ("network.subnet", *DEFAULT_RANGES)
    }
    with suppress(ValueError):  # The provider refuses a malformed address in the preview.
        ranges = {key: ip_network(text, strict=False) for key, text in texts.items() if text}
        for (key, range), (other_key, other) in combinations(ranges.items(), 2):
            if range.overlaps(other):
                fix = f"change {cluster.place(key)} to a range outside {other}"
                yield _refusal(cluster, key, f"{range} overlaps its {other_key} {other}.", fix)
        if (subnet := ranges.get("network.subnet")) and subnet.overlaps(ip_network(RESERVED_RANGE)):
            reason = f"It is {subnet}, and Kapsule keeps {RESERVED_RANGE} for itself."
            fix = f"remove {cluster.place('network.subnet')}, so that Scaleway chooses one"
            yield _refusal(cluster, "network.subnet", reason, fix)
        dns, services = cluster.setting("serviceDnsIp"), ranges["serviceCidr"]
        if dns and ip_address(dns) not in services:
            reason = f"It is {dns}, and must be in its serviceCidr {services}."
            fix = cluster.set(serviceDnsIp=str(services.network_address + 10))
            yield _refusal(cluster, "serviceDnsIp", reason, fix)


def _listed(
    context: Context, cluster: ClusterPlan, version: str | None
) -> KubernetesVersion | None:
    """The listed patch stands for its whole minor version."""
    listed = context.account.versions(cluster.region) if version else []
    return next((each for each in listed if minor_of(each.name) == minor_of(version or "")), None)


def _not_offered(
    owner: Owner,
    key: str,
    wanted: Iterable[Any],
    version: KubernetesVersion,
    offered: Collection[str] | None,
    present: Collection[str],
) -> Iterator[Finding]:
    """`offered` is None where an older snapshot lacks the list."""
    for name in wanted:
        if offered is None or not isinstance(name, str) or name in offered:
            continue
        reason = f"Kubernetes {minor_of(version.name)} on Kapsule does not offer {name}."
        meant = closest(name, offered) or (key == "cni" and "cilium")
        fix = f"change {name} in {owner.place(key)} to {meant}"
        if not meant:
            reason += f" It offers {', '.join(sorted(offered)) or 'none'}."
            fix = f"remove {name} from {owner.place(key)}"
        yield _refusal(owner, key, reason, fix, is_live=name in present)


def _check_pool(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    is_created = context.is_created(pool)
    yield from _sizes(pool, is_created)
    yield from _labels_and_taints(context, pool)
    if is_created:
        yield from _fixed_at_creation(pool)
    yield from _ignored(pool, is_created)
    yield from _kubelet_args(context, pool, is_created)


def _fixed_at_creation(pool: PoolPlan) -> Iterator[Finding]:
    yield from _outside(pool, "name", pool.name, bounds.NAME)
    yield from _outside(pool, "rootVolumeType", pool.root_volume_type, bounds.ROOT_VOLUME_TYPE)
    yield from _outside(pool, "rootVolumeGb", pool.root_volume_gb, bounds.ROOT_VOLUME_GB)
    cluster = pool.cluster
    if (cluster.id or cluster.setting("region")) and region_of(pool.zone) != cluster.region:
        reason = f"The pool is in {pool.zone}, and its cluster in {cluster.region}."
        yield _refusal(pool, "zone", reason, pool.set(zone=f"{cluster.region}-1"))


def _sizes(pool: PoolPlan, is_created: bool) -> Iterator[Finding]:
    """A stack file cannot get these wrong."""
    size, max_size = pool.inputs.get("size"), pool.inputs.get("maxSize")
    for key in ("size", "minSize", "maxSize"):
        if (pool.input(key) or 0) < 0:
            yield _refusal(pool, key, "It is negative.", pool.set({key: int(key == "maxSize")}))
    if is_created and size == 0 and not max_size:
        reason = "The pool has size 0 and no maxSize above 0, which the provider needs."
        yield _refusal(pool, "maxSize", reason, pool.set(maxSize=max(pool.min_nodes, 1)))
    elif pool.autoscaling and (is_created or max_size) and pool.min_nodes > pool.max_nodes:
        reason = f"It is {pool.min_nodes}, above the pool's maximum of {pool.max_nodes}."
        yield _refusal(pool, "minSize", reason, pool.set(maxSize=pool.min_nodes))


def _ignored(pool: PoolPlan, is_created: bool) -> Iterator[Finding]:
    """Sizes that are accepted, and do not do what they say."""
    size, min_size, max_size = map(pool.input, ("size", "minSize", "maxSize"))
    if size is None:
        return
    # The provider wants a maxSize of 1 on a parked pool. That is no error where autoscaling is
    # turned off by name.
    highest = max(size, 1) if "autoscaling" in pool.inputs else size
    has_bounds = min_size not in (None, size) or max_size not in (None, size, highest)
    least, most = pool.min_nodes, pool.max_nodes
    if has_bounds and not pool.autoscaling:
        yield pool.finding(
            "warn",
            f"Pool {pool.name} would stay at size {size:g}, whatever its bounds say.",
            "autoscaling",
            detail="It has bounds but no autoscaling, and Scaleway pins them to the size.",
            fixes=[
                pool.set(autoscaling=True),
                f"remove minSize and maxSize from {pool.source}" if size else "",
            ],
        )
    elif pool.autoscaling and is_created and size >= 1 and min_size == 0:
        yield pool.finding(
            "warn",
            f"Pool {pool.name} may never scale down to 0.",
            "size",
            detail=f"It has size {size:g} and minSize 0, which the provider can send as 1.",
            fixes=pool.set(size=0),
        )
    elif is_created and least <= most and not least <= size <= most:
        yield pool.finding(
            "warn",
            f"Scaleway may refuse the size of pool {pool.name}.",
            "size",
            detail=f"It is {size:g}, and Scaleway wants one from {least} to {most}.",
            fixes=pool.set(size=least),
        )


def _labels_and_taints(context: Context, pool: PoolPlan) -> Iterator[Finding]:
    live = context.live_pool(pool)
    for key, value in pool.labels.items():
        if not live or live.labels.get(key) != value:
            yield from _outside(pool, "labels", key, bounds.LABEL_KEY, "label key")
            yield from _outside(pool, "labels", value, bounds.LABEL_VALUE, "label value")
    present = [taint.model_dump() for taint in (*live.taints, *live.startup_taints)] if live else []
    for key in ("taints", "startupTaints"):
        for taint in items(pool.inputs.get(key)):
            if taint not in present:
                for part, bound in TAINT_BOUNDS.items():
                    yield from _outside(pool, key, dig(taint, part), bound, f"taint {part}")


def _kubelet_args(context: Context, pool: PoolPlan, is_created: bool) -> Iterator[Finding]:
    if not pool.kubelet_args:
        return
    live, cluster = context.live_pool(pool), context.live_cluster(pool.cluster)
    version = _listed(context, pool.cluster, pool.version or (cluster.version if cluster else None))
    if not version or (types := version.available_kubelet_args) is None:
        return
    present = live.kubelet_args if live and not is_created else {}
    yield from _not_offered(pool, "kubeletArgs", pool.kubelet_args, version, types, present)
    for name, value in pool.kubelet_args.items():
        if name in types and present.get(name) != value:
            bound = bounds.kubelet_bound(types[name])
            yield from _outside(pool, "kubeletArgs", value, bound, f"kubelet argument {name}")
