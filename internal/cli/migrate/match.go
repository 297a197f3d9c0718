package migrate

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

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

func (t *task) clusterScoped() bool { return strings.HasPrefix(t.Kind, "Cluster") }

// is reports whether the manifest certainly gives an object with this key.
func (t *task) is(key client.ObjectKey) bool {
	return slices.ContainsFunc(t.places, func(at place) bool {
		return at.prefix+t.Name+at.suffix == key.Name && (t.clusterScoped() || at.namespace == key.Namespace)
	})
}

func (t *task) mayBeNamed(name string) bool {
	return slices.ContainsFunc(t.places, func(at place) bool { return mayBe(at.prefix+t.Name+at.suffix, name) })
}

// mayBeIn reports whether the manifest may be applied to a namespace, which is empty where that is not known.
func (t *task) mayBeIn(namespace string) bool {
	return t.clusterScoped() || slices.ContainsFunc(t.places, func(at place) bool {
		return at.namespace == "" || namespace == "" || mayBe(at.namespace, namespace) || mayBe(namespace, at.namespace)
	})
}

func (t *task) isApplied() bool {
	return slices.ContainsFunc(t.places, func(at place) bool { return at.applier != nil && at.applier.document == nil })
}

func (p *planner) match() {
	// Where the clusters' Flux or Argo CD apply this repository, what they do not reach is for other clusters.
	p.followed = slices.ContainsFunc(p.all, (*task).isApplied)
	byName, variable := map[string][]*task{}, []*task{}
	for _, t := range p.all {
		if t.elsewhere = p.followed && !t.isApplied(); t.elsewhere {
			continue
		}
		for _, at := range t.places {
			if name := at.prefix + t.Name + at.suffix; strings.Contains(name, "${") && !slices.Contains(variable, t) {
				variable = append(variable, t)
			} else if !slices.Contains(byName[name], t) {
				byName[name] = append(byName[name], t)
			}
		}
	}
	for _, cluster := range p.clusters {
		for _, live := range cluster.old {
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
}

// otherCluster waits where the files show that a cluster which was not read applies an object too.
func (p *planner) otherCluster(t *task) verdict {
	if a := p.layout.unseenApplier(t.places, map[*applier]bool{}); a != nil && p.followed {
		return waitsAs("%q in %s applies it too, and is not in the cluster; name all clusters with --contexts, or remove that if nothing uses it", a.name, a.document.File.Name)
	}
	return verdict{}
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
	for cluster, keys := range keys {
		if err := cluster.readSecrets(ctx, keys); err != nil {
			return err
		}
	}
	return nil
}
