"""The job pods of a GitLab runner, from the Kubernetes executor's settings in its config.toml."""

import re
from collections.abc import Iterator
from typing import Any

from capacity.manifests.demand import PodDemand, PodTemplate, Timeout
from capacity.manifests.parsing import parse_toml
from capacity.manifests.patches import patched
from capacity.values import UNKNOWN, Path, count, dig, entries, items, text
from capacity.yaml_builder import ParseError

SECTION = re.compile(r"^[ \t]*\[\[?runners\.kubernetes[].]", re.MULTILINE)
RESOURCES = {"cpu": "cpu", "memory": "memory", "ephemeral_storage": "ephemeral-storage"}
POLL_TIMEOUT = 180  # seconds, by default
HOW_TO_EDIT = (
    "In the runner's config, the helper's requests add to the job's, "
    "and a toleration is a line such as "
    '"KEY" = "NoSchedule" under [runners.kubernetes.node_tolerations].'
)


def is_config(value: dict[str, Any]) -> bool:
    return any(
        isinstance(dig(runner, "kubernetes"), dict) for runner in items(value.get("runners"))
    )


def pod_templates(config: str | dict[str, Any], path: Path) -> Iterator[PodTemplate]:
    """`config` is the parsed file, or any text: Helm values and ConfigMaps hold the file as one."""
    if isinstance(config, str):
        if "runners.kubernetes" not in config or not SECTION.search(config):
            return
        try:
            config = parse_toml(config)
        except ParseError:  # The chart renders it as a template first.
            yield PodTemplate(path=path, spec=UNKNOWN, role="jobs")
            return
    for runner in items(config.get("runners")):
        if isinstance(settings := dig(runner, "kubernetes"), dict):
            yield PodTemplate(
                path=path,
                spec=_spec(settings),
                metadata={
                    "namespace": settings.get("namespace"),
                    "labels": settings.get("pod_labels"),
                    "annotations": settings.get("pod_annotations"),
                },
                role=text(runner.get("name")) or "jobs",
                demand=_demand(config, runner),
                completed_by="a CI job"
                if settings.get("node_tolerations_overwrite_allowed")
                else "",
                how_to_edit=HOW_TO_EDIT,
            )


def _demand(config: dict[str, Any], runner: dict[str, Any]) -> PodDemand:
    limits = {"limit": runner.get("limit"), "concurrent": config.get("concurrent")}
    most, setting = min(
        ((number, key) for key, limit in limits.items() if (number := count(limit, None))),
        default=(None, ""),
    )
    seconds = count(dig(runner, "kubernetes", "poll_timeout"), 0)
    timeout = Timeout(seconds or POLL_TIMEOUT, "poll_timeout", " = {}", is_default=not seconds)
    return PodDemand(
        most=most, most_setting=setting, runners=True, timeout=None if seconds is None else timeout
    )


def _spec(settings: dict[str, Any]) -> Any:
    spec = {
        "containers": [
            {"name": "build", "resources": _resources(settings, "")},
            {"name": "helper", "resources": _resources(settings, "helper_")},
        ],
        "resources": _resources(settings, "pod_"),
        "nodeSelector": settings.get("node_selector"),
        "affinity": _camel_case(settings.get("affinity")),
        "tolerations": [
            _toleration(*entry) for entry in entries(settings.get("node_tolerations")).items()
        ],
        "runtimeClassName": settings.get("runtime_class_name"),
    }
    for patch in items(settings.get("pod_spec")):
        spec = patched(spec, UNKNOWN if dig(patch, "patch_path") else dig(patch, "patch"))
    return spec


def _resources(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    def amounts(bound: str) -> dict[str, Any]:
        given = {
            resource: settings.get(f"{prefix}{key}_{bound}") for key, resource in RESOURCES.items()
        }
        return {resource: amount for resource, amount in given.items() if amount}

    return {"requests": amounts("request"), "limits": amounts("limit")}


def _toleration(taint: str, effect: Any) -> dict[str, Any]:
    key, equals, value = taint.partition("=")
    return {
        "key": key,
        "operator": "Equal" if equals else "Exists",
        "value": value,
        "effect": effect,
    }


def _camel_case(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            re.sub(r"_(.)", lambda match: match[1].upper(), key): _camel_case(item)
            for key, item in value.items()
        }
    return [_camel_case(item) for item in value] if isinstance(value, list) else value
