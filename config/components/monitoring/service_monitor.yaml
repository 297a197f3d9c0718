apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: secretscluster
  namespace: secretscluster-system
  labels:
    app.kubernetes.io/name: secretscluster
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: secretscluster
      control-plane: controller-manager
  endpoints:
  - port: https
    path: /metrics
    scheme: https
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      # The certificate is self-signed unless --metrics-cert-path gives one.
      insecureSkipVerify: true
