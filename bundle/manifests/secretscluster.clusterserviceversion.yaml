apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    alm-examples: |-
      [
        {
          "apiVersion": "onepassword.com/v1",
          "kind": "OnePasswordItem",
          "metadata": {
            "name": "db"
          },
          "spec": {
            "itemPath": "vaults/Prod/items/Postgres"
          }
        },
        {
          "apiVersion": "onepassword.com/v1",
          "kind": "OnePasswordPush",
          "metadata": {
            "name": "cache"
          },
          "spec": {
            "generate": {
              "password": {}
            },
            "itemPath": "vaults/Generated/items/Cache"
          }
        },
        {
          "apiVersion": "onepassword.com/v1",
          "kind": "SecretsCluster",
          "metadata": {
            "name": "main"
          },
          "spec": {}
        }
      ]
    capabilities: Basic Install
    categories: Security
    containerImage: ghcr.io/secretscluster/operator:v0.1.0
    createdAt: "2027-01-01T03:32:15Z"
    description: Keeps Secrets in step with 1Password, through a Connect server per
      tenant.
    olm.skipRange: <0.1.0
    operatorframework.io/suggested-namespace: secretscluster-system
    operators.operatorframework.io/builder: operator-sdk-unknown
    operators.operatorframework.io/project_layout: go.kubebuilder.io/v4
    repository: https://github.com/secretscluster/operator
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/arch.ppc64le: supported
    operatorframework.io/arch.s390x: supported
    operatorframework.io/os.linux: supported
  name: secretscluster.v0.1.0
  namespace: placeholder
spec:
  apiservicedefinitions: {}
  customresourcedefinitions:
    owned:
    - description: Keeps a Secret in step with 1Password.
      displayName: OnePassword Item
      kind: OnePasswordItem
      name: onepassworditems.onepassword.com
      resources:
      - kind: Secret
        name: ""
        version: v1
      specDescriptors:
      - description: The item, as vaults/VAULT/items/ITEM or op://VAULT/ITEM.
        displayName: Item path
        path: itemPath
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The Secret to write, by default named as this object.
        displayName: Secret name
        path: secretName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The SecretsCluster to read through, where the namespace has several.
        displayName: SecretsCluster
        path: secretsClusterRef.name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Whether that SecretsCluster is in the operator's namespace.
        displayName: Shared
        path: secretsClusterRef.shared
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Several items, by path or by tags, that give one flat set of
          values.
        displayName: More items
        path: from
      - description: Sync, Merge for a Secret that others write too, or CreateOnce.
        displayName: Write policy
        path: writePolicy
      - description: Takes over an existing Secret whose data is already the same.
        displayName: Adopt
        path: adopt
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Maps keys of the Secret to fields or op:// references.
        displayName: Keys
        path: data
      - description: The Secret's labels, annotations and templated keys.
        displayName: Template
        path: template
      - description: Whether the Secret goes with this object.
        displayName: Deletion policy
        path: deletionPolicy
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Delete
        - urn:alm:descriptor:com.tectonic.ui:select:Retain
      - description: Stops syncing and repairing the Secret.
        displayName: Suspend
        path: suspend
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      statusDescriptors:
      - description: Ready, with the cause and the next step where it is false.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: The Secret that was last written.
        displayName: Secret
        path: secretName
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:Secret
      - description: When the Secret's data last changed.
        displayName: Last change
        path: lastChangeTime
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1
    - description: Copies a Secret to 1Password, and generates values that an item
        lacks.
      displayName: OnePassword Push
      kind: OnePasswordPush
      name: onepasswordpushes.onepassword.com
      resources:
      - kind: Secret
        name: ""
        version: v1
      specDescriptors:
      - description: The item to write, as vaults/VAULT/items/ITEM or op://VAULT/ITEM.
        displayName: Item path
        path: itemPath
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The Secret to copy.
        displayName: Secret
        path: secretName
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:Secret
      - description: Maps the label of a field to the recipe of a random value.
        displayName: Generated fields
        path: generate
      - description: Allows writing to an item that this object did not create.
        displayName: Adopt
        path: adopt
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Stops writing.
        displayName: Suspend
        path: suspend
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      statusDescriptors:
      - description: Ready, with the cause and the next step where it is false.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: When a write last arrived.
        displayName: Last push
        path: lastPushTime
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1
    - description: Gives its namespace a 1Password Connect server and a token.
      displayName: Secrets Cluster
      kind: SecretsCluster
      name: secretsclusters.onepassword.com
      resources:
      - kind: Deployment
        name: ""
        version: v1
      - kind: Service
        name: ""
        version: v1
      - kind: ServiceAccount
        name: ""
        version: v1
      - kind: Secret
        name: ""
        version: v1
      - kind: NetworkPolicy
        name: ""
        version: v1
      - kind: PodDisruptionBudget
        name: ""
        version: v1
      specDescriptors:
      - description: The Secret with the Connect access token, by default onepassword-token.
        displayName: Token Secret
        path: tokenSecretRef.name
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:Secret
      - description: The Secret with the server's credentials file, by default op-credentials.
        displayName: Credentials Secret
        path: connect.credentialsSecretRef.name
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:Secret
      - description: The number of Connect pods.
        displayName: Replicas
        path: connect.replicas
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:podCount
      - description: A Connect server that runs elsewhere, instead of a managed one.
        displayName: External server
        path: external.url
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: How often Connect is asked for changes, from 1s to 24h.
        displayName: Refresh interval
        path: refreshInterval
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The vaults that items may read. Unset, all that the token sees.
        displayName: Allowed vaults
        path: vaults
      - description: The vaults that pushes may write to. Unset, there are none.
        displayName: Writable vaults
        path: writableVaults
      - description: Globs of the other namespaces to serve. It is honoured only in
          the operator's namespace.
        displayName: Shared with
        path: shareWith.namespaces
      - description: Whether workloads roll when a Secret that they use changes.
        displayName: Roll workloads
        path: autoRestart
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Stops polling, and leaves the server and all Secrets as they
          are.
        displayName: Suspend
        path: suspend
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      statusDescriptors:
      - description: Ready, ConnectAvailable and Authenticated.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: The URL at which the operator reaches Connect.
        displayName: Endpoint
        path: endpoint
        x-descriptors:
        - urn:alm:descriptor:text
      - description: When the token expires, if it does.
        displayName: Token expires
        path: tokenExpiresAt
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1
  description: |
    SecretsCluster keeps Kubernetes Secrets in step with 1Password.

    * A **SecretsCluster** deploys a 1Password Connect server in its own namespace, so each tenant has its
      own server and token. It needs the Secrets `op-credentials` (key `1password-credentials.json`) and
      `onepassword-token` (key `token`) there.
    * A **OnePasswordItem** becomes a Secret, and can roll the workloads that use it. The manifests of the
      official 1Password operator work unchanged.

    1Password publishes no Connect images for ppc64le and s390x. There, use a Connect server that runs elsewhere.

    This project is not affiliated with 1Password.
  displayName: SecretsCluster
  icon:
  - base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMxNDUzMmQiLz48ZyBmaWxsPSJub25lIiBzdHJva2U9IiNiYmY3ZDAiIHN0cm9rZS13aWR0aD0iMyIgc3Ryb2tlLWxpbmVqb2luPSJyb3VuZCIgc3Ryb2tlLWxpbmVjYXA9InJvdW5kIj48cGF0aCBkPSJNMzIgN2wxMCA2djExbC0xMCA2LTEwLTZWMTN6TTIwIDI5bDEwIDZ2MTFsLTEwIDYtMTAtNlYzNXpNNDQgMjlsMTAgNnYxMWwtMTAgNi0xMC02VjM1eiIvPjxwYXRoIGQ9Ik0zMiAxNnY1TTIwIDM4djVNNDQgMzh2NSIgc3Ryb2tlPSIjZmFjYzE1IiBzdHJva2Utd2lkdGg9IjQiLz48L2c+PC9zdmc+Cg==
    mediatype: image/svg+xml
  install:
    spec:
      clusterPermissions:
      - rules:
        - apiGroups:
          - authentication.k8s.io
          resources:
          - tokenreviews
          verbs:
          - create
        - apiGroups:
          - authorization.k8s.io
          resources:
          - subjectaccessreviews
          verbs:
          - create
        serviceAccountName: secretscluster-controller-manager
      deployments:
      - label:
          app.kubernetes.io/name: secretscluster
          control-plane: controller-manager
        name: secretscluster-controller-manager
        spec:
          replicas: 1
          selector:
            matchLabels:
              app.kubernetes.io/name: secretscluster
              control-plane: controller-manager
          strategy: {}
          template:
            metadata:
              labels:
                app.kubernetes.io/name: secretscluster
                control-plane: controller-manager
            spec:
              containers:
              - args:
                - --leader-elect
                - --health-probe-bind-address=:8081
                - --metrics-bind-address=:8443
                command:
                - /manager
                env:
                - name: RELATED_IMAGE_GATEWAY
                  value: ghcr.io/secretscluster/operator:v0.1.0
                - name: WATCH_NAMESPACE
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['olm.targetNamespaces']
                - name: POD_NAMESPACE
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.namespace
                - name: MEMORY_LIMIT
                  valueFrom:
                    resourceFieldRef:
                      divisor: "1"
                      resource: limits.memory
                - name: RELATED_IMAGE_CONNECT_API
                  value: docker.io/1password/connect-api:1.8.2
                - name: RELATED_IMAGE_CONNECT_SYNC
                  value: docker.io/1password/connect-sync:1.8.2
                image: ghcr.io/secretscluster/operator:v0.1.0
                livenessProbe:
                  httpGet:
                    path: /healthz
                    port: health
                  initialDelaySeconds: 15
                  periodSeconds: 20
                  timeoutSeconds: 5
                name: manager
                ports:
                - containerPort: 8443
                  name: metrics
                - containerPort: 8081
                  name: health
                readinessProbe:
                  httpGet:
                    path: /readyz
                    port: health
                  periodSeconds: 10
                  timeoutSeconds: 5
                resources:
                  limits:
                    memory: 384Mi
                  requests:
                    cpu: 20m
                    memory: 96Mi
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
              securityContext:
                runAsNonRoot: true
                seccompProfile:
                  type: RuntimeDefault
              serviceAccountName: secretscluster-controller-manager
              terminationGracePeriodSeconds: 40
      permissions:
      - rules:
        - apiGroups:
          - coordination.k8s.io
          resources:
          - leases
          verbs:
          - create
        - apiGroups:
          - coordination.k8s.io
          resourceNames:
          - secretscluster.onepassword.com
          resources:
          - leases
          verbs:
          - get
          - update
        - apiGroups:
          - ""
          resources:
          - events
          verbs:
          - create
        - apiGroups:
          - ""
          resources:
          - events
          verbs:
          - create
          - patch
        - apiGroups:
          - ""
          resources:
          - secrets
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - ""
          resources:
          - serviceaccounts
          - services
          verbs:
          - create
          - delete
          - list
          - update
          - watch
        - apiGroups:
          - apps
          resources:
          - controllerrevisions
          - replicasets
          verbs:
          - list
        - apiGroups:
          - apps
          resources:
          - daemonsets
          - statefulsets
          verbs:
          - get
          - list
          - patch
          - watch
        - apiGroups:
          - apps
          resources:
          - deployments
          verbs:
          - create
          - delete
          - get
          - list
          - patch
          - update
          - watch
        - apiGroups:
          - argoproj.io
          resources:
          - rollouts
          verbs:
          - get
          - list
          - patch
        - apiGroups:
          - batch
          resources:
          - cronjobs
          verbs:
          - list
          - watch
        - apiGroups:
          - networking.k8s.io
          resources:
          - networkpolicies
          verbs:
          - create
          - delete
          - list
          - update
          - watch
        - apiGroups:
          - onepassword.com
          resources:
          - onepassworditems
          verbs:
          - create
          - delete
          - get
          - list
          - patch
          - watch
        - apiGroups:
          - onepassword.com
          resources:
          - onepassworditems/status
          - onepasswordpushes/status
          - secretsclusters/status
          verbs:
          - update
        - apiGroups:
          - onepassword.com
          resources:
          - onepasswordpushes
          - secretsclusters
          verbs:
          - list
          - watch
        - apiGroups:
          - policy
          resources:
          - poddisruptionbudgets
          verbs:
          - create
          - delete
          - list
          - update
          - watch
        serviceAccountName: secretscluster-controller-manager
    strategy: deployment
  installModes:
  - supported: true
    type: OwnNamespace
  - supported: true
    type: SingleNamespace
  - supported: true
    type: MultiNamespace
  - supported: true
    type: AllNamespaces
  keywords:
  - 1password
  - secrets
  - connect
  links:
  - name: Documentation
    url: https://github.com/secretscluster/operator/tree/main/docs
  maturity: alpha
  minKubeVersion: 1.30.0
  provider:
    name: The SecretsCluster Authors
    url: https://github.com/secretscluster/operator
  relatedImages:
  - image: ghcr.io/secretscluster/operator:v0.1.0
    name: gateway
  - image: docker.io/1password/connect-api:1.8.2
    name: connect-api
  - image: docker.io/1password/connect-sync:1.8.2
    name: connect-sync
  version: 0.1.0
