package migrate

import (
	"fmt"
	"slices"
)

// The functions in this file deal with the healthChecks of Flux's Kustomizations.

func (a *applier) checks(t *task) bool {
	return slices.ContainsFunc(a.healthChecks, t.isNamedBy)
}

func (t *task) isNamedBy(ref reference) bool {
	return ref.Kind == t.Kind && t.mayBeNamed(ref.Name) && t.mayBeIn(ref.Namespace)
}

// moveHealthChecks has Flux check the successor in place of an object, whose removal would otherwise stop all that depends on it.
// It reports whether any file checks the object.
func (p *planner) moveHealthChecks(t *task) (found bool) {
	successor := t.successors[0]
	for _, a := range p.layout.all {
		if a.document == nil || !a.checks(t) {
			continue
		}
		if found = true; a.document.IsList || !p.writable(a.document.File.Name) {
			t.step, t.message = Waiting, a.document.File.Name+" has a health check of it, and cannot be changed"
			return true
		}
		t.step, t.message = Prepared, "Flux now checks the health of its successor"
		for i, check := range a.healthChecks {
			if t.isNamedBy(check) {
				p.edits.edit(a.document, func(e *editor) {
					path := func(key string) []string { return []string{"spec", "healthChecks", fmt.Sprint(i), key} }
					e.set(path("apiVersion"), successor.APIVersion)
					e.set(path("kind"), successor.Kind)
					if t.clusterScoped() {
						e.set(path("name"), successor.Name)
						e.set(path("namespace"), successor.Namespace)
					}
				})
			}
		}
	}
	return found
}

func (t *task) checkedInClusters() verdict {
	for _, live := range t.instances {
		for _, a := range live.cluster.appliers {
			if a.checks(t) {
				return waitsAs("Flux's Kustomization %q still checks its health", a.name)
			}
		}
	}
	return verdict{}
}
