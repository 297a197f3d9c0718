package manifests

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace gives a file new content, all at once, so that a failure leaves it whole. It keeps the file's mode, and
// writes through a link.
func Replace(name, content string) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(name), "."+filepath.Base(name))
	if err != nil {
		return err
	}
	_, err = next.WriteString(content)
	if err = errors.Join(err, next.Close(), os.Chmod(next.Name(), info.Mode())); err == nil {
		err = os.Rename(next.Name(), name)
	}
	if err != nil {
		_ = os.Remove(next.Name())
	}
	return err
}
