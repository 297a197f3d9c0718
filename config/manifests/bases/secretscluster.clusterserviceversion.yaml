apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: secretscluster.v0.0.0
  namespace: placeholder
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/arch.ppc64le: supported
    operatorframework.io/arch.s390x: supported
    operatorframework.io/os.linux: supported
  annotations:
    alm-examples: '[]'
    capabilities: Basic Install
    categories: Security
    description: Keeps Secrets in step with 1Password, through a Connect server per tenant.
    repository: https://github.com/secretscluster/operator
    operatorframework.io/suggested-namespace: secretscluster-system
spec:
  displayName: SecretsCluster
  version: 0.0.0
  maturity: alpha
  minKubeVersion: 1.30.0
  description: |
    SecretsCluster keeps Kubernetes Secrets in step with 1Password.

    * A **SecretsCluster** deploys a 1Password Connect server in its own namespace, so each tenant has its
      own server and token. It needs the Secrets `op-credentials` (key `1password-credentials.json`) and
      `onepassword-token` (key `token`) there.
    * A **OnePasswordItem** becomes a Secret, and can roll the workloads that use it. The manifests of the
      official 1Password operator work unchanged.

    1Password publishes no Connect images for ppc64le and s390x. There, use a Connect server that runs elsewhere.

    This project is not affiliated with 1Password.
  icon:
  # config/manifests/icon.svg
  - mediatype: image/svg+xml
    base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMxNDUzMmQiLz48ZyBmaWxsPSJub25lIiBzdHJva2U9IiNiYmY3ZDAiIHN0cm9rZS13aWR0aD0iMyIgc3Ryb2tlLWxpbmVqb2luPSJyb3VuZCIgc3Ryb2tlLWxpbmVjYXA9InJvdW5kIj48cGF0aCBkPSJNMzIgN2wxMCA2djExbC0xMCA2LTEwLTZWMTN6TTIwIDI5bDEwIDZ2MTFsLTEwIDYtMTAtNlYzNXpNNDQgMjlsMTAgNnYxMWwtMTAgNi0xMC02VjM1eiIvPjxwYXRoIGQ9Ik0zMiAxNnY1TTIwIDM4djVNNDQgMzh2NSIgc3Ryb2tlPSIjZmFjYzE1IiBzdHJva2Utd2lkdGg9IjQiLz48L2c+PC9zdmc+Cg==
  keywords: [1password, secrets, connect]
  provider:
    name: The SecretsCluster Authors
    url: https://github.com/secretscluster/operator
  links:
  - name: Documentation
    url: https://github.com/secretscluster/operator/tree/main/docs
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: SingleNamespace, supported: true}
  - {type: MultiNamespace, supported: true}
  - {type: AllNamespaces, supported: true}
  install:
    strategy: deployment
    spec:
      deployments: []
  apiservicedefinitions: {}
  customresourcedefinitions:
    owned:
    - name: secretsclusters.onepassword.com
      kind: SecretsCluster
      version: v1
      displayName: Secrets Cluster
      description: Gives its namespace a 1Password Connect server and a token.
      resources:
      - {kind: Deployment, version: v1, name: ""}
      - {kind: Service, version: v1, name: ""}
      - {kind: ServiceAccount, version: v1, name: ""}
      - {kind: Secret, version: v1, name: ""}
      - {kind: NetworkPolicy, version: v1, name: ""}
      - {kind: PodDisruptionBudget, version: v1, name: ""}
      specDescriptors:
      - path: tokenSecretRef.name
        displayName: Token Secret
        description: The Secret with the Connect access token, by default onepassword-token.
        x-descriptors: ['urn:alm:descriptor:io.kubernetes:Secret']
      - path: connect.credentialsSecretRef.name
        displayName: Credentials Secret
        description: The Secret with the server's credentials file, by default op-credentials.
        x-descriptors: ['urn:alm:descriptor:io.kubernetes:Secret']
      - path: connect.replicas
        displayName: Replicas
        description: The number of Connect pods.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:podCount']
      - path: external.url
        displayName: External server
        description: A Connect server that runs elsewhere, instead of a managed one.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:text']
      - path: refreshInterval
        displayName: Refresh interval
        description: How often Connect is asked for changes, from 1s to 24h.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:text']
      - path: vaults
        displayName: Allowed vaults
        description: The vaults that items may read. Unset, all that the token sees.
      - path: writableVaults
        displayName: Writable vaults
        description: The vaults that pushes may write to. Unset, there are none.
      - path: shareWith.namespaces
        displayName: Shared with
        description: Globs of the other namespaces to serve. It is honoured only in the operator's namespace.
      - path: autoRestart
        displayName: Roll workloads
        description: Whether workloads roll when a Secret that they use changes.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:booleanSwitch']
      - path: suspend
        displayName: Suspend
        description: Stops polling, and leaves the server and all Secrets as they are.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:booleanSwitch']
      statusDescriptors:
      - path: conditions
        displayName: Conditions
        description: Ready, ConnectAvailable and Authenticated.
        x-descriptors: ['urn:alm:descriptor:io.kubernetes.conditions']
      - path: endpoint
        displayName: Endpoint
        description: The URL at which the operator reaches Connect.
        x-descriptors: ['urn:alm:descriptor:text']
      - path: tokenExpiresAt
        displayName: Token expires
        description: When the token expires, if it does.
        x-descriptors: ['urn:alm:descriptor:text']
    - name: onepassworditems.onepassword.com
      kind: OnePasswordItem
      version: v1
      displayName: OnePassword Item
      description: Keeps a Secret in step with 1Password.
      resources:
      - {kind: Secret, version: v1, name: ""}
      specDescriptors:
      - path: itemPath
        displayName: Item path
        description: The item, as vaults/VAULT/items/ITEM or op://VAULT/ITEM.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:text']
      - path: secretName
        displayName: Secret name
        description: The Secret to write, by default named as this object.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:text']
      - path: secretsClusterRef.name
        displayName: SecretsCluster
        description: The SecretsCluster to read through, where the namespace has several.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:text']
      - path: secretsClusterRef.shared
        displayName: Shared
        description: Whether that SecretsCluster is in the operator's namespace.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:booleanSwitch']
      - path: from
        displayName: More items
        description: Several items, by path or by tags, that give one flat set of values.
      - path: writePolicy
        displayName: Write policy
        description: Sync, Merge for a Secret that others write too, or CreateOnce.
      - path: adopt
        displayName: Adopt
        description: Takes over an existing Secret whose data is already the same.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:booleanSwitch']
      - path: data
        displayName: Keys
        description: Maps keys of the Secret to fields or op:// references.
      - path: template
        displayName: Template
        description: The Secret's labels, annotations and templated keys.
      - path: deletionPolicy
        displayName: Deletion policy
        description: Whether the Secret goes with this object.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:select:Delete', 'urn:alm:descriptor:com.tectonic.ui:select:Retain']
      - path: suspend
        displayName: Suspend
        description: Stops syncing and repairing the Secret.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:booleanSwitch']
      statusDescriptors:
      - path: conditions
        displayName: Conditions
        description: Ready, with the cause and the next step where it is false.
        x-descriptors: ['urn:alm:descriptor:io.kubernetes.conditions']
      - path: secretName
        displayName: Secret
        description: The Secret that was last written.
        x-descriptors: ['urn:alm:descriptor:io.kubernetes:Secret']
      - path: lastChangeTime
        displayName: Last change
        description: When the Secret's data last changed.
        x-descriptors: ['urn:alm:descriptor:text']
    - name: onepasswordpushes.onepassword.com
      kind: OnePasswordPush
      version: v1
      displayName: OnePassword Push
      description: Copies a Secret to 1Password, and generates values that an item lacks.
      resources:
      - {kind: Secret, version: v1, name: ""}
      specDescriptors:
      - path: itemPath
        displayName: Item path
        description: The item to write, as vaults/VAULT/items/ITEM or op://VAULT/ITEM.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:text']
      - path: secretName
        displayName: Secret
        description: The Secret to copy.
        x-descriptors: ['urn:alm:descriptor:io.kubernetes:Secret']
      - path: generate
        displayName: Generated fields
        description: Maps the label of a field to the recipe of a random value.
      - path: adopt
        displayName: Adopt
        description: Allows writing to an item that this object did not create.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:booleanSwitch']
      - path: suspend
        displayName: Suspend
        description: Stops writing.
        x-descriptors: ['urn:alm:descriptor:com.tectonic.ui:booleanSwitch']
      statusDescriptors:
      - path: conditions
        displayName: Conditions
        description: Ready, with the cause and the next step where it is false.
        x-descriptors: ['urn:alm:descriptor:io.kubernetes.conditions']
      - path: lastPushTime
        displayName: Last push
        description: When a write last arrived.
        x-descriptors: ['urn:alm:descriptor:text']
