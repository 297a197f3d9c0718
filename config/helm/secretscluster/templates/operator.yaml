{{- range splitList "\n---\n" (include "secretscluster.file" (list $ "operator.yaml")) }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "Deployment" }}{{ include "secretscluster.configure" (list $ $object) }}{{ end }}
{{- if and $.Values.watchNamespaces (eq $object.kind "ClusterRoleBinding") (hasSuffix "-secretscluster-manager" $object.metadata.name) }}
{{- /* Shared SecretsClusters are in the release's own namespace. */}}
{{- range append $.Values.watchNamespaces $.Release.Namespace | uniq }}
{{- if or (eq . $.Release.Namespace) (include "secretscluster.canBind" .) }}
---
{{ toYaml (mergeOverwrite (deepCopy $object) (dict "kind" "RoleBinding" "metadata" (dict "namespace" .))) }}
{{- end }}
{{- end }}
{{- else }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- if .Values.namespaceAutoRestart }}
---
{{ include "secretscluster.file" (list $ "namespace-auto-restart.yaml") }}
{{- end }}
