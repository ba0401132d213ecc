from policies.rules.budget import budget
from policies.rules.destructive_delete import destructive_delete
from policies.rules.gpu_taints import gpu_taints
from policies.rules.idle_gpu import idle_gpu
from policies.rules.instance_type import instance_type
from policies.rules.kubernetes_version import kubernetes_version
from policies.rules.platform_pool import platform_pool
from policies.rules.public_gateway import public_gateway
from policies.rules.quota_headroom import quota_headroom
from policies.rules.quota_unknown import quota_unknown
from policies.rules.workload_fit import workload_fit
from policies.rules.zero_quota import zero_quota

RULES = (
    zero_quota,
    quota_headroom,
    quota_unknown,
    instance_type,
    platform_pool,
    public_gateway,
    budget,
    idle_gpu,
    gpu_taints,
    workload_fit,
    kubernetes_version,
    destructive_delete,
)
