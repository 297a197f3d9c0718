package generated

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
)

// This file removes the official operator's finalizer, which would otherwise block the deletion of
// Deployments and OnePasswordItems for ever.

// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems,verbs=patch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=patch

// FinalizerRemover removes the finalizer from the objects of one kind.
type FinalizerRemover struct {
	// Kind is an empty object of that kind.
	Kind   client.Object
	Cached cache.Cache
	Live   client.Client

	retries kube.Retries
}

func hasFinalizer(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, opv1.LegacyFinalizer)
}

// Sources returns the events that start a reconcile.
func (r *FinalizerRemover) Sources() []source.Source {
	return []source.Source{r.Cached.Source(r.Kind, &handler.EnqueueRequestForObject{}, predicate.NewPredicateFuncs(hasFinalizer))}
}

func (r *FinalizerRemover) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := r.Kind.DeepCopyObject().(client.Object)
	err := r.Cached.Get(ctx, request.NamespacedName, object)
	if err == nil && hasFinalizer(object) {
		patch := kube.LockedMerge(object.DeepCopyObject().(client.Object))
		controllerutil.RemoveFinalizer(object, opv1.LegacyFinalizer)
		err = r.Live.Patch(ctx, object, patch)
	}
	return r.retries.Result(request, cache.IgnoreAbsent(err))
}
