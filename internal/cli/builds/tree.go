package builds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// This file makes the copy that kustomize builds. Its files and directories have numbers for names, and its kustomizations
// only the fields that can change which objects there are, and their metadata. So no build runs a program or uses the network.

// The annotations of the copy.
const sourceMark, storeMark, patchMark = "builds.source", "builds.store", "builds.patched"

// uniqueSuffix is added to the names that a real patch may change, so that two of them do not collide in the copy.
var uniqueSuffix = regexp.MustCompile(`~\d+~`)

type tree struct {
	*Layout
	files filesys.FileSystem
	input map[string]*manifests.File
	// names has the name in the copy of each file and directory, by its absolute path.
	names   map[string]string
	objects []copied
	// patchFiles has the place that names each file as a patch.
	patchFiles map[*manifests.File]string
	// built has the results by their kustomization, since a live applier mostly has a twin in the files.
	built map[string][]*resource.Resource
}

// copied is an object as the copy has it.
type copied struct {
	identity    identity
	namespace   string
	annotations int
}

func newTree(l *Layout, files []*manifests.File, groups []string) *tree {
	t := &tree{
		Layout: l, files: filesys.MakeFsInMemory(), input: map[string]*manifests.File{}, names: map[string]string{},
		patchFiles: map[*manifests.File]string{}, built: map[string][]*resource.Resource{},
	}
	for i, file := range files {
		text := t.copyObjects(file, groups)
		for _, name := range append([]string{file.Name}, file.Aliases...) {
			t.input[absolute(name)] = file
			if len(text) > 0 {
				t.names[absolute(name)] = fmt.Sprintf("/%d.yaml", i)
				t.write(t.names[absolute(name)], text)
			}
		}
	}
	for dir := range l.byDir {
		t.names[dir] = fmt.Sprint("/", len(t.names))
	}
	for dir, k := range l.byDir {
		c := t.copyOf(k.spec, dir, placeOf(k.Document))
		if len(c.Patches) > 0 {
			c.NameSuffix += "~" + t.names[dir][1:] + "~"
		}
		t.write(t.names[dir]+"/kustomization.yaml", encode(c))
	}
	return t
}

func (t *tree) write(name string, text []byte) {
	// It is in memory, and the name is valid.
	_ = t.files.WriteFile(name, text)
}

func encode(k types.Kustomization) []byte {
	// An empty one would be refused.
	k.MetaData = &types.ObjectMeta{Name: "copy"}
	// What was decoded encodes.
	text, _ := json.Marshal(k)
	return text
}

// copyObjects returns a file's objects of some groups, with their metadata and their marks. Only a store keeps its spec.
func (t *tree) copyObjects(file *manifests.File, groups []string) (text []byte) {
	for _, d := range file.Documents {
		for _, o := range d.Objects {
			var source, object unstructured.Unstructured
			if !slices.Contains(groups, o.Group()) || o.Name == "" || source.UnmarshalJSON(o.JSON) != nil {
				continue
			}
			annotations := map[string]string{sourceMark: strconv.Itoa(len(t.objects))}
			maps.Copy(annotations, source.GetAnnotations())
			object.SetGroupVersionKind(o.GroupVersionKind())
			object.SetName(o.Name)
			object.SetLabels(source.GetLabels())
			if !strings.HasPrefix(o.Kind, "Cluster") {
				object.SetNamespace(o.Namespace)
			}
			if strings.HasSuffix(o.Kind, "SecretStore") {
				object.Object["spec"], annotations[storeMark] = source.Object["spec"], "true"
			}
			object.SetAnnotations(annotations)
			t.objects = append(t.objects, copied{identityOf(o), object.GetNamespace(), len(annotations)})
			// What was decoded encodes.
			encoded, _ := object.MarshalJSON()
			text = fmt.Appendf(text, "---\n%s\n", encoded)
		}
	}
	return text
}

func placeOf(d *manifests.Document) string { return fmt.Sprint(d.File.Name, ":", d.FirstLine()) }

// copyOf returns what the copy has of a kustomization in a directory. place is where it was written.
func (t *tree) copyOf(k types.Kustomization, dir, place string) types.Kustomization {
	known := func(entries []string) (names []string) {
		for _, entry := range entries {
			if name := t.names[filepath.Join(dir, entry)]; name != "" {
				names = append(names, ".."+name)
			}
		}
		return names
	}
	c := types.Kustomization{
		TypeMeta: k.TypeMeta, Resources: known(k.Resources), Components: known(k.Components), Namespace: k.Namespace,
		NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix, CommonAnnotations: k.CommonAnnotations,
	}
	common := types.Label{Pairs: k.CommonLabels} //nolint:staticcheck // Still in use.
	for _, labels := range append(slices.Clone(k.Labels), common) {
		if len(labels.Pairs) > 0 {
			c.Labels = append(c.Labels, types.Label{Pairs: labels.Pairs})
		}
	}
	(&patches{t, &c, dir, place}).addAll(k)
	return c
}

// entriesOf returns what an applier builds of its directory. Without a kustomization, that is all below it.
func (t *tree) entriesOf(dir string) (entries []string) {
	if t.byDir[dir] != nil {
		return []string{dir}
	}
	for path := range t.names {
		if !strings.HasPrefix(path, dir+string(filepath.Separator)) {
			continue
		}
		above := filepath.Dir(path)
		for above != dir && t.byDir[above] == nil {
			above = filepath.Dir(above)
		}
		if k := t.byDir[path]; above == dir && (k == nil || k.spec.Kind != types.ComponentKind) {
			entries = append(entries, path)
		}
	}
	slices.Sort(entries)
	return entries
}

// rootFor returns what builds a file or a kustomization as an applier does, which may be nil.
func (t *tree) rootFor(entry string, a *Applier) types.Kustomization {
	k := types.Kustomization{Resources: []string{".." + t.names[entry]}}
	if own := t.byDir[entry]; own != nil && (a == nil || entry == t.dirOf(a)) {
		k = t.copyOf(own.spec, entry, placeOf(own.Document))
	}
	if a != nil {
		place := a.String()
		if !a.IsLive() {
			place = placeOf(a.Document)
		}
		// Both tools edit the kustomization, so its transformers still run after their changes.
		c := t.copyOf(a.changes, t.dirOf(a), place)
		k.Namespace = cmp.Or(c.Namespace, k.Namespace)
		k.NamePrefix, k.NameSuffix = cmp.Or(c.NamePrefix, k.NamePrefix), cmp.Or(c.NameSuffix, k.NameSuffix)
		k.Components, k.Patches = append(k.Components, c.Components...), append(k.Patches, c.Patches...)
		if len(c.CommonAnnotations) > 0 {
			k.CommonAnnotations = c.CommonAnnotations
		}
	}
	return k
}

// kustomize returns the objects of a build. It fails only the first time.
func (t *tree) kustomize(root types.Kustomization) ([]*resource.Resource, error) {
	text := encode(root)
	if built, done := t.built[string(text)]; done {
		return built, nil
	}
	dir := fmt.Sprint("/root", len(t.built))
	t.write(dir+"/kustomization.yaml", text)
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	result, err := krusty.MakeKustomizer(options).Run(t.files, dir)
	var built []*resource.Resource
	if err == nil {
		built = result.Resources()
	}
	t.built[string(text)] = built
	return built, err
}
