#!/usr/bin/env bash
# Prints the manifests of one install, and changes nothing in the working tree. The Makefile sets:
#   IMG, NAMESPACE    the operator's image and namespace
#   WATCH_NAMESPACES  comma-separated; empty for all
#   CONFIG            the kustomization to start from
#   COMPONENTS        names in config/components, separated by commas or spaces
# Usage: hack/render.sh [all | operator | binding NAMESPACE]
#   operator leaves out the Namespace and the bindings in namespaces.
set -euo pipefail
cd "$(dirname "$0")/.."

part="${1:-all}"
read -ra watched <<<"${WATCH_NAMESPACES//,/ }"
read -ra components <<<"${COMPONENTS//,/ }"

fail() { echo "error: $*" >&2; exit 1; }
for name in "$NAMESPACE" ${watched[@]+"${watched[@]}"}; do
  [[ "$name" =~ ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$ ]] ||
    fail "'$name' is not a namespace's name; write NAMESPACE=name and WATCH_NAMESPACES=a,b"
done
[ -z "$WATCH_NAMESPACES" ] || [ "${#watched[@]}" -gt 0 ] || fail "WATCH_NAMESPACES names no namespace; leave it empty to watch all"
[ -z "${WATCH_NAMESPACE:-}" ] || [ "${#watched[@]}" -gt 0 ] ||
  fail "WATCH_NAMESPACE is the operator's variable, and this would watch all namespaces; write WATCH_NAMESPACES=$WATCH_NAMESPACE"
[ -f "$CONFIG/kustomization.yaml" ] && [[ "$CONFIG" != /* ]] ||
  fail "CONFIG=$CONFIG holds no kustomization.yaml; give a path from the repository's root, such as config/migrate"
# monitoring-token changes what monitoring adds, so it needs that one and comes after it.
[[ " ${components[*]-} " != *" monitoring-token "* ]] || components=(monitoring "${components[@]}")
added=""
for name in ${components[@]+"${components[@]}"}; do
  [ -d "config/components/$name" ] || fail "there is no component '$name'; use one of: $(cd config/components && echo *)"
  grep -qE "components/$name([^-a-z]|\$)" "$CONFIG/kustomization.yaml" - <<<"$added" || added+="../../config/components/$name,"
done
# Without WATCH_NAMESPACES, CONFIG's own value stays.
variables="{name: RELATED_IMAGE_GATEWAY, value: \"$IMG\"}"
[ "${#watched[@]}" -eq 0 ] || variables+=", {name: WATCH_NAMESPACE, value: \"$(IFS=,; echo "${watched[*]}")\"}"

binding() {
  cat <<YAML
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: $NAMESPACE-secretscluster-manager
  namespace: "$1"
  labels:
    app.kubernetes.io/name: secretscluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: $NAMESPACE-secretscluster-manager
subjects:
- kind: ServiceAccount
  name: secretscluster-controller-manager
  namespace: "$NAMESPACE"
YAML
}

# without KIND API_VERSION NAME_PATTERN
without() {
  echo "- target: {kind: $1, name: '$3'}"
  echo "  patch: '{\$patch: delete, apiVersion: $2, kind: $1, metadata: {name: any}}'"
}

if [ "$part" = binding ]; then
  binding "$2"
  exit
fi

# kustomize takes only relative paths, so the overlay lives in bin/, which git ignores.
overlay="$(mktemp -d bin/overlay.XXXXXX)"
trap 'rm -rf "$overlay"' EXIT
{
  echo "namespace: \"$NAMESPACE\""
  echo "resources: [../../$CONFIG]"
  echo "components: [$added]"
  echo "transformers: [../../config/rename]"
  echo "patches:"
  echo "- target: {kind: Deployment, name: secretscluster-controller-manager}"
  echo "  patch: |-"
  echo "    apiVersion: apps/v1"
  echo "    kind: Deployment"
  echo "    metadata: {name: any}"
  echo "    spec: {template: {spec: {containers: [{name: manager, image: \"$IMG\", env: [$variables]}]}}}"
  [ "${#watched[@]}" -eq 0 ] || without ClusterRoleBinding rbac.authorization.k8s.io/v1 '.*-secretscluster-manager'
  [ "$part" = all ] || without Namespace v1 '.*'
} >"$overlay/kustomization.yaml"
# kustomize leaves the namespace of a binding's subject unquoted, even where it reads as a number.
bin/kustomize build "$overlay" | sed "s/^  namespace: $NAMESPACE\$/  namespace: \"$NAMESPACE\"/"

if [ "$part" = all ]; then
  for name in ${watched[@]+"${watched[@]}"}; do binding "$name"; done
  # Shared SecretsClusters are in the operator's own namespace.
  [ "${#watched[@]}" -eq 0 ] || [[ " ${watched[*]} " == *" $NAMESPACE "* ]] || binding "$NAMESPACE"
fi
