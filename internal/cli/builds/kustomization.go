package builds

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// Kustomization is a kustomization.yaml.
type Kustomization struct {
	Document *manifests.Document
	spec     types.Kustomization
}

// File returns its name, as the input has it.
func (k *Kustomization) File() string { return k.Document.File.Name }

// Dir returns its directory.
func (k *Kustomization) Dir() string { return filepath.Dir(k.File()) }

// The lists that a migration changes.
const (
	Resources    = "resources"
	Transformers = "transformers"
)

func (k *Kustomization) list(name string) *[]string {
	if name == Transformers {
		return &k.spec.Transformers
	}
	return &k.spec.Resources
}

// EntryFor returns how one of those lists names a file, or "".
func (k *Kustomization) EntryFor(list, file string) string {
	for _, entry := range *k.list(list) {
		if filepath.Join(k.Dir(), entry) == file {
			return entry
		}
	}
	return ""
}

// Note records an entry that is about to be added to the file.
func (k *Kustomization) Note(list, entry string) { *k.list(list) = append(*k.list(list), entry) }

// paths returns the absolute paths of its resources and components, and of some more entries.
func (k *Kustomization) paths(more ...string) (paths []string) {
	dir := absolute(k.Dir())
	for _, entry := range slices.Concat(k.spec.Resources, k.spec.Components, more) {
		paths = append(paths, filepath.Join(dir, entry))
	}
	return paths
}

func (l *Layout) addKustomization(file *manifests.File) {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file.Name)) {
		return
	}
	k, err, dir := &Kustomization{}, file.Err, filepath.Dir(absolute(file.Name))
	if at := slices.IndexFunc(file.Documents, func(d *manifests.Document) bool { return !d.IsEmpty() }); at >= 0 {
		k.Document = file.Documents[at]
		// Unlike kustomize, this accepts the fields of later versions.
		err = cmp.Or(k.Document.Err, k.Document.RepeatedKey(), yaml.Unmarshal([]byte(k.Document.Text), &k.spec))
	}
	switch {
	case err != nil:
		message := fmt.Sprint(err, "; nothing in or below its directory is changed")
		l.Findings, l.broken[dir] = append(l.Findings, manifests.Finding{File: file.Name, Message: message}), file.Name
	case k.Document != nil:
		k.spec.FixKustomization()
		l.byDir[dir] = k
		for _, path := range k.paths(k.spec.Transformers...) {
			l.includers[path] = append(l.includers[path], k)
		}
	}
}
