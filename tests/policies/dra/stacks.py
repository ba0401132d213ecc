"""Resources as they reach a pack in a first preview, where every id is unknown."""

import re
from dataclasses import dataclass
from datetime import date

from policies.adapters.dra import DraAdapter
from policies.pack import Pack
from policies.rules import rules_of
from tests.policies.packs import UNKNOWN, Declared, run_pack

DRA = {"nvidia.com/dra-kubelet-plugin": "true", "nvidia.com/gpu.deploy.device-plugin": "false"}
GKE_DRA = {"cloud.google.com/gke-nvidia-gpu-dra-driver": "true"}
LABEL_TAG = "k8s.io/cluster-autoscaler/node-template/label/"
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
TOLERATES_GPUS = [{"key": "nvidia.com/gpu", "operator": "Exists"}]


@dataclass
class Found:
    level: str
    rule: str
    message: str
    policy: str
    mandatory: bool


def check(*resources, rule=None, config=None, workloads=None, **guardrails):
    sections = {"guardrails": guardrails, "workloads": workloads}
    pack = Pack(rules_of("dra"), DraAdapter(), lambda: sections, date(2026, 12, 25))
    found = []
    for violation in run_pack(pack, resources, config):
        line = re.fullmatch(r"(\w+) \[(\S+)\] (.*)", violation.message, re.DOTALL)
        parts = line.groups() if line else ("error", "", violation.message)
        found.append(Found(*parts, violation.policy, violation.mandatory))
    return [one for one in found if rule in (None, one.rule)]


def levels(*resources, **options):
    return [found.level for found in check(*resources, **options)]


def kapsule(version="1.36.1", name="kapsule"):
    return Declared("scaleway:kubernetes/cluster:Cluster", name, {"version": version})


def pool(name="gpu", min_nodes=0, labels=None, cluster=None, **inputs):
    inputs = {
        **{"name": name, "clusterId": UNKNOWN, "nodeType": "H100-1-80G", "autoscaling": True},
        **{"size": min_nodes, "minSize": min_nodes, "maxSize": 4, "labels": labels or {}},
        **inputs,
    }
    return Declared("scaleway:kubernetes/pool:Pool", name, inputs, {"clusterId": [cluster] if cluster else []})


def provider_of(cluster):
    name = f"{cluster.name}-kubernetes"
    return Declared("pulumi:providers:kubernetes", name, {"kubeconfig": UNKNOWN}, {"kubeconfig": [cluster]})


def manifest(token, name, spec, namespace=None, links=None, provider=None, **metadata):
    api_version, kind = token.removeprefix("core/").split(":")
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **metadata}
    inputs = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
    return Declared(f"kubernetes:{token}", name, inputs, links or {}, provider=provider)


def request(device_class="gpu.nvidia.com", expression=None, **fields):
    selectors = {"selectors": [{"cel": {"expression": expression}}]} if expression else {}
    return {"name": "gpu", "exactly": {"deviceClassName": device_class, **selectors, **fields}}


def claim(name="shared", *requests, api="v1", **options):
    spec = {"devices": {"requests": list(requests) or [request()]}}
    return manifest(f"resource.k8s.io/{api}:ResourceClaim", name, spec, **options)


def template(name="gpu", *requests, api="v1", **options):
    spec = {"spec": claim(name, *requests).inputs["spec"]}
    return manifest(f"resource.k8s.io/{api}:ResourceClaimTemplate", name, spec, **options)


def pod_spec(template=None, shared=None, **spec):
    claims = [{"name": "own", "resourceClaimTemplateName": template}] if template else []
    claims += [{"name": "shared", "resourceClaimName": shared}] if shared else []
    return {"containers": [{"name": "main", "image": "train"}], "resourceClaims": claims, **spec}


def pod(name="train", template="gpu", links=None, provider=None, namespace=None, **spec):
    return manifest("core/v1:Pod", name, pod_spec(template, **spec), namespace, links, provider)


def deployment(name="serve", replicas=1, shared="shared", surge=0, **options):
    strategy = {} if surge is None else {"strategy": {"rollingUpdate": {"maxSurge": surge}}}
    spec = {"replicas": replicas, "template": {"spec": pod_spec(shared=shared)}, **strategy}
    return manifest("apps/v1:Deployment", name, spec, **options)


def release(chart, values=None, version=None, **inputs):
    inputs = {"chart": chart, "values": values or {}, **({"version": version} if version else {}), **inputs}
    return Declared("kubernetes:helm.sh/v3:Release", chart.split("/")[-1], inputs)


def driver(selector=None, **values):
    confined = {"kubeletPlugin": {"nodeSelector": selector}} if selector else {}
    chart = "oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu"
    return release(chart, {"gpuResourcesEnabledOverride": True, **confined, **values})
