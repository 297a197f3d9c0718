# A ServiceMonitor and alert rules for the Prometheus Operator, and a dashboard for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- service_monitor.yaml
- alerts.yaml
configMapGenerator:
- name: secretscluster-dashboard
  namespace: secretscluster-system
  files:
  - secretscluster.json=dashboard.json
  options:
    disableNameSuffixHash: true
    labels:
      app.kubernetes.io/name: secretscluster
      grafana_dashboard: "1"
