// Package cache holds the operator's informers, with one set for each namespace that it watches.
package cache

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
	secretsource "github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// This file says what the operator's informers watch, keep and index, and reads from them.

// The field indexes.
const (
	// BySecret finds the objects that use or write a Secret. It has a workload that names Secrets by patterns under
	// AnyValue instead.
	BySecret = "secret"
	// ByRequest finds the workloads that ask for a Secret by annotation, under RequestedSecret.
	ByRequest = "request"
	// ByPendingRollout finds the items that wait for a workload, under its workload.Key.
	ByPendingRollout = "pendingRollout"
	// ByCopyTo finds the items with spec.copyTo, under AnyValue.
	ByCopyTo = "copyTo"
	// ByRotatingItem finds the pushes that rotate a field, under the ID of their 1Password item.
	ByRotatingItem = "rotatingItem"
	// ByItem finds the Secrets that an item owns under another name than its own, and all that are named as its saved data. It has
	// them under itemplan.SavedPrefix of the item's name.
	ByItem = "item"
	// ByConflict finds the items whose Secret is someone else's, under the reason SecretConflict.
	ByConflict = "conflict"
)

// AnyValue finds all objects that an index has, where that says so.
const AnyValue = "*"

// Cache reads what the informers hold, which for most kinds is only part of an object (trim.go).
type Cache struct {
	*Caches
	operatorNamespace string
}

// New returns the caches of some namespaces, or of all, and of the operator's own. Add them to the manager.
func New(live client.WithWatch, logger logr.Logger, namespaces []string, home string, retry time.Duration) Cache {
	item := &opv1.OnePasswordItem{}
	kinds := append([]client.Object{&opv1.SecretsCluster{}, item, SecretMetadata()}, infra.Kinds()...)
	indexes := []Index{
		index(&opv1.SecretsCluster{}, BySecret, infra.Secrets),
		index(item, BySecret, func(i *opv1.OnePasswordItem) []string { return []string{i.SecretName()} }),
		index(SecretMetadata(), ByItem, itemsOf),
		index(item, ByPendingRollout, PendingRollouts),
		index(item, ByCopyTo, func(i *opv1.OnePasswordItem) []string {
			if i.Spec.CopyTo == nil {
				return nil
			}
			return []string{AnyValue}
		}),
		index(item, ByConflict, func(i *opv1.OnePasswordItem) []string {
			return slices.DeleteFunc([]string{i.Status.Ready().Reason}, func(r string) bool { return r != opv1.ReasonSecretConflict })
		}),
	}
	for _, kind := range workload.Kinds {
		object := kind.New().Object
		if !slices.ContainsFunc(kinds, func(k client.Object) bool { return reflect.TypeOf(k) == reflect.TypeOf(object) }) {
			kinds = append(kinds, object)
		}
		indexes = append(indexes, index(object, BySecret, usedSecrets), index(object, ByRequest, RequestedSecret))
	}
	caches := newCaches(live, logger, namespaces, retry)
	caches.Home, caches.Kinds, caches.Indexes = home, kinds, indexes
	caches.Advice = "Cannot watch yet, and will keep trying. Check that the CRDs are installed, that the namespace exists, " +
		"and that the operator's role is bound in it"
	return Cache{caches, home}
}

// NewForPushes returns caches of OnePasswordPushes alone. They are apart from the others, so that a cluster without
// that CRD still has its items synced.
func NewForPushes(live client.WithWatch, logger logr.Logger, namespaces []string, home string, retry time.Duration) Cache {
	push, caches := &opv1.OnePasswordPush{}, newCaches(live, logger, namespaces, retry)
	caches.Kinds, caches.Log = []client.Object{push}, caches.Log.WithName("pushes")
	caches.Indexes = []Index{
		index(push, BySecret, func(p *opv1.OnePasswordPush) []string { return []string{p.Spec.SecretName} }),
		index(push, ByRotatingItem, func(p *opv1.OnePasswordPush) []string {
			if len(p.Status.Rotations) == 0 {
				return nil
			}
			return []string{p.Status.ItemID}
		}),
	}
	caches.Advice = "OnePasswordPushes are not handled yet, which does not affect items. Check that the CRD " +
		"onepasswordpushes.onepassword.com is installed, and that the operator's role is bound"
	return Cache{caches, home}
}

func newCaches(live client.WithWatch, logger logr.Logger, namespaces []string, retry time.Duration) *Caches {
	return &Caches{Client: live, Trim: trim, Namespaces: namespaces, Retry: retry, Log: logger.WithName("scope")}
}

func index[T client.Object](kind T, field string, values func(T) []string) Index {
	return Index{Kind: kind, Field: field, Values: func(o client.Object) []string { return values(o.(T)) }}
}

func itemsOf(secret *metav1.PartialObjectMetadata) (prefixes []string) {
	for _, owner := range secret.OwnerReferences {
		if secretplan.IsOwnerOfKind(owner, opv1.KindOnePasswordItem) && owner.Name != secret.Name {
			prefixes = append(prefixes, itemplan.SavedPrefix(owner.Name))
		}
	}
	if prefix := itemplan.PrefixOfSaved(secret.Name); prefix != "" {
		prefixes = append(prefixes, prefix)
	}
	return slices.Compact(prefixes)
}

func usedSecrets(object client.Object) []string {
	w, ok := workload.Of(object)
	switch {
	case !ok:
		return nil
	case w.ReloadsByName():
		return []string{AnyValue}
	}
	return w.Secrets()
}

// noValidName stands for every item-name annotation of which nothing is left. No object can have this name.
const noValidName = "?"

// RequestedSecret returns the name of the Secret that a workload asks for, if it asks for one.
func RequestedSecret(object client.Object) []string {
	if w, ok := workload.Of(object); ok && w.Request().Path != "" {
		return []string{cmp.Or(w.Request().Name, noValidName)}
	}
	return nil
}

// PendingRollouts returns the keys of the workloads that an item waits for.
func PendingRollouts(item *opv1.OnePasswordItem) []string {
	var keys []string
	for _, ref := range item.Status.PendingRollouts {
		keys = append(keys, workload.Key(ref))
	}
	return keys
}

// SecretMetadata is how Secrets are watched. Their data is read only where one is ours or named in a spec.
func SecretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}

// SecretChanges gives a controller the objects of a kind that use or write a Secret, whenever it changes.
// It skips the Secrets that exist at the start, when all those objects are reconciled anyway.
func (r Cache) SecretChanges(newList func() client.ObjectList) source.Source {
	return r.Source(SecretMetadata(), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, secret client.Object) []reconcile.Request {
		return r.requests(ctx, newList(), secret.GetNamespace(), client.MatchingFields{BySecret: secret.GetName()})
	}), predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }})
}

// Items returns a request for each OnePasswordItem in a namespace that the options select.
func (r Cache) Items(ctx context.Context, namespace string, opts ...client.ListOption) []reconcile.Request {
	return r.requests(ctx, &opv1.OnePasswordItemList{}, namespace, opts...)
}

// Pushes returns a request for each OnePasswordPush in a namespace that the options select.
func (r Cache) Pushes(ctx context.Context, namespace string, opts ...client.ListOption) []reconcile.Request {
	return r.requests(ctx, &opv1.OnePasswordPushList{}, namespace, opts...)
}

// ServedBy returns a request for each object of a list's kind that could use a SecretsCluster.
func (r Cache) ServedBy(ctx context.Context, cluster *opv1.SecretsCluster, list client.ObjectList) []reconcile.Request {
	requests := r.requests(ctx, list, cluster.Namespace)
	if cluster.Spec.ShareWith == nil || cluster.Namespace != r.operatorNamespace {
		return requests
	}
	served := map[string]bool{}
	r.Each(ctx, list, func(object client.Object) {
		namespace := object.GetNamespace()
		if _, known := served[namespace]; !known {
			served[namespace] = secretsource.Serves(cluster, r.operatorNamespace, namespace)
		}
		if served[namespace] {
			requests = append(requests, kube.Request(namespace, object.GetName()))
		}
	})
	return requests
}

// Each visits the objects of a list's kind in all namespaces. They must not be changed or kept.
func (r Cache) Each(ctx context.Context, list client.ObjectList, visit func(client.Object)) {
	for _, open := range r.Open() {
		if open.List(ctx, list, client.UnsafeDisableDeepCopy) == nil {
			_ = meta.EachListItem(list, func(object runtime.Object) error {
				visit(object.(client.Object))
				return nil
			})
		}
	}
}

func (r Cache) requests(ctx context.Context, list client.ObjectList, namespace string, opts ...client.ListOption) []reconcile.Request {
	// Only a closed namespace fails, and all in it are reconciled when it opens.
	if r.List(ctx, list, append(opts, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...) != nil {
		return nil
	}
	var requests []reconcile.Request
	_ = meta.EachListItem(list, func(object runtime.Object) error {
		requests = append(requests, kube.Request(namespace, object.(client.Object).GetName()))
		return nil
	})
	return requests
}

// Workloads returns the workloads that an index finds, except managed servers and those being deleted.
func (r Cache) Workloads(ctx context.Context, kinds []*workload.Kind, namespace, field, value string) ([]workload.Workload, error) {
	var found []workload.Workload
	for _, kind := range kinds {
		list := kind.NewList()
		if err := r.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{field: value}); err != nil {
			return nil, err
		}
		_ = meta.EachListItem(list, func(object runtime.Object) error {
			if w, ok := workload.Of(object.(client.Object)); ok && w.GetDeletionTimestamp() == nil && !infra.IsManaged(w) {
				found = append(found, w)
			}
			return nil
		})
	}
	return found, nil
}

// Users returns the workloads that depend on a Secret.
func (r Cache) Users(ctx context.Context, namespace, secret string) ([]workload.Workload, error) {
	found, err := r.Workloads(ctx, workload.Kinds, namespace, BySecret, secret)
	byPattern, patternErr := r.Workloads(ctx, workload.Kinds, namespace, BySecret, AnyValue)
	byPattern = slices.DeleteFunc(byPattern, func(w workload.Workload) bool { return !w.DependsOn(secret) })
	return append(found, byPattern...), cmp.Or(err, patternErr)
}
