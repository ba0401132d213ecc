"""A stack's claims and classes. Where a name is unknown in preview, dependencies lead to its object."""

import re
from collections.abc import Iterator
from itertools import compress
from typing import Any, Literal

from capacity.manifests.claims import (
    CLAIM,
    CLASS,
    TEMPLATE,
    Claims,
    alternatives,
    claim_refs,
    claim_spec,
    devices,
    requests,
    selectors,
)
from capacity.pods import Pod
from capacity.values import UNKNOWN, any_of, dig, entries, text
from policies.adapters.resource import Resource
from policies.adapters.stack_index import StackIndex, object_name
from policies.model.dra.plan import ClaimUse, DraObject, GpuDaemon
from policies.model.dra.versions import shape_of

GROUP = "resource.k8s.io/"
KINDS = [GROUP + kind for kind in (CLAIM, TEMPLATE, CLASS, "ResourceSlice")]
SELECTED_ON = re.compile(
    r"\b(memory|productName|brand|architecture|cudaComputeCapability|\w*[dD]riverVersion|mig)\b"
)


class StackClaims:
    def __init__(self, stack: StackIndex) -> None:
        self._stack = stack
        resources = stack.all(*KINDS, "resource.nvidia.com/ComputeDomain")
        self._items = {resource.urn: stack.as_object(resource) for resource in resources}
        self._resources = {id(self._items[one.urn]): one for one in resources}
        self._claims = Claims(self._items.values())
        self._kinds = {item["kind"] for item in self._items.values()}

    def objects(self) -> Iterator[DraObject]:
        for resource in self._stack.all(*KINDS):
            item = self._items[resource.urn]
            kind, name, api = item["kind"], object_name(resource), item["apiVersion"][len(GROUP) :]
            wanted = requests(claim_spec(item)) if kind in (CLAIM, TEMPLATE) else []
            counts = [[devices(ask) for ask in alternatives(request)] for request in wanted]
            yield DraObject(
                name=f"{kind} {name}",
                api=api,
                devices=sum(min(number or 0 for number in numbers) for numbers in counts),
                devices_known=not any(None in numbers for numbers in counts),
                shape=_shape(wanted, api),
                shared_as=(self._stack.namespace(resource), name) if kind == CLAIM else None,
                cluster=self._stack.cluster_of_object(resource),
                urn=resource.urn,
            )

    def gpu_classes(self) -> Iterator[GpuDaemon]:
        for resource in filter(self._is_gpu_class, self._stack.all(GROUP + CLASS)):
            name, cluster = object_name(resource), self._stack.cluster_of_object(resource)
            yield GpuDaemon(
                name=f"{CLASS} {name}", role="class", pod=Pod.needing(), cluster=cluster
            )

    def of_pods(self, workload: Resource, pod: Any) -> Iterator[ClaimUse]:
        # A spec that is unknown as a whole raises a doubt only in a stack that has claims.
        if pod is UNKNOWN and self._kinds.isdisjoint((CLAIM, TEMPLATE)):
            return
        for name, shared in claim_refs(pod):
            kinds = [CLAIM, TEMPLATE] if shared is None else [CLAIM if shared else TEMPLATE]
            if name is not UNKNOWN:
                yield self._by_name(kinds[0], name, self._stack.namespace(workload))
            elif found := self._sources(workload, kinds):
                yield from (self._use(self._items[one.urn], object_name(one)) for one in found)
            else:
                yield ClaimUse(None, CLAIM in self._kinds if shared is None else shared, gpu=None)

    def _sources(self, workload: Resource, kinds: list[str]) -> list[Resource]:
        """A patch has been merged into its object, so it does not count."""
        found = self._stack.sources(workload, "spec", *(GROUP + kind for kind in kinds))
        return [one for one in found if one.urn in self._items]

    def _by_name(self, kind: str, name: str, namespace: str | None) -> ClaimUse:
        is_ambiguous = namespace is None and len(self._claims.namesakes(kind, name)) > 1
        if is_ambiguous or not (claim := self._claims.find(kind, name, namespace or "")):
            return ClaimUse(name, kind == CLAIM, gpu=None, declared=False)
        return self._use(claim, name)

    def _use(self, claim: dict[str, Any], name: str) -> ClaimUse:
        asks = [ask for request in requests(claim_spec(claim)) for ask in alternatives(request)]
        answers = [self._is_for_gpus(claim, ask) for ask in asks]
        asked = " ".join(
            f"{text(dig(ask, 'deviceClassName'))} {selectors(ask)}"
            for ask in compress(asks, answers)
        )
        reads = frozenset(SELECTED_ON.findall(asked))
        return ClaimUse(name, claim["kind"] == CLAIM, any_of(answers), reads=reads)

    def _is_for_gpus(self, claim: dict[str, Any], ask: Any) -> bool | None:
        if dig(ask, "deviceClassName") is not UNKNOWN:
            return self._claims.is_for_gpus(ask)
        classes = self._stack.sources(self._resources[id(claim)], "spec", GROUP + CLASS)
        return any(map(self._is_gpu_class, classes)) if classes else None

    def _is_gpu_class(self, resource: Resource) -> bool:
        return self._claims.is_for_gpus({"deviceClassName": object_name(resource)})


def _shape(wanted: list[Any], api: str) -> Literal["flat", "nested"] | None:
    """Of a claim that mixes the two, the one that its API does not take."""
    flat, nested = (
        any(key in entries(request) for request in wanted) for key in ("deviceClassName", "exactly")
    )
    if flat and nested:
        return "flat" if shape_of(api) == "nested" else "nested"
    return "flat" if flat else "nested" if nested else None
