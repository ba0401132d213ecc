# Dense FP16 tensor TFLOPS of one GPU, by the catalog's `gpu_name`. Figures "with sparsity" are about twice these,
# and must not be mixed in. A GPU that is missing here is listed all the same, and ranks after those with a figure.
date: 2026-08-21
gpus:
  B300-SXM: {tflops: 2250, source: "NVIDIA's dgxc-benchmarking, BF16"}
  H100-SXM: {tflops: 989, source: "NVIDIA's dgxc-benchmarking, BF16"}
  H100-PCIe: {tflops: 756, source: "NVIDIA's datasheet, as a reseller reprints it: half of 1513"}
  L40S: {tflops: 362, source: "NVIDIA's datasheet, as a reseller reprints it, and Scaleway"}
  L4: {tflops: 121, source: "half of Scaleway's 242, which third parties say is the sparse figure"}
  P100: {tflops: null, source: "it has no tensor cores"}
