package migrate

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// Repository is all the manifests of a Git repository. Only the objects within some paths are migrated, but the rest says
// where they are applied, and what else needs their stores.
type Repository struct {
	// Root and the files' names are relative to the working directory.
	Root  string
	Files []*manifests.File

	scope []string
}

// Open reads the repository that some paths are in. Without one, it reads the first path's directory.
func Open(paths []string) (*Repository, error) {
	here, err := resolve(".")
	if err != nil {
		return nil, err
	}
	r, root := &Repository{}, ""
	for _, path := range paths {
		if path == "-" {
			return nil, errors.New("migrate changes files, so it cannot read standard input; name a directory")
		}
		if path, err = resolve(path); err != nil {
			return nil, err
		}
		if root == "" {
			root = builds.RootOf(path)
		}
		within, err := filepath.Rel(root, path)
		if err != nil || !filepath.IsLocal(within) {
			return nil, fmt.Errorf("%s is not in the repository %s; migrate one repository at a time", path, root)
		}
		if r.Root, err = filepath.Rel(here, root); err != nil {
			r.Root = root
		}
		r.scope = append(r.scope, filepath.Join(r.Root, within))
	}
	r.Files = manifests.ReadFiles([]string{r.Root}, nil)
	for _, file := range r.Files {
		file.Name = filepath.Clean(file.Name)
	}
	return r, nil
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// InScope reports whether a file's objects are to be migrated.
func (r *Repository) InScope(file string) bool {
	return slices.ContainsFunc(r.scope, func(path string) bool { return contains(path, file) })
}

func contains(dir, path string) bool {
	return dir == "." || dir == path || strings.HasPrefix(path, dir+string(filepath.Separator))
}
