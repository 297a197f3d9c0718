package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// This file finds the sources that a namespace can use, and their watchers.

// Connections reads the cache and the hub.
type Connections struct {
	Settings *settings.Settings
	Cached   client.Reader
	Hub      *watcher.Hub
}

// Sources is what a namespace can use, as the cache has it now.
type Sources struct {
	source.Available
	Namespace string
	// Objects must not be changed.
	Objects map[source.Source]*opv1.SecretsCluster
}

// Terms returns those on which the namespace reads from one of the sources. Every reading starts from them.
func (s Sources) Terms(from source.Source) snapshot.Terms {
	return snapshot.Terms{Namespace: s.Namespace, Access: source.AccessOf(s.Objects[from], s.Namespace)}
}

// In returns the sources of a namespace.
func (r *Connections) In(ctx context.Context, namespace string) (Sources, error) {
	return ListSources(ctx, r.Cached, r.Settings, namespace)
}

// ListSources returns the sources of a namespace, under an operator's settings.
func ListSources(ctx context.Context, from client.Reader, operator *settings.Settings, namespace string) (Sources, error) {
	var own, shared opv1.SecretsClusterList
	var sharedErr error
	if home := operator.Namespace; home != namespace && home != "" {
		sharedErr = from.List(ctx, &shared, client.InNamespace(home), client.UnsafeDisableDeepCopy)
	}
	err := from.List(ctx, &own, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	s := SourcesAmong(operator, namespace, shared.Items, own.Items)
	s.SharingOff = s.SharingOff || sharedErr != nil
	return s, err
}

// SourcesAmong returns those of some SecretsClusters that a namespace can use, under an operator's settings.
func SourcesAmong(operator *settings.Settings, namespace string, lists ...[]opv1.SecretsCluster) Sources {
	s := Sources{Namespace: namespace, Objects: map[source.Source]*opv1.SecretsCluster{}}
	s.SharedExists, s.SharedAllowed = operator.Shared != nil, operator.SharedNamespaces.Match(namespace)
	s.IsOperators, s.SharingOff = namespace == operator.Namespace, operator.Namespace == ""
	for _, clusters := range lists {
		for i := range clusters {
			switch cluster := &clusters[i]; {
			case cluster.Namespace == namespace:
				s.Clusters = append(s.Clusters, cluster.Name)
				s.Objects[source.Source{Cluster: cluster.Name}] = cluster
			case source.Serves(cluster, operator.Namespace, namespace):
				s.SharedClusters = append(s.SharedClusters, cluster.Name)
				s.Objects[source.Source{Cluster: cluster.Name, Shared: true}] = cluster
			}
		}
	}
	return s
}

// WatcherOf returns the watcher of one of the sources.
func (r *Connections) WatcherOf(chosen source.Source, available Sources) (*watcher.Watcher, error) {
	if chosen == source.SharedConnect {
		config := watcher.Config{Connect: *r.Settings.Shared, Interval: r.Settings.Interval}
		if config.Connect.Gateway {
			config.Interval = r.Settings.GatewayInterval()
		}
		return r.Hub.Open(watcher.Shared, watcher.Origin{}, config)
	}
	cluster := available.Objects[chosen]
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
