# Has the ServiceMonitor take its token from a Secret. OpenShift's monitoring, and any Prometheus that denies
# access to its file system, skip one with bearerTokenFile. List it after the component monitoring.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- scraper.yaml
patches:
- target: {kind: ServiceMonitor, name: secretscluster}
  patch: |-
    - {op: remove, path: /spec/endpoints/0/bearerTokenFile}
    - {op: add, path: /spec/endpoints/0/authorization, value: {credentials: {name: secretscluster-metrics, key: token}}}
