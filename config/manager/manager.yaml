apiVersion: apps/v1
kind: Deployment
metadata:
  name: secretscluster-controller-manager
  labels:
    app.kubernetes.io/name: secretscluster
    control-plane: controller-manager
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: secretscluster
      control-plane: controller-manager
  template:
    metadata:
      # The NetworkPolicy of each managed Connect server admits the pods with these labels.
      labels:
        app.kubernetes.io/name: secretscluster
        control-plane: controller-manager
    spec:
      serviceAccountName: secretscluster-controller-manager
      # No uid is set: the image has a numeric user, and OpenShift picks its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: manager
        image: ghcr.io/secretscluster/operator:v0.1.0
        command:
        - /manager
        args:
        - --leader-elect
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8443
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: WATCH_NAMESPACE
          value: ""
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef:
              resource: limits.memory
              divisor: "1"
        - name: RELATED_IMAGE_CONNECT_API
          value: docker.io/1password/connect-api:1.8.2
        - name: RELATED_IMAGE_CONNECT_SYNC
          value: docker.io/1password/connect-sync:1.8.2
        # The gateway is in the operator's own image.
        - name: RELATED_IMAGE_GATEWAY
          value: ghcr.io/secretscluster/operator:v0.1.0
        ports:
        - name: metrics
          containerPort: 8443
        - name: health
          containerPort: 8081
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          initialDelaySeconds: 15
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 20m
            memory: 96Mi
          limits:
            memory: 384Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
      # Longer than the 30 s that the manager waits for a write under way.
      terminationGracePeriodSeconds: 40
