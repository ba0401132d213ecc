# How many slices each MIG profile cuts from one GPU, by how the Instance type's name begins.
# Source: github.com/NVIDIA/gpu-operator, assets/state-mig-manager/0400_configmap.yaml, on 2026-08-21.
H100-: {1g.10gb: 7, 1g.20gb: 4, 2g.20gb: 3, 3g.40gb: 2, 4g.40gb: 1, 7g.80gb: 1}
B300-: {1g.34gb: 7, 1g.67gb: 4, 2g.67gb: 3, 3g.135gb: 2, 4g.135gb: 1, 7g.269gb: 1}
L4-: {}
L40S-: {}
RENDER-: {}
GPU-: {}
