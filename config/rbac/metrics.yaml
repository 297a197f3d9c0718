# Lets the operator check who asks for /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secretscluster-system-secretscluster-metrics-auth
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secretscluster-system-secretscluster-metrics-auth
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secretscluster-system-secretscluster-metrics-auth
subjects:
- kind: ServiceAccount
  name: secretscluster-controller-manager
  namespace: secretscluster-system
---
# Bind this to Prometheus' ServiceAccount.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secretscluster-system-secretscluster-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
