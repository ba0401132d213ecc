"""The driver and the executors of a Spark application, sized as Spark sizes them."""

import re
from collections.abc import Iterator
from typing import Any

from capacity.manifests.demand import PodTemplate
from capacity.manifests.patches import merged
from capacity.values import UNKNOWN, Path, dig, entries, first, items, text

MIN_OVERHEAD = 384  # MiB
COPIED = ("affinity", "tolerations", "priorityClassName", "schedulerName", "initContainers")
HOW_TO_EDIT = (
    "Spark asks for `cores` CPUs, and for `memory` plus an overhead of 10%, or 40% in Python and R."
)


def pod_templates(manifest: dict[str, Any]) -> Iterator[PodTemplate]:
    path: Path = ("spec", "template") if dig(manifest, "spec", "schedule") else ("spec",)
    app = entries(dig(manifest, *path))
    for role in ("driver", "executor") if app else ():
        own = entries(app.get(role))
        template = entries(dig(own, "template", "spec"))
        main = {"name": f"spark-kubernetes-{role}", "resources": _resources(app, role)}
        spec = {key: own[key] for key in COPIED if own.get(key)} | {
            "nodeSelector": entries(app.get("nodeSelector")) | entries(own.get("nodeSelector")),
            "containers": [main, *items(own.get("sidecars"))],
            "volumes": app.get("volumes"),
        }
        yield PodTemplate(
            path=(*path, role),
            spec=merged(template, spec),
            metadata={"labels": own.get("labels"), "annotations": own.get("annotations")},
            role=role,
            implied=True,
            how_to_edit=HOW_TO_EDIT,
        )


def _resources(app: dict[str, Any], role: str) -> dict[str, Any]:
    own, conf = entries(app.get(role)), entries(app.get("sparkConf"))

    def setting(name: str) -> Any:
        return first(own.get(name), conf.get(f"spark.{role}.{name}"))

    cpu = first(
        own.get("coreRequest"),
        conf.get(f"spark.kubernetes.{role}.request.cores"),
        setting("cores"),
        1,
    )
    factor = first(
        setting("memoryOverheadFactor"),
        app.get("memoryOverheadFactor"),
        conf.get("spark.kubernetes.memoryOverheadFactor"),
        0.4 if app.get("type") in ("Python", "R") else 0.1,
    )
    extras = [setting("pyspark.memory")] if app.get("type") == "Python" else []
    if role == "executor" and str(conf.get("spark.memory.offHeap.enabled")).lower() == "true":
        extras.append(conf.get("spark.memory.offHeap.size"))
    memory: Any
    try:
        heap = _mebibytes(first(setting("memory"), "1g"))
        overhead = _mebibytes(setting("memoryOverhead")) or max(heap * float(factor), MIN_OVERHEAD)
        memory = f"{int(heap + overhead + sum(map(_mebibytes, extras)))}Mi"
    except (ValueError, TypeError, OverflowError):
        memory = UNKNOWN
    gpu = text(dig(own, "gpu", "name"))
    gpus = {gpu: dig(own, "gpu", "quantity")} if gpu else {}
    if vendor := text(setting("resource.gpu.vendor")):
        gpus = {f"{vendor}/gpu": setting("resource.gpu.amount")} | gpus
    limits = {"cpu": own.get("coreLimit"), "memory": memory}
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": limits | gpus}


def _mebibytes(size: Any) -> float:
    """As the JVM writes a size, where 1g is binary and a bare number is in MiB."""
    if not (match := re.fullmatch(r"(\d{1,15})(?:([kmgt])b?)?", str(size or 0).lower())):
        raise ValueError(size)
    return int(match[1]) * float(1024 ** ("kmgt".index(match[2] or "m") - 1))
