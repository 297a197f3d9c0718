package migrate

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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
func (p *planner) movers(t *task) (movers []*kustomization) {
	for _, at := range t.places {
		if t.clusterScoped() && at.moved && at.namespace != p.clusters[0].OperatorNamespace && !slices.Contains(movers, at.mover) {
			movers = append(movers, at.mover)
		}
	}
	return movers
}

var notInName = regexp.MustCompile(`[^-.a-z0-9]+`)

// pin reports whether a transformer was missing.
func (p *planner) pin(t *task) (changed bool) {
	for _, k := range p.movers(t) {
		if k == nil {
			continue
		}
		file := filepath.Join(k.dir(), pinFile)
		for _, successor := range t.successors {
			name := notInName.ReplaceAllString(strings.ToLower(successor.Kind+"-"+successor.Name), "x")
			if successor.Namespace != "" && !p.edits.holds(file, name) {
				p.edits.append(file, fmt.Sprintf(pinText, name, successor.Kind, successor.Namespace, regexp.QuoteMeta(successor.Name)), k.document.Newline())
				changed = true
			}
		}
		if !slices.ContainsFunc(k.Transformers, func(entry string) bool { return filepath.Clean(entry) == pinFile }) {
			k.Transformers, changed = append(k.Transformers, pinFile), true
			p.edits.edit(k.document, func(e *editor) { e.addEntry("transformers", "", pinFile) })
		}
	}
	return changed
}
