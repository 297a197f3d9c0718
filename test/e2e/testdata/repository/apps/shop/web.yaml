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
      containers: [{name: web, image: web, envFrom: [{secretRef: {name: db}}, {secretRef: {name: shop-backup}}]}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: db
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  target:
    deletionPolicy: Delete
    template:
      data:
        # The application reads these variables.
        DB_PASSWORD: "{{ .password }}"
        DB_OPTIONS: "{{ .options }}"
  dataFrom:
    - extract: {key: Postgres}
