package secretplan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// This file lets a user give a Secret to an item, once, by setting the owner annotation.

// IsHandedOver reports whether a user, and not the operator, has put the item's name in the owner annotation, and no item
// has acted on that yet. The operator always writes that annotation together with a revision.
func IsHandedOver(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) bool {
	switch annotations := secret.Annotations; {
	case annotations[opv1.AnnotationOwner] != item.Name:
		return false
	case annotations[opv1.AnnotationRevision] == "":
		return true
	case annotations[opv1.AnnotationHandedOver] == item.Name:
		return false
	}
	return !slices.Equal(managersOf(secret, opv1.AnnotationOwner), managersOf(secret, opv1.AnnotationRevision))
}

// spendHandOver notes on a Secret that the item is about to act on a hand-over, if there is one.
func spendHandOver(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	if item.Status.SecretName != secret.Name && IsHandedOver(item, secret) {
		metav1.SetMetaDataAnnotation(secret, opv1.AnnotationHandedOver, item.Name)
	} else if secret.Annotations[opv1.AnnotationHandedOver] != item.Name {
		delete(secret.Annotations, opv1.AnnotationHandedOver)
	}
}

// HandOver lets another item replace the data of an item's Secret, as a user would.
func HandOver(from *opv1.OnePasswordItem, to string, secret *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(secret, opv1.AnnotationOwner, to)
	delete(secret.Annotations, opv1.AnnotationRevision)
	Disown(from, secret)
}
