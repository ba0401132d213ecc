# For each rule, an edit to the production stack that it speaks up about, and one that it does not.
# `live` starts from production running, with a node in ci-compile-cpu.
zero-quota:
  refused: {pools: {ci-training-h100: {type: H100-SXM-2-80G}}}
  accepted: {pools: {ci-training-h100: {type: H100-1-80G}}}
quota-headroom:
  refused: {pools: {ci-compile-cpu: {upgradePolicy: {maxSurge: 1}}}}
  accepted: {pools: {ci-compile-cpu: {maxSize: 3, upgradePolicy: {maxSurge: 1}}}}
quota-unknown:
  quota: {L4-1-24G: null}
  refused: {pools: {ci-training-l40s: {kind: gpu, type: L4-1-24G}}}
  accepted:
    pools: {ci-training-l40s: {kind: gpu, type: L4-1-24G}}
    guardrails:
      waivers: [{rule: quota-unknown, pool: ci-training-l40s, reason: the console shows 1, until: "2027-01-31"}]
instance-type:
  refused: {pools: {ci-training-h100: {zone: fr-par-1}}}
  accepted: {pools: {ci-compile-cpu: {zone: fr-par-1}}}
platform-pool:
  refused: {pools: {platform: {minSize: 0}}}
  accepted: {pools: {platform: {minSize: 1}}}
public-gateway:
  refused: {pools: {ci-compile-cpu: {publicIpDisabled: true}}}
  accepted: {cluster: {publicIpDisabled: true}}
budget:
  refused: {pools: {ci-training-h100: {type: H100-2-80G}}}
  accepted:
    pools: {ci-training-h100: {type: H100-2-80G}}
    guardrails: {budget: {nodeHourly: 6, peakMonthly: 9100}}
idle-gpu:
  refused: {pools: {ci-training-l40s: {minSize: 1}}}
  accepted: {pools: {ci-training-l40s: {minSize: 0}}}
gpu-taints:
  refused: {pools: {ci-training-l40s: {taints: ["team=ml:NoSchedule"]}}}
  accepted: {pools: {ci-training-l40s: {taints: ["nvidia.com/gpu=ml:NoSchedule"]}}}
workload-fit:
  refused: {workloads: {full-rebuild: {pool: ci-compile-cpu, memory: 60G}}}
  accepted: {workloads: {full-rebuild: {pool: ci-compile-cpu, memory: 40G}}}
kubernetes-version:
  refused: {cluster: {version: "1.36.1"}}
  accepted: {cluster: {version: "1.36"}}
destructive-delete:
  refused: {cluster: {deleteAdditionalResources: true}}
  accepted: {cluster: {deleteAdditionalResources: false}}
disruptive-change:
  live: true
  refused: {pools: {ci-compile-cpu: {rootVolumeGb: 150}}}
  accepted: {pools: {ci-compile-cpu: {rootVolumeGb: 150, allowDisruption: true}}}
dra-scale-from-zero:
  refused: {pools: {ci-training-l40s: {gpuAccess: dra}}}
  accepted:
    pools: &dra {ci-training-l40s: {gpuAccess: dra, minSize: 1}}
    guardrails: &budget {budget: {idleMonthly: 1200}}
dra-claim-consumers:
  refused: {pools: *dra, workloads: {serve: {pool: ci-training-l40s, sharedClaim: gpu, replicas: 257}}}
  accepted:
    pools: *dra
    workloads: {serve: {pool: ci-training-l40s, sharedClaim: gpu, replicas: 256}}
    guardrails: *budget
dra-claim-size:
  refused: {pools: *dra, workloads: {train: {pool: ci-training-l40s, sharedClaim: gpu, gpus: 33}}}
  accepted:
    pools: *dra
    workloads: {train: {pool: ci-training-l40s, sharedClaim: gpu, gpus: 1}}
    guardrails: *budget
dra-api-version:
  refused: {pools: *dra, guardrails: {rollbackVersion: "1.33"}}
  accepted: {pools: *dra, guardrails: {<<: *budget, rollbackVersion: "1.35"}}
dra-plugin-conflict:
  refused:
    pools: {ci-training-l40s: {gpuAccess: dra, minSize: 1, labels: {nvidia.com/gpu.deploy.device-plugin: "true"}}}
  accepted: {pools: *dra, guardrails: *budget}
