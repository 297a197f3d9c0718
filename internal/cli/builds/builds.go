// Package builds tells what kustomize, Flux and Argo CD make of some files: under which names each object reaches a cluster,
// and what patches it. It runs kustomize on a copy in memory, which has only the objects of interest and nothing remote.
package builds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// Instance is one way in which an object reaches a cluster.
type Instance struct {
	// Namespace is empty where it is not known.
	Name, Namespace string
	// Moved means that the build has set that, and Annotated that it adds annotations.
	Moved, Annotated bool
	// PatchedBy is the place of a patch or a replacement that selects the object, or "".
	PatchedBy string
	// Spec is as it was built, for a store.
	Spec json.RawMessage
	// Root is the kustomization that has the last word, or nil if that is not in the files. Applier may be nil too.
	Root    *Kustomization
	Applier *Applier
}

// Layout is the result for some files.
type Layout struct {
	Appliers []*Applier
	// Findings are about the kustomizations that cannot be read or built.
	Findings []manifests.Finding

	root      string
	byDir     map[string]*Kustomization
	includers map[string][]*Kustomization
	instances map[identity][]Instance
	// broken has the file of each finding by the absolute path of a file or a directory that it may decide on.
	broken map[string]string
	tree   *tree
}

type identity struct {
	document              *manifests.Document
	kind, namespace, name string
}

func identityOf(o manifests.Object) identity {
	return identity{o.Document, o.Kind, o.Namespace, o.Name}
}

// Read builds each applier's path, which is relative to root, and each other kustomization that none includes. It looks only
// at the objects of some API groups.
func Read(files []*manifests.File, root string, appliers []*Applier, groups ...string) *Layout {
	l := &Layout{
		Appliers: appliers, root: absolute(root), byDir: map[string]*Kustomization{}, broken: map[string]string{},
		includers: map[string][]*Kustomization{}, instances: map[identity][]Instance{},
	}
	for _, file := range files {
		l.addKustomization(file)
	}
	l.tree = newTree(l, files, groups)
	applied := map[*Kustomization]bool{}
	for _, a := range appliers {
		dir := l.dirOf(a)
		for _, entry := range l.tree.entriesOf(dir) {
			applied[l.byDir[entry]] = true
			l.build(entry, a)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(l.byDir)) {
		if k := l.byDir[dir]; !applied[k] && len(l.includers[dir]) == 0 && k.spec.Kind != types.ComponentKind {
			l.build(dir, nil)
		}
	}
	return l
}

// RootOf returns the top of the Git repository that a path is in, or else the path's own directory.
func RootOf(path string) string {
	path = absolute(path)
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		path = filepath.Dir(path)
	}
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return path
}

func absolute(path string) string {
	// It fails only without a working directory, where no relative path could have been read.
	path, _ = filepath.Abs(path)
	return path
}

func (l *Layout) dirOf(a *Applier) string { return filepath.Join(l.root, a.Path) }

// InstancesOf returns those of an object. If nothing builds it, it is taken to be applied as it is.
func (l *Layout) InstancesOf(o manifests.Object) []Instance {
	if found := l.instances[identityOf(o)]; len(found) > 0 {
		return found
	}
	return []Instance{{Name: o.Name, Namespace: o.Namespace, PatchedBy: l.tree.patchFiles[o.Document.File]}}
}

// PatchedBy returns the place of a patch that selects an object in any build, or that it is itself.
func (l *Layout) PatchedBy(o manifests.Object) (place string) {
	for _, instance := range l.InstancesOf(o) {
		place = cmp.Or(place, instance.PatchedBy)
	}
	return place
}

// Includers returns the kustomizations that list a file.
func (l *Layout) Includers(file string) []*Kustomization { return l.includers[absolute(file)] }

// Contents returns the objects of every group that an applier reaches, and the entries that lead out of the files.
func (l *Layout) Contents(a *Applier) (objects []manifests.Object, remote []string) {
	dir, seen := l.dirOf(a), map[string]bool{}
	queue := []string{dir}
	if l.byDir[dir] == nil {
		queue = slices.DeleteFunc(slices.Sorted(maps.Keys(l.tree.input)), func(path string) bool {
			return !strings.HasPrefix(path, dir+string(filepath.Separator))
		})
	}
	for ; len(queue) > 0; queue = queue[1:] {
		switch path := queue[0]; {
		case seen[path]:
		case l.byDir[path] != nil:
			queue = append(queue, l.byDir[path].paths()...)
		case l.tree.input[path] != nil:
			for _, d := range l.tree.input[path].Documents {
				objects = append(objects, d.Objects...)
			}
		default:
			remote = append(remote, strings.TrimPrefix(path, l.root))
		}
		seen[queue[0]] = true
	}
	return objects, remote
}

// IsKustomization reports whether a file is one.
func (l *Layout) IsKustomization(file string) bool {
	k := l.byDir[filepath.Dir(absolute(file))]
	return k != nil && k.File() == file
}

// BrokenAbove returns a file that cannot be read or built, and that may decide where another is applied, or "".
func (l *Layout) BrokenAbove(file string) string {
	for path := absolute(file); len(l.broken) > 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
		if l.broken[path] != "" {
			return l.broken[path]
		}
	}
	return ""
}

// IsLeftOut reports whether an object is below a kustomization that does not lead to it, as when it is commented out.
func (l *Layout) IsLeftOut(o manifests.Object) bool {
	return !slices.ContainsFunc(l.InstancesOf(o), func(instance Instance) bool {
		top := absolute(o.Document.File.Name)
		if instance.Root != nil {
			top = absolute(instance.Root.Dir())
		}
		for instance.Applier == nil && top != l.root && top != filepath.Dir(top) {
			top = filepath.Dir(top)
			if l.byDir[top] != nil {
				return false
			}
		}
		return true
	})
}

// build adds the instances of a file or of a directory with a kustomization. The applier may be nil.
func (l *Layout) build(entry string, a *Applier) {
	built, err := l.tree.kustomize(l.tree.rootFor(entry, a))
	if err != nil {
		l.noteFailure(entry, err)
	}
	for _, r := range built {
		annotations := r.GetAnnotations()
		at, _ := strconv.Atoi(annotations[sourceMark])
		source := l.tree.objects[at]
		instance := Instance{
			Name: uniqueSuffix.ReplaceAllString(r.GetName(), ""), Namespace: r.GetNamespace(),
			Moved: r.GetNamespace() != source.namespace, PatchedBy: annotations[patchMark], Root: l.byDir[entry], Applier: a,
		}
		delete(annotations, patchMark)
		instance.Annotated = len(annotations) > source.annotations
		if a != nil {
			instance.Namespace = cmp.Or(instance.Namespace, a.defaultNamespace)
			if a.changes.Namespace != "" && entry != l.dirOf(a) {
				instance.Root = nil
			}
		}
		if spec := r.Field("spec"); spec != nil && annotations[storeMark] != "" {
			// What was just decoded encodes.
			instance.Spec, _ = spec.Value.MarshalJSON()
		}
		l.instances[source.identity] = append(l.instances[source.identity], instance)
	}
}

// noteFailure blocks all that a build may have. The end of kustomize's message has the cause.
func (l *Layout) noteFailure(entry string, err error) {
	file, cause := entry, err.Error()
	if k := l.byDir[entry]; k != nil {
		file = k.File()
	}
	cause = cause[strings.LastIndex(cause, "': ")+1:]
	message := fmt.Sprintf("kustomize cannot build it (%.200s); nothing that it includes is changed", strings.Trim(cause, ": "))
	l.Findings = append(l.Findings, manifests.Finding{File: file, Message: message})
	for queue := []string{entry}; len(queue) > 0; queue = queue[1:] {
		if k := l.byDir[queue[0]]; k != nil && l.broken[queue[0]] == "" {
			queue = append(queue, k.paths()...)
		}
		l.broken[queue[0]] = file
	}
}
