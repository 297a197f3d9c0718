---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: ${APP}-backup
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  data:
    - {secretKey: password, remoteRef: {key: Postgres, property: password}}
