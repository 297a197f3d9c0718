package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/cli/builds"
	"github.com/secretscluster/operator/internal/cli/convert"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/glob"
)

// The functions in this file find the live objects that come from each manifest. Missing one could delete its Secret, so in doubt
// an object counts.

// mayBe reports whether a text of a manifest may become another, once its variables are filled in.
func mayBe(written, live string) bool {
	return written == live || (strings.Contains(written, "${") && glob.List{manifests.Pattern(written)}.Match(live))
}

// anyName may be every name.
const anyName = "${ANY}"

// mayMatch is for two texts that may both have variables.
func mayMatch(a, b string) bool { return mayBe(a, b) || mayBe(b, a) }

// mayMeet reports whether two namespaces may be the same. One that is not known is empty.
func mayMeet(a, b string) bool { return a == "" || b == "" || mayMatch(a, b) }

func (t *task) clusterScoped() bool { return strings.HasPrefix(t.Kind, "Cluster") }

// is reports whether the manifest certainly gives an object with this key.
func (t *task) is(key client.ObjectKey) bool {
	return slices.ContainsFunc(t.places, func(at builds.Instance) bool {
		return at.Name == key.Name && (t.clusterScoped() || at.Namespace == key.Namespace)
	})
}

func (t *task) mayBeNamed(name string) bool {
	return slices.ContainsFunc(t.places, func(at builds.Instance) bool { return mayBe(at.Name, name) })
}

// mayBeIn reports whether the manifest may be applied to a namespace, which is empty where that is not known.
func (t *task) mayBeIn(namespace string) bool {
	return t.clusterScoped() || slices.ContainsFunc(t.places, func(at builds.Instance) bool {
		return mayMeet(at.Namespace, namespace)
	})
}

// mayShare reports whether the manifest may be applied to the namespace of any of some places.
func (t *task) mayShare(places []builds.Instance) bool {
	return slices.ContainsFunc(places, func(at builds.Instance) bool { return t.mayBeIn(at.Namespace) })
}

func (t *task) isApplied() bool { return slices.ContainsFunc(t.places, isLive) }

func (p *planner) match() {
	p.followed = slices.ContainsFunc(p.all, (*task).isApplied)
	byName, variable := map[string][]*task{}, []*task{}
	for _, t := range p.all {
		t.elsewhere = p.isElsewhere(t.places)
		if t.elsewhere {
			continue
		}
		if slices.ContainsFunc(t.places, func(at builds.Instance) bool { return strings.Contains(at.Name, "${") }) {
			variable = append(variable, t)
			continue
		}
		for _, at := range t.places {
			if !slices.Contains(byName[at.Name], t) {
				byName[at.Name] = append(byName[at.Name], t)
			}
		}
	}
	for _, live := range p.old {
		candidates := slices.DeleteFunc(slices.Concat(byName[live.Name], variable), func(t *task) bool {
			return live.parent != "" || t.Kind != live.kind || !t.mayBeNamed(live.Name)
		})
		certain := slices.ContainsFunc(candidates, func(t *task) bool { return t.is(live.ObjectKey) })
		for _, t := range candidates {
			if t.is(live.ObjectKey) || (!certain && t.spec.readsAlike(&live.spec)) {
				t.instances, live.inFiles = append(t.instances, live), true
			}
		}
	}
}

// Where the clusters' Flux or Argo CD apply this repository, what they do not reach is for other clusters.
func (p *planner) isElsewhere(places []builds.Instance) bool {
	return p.followed && !slices.ContainsFunc(places, isLive) && !slices.ContainsFunc(places, isRemote)
}

func isLive(at builds.Instance) bool { return at.Applier != nil && at.Applier.IsLive() }

func isRemote(at builds.Instance) bool { return at.Applier != nil && at.Applier.Remote }

// liveOf returns the live objects that come from one of the operator's manifests.
func (p *planner) liveOf(object manifests.Object) (found []*ourObject) {
	for _, at := range p.layout.InstancesOf(object) {
		for _, cluster := range p.clusters {
			for _, live := range cluster.all(object.Kind, at.Name) {
				if mayMeet(at.Namespace, live.GetNamespace()) && !slices.Contains(found, live) {
					found = append(found, live)
				}
			}
		}
	}
	return found
}

// checkCluster fails if there is something to migrate, and the clusters have none of the files' objects, old or new.
func (p *planner) checkCluster() error {
	if len(p.tasks) == 0 || len(p.Findings) > 0 || slices.ContainsFunc(p.all, func(t *task) bool { return len(t.instances) > 0 }) {
		return nil
	}
	for _, objects := range p.ours {
		if slices.ContainsFunc(objects, func(o manifests.Object) bool { return len(p.liveOf(o)) > 0 }) {
			return nil
		}
	}
	return fmt.Errorf("the cluster has none of the %d objects of External Secrets in these files, so this looks like the wrong "+
		"cluster; choose one with --context or --contexts, or use convert for a cluster that is not built yet", len(p.all))
}

// externalSecrets returns the live ExternalSecrets that come from a manifest, also by way of a ClusterExternalSecret.
func (t *task) externalSecrets() (found []*oldObject) {
	if t.Kind == convert.KindExternalSecret {
		return t.instances
	}
	for _, instance := range t.instances {
		for i := 0; t.Kind == convert.KindClusterExternalSecret && i < len(instance.cluster.old); i++ {
			if child := instance.cluster.old[i]; child.parent == instance.Name {
				found = append(found, child)
			}
		}
	}
	return found
}

func (p *planner) readSecrets(ctx context.Context) error {
	keys := map[*Cluster][]client.ObjectKey{}
	for _, t := range p.tasks {
		for _, live := range t.externalSecrets() {
			keys[live.cluster] = append(keys[live.cluster], live.secret())
		}
		for _, store := range t.instances {
			if token, needed := tokenOf(store); needed {
				home := store.cluster.OperatorNamespace
				keys[store.cluster] = append(keys[store.cluster], keyOf(token), client.ObjectKey{Namespace: home, Name: token.Name}, t.copyKey(store),
					client.ObjectKey{Namespace: home, Name: token.Qualified()})
			}
		}
	}
	return fetchSecrets(ctx, keys)
}
