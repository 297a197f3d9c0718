#!/usr/bin/env bash
# Installs pinned tools into bin/. Usage: hack/tools.sh TOOL...
# A tool comes from conda-forge where micromamba is on PATH, which is quick, and is built with Go otherwise.
set -euo pipefail

CONTROLLER_GEN=0.23.0
KUSTOMIZE=5.8.1
HELM=4.2.0
GOLANGCI_LINT=2.12.2
ACTIONLINT=1.7.12
OPERATOR_SDK=1.42.0
SETUP_ENVTEST=0.25.3
KUBERNETES="${KUBERNETES_VERSION:-1.34.3}"
ETCD=3.4.16
ARGOCD=3.4.3
REDIS=8.8.0
FLUX=2.8.8
COSIGN=3.0.4
SYFT=1.44.0
CRANE=0.21.6
GOVULNCHECK=1.10.0
COREDNS=1.8.4
# This version has known flaws, so it is only for the isolated node of the tests.
KUBE_ROUTER=2.1.0

bin="$(cd "$(dirname "$0")/.." && pwd)/bin"
store="${TOOLS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/secretscluster}"
mkdir -p "$bin" "$store"

has_conda() { command -v micromamba >/dev/null; }

# with_go NAME VERSION PACKAGE [BUILD FLAG...]
with_go() {
  local dir="$store/$1-$2"
  if [ ! -x "$dir/$1" ]; then
    echo "Building $1 $2" >&2
    GOFLAGS='' GOBIN="$dir" go install "${@:4}" "$3@v$2"
  fi
  ln -sfn "$dir/$1" "$bin/$1"
}

# conda_env DIR PACKAGE...
conda_env() {
  [ -e "$1/.complete" ] && return
  echo "Fetching ${*:2}" >&2
  rm -rf "$1"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2
  touch "$1/.complete"
}

# with_either NAME VERSION CONDA_PACKAGE GO_PACKAGE
with_either() {
  if has_conda; then
    with_conda "$1" "$2" "$3"
  else
    with_go "$1" "$2" "$4"
  fi
}

# with_conda NAME VERSION PACKAGE
with_conda() {
  has_conda || { echo "error: $1 comes from conda-forge; install micromamba" >&2; exit 1; }
  conda_env "$store/conda-$1-$2" "$3=$2"
  ln -sfn "$store/conda-$1-$2/bin/$1" "$bin/$1"
}

# Links etcd, kube-apiserver, kube-controller-manager and kubectl into bin/k8s.
control_plane() {
  local from
  if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
    from="$(cd "$KUBEBUILDER_ASSETS" && pwd)"
  elif has_conda; then
    from="$store/conda-kubernetes-$KUBERNETES/bin"
    conda_env "${from%/bin}" "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "etcd=$ETCD"
  else
    with_go setup-envtest "$SETUP_ENVTEST" sigs.k8s.io/controller-runtime/tools/setup-envtest
    from="$("$bin/setup-envtest" use "${KUBERNETES%.*}.x" --bin-dir "$store/envtest" -p path)"
  fi
  [ "$from" = "$bin/k8s" ] && return
  mkdir -p "$bin/k8s"
  for name in etcd kube-apiserver kubectl; do
    [ -x "$from/$name" ] || { echo "$from has no $name. Unset KUBEBUILDER_ASSETS, or put $name there." >&2; exit 1; }
    ln -sfn "$from/$name" "$bin/k8s/$name"
  done
  if [ -x "$from/kube-controller-manager" ]; then
    ln -sfn "$from/kube-controller-manager" "$bin/k8s/kube-controller-manager"
  fi
}

# setup-envtest has no kube-controller-manager. It is then built from Kubernetes' module, whose staging
# modules have to be pinned by hand because its go.mod points them at directories.
controller_manager() {
  control_plane
  [ -x "$bin/k8s/kube-controller-manager" ] && return
  local dir="$store/kube-controller-manager-$KUBERNETES"
  if [ ! -x "$dir/kube-controller-manager" ]; then
    echo "Building kube-controller-manager $KUBERNETES, which takes several minutes once" >&2
    mkdir -p "$dir"
    (
      cd "$dir"
      export GOFLAGS=-mod=mod
      printf 'module build\n\nrequire k8s.io/kubernetes v%s\n' "$KUBERNETES" >go.mod
      gomod="$(cd / && go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$KUBERNETES")"
      sed -n "s|^[[:space:]]*\(k8s.io/[^ ]*\) => ./staging/.*|replace \1 => \1 v0.${KUBERNETES#1.}|p" "$gomod" >>go.mod
      go build -o kube-controller-manager k8s.io/kubernetes/cmd/kube-controller-manager
    )
  fi
  ln -sfn "$dir/kube-controller-manager" "$bin/k8s/kube-controller-manager"
}

# Links the programs of a node into bin/node. hack/node.sh names those that come from the system's packages.
node() {
  has_conda || { echo "error: the node's kubelet and CoreDNS come from conda-forge; install micromamba" >&2; exit 1; }
  KUBEBUILDER_ASSETS='' control_plane
  conda_env "$store/conda-coredns-$COREDNS" "coredns=$COREDNS"
  with_go kube-router "$KUBE_ROUTER" github.com/cloudnativelabs/kube-router/v2/cmd/kube-router
  mkdir -p "$bin/node"
  mv "$bin/kube-router" "$bin/node/"
  ln -sf "$store/conda-kubernetes-$KUBERNETES"/bin/kube{let,-proxy,-scheduler} "$store/conda-coredns-$COREDNS/bin/coredns" "$bin/node/"
}

# conda-forge has no promtool, and Go cannot install it. Installing Debian's package would start a server, so
# it is only unpacked.
promtool() {
  local found dir="$store/promtool"
  if ! found="$(type -P promtool)"; then
    found="$dir/usr/bin/promtool"
    if [ ! -x "$found" ]; then
      mkdir -p "$dir"
      # Later releases have a package for it alone.
      (cd "$dir" && { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; } && dpkg-deb -x ./*.deb .) ||
        { echo "error: cannot fetch promtool; run apt-get update, or put Prometheus' promtool on PATH" >&2; exit 1; }
    fi
  fi
  [ "$found" = "$bin/promtool" ] || ln -sfn "$found" "$bin/promtool"
}

for tool in "$@"; do
  case "$tool" in
    controller-gen) with_go "$tool" "$CONTROLLER_GEN" sigs.k8s.io/controller-tools/cmd/controller-gen ;;
    operator-sdk) with_go "$tool" "$OPERATOR_SDK" github.com/operator-framework/operator-sdk/cmd/operator-sdk -tags containers_image_openpgp ;;
    kustomize) with_either "$tool" "$KUSTOMIZE" kustomize sigs.k8s.io/kustomize/kustomize/v5 ;;
    helm) with_either "$tool" "$HELM" kubernetes-helm helm.sh/helm/v4/cmd/helm ;;
    golangci-lint) with_either "$tool" "$GOLANGCI_LINT" golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
    actionlint) with_either "$tool" "$ACTIONLINT" actionlint github.com/rhysd/actionlint/cmd/actionlint ;;
    argocd) with_conda argocd "$ARGOCD" argocd-cli; with_conda redis-server "$REDIS" redis-server ;;
    flux) with_conda flux "$FLUX" flux ;;
    cosign) with_conda cosign "$COSIGN" cosign ;;
    syft) with_conda syft "$SYFT" syft ;;
    crane) with_conda crane "$CRANE" crane ;;
    govulncheck) with_go "$tool" "$GOVULNCHECK" golang.org/x/vuln/cmd/govulncheck ;;
    control-plane) control_plane ;;
    controller-manager) controller_manager ;;
    node | promtool) "$tool" ;;
    *) echo "Unknown tool '$tool'. The end of $0 lists the known ones." >&2; exit 2 ;;
  esac
done
