package controllers

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/infra"
	"github.com/secretscluster/operator/internal/kube/scope"
	"github.com/secretscluster/operator/internal/kube/workload"
)

// The field indexes.
const (
	// bySecret finds the objects that use or write a Secret.
	bySecret = "secret"
	// byRequest finds the workloads that ask for a Secret by annotation.
	byRequest = "request"
	// byPendingRollout finds the items that wait for a workload, given as KIND/NAME.
	byPendingRollout = "pendingRollout"
	// byConflict finds the items whose Secret is someone else's, under the reason itself.
	byConflict = "conflict"
)

// secretMetadata is how Secrets are watched. Their data is read only where one is ours or named in a spec.
func secretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}

// secretChanges gives a controller the objects of a kind that use or write a Secret, whenever it changes.
// It passes over the Secrets that exist at the start, when all those objects are reconciled anyway.
func (o *operator) secretChanges(newList func() client.ObjectList) source.Source {
	return o.cached.Source(secretMetadata(), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, secret client.Object) []reconcile.Request {
		return o.requestsFor(ctx, newList(), secret.GetNamespace(), client.MatchingFields{bySecret: secret.GetName()})
	}), predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }})
}

// infraKinds are those of a managed server, its Secret aside.
func infraKinds() []client.Object {
	return []client.Object{
		&appsv1.Deployment{}, &corev1.Service{}, &corev1.ServiceAccount{}, &networkingv1.NetworkPolicy{}, &policyv1.PodDisruptionBudget{},
	}
}

func newCaches(mgr manager.Manager, options Options) *scope.Caches {
	item := &opv1.OnePasswordItem{}
	indexes := []scope.Index{
		index(&opv1.SecretsCluster{}, bySecret, secretsOfCluster),
		index(item, bySecret, func(i *opv1.OnePasswordItem) []string { return []string{i.SecretName()} }),
		index(item, byPendingRollout, pendingRollouts),
		index(item, byConflict, func(i *opv1.OnePasswordItem) []string {
			return slices.DeleteFunc([]string{i.Status.Ready().Reason}, func(r string) bool { return r != opv1.ReasonSecretConflict })
		}),
	}
	for _, kind := range workload.Kinds {
		indexes = append(indexes,
			index(kind.New(), bySecret, func(o client.Object) []string { return workload.Of(o).Secrets() }),
			index(kind.New(), byRequest, requestedSecret))
	}
	return &scope.Caches{
		Config: mgr.GetConfig(),
		Live:   mgr.GetAPIReader(),
		Options: cache.Options{
			HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
			DefaultTransform: trim, SyncPeriod: new(time.Duration(0)),
		},
		Namespaces: options.Settings.WatchNamespaces,
		Kinds: append([]client.Object{
			&opv1.SecretsCluster{}, item, secretMetadata(), &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.CronJob{},
		}, infraKinds()...),
		Indexes: indexes,
		Retry:   options.ScopeRetry,
	}
}

func index[T client.Object](kind T, field string, values func(T) []string) scope.Index {
	return scope.Index{Kind: kind, Field: field, Values: func(o client.Object) []string { return values(o.(T)) }}
}

// trim keeps of each object only what the reconcilers read.
func trim(in any) (any, error) {
	object, ok := in.(client.Object)
	if !ok {
		return in, nil
	}
	if item, ok := in.(*opv1.OnePasswordItem); ok && isGenerated(item) {
		// Its managed fields tell whether a user has taken it over.
		return item, nil
	}
	object.SetManagedFields(nil)
	if secret, ok := in.(*metav1.PartialObjectMetadata); ok {
		// Annotations go too: kubectl keeps a copy of the data in one.
		owned := slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return isKind(o, opv1.KindOnePasswordItem) })
		owners := secret.OwnerReferences
		if secret.ObjectMeta = identity(secret); owned {
			secret.OwnerReferences = owners
		}
		return secret, nil
	}
	if isManagedServer(object) {
		return object, nil
	}
	switch o := in.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.DaemonSet, *batchv1.CronJob:
		return workload.Of(object).Trimmed(), nil
	case *corev1.Service:
		return &corev1.Service{ObjectMeta: identity(o)}, nil
	case *corev1.ServiceAccount:
		return &corev1.ServiceAccount{ObjectMeta: identity(o)}, nil
	case *networkingv1.NetworkPolicy:
		return &networkingv1.NetworkPolicy{ObjectMeta: identity(o)}, nil
	case *policyv1.PodDisruptionBudget:
		return &policyv1.PodDisruptionBudget{ObjectMeta: identity(o)}, nil
	}
	return object, nil
}

func identity(o client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: o.GetName(), Namespace: o.GetNamespace(), ResourceVersion: o.GetResourceVersion()}
}

func isKind(owner metav1.OwnerReference, kind string) bool {
	return owner.Kind == kind && owner.APIVersion == opv1.GroupVersion.String()
}

func isManagedServer(object client.Object) bool {
	_, named := infra.ClusterName(object.GetName())
	owner := metav1.GetControllerOfNoCopy(object)
	return named && owner != nil && isKind(*owner, opv1.KindSecretsCluster)
}

// requestsFor returns a request for each cached object in a namespace that the options select.
func (o *operator) requestsFor(ctx context.Context, list client.ObjectList, namespace string, opts ...client.ListOption) []reconcile.Request {
	// Only a closed namespace fails, and all in it are reconciled when it opens.
	if o.cached.List(ctx, list, append(opts, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...) != nil {
		return nil
	}
	var requests []reconcile.Request
	_ = meta.EachListItem(list, func(object runtime.Object) error {
		requests = append(requests, requestFor(namespace, object.(client.Object).GetName()))
		return nil
	})
	return requests
}

func requestFor(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// workloads returns the cached workloads that an index finds, less those being deleted.
func (o *operator) workloads(ctx context.Context, kinds []workload.Kind, namespace, field, value string) ([]workload.Workload, error) {
	var found []workload.Workload
	for _, kind := range kinds {
		list := kind.NewList()
		if err := o.cached.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{field: value}); err != nil {
			return nil, err
		}
		_ = meta.EachListItem(list, func(object runtime.Object) error {
			if w := workload.Of(object.(client.Object)); w.GetDeletionTimestamp() == nil && !isManagedServer(w) {
				found = append(found, w)
			}
			return nil
		})
	}
	return found, nil
}
