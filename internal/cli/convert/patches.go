package convert

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

// A kustomize patch is written for the old kind. After a conversion it would match nothing, or the wrong fields, and
// the Secret would change in silence.

// kustomization is the patches of a kustomization.yaml, or in its spec those of Flux's Kustomization.
type kustomization struct {
	Patches, PatchesJSON6902 []struct {
		Path, Patch string
		Target      patchTarget
	}
	PatchesStrategicMerge []string
	Replacements          []struct {
		Source  patchTarget
		Targets []struct{ Select patchTarget }
	}
	Spec *kustomization
}

// patchTarget is regular expressions for what a patch applies to. An empty one matches all.
type patchTarget struct {
	Group, Kind, Name string
	document          *manifests.Document
}

func matches(expression, text string) bool {
	matched, _ := regexp.MatchString("^(?:"+expression+")$", text)
	return matched || expression == ""
}

var kinds = []string{KindExternalSecret, KindClusterExternalSecret, KindPushSecret, KindStore, KindClusterStore}

var mentionsPatches = regexp.MustCompile(`(?m)^\s*(patches\w*|replacements):`)

// findPatches returns what the input patches. A patch for every object of a kind is only a finding, unless a migration
// knows which objects its kustomization includes.
func (c *converter) findPatches(input []*manifests.File, objects []manifests.Object) (targets []patchTarget) {
	for _, d := range manifests.Documents(input) {
		var k kustomization
		if d.Err != nil || !mentionsPatches.MatchString(d.Text) || yaml.Unmarshal([]byte(d.Text), &k) != nil {
			continue
		}
		for _, target := range cmp.Or(k.Spec, &k).targets(filepath.Dir(d.File.Name), objects) {
			target.document = d
			if !matches(target.Group, Group) || !slices.ContainsFunc(kinds, func(kind string) bool { return matches(target.Kind, kind) }) {
				continue
			}
			if target.Name != "" || (target.Kind != "" && c.Migration != nil) {
				targets = append(targets, target)
			} else if target.Kind != "" {
				c.Findings = append(c.Findings, manifests.Finding{File: d.File.Name, Line: d.FirstLine(),
					Message: "it patches every " + target.Kind + ", and no longer applies to those that are converted; rewrite the patch for the new kind"})
			}
		}
	}
	return targets
}

func (k *kustomization) targets(dir string, objects []manifests.Object) (targets []patchTarget) {
	bodies := k.PatchesStrategicMerge
	for _, patch := range slices.Concat(k.Patches, k.PatchesJSON6902) {
		targets, bodies = append(targets, patch.Target), append(bodies, patch.Path, patch.Patch)
	}
	for _, replacement := range k.Replacements {
		targets = append(targets, replacement.Source)
		for _, target := range replacement.Targets {
			targets = append(targets, target.Select)
		}
	}
	// A body is a file's name, or the patch itself.
	for _, body := range bodies {
		var inline struct {
			Kind     string
			Metadata struct{ Name string }
		}
		if yaml.Unmarshal([]byte(body), &inline) == nil && inline.Metadata.Name != "" {
			targets = append(targets, patchTarget{Kind: inline.Kind, Name: regexp.QuoteMeta(inline.Metadata.Name)})
		}
		for _, object := range objects {
			if filepath.Clean(object.Document.File.Name) == filepath.Join(dir, body) {
				targets = append(targets, patchTarget{Kind: object.Kind, Name: regexp.QuoteMeta(object.Name)})
			}
		}
	}
	return targets
}

// patchedAt returns the place of a patch that may apply to the object, or "".
func (s *source) patchedAt() string {
	for _, target := range s.patches {
		if (s.Migration == nil || s.Migration.Patches(target.document, s.Object)) && matches(target.Name, s.Name) && matches(target.Kind, s.Kind) {
			return fmt.Sprint(target.document.File.Name, ":", target.document.FirstLine())
		}
	}
	return ""
}
