package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// kustomization is a kustomization.yaml.
type kustomization struct {
	Namespace, NamePrefix, NameSuffix          string
	Resources, Components, Bases, Transformers []string

	document *manifests.Document
}

func (k *kustomization) file() string { return k.document.File.Name }
func (k *kustomization) dir() string  { return filepath.Dir(k.file()) }

// entryFor returns how the kustomization lists a file under resources, or "".
func (k *kustomization) entryFor(file string) string {
	for _, entry := range k.Resources {
		if filepath.Join(k.dir(), entry) == file {
			return entry
		}
	}
	return ""
}

// applier is a Flux Kustomization or an Argo CD Application.
type applier struct {
	name, path string
	components []string
	// namespace replaces that of every object, and defaultNamespace is for those without one.
	namespace, defaultNamespace, prefix, suffix string
	healthChecks                                []reference
	argo                                        bool
	// document is nil for a live one.
	document *manifests.Document
}

func (a *applier) isLike(other *applier) bool {
	return mayBe(other.name, a.name) && mayBe(filepath.Join(".", other.path), filepath.Join(".", a.path))
}

const fluxGroup, argoGroup = "kustomize.toolkit.fluxcd.io", "argoproj.io"

func appliersOf(group, kind, name string, text []byte) (found []*applier) {
	type source struct {
		Path      string
		Kustomize struct{ Namespace, NamePrefix, NameSuffix string }
	}
	var object struct {
		Spec struct {
			Path, TargetNamespace, NamePrefix, NameSuffix string
			Components                                    []string
			HealthChecks                                  []reference
			Source                                        source
			Sources                                       []source
			Destination                                   struct{ Namespace string }
		}
	}
	if (group != fluxGroup && (group != argoGroup || kind != "Application")) || json.Unmarshal(text, &object) != nil {
		return nil
	}
	spec := object.Spec
	if group == fluxGroup {
		return []*applier{{
			name: name, path: spec.Path, components: spec.Components, namespace: spec.TargetNamespace, prefix: spec.NamePrefix, suffix: spec.NameSuffix,
			healthChecks: spec.HealthChecks,
		}}
	}
	for _, s := range append(spec.Sources, spec.Source) {
		if k := s.Kustomize; s.Path != "" {
			found = append(found, &applier{
				name: name, path: s.Path, namespace: k.Namespace, defaultNamespace: spec.Destination.Namespace, prefix: k.NamePrefix, suffix: k.NameSuffix, argo: true,
			})
		}
	}
	return found
}

// place is one way in which a file reaches a cluster.
type place struct {
	// namespace is empty where it is not known.
	namespace, prefix, suffix string
	// moved means that the namespace replaces the file's own. mover is the last kustomization that can undo that, if any can.
	moved   bool
	mover   *kustomization
	applier *applier
	// via holds the kustomizations on the way.
	via []*kustomization
}

// layout is how kustomize, Flux and Argo CD apply a repository's files.
type layout struct {
	root  string
	byDir map[string]*kustomization
	// includers and appliers are by the file or directory that they list or apply.
	includers map[string][]*kustomization
	appliers  map[string][]*applier
	all       []*applier
	findings  []manifests.Finding
}

func newLayout(r *Repository, clusters []*Cluster) *layout {
	l := &layout{root: r.Root, byDir: map[string]*kustomization{}, includers: map[string][]*kustomization{}, appliers: map[string][]*applier{}}
	for _, file := range r.Files {
		if name := filepath.Base(file.Name); slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, name) {
			l.addKustomization(file)
		}
		for _, d := range file.Documents {
			for _, object := range d.Objects {
				for _, a := range appliersOf(object.Group(), object.Kind, object.Name, object.JSON) {
					a.document, l.all = d, append(l.all, a)
				}
			}
		}
	}
	for _, cluster := range clusters {
		for _, a := range cluster.appliers {
			// Every source has a root, so that path says nothing of whose it is.
			if l.dirOf(a) != l.root || cluster.applied[a.name] || slices.ContainsFunc(l.all, a.isLike) {
				l.all = append(l.all, a)
			}
		}
	}
	for _, a := range l.all {
		for _, dir := range append([]string{"."}, a.components...) {
			dir = filepath.Join(l.dirOf(a), dir)
			l.appliers[dir] = append(l.appliers[dir], a)
		}
	}
	return l
}

func (l *layout) dirOf(a *applier) string { return filepath.Join(l.root, a.path) }

func (l *layout) addKustomization(file *manifests.File) {
	k, err := &kustomization{}, file.Err
	for _, d := range file.Documents {
		if !d.IsEmpty() && k.document == nil {
			if k.document, err = d, d.Err; err == nil {
				err = cmp.Or(d.RepeatedKey(), yaml.Unmarshal([]byte(d.Text), k))
			}
		}
	}
	if err != nil {
		l.findings = append(l.findings, manifests.Finding{File: file.Name, Message: fmt.Sprint(err, "; nothing in or below its directory is migrated")})
	} else if k.document != nil {
		l.byDir[k.dir()] = k
		for _, entry := range slices.Concat(k.Resources, k.Components, k.Bases) {
			l.includers[filepath.Join(k.dir(), entry)] = append(l.includers[filepath.Join(k.dir(), entry)], k)
		}
	}
}

// brokenAbove returns a kustomization that cannot be read, and that may decide where a file is applied, or "".
func (l *layout) brokenAbove(file string) string {
	for _, finding := range l.findings {
		if contains(filepath.Dir(finding.File), file) {
			return finding.File
		}
	}
	return ""
}

// placesOf returns the places of an object with some namespace. There is at least one.
func (l *layout) placesOf(file, namespace string) []place {
	return l.climb(file, place{namespace: namespace}, nil)
}

func (l *layout) climb(path string, below place, seen []string) (places []place) {
	if slices.Contains(seen, path) {
		return nil
	}
	for _, k := range l.includers[path] {
		next := below
		next.via = append(slices.Clip(next.via), k)
		if next.prefix, next.suffix = k.NamePrefix+next.prefix, next.suffix+k.NameSuffix; k.Namespace != "" {
			next.namespace, next.moved, next.mover = k.Namespace, true, k
		}
		places = append(places, l.climb(k.dir(), next, append(slices.Clip(seen), path))...)
	}
	// A directory without a kustomization is applied with all that is below it.
	for dir := path; dir == path || l.byDir[dir] == nil; dir = filepath.Dir(dir) {
		for _, a := range l.appliers[dir] {
			next := below
			next.applier, next.prefix, next.suffix, next.namespace = a, a.prefix+next.prefix, next.suffix+a.suffix, cmp.Or(a.namespace, next.namespace, a.defaultNamespace)
			if a.namespace != "" {
				next.moved, next.mover = true, l.byDir[l.dirOf(a)]
			}
			places = append(places, next)
		}
		if dir == l.root || dir == filepath.Dir(dir) {
			break
		}
	}
	if len(places) == 0 {
		return []place{below}
	}
	return places
}

// unseenApplier returns one of the files that leads to a place, and that none of the clusters has. It is another cluster's.
func (l *layout) unseenApplier(places []place, seen map[*applier]bool) *applier {
	for _, at := range places {
		a := at.applier
		if a == nil || a.document == nil || seen[a] || l.isLeftOut(a.document.File.Name, 0) {
			continue
		}
		seen[a] = true
		if !slices.ContainsFunc(l.appliers[l.dirOf(a)], func(live *applier) bool { return live.document == nil && live.isLike(a) }) {
			return a
		}
		if above := l.unseenApplier(l.placesOf(a.document.File.Name, ""), seen); above != nil {
			return above
		}
	}
	return nil
}

// isLeftOut reports whether a file or a directory is below a kustomization that does not lead to it, as when it is commented out.
func (l *layout) isLeftOut(path string, depth int) bool {
	if includers := l.includers[path]; len(includers) > 0 {
		return depth < 32 && !slices.ContainsFunc(includers, func(k *kustomization) bool { return !l.isLeftOut(k.dir(), depth+1) })
	}
	for dir := path; len(l.appliers[dir]) == 0 && dir != l.root && dir != filepath.Dir(dir); {
		if dir = filepath.Dir(dir); l.byDir[dir] != nil {
			return true
		}
	}
	return false
}

// patches reports whether the patches of a document apply at a place. Those of a component apply to all that its includer has.
func (l *layout) patches(d *manifests.Document, at place) bool {
	users := l.includers[filepath.Dir(d.File.Name)]
	isComponent := len(d.Objects) == 1 && d.Objects[0].Kind == "Component"
	return (at.applier != nil && (at.applier.document == d || (isComponent && slices.Contains(l.appliers[filepath.Dir(d.File.Name)], at.applier)))) ||
		slices.ContainsFunc(at.via, func(k *kustomization) bool { return k.document == d || (isComponent && slices.Contains(users, k)) })
}
