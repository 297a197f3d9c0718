---
apiVersion: external-secrets.io/v1
kind: PushSecret
metadata:
  name: issued
spec:
  deletionPolicy: Delete
  secretStoreRefs: [{kind: ClusterSecretStore, name: onepassword}]
  selector: {secret: {name: issued}}
  data:
    - match: {secretKey: key, remoteRef: {remoteKey: Issued, property: key}}
