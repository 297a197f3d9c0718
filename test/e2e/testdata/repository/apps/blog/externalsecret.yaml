---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: blog
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  data:
    - {secretKey: password, remoteRef: {key: Postgres, property: password}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: blog-more
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  target: {name: blog, creationPolicy: Merge}
  data:
    - {secretKey: again, remoteRef: {key: Postgres, property: password}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: seed
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  refreshPolicy: CreatedOnce
  data:
    - {secretKey: password, remoteRef: {key: Seed, property: password}}
