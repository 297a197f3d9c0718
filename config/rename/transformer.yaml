apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: cluster-scoped-names
replacements:
- source:
    kind: ServiceAccount
    name: secretscluster-controller-manager
    fieldPath: metadata.namespace
  targets:
  - select:
      kind: ClusterRole
      labelSelector: app.kubernetes.io/name=secretscluster
    fieldPaths: [metadata.name]
    options: {delimiter: -secretscluster-, index: 0}
  - select:
      kind: ClusterRoleBinding
      labelSelector: app.kubernetes.io/name=secretscluster
    fieldPaths: [metadata.name, roleRef.name]
    options: {delimiter: -secretscluster-, index: 0}
  - select:
      kind: PrometheusRule
      labelSelector: app.kubernetes.io/name=secretscluster
    fieldPaths: ['spec.groups.0.rules.[alert=SecretsClusterNoLeader].expr']
    options: {delimiter: '"', index: 1}
  - select:
      kind: PrometheusRule
      labelSelector: app.kubernetes.io/name=secretscluster
    fieldPaths: ['spec.groups.0.rules.[alert=SecretsClusterNoLeader].labels.namespace']
