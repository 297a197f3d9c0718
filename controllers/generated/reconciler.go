// Package generated makes a OnePasswordItem for the workloads that ask for a Secret by annotation. The item
// reconciler does the rest.
package generated

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems,verbs=create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=list;watch

// Reconciler reconciles the requests for one Secret. A request's name is that of the Secret, and so of the item.
type Reconciler struct {
	Cached cache.Cache
	Live   client.Client
	Events *events.Recorder

	retries kube.Retries
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	mapped := handler.EnqueueRequestsFromMapFunc
	created := predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool {
		return secretplan.IsGenerated(e.Object) || e.Object.(*opv1.OnePasswordItem).SecretName() != e.Object.GetName()
	}}
	sources := []source.Source{r.Cached.Source(&opv1.OnePasswordItem{}, mapped(namesOf), created, kube.UpdatedIf(changesItem))}
	for _, kind := range workload.Kinds {
		sources = append(sources, r.Cached.Source(kind.New().Object, mapped(requestedBy), kube.UpdatedIf(changesRequest)))
	}
	return sources
}

func namesOf(_ context.Context, object client.Object) []reconcile.Request {
	item := object.(*opv1.OnePasswordItem)
	return []reconcile.Request{kube.Request(item.Namespace, item.Name), kube.Request(item.Namespace, item.SecretName())}
}

func changesItem(before, after *opv1.OnePasswordItem) bool {
	onlyStatus := equality.Semantic.DeepEqual(before.OwnerReferences, after.OwnerReferences) &&
		secretplan.IsGenerated(before) == secretplan.IsGenerated(after) && before.Generation == after.Generation
	return !onlyStatus || (secretplan.IsGenerated(after) && takenOver(after))
}

func requestedBy(_ context.Context, object client.Object) (requests []reconcile.Request) {
	for _, name := range cache.RequestedSecret(object) {
		requests = append(requests, kube.Request(object.GetNamespace(), name))
	}
	return requests
}

func changesRequest(before, after client.Object) bool {
	was, _ := workload.Of(before)
	is, _ := workload.Of(after)
	return was.Request() != is.Request() || before.GetUID() != after.GetUID()
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	return r.retries.Result(request, r.reconcile(ctx, request.NamespacedName))
}

func (r *Reconciler) reconcile(ctx context.Context, key client.ObjectKey) error {
	item := &opv1.OnePasswordItem{}
	err := r.Cached.Get(ctx, key, item)
	exists := err == nil
	writers := r.Cached.Items(ctx, key.Namespace, client.MatchingFields{cache.BySecret: key.Name})
	switch {
	case !exists && !apierrors.IsNotFound(err):
		return cache.IgnoreAbsent(err)
	case item.DeletionTimestamp != nil, !secretplan.IsGenerated(item) && len(writers) > 0:
		// A user's item writes this Secret, under whichever name.
		return nil
	case secretplan.IsGenerated(item) && takenOver(item):
		return r.handOver(ctx, item)
	case len(writers) > 1:
		return r.yield(ctx, item, writers)
	}

	requesters, err := r.Cached.Workloads(ctx, workload.Kinds, key.Namespace, cache.ByRequest, key.Name)
	if err != nil {
		return cache.IgnoreAbsent(err)
	}
	if exists && !secretplan.IsGenerated(item) {
		for _, w := range requesters {
			r.Events.Warning(ctx, w.Object, "ItemNameTaken", "OnePasswordItem %q exists and writes another Secret, so this one is not made; use another %s",
				key.Name, opv1.AnnotationItemName)
		}
		return nil
	}
	return r.ensureItem(ctx, key, item, requesters)
}

// ensureItem makes the item, which is empty if it does not exist, what the workloads ask for.
func (r *Reconciler) ensureItem(ctx context.Context, key client.ObjectKey, item *opv1.OnePasswordItem, requesters []workload.Workload) error {
	path, owners := r.choosePath(ctx, item, requesters)
	if len(owners) == 0 {
		return r.removeUnused(ctx, item)
	}
	err := r.generate(ctx, key, item, path, owners)
	if kube.IsRefused(err) {
		f := failure.New("ItemRefused", "the API server refused OnePasswordItem %q: %.500s", key.Name, err.Error())
		r.Events.Warning(ctx, owners[0].Object, f.Reason, "%s", f.Message)
		return f.WithRetry()
	}
	return err
}

// choosePath returns the path that the item gets, and the workloads that ask for it. The others are warned.
func (r *Reconciler) choosePath(ctx context.Context, item *opv1.OnePasswordItem, requesters []workload.Workload) (string, []workload.Workload) {
	requesters = slices.DeleteFunc(requesters, func(w workload.Workload) bool {
		_, err := onepassword.ParseItem(w.Request().Path)
		switch {
		case err != nil:
			r.Events.Warning(ctx, w.Object, "InvalidAnnotation", "%s: %v", opv1.AnnotationItemPath, err)
		case w.Request().Name == "":
			r.Events.Warning(ctx, w.Object, "InvalidAnnotation", "%s needs a letter from a to z or a digit", opv1.AnnotationItemName)
		}
		return err != nil || w.Request().Name == ""
	})
	if len(requesters) == 0 {
		return "", nil
	}
	// The first keeps the name: one that has it now, and of equals the oldest.
	rank := func(w workload.Workload) int {
		switch {
		case samePath(w.Request().Path, item.Spec.ItemPath):
			return 0
		case secretplan.HasOwner(item, w.GetUID()):
			return 1
		}
		return 2
	}
	slices.SortFunc(requesters, func(a, b workload.Workload) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
			strings.Compare(a.Key(), b.Key()))
	})
	first := requesters[0]
	path := first.Request().Path
	return path, slices.DeleteFunc(requesters, func(w workload.Workload) bool {
		differs := !samePath(w.Request().Path, path)
		if differs {
			r.Events.Warning(ctx, w.Object, "ItemPathConflict", "Secret %q holds %s for %s %q, so %s is not synced; use another %s",
				w.Request().Name, path, first.Kind.Name, first.GetName(), w.Request().Path, opv1.AnnotationItemName)
		}
		return differs
	})
}

func samePath(a, b string) bool {
	x, errX := onepassword.ParseItem(a)
	y, errY := onepassword.ParseItem(b)
	return errX == nil && errY == nil && strings.EqualFold(x.Vault, y.Vault) && x.Item == y.Item
}

func (r *Reconciler) generate(ctx context.Context, key client.ObjectKey, item *opv1.OnePasswordItem, path string, owners []workload.Workload) error {
	next := item.DeepCopy()
	next.Name, next.Namespace, next.Spec.ItemPath = key.Name, key.Namespace, path
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, opv1.AnnotationGeneratedFrom, path)
	next.OwnerReferences = slices.DeleteFunc(next.OwnerReferences, isWorkload)
	for _, w := range owners {
		next.OwnerReferences = append(next.OwnerReferences, w.OwnerReference())
	}
	switch {
	case item.UID == "":
		if err := r.Live.Create(ctx, next); err != nil {
			return err
		}
		r.Events.Normal(ctx, owners[0].Object, "ItemGenerated", "Generated OnePasswordItem %q for %s", key.Name, path)
		return nil
	case equality.Semantic.DeepEqual(item, next):
		return nil
	}
	return r.Live.Patch(ctx, next, kube.LockedMerge(item))
}

func isWorkload(reference metav1.OwnerReference) bool {
	return workload.KindOfOwner(reference) != nil
}

// removeUnused handles an item that nobody asks for. If its workloads were deleted, the garbage collector takes
// it and its Secret. If one merely lost its annotations, the item goes and the Secret stays.
func (r *Reconciler) removeUnused(ctx context.Context, item *opv1.OnePasswordItem) error {
	for _, reference := range item.OwnerReferences {
		kind := workload.KindOfOwner(reference)
		if kind == nil {
			continue
		}
		object := kind.New().Object
		err := r.Cached.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: reference.Name}, object)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err != nil || object.GetUID() != reference.UID || object.GetDeletionTimestamp() != nil {
			continue
		}
		if err := r.deleteAndKeepSecret(ctx, item); err != nil {
			return err
		}
		r.Events.Normal(ctx, object, "ItemRemoved", "No workload asks for Secret %q any more, so it stays and is no longer synced", item.Name)
		return nil
	}
	return nil
}
