// Package kube has what all reconcilers need to use the Kubernetes API: its errors, retries, and their state between runs.
package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/secretscluster/operator/internal/secretplan"
)

// FieldManager is the operator's name as a field manager, a user agent and the source of Events.
const FieldManager = secretplan.FieldManager

// Request returns the request for a name in a namespace.
func Request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// Find reads an object, and returns nil if it does not exist.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, namespace, name string) (*T, error) {
	object := new(T)
	if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Unchanged makes a deletion fail if the object has changed since it was read. The cache does not keep every UID.
func Unchanged(object client.Object) client.Preconditions {
	preconditions := client.Preconditions{ResourceVersion: new(object.GetResourceVersion())}
	if uid := object.GetUID(); uid != "" {
		preconditions.UID = &uid
	}
	return preconditions
}

// LockedMerge sends only what differs from an object, and fails if that has changed since it was read.
func LockedMerge(from client.Object) client.Patch {
	return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
}
