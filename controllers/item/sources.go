package item

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	secretsource "github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	item, mapped := &opv1.OnePasswordItem{}, handler.EnqueueRequestsFromMapFunc
	notDeleted := predicate.Funcs{
		// All items are reconciled at the start anyway.
		CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	}
	sources := []source.Source{
		r.Cached.Source(item, &handler.EnqueueRequestForObject{}, kube.UpdatedIf(r.isNews)),
		r.Cached.Source(item, mapped(r.inConflict), predicate.GenerationChangedPredicate{}, kube.NotCreated),
		r.Cached.Source(cache.SecretMetadata(), mapped(r.surprisedBy), notDeleted),
		r.Cached.Source(cache.SecretMetadata(), mapped(r.missing), kube.NotCreated, kube.NotUpdated),
		r.Cached.Source(&opv1.SecretsCluster{}, mapped(r.servedBy), kube.UpdatedIf(changesItems)),
	}
	for _, kind := range workload.RollingKinds {
		sources = append(sources,
			r.Cached.Source(kind.New().Object, mapped(r.waitingFor(kind)), kube.NotCreated),
			r.Cached.Source(kind.New().Object, mapped(r.reloadedBy), kube.UpdatedIf(changesRestarts)))
	}
	return sources
}

func (r *Reconciler) isNews(before, after client.Object) bool {
	// A list after an interrupted watch can join another change with the item's own.
	sameSpec := before.GetUID() == after.GetUID() && before.GetGeneration() == after.GetGeneration()
	return !r.isEcho(client.ObjectKeyFromObject(after), version{false, after.GetResourceVersion()}) || !sameSpec
}

// inConflict returns the items to which one that is deleted or changed may leave its Secret, or its keys.
func (r *Reconciler) inConflict(ctx context.Context, item client.Object) []reconcile.Request {
	return r.Cached.Items(ctx, item.GetNamespace(), client.MatchingFields{cache.ByConflict: opv1.ReasonSecretConflict})
}

func (r *Reconciler) writersOf(ctx context.Context, secret client.Object) []reconcile.Request {
	return r.Cached.Items(ctx, secret.GetNamespace(), client.MatchingFields{cache.BySecret: secret.GetName()})
}

// surprisedBy returns the items that name or own a Secret, less the one that has just written it.
func (r *Reconciler) surprisedBy(ctx context.Context, secret client.Object) []reconcile.Request {
	requests := slices.DeleteFunc(r.writersOf(ctx, secret), func(request reconcile.Request) bool {
		return r.isEcho(request.NamespacedName, version{true, secret.GetResourceVersion()})
	})
	return append(requests, r.otherOwners(ctx, secret)...)
}

// missing returns the items that name or own a Secret that is deleted.
func (r *Reconciler) missing(ctx context.Context, secret client.Object) []reconcile.Request {
	return append(r.writersOf(ctx, secret), r.otherOwners(ctx, secret)...)
}

// otherOwners returns the items that own a Secret as a former one, or as saved data.
func (r *Reconciler) otherOwners(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
	for _, owner := range secret.GetOwnerReferences() {
		key, item := client.ObjectKey{Namespace: secret.GetNamespace(), Name: owner.Name}, &opv1.OnePasswordItem{}
		if owner.Name != secret.GetName() && r.Cached.Get(ctx, key, item) == nil && item.SecretName() != secret.GetName() {
			requests = append(requests, kube.Request(key.Namespace, key.Name))
		}
	}
	return requests
}

func (r *Reconciler) servedBy(ctx context.Context, cluster client.Object) []reconcile.Request {
	return r.Cached.ServedBy(ctx, cluster.(*opv1.SecretsCluster), &opv1.OnePasswordItemList{})
}

// changesItems reports whether an edit of a SecretsCluster is one that does not arrive through the hub.
func changesItems(before, after *opv1.SecretsCluster) bool {
	return !secretsource.SameAccess(before, after) || !equality.Semantic.DeepEqual(before.Spec.Changes, after.Spec.Changes)
}

// waitingFor finds the items for which a workload has to roll.
func (r *Reconciler) waitingFor(kind *workload.Kind) handler.MapFunc {
	return func(ctx context.Context, w client.Object) []reconcile.Request {
		key := workload.Key(opv1.WorkloadRef{Kind: kind.Name, Name: w.GetName()})
		return r.Cached.Items(ctx, w.GetNamespace(), client.MatchingFields{cache.ByPendingRollout: key})
	}
}

// reloadedBy finds the items whose Secrets a workload may ask Reloader to restart it for.
func (r *Reconciler) reloadedBy(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	switch w, _ := workload.Of(object); {
	case w.ReloadsByName():
		return r.Cached.Items(ctx, w.GetNamespace())
	case w.ReloaderAnnotations() != "":
		for _, secret := range w.Secrets() {
			requests = append(requests, r.Cached.Items(ctx, w.GetNamespace(), client.MatchingFields{cache.BySecret: secret})...)
		}
	}
	return requests
}

// changesRestarts reports whether an edit of a workload may change who restarts it, or for which Secrets.
func changesRestarts(old, next client.Object) bool {
	before, _ := workload.Of(old)
	after, _ := workload.Of(next)
	return before.TemplateHash() != after.TemplateHash() || !maps.Equal(before.GetAnnotations(), after.GetAnnotations())
}

func (r *Reconciler) isEcho(item client.ObjectKey, v version) bool {
	s := r.states.Find(item)
	return s != nil && s.echoes.absorb(v)
}
