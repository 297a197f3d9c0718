// Package version says which build this is.
package version

// The linker sets these.
var (
	Version = "dev"
	Commit  = "unknown"
)

// String is what `manager --version` prints.
func String() string { return "secretscluster " + Version + " (commit " + Commit + ")" }
