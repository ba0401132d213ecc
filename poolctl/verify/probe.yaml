# What `poolctl verify` creates for one pool, in this order.
# Kubernetes takes `preemptionPolicy` from a class alone.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: $name, labels: {kapsule-pools/verify: $name}}
value: $priority
preemptionPolicy: Never
---
# Only a Job's deadline also ends a pod that is still Pending.
apiVersion: batch/v1
kind: Job
metadata: &metadata {name: $name, namespace: $namespace, labels: {kapsule-pools/verify: $name}}
spec:
  activeDeadlineSeconds: $seconds
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    metadata:
      <<: *metadata
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
    spec:
      nodeSelector: $selector
      tolerations: $tolerations
      priorityClassName: $name
      resourceClaims: $pod_claims
      activeDeadlineSeconds: $seconds
      restartPolicy: Never
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      containers:
        - name: probe
          image: $image
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {<<: $gpus, cpu: 100m, memory: 128Mi}
            claims: $claims
          securityContext:  # what Pod Security's level "restricted" asks for
            runAsNonRoot: true
            runAsUser: 65535
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
# For a DRA pool alone. The Job is made its owner, so it goes with the Job.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: $name, namespace: $namespace, labels: {kapsule-pools/verify: $name}}
spec:
  metadata: {labels: {kapsule-pools/verify: $name}}
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]}}
