# The same job, on the high-memory pool.
apiVersion: batch/v1
kind: Job
metadata: {name: rebuild, namespace: ci}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {k8s.scaleway.com/pool-name: ci-compile-cpu-hm}
      tolerations: [{key: kapsule-pools/burst, operator: Exists}]
      containers: [{name: build, image: rust, resources: {requests: {memory: 60Gi}}}]
