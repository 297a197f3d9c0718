package item

import (
	"context"
	"slices"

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
	clusters []opv1.SecretsCluster
}

func (r *Reconciler) sourcesIn(ctx context.Context, namespace string) (sources, error) {
	var list opv1.SecretsClusterList
	err := r.Cached.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	s := sources{clusters: list.Items}
	s.SharedExists, s.SharedAllowed = r.Settings.Shared != nil, r.Settings.SharedNamespaces.Match(namespace)
	for i := range list.Items {
		s.Clusters = append(s.Clusters, list.Items[i].Name)
	}
	return s, err
}

// watcherOf returns the watcher of one of the sources.
func (r *Reconciler) watcherOf(chosen source.Source, available sources) (*watcher.Watcher, error) {
	if chosen.Shared {
		return r.Hub.Open(watcher.Shared, watcher.Origin{}, watcher.Config{Connect: *r.Settings.Shared, Interval: r.Settings.Interval})
	}
	cluster := &available.clusters[slices.Index(available.Clusters, chosen.Cluster)]
	switch connection := r.Hub.Get(client.ObjectKeyFromObject(cluster)); {
	case cluster.DeletionTimestamp != nil:
		return nil, failure.New(opv1.ReasonSourceNotReady, "SecretsCluster %q is being deleted; create another", cluster.Name)
	case connection.Origin != watcher.OriginOf(cluster), connection.Failure != nil && connection.Failure.Reason == "":
		return nil, failure.ErrPending
	case connection.Failure != nil:
		f := failure.New(opv1.ReasonSourceNotReady, "SecretsCluster %q is not ready: %s", cluster.Name, connection.Failure)
		f.Tentative = connection.Failure.Tentative
		return nil, f
	default:
		return connection.Watcher, nil
	}
}
