"""A pod template: a PodSpec inside an object, and how many pods come of it."""

from dataclasses import dataclass
from typing import Any

from capacity.manifests.demand import PodDemand
from capacity.values import Path


@dataclass(frozen=True, eq=False, kw_only=True)
class PodTemplate:
    path: Path  # where it is in its object
    spec: Any  # a PodSpec, or UNKNOWN
    metadata: Any = None  # the pods' own
    role: str = ""  # tells an object's templates apart: "Worker", or the name of a step
    demand: PodDemand = PodDemand()  # noqa: RUF009  It is frozen.
    per_node: bool = False  # a DaemonSet's
    # The object has no template there, only settings from which its operator builds one.
    implied: bool = False
    completed_by: str = ""  # what may add tolerations to it before it runs, such as "a TrainJob"
    how_to_edit: str = ""  # a sentence, where the object does not write its pod as Kubernetes does
