apiVersion: v1
kind: Service
metadata:
  name: secretscluster-metrics
  labels:
    app.kubernetes.io/name: secretscluster
    control-plane: controller-manager
spec:
  selector:
    app.kubernetes.io/name: secretscluster
    control-plane: controller-manager
  ports:
  - name: https
    port: 8443
    targetPort: metrics
