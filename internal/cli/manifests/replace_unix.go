//go:build unix

package manifests

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func mayWriteIn(dir string, info fs.FileInfo) bool {
	return info.Mode()&0o222 != 0 && unix.Access(dir, unix.W_OK) == nil
}

func mayKeepOwner(info fs.FileInfo) bool {
	return os.Geteuid() == 0 || os.Geteuid() == int(info.Sys().(*syscall.Stat_t).Uid)
}

func keepOwner(name string, original fs.FileInfo) error {
	stat := original.Sys().(*syscall.Stat_t)
	return os.Chown(name, int(stat.Uid), int(stat.Gid))
}
