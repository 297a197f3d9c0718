apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: secretscluster-leader-election
rules:
# A right to create cannot be limited to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [secretscluster.onepassword.com]
  verbs: [get, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: secretscluster-leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: secretscluster-leader-election
subjects:
- kind: ServiceAccount
  name: secretscluster-controller-manager
  namespace: secretscluster-system
