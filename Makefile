VERSION ?= 0.1.0
COMMIT ?= $(shell git rev-parse --short=12 HEAD 2>/dev/null || echo unknown)
IMAGE_TAG_BASE ?= ghcr.io/secretscluster/operator
IMG ?= $(IMAGE_TAG_BASE):v$(VERSION)
BUNDLE_IMG ?= $(IMAGE_TAG_BASE)-bundle:v$(VERSION)
CATALOG_IMG ?= $(IMAGE_TAG_BASE)-catalog:v$(VERSION)
CHART_REPOSITORY ?= ghcr.io/secretscluster/charts
export DIST ?= dist
CHANNELS ?= stable
DEFAULT_CHANNEL ?= stable
PLATFORMS ?= linux/amd64,linux/arm64,linux/ppc64le,linux/s390x
PLUGIN_PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64
CONTAINER_TOOL ?= docker
# The specs on envtest mostly wait, so several control planes run at once.
TEST_PROCS ?= 3
OLDEST_KUBERNETES = 1.30.3
# The end-to-end tests that run on it too: the ways to install, the manual and the demo.
OLDEST_E2E = make.deploy|The.(plain.manifests|Helm.chart|OLM.bundle|manual|commands)
CONCURRENT_PACKAGES = $(addprefix ./internal/,connect fair gateway kube/... sandbox settings watcher)
# These compile the SDK's WebAssembly or simulate whole days, which takes many times as long with the race detector.
LONG_TESTS = TheRealCore|ManyFailingItems|BusyVaults|ReplacedTwiceADay|AnIdleDay|RenewTheBudget|PollsSlowDown|RefreshesReach|FullReadsAreSpread|CountersAreBackedUp

# What to install where; hack/render.sh explains each.
NAMESPACE ?= secretscluster-system
WATCH_NAMESPACES ?=
CONFIG ?= config/default
COMPONENTS ?=
KUBECTL ?= kubectl
export VERSION IMG NAMESPACE WATCH_NAMESPACES CONFIG COMPONENTS KUBECTL

SHELL = /usr/bin/env bash -o pipefail
.SHELLFLAGS = -ec
.DEFAULT_GOAL := build

# The image's settings, so that every target but the race detector's shares one build cache.
export CGO_ENABLED = 0
export GOFLAGS := $(sort $(shell go env GOFLAGS 2>/dev/null) -trimpath)
VERSION_PACKAGE = github.com/secretscluster/operator/internal/version
LDFLAGS = -s -w -X $(VERSION_PACKAGE).Version=v$(VERSION) -X $(VERSION_PACKAGE).Commit=$(COMMIT)
BUILD_ARGS = --build-arg VERSION=v$(VERSION) --build-arg COMMIT=$(COMMIT) \
	$(if $(BUILDER_IMAGE),--build-arg BUILDER_IMAGE=$(BUILDER_IMAGE)) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE))
GENERATED = api/v1/zz_generated.deepcopy.go config/crd/bases config/schemas config/rbac/role.yaml config/helm/secretscluster/files \
	bundle bundle.Dockerfile go.mod go.sum \
	docs/configuration.md docs/onepassworditem.md docs/onepasswordpush.md docs/secretscluster.md

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 } /^##@/ { printf "\n%s\n", substr($$0, 5) }' Makefile

##@ Try and test

.PHONY: demo
demo: manager ## Show the operator at work, with no cluster or account. KEEP=1 leaves it running.
	@hack/tools.sh control-plane
	@go build -o bin/demo ./hack/demo
	@$(if $(filter-out 0,$(KEEP)),$(MAKE) --no-print-directory plugin)
	@exec bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

.PHONY: conformance
# A name may have a dollar sign.
conformance: export override VAULT := $(value VAULT)
conformance: manager ## Test your own Connect or service account in the empty vault VAULT, with no cluster.
	@hack/tools.sh control-plane
	@go build -o bin/conformance ./test/conformance
	@exec bin/conformance

.PHONY: test
test: ## Run the unit tests, and the specs on a fake clock and on envtest.
	@hack/tools.sh controller-manager
	go test -count=1 $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v '/test/\|/controllers$$')
	go tool ginkgo --procs=$(TEST_PROCS) --timeout=30m --fail-on-pending ./controllers

.PHONY: test-on-envtest
test-on-envtest: FOCUS ?= held.back|An.undo|A.new.item|previous.data|restored.from.a.backup
test-on-envtest: ## Run the specs about holds and undo on a real API server, in real time. FOCUS=. runs all specs.
	@hack/tools.sh controller-manager
	go tool ginkgo --procs=$(TEST_PROCS) --timeout=60m --focus='$(FOCUS)' ./controllers -- -all-on-envtest -seeds=0

.PHONY: test-oldest
test-oldest: ## Run the specs that use a real API server, the installs and the manual on the oldest supported Kubernetes.
	@trap 'rm -rf bin/k8s; hack/tools.sh controller-manager' EXIT; rm -rf bin/k8s; ( \
	export KUBEBUILDER_ASSETS= KUBERNETES_VERSION=$(OLDEST_KUBERNETES); hack/tools.sh controller-manager; \
	bin/k8s/kube-apiserver --version | grep -F v$(basename $(OLDEST_KUBERNETES)).; \
	go tool ginkgo --procs=$(TEST_PROCS) --timeout=30m --fail-on-pending --label-filter=envtest ./controllers; \
	$(MAKE) --no-print-directory test-e2e GINKGO_FLAGS="--focus='$(OLDEST_E2E)'" )

.PHONY: test-race
test-race: export CGO_ENABLED = 1
test-race: ## Run the tests of concurrent code with the race detector, which needs a C compiler.
	go test -race -count=1 -timeout=30m -skip '$(LONG_TESTS)' $(CONCURRENT_PACKAGES)
	go tool ginkgo --race --procs=2 --timeout=30m --label-filter='!envtest' ./controllers -- -seeds=20

.PHONY: test-e2e
test-e2e: build ## Test the built binary: make deploy, Helm, the OLM bundle, Argo CD, signing, faults and the demo.
	@hack/tools.sh controller-manager kustomize helm operator-sdk promtool argocd flux cosign crane syft
	go tool ginkgo --procs=2 --timeout=40m --fail-on-pending -v $(GINKGO_FLAGS) ./test/e2e

.PHONY: test-conformance
test-conformance: manager ## Run make conformance's checks against the stand-in and the fake SDK, with and without flaws.
	@hack/tools.sh control-plane
	go test -count=1 -timeout=20m -parallel=4 ./test/conformance

.PHONY: test-image
test-image: ## Build the Dockerfile with buildah, as root, and run the image's binary against an API server.
	@hack/tools.sh control-plane
	go mod download
	go test -count=1 -timeout=40m ./test/image -v -ginkgo.v

.PHONY: test-node
test-node: plugin ## Run the operator and Connect's stand-in as pods, on a disposable node. It needs Linux and root.
	@hack/node.sh --check
	@hack/tools.sh node kustomize helm
	go mod download
	go test -count=1 -timeout=40m ./test/node -v -ginkgo.v $(GINKGO_FLAGS)

.PHONY: bench
bench: manager ## Measure speed, requests and memory. BENCH=NAME runs one workload, such as base.
	@hack/tools.sh control-plane
	@go run ./hack/bench $(BENCH_FLAGS) $(BENCH)

.PHONY: bench-node
bench-node: GINKGO_FLAGS = -large-workloads -ginkgo.focus='README|large.workload'
bench-node: test-node ## Run the large workloads on the test node, under the shipped memory limit.

##@ Develop

.PHONY: build
build: manager gateway plugin ## Build bin/manager with bin/render, bin/gateway and bin/kubectl-onepassword.

.PHONY: manager gateway plugin
manager:
	@go build -ldflags '$(LDFLAGS)' -o bin/manager .
	@go build -ldflags '$(LDFLAGS)' -o bin/render ./cmd/render
gateway:
	@go build -ldflags '$(LDFLAGS)' -o bin/gateway ./cmd/gateway
plugin: ## Build bin/kubectl-onepassword alone.
	@go build -ldflags '$(LDFLAGS)' -o bin/kubectl-onepassword ./cmd/kubectl-onepassword

.PHONY: run
run: manager gateway ## Run the operator against kubectl's current cluster. ARGS are its flags.
	bin/manager $(ARGS)

.PHONY: generate
generate: ## Generate the DeepCopy methods.
	@hack/tools.sh controller-gen
	bin/controller-gen object:headerFile=hack/boilerplate.go.txt paths=./api/...

.PHONY: manifests
manifests: ## Generate the CRDs, their JSON schemas, the operator's role, the chart's files and the manual's tables.
	@hack/tools.sh controller-gen kustomize
	bin/controller-gen crd rbac:roleName=secretscluster-system-secretscluster-manager paths='{./api/...,./controllers/...}' \
		output:crd:artifacts:config=config/crd/bases
	go run ./hack/schemas
	go run ./hack/docs
	hack/chart-files.sh

.PHONY: fmt
fmt: ## Format the code.
	go fmt ./...

.PHONY: vet
vet: ## Type-check and vet all code.
	go vet ./...

.PHONY: lint
lint: ## Lint the code, tests included, the chart and the workflows.
	@hack/tools.sh golangci-lint helm actionlint
	bin/golangci-lint run
	bin/helm lint --strict --quiet config/helm/secretscluster
	bin/actionlint .github/workflows/*.yml

.PHONY: vulnerabilities
vulnerabilities: ## Look up the code's dependencies in Go's database of vulnerabilities, which needs the network.
	@hack/tools.sh govulncheck
	bin/govulncheck $(GOVULNCHECK_FLAGS) . ./cmd/...

.PHONY: verify
verify: ## Fail if a generated file is stale.
	@sums() { find $(GENERATED) -type f -exec cksum {} + | sort -k3; }; before="$$(sums)"; \
	$(MAKE) --no-print-directory generate manifests bundle; go mod tidy; \
	diff <(echo "$$before") <(sums) || { echo "error: these files were stale and are now regenerated; commit them" >&2; exit 1; }

##@ Install

.PHONY: deploy
deploy: ## Install or upgrade the CRDs and the operator: IMG, NAMESPACE, WATCH_NAMESPACES, CONFIG, COMPONENTS.
	@hack/tools.sh kustomize
	@hack/deploy.sh deploy

.PHONY: undeploy
undeploy: ## Remove the operator in NAMESPACE. The CRDs, the namespace, users' objects and Secrets stay.
	@hack/deploy.sh undeploy

.PHONY: install
install: ## Install the CRDs alone.
	$(KUBECTL) apply -k config/crd

.PHONY: uninstall
uninstall: ## Remove the CRDs. It refuses while an object of theirs exists, unless FORCE=1.
	@FORCE='$(FORCE)' hack/deploy.sh uninstall

##@ Release

.PHONY: build-installer
build-installer: ## Write dist/install.yaml, with the variables of deploy.
	@hack/tools.sh kustomize
	@mkdir -p $(DIST)
	manifests="$$(hack/render.sh)"; echo "$$manifests" >$(DIST)/install.yaml

.PHONY: chart
chart: ## Package the Helm chart into dist/.
	@hack/tools.sh helm
	bin/helm package config/helm/secretscluster --version $(VERSION) --app-version v$(VERSION) --destination $(DIST)

.PHONY: chart-push
chart-push: chart ## Push the chart to CHART_REPOSITORY. HELM_FLAGS=--plain-http is for a registry without TLS.
	bin/helm push $(HELM_FLAGS) $(DIST)/secretscluster-$(VERSION).tgz oci://$(CHART_REPOSITORY)

.PHONY: plugin-release
plugin-release: ## Write the plugin's archives for all PLUGIN_PLATFORMS, and its krew manifest, to dist/.
	LDFLAGS='$(LDFLAGS)' PLUGIN_PLATFORMS='$(PLUGIN_PLATFORMS)' hack/plugin-release.sh

.PHONY: docker-build
docker-build: ## Build IMG for this machine.
	$(CONTAINER_TOOL) build $(BUILD_ARGS) -t $(IMG) .

.PHONY: docker-push
docker-push: ## Push IMG.
	$(CONTAINER_TOOL) push $(IMG)

.PHONY: docker-buildx
docker-buildx: ## Build IMG for all PLATFORMS, and push it.
	$(CONTAINER_TOOL) buildx build --push --platform $(PLATFORMS) $(BUILD_ARGS) -t $(IMG) .

.PHONY: bundle
bundle: ## Generate and validate the OLM bundle. USE_IMAGE_DIGESTS=true pins its images, which must be pushed.
	@hack/tools.sh kustomize operator-sdk
	hack/bundle.sh --channels $(CHANNELS) --default-channel $(DEFAULT_CHANNEL) $(if $(filter true,$(USE_IMAGE_DIGESTS)),--use-image-digests)

.PHONY: bundle-build
bundle-build: ## Build BUNDLE_IMG.
	$(CONTAINER_TOOL) build -f bundle.Dockerfile -t $(BUNDLE_IMG) .

.PHONY: bundle-push
bundle-push: ## Push BUNDLE_IMG.
	$(CONTAINER_TOOL) push $(BUNDLE_IMG)

.PHONY: catalog
catalog: ## Write a file-based catalog of the bundle to dist/catalog/.
	@mkdir -p dist/catalog/secretscluster
	go run ./hack/catalog -version $(VERSION) -image $(BUNDLE_IMG) -channel $(DEFAULT_CHANNEL) >dist/catalog/secretscluster/catalog.yaml

.PHONY: catalog-build
catalog-build: catalog ## Build CATALOG_IMG.
	$(CONTAINER_TOOL) build -f catalog.Dockerfile -t $(CATALOG_IMG) dist/catalog

.PHONY: catalog-push
catalog-push: ## Push CATALOG_IMG.
	$(CONTAINER_TOOL) push $(CATALOG_IMG)

.PHONY: sign-image sign-chart sign-olm sign-files signing-tools
sign-image: signing-tools ## Sign the pushed IMG, and attest its provenance and an SBOM for all PLATFORMS. See hack/sign.sh.
	PLATFORMS='$(PLATFORMS)' hack/sign.sh image $(IMG)
sign-chart: signing-tools ## Sign the pushed chart, and attest its provenance.
	hack/sign.sh artifact $(CHART_REPOSITORY)/secretscluster:$(VERSION)
sign-olm: signing-tools ## Do the same for BUNDLE_IMG and CATALOG_IMG.
	hack/sign.sh artifact $(BUNDLE_IMG) $(CATALOG_IMG)
sign-files: signing-tools ## Write the plugin's SBOMs to dist/, and signed checksums of all its files.
	hack/sign.sh files
signing-tools:
	@hack/tools.sh cosign crane syft
