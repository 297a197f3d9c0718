// Package copies gives each namespace that an item's spec.copyTo matches an item of the same name and spec. The item
// reconciler does the rest.
package copies

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/settings"
)

// Reconciler reconciles one copy. A request has the copy's namespace and name.
type Reconciler struct {
	Settings *settings.Settings
	Cached   cache.Cache
	Live     client.Client
	Events   *events.Recorder
	// WakeItem queues an original, whose status counts its copies.
	WakeItem func(...reconcile.Request)

	// refused has an entry for each copy whose last write the API server has refused.
	refused kube.States[struct{}]
	// retaining has an entry for each original that was last seen with Retain, so that this counts once it is deleted.
	retaining kube.States[struct{}]
	// announced has the generation of each original for which the removal of copies has been announced.
	announced kube.States[atomic.Int64]
	retries   kube.Retries
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	mapped := handler.EnqueueRequestsFromMapFunc
	return []source.Source{
		r.Cached.Source(&opv1.OnePasswordItem{}, mapped(r.requestsFor), kube.UpdatedIf(affectsCopies)),
		r.Cached.Source(cache.SecretMetadata(), mapped(r.wakeRetainers), kube.NotCreated, kube.NotUpdated),
		r.Cached.Source(&corev1.ServiceAccount{}, mapped(r.copiesBeside)),
	}
}

// affectsCopies is false for a rotation, which changes the status of every copy.
func affectsCopies(before, after *opv1.OnePasswordItem) bool {
	was, is := &before.Status, &after.Status
	return before.UID != after.UID || before.Generation != after.Generation ||
		was.ObservedGeneration != is.ObservedGeneration || was.Ready().Reason != is.Ready().Reason ||
		was.SecretsCluster != is.SecretsCluster ||
		!maps.Equal(before.Annotations, after.Annotations) || !maps.Equal(before.Labels, after.Labels) ||
		secretplan.WasApplied(before) != secretplan.WasApplied(after) || sharesNews(before, after)
}

func (r *Reconciler) copiesBeside(ctx context.Context, account client.Object) (requests []reconcile.Request) {
	if account.GetName() == defaultAccount {
		for _, original := range r.originals(ctx) {
			requests = append(requests, kube.Request(account.GetNamespace(), original.Name))
		}
	}
	return requests
}

// sharesNews reports whether an original has an undo or a refresh for its copies.
func sharesNews(before, after *opv1.OnePasswordItem) bool {
	if after.Status.Copies == nil {
		return false
	}
	sameUndo := equality.Semantic.DeepEqual(before.Status.UndoneEdits, after.Status.UndoneEdits) &&
		equality.Semantic.DeepEqual(before.Status.LiftedEdits, after.Status.LiftedEdits)
	return !sameUndo || ptr.Deref(before.Status.Copies, opv1.CopiesStatus{}).Refresh != after.Status.Copies.Refresh
}

func (r *Reconciler) originals(ctx context.Context) []reconcile.Request {
	return r.Cached.Items(ctx, r.Settings.Namespace, client.MatchingFields{cache.ByCopyTo: cache.AnyValue})
}

func (r *Reconciler) requestsFor(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	item, home := object.(*opv1.OnePasswordItem), r.Settings.Namespace
	if item.Namespace != home {
		// A namespace's own item that goes makes room for a copy.
		if secretplan.IsCopy(item, home) || slices.Contains(r.originals(ctx), kube.Request(home, item.Name)) {
			requests = append(requests, kube.Request(item.Namespace, item.Name))
		}
		return requests
	}
	key := client.ObjectKeyFromObject(item)
	if item.Generation <= 1 {
		// An original that is created again counts its generations anew.
		r.announced.Forget(key)
	}
	if item.Spec.DeletionPolicy != opv1.DeletionPolicyRetain {
		r.retaining.Forget(key)
	} else if item.Spec.CopyTo != nil {
		r.retaining.For(key)
	}
	if item.Spec.CopyTo != nil || item.Status.Copies != nil {
		// A copy may be in a namespace whose ServiceAccount is missing just now.
		for _, namespace := range append(r.targets(ctx, item), r.withCopies(ctx, item)...) {
			requests = append(requests, kube.Request(namespace, item.Name))
		}
	}
	return requests
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	home := r.Settings.Namespace
	if request.Namespace == home || home == "" || !r.Cached.Watches(home) {
		return reconcile.Result{}, nil
	}
	original, item := &opv1.OnePasswordItem{}, &opv1.OnePasswordItem{}
	originalErr := r.Cached.Get(ctx, client.ObjectKey{Namespace: home, Name: request.Name}, original)
	err := r.Cached.Get(ctx, request.NamespacedName, item)
	switch {
	case client.IgnoreNotFound(err) != nil:
		err = cache.IgnoreAbsent(err)
	case client.IgnoreNotFound(originalErr) != nil:
		err = originalErr
	default:
		err = r.converge(ctx, request.NamespacedName, original, item)
	}

	if kube.IsRefused(err) {
		f := failure.New(reasonRefused, "the API server refused the copy in namespace %q: %.500s", request.Namespace, err.Error())
		if r.refused.Find(request.NamespacedName) == nil && originalErr == nil {
			r.Events.Warning(ctx, original, f.Reason, "%s", f.Message)
		}
		r.refused.For(request.NamespacedName)
		err = f.WithRetry()
	} else if err == nil {
		r.refused.Forget(request.NamespacedName)
	}
	if original.Spec.CopyTo != nil {
		r.WakeItem(kube.Request(home, request.Name))
	}
	if len(original.Status.UndoneEdits)+len(original.Status.LiftedEdits) > 0 {
		r.WakeItem(request)
	}
	return r.retries.Result(request, err)
}

// converge makes, updates or deletes the copy. The original and the item are empty where they do not exist.
func (r *Reconciler) converge(ctx context.Context, key client.ObjectKey, original, item *opv1.OnePasswordItem) error {
	exists := item.UID != ""
	switch {
	case exists && (!secretplan.IsCopy(item, r.Settings.Namespace) || item.DeletionTimestamp != nil):
		return nil
	case exists && secretplan.WasApplied(item):
		own, err := secretplan.AsApplied(item)
		if err != nil {
			return failure.New(reasonRefused, "the manifest that was applied over the copy cannot be read")
		}
		return r.Live.Patch(ctx, own, kube.LockedMerge(item))
	case exists && !wants(original, key.Namespace):
		return r.remove(ctx, item)
	}
	cluster := clusterOf(original)
	if !wants(original, key.Namespace) || cluster == "" || (!exists && !r.namespaceExists(ctx, key.Namespace)) {
		return nil
	}
	next := item.DeepCopy()
	next.Namespace, next.Name = key.Namespace, key.Name
	secretplan.MakeCopy(next, original, cluster, r.Settings.Propagate)
	switch {
	case !exists:
		return r.Live.Create(ctx, next)
	case equality.Semantic.DeepEqual(item, next) && overridesWindows(item) == overridesWindows(next):
		return nil
	}
	return r.Live.Patch(ctx, next, kube.LockedMerge(item))
}

// overridesWindows tells an empty list from none, which DeepEqual does not.
func overridesWindows(item *opv1.OnePasswordItem) bool {
	return item.Spec.Changes != nil && item.Spec.Changes.Windows != nil
}
