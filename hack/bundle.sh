#!/usr/bin/env bash
# Generates bundle/ and bundle.Dockerfile, and nothing else. The Makefile sets IMG and VERSION, and passes
# the flags for `operator-sdk generate bundle`.
set -euo pipefail
cd "$(dirname "$0")/.."

overlay="$(mktemp -d bin/overlay.XXXXXX)"
trap 'rm -rf "$overlay"' EXIT
cat >"$overlay/kustomization.yaml" <<YAML
resources: [../../config/manifests]
patches:
- target: {kind: Deployment}
  patch: |-
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: any}
    spec: {template: {spec: {containers: [{name: manager, image: "$IMG", env: [{name: RELATED_IMAGE_GATEWAY, value: "$IMG"}]}]}}}
- target: {kind: ClusterServiceVersion}
  patch: |-
    - {op: add, path: /metadata/annotations/containerImage, value: "$IMG"}
    - {op: add, path: /metadata/annotations/olm.skipRange, value: "<$VERSION"}
YAML

csv=bundle/manifests/secretscluster.clusterserviceversion.yaml
[ ! -f "$csv" ] || cp "$csv" "$overlay/before"
bin/kustomize build "$overlay" >"$overlay/input"
rm -rf bundle
# The SDK reads only from a pipe.
cat "$overlay/input" | bin/operator-sdk generate bundle --quiet --overwrite --version "$VERSION" "$@"

# An unchanged CSV keeps its date, so that a stale bundle can be told from a fresh one.
if [ -f "$overlay/before" ] && cmp -s <(grep -v '^    createdAt:' "$overlay/before") <(grep -v '^    createdAt:' "$csv"); then
  cp "$overlay/before" "$csv"
fi
bin/operator-sdk bundle validate ./bundle --select-optional suite=operatorframework
