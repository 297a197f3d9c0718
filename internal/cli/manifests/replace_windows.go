package manifests

import "io/fs"

// On Windows, a file takes its rights from its directory, whose read-only attribute does not keep files from being written.

func mayWriteIn(string, fs.FileInfo) bool { return true }
func mayKeepOwner(fs.FileInfo) bool       { return true }
func keepOwner(string, fs.FileInfo) error { return nil }
