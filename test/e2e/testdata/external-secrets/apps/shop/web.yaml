apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: db
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: onepassword}
  target:
    template:
      data:
        # The application reads this variable.
        DB_PASSWORD: "{{ .password }}"
  dataFrom:
  - extract: {key: Postgres}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web, envFrom: [{secretRef: {name: db}}]}]
