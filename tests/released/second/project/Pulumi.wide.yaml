config:
  kapsule-pools:cluster:
    name: ci
    zone: fr-par-2
    version: '1.36'
    publicIpDisabled: true
    allowedIps:
    - 203.0.113.0/24
  kapsule-pools:pools:
    platform:
      kind: platform
      minSize: 3
      maxSize: 3
    ci-training-h100:
      kind: h100
      maxSize: 1
    ci-training-l40s:
      kind: l40s
      maxSize: 1
      gpuAccess: dra
      minSize: 1
    ci-compile-cpu:
      kind: compile-cpu
      maxSize: 4
    ci-compile-cpu-hm:
      kind: high-memory
      maxSize: 1
    fixed:
      kind: cpu
      type: PRO2-XS
      autoscaling: false
      size: 2
      maxSize: 4
      tags:
      - team=ci
    parked:
      kind: cpu
      type: PRO2-XS
      autoscaling: false
      size: 0
      maxSize: 2
  kapsule-pools:workloads:
    full-rebuild:
      pool: ci-compile-cpu-hm
      memory: 60G
  kapsule-pools:guardrails:
    budget:
      nodeHourly: 3
      idleMonthly: 3000
      peakMonthly: 9000
    waivers: []
  kapsule-pools:groups:
    cpu: [ci-compile-cpu, ci-compile-cpu-hm]
