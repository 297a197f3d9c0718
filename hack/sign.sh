#!/usr/bin/env bash
# Signs what a release publishes, and attests its provenance.
#   hack/sign.sh image REFERENCE         also attests an SBOM for each of PLATFORMS
#   hack/sign.sh artifact REFERENCE...   a chart, a bundle or a catalog
#   hack/sign.sh files                   all of DIST, or dist/, through checksums.txt
# The Makefile sets VERSION and PLATFORMS.
# With COSIGN_KEY it uses that key and no transparency log. Otherwise it uses the identity of the workflow that runs it.
set -euo pipefail
cd "$(dirname "$0")/.."

dist="${DIST:-dist}"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
export SYFT_CHECK_FOR_APP_UPDATE=false
signer=(--yes)
[ -z "${COSIGN_KEY:-}" ] || signer+=(--key "$COSIGN_KEY" --use-signing-config=false --tlog-upload=false)

repository="https://github.com/${GITHUB_REPOSITORY:-secretscluster/operator}"
commit="$(git rev-parse HEAD)"
cat >"$work/provenance.json" <<JSON
{
  "buildDefinition": {
    "buildType": "$repository/blob/$commit/docs/contributing/development.md#releases",
    "externalParameters": {"version": "${VERSION:?run this through the sign- targets of the Makefile}"},
    "resolvedDependencies": [{"uri": "git+$repository", "digest": {"gitCommit": "$commit"}}]
  },
  "runDetails": {
    "builder": {"id": "${GITHUB_WORKFLOW_REF:+https://github.com/}${GITHUB_WORKFLOW_REF:-local}"},
    "metadata": {"invocationId": "${GITHUB_RUN_ID:+$repository/actions/runs/$GITHUB_RUN_ID}"}
  }
}
JSON
provenance=(--type slsaprovenance1 --predicate "$work/provenance.json")

# A tag can move, so it is resolved once, and everything else names the digest.
sign() {
  pinned="$(bin/crane digest --full-ref "$1")"
  bin/cosign sign "${signer[@]}" --recursive "$pinned"
  bin/cosign attest "${signer[@]}" "${provenance[@]}" "$pinned"
  echo "Signed $pinned"
}

case "${1:-}" in
  image)
    sign "$2"
    for platform in ${PLATFORMS//,/ }; do
      bin/syft scan --quiet --platform "$platform" --source-name "$2 $platform" --output "spdx-json=$work/sbom.json" "registry:$pinned"
      bin/cosign attest "${signer[@]}" --type spdxjson --predicate "$work/sbom.json" "$pinned"
    done
    ;;
  artifact)
    for reference in "${@:2}"; do sign "$reference"; done
    ;;
  files)
    for archive in "$dist"/kubectl-onepassword_*.tar.gz; do
      bin/syft scan --quiet --output "spdx-json=${archive%.tar.gz}.spdx.json" "file:$archive"
    done
    (cd "$dist" && find . -maxdepth 1 -type f ! -name 'checksums.txt*' -printf '%P\0' | sort -z | xargs -0 sha256sum >checksums.txt)
    checksums="$dist/checksums.txt"
    bin/cosign sign-blob "${signer[@]}" --bundle "$checksums.sigstore.json" "$checksums"
    bin/cosign attest-blob "${signer[@]}" "${provenance[@]}" --bundle "$checksums.provenance.json" "$checksums" >/dev/null
    ;;
  *) echo "Usage: $0 image REFERENCE | artifact REFERENCE... | files" >&2; exit 2 ;;
esac
