apiVersion: apps/v1
kind: Deployment
metadata:
  name: secretscluster-controller-manager
  namespace: secretscluster-system
spec:
  template:
    spec:
      containers:
      - name: manager
        env:
        - {name: OP_CONNECT_HOST, $patch: delete}
        - {name: OP_CONNECT_TOKEN, $patch: delete}
        # The Secret that the official manifests and chart use.
        - name: OP_SERVICE_ACCOUNT_TOKEN
          valueFrom:
            secretKeyRef:
              name: onepassword-service-account-token
              key: token
        # The gateway runs in this container too.
        resources:
          requests:
            memory: 224Mi
          limits:
            memory: 640Mi
