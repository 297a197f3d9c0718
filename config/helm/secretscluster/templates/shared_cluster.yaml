{{- /* `helm upgrade --reuse-values` from an earlier chart has no such value. */}}
{{- $shared := .Values.sharedCluster | default dict }}
{{- if $shared.create }}
{{- if not (hasKey (dig "spec" "shareWith" dict $shared | default dict) "namespaces") }}
{{- fail "sharedCluster needs the namespaces to serve; set sharedCluster.spec.shareWith.namespaces, as in {team-*}" }}
{{- end }}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "secretsclusters.onepassword.com" }}
apiVersion: onepassword.com/v1
kind: SecretsCluster
metadata:
  name: {{ $shared.name | default "default" | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: secretscluster
    app.kubernetes.io/managed-by: Helm
  annotations:
    meta.helm.sh/release-name: {{ .Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ .Release.Namespace | quote }}
    {{- /*
    Helm cannot install an object together with its CRD. Until the CRD has shareWith, the object is a hook, which
    carries the marks above so that the next upgrade takes it over. `helm template` sees no cluster, and no hook.
    Only with `--wait` does Helm let the CRD become established before it runs the hook.
    */}}
    {{- if and (lookup "v1" "Namespace" "" "kube-system") (not (contains "shareWith" (toJson $crd))) }}
    helm.sh/hook: post-install,post-upgrade
    # The default policy would first delete a SecretsCluster of this name.
    helm.sh/hook-delete-policy: hook-failed
    {{- end }}
spec:
  {{- toYaml $shared.spec | nindent 2 }}
{{- end }}
