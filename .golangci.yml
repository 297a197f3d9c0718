version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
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
