"""A stack, and what its admission policies say to each manifest: part of the message, or None."""

from capacity.scheduling import POOL_LABEL
from tests.e2e.kube import affinity, need, pod, template, wrapped
from tests.stacks import COMPILE, H100, HIGH_MEMORY, production

DRA = "Infer_L4"
STACK = production(
    cluster={"allowedIps": ["203.0.113.7"], "claimNamespaces": ["default", "ci"]},
    pools={
        DRA: {"kind": "gpu", "type": "L4-2-24G", "gpuAccess": "dra", "minSize": 1},
        HIGH_MEMORY: {"labels": {"team": "ml"}, "taints": ["big:NoExecute", "shy=very:PreferNoSchedule"]},
    },
    workloads={"serve": {"pool": DRA, "gpus": 1, "replicas": 256, "sharedClaim": "model", "namespace": "ml"}},
    guardrails={"budget": None},
)
GPU = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
ANY = {"operator": "Exists"}
ONE_GPU = {"nvidia.com/gpu": "1"}
DAEMON = {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1"}]}
SHARED = {"resourceClaimName": "model"}
NO_POOL = "it selects the pool h100, and no such pool exists"
UNTOLERATED = (
    f'it lacks a toleration for the pool {H100}. Add to its tolerations: {{key: "nvidia.com/gpu", value: "present", '
    "effect: NoSchedule}."
)
NO_CLAIMS = (
    f"it brings a GPU claim, and the pool {H100} cannot serve one. "
    f"Ask for nvidia.com/gpu on a GPU pool instead, or select a DRA pool: {DRA}."
)
CASES = {
    "plain": (pod(), None),
    "unknown pool": (pod("h100"), NO_POOL),
    **{f"unknown pool in a {kind}": (wrapped(kind, pod("h100")), NO_POOL) for kind in ("Job", "CronJob")},
    **{f"unknown pool in a {kind}": (wrapped(kind, pod("h100")), NO_POOL) for kind in ("Deployment", "StatefulSet")},
    "sound Job": (wrapped("Job", pod(H100, GPU, limits=ONE_GPU)), None),
    "unknown pool by affinity": (pod(affinity=affinity([need("In", "a", "b")])), f"{POOL_LABEL} In (a, b), and no"),
    "one of two values exists": (pod(affinity=affinity([need("In", "h100", "platform")])), None),
    "one of two terms holds": (pod(affinity=affinity([need("In", "h100")], [need("In", "platform")])), None),
    "a term on other labels": (pod(affinity=affinity([need("In", "h100")], [need("Exists", key="ssd")])), None),
    "selector against affinity": (pod(H100, ANY, affinity=affinity([need("NotIn", H100)])), "no such pool"),
    "no pool at all": (pod(affinity=affinity([need("DoesNotExist")])), "DoesNotExist, and no such pool"),
    "only tainted pools left": (pod(affinity=affinity([need("NotIn", "platform")])), "lacks a toleration"),
    "mere preference": (
        pod(
            affinity={
                "nodeAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [
                        {"weight": 1, "preference": {"matchExpressions": [need("In", "h100")]}}
                    ]
                }
            }
        ),
        None,
    ),
    "labels that nodes get later": (pod(nodeSelector={"nvidia.com/gpu.deploy.device-plugin": "true"}), None),
    "a pool's own label": (pod(nodeSelector={"team": "ml"}), '{key: "big", value: "", effect: NoExecute}.'),
    "its label with another value": (pod(nodeSelector={"team": "web"}), "selects team=web, and no such pool"),
    "no toleration": (pod(H100), UNTOLERATED),
    "no toleration in a Job": (wrapped("Job", pod(H100)), UNTOLERATED),
    "no toleration, by affinity": (pod(affinity=affinity([need("In", H100)])), UNTOLERATED),
    "toleration of all": (pod(H100, ANY), None),
    "of a key": (pod(H100, ANY | {"key": GPU["key"]}), None),
    "of an effect": (pod(H100, ANY | {"effect": "NoSchedule"}), None),
    "of any effect": (pod(H100, GPU | {"effect": ""}), None),
    "of a taint without a value": (pod(HIGH_MEMORY, {"key": "big", "operator": "Equal"}), None),
    "of another key": (pod(H100, ANY | {"key": "gpu"}), UNTOLERATED),
    "of another value": (pod(H100, GPU | {"value": "true"}), UNTOLERATED),
    "of no value": (pod(H100, {"key": GPU["key"]}), UNTOLERATED),
    "of another effect": (pod(H100, ANY | {"effect": "NoExecute"}), UNTOLERATED),
    "GPU from any pool": (pod(None, GPU, limits=ONE_GPU), None),
    "GPU without a toleration": (pod(limits=ONE_GPU), "lacks a toleration"),
    "GPU on a CPU pool": (pod(COMPILE, ANY, limits=ONE_GPU), f"the pool {COMPILE} offers none"),
    "zero GPUs": (pod(limits={"nvidia.com/gpu": "0"}), None),
    "shared claim on its pool": (pod(DRA, GPU, namespace="ml", claim=SHARED), None),
    "shared claim elsewhere": (pod(H100, GPU, namespace="ml", claim=SHARED), NO_CLAIMS),
    "own template on the DRA pool": (pod(DRA, GPU, claim=template("mine")), None),
    "own template on any pool": (pod(None, GPU, claim=template("mine")), None),
    "own template, no toleration": (pod(claim=template("mine")), f"lacks a toleration for the pool {DRA}"),
    "own template elsewhere": (pod(H100, GPU, claim=template("mine")), NO_CLAIMS),
    "own template in a Job": (wrapped("Job", pod(H100, GPU, claim=template("mine"))), NO_CLAIMS),
    "own claim elsewhere": (pod(H100, GPU, claim={"resourceClaimName": "slice"}), NO_CLAIMS),
    "a choice of GPUs": (pod(H100, GPU, claim=template("whole-or-slice")), NO_CLAIMS),
    "a choice with no GPU": (pod(H100, GPU, claim=template("gpu-or-not")), None),
    "network template": (pod(H100, GPU, claim=template("gpu-nic")), None),
    "network claim named as a GPU template": (pod(H100, GPU, claim={"resourceClaimName": "mine"}), None),
    "network claim named as a shared one": (pod(H100, GPU, claim=SHARED), None),
    "template yet to come": (pod(H100, GPU, claim=template("later")), None),
    "DaemonSet": (wrapped("DaemonSet", pod("h100")), None),
    "DaemonSet's pod": (pod(H100, claim=template("mine"), metadata=DAEMON), None),
    "pod that names its node": (pod(H100, nodeName="node"), None),
    "system namespace": (pod("h100", namespace="kube-system"), None),
    "namespace that opts out": (pod("h100", namespace="exempt"), None),
}
