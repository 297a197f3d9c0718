package controllers

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/watcher"
)

const defaultClusterName = "default"

// chooseSource returns the watcher to read from, and the SecretsCluster, which must not be changed. That
// is nil for the shared Connect, and is returned even where it is not ready.
func (r *itemRun) chooseSource(ctx context.Context) (*opv1.SecretsCluster, *watcher.Watcher, error) {
	cluster, err := r.chooseCluster(ctx)
	if err != nil {
		return nil, nil, err
	}
	if cluster == nil {
		w, err := r.sharedWatcher()
		return nil, w, err
	}
	switch connection := r.hub.Get(client.ObjectKeyFromObject(cluster)); {
	case cluster.DeletionTimestamp != nil:
		return cluster, nil, failure.New(opv1.ReasonSourceNotReady, "SecretsCluster %q is being deleted; create another", cluster.Name)
	case connection.Origin != watcher.OriginOf(cluster):
		return cluster, nil, failure.ErrPending
	case connection.Failure != nil:
		return cluster, nil, failure.New(opv1.ReasonSourceNotReady, "SecretsCluster %q is not ready: %s", cluster.Name, connection.Failure)
	default:
		return cluster, connection.Watcher, nil
	}
}

// chooseCluster returns nil where the namespace has no SecretsCluster and the item names none.
func (r *itemRun) chooseCluster(ctx context.Context) (*opv1.SecretsCluster, error) {
	var list opv1.SecretsClusterList
	if err := r.cached.List(ctx, &list, client.InNamespace(r.item.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	ref, name := r.item.Spec.SecretsClusterRef, defaultClusterName
	switch {
	case ref != nil:
		name = ref.Name
	case len(list.Items) == 0:
		return nil, nil
	case len(list.Items) == 1:
		return &list.Items[0], nil
	}
	var names []string
	for i := range list.Items {
		if list.Items[i].Name == name {
			return &list.Items[i], nil
		}
		names = append(names, list.Items[i].Name)
	}
	if ref != nil {
		return nil, failure.New(opv1.ReasonSourceNotFound,
			"this namespace has no SecretsCluster %q; create it, or correct spec.secretsClusterRef", name)
	}
	slices.Sort(names)
	return nil, failure.New(opv1.ReasonSourceAmbiguous,
		"this namespace has several SecretsClusters (%s); set spec.secretsClusterRef, or name one of them %s",
		failure.Names(names), defaultClusterName)
}

func (r *itemRun) sharedWatcher() (*watcher.Watcher, error) {
	switch last := r.item.Status.SecretsCluster; {
	case last != "":
		// The shared token may well see a vault and an item of the same names, with someone else's values.
		return nil, failure.New(opv1.ReasonSourceNotFound,
			"SecretsCluster %q is gone, and an item that has used one never drops to the shared Connect; create it again", last)
	case r.settings.Shared == nil:
		return nil, failure.New(opv1.ReasonSourceNotFound, "this namespace has no SecretsCluster; create one")
	case !r.settings.SharedNamespaces.Match(r.item.Namespace):
		return nil, failure.New(opv1.ReasonSourceNotFound,
			"this namespace has no SecretsCluster, and is not among the operator's --shared-connect-namespaces; create one")
	}
	return r.hub.Open(watcher.Shared, watcher.Origin{}, watcher.Config{Connect: *r.settings.Shared, Interval: r.settings.Interval})
}
