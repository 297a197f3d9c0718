package copies

import (
	"context"
	"fmt"
	"slices"

	"github.com/secretscluster/operator/internal/kube"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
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
	switch home := r.Settings.Namespace; {
	case item.Spec.CopyTo == nil:
		return nil, ""
	case item.Namespace != home:
		return nil, fmt.Sprintf("spec.copyTo does nothing outside the operator's namespace; remove it, or create the item in %q", home)
	}
	copies, failing := &opv1.CopiesStatus{}, 0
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
			if failing++; failing <= maxNamed {
				copies.Failing = append(copies.Failing, opv1.FailingCopy{Namespace: namespace, Reason: ready.Reason})
			}
		}
	}
	switch {
	case failing > 0:
		note = "some copies are not Ready; see status.copies.failing"
	case copies.Desired+copies.Overridden == 0:
		note = "spec.copyTo matches no watched namespace"
	case clusterOf(item) == "" && item.Status.Revision != "":
		note = "spec.copyTo needs a SecretsCluster with shareWith, so no copy is made; create one in this namespace"
	}
	return copies, note
}

// EachUnhealthy reports each copy that the API server refuses, and that so has no status to say it.
func (r *Reconciler) EachUnhealthy(report kube.ReportUnhealthy) {
	r.refused.Each(func(key client.ObjectKey, _ *struct{}) { report(opv1.KindOnePasswordItem, key, reasonRefused) })
}
