# The input of `make bundle`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/secretscluster.clusterserviceversion.yaml
- ../default
- ../samples
patches:
# A Role goes under the CSV's permissions, which OLM grants in the OperatorGroup's namespaces only.
- target: {kind: ClusterRole, name: secretscluster-system-secretscluster-manager}
  options: {allowKindChange: true}
  patch: |-
    - {op: replace, path: /kind, value: Role}
- target: {kind: ClusterRoleBinding, name: secretscluster-system-secretscluster-manager}
  options: {allowKindChange: true}
  patch: |-
    - {op: replace, path: /kind, value: RoleBinding}
    - {op: replace, path: /roleRef/kind, value: Role}
- target: {kind: Namespace}
  patch: |-
    {$patch: delete, apiVersion: v1, kind: Namespace, metadata: {name: any}}
- patch: |-
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: secretscluster-controller-manager, namespace: secretscluster-system}
    spec:
      template:
        spec:
          containers:
          - name: manager
            env:
            - name: WATCH_NAMESPACE
              value: null
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['olm.targetNamespaces']
