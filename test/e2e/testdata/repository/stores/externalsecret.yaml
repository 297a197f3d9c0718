---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: connect-token
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  data:
    - {secretKey: token, remoteRef: {key: Connect, property: token}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: connect-credentials
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  data:
    - {secretKey: 1password-credentials.json, remoteRef: {key: Connect, property: credentials}}
