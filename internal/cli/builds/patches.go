package builds

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// This file gives the copy a patch that marks its targets, for each patch and replacement of a kustomization. The real ones may
// need objects that the copy lacks, so they run only on the stores, whose vaults matter.

// patches adds to the copy of one kustomization.
type patches struct {
	*tree
	to         *types.Kustomization
	dir, place string
}

//nolint:staticcheck // The deprecated fields are still in use.
func (p *patches) addAll(k types.Kustomization) {
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {
		p.add(patch)
	}
	for _, patch := range k.PatchesStrategicMerge {
		p.add(types.Patch{Path: string(patch), Patch: string(patch)})
	}
	p.addReplacements(k.Replacements)
	for _, entry := range k.Transformers {
		for _, object := range objectsIn(p.textOf(entry, entry)) {
			p.addTransformer(object)
		}
	}
}

// textOf returns the content of a file of the input, or else some other text.
func (p *patches) textOf(path, otherwise string) string {
	file := p.input[filepath.Join(p.dir, path)]
	if file == nil {
		return otherwise
	}
	p.patchFiles[file] = p.place
	return strings.TrimPrefix(file.Content(func(d *manifests.Document) (string, bool) { return d.Text, true }), "\ufeff")
}

func objectsIn(text string) []manifests.Object {
	// What cannot be read selects nothing.
	objects, _ := manifests.Objects([]*manifests.File{manifests.Parse("", text)}, "")
	return objects
}

func (p *patches) add(patch types.Patch) {
	text := p.textOf(patch.Path, patch.Patch)
	if patch.Target != nil {
		p.addFor(*patch.Target, text)
		return
	}
	for _, object := range objectsIn(text) {
		id := resid.ResId{Gvk: resid.Gvk{Kind: object.Kind}, Name: regexp.QuoteMeta(object.Name)}
		p.addFor(types.Selector{ResId: id}, string(object.JSON))
	}
}

func (p *patches) addFor(target types.Selector, text string) {
	p.mark(target, text)
	// A store that is deleted would lose its mark.
	if strings.Contains(text, "provider") && !strings.Contains(text, "$patch: delete") {
		target.AnnotationSelector = strings.TrimPrefix(target.AnnotationSelector+","+storeMark, ",")
		p.to.Patches = append(p.to.Patches, types.Patch{Target: &target, Patch: text})
	}
}

// mark leaves out a change of the metadata alone, if that selects an object's successor too.
func (p *patches) mark(target types.Selector, change string) {
	if target.Group+target.Kind+target.Name == "" && !strings.Contains(change, "spec") {
		return
	}
	if target.Name != "" {
		target.Name = fmt.Sprintf("(?:%s)(?:%s)*", target.Name, uniqueSuffix)
	}
	// Text always encodes.
	place, _ := json.Marshal(p.place)
	patch := fmt.Sprintf(`[{"op": "add", "path": "/metadata/annotations/%s", "value": %s}]`, patchMark, place)
	p.to.Patches = append(p.to.Patches, types.Patch{Target: &target, Patch: patch})
}

func (p *patches) addReplacements(fields []types.ReplacementField) {
	for _, field := range fields {
		all, text := []types.Replacement{field.Replacement}, []byte(p.textOf(field.Path, ""))
		if field.Path != "" && yaml.Unmarshal(text, &all[0]) != nil {
			// The file has a list, or selects nothing.
			_ = yaml.Unmarshal(text, &all)
		}
		for _, replacement := range all {
			if replacement.Source != nil {
				p.mark(types.Selector{ResId: replacement.Source.ResId}, "")
			}
			for _, target := range replacement.Targets {
				if target != nil && target.Select != nil {
					p.mark(*target.Select, strings.Join(target.FieldPaths, " "))
				}
			}
		}
	}
}

// onlyMetadata are the built-in transformers that read no other file or object.
var onlyMetadata = regexp.MustCompile(`^(Namespace|Prefix|Suffix|PrefixSuffix|Annotations|Label)Transformer$`)

func (p *patches) addTransformer(object manifests.Object) {
	var fields struct {
		types.Patch
		Paths        []string
		Replacements []types.ReplacementField
	}
	if object.APIVersion != "builtin" || json.Unmarshal(object.JSON, &fields) != nil {
		return
	}
	// That is how a migration keeps an object in its namespace.
	movesBack := fields.Target != nil && fields.Path == "" && strings.Contains(fields.Patch.Patch, "/metadata/namespace")
	if movesBack || onlyMetadata.MatchString(object.Kind) {
		p.to.Transformers = append(p.to.Transformers, string(object.JSON))
	}
	p.add(fields.Patch)
	p.addReplacements(fields.Replacements)
	for _, path := range fields.Paths {
		p.add(types.Patch{Path: path, Patch: path})
	}
}
