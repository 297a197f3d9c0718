// Package version says which build this is.
package version

import (
	"runtime/debug"
	"strings"
)

// The linker sets these.
var (
	Version = "dev"
	Commit  = "unknown"
)

// `go install` sets no linker flags, but records the module's version.
func init() {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "dev" && strings.HasPrefix(info.Main.Version, "v") {
		Version = info.Main.Version
	}
}

// String is what `manager --version` prints.
func String() string { return "secretscluster " + Version + " (commit " + Commit + ")" }
