"""What a stack's state holds, by id.

A name can be edited, and can belong to somebody else's resource.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

from capacity.scaleway.names import bare_id
from capacity.values import dig
from policies.urns import logical_name

CLUSTER = "scaleway:kubernetes/cluster:Cluster"
ALLOW_LIST = "scaleway:kubernetes/acl:Acl"
POOL = "scaleway:kubernetes/pool:Pool"
VPC = "scaleway:network/vpc:Vpc"
NETWORK = "scaleway:network/privateNetwork:PrivateNetwork"
ADDRESS = "scaleway:network/publicGatewayIp:PublicGatewayIp"
GATEWAY = "scaleway:network/publicGateway:PublicGateway"
ATTACHMENT = "scaleway:network/gatewayNetwork:GatewayNetwork"
PROVIDER = "pulumi:providers:scaleway"
HELM_RELEASE = "kubernetes:helm.sh/v3:Release"

CLUSTER_COMPONENT = "kapsule-pools:index:Cluster"
NETWORK_COMPONENT = "kapsule-pools:index:Network"
POOL_COMPONENT = "kapsule-pools:index:Pool"
IN_CLUSTER_COMPONENT = "kapsule-pools:index:InCluster"

# A resource is ours only if its URN has these components right above it. Any other is the user's.
PARENTS = {
    CLUSTER: CLUSTER_COMPONENT,
    ALLOW_LIST: CLUSTER_COMPONENT,
    POOL: POOL_COMPONENT,
    **dict.fromkeys(
        (VPC, NETWORK, ADDRESS, GATEWAY, ATTACHMENT), f"{CLUSTER_COMPONENT}${NETWORK_COMPONENT}"
    ),
}

Key = tuple[str, str]  # type and name
Outputs = Mapping[str, Any]


class Address(NamedTuple):
    """What tells one Cluster or Pool component from another in a URN."""

    parents: str  # the types above it
    name: str


@dataclass(frozen=True, eq=False)
class Recorded:
    """A resource that one of our components declared."""

    urn: str
    type: str
    component: Address
    outputs: Outputs
    notes: Outputs = field(default_factory=dict)  # the outputs of its component

    @property
    def id(self) -> str:
        return bare_id(self.outputs["id"])

    @property
    def cluster_id(self) -> str:
        return bare_id(self.outputs.get("clusterId") or "")

    @property
    def name(self) -> str:
        """At Scaleway."""
        return str(self.outputs.get("name") or self.component.name)


@dataclass(frozen=True)
class State:
    """Of the whole stack, which may have several clusters."""

    resources: Sequence[Recorded] = ()
    driver_roots: Mapping[str, str | None] = field(default_factory=dict)
    has_explicit_providers: bool = False

    @classmethod
    def of(cls, state: Mapping[str, Outputs]) -> Self:
        """From the outputs of every resource, by URN."""
        ours, driver_roots, providers = [], {}, []
        for urn, outputs in state.items():
            stack, project, types, name = urn.split("::", 3)
            above, _, type = types.rpartition("$")
            if type == PROVIDER:
                providers.append(urn)
            elif type == HELM_RELEASE and above.endswith(IN_CLUSTER_COMPONENT):
                root = dig(outputs, "values", "nvidiaDriverRoot")
                driver_roots[name] = root if isinstance(root, str) else None
            elif type in PARENTS and above.endswith(PARENTS[type]):
                notes = state.get(f"{stack}::{project}::{above}::{name}")
                if notes is None:  # Our children have their component's name.
                    continue
                if above.endswith(NETWORK_COMPONENT):
                    name = name.removesuffix("-network")
                address = Address(above.removesuffix(PARENTS[type]).removesuffix("$"), name)
                ours.append(Recorded(urn, type, address, {**outputs, "id": outputs["id"]}, notes))
        return cls(ours, driver_roots, not all(map(is_default_provider, providers)))

    def all(self, type: str) -> list[Recorded]:
        return [each for each in self.resources if each.type == type]

    def owned(self, cluster: Address | None, pools: Mapping[str, Recorded]) -> "Owned":
        """The parts of the Cluster component at that address, and these pools under these names."""
        parts = {
            (each.type, each.component.name): each
            for each in self.resources
            if each.type != POOL and each.component == cluster
        } | {(POOL, name): pool for name, pool in pools.items()}
        return Owned(
            {key: each.outputs["id"] for key, each in parts.items()},
            {key: each.outputs for key, each in parts.items()},
            {
                name: (int(pool.notes["minNodes"]), int(pool.notes["maxNodes"]))
                for name, pool in pools.items()
                if "minNodes" in pool.notes
            },
            self.driver_roots,
            self._components,
        )

    @cached_property
    def _components(self) -> dict[str, str]:
        return {each.id: each.component.name for each in self.resources}


def is_default_provider(urn: str) -> bool:
    return logical_name(urn).partition("_")[0] == "default"


@dataclass(frozen=True)
class Owned:
    """What the state holds of one cluster."""

    resources: Mapping[Key, str]  # `place/uuid`
    # As the provider last recorded them.
    outputs: Mapping[Key, Outputs] = field(default_factory=dict)
    # The minimum and maximum that each pool was last declared with. Unlike `outputs`, a refresh
    # leaves them alone.
    declared_bounds: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    # Each DRA driver release's `nvidiaDriverRoot`, by resource name. None where it cannot be read.
    driver_roots: Mapping[str, str | None] = field(default_factory=dict)
    # By id, the name of the component that declared each of our resources, in the whole stack.
    components: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(map(bare_id, self.resources.values()))

    @property
    def cluster(self) -> str | None:
        return self.only(CLUSTER)

    @cached_property
    def pools(self) -> dict[str, str]:
        return {name: id for (type, name), id in self.resources.items() if type == POOL}

    def only(self, type: str) -> str | None:
        """For the types of which a cluster has at most one."""
        return next((id for (each, _), id in self.resources.items() if each == type), None)

    def recorded(self, type: str) -> Outputs:
        return next((outputs for (each, _), outputs in self.outputs.items() if each == type), {})

    def in_effect(self, type: str, import_id: str | None) -> str | None:
        """The UUID that `up` will use.

        An import id counts only while the state holds no such resource.
        """
        id = self.only(type) or import_id
        return bare_id(id) if id else None
