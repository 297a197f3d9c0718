package migrate

import (
	"cmp"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/manifests"
)

// The functions in this file relate Flux's Kustomizations and Argo CD's Applications to the clusters that were read.

// appliers returns those of the files, and the live ones that may apply the files.
func (p *planner) appliers() []*builds.Applier {
	inFiles := builds.AppliersIn(p.Files)
	all := slices.Clone(inFiles)
	for _, a := range p.liveAppliers {
		// Every source has a root, so that path says nothing of whose it is.
		isTwin := func(written *builds.Applier) bool { return isLike(a, written) }
		if path.Join(".", a.Path) != "." || p.hasApplied(a) || slices.ContainsFunc(inFiles, isTwin) {
			all = append(all, a)
		}
	}
	return all
}

func isLike(live, written *builds.Applier) bool {
	return mayBe(written.Name, live.Name) && mayBe(path.Join(".", written.Path), path.Join(".", live.Path))
}

// tracker names the applier of a live object. Argo CD's has no namespace.
type tracker struct {
	argo            bool
	namespace, name string
}

func (t tracker) is(a *builds.Applier) bool {
	return t.argo == a.IsArgo() && t.name == a.Name && (t.argo || a.Namespace == "" || a.Namespace == t.namespace)
}

func (p *planner) trackerOf(object metav1.Object) tracker {
	labels := object.GetLabels()
	if name := labels[builds.FluxGroup+"/name"]; name != "" {
		return tracker{namespace: labels[builds.FluxGroup+"/namespace"], name: name}
	}
	name, _, _ := strings.Cut(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	for _, key := range p.argoLabels {
		name = cmp.Or(name, labels[key])
	}
	// An Application outside Argo CD's namespace is NAMESPACE_NAME.
	return tracker{argo: true, name: name[strings.Index(name, "_")+1:]}
}

// noteTrackers finds the appliers whose objects the clusters have.
func (p *planner) noteTrackers() {
	p.argoLabels = append(p.argoLabels, "argocd.argoproj.io/instance", "app.kubernetes.io/instance")
	for _, cluster := range p.clusters {
		for _, object := range cluster.tracked {
			t := p.trackerOf(object)
			p.trackers[t.name] = append(p.trackers[t.name], t)
		}
	}
}

func (p *planner) hasApplied(a *builds.Applier) bool {
	return slices.ContainsFunc(p.trackers[a.Name], func(t tracker) bool { return t.is(a) })
}

// otherClusters waits for each cluster that applies an object too, and that was not read.
func (p *planner) otherClusters(object manifests.Object) (waits causes) {
	const advice = "name all clusters with --contexts, or remove that if nothing uses it"
	for _, at := range p.layout.InstancesOf(object) {
		a := at.Applier
		switch {
		case a == nil, !a.IsLive() && p.layout.IsLeftOut(a.Object):
		case a.Remote && !p.hasApplied(a) && (a.IsLive() || !p.hasLiveTwin(a)):
			waits.add("%s applies it to a cluster that was not read; %s", a, advice)
		case p.followed:
			if unseen := p.unseen(a, map[*builds.Applier]bool{}); unseen != nil {
				waits.add("%q in %s applies it too, and is not in the cluster; %s", unseen.Name, unseen.Document.File.Name, advice)
			}
		}
	}
	return waits
}

func (p *planner) hasLiveTwin(written *builds.Applier) bool {
	return slices.ContainsFunc(p.liveAppliers, func(live *builds.Applier) bool {
		return isLike(live, written) && live.Remote == written.Remote
	})
}

// unseen returns an applier of the files that is or leads to another, and that none of the clusters has.
func (p *planner) unseen(a *builds.Applier, seen map[*builds.Applier]bool) *builds.Applier {
	if a == nil || a.IsLive() || seen[a] || a.Remote || p.layout.IsLeftOut(a.Object) {
		return nil
	}
	seen[a] = true
	if !p.hasLiveTwin(a) {
		return a
	}
	for _, above := range p.layout.InstancesOf(a.Object) {
		if found := p.unseen(above.Applier, seen); found != nil {
			return found
		}
	}
	return nil
}

// notApplied says why a cluster may lack the last commit, going by the applier of a live object.
func (p *planner) notApplied(object metav1.Object, places []builds.Instance) string {
	t, found := p.trackerOf(object), (*builds.Applier)(nil)
	for _, at := range places {
		if a := at.Applier; a != nil && a.IsLive() && (t.is(a) || (found == nil && at.Namespace == object.GetNamespace())) {
			found = a
		}
	}
	if found == nil {
		return "the last commit has not been applied"
	}
	return found.String() + " " + cmp.Or(found.Obstacle, "has not applied the last commit")
}

// prunableBy returns the label for which Argo CD would prune a Secret once that has no owner, or "".
func (p *planner) prunableBy(secret metav1.Object) string {
	for _, key := range p.argoLabels {
		value := secret.GetLabels()[key]
		names := func(a *builds.Applier) bool { return a.IsArgo() && a.Name == value[strings.Index(value, "_")+1:] }
		if value != "" && slices.ContainsFunc(p.layout.Appliers, names) {
			return key
		}
	}
	return ""
}
