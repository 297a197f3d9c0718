package cache

import (
	"unique"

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
	if item, ok := object.(*opv1.OnePasswordItem); ok {
		shareTexts(item)
		if secretplan.IsGenerated(item) || item.Annotations[opv1.AnnotationCopyOf] != "" {
			// Its managed fields tell whether a user has taken it over.
			return item
		}
		delete(item.Annotations, corev1.LastAppliedConfigAnnotation)
		if len(item.Annotations) == 0 {
			item.Annotations = nil
		}
	}
	object.SetManagedFields(nil)
	if secret, ok := object.(*metav1.PartialObjectMetadata); ok {
		// Annotations go too: kubectl keeps a copy of the data in one.
		owners, match := secret.OwnerReferences, secret.Annotations[workload.AnnotationReloaderMatch]
		secret.TypeMeta, secret.ObjectMeta = SecretMetadata().TypeMeta, identity(secret)
		if match == "true" {
			secret.Annotations = map[string]string{workload.AnnotationReloaderMatch: match}
		}
		for _, o := range owners {
			if secretplan.IsOwnerOfKind(o, opv1.KindOnePasswordItem) {
				share(&o.APIVersion, &o.Kind)
				shareIfEqual(&o.Name, secret.Name)
				o.Controller, o.BlockOwnerDeletion = nil, nil
				secret.OwnerReferences = append(secret.OwnerReferences, o)
			}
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
	namespace := unique.Make(o.GetNamespace()).Value()
	return metav1.ObjectMeta{Name: o.GetName(), Namespace: namespace, ResourceVersion: o.GetResourceVersion()}
}

// shareTexts has an item use one copy of each text that it repeats, or that many items have.
func shareTexts(item *opv1.OnePasswordItem) {
	status := &item.Status
	share(&item.APIVersion, &item.Kind, &item.Namespace, &status.SecretsCluster)
	for i := range status.Conditions {
		share(&status.Conditions[i].Type, &status.Conditions[i].Reason, &status.Conditions[i].Message)
	}
	for i := range status.Items {
		share(&status.Items[i].VaultID)
	}
	shareIfEqual(&status.SecretName, item.SecretName())
	for i := range min(len(status.Paths), len(status.Items)) {
		share(&status.Paths[i].Source)
		shareIfEqual(&status.Paths[i].Path, item.Spec.ItemPath)
		shareIfEqual(&status.Paths[i].ItemID, status.Items[i].ItemID)
	}
}

func shareIfEqual(text *string, other string) {
	if *text == other {
		*text = other
	}
}

func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}
