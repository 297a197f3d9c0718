package manifests

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// walker finds the YAML and JSON files below a directory.
type walker struct {
	found []*File
	// visited holds the real path of each directory, and links those to directories that are yet to be followed.
	visited map[string]bool
	links   []string
}

// walk returns a file itself, or the files below a directory. Links to directories come last, so that a directory is
// read once, and under its own name if that is below the root too.
func walk(root string) []*File {
	if !isDir(root) {
		return []*File{{Name: root}}
	}
	w := &walker{visited: map[string]bool{}}
	w.walkDir(root, "")
	for i := 0; i < len(w.links); i++ {
		w.walkDir(w.links[i], w.links[i])
	}
	return w.found
}

func (w *walker) walkDir(root, link string) {
	// The separator makes the walk follow a link to a directory.
	root += string(filepath.Separator)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			w.found = append(w.found, &File{Name: path, Err: err})
			return nil
		}
		hidden := path != root && strings.HasPrefix(entry.Name(), ".")
		switch {
		case entry.IsDir():
			resolved := realPath(path)
			if hidden || w.visited[resolved] {
				return filepath.SkipDir
			}
			w.visited[resolved] = true
		case entry.Type() == fs.ModeSymlink && isDir(path):
			if !hidden {
				w.links = append(w.links, path)
			}
		case isManifest(entry.Name()):
			w.found = append(w.found, &File{Name: path, Link: link, walked: true})
		}
		return nil
	})
}

func isManifest(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return name == "Kustomization" || slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// realPath returns an absolute path without links, as far as that exists.
func realPath(path string) string {
	absolute, _ := filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, absolute)
}
