package copies

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

// This file finds the namespaces that an original is for, and sums up their copies.

// defaultAccount is in every namespace, so it shows which exist without any right on namespaces.
const defaultAccount = "default"

const reasonRefused = "CopyRefused"

// maxNamed keeps a status short.
const maxNamed = 20

func wants(original *opv1.OnePasswordItem, namespace string) bool {
	return original.Spec.CopyTo != nil && original.DeletionTimestamp == nil && namespace != original.Namespace && source.Selects(*original.Spec.CopyTo, namespace)
}

func (r *Reconciler) namespaceExists(ctx context.Context, namespace string) bool {
	return r.Cached.Get(ctx, client.ObjectKey{Namespace: namespace, Name: defaultAccount}, &corev1.ServiceAccount{}) == nil
}

// targets returns the watched namespaces that an original is for, in order.
func (r *Reconciler) targets(ctx context.Context, original *opv1.OnePasswordItem) (namespaces []string) {
	if original.Spec.CopyTo != nil {
		r.Cached.Each(ctx, &corev1.ServiceAccountList{}, func(account client.Object) {
			if account.GetName() == defaultAccount && account.GetNamespace() != original.Namespace && source.Selects(*original.Spec.CopyTo, account.GetNamespace()) {
				namespaces = append(namespaces, account.GetNamespace())
			}
		})
	}
	slices.Sort(namespaces)
	return namespaces
}

// clusterOf returns the name of the SecretsCluster that an original names or has synced through, or "". Copies name it, and
// so must not be the first to move to another.
func clusterOf(original *opv1.OnePasswordItem) string {
	if ref := original.Spec.SecretsClusterRef; ref != nil {
		return ref.Name
	}
	return original.Status.SecretsCluster
}

// Count returns the state of an item's copies, or nil, and a note if something is wrong with them.
func (r *Reconciler) Count(ctx context.Context, item *opv1.OnePasswordItem) (_ *opv1.CopiesStatus, note string) {
	retained := r.retained(ctx, item)
	switch home := r.Settings.Namespace; {
	case item.Spec.CopyTo == nil && len(retained) == 0:
		return nil, ""
	case item.Namespace != home:
		return nil, fmt.Sprintf("spec.copyTo does nothing outside the operator's namespace; remove it, or create the item in %q", home)
	}
	copies, failing := &opv1.CopiesStatus{Retained: retained}, 0
	copies.Refresh = ptr.Deref(item.Status.Copies, opv1.CopiesStatus{}).Refresh
	if item.Status.Revision != "" && secretplan.IsRefreshing(item) {
		copies.Refresh = item.Annotations[opv1.AnnotationRefresh]
	}
	for _, namespace := range r.targets(ctx, item) {
		key, found := client.ObjectKey{Namespace: namespace, Name: item.Name}, &opv1.OnePasswordItem{}
		if r.Cached.Get(ctx, key, found) == nil && !secretplan.IsCopy(found, item.Namespace) {
			copies.Overridden++
			continue
		}
		copies.Desired++
		ready := found.Status.Ready()
		if r.refused.Find(key) != nil {
			ready = opv1.ItemCondition{Status: metav1.ConditionFalse, Reason: reasonRefused}
		}
		switch ready.Status {
		case metav1.ConditionTrue:
			copies.Ready++
		case metav1.ConditionFalse:
			failing++
			if failing <= maxNamed {
				copies.Failing = append(copies.Failing, opv1.FailingCopy{Namespace: namespace, Reason: ready.Reason})
			}
		}
	}
	switch {
	case failing > 0:
		note = "some copies are not Ready; see status.copies.failing"
	case copies.Desired+copies.Overridden == 0 && item.Spec.CopyTo != nil:
		note = "spec.copyTo matches no watched namespace"
	case len(retained) > 0:
		note = "some Secrets no longer have a copy; see status.copies.retained"
	case clusterOf(item) == "" && item.Status.Revision != "":
		note = "spec.copyTo needs a SecretsCluster with shareWith, so no copy is made; create one in this namespace"
	}
	return copies, note
}

// retained returns the namespaces where a copy of the original has left its Secret, or is about to.
func (r *Reconciler) retained(ctx context.Context, original *opv1.OnePasswordItem) []string {
	if original.Status.Copies == nil || original.Namespace != r.Settings.Namespace {
		return nil
	}
	namespaces := slices.Clone(original.Status.Copies.Retained)
	if original.Generation != original.Status.ObservedGeneration {
		namespaces = append(namespaces, r.dropped(ctx, original)...)
	}
	excepted := opv1.NamespaceSelection{Namespaces: ptr.Deref(original.Spec.CopyTo, opv1.NamespaceSelection{}).Except}
	namespaces = slices.DeleteFunc(namespaces, func(namespace string) bool {
		secretKey := client.ObjectKey{Namespace: namespace, Name: original.SecretName()}
		if source.Selects(excepted, namespace) || r.Cached.Get(ctx, secretKey, cache.SecretMetadata()) != nil {
			return true
		}
		item := &opv1.OnePasswordItem{}
		err := r.Cached.Get(ctx, client.ObjectKey{Namespace: namespace, Name: original.Name}, item)
		staysInUse := wants(original, namespace) || !secretplan.IsCopy(item, original.Namespace)
		return err == nil && staysInUse && item.Status.Revision != ""
	})
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	return namespaces[:min(len(namespaces), maxNamed)]
}

// withCopies returns the namespaces that have a copy of the original, in order.
func (r *Reconciler) withCopies(ctx context.Context, original *opv1.OnePasswordItem) (namespaces []string) {
	r.Cached.Each(ctx, &opv1.OnePasswordItemList{}, func(item client.Object) {
		if item.GetName() == original.Name && secretplan.IsCopy(item, original.Namespace) {
			namespaces = append(namespaces, item.GetNamespace())
		}
	})
	slices.Sort(namespaces)
	return namespaces
}

// dropped returns those of them that the original no longer wants.
func (r *Reconciler) dropped(ctx context.Context, original *opv1.OnePasswordItem) []string {
	return slices.DeleteFunc(r.withCopies(ctx, original), func(namespace string) bool { return wants(original, namespace) })
}

// wakeRetainers queues the originals whose status names a Secret that has been deleted.
func (r *Reconciler) wakeRetainers(ctx context.Context, secret client.Object) []reconcile.Request {
	var items opv1.OnePasswordItemList
	// Where the operator's namespace is not watched, there are no originals.
	_ = r.Cached.List(ctx, &items, client.InNamespace(r.Settings.Namespace), client.UnsafeDisableDeepCopy)
	for _, item := range items.Items {
		if item.Status.Copies != nil && slices.Contains(item.Status.Copies.Retained, secret.GetNamespace()) {
			r.WakeItem(kube.Request(item.Namespace, item.Name))
		}
	}
	return nil
}

// EachUnhealthy reports each copy that the API server refuses, and that so has no status to say it.
func (r *Reconciler) EachUnhealthy(report kube.ReportUnhealthy) {
	r.refused.Each(func(key client.ObjectKey, _ *struct{}) { report(opv1.KindOnePasswordItem, key, reasonRefused) })
}
