"""A stack's resources, indexed.

In a first preview ids are unknown, so links follow dependencies first.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from typing import Any

from capacity.values import UNKNOWN, entries, text
from policies.adapters import scaleway
from policies.adapters.resource import Resource

# Where each kind of cluster states its Kubernetes version.
CLUSTERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(scaleway.CLUSTERS, ("version",)),
    "aws:eks/cluster:Cluster": ("version",),
    "aws-native:eks:Cluster": ("version",),
    "eks:index:Cluster": ("version",),
    "gcp:container/cluster:Cluster": ("minMasterVersion",),
    "azure:containerservice/kubernetesCluster:KubernetesCluster": ("kubernetesVersion",),
    "azure-native:containerservice:ManagedCluster": ("kubernetesVersion",),
    "nebius:index/mk8sV1Cluster:Mk8sV1Cluster": ("controlPlane", "version"),
    "digitalocean:index/kubernetesCluster:KubernetesCluster": ("version",),
    "oci:ContainerEngine/cluster:Cluster": ("kubernetesVersion",),
}
OBJECT = re.compile(r"kubernetes:(?!(helm\.sh|yaml|kustomize)[/:])[^:]+:")


@lru_cache(1024)
def kind_of(token: str) -> str:
    """The token without its API version: `apps/Deployment` for a Kubernetes object or a patch of one."""
    if match := re.fullmatch(r"kubernetes:(?:([^/]+)/)?v[^:]*:(\w+?)(?:Patch)?", token):
        return f"{match[1] or 'core'}/{match[2]}"
    return re.sub(r"^(azure-native:\w+)/v\d\w+", r"\1", token)


class StackIndex:
    def __init__(self, resources: Sequence[Resource], *, whole: bool) -> None:
        self.whole = whole
        self._by_urn = {resource.urn: resource for resource in resources}
        self._by_kind: dict[str, list[Resource]] = defaultdict(list)
        self._by_name: dict[tuple[str, ...], dict[str, Resource]] = {}
        self._clusters_behind: dict[str | None, str | None] = {}
        patches: list[Resource] = []
        for resource in resources:
            is_patch = resource.type.startswith("kubernetes:") and resource.type.endswith("Patch")
            (patches if is_patch else self._by_kind[kind_of(resource.type)]).append(resource)
        if whole and patches:
            self._apply(patches)

    def all(self, *kinds: str) -> list[Resource]:
        return [resource for kind in kinds for resource in self._by_kind.get(kind, ())]

    def objects(self) -> list[Resource]:
        """The Kubernetes objects.

        A chart or a file of them is left out, as its children are here.
        """
        everything = (resource for resources in self._by_kind.values() for resource in resources)
        return [resource for resource in everything if OBJECT.match(resource.type)]

    def parent(self, resource: Resource) -> Resource | None:
        return self._by_urn.get(resource.parent or "")

    def sources(self, resource: Resource, key: str, *kinds: str) -> list[Resource]:
        """The resources of these kinds that an input is built from."""
        found = (self._by_urn.get(urn) for urn in resource.property_dependencies.get(key, ()))
        return [other for other in found if other and kind_of(other.type) in kinds]

    def named(self, name: Any, *kinds: str) -> Resource | None:
        """By a name or id that is written out."""
        if kinds not in self._by_name:
            self._by_name[kinds] = {
                known: resource
                for resource in self.all(*kinds)
                for source in (resource.outputs, resource.inputs)
                for known in (
                    text(source.get(key))
                    for key in ("id", "name", "launchTemplateName", "resourceName")
                )
                if known
            }
        return self._by_name[kinds].get(text(name))

    def cluster_of_pool(self, resource: Resource, key: str) -> str | None:
        clusters = self.sources(resource, key, *CLUSTERS)
        if not clusters and (named := self.named(resource.get(key), *CLUSTERS)):
            clusters = [named]
        return _only({self.cluster_key(cluster) for cluster in clusters})

    def cluster_of_object(self, resource: Resource) -> str | None:
        """The cluster that its provider's kubeconfig comes from."""
        if resource.provider_urn not in self._clusters_behind:
            self._clusters_behind[resource.provider_urn] = self._nearest_cluster(
                resource.provider_urn
            )
        return self._clusters_behind[resource.provider_urn]

    def site(self, resource: Resource) -> str | None:
        """Like `cluster_of_object`, and also tells apart the clusters that are declared elsewhere."""
        target = [resource.provider.get(key) for key in ("kubeconfig", "context", "cluster")]
        if cluster := self.cluster_of_object(resource):
            return cluster
        if UNKNOWN in target:
            return resource.provider_urn
        return sha256(repr(target).encode()).hexdigest() if any(target) else None

    def cluster_key(self, cluster: Resource) -> str:
        """A pulumi-eks component and the cluster inside it are one."""
        parent = self.parent(cluster)
        return parent.urn if parent and parent.type == "eks:index:Cluster" else cluster.urn

    def as_object(self, resource: Resource) -> dict[str, Any]:
        """As in a manifest. The token gives its kind."""
        _, version, kind = resource.type.removesuffix("Patch").split(":", 2)
        metadata = {"name": object_name(resource), "namespace": self.namespace(resource)}
        return resource.inputs | {
            "apiVersion": version.removeprefix("core/"),
            "kind": kind,
            "metadata": entries(resource.get("metadata")) | metadata,
        }

    def namespace(self, resource: Resource) -> str | None:
        namespace = (
            resource.get("metadata", "namespace") or resource.provider.get("namespace") or "default"
        )
        if namespace is not UNKNOWN:
            return text(namespace)
        return _only(
            {object_name(other) for other in self.sources(resource, "metadata", "core/Namespace")}
        )

    def _nearest_cluster(self, provider: str | None) -> str | None:
        urns = {provider}
        # A kubeconfig comes from the cluster itself, or by way of a pool or a credential.
        for _ in range(4):
            found = [self._by_urn[urn] for urn in urns if urn in self._by_urn]
            clusters = {self.cluster_key(one) for one in found if kind_of(one.type) in CLUSTERS}
            if clusters:
                return _only(clusters)
            urns = {urn for one in found for urn in one.dependencies}
        return None

    def _apply(self, patches: Sequence[Resource]) -> None:
        def identity(resource: Resource) -> tuple[object, ...]:
            return (
                kind_of(resource.type),
                self.site(resource),
                self.namespace(resource),
                object_name(resource),
            )

        kinds = {kind_of(patch.type) for patch in patches}
        positions = {
            identity(one): index for kind in kinds for index, one in enumerate(self._by_kind[kind])
        }
        for patch in patches:
            others = self._by_kind[kind_of(patch.type)]
            index = positions.setdefault(identity(patch), len(others))
            if index == len(others):
                others.append(patch)
            else:
                others[index] = replace(
                    others[index], inputs=_merged(others[index].inputs, patch.inputs)
                )


def object_name(resource: Resource) -> str:
    """The Pulumi name stands in for a name that is yet to be generated."""
    return text(resource.get("metadata", "name")) or resource.name


def _merged(base: Any, patch: Any) -> Any:
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: _merged(base.get(key), value) for key, value in patch.items()}
    return patch


def _only(found: set[str]) -> str | None:
    return found.pop() if len(found) == 1 else None
