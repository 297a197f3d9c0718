package item

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secret/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// sources is what an item's namespace can read through, as the cache has it now.
type sources struct {
	source.Available
	// clusters must not be changed.
	clusters map[source.Source]*opv1.SecretsCluster
}

func (r *Reconciler) sourcesIn(ctx context.Context, namespace string) (sources, error) {
	home := r.Settings.Namespace
	s := sources{clusters: map[source.Source]*opv1.SecretsCluster{}}
	s.SharedExists, s.SharedAllowed = r.Settings.Shared != nil, r.Settings.SharedNamespaces.Match(namespace)
	var own, shared opv1.SecretsClusterList
	if s.IsOperators = namespace == home; !s.IsOperators {
		s.SharingOff = r.Cached.List(ctx, &shared, client.InNamespace(home), client.UnsafeDisableDeepCopy) != nil
	}
	for i := range shared.Items {
		if cluster := &shared.Items[i]; source.Serves(cluster, home, namespace) {
			s.SharedClusters = append(s.SharedClusters, cluster.Name)
			s.clusters[source.Source{Cluster: cluster.Name, Shared: true}] = cluster
		}
	}
	err := r.Cached.List(ctx, &own, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	for i := range own.Items {
		s.Clusters = append(s.Clusters, own.Items[i].Name)
		s.clusters[source.Source{Cluster: own.Items[i].Name}] = &own.Items[i]
	}
	return s, err
}

// watcherOf returns the watcher of one of the sources.
func (r *Reconciler) watcherOf(chosen source.Source, available sources) (*watcher.Watcher, error) {
	if chosen == source.SharedConnect {
		return r.Hub.Open(watcher.Shared, watcher.Origin{}, watcher.Config{Connect: *r.Settings.Shared, Interval: r.Settings.Interval})
	}
	cluster := available.clusters[chosen]
	switch connection := r.Hub.Get(client.ObjectKeyFromObject(cluster)); {
	case cluster.DeletionTimestamp != nil:
		return nil, failure.New(opv1.ReasonSourceNotReady, "%s is being deleted; create another", chosen.Title())
	case connection.Origin != watcher.OriginOf(cluster), connection.Failure != nil && connection.Failure.Reason == "":
		return nil, failure.ErrPending
	case connection.Failure != nil:
		f := failure.New(opv1.ReasonSourceNotReady, "%s is not ready: %s", chosen.Title(), connection.Failure)
		f.Tentative = connection.Failure.Tentative
		return nil, f
	default:
		return connection.Watcher, nil
	}
}
