package manifests

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// target returns the file that a name leads to through links, and its description. That is nil for a new file.
func target(name string) (string, fs.FileInfo, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		return name, nil, nil
	}
	info, statErr := os.Stat(resolved)
	return resolved, info, cmp.Or(err, statErr)
}

// Writable fails unless Replace can write a file, or create it. It changes nothing.
func Writable(name string) error {
	name, info, err := target(name)
	if err != nil {
		return err
	}
	dir, err := os.Stat(filepath.Dir(name))
	switch {
	case err != nil:
		return err
	case info != nil && info.Mode()&0o200 == 0:
		return errors.New("the file is read-only; make it writable, and run this again")
	case !mayWriteIn(filepath.Dir(name), dir):
		return errors.New("the file's directory is read-only; make it writable, and run this again")
	case info != nil && !mayKeepOwner(info):
		return errors.New("the file belongs to another user, and writing it would change that; run this as its owner")
	}
	return nil
}

// Replace gives a file new content, or creates it, all at once, so that a failure or a kill leaves it whole. It keeps the
// file's mode and owner, and writes through a link.
func Replace(name, content string) error {
	path, info, err := target(name)
	if err = cmp.Or(err, Writable(name)); err == nil {
		// The name is fixed, so that the next run takes away what a killed one has left.
		next := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".next")
		_ = os.Remove(next)
		if err = writeLike(next, content, info); err == nil {
			err = os.Rename(next, path)
		}
		if err != nil {
			_ = os.Remove(next)
		}
	}
	if err != nil {
		return fmt.Errorf("%s is left as it was: %w", name, err)
	}
	return nil
}

func writeLike(name, content string, original fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if original != nil {
		mode = original.Mode()
	}
	if err := os.WriteFile(name, []byte(content), mode); err != nil || original == nil {
		return err
	}
	return errors.Join(keepOwner(name, original), os.Chmod(name, mode))
}
