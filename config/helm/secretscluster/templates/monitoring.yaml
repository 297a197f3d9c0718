{{- range $value, $file := dict "serviceMonitor" "service_monitor.yaml" "alerts" "alerts.yaml" }}
{{- if or (get $.Values.monitoring $value) (and (eq $value "serviceMonitor") $.Values.monitoring.tokenFromSecret) }}
{{- $object := include "secretscluster.file" (list $ $file) | fromYaml }}
{{- $_ := merge $object.metadata.labels $.Values.monitoring.labels }}
{{- if and (eq $object.kind "ServiceMonitor") $.Values.monitoring.tokenFromSecret }}
{{- $endpoint := unset (first $object.spec.endpoints) "bearerTokenFile" }}
{{- $_ = set $endpoint "authorization" (dict "credentials" (dict "name" "secretscluster-metrics" "key" "token")) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.tokenFromSecret }}
---
{{ include "secretscluster.file" (list $ "scraper.yaml") }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: secretscluster-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict "app.kubernetes.io/name" "secretscluster" "grafana_dashboard" "1") .Values.monitoring.labels | toYaml | nindent 4 }}
data:
  secretscluster.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
