"""Reaches a cluster's Kubernetes API, and reads its objects: one list of each kind."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import urlsplit

import yaml
from lightkube import ALL_NS, ApiError, Client, ConfigError, KubeConfig, SingleConfig
from lightkube.core.resource import NamespacedResource
from lightkube.generic_resource import create_namespaced_resource
from lightkube.operators import not_in
from lightkube.resources import apps_v1, core_v1, policy_v1, resource_v1, storage_v1

from capacity.account import Account
from capacity.errors import Unavailable, UserError
from capacity.pool_state import PoolState
from capacity.scaleway.background import start
from capacity.scaleway.records import LiveCluster
from capacity.values import dig
from poolctl.why.view import Object, Objects

if TYPE_CHECKING:
    from capacity.live import LiveAccount

# For the first reply. An allow-list drops packets, so a short wait is the only way to find it out.
CONTACT_SECONDS = 5
LIST_SECONDS = 60
PAGE_SIZE = 500
# Without one of these, only the answers that depend on it say less. The role in
# metrics/manifest.yaml has them all.
OPTIONAL: tuple[Any, ...] = (
    apps_v1.DaemonSet,
    apps_v1.Deployment,
    create_namespaced_resource("ray.io", "v1", "RayService", "rayservices"),
    core_v1.Namespace,
    core_v1.PersistentVolumeClaim,
    core_v1.PersistentVolume,
    policy_v1.PodDisruptionBudget,
    resource_v1.ResourceClaim,
    resource_v1.ResourceClaimTemplate,
    resource_v1.DeviceClass,
    resource_v1.ResourceSlice,
    storage_v1.StorageClass,
)

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Access:
    """A context of a kubeconfig.

    It holds a secret, so no message quotes it or a library's error about it.
    """

    config: SingleConfig
    path: Path | None  # None for the one that Scaleway hands out

    @classmethod
    def to(cls, cluster: LiveCluster, account: Account, kubeconfig: Path | None) -> "Access":
        """With no `kubeconfig`, the account must be a live one."""
        if kubeconfig:
            return cls.of_file(kubeconfig, cluster)
        return cls.of_text(cast("LiveAccount", account).kubeconfig(cluster), cluster)

    @classmethod
    def of_file(cls, path: Path, cluster: LiveCluster) -> "Access":
        try:
            return cls(_context(path.read_text(), path, cluster), path)
        except OSError as error:
            raise UserError(f"The kubeconfig {path} cannot be read: {error.strerror}.") from None
        except Exception:
            raise UserError(
                f"{path} is not a kubeconfig with a current context, a server and a user. "
                "Leave out --kubeconfig to use the one from Scaleway."
            ) from None

    @classmethod
    def of_text(cls, text: str, cluster: LiveCluster) -> "Access":
        try:
            return cls(_context(text, None, cluster), None)
        except Exception:
            raise Unavailable(
                "Scaleway sent a kubeconfig that cannot be used. Give one with --kubeconfig."
            ) from None

    @property
    def host(self) -> str:
        return urlsplit(self.config.cluster.server).netloc.rpartition("@")[2]


def read_objects(access: Access, cluster: LiveCluster, states: Sequence[PoolState]) -> Objects:
    client = within(CONTACT_SECONDS, access, partial(connect, access))
    nodes = within(CONTACT_SECONDS, access, partial(_list, client, core_v1.Node))
    _check_identity(access, cluster, states, nodes)
    return within(LIST_SECONDS, access, partial(_read_the_rest, client, nodes))


def _context(text: str, path: Path | None, cluster: LiveCluster) -> SingleConfig:
    """The context whose server bears the cluster's id, as Kapsule's do, or else the current one."""
    document = yaml.safe_load(text)
    servers = {each["name"]: each["cluster"]["server"] for each in document["clusters"]}
    kubeconfig = KubeConfig.from_dict(document, fname=path)
    own = [
        name
        for name, context in kubeconfig.contexts.items()
        if cluster.id in servers.get(context.cluster, "")
    ]
    config = kubeconfig.get(own[0] if own and kubeconfig.current_context not in own else None)
    if not config or not config.user or not urlsplit(config.cluster.server).hostname:
        raise ValueError("the context is incomplete")
    if config.user.exec:
        # Lightkube takes only the beta's name, and v1 gives its token in the same way.
        config.user.exec.apiVersion = "client.authentication.k8s.io/v1beta1"
    return config


def connect(access: Access) -> Client:
    # Like kubectl, this uses no proxy for the local machine.
    is_local = urlsplit(access.config.cluster.server).hostname in ("127.0.0.1", "::1", "localhost")
    try:
        return Client(access.config, timeout=LIST_SECONDS, trust_env=not is_local)  # type: ignore[arg-type]
    except (OSError, ValueError):
        raise ConfigError from None


def _read_the_rest(client: Client, nodes: list[Object]) -> Objects:
    lists = {kind.__name__: start(partial(_optional_list, client, kind)) for kind in OPTIONAL}
    pods = _list(client, core_v1.Pod, fields={"status.phase": not_in(["Succeeded", "Failed"])})
    readable = {
        kind: found for kind, future in lists.items() if (found := future.result()) is not None
    }
    client.close()
    return {"Node": nodes, "Pod": pods, **readable}


def _list(client: Client, kind: Any, **options: Any) -> list[Object]:
    log.debug("Kubernetes: list %s", kind.__name__)
    if issubclass(kind, NamespacedResource):
        options["namespace"] = ALL_NS
    return [
        each.to_dict() | {"kind": kind.__name__}
        for each in client.list(kind, chunk_size=PAGE_SIZE, **options)
    ]


def _optional_list(client: Client, kind: Any) -> list[Object] | None:
    try:
        return _list(client, kind)
    except ApiError as error:
        if error.response.status_code in (403, 404):
            return None
        raise


def within(seconds: float, access: Access, job: Callable[[], T]) -> T:
    """Runs a job that calls the API, and puts its failure into words that hold no secret."""
    try:
        return start(job).result(seconds)
    except UserError:
        raise
    except Exception as error:
        raise Unavailable(
            f"The Kubernetes API at {access.host} {_failure(error, seconds)}"
        ) from None


def _failure(error: Exception, seconds: float) -> str:
    if isinstance(error, ApiError):
        advice = {
            401: "The kubeconfig's token is wrong or has expired.",
            403: "The kubeconfig's user must be able to list nodes, and pods in all namespaces.",
        }
        status = error.response.status_code
        return f"answered {status}. {advice.get(status, 'Try again in a minute.')}"
    if isinstance(error, ConfigError):
        return (
            "was not asked: the kubeconfig's certificates or its exec credential plugin do not work. "
            "Try it with kubectl."
        )
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "has a certificate that the kubeconfig does not trust. Get a new kubeconfig."
    what = (
        f"did not answer in {seconds:g} s"
        if isinstance(error, TimeoutError)
        else "could not be reached or read"
    )
    return f"{what}. Check the network, and that cluster.allowedIps lets this machine in."


def _check_identity(
    access: Access, cluster: LiveCluster, states: Sequence[PoolState], nodes: list[Object]
) -> None:
    """Node names can repeat between clusters, so only ids count."""
    servers = {node.provider_id for state in states for node in state.nodes if node.provider_id}
    has_its_nodes = any(dig(node, "spec", "providerID") in servers for node in nodes)
    if cluster.id in access.host or has_its_nodes:
        return
    fact = (
        f"leads to {access.host}, "
        f"which has none of the nodes of cluster {cluster.name} ({cluster.id})"
    )
    if access.path:
        raise UserError(
            f"The kubeconfig {access.path} {fact}. "
            "Give that cluster's own, or leave out --kubeconfig."
        )
    if nodes:
        raise Unavailable(
            f"The kubeconfig from Scaleway {fact}. Give the right one with --kubeconfig."
        )
