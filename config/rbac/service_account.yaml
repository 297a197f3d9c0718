apiVersion: v1
kind: ServiceAccount
metadata:
  name: secretscluster-controller-manager
  namespace: secretscluster-system
