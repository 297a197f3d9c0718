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
        # The Service and the Secret that the official manifests and chart create.
        - name: OP_CONNECT_HOST
          value: http://onepassword-connect:8080
        - name: OP_CONNECT_TOKEN
          valueFrom:
            secretKeyRef:
              name: onepassword-token
              key: token
        # Whoever can create an item or a workload in these namespaces can read all that the token sees.
        # "*" is what the official operator does. Narrow it to globs such as "team-a,shop-*".
        - name: SHARED_CONNECT_NAMESPACES
          value: "*"
        - name: PROPAGATE_LABELS
          value: "*"
