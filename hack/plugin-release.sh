#!/usr/bin/env bash
# Builds the plugin's archives and its krew manifest into DIST, or dist/.
# The Makefile sets VERSION, LDFLAGS and PLUGIN_PLATFORMS.
set -euo pipefail
cd "$(dirname "$0")/.."

home=https://github.com/secretscluster/operator
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
dist="${DIST:-dist}"
mkdir -p "$dist"
cp LICENSE "$work/"
cat >"$work/manifest" <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: onepassword
spec:
  version: v$VERSION
  homepage: $home
  shortDescription: Convert, check and explain 1Password secrets
  description: |
    Works with the SecretsCluster operator. It converts the manifests of External
    Secrets, compares them with the live Secrets, and explains why a Secret or a
    pod is out of date. This project is not affiliated with 1Password.
  platforms:
YAML
for platform in ${PLUGIN_PLATFORMS//,/ }; do
  os="${platform%/*}" arch="${platform#*/}"
  program="kubectl-onepassword$(GOOS="$os" GOARCH="$arch" go env GOEXE)"
  archive="kubectl-onepassword_v${VERSION}_${os}_$arch.tar.gz"
  GOOS="$os" GOARCH="$arch" go build -ldflags "$LDFLAGS" -o "$work/$program" ./cmd/kubectl-onepassword
  tar -czf "$dist/$archive" -C "$work" "$program" LICENSE
  sum="$(sha256sum "$dist/$archive")"
  cat >>"$work/manifest" <<YAML
  - selector:
      matchLabels: {os: $os, arch: $arch}
    uri: $home/releases/download/v$VERSION/$archive
    sha256: "${sum%% *}"
    bin: $program
YAML
done
cp "$work/manifest" "$dist/onepassword.yaml"
