"""NVIDIA's DRA driver and device plugin among Kubernetes objects, rendered or as Helm releases."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from capacity.manifests.objects import Manifest
from capacity.pods import Pod, Requirement
from capacity.scheduling import DEVICE_PLUGIN_LABEL, GPU
from capacity.values import dig, first, items, switch, text

DRIVER_CHARTS = ("dra-driver-nvidia-gpu", "nvidia-dra-driver-gpu")
# NVIDIA's charts tolerate this as they come.
TOLERATIONS = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
# The operator labels each GPU node for the plugin, unless the node has that label already.
OPERATOR_NODES = (Requirement(DEVICE_PLUGIN_LABEL, "NotIn", ("false",)),)
# The plugin's image also holds GPU feature discovery, the MPS daemon and a config manager.
NOT_THE_PLUGIN = re.compile("discovery|mps-control|config-m")
CHART = re.compile(r"(.*?)(?:[-:]v?(\d+\.\d+.*?))?(?:\.tgz)?(?:@.*)?", re.DOTALL)  # name, version

Role = Literal["driver", "plugin", "operator's plugin"]


class Driver(NamedTuple):
    """What hands out the GPUs of the nodes that it runs on."""

    name: str
    role: Role
    pod: Pod  # where it runs. It has unknown parts where that, or whether it is on, is not known
    offers_gpus: bool  # False where it is turned off, or serves compute domains alone


class HelmRelease(NamedTuple):
    chart: str
    version: Any
    values: Any
    hidden: bool  # it has more values, which are out of sight


class ContainerCommand(NamedTuple):
    image: str
    tag: str
    command: str  # with its arguments
    env: dict[str, Any]


def helm_release(item: dict[str, Any]) -> HelmRelease | None:
    """Pulumi's Release and Chart, and Flux's HelmRelease."""
    if item.get("kind") not in ("Release", "Chart", "HelmRelease"):
        return None
    release = first(item.get("spec"), item)
    source = first(dig(release, "chart", "spec"), release)
    # Flux may point to an object for the chart, which is usually named after it.
    path = text(first(dig(source, "chart"), dig(release, "chartRef", "name")))
    match = CHART.fullmatch(path.rstrip("/").rpartition("/")[2][:200])
    chart, version = match.groups() if match else ("", None)
    values = dig(release, "values")
    # Pulumi's provider merges its files into `values`.
    hidden = dig(release, "valuesFrom") or (dig(release, "valueYamlFiles") and not values)
    return HelmRelease(chart, dig(source, "version") or version, values, bool(hidden))


def commands(item: dict[str, Any]) -> Iterator[ContainerCommand]:
    """Of the containers of a DaemonSet or a Deployment."""
    if item.get("kind") in ("DaemonSet", "Deployment"):
        for container in items(dig(item, "spec", "template", "spec", "containers")):
            image, _, tag = text(dig(container, "image")).partition("@")[0].rpartition(":")
            words = items(dig(container, "command")) + items(dig(container, "args"))
            env = {
                text(dig(one, "name")): dig(one, "value") for one in items(dig(container, "env"))
            }
            yield ContainerCommand(image, tag, " ".join(map(text, words)), env)


def dra_drivers(manifests: Iterable[Manifest]) -> Iterator[Driver]:
    found = (driver for manifest in manifests for driver in drivers_of(manifest.object))
    return (driver for driver in found if driver.role == "driver")


def drivers_of(item: dict[str, Any]) -> Iterator[Driver]:
    """The DRA drivers and device plugins that one object installs."""
    release = helm_release(item)
    for role, pod, is_on in _of_release(release) if release else _of_rendered(item):
        if release and release.hidden:
            pod = replace(pod, unknown=pod.unknown | {"spec", "tolerations"})
        elif is_on is None:
            pod = replace(pod, unknown=pod.unknown | {"spec"})
        name = f"{item.get('kind')} {text(dig(item, 'metadata', 'name'))}"
        yield Driver(name.strip(), role, pod, offers_gpus=is_on is not False)


Found = Iterator[tuple[Role, Pod, bool | None]]  # The last is whether it is on.


def _of_release(release: HelmRelease) -> Found:
    values = release.values
    if release.chart in DRIVER_CHARTS:
        is_on = switch(dig(values, "resources", "gpus", "enabled"), True)
        yield "driver", _placed_by(dig(values, "kubeletPlugin")), is_on
    elif release.chart == "nvidia-device-plugin":
        yield "plugin", _placed_by(values), switch(dig(values, "devicePlugin", "enabled"), True)
    elif release.chart == "gpu-operator":
        if (has_driver := switch(dig(values, "gpuCluster", "deployCR"))) is not False:
            yield "driver", _of_operator(values), has_driver
        yield from _operators_plugin(values)


def _of_rendered(item: dict[str, Any]) -> Found:
    kind, spec = item.get("kind"), item.get("spec")
    if text(item.get("apiVersion")).startswith("nvidia.com/"):
        if kind == "GPUCluster":
            yield "driver", _of_operator(spec), True
        elif kind == "ClusterPolicy":
            yield from _operators_plugin(spec)
    roles: dict[Role, bool] = {}
    for image, _, command, _ in commands(item):
        if "gpu-kubelet-plugin" in command:
            roles["driver"] = True
        elif "compute-domain-kubelet-plugin" in command:
            roles.setdefault("driver", False)
        elif image.endswith("nvidia/k8s-device-plugin") and not NOT_THE_PLUGIN.search(command):
            roles["plugin"] = True
    for role, is_on in roles.items():
        yield role, Pod.from_spec(dig(spec, "template", "spec")), is_on


def _operators_plugin(values: Any) -> Found:
    paths = (("devicePlugin", "enabled"), ("clusterPolicy", "deployCR"))
    switches = {switch(dig(values, *path), True) for path in paths}
    is_on = False if False in switches else None if None in switches else True
    yield "operator's plugin", replace(_of_operator(values), selector=OPERATOR_NODES), is_on


def _of_operator(values: Any) -> Pod:
    return _placed_by({"tolerations": dig(values, "daemonsets", "tolerations")})


def _placed_by(values: Any) -> Pod:
    spec = {key: dig(values, key) for key in ("nodeSelector", "affinity")}
    return Pod.from_spec(spec | {"tolerations": first(dig(values, "tolerations"), TOLERATIONS)})
