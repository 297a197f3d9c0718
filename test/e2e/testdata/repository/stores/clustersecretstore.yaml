---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata:
  name: 1password
spec:
  provider:
    onepassword:
      connectHost: http://connect.example
      vaults: {Prod: 1}
      auth:
        secretRef:
          connectTokenSecretRef: {name: connect-token, key: token, namespace: external-secrets}
