apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secretscluster-system-secretscluster-namespaces
  labels:
    app.kubernetes.io/name: secretscluster
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secretscluster-system-secretscluster-namespaces
  labels:
    app.kubernetes.io/name: secretscluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secretscluster-system-secretscluster-namespaces
subjects:
- kind: ServiceAccount
  name: secretscluster-controller-manager
  namespace: secretscluster-system
