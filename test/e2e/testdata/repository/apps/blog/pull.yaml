---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata:
  name: pull
spec:
  namespaces: [blog]
  externalSecretSpec:
    secretStoreRef: {kind: ClusterSecretStore, name: 1password}
    data:
      - {secretKey: password, remoteRef: {key: Postgres, property: password}}
