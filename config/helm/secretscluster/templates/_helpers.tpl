{{/*
The objects in files/ are generated from the rest of config/ by `make manifests`, so that the chart installs
what `make deploy` does. The templates only apply the values to them.
*/}}

{{/* The text of a file in files/, moved to the release's namespace. Takes (list $ NAME). */}}
{{- define "secretscluster.file" -}}
{{- $ := index . 0 -}}
{{- $.Files.Get (print "files/" (index . 1))
  | replace "name: secretscluster-system-" (printf "name: %s-" $.Release.Namespace)
  | replace "namespace=\"secretscluster-system\"" (printf "namespace=%q" $.Release.Namespace)
  | replace "namespace: secretscluster-system\n" (printf "namespace: %q\n" $.Release.Namespace) -}}
{{- end -}}

{{/* The operator's variables that the values set, as a map. */}}
{{- define "secretscluster.variables" -}}
WATCH_NAMESPACE: {{ join "," .watchNamespaces | quote }}
{{- with .pollingInterval }}
POLLING_INTERVAL: {{ int . | quote }}
{{- end }}
{{- if .autoRestart }}
AUTO_RESTART: "true"
{{- end }}
{{- with .maxRolloutsPerMinute }}
MAX_ROLLOUTS_PER_MINUTE: {{ int . | quote }}
{{- end }}
{{- with .namespaceMemoryQuota }}
NAMESPACE_MEMORY_QUOTA: {{ quote . }}
{{- end }}
{{- if .allowEmptyValues }}
ALLOW_EMPTY_VALUES: "true"
{{- end }}
{{- with .propagateLabels }}
PROPAGATE_LABELS: {{ join "," . | quote }}
{{- end }}
{{- with .propagateAnnotations }}
ENABLE_ANNOTATIONS: {{ join "," . | quote }}
{{- end }}
{{- $hosts := .allowedConnectHosts }}
{{- $shared := .sharedCluster | default dict }}
{{- with and $shared.create (dig "spec" "external" "url" "" $shared) }}
  {{- if and (not $hosts) $.sharedConnect.host }}{{ $hosts = list (urlParse $.sharedConnect.host).hostname }}{{ end }}
  {{- $hosts = append $hosts (urlParse .).hostname | uniq }}
{{- end }}
{{- with $hosts }}
ALLOWED_CONNECT_HOSTS: {{ join "," . | quote }}
{{- end }}
{{- if .sharedConnect.host }}
OP_CONNECT_HOST: {{ .sharedConnect.host | quote }}
{{- end }}
{{- $account := .sharedConnect.serviceAccount | default dict }}
{{- if and $account.enabled .sharedConnect.host }}
{{- fail "set either sharedConnect.host or sharedConnect.serviceAccount.enabled" }}
{{- end }}
{{- if or .sharedConnect.host $account.enabled }}
SHARED_CONNECT_NAMESPACES: {{ join "," .sharedConnect.namespaces | quote }}
{{- end }}
{{- with and $account.enabled $account.dailyRequests }}
DAILY_REQUESTS: {{ int . | quote }}
{{- end }}
{{- with .connectImages.api }}
RELATED_IMAGE_CONNECT_API: {{ quote . }}
{{- end }}
{{- with .connectImages.sync }}
RELATED_IMAGE_CONNECT_SYNC: {{ quote . }}
{{- end }}
{{- end -}}

{{/* Applies the values to the Deployment, in place. Takes (list $ DEPLOYMENT). */}}
{{- define "secretscluster.configure" -}}
{{- $ := index . 0 -}}
{{- $deployment := index . 1 -}}
{{- $v := $.Values -}}
{{- $pod := $deployment.spec.template -}}
{{- $container := first $pod.spec.containers -}}

{{- $_ := set $deployment.spec "replicas" $v.replicas -}}
{{- $_ = merge $pod.metadata.labels $v.podLabels -}}
{{- with $v.podAnnotations }}{{ $_ = set $pod.metadata "annotations" . }}{{ end -}}
{{- range list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" -}}
  {{- if get $v . }}{{ $_ = set $pod.spec . (get $v .) }}{{ end -}}
{{- end -}}

{{- $image := printf "%s:%s" $v.image.repository (default $.Chart.AppVersion $v.image.tag) -}}
{{- with $v.image.digest }}{{ $image = printf "%s@%s" $v.image.repository . }}{{ end -}}
{{- $_ = set $container "image" $image -}}
{{- with $v.image.pullPolicy }}{{ $_ = set $container "imagePullPolicy" . }}{{ end -}}
{{- $_ = set $container "args" (concat $container.args $v.extraArgs) -}}
{{- $account := $v.sharedConnect.serviceAccount | default dict -}}
{{- if $account.enabled -}}
  {{- $_ = mergeOverwrite $container.resources (dict "requests" (dict "memory" "224Mi") "limits" (dict "memory" "640Mi")) -}}
{{- end -}}
{{- $_ = mergeOverwrite $container.resources $v.resources -}}

{{- /* A later variable takes the place of an earlier one of its name. */ -}}
{{- $all := append $container.env (dict "name" "RELATED_IMAGE_GATEWAY" "value" $image) -}}
{{- range $name, $value := include "secretscluster.variables" $v | fromYaml -}}
  {{- $all = append $all (dict "name" $name "value" $value) -}}
{{- end -}}
{{- if $v.sharedConnect.host -}}
  {{- $all = append $all (dict "name" "OP_CONNECT_TOKEN" "valueFrom" (dict "secretKeyRef" $v.sharedConnect.tokenSecret)) -}}
{{- end -}}
{{- if $account.enabled -}}
  {{- $secret := merge dict ($account.tokenSecret | default dict) (dict "name" "onepassword-service-account-token" "key" "token") -}}
  {{- $all = append $all (dict "name" "OP_SERVICE_ACCOUNT_TOKEN" "valueFrom" (dict "secretKeyRef" $secret)) -}}
{{- end -}}
{{- if include "secretscluster.leavesSharedCluster" $ -}}
  {{- $all = append $all (dict "name" "INITIAL_SECRETSCLUSTER" "value" (include "secretscluster.sharedCluster" $ | fromYaml | toJson | b64enc)) -}}
{{- end -}}
{{- $names := list -}}
{{- $byName := dict -}}
{{- range concat $all $v.extraEnv -}}
  {{- $names = append $names .name -}}
  {{- $_ = set $byName .name . -}}
{{- end -}}
{{- $env := list -}}
{{- range uniq $names }}{{ $env = append $env (get $byName .) }}{{ end -}}
{{- $_ = set $container "env" $env -}}
{{- end -}}

{{/* "true" for a namespace that can be bound now. `helm template` sees no cluster, and binds all. */}}
{{- define "secretscluster.canBind" -}}
{{- $namespace := lookup "v1" "Namespace" "" . -}}
{{- if or (and $namespace (not $namespace.metadata.deletionTimestamp)) (not (lookup "v1" "Namespace" "" "kube-system")) }}true{{ end -}}
{{- end -}}

{{/* The shared SecretsCluster, or nothing. Its marks let an upgrade take it over from the operator. */}}
{{- define "secretscluster.sharedCluster" -}}
{{- /* `helm upgrade --reuse-values` from an earlier chart has no such value. */}}
{{- $shared := .Values.sharedCluster | default dict }}
{{- if $shared.create }}
{{- $shareWith := dig "spec" "shareWith" dict $shared | default dict }}
{{- if not (or (hasKey $shareWith "namespaces") (hasKey $shareWith "rules")) }}
{{- fail "sharedCluster needs the namespaces to serve; set sharedCluster.spec.shareWith.namespaces, as in {team-*}" }}
{{- end -}}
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
spec:
  {{- toYaml $shared.spec | nindent 2 }}
{{- end }}
{{- end -}}

{{/*
"true" where the operator is to create the shared SecretsCluster. Helm cannot install an object together with its CRD, and
without --wait it runs even a hook before the CRD is served. `helm template` sees no cluster, and renders the object.
*/}}
{{- define "secretscluster.leavesSharedCluster" -}}
{{- if and (.Values.sharedCluster | default dict).create .Values.crds.install (lookup "v1" "Namespace" "" "kube-system") -}}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "secretsclusters.onepassword.com" -}}
{{- $ours := eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $crd) .Release.Namespace -}}
{{- if or (not $crd) (and $ours (not (contains "shareWith" (toJson $crd)))) }}true{{ end -}}
{{- end -}}
{{- end -}}
