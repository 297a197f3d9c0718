# Needs the Secrets op-credentials and onepassword-token in its namespace.
apiVersion: onepassword.com/v1
kind: SecretsCluster
metadata:
  name: main
spec: {}
