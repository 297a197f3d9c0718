package migrate

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// The successors of the cluster-wide kinds must be in the operator's namespace. But a kustomization's namespace and Flux's
// targetNamespace replace that of every object, even after its patches. Only a transformer runs later.

const pinFile = "onepassword-namespace.yaml"

const pinText = `# Keeps this object in the operator's namespace, where kustomize or Flux would give it another.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: %s
target:
  group: onepassword.com
  kind: %s
  namespace: %s
  name: '%s'
patch: |
  - {op: replace, path: /metadata/namespace, value: %[3]s}
`

// movers returns the kustomizations after which an object's successors would be in the wrong namespace. It has nil where Flux
// generates one.
func (p *planner) movers(t *task) (movers []*builds.Kustomization) {
	if !t.clusterScoped() {
		return nil
	}
	places := t.places
	if len(t.successors) > 0 && p.layout.InstancesOf(t.successors[0])[0].Root != nil {
		// Those show the effect of the transformers that are there.
		places = nil
		for _, successor := range t.successors {
			places = append(places, p.layout.InstancesOf(successor)...)
		}
	}
	for _, at := range places {
		if at.Moved && at.Namespace != p.clusters[0].OperatorNamespace && !slices.Contains(movers, at.Root) {
			movers = append(movers, at.Root)
		}
	}
	return movers
}

var notInName = regexp.MustCompile(`[^-.a-z0-9]+`)

func pinName(object manifests.Object) string {
	return notInName.ReplaceAllString(strings.ToLower(object.Kind+"-"+object.Name), "x")
}

// pin reports whether a transformer was missing.
func (p *planner) pin(t *task) (changed bool) {
	for _, k := range p.movers(t) {
		if k == nil {
			continue
		}
		file := filepath.Join(k.Dir(), pinFile)
		for _, successor := range t.successors {
			if successor.Namespace != "" && p.edits.holding(file, pinName(successor)) == nil {
				text := fmt.Sprintf(pinText, pinName(successor), successor.Kind, successor.Namespace, regexp.QuoteMeta(successor.Name))
				p.edits.append(file, text, k.Document.Newline())
				changed = true
			}
		}
		if k.EntryFor(builds.Transformers, file) == "" {
			k.Note(builds.Transformers, pinFile)
			p.edits.edit(k.Document, func(e *editor) { e.addEntry(builds.Transformers, "", pinFile) })
			changed = true
		}
	}
	return changed
}

// unpin removes the transformers of an object that goes.
func (p *planner) unpin(object manifests.Object) {
	dirs := []string{object.Dir()}
	for _, at := range p.layout.InstancesOf(object) {
		if at.Root != nil {
			dirs = append(dirs, at.Root.Dir())
		}
	}
	for _, dir := range dirs {
		if d := p.edits.holding(filepath.Join(dir, pinFile), pinName(object)); d != nil && p.writable(d.File.Name) {
			p.edits.remove(d)
		}
	}
}
