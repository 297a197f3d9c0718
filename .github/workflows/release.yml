name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: check
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
      # cosign signs with the identity of this workflow.
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        # The plugin gets the latest fixes of the standard library.
        check-latest: true
    - uses: mamba-org/setup-micromamba@v2
    - uses: docker/setup-buildx-action@v3
    - name: Check that the tag is the version that config/ names
      run: |
        grep -q "operator:$GITHUB_REF_NAME\$" config/manager/manager.yaml ||
          { echo "Set the version as docs/contributing/development.md says, and tag again." >&2; exit 1; }
        echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
        echo "IMAGE_TAG_BASE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
        echo "CHART_REPOSITORY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts" >>"$GITHUB_ENV"
    - name: Log in
      run: |
        hack/tools.sh helm
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        bin/helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
    - name: Image
      run: make docker-buildx sign-image
    - name: Bundle and catalog
      run: make bundle bundle-build bundle-push catalog-build catalog-push sign-olm USE_IMAGE_DIGESTS=true
    - name: Chart
      run: make chart-push sign-chart
    - name: Installer, plugin and release
      run: |
        make build-installer plugin-release sign-files
        find dist -maxdepth 1 -type f -exec gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes {} +
