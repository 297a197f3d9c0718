# Namespace admins and editors get all three kinds, and viewers can read them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secretscluster-system-secretscluster-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [onepassword.com]
  resources: [onepassworditems, onepasswordpushes, secretsclusters]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secretscluster-system-secretscluster-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [onepassword.com]
  resources: [onepassworditems, onepasswordpushes, secretsclusters]
  verbs: [get, list, watch]
