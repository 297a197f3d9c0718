{{- with include "secretscluster.sharedCluster" . }}
{{- if not (include "secretscluster.leavesSharedCluster" $) }}
{{ . }}
{{- else }}
{{- $name := printf "%s-secretscluster-initial" $.Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
rules:
- apiGroups: [onepassword.com]
  resources: [secretsclusters]
  resourceNames: [{{ (fromYaml .).metadata.name | quote }}]
  verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: secretscluster-controller-manager, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
