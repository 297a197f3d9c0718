apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  labels:
    app.kubernetes.io/name: secretscluster
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: secretscluster-system-secretscluster-view
rules:
- apiGroups:
  - onepassword.com
  resources:
  - onepassworditems
  - onepasswordpushes
  - secretsclusters
  verbs:
  - get
  - list
  - watch
