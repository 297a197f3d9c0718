---
apiVersion: generators.external-secrets.io/v1alpha1
kind: Password
metadata:
  name: password32
spec: {length: 32, symbols: 0}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: keys
spec:
  refreshInterval: "0"
  secretStoreRef: {kind: ClusterSecretStore, name: 1password}
  target:
    template:
      data:
        SESSION_KEY: "{{ .key }}"
        URL: "db://{{ .key }}@{{ .password }}"
  dataFrom:
    - extract: {key: Postgres}
    - sourceRef:
        generatorRef: {apiVersion: generators.external-secrets.io/v1alpha1, kind: Password, name: password32}
      rewrite: [{regexp: {source: password, target: key}}]
