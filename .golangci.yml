version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - errorlint
  - ginkgolinter
  - gocyclo
  - gosec
  - misspell
  - modernize
  - nakedret
  - nolintlint
  - revive
  - unconvert
  - unparam
  settings:
    # The layers of docs/contributing/architecture.md. Each may import those before it, and test code may import any.
    depguard:
      rules:
        api:
          files: ["**/api/v1/*.go"]
          deny:
          - {pkg: github.com/secretscluster/operator, desc: the API imports nothing of the project}
        model:
          list-mode: lax
          files: ["**/internal/{failure,glob,version,credentials,onepassword,gateway/wire}/*.go", "!$test"]
          allow:
          - github.com/secretscluster/operator/api/v1
          - github.com/secretscluster/operator/internal/failure
          - github.com/secretscluster/operator/internal/glob
          - github.com/secretscluster/operator/internal/version
          - github.com/secretscluster/operator/internal/credentials
          - github.com/secretscluster/operator/internal/onepassword
          - github.com/secretscluster/operator/internal/gateway/wire
          deny:
          - {pkg: github.com/secretscluster/operator, desc: it is in a later layer}
        decisions:
          list-mode: lax
          files: ["**/internal/{snapshot,sandbox,render,source,secretplan,itemplan,pushplan,workload,change,infra}/*.go", "!$test"]
          allow:
          - github.com/secretscluster/operator/api/v1
          - github.com/secretscluster/operator/internal/failure
          - github.com/secretscluster/operator/internal/glob
          - github.com/secretscluster/operator/internal/version
          - github.com/secretscluster/operator/internal/credentials
          - github.com/secretscluster/operator/internal/onepassword
          - github.com/secretscluster/operator/internal/gateway/wire
          - github.com/secretscluster/operator/internal/snapshot
          - github.com/secretscluster/operator/internal/sandbox
          - github.com/secretscluster/operator/internal/render
          - github.com/secretscluster/operator/internal/source
          - github.com/secretscluster/operator/internal/secretplan
          - github.com/secretscluster/operator/internal/itemplan
          - github.com/secretscluster/operator/internal/pushplan
          - github.com/secretscluster/operator/internal/workload
          - github.com/secretscluster/operator/internal/change
          - github.com/secretscluster/operator/internal/infra
          deny:
          - {pkg: github.com/secretscluster/operator, desc: it is in a later layer}
          - {pkg: net/http$, desc: this layer does no I/O}
        io:
          files: ["**/internal/{fair,connect,gateway,watcher,settings,kube,kube/*}/*.go", "!$test"]
          deny:
          - {pkg: github.com/secretscluster/operator/controllers, desc: it is in a later layer}
          - {pkg: github.com/secretscluster/operator/internal/cli, desc: it is in a later layer}
          - {pkg: github.com/secretscluster/operator/internal/testing, desc: it is for tests}
        reconcilers:
          files: ["**/controllers/**.go", "!$test"]
          deny:
          - {pkg: github.com/secretscluster/operator/internal/cli, desc: it is in a later layer}
          - {pkg: github.com/secretscluster/operator/internal/testing, desc: it is for tests}
        manager:
          files: ["${base-path}/main.go"]
          deny:
          - {pkg: github.com/secretscluster/operator/internal/cli, desc: it would link CEL and the API server's libraries}
        programs:
          files: ["${base-path}/main.go", "**/cmd/**.go", "**/internal/cli/**.go", "!$test"]
          deny:
          - {pkg: github.com/secretscluster/operator/internal/testing, desc: it is for tests}
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    revive:
      rules:
      - name: exported
        arguments: [disableChecksOnMethods]
      - name: context-as-argument
      - name: error-strings
      - name: redefines-builtin-id
      - name: unused-parameter
      - name: var-naming
  exclusions:
    generated: strict
    rules:
    # Tests hold made-up credentials, seed their randomness, and run commands and read files by computed names.
    - path: _test\.go
      linters: [gosec]
    # The stand-in echoes requests on purpose, on loopback.
    - path: internal/testing/standin/
      text: "G705:"
    # The stand-in's pods take their paths and addresses from their variables, as Connect's do.
    - path: internal/testing/connectpod/
      text: "G(304|703|704):"
    # A Watcher keeps its cancel function for stop.
    - path: internal/watcher/watcher\.go
      text: "G118:"
    # The host is the connection's own, and the path is built from IDs.
    - path: internal/connect/bridge\.go
      text: "G704:"
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/secretscluster/operator]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
