# Runs `poolctl metrics` on the platform pool, with read-only rights. It needs two things of yours,
# and docs/monitoring.md gives the commands for both:
#   - the image. None is published, so you build one that has the package installed;
#   - the Secret `scaleway` in this namespace, with the SCW_* variables of a read-only key.
apiVersion: v1
kind: Namespace
metadata:
  name: kapsule-pools-metrics
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: exporter, namespace: kapsule-pools-metrics}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kapsule-pools-metrics}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [ray.io]
    resources: [rayservices]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kapsule-pools-metrics}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kapsule-pools-metrics}
subjects: [{kind: ServiceAccount, name: exporter, namespace: kapsule-pools-metrics}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeconfig, namespace: kapsule-pools-metrics}
data:
  # It points at the service account's own files, and holds no secret.
  kubeconfig: |
    current-context: own
    contexts: [{name: own, context: {cluster: own, user: own}}]
    clusters:
      - name: own
        cluster:
          server: https://kubernetes.default.svc
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    users:
      - name: own
        user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: exporter, namespace: kapsule-pools-metrics}
spec:
  replicas: 1
  strategy: {type: Recreate}  # Two at once would count the cost twice.
  selector: {matchLabels: {app.kubernetes.io/name: kapsule-pools-metrics}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kapsule-pools-metrics}
    spec:
      serviceAccountName: exporter
      nodeSelector: $selector
      tolerations: $tolerations
      containers:
        - name: exporter
          image: $image
          command: [poolctl, metrics, "--listen=0.0.0.0:9464", --kubeconfig=/etc/exporter/kubeconfig]
          args: $arguments
          envFrom: [{secretRef: {name: scaleway}}]
          ports: [{name: metrics, containerPort: 9464}]
          readinessProbe: {tcpSocket: {port: metrics}}
          resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 1Gi}}
          volumeMounts: [{name: kubeconfig, mountPath: /etc/exporter}]
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes: [{name: kubeconfig, configMap: {name: kubeconfig}}]
---
apiVersion: v1
kind: Service
metadata:
  name: exporter
  namespace: kapsule-pools-metrics
  labels: {app.kubernetes.io/name: kapsule-pools-metrics}
spec:
  selector: {app.kubernetes.io/name: kapsule-pools-metrics}
  ports: [{name: metrics, port: 9464}]
