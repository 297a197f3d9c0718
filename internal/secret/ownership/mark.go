package ownership

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/owner"
)

// Retains reports whether the item's Secret outlives it.
func Retains(item *opv1.OnePasswordItem) bool {
	return item.Spec.DeletionPolicy == opv1.DeletionPolicyRetain || item.WritePolicy() != opv1.WritePolicySync
}

// Owns reports whether all of a Secret's data is marked as the item's.
func Owns(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) bool {
	name := secret.Annotations[opv1.AnnotationOwner]
	return name == item.Name || (name == "" && owner.Has(secret, item.UID))
}

// Mark gives a Secret the annotations and owner references that the item's policies ask for.
func Mark(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	switch policy := item.WritePolicy(); {
	case policy == opv1.WritePolicySync:
		markOwned(item, secret)
		return
	case !Owns(item, secret):
	case policy == opv1.WritePolicyCreateOnce:
		delete(secret.Annotations, opv1.AnnotationOwner)
		metav1.SetMetaDataAnnotation(secret, opv1.AnnotationCreatedBy, item.Name)
	default:
		// The annotation goes with the first merge, which needs to know that the data was the item's.
		metav1.SetMetaDataAnnotation(secret, opv1.AnnotationOwner, item.Name)
	}
	Disown(item, secret)
}

func markOwned(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(secret, opv1.AnnotationOwner, item.Name)
	delete(secret.Annotations, opv1.AnnotationCreatedBy)
	delete(secret.Annotations, opv1.AnnotationMerged)
	secret.OwnerReferences = foreignOwners(item, secret)
	externalSecret := slices.ContainsFunc(secret.OwnerReferences, isExternalSecret)
	if !externalSecret {
		dropExternalSecretsMarks(secret)
	}

	switch {
	case !Retains(item):
		reference := owner.Controller(item, opv1.KindOnePasswordItem)
		if metav1.GetControllerOfNoCopy(secret) != nil {
			reference.Controller = nil
		}
		secret.OwnerReferences = append(secret.OwnerReferences, reference)
	case secret.UID != "" && (externalSecret || (item.Spec.Adopt && len(secret.OwnerReferences) > 0)):
		// The former owner would put its reference back, and its deletion would take the Secret along. An object
		// is collected only when all its owners are gone, so until then the Secret is an owner of itself.
		secret.OwnerReferences = append(secret.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID})
	}
}

// Disown removes the item's owner reference.
func Disown(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == item.UID })
}

func generatedFor(item *opv1.OnePasswordItem, reference metav1.OwnerReference) bool {
	return owner.IsGenerated(item) && owner.Has(item, reference.UID)
}

// foreignOwners returns the owners that the item does not take the place of.
func foreignOwners(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(secret.OwnerReferences), func(o metav1.OwnerReference) bool {
		itself := o.APIVersion == "v1" && o.Kind == "Secret" && o.Name == secret.Name
		return itself || owner.Is(o, opv1.KindOnePasswordItem) || generatedFor(item, o)
	})
}

func isExternalSecret(o metav1.OwnerReference) bool {
	return o.Kind == "ExternalSecret" && strings.HasPrefix(o.APIVersion, "external-secrets.io/")
}

// dropExternalSecretsMarks is for a Secret that no ExternalSecret owns. One of the marks is an unkeyed hash of the
// data. Without the label created-by there never was an owner, so nothing shows that its writer is gone.
func dropExternalSecretsMarks(secret *metav1.ObjectMeta) {
	const prefix = "reconcile.external-secrets.io/"
	if secret.Labels[prefix+"created-by"] == "" {
		return
	}
	marks := func(key, _ string) bool { return strings.HasPrefix(key, prefix) }
	maps.DeleteFunc(secret.Labels, marks)
	maps.DeleteFunc(secret.Annotations, marks)
}

// Release is what to do with a Secret that an item lets go of.
type Release int

// The ways to release a Secret.
const (
	// Leave means that the Secret is not the item's to delete or change.
	Leave Release = iota
	// Orphan removes the item's owner reference, by way of Mark.
	Orphan
	// Return leaves the Secret to the controller that it was taken over from, by way of Disown.
	Return
	Delete
)

// ReleaseOf says how an item lets go of a Secret, which is nil if it does not exist.
func ReleaseOf(item *opv1.OnePasswordItem, secret *corev1.Secret) Release {
	switch {
	case secret == nil, !owner.Has(secret, item.UID), !Owns(item, &secret.ObjectMeta):
		return Leave
	case Retains(item):
		return Orphan
	case slices.ContainsFunc(foreignOwners(item, &secret.ObjectMeta), func(o metav1.OwnerReference) bool { return ptr.Deref(o.Controller, false) }):
		return Return
	}
	return Delete
}
