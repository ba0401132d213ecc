"""The real Pulumi engine and a real Kubernetes control plane, in front of a local Scaleway API."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from poolctl.sandbox.runner import Sandbox

__all__ = ["Sandbox"]


def __getattr__(name: str) -> Any:
    """Import late: the plugins live in this package too, and every `pulumi` command starts them."""
    if name != "Sandbox":
        raise AttributeError(name)
    from poolctl.sandbox.runner import Sandbox

    return Sandbox
