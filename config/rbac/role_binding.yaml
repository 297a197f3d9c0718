apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secretscluster-system-secretscluster-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secretscluster-system-secretscluster-manager
subjects:
- kind: ServiceAccount
  name: secretscluster-controller-manager
  namespace: secretscluster-system
