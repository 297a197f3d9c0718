package controllers

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/apierror"
	"github.com/secretscluster/operator/internal/kube/reconciler"
)

// deploymentFinalizerReconciler frees Deployments of the official operator's finalizer, which would
// otherwise block their deletion for ever.
type deploymentFinalizerReconciler struct{ *operator }

func hasLegacyFinalizer(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, opv1.LegacyFinalizer)
}

func (r *deploymentFinalizerReconciler) sources() []source.Source {
	return []source.Source{
		r.cached.Source(&appsv1.Deployment{}, &handler.EnqueueRequestForObject{}, predicate.NewPredicateFuncs(hasLegacyFinalizer)),
	}
}

func (r *deploymentFinalizerReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	deployment := &appsv1.Deployment{}
	err := r.cached.Get(ctx, request.NamespacedName, deployment)
	if err == nil && hasLegacyFinalizer(deployment) {
		err = r.removeLegacyFinalizer(ctx, deployment)
	}
	if apierror.IsOutdated(err) {
		// The change that got in between brings another run.
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, err
}

func (o *operator) removeLegacyFinalizer(ctx context.Context, object client.Object) error {
	next := object.DeepCopyObject().(client.Object)
	controllerutil.RemoveFinalizer(next, opv1.LegacyFinalizer)
	return o.live.Patch(ctx, next, reconciler.LockedMerge(object))
}
