#!/usr/bin/env bash
# Installs or removes the operator in kubectl's current cluster. It takes the variables of hack/render.sh.
# Usage: hack/deploy.sh deploy | undeploy | uninstall
set -euo pipefail
cd "$(dirname "$0")/.."

read -ra kubectl <<<"${KUBECTL:-kubectl}"
read -ra watched <<<"${WATCH_NAMESPACES//,/ }"
# Shared SecretsClusters are in the operator's own namespace.
[ "${#watched[@]}" -eq 0 ] || [[ " ${watched[*]} " == *" $NAMESPACE "* ]] || watched+=("$NAMESPACE")
prefix="$NAMESPACE-secretscluster"
label=app.kubernetes.io/name=secretscluster
crds=(onepassworditems.onepassword.com onepasswordpushes.onepassword.com secretsclusters.onepassword.com)

command -v "${kubectl[0]}" >/dev/null || { echo "error: ${kubectl[0]} is not on PATH; install it, or set KUBECTL" >&2; exit 1; }

# revoke KEPT: deletes this install's cluster roles and bindings that are not among the lines of KEPT, and
# its bindings in namespaces that are not watched.
revoke() {
  local objects object namespaces namespace
  objects="$("${kubectl[@]}" get clusterrolebindings,clusterroles --selector "$label" --output name)"
  for object in $objects; do
    if [[ "$object" =~ /$prefix-(manager|namespaces|metrics-auth|metrics-reader|edit|view)$ ]] && ! grep -qxF "$object" <<<"$1"; then
      "${kubectl[@]}" delete --ignore-not-found "$object"
    fi
  done
  namespaces="$("${kubectl[@]}" get rolebindings --all-namespaces --field-selector "metadata.name=$prefix-manager" \
    --output 'jsonpath={.items[*].metadata.namespace}')"
  for namespace in $namespaces; do
    if [[ " ${watched[*]-} " != *" $namespace "* ]]; then
      "${kubectl[@]}" delete --ignore-not-found --namespace "$namespace" rolebinding "$prefix-manager"
    fi
  done
}

deploy() {
  local manifests applied namespace
  manifests="$(hack/render.sh operator)"
  # An apply that failed half way would leave the rights of the last install in place.
  "${kubectl[@]}" apply --dry-run=client --filename - >/dev/null <<<"$manifests" ||
    { echo "error: nothing was changed. Check kubectl's context, and for COMPONENTS=monitoring the Prometheus Operator's CRDs." >&2; exit 1; }
  # Created and not applied, which would take away the labels that its owner applied.
  [ -n "$("${kubectl[@]}" get namespace "$NAMESPACE" --ignore-not-found --output name)" ] ||
    "${kubectl[@]}" create namespace "$NAMESPACE"
  applied="$("${kubectl[@]}" apply --filename - --output name <<<"$manifests")"
  echo "$applied"
  for namespace in ${watched[@]+"${watched[@]}"}; do
    hack/render.sh binding "$namespace" | "${kubectl[@]}" apply --filename - ||
      echo "note: namespace $namespace is not bound yet. Run this again once it exists; the operator takes it up by itself." >&2
  done
  revoke "$applied"
  "${kubectl[@]}" wait --for condition=Established --timeout 60s "${crds[@]/#/crd/}" >/dev/null
}

undeploy() {
  local kinds=deployments,services,serviceaccounts,rolebindings,roles,configmaps,secrets kind
  for kind in servicemonitors.monitoring.coreos.com prometheusrules.monitoring.coreos.com; do
    [ -z "$("${kubectl[@]}" get crd "$kind" --ignore-not-found --output name)" ] || kinds+=",$kind"
  done
  # By name as well as label, since another install may have a binding in this namespace.
  local objects object
  objects="$("${kubectl[@]}" get "$kinds" --namespace "$NAMESPACE" --selector "$label" --output name)"
  for object in $objects; do
    if [[ "$object" =~ /secretscluster(-controller-manager|-metrics|-leader-election|-dashboard)?$ ]]; then
      "${kubectl[@]}" delete --ignore-not-found --namespace "$NAMESPACE" "$object"
    fi
  done
  watched=()
  revoke ""
  "${kubectl[@]}" delete --ignore-not-found --namespace "$NAMESPACE" lease secretscluster.onepassword.com
}

uninstall() {
  local crd objects found=""
  for crd in "${crds[@]}"; do
    objects="$("${kubectl[@]}" get crd "$crd" --ignore-not-found --output name)"
    [ -z "$objects" ] || found+="$("${kubectl[@]}" get "$crd" --all-namespaces \
      --output 'jsonpath={range .items[*]}{"\n  "}{.kind} {.metadata.namespace}/{.metadata.name}{end}')"
  done
  if [ -n "$found" ] && [ "${FORCE:-}" != 1 ]; then
    echo "error: removing the CRDs would delete these objects, with their Secrets and Connect servers:$(head -n 21 <<<"$found")" >&2
    echo "Delete them first, or run: make uninstall FORCE=1" >&2
    exit 1
  fi
  "${kubectl[@]}" delete --ignore-not-found crd "${crds[@]}"
}

case "${1:-}" in
  deploy | undeploy | uninstall) "$1" ;;
  *) echo "usage: $0 deploy | undeploy | uninstall" >&2; exit 2 ;;
esac
