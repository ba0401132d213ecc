from collections.abc import Iterator
from datetime import timedelta

from capacity.scaleway.names import satisfies, version_numbers
from policies.findings import Example, Finding, Level, rule
from policies.model.context import Context
from policies.model.plan import ClusterPlan
from policies.model.versions import minor_of, next_minor, upgrade_fixes, upgrades, version_fixes

NOTICE = timedelta(days=90)

EXAMPLE = Example(
    refused="cluster: {version: 1.36.1}",
    accepted="cluster: {version: '1.36'}",
)


@rule("kubernetes-version", scope="resource", example=EXAMPLE)
def kubernetes_version(context: Context) -> Iterator[Finding]:
    """A new cluster, or an upgrade, must ask for a version that is available.

    Scaleway lists one patch of each minor version, and replaces it often. A cluster that already
    runs the version gets a warning instead, as does one within 90 days of its forced upgrade. When
    a cluster's minor version has left the list, pin the `x.y.z` that it runs: the provider cannot
    update it under `x.y`.
    """
    for cluster in context.plan.clusters:
        if "version" in cluster.unknown:
            yield cluster.not_known("version")
        elif cluster.version:
            yield from _check(context, cluster, cluster.version)


def _check(context: Context, cluster: ClusterPlan, wanted: str) -> Iterator[Finding]:
    listed, live = context.account.versions(cluster.region), context.live_cluster(cluster)
    # A deprecated version is closed to new clusters, but an older cluster has to upgrade through
    # it.
    offered = [
        each.name
        for each in listed
        if live or not each.deprecated_at or each.deprecated_at.date() > context.today
    ]
    if not any(satisfies(name, wanted) for name in offered):
        yield _not_listed(cluster, wanted, offered, live.version if live else None)
        return
    # A stack file gets this from `disruptive-change`. A cluster of another name may be a neighbour
    # on the same network.
    is_same = live and (cluster.id or live.name == cluster.name)
    if cluster.urn and live and is_same and not _can_go(live.version, wanted, offered):
        yield cluster.finding(
            "block",
            f"`up` would fail: Kapsule cannot take {cluster.label} from {live.version} to {wanted}.",
            "version",
            detail="It goes to a higher patch or to the next minor version, and never down.",
            fixes=version_fixes(cluster, live.version, offered),
        )
        return
    patch = next(each for each in listed if satisfies(each.name, wanted))
    if (end := patch.end_of_life_at) and end.date() - context.today <= NOTICE:
        newer = [name for name in offered if minor_of(name) != minor_of(wanted)]
        # A cluster that is yet to reach this version cannot go past it in one step.
        is_behind = live and minor_of(live.version) != minor_of(wanted)
        fixes = upgrade_fixes(cluster, patch.name, newer)
        yield cluster.finding(
            "warn",
            f"Scaleway will upgrade {cluster.label} itself after {end.date()}, and drain its nodes.",
            "version",
            detail=f"Support for Kubernetes {minor_of(wanted)} ends on that day.",
            fixes=f"upgrade to {next_minor(wanted)} after this `up`" if is_behind else fixes,
        )


def _can_go(running: str, wanted: str, offered: list[str]) -> bool:
    return any(satisfies(name, wanted) for name in (running, *upgrades(running, offered)))


def _not_listed(
    cluster: ClusterPlan, wanted: str, offered: list[str], running: str | None
) -> Finding:
    fact = f"Kubernetes {wanted} is not available in {cluster.region}."

    def finding(level: Level, summary: str, fixes: list[str], reason: str = "") -> Finding:
        return cluster.finding(level, summary, "version", detail=[fact, reason], fixes=fixes)

    refusal = f"Scaleway would refuse version {wanted} for {cluster.label}."
    if not running:
        releases = sorted((name for name in offered if "-" not in name), key=version_numbers)[::-1]
        same_minor = [name for name in releases if minor_of(name) == minor_of(wanted)]
        best = [form for name in (same_minor or releases)[:1] for form in (minor_of(name), name)]
        fixes = [cluster.set(version=f'"{name}"') for name in best] or ["choose another region"]
        return finding("block", refusal, fixes, f"Scaleway lists {', '.join(releases) or 'none'}.")
    if wanted == running:
        summary = f"The version of {cluster.label}, {running}, lacks the later patches."
        return finding("warn", summary, upgrade_fixes(cluster, running, offered))
    fixes = version_fixes(cluster, running, offered)
    if satisfies(running, wanted):
        reason = "The provider looks it up in Scaleway's list on every update."
        return finding("warn", f"The next update of {cluster.label} will fail.", fixes, reason)
    # The list is for new clusters. Scaleway may still let an old one upgrade through a minor
    # version that it lacks.
    minor = minor_of(wanted)
    if wanted != minor and minor == next_minor(running) and minor not in map(minor_of, offered):
        check = "check that `scw k8s cluster list-available-versions` shows it for the cluster"
        return finding("warn", f"The upgrade of {cluster.label} to {wanted} may fail.", [check])
    return finding("block", refusal, fixes)
