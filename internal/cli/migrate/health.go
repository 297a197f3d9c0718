package migrate

import (
	"slices"
	"strconv"

	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// healthChecks are those of Flux's Kustomizations that name an object which is to go. Its removal would stop all that depends
// on them, so they move to its replacement first.
type healthChecks struct {
	*planner
	task     *task
	from, to manifests.Object
}

// names goes by the live objects where a name has a variable, since that would match every other.
func (h healthChecks) names(ref builds.Reference) bool {
	isLive := slices.ContainsFunc(h.task.instances, func(live *oldObject) bool { return mayBe(ref.Name, live.Name) })
	return ref.Kind == h.from.Kind && slices.ContainsFunc(h.layout.InstancesOf(h.from), func(at builds.Instance) bool {
		named := at.Name == ref.Name || isLive && mayBe(at.Name, ref.Name)
		return named && (h.task.clusterScoped() || mayMeet(at.Namespace, ref.Namespace))
	})
}

// move reports whether any file has one.
func (h healthChecks) move() (found bool) {
	for _, a := range h.layout.Appliers {
		if a.IsLive() || !slices.ContainsFunc(a.HealthChecks, h.names) {
			continue
		}
		if !h.canEdit(a.Object) {
			h.task.set(Waiting, "%s has a health check of it, and cannot be changed", a.Document.File.Name)
			return true
		}
		found = true
		h.task.set(Prepared, "Flux now checks the health of the %s", h.to.Kind)
		for i, check := range a.HealthChecks {
			if h.names(check) {
				h.edits.edit(a.Document, func(e *editor) { h.rewrite(e, i) })
			}
		}
	}
	return found
}

func (h healthChecks) rewrite(e *editor, at int) {
	path := func(key string) []string { return []string{"spec", "healthChecks", strconv.Itoa(at), key} }
	e.set(path("apiVersion"), h.to.APIVersion)
	e.set(path("kind"), h.to.Kind)
	if h.to.Name != h.from.Name {
		e.set(path("name"), h.to.Name)
	}
	if h.task.clusterScoped() && h.to.Kind == h.task.Kind {
		e.delete(path("namespace")...)
	} else if h.task.clusterScoped() {
		e.set(path("namespace"), h.to.Namespace)
	}
}

func (h healthChecks) inClusters() (waits causes) {
	for _, a := range h.liveAppliers {
		if slices.ContainsFunc(a.HealthChecks, h.names) {
			waits.add("%s still checks the health of the %s", a, h.from.Kind)
		}
	}
	return waits
}
