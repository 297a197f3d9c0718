---
apiVersion: external-secrets.io/v1
kind: PushSecret
metadata:
  name: issued
spec:
  deletionPolicy: Delete
  secretStoreRefs: [{kind: ClusterSecretStore, name: 1password}]
  selector: {secret: {name: issued}}
  data:
    - match: {secretKey: key, remoteRef: {remoteKey: Issued, property: key}}
