"""The DRA drivers, device plugins and autoscalers that a stack installs."""

from collections.abc import Iterator
from typing import Any

from capacity.manifests.drivers import commands, drivers_of, helm_release
from capacity.values import any_of, dig, first, switch
from policies.adapters.dra.workloads import scheduled
from policies.adapters.resource import Resource
from policies.adapters.stack_index import StackIndex
from policies.model.dra.plan import GpuDaemon, InstalledAutoscaler
from policies.settings.dra import parse_version

RELEASES = ("helm.sh/Release", "helm.sh/Chart", "helm.toolkit.fluxcd.io/HelmRelease")
RENDERED = (
    "apps/DaemonSet",
    "apps/Deployment",
    "nvidia.com/ClusterPolicy",
    "nvidia.com/GPUCluster",
)


def gpu_daemons(stack: StackIndex) -> Iterator[GpuDaemon]:
    for resource, item in _sources(stack):
        for driver in drivers_of(item):
            if driver.offers_gpus:
                yield GpuDaemon(
                    name=driver.name,
                    role="driver" if driver.role == "driver" else "plugin",
                    pod=scheduled(driver.pod),
                    cluster=stack.cluster_of_object(resource),
                    urn=resource.urn,
                )


def turns_off_operators_plugin(stack: StackIndex) -> bool:
    drivers = (driver for _, item in _sources(stack) for driver in drivers_of(item))
    return any(one.role == "operator's plugin" and not one.offers_gpus for one in drivers)


def autoscalers(stack: StackIndex) -> Iterator[InstalledAutoscaler]:
    for resource, item in _sources(stack):
        for name, version, dra in _autoscalers_of(item):
            cluster = stack.cluster_of_object(resource)
            yield InstalledAutoscaler(
                name=name, version=parse_version(version), dra=dra, cluster=cluster
            )


def _sources(stack: StackIndex) -> Iterator[tuple[Resource, dict[str, Any]]]:
    """The children of a chart that is known add nothing to it."""
    known = set()
    for resource in stack.all(*RELEASES, *RENDERED):
        item = stack.as_object(resource)
        if resource.parent not in known and (any(drivers_of(item)) or any(_autoscalers_of(item))):
            known.add(resource.urn)
            yield resource, item


def _autoscalers_of(item: dict[str, Any]) -> Iterator[tuple[str, Any, bool | None]]:
    """Each one's name and version, and whether it has opted in to DRA."""
    release = helm_release(item)
    if release and release.chart == "karpenter":
        tag = dig(release.values, "controller", "image", "tag")
        opted_in = _opted_in(dig(release.values, "settings"))
        in_doubt = not opted_in and (release.hidden or item.get("valueYamlFiles"))
        yield release.chart, tag or release.version, None if in_doubt else opted_in
    elif release and release.chart == "cluster-autoscaler":
        # The chart's own version does not follow the autoscaler's.
        yield release.chart, dig(release.values, "image", "tag"), True
    for image, tag, _, env in commands(item):
        if image.endswith("/cluster-autoscaler"):
            yield "cluster-autoscaler", tag, True
        elif image.endswith("karpenter/controller"):
            yield "karpenter", tag, _opted_in_by(env)


def _opted_in(settings: Any) -> bool | None:
    gate = switch(dig(settings, "awsFeatureGates", "draNVIDIAGPU"))
    ignores = switch(dig(settings, "ignoreDRARequests"), True)
    the_long_way = (
        False if gate is False or ignores is True else None if None in (gate, ignores) else True
    )
    return any_of([switch(dig(settings, "enableDRA")), the_long_way])


def _opted_in_by(env: dict[str, Any]) -> bool | None:
    """What the chart renders those settings to."""
    gates = first(env.get("AWS_FEATURE_GATES"), "")
    gate = "dranvidiagpu=true" in gates.lower() if isinstance(gates, str) else gates
    return _opted_in(
        {
            "awsFeatureGates": {"draNVIDIAGPU": gate},
            "ignoreDRARequests": env.get("IGNORE_DRA_REQUESTS"),
        }
    )
