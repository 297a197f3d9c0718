// Package finalizer removes the official operator's finalizer, which would otherwise block the deletion of
// Deployments and OnePasswordItems for ever.
package finalizer

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/reconciler"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems,verbs=patch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=patch

// Reconciler removes the finalizer from the objects of one kind.
type Reconciler struct {
	// Kind is an empty object of that kind.
	Kind   client.Object
	Cached cached.Reader
	Live   client.Client

	retries reconciler.Retries
}

func hasFinalizer(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, opv1.LegacyFinalizer)
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	return []source.Source{r.Cached.Source(r.Kind, &handler.EnqueueRequestForObject{}, predicate.NewPredicateFuncs(hasFinalizer))}
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := r.Kind.DeepCopyObject().(client.Object)
	err := r.Cached.Get(ctx, request.NamespacedName, object)
	if err == nil && hasFinalizer(object) {
		patch := reconciler.LockedMerge(object.DeepCopyObject().(client.Object))
		controllerutil.RemoveFinalizer(object, opv1.LegacyFinalizer)
		err = r.Live.Patch(ctx, object, patch)
	}
	return r.retries.Result(request, client.IgnoreNotFound(err))
}
