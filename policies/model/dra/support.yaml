# Which autoscalers can wake an empty pool for a pod with a ResourceClaim. docs/dra.md is generated from this file.
# Each row follows its source as of `read`. Only Scaleway's was tried, with the upstream autoscaler.
#
#   waking      works, fails or unconfirmed; or `releases` of `software`, each of which holds until the next
#   needs       what the pool or its autoscaler must have; without it, waking fails
#   toSupply    the edits that supply it
#   kubernetes  the oldest Kubernetes release on which it can work
#   blindTo     what the predicted devices lack, so that a selector on it matches nothing at zero
date: 2026-12-25
autoscalers:
  scaleway:
    title: Scaleway Kapsule
    waking: fails
    why: Kapsule's autoscaler predicts no ResourceSlices for a node that does not exist yet
    source: https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/cloudprovider/scaleway/scaleway_node_group.go
    read: 2026-08-22

  aws:
    title: EKS node groups and Auto Scaling groups
    waking: fails
    why: cluster-autoscaler on AWS predicts no ResourceSlices for a node that does not exist yet, and no tag adds them
    otherFixes:
      - move the pool to Karpenter 1.15 or later with its DRA opt-in
    source: https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/cloudprovider/aws/aws_cloud_provider.go
    read: 2026-08-22

  azure:
    title: AKS
    waking: fails
    why: cluster-autoscaler on Azure predicts no ResourceSlices for a node that does not exist yet
    source: https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/cloudprovider/azure/azure_scale_set.go
    read: 2026-08-22

  gke:
    title: GKE
    waking: works
    why: GKE's autoscaler predicts the GPUs of a labelled pool
    needs: the node label cloud.google.com/gke-nvidia-gpu-dra-driver with the value "true", in nodeConfig.labels
    toSupply:
      - 'add cloud.google.com/gke-nvidia-gpu-dra-driver: "true" to nodeConfig.labels'
    blindTo: [memory, productName, cudaComputeCapability, driverVersion, cudaDriverVersion]
    source: https://github.com/GoogleCloudPlatform/cluster-autoscaler/tree/HEAD/pkg/cloudprovider/gke/dynamicresources
    read: 2026-08-21

  clusterapi:
    title: Cluster API
    software: cluster-autoscaler
    releases:
      - {since: "0.0.0", waking: fails, why: it predicts ResourceSlices only from 1.33.0}
      - {since: "1.33.0", waking: works}
      - {since: "1.35.0", waking: fails, why: &broken "it leaves the predicted slice count at 0"}
      - {since: "1.35.3", waking: unconfirmed, why: &fixed "a fix is merged, but which releases carry it is not known"}
      - {since: "1.36.0", waking: fails, why: *broken}
      - {since: "1.36.2", waking: unconfirmed, why: *fixed}
    needs: the annotations capacity.cluster-autoscaler.kubernetes.io/dra-driver and
      capacity.cluster-autoscaler.kubernetes.io/gpu-count (above 0)
    toSupply:
      - 'annotate it with capacity.cluster-autoscaler.kubernetes.io/dra-driver: gpu.nvidia.com, and with
        capacity.cluster-autoscaler.kubernetes.io/gpu-count set to the GPUs of one node'
    blindTo: [memory, productName, brand, architecture, cudaComputeCapability, driverVersion, cudaDriverVersion, mig]
    source: https://github.com/kubernetes/autoscaler/issues/10199
    read: 2026-08-26

  karpenter:
    title: Karpenter on AWS
    software: karpenter
    releases:
      - {since: "0.0.0", waking: fails, why: it knows the devices of AWS instance types only from 1.15}
      - {since: "1.15.0", waking: works}
    needs: Karpenter's alpha opt-in to DRA
    toSupply:
      - "set settings.enableDRA: true in Karpenter's Helm values"
      - "set settings.awsFeatureGates.draNVIDIAGPU: true and settings.ignoreDRARequests: false in Karpenter's Helm values"
      - "set guardrails.karpenterDra: true, if Karpenter is installed from elsewhere and has opted in"
    kubernetes: "1.34"
    blindTo: [driverVersion, cudaDriverVersion]
    source: https://github.com/aws/karpenter-provider-aws/blob/974b272f/website/content/en/preview/tasks/dra.md
    read: 2026-12-25

  karpenter-other:
    title: Karpenter on other clouds
    waking: unconfirmed
    why: only the AWS provider is known to predict devices
    source: https://github.com/aws/karpenter-provider-aws/blob/974b272f/website/content/en/preview/tasks/dra.md
    read: 2026-12-25

  eks-auto-mode:
    title: EKS Auto Mode
    waking: unconfirmed
    why: its user guide offers DRA, and says nothing of starting from zero
    kubernetes: "1.36"
    source: https://docs.aws.amazon.com/eks/latest/userguide/device-management.html
    read: 2026-12-25

  nebius:
    title: Nebius
    waking: unconfirmed
    why: one public report says that it works, and how it does is not known
    source: https://github.com/modelplaneai/modelplane/issues/340
    read: 2026-08-14

  digitalocean:
    title: DigitalOcean Kubernetes
    waking: fails
    why: cluster-autoscaler on DigitalOcean predicts no ResourceSlices for a node that does not exist yet
    source: https://github.com/kubernetes/autoscaler/tree/master/cluster-autoscaler/cloudprovider/digitalocean
    read: 2026-08-22

  oci:
    title: OKE, on Oracle Cloud
    waking: fails
    why: cluster-autoscaler on OCI predicts no ResourceSlices for a node that does not exist yet
    source: https://github.com/kubernetes/autoscaler/tree/master/cluster-autoscaler/cloudprovider/oci
    read: 2026-08-22

  other:
    title: Other clouds and self-managed clusters
    waking: fails
    why: no other provider of cluster-autoscaler predicts ResourceSlices, self-managed GCE included (from 1.37.0, an
      external gRPC provider can)
    source: https://github.com/kubernetes/autoscaler/tree/master/cluster-autoscaler/cloudprovider
    read: 2026-08-22
