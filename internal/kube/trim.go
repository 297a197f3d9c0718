package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// trim keeps of each object only what the reconcilers read.
func trim(object client.Object) client.Object {
	if item, ok := object.(*opv1.OnePasswordItem); ok && secretplan.IsGenerated(item) {
		// Its managed fields tell whether a user has taken it over.
		return item
	}
	object.SetManagedFields(nil)
	if secret, ok := object.(*metav1.PartialObjectMetadata); ok {
		// Annotations go too: kubectl keeps a copy of the data in one.
		owned := slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return secretplan.IsOwnerOfKind(o, opv1.KindOnePasswordItem) })
		owners := secret.OwnerReferences
		if secret.ObjectMeta = identity(secret); owned {
			secret.OwnerReferences = owners
		}
		return secret
	}
	if infra.IsManaged(object) {
		return object
	}
	if w, ok := workload.Of(object); ok {
		return w.Trimmed()
	}
	switch o := object.(type) {
	case *corev1.Service:
		return &corev1.Service{ObjectMeta: identity(o)}
	case *corev1.ServiceAccount:
		return &corev1.ServiceAccount{ObjectMeta: identity(o)}
	case *networkingv1.NetworkPolicy:
		return &networkingv1.NetworkPolicy{ObjectMeta: identity(o)}
	case *policyv1.PodDisruptionBudget:
		return &policyv1.PodDisruptionBudget{ObjectMeta: identity(o)}
	}
	return object
}

func identity(o client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: o.GetName(), Namespace: o.GetNamespace(), ResourceVersion: o.GetResourceVersion()}
}
