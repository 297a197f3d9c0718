// Package kube has what all reconcilers need to use the Kubernetes API: its errors, retries, and their state between runs.
package kube

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// FieldManager is the operator's name as a field manager, a user agent and the source of Events.
const FieldManager = "secretscluster"

// Request returns the request for a name in a namespace.
func Request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// Unchanged makes a deletion fail if the object has changed since it was read.
func Unchanged(object client.Object) client.Preconditions {
	return client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
}

// LockedMerge sends only what differs from an object, and fails if that has changed since it was read.
func LockedMerge(from client.Object) client.Patch {
	return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
}
