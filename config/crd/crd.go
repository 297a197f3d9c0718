// Package crd holds the generated CRDs, so that a program can validate manifests as the API server would.
package crd

import "embed"

// Files has one YAML file under bases/ for each kind.
//
//go:embed bases/*.yaml
var Files embed.FS
