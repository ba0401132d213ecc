"""Short ways to write manifests, and to read their pods."""

import yaml

from capacity.manifests.declared import declared_pods, unread_objects
from capacity.manifests.objects import Manifest

POD = "{spec: {containers: [{name: main, image: x}]}}"
GPU_POD = "{spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}}"


def thing(kind, spec=None, name="work", namespace=None, metadata=None, **fields):
    """`kind` starts with its apiVersion, and `spec` may be YAML in which POD stands for a template."""
    version, _, kind = kind.rpartition("/")
    if isinstance(spec, str):
        spec = yaml.safe_load(spec.replace("GPU_POD", GPU_POD).replace("POD", POD))
    metadata = {"name": name, "namespace": namespace} | (metadata or {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, **fields}


def pods(*objects, plugins=()):
    return list(declared_pods([Manifest(object=each) for each in objects], plugins))


def unread(*objects):
    found = [*unread_objects([Manifest(object=each) for each in objects]), *pods(*objects)]
    return [f"{reason} -> {reason.fix}" for each in found for reason in each.unread]


def reasons(*objects, plugins=()):
    found = (reason for pod in pods(*objects, plugins=plugins) for reason in pod.reasons)
    return [f"{'surely' if each.certain else 'maybe'} {each} -> {each.fix}" for each in found]


def says(found, words):
    """Nothing where `words` is None, and else one line with all of them."""
    if words is None:
        return not found
    return len(found) == 1 and all(part in found[0] for part in words.split(" ... "))
