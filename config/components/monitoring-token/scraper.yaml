# This ServiceAccount may only get /metrics. Kubernetes puts its token in the Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: secretscluster-metrics
  namespace: secretscluster-system
  labels:
    app.kubernetes.io/name: secretscluster
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: secretscluster-metrics
  namespace: secretscluster-system
  labels:
    app.kubernetes.io/name: secretscluster
  annotations:
    kubernetes.io/service-account.name: secretscluster-metrics
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secretscluster-system-secretscluster-metrics-reader
  labels:
    app.kubernetes.io/name: secretscluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secretscluster-system-secretscluster-metrics-reader
subjects:
- kind: ServiceAccount
  name: secretscluster-metrics
  namespace: secretscluster-system
