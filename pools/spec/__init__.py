"""The stack file as typed settings. Nothing here knows Pulumi, the network or the clock."""

from pools.spec.cluster import ClusterSpec
from pools.spec.pool import PoolSpec
from pools.spec.stack import StackSpec

__all__ = ["ClusterSpec", "PoolSpec", "StackSpec"]
