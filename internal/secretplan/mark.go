package secretplan

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Retains reports whether a Secret outlives its item.
func Retains(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) bool {
	policy := item.Spec.DeletionPolicy
	byDefault := policy == "" && IsAdopted(item, secret)
	return policy == opv1.DeletionPolicyRetain || item.WritePolicy() != opv1.WritePolicySync || byDefault
}

// IsAdopted reports whether a Secret had no owner when it was taken over. The status knows it too, in case an edit
// removes the annotation.
func IsAdopted(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) bool {
	return secret.Annotations[opv1.AnnotationAdopted] == "true" || (item.Status.Adopted && item.Status.SecretName == secret.Name)
}

// Owns reports whether all of a Secret's data is marked as the item's.
func Owns(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) bool {
	name := secret.Annotations[opv1.AnnotationOwner]
	return name == item.Name || (name == "" && HasOwner(secret, item.UID))
}

// Mark gives a Secret the annotations and owner references that the item's policies ask for.
func Mark(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	policy, owns := item.WritePolicy(), Owns(item, secret)
	if policy == opv1.WritePolicySync {
		markOwned(item, secret)
		return
	}
	if policy == opv1.WritePolicyCreateOnce {
		releasePart(item.Name, secret)
	}
	if owns {
		delete(secret.Annotations, opv1.AnnotationOwner)
		metav1.SetMetaDataAnnotation(secret, opv1.AnnotationCreatedBy, item.Name)
	}
	takesOver := item.Spec.Adopt && secret.Annotations[opv1.AnnotationOwner] == "" && hasExternalSecret(secret)
	ownsItself := slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return isItself(secret, o) })
	if owns || takesOver || ownsItself {
		secret.OwnerReferences = foreignOwners(item, secret)
		outliveFormerOwner(item, secret)
	}
	if ownsItself && len(secret.OwnerReferences) == 0 {
		DropCopiedTracking(secret, &item.ObjectMeta)
	}
	Disown(item, secret)
}

// LetGo is Mark for a Secret whose data is not written at the same time.
func LetGo(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	if allowed := AllowedMergers(secret); item.WritePolicy() == opv1.WritePolicyMerge && !slices.Contains(allowed, item.Name) {
		// The first merge is still to come, and must be able to update the keys that were the item's.
		metav1.SetMetaDataAnnotation(secret, opv1.AnnotationAllowMerge, strings.Join(append(allowed, item.Name), ","))
	}
	Mark(item, secret)
}

func markOwned(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(secret, opv1.AnnotationOwner, item.Name)
	delete(secret.Annotations, opv1.AnnotationCreatedBy)
	delete(secret.Annotations, opv1.AnnotationMerged)
	secret.OwnerReferences = foreignOwners(item, secret)
	if !hasExternalSecret(secret) {
		dropExternalSecretsMarks(item, secret)
	}
	if Retains(item, secret) {
		outliveFormerOwner(item, secret)
		return
	}
	reference := ControllerRef(item, opv1.KindOnePasswordItem)
	if metav1.GetControllerOfNoCopy(secret) != nil {
		reference.Controller = nil
	}
	secret.OwnerReferences = append(secret.OwnerReferences, reference)
}

// outliveFormerOwner keeps a Secret that was taken over, and that the item does not own, from being collected with
// its former owner. That one would put its reference back if it were removed. But an object is collected only when
// all its owners are gone, so until then the Secret is an owner of itself.
func outliveFormerOwner(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	takenOver := (item.Spec.Adopt && len(secret.OwnerReferences) > 0) || hasExternalSecret(secret)
	if takenOver && secret.UID != "" {
		itself := metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID}
		secret.OwnerReferences = append(secret.OwnerReferences, itself)
	}
}

func isItself(secret *metav1.ObjectMeta, o metav1.OwnerReference) bool {
	return o.APIVersion == "v1" && o.Kind == "Secret" && o.Name == secret.Name
}

// Disown removes the item's owner reference.
func Disown(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	isItem := func(o metav1.OwnerReference) bool { return o.UID == item.UID }
	secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, isItem)
}

func generatedFor(item *opv1.OnePasswordItem, reference metav1.OwnerReference) bool {
	return IsGenerated(item) && HasOwner(item, reference.UID)
}

// foreignOwners returns the owners that the item does not take the place of.
func foreignOwners(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(secret.OwnerReferences), func(o metav1.OwnerReference) bool {
		return isItself(secret, o) || IsOwnerOfKind(o, opv1.KindOnePasswordItem) || generatedFor(item, o)
	})
}

// hasExternalSecret reports whether one is among a Secret's owners.
func hasExternalSecret(secret *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool {
		return o.Kind == "ExternalSecret" && strings.HasPrefix(o.APIVersion, "external-secrets.io/")
	})
}

const formerWriterPrefix = "reconcile.external-secrets.io/"

// isExternalSecrets reports whether External Secrets writes to a Secret.
func isExternalSecrets(secret *metav1.ObjectMeta) bool {
	return secret.Labels[formerWriterPrefix+"managed"] == "true" || hasExternalSecret(secret)
}

// dropExternalSecretsMarks is for a Secret that no ExternalSecret owns. One of the marks is an unkeyed hash of the
// data. Without the label created-by there never was an owner, so nothing shows that its writer is gone.
func dropExternalSecretsMarks(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	if secret.Labels[formerWriterPrefix+"created-by"] == "" {
		return
	}
	DropCopiedTracking(secret, &item.ObjectMeta)
	marks := func(key, _ string) bool { return strings.HasPrefix(key, formerWriterPrefix) }
	maps.DeleteFunc(secret.Labels, marks)
	maps.DeleteFunc(secret.Annotations, marks)
}

// Release is what to do with a Secret that an item lets go of.
type Release int

// The ways to release a Secret.
const (
	// ReleaseLeave means that the Secret is not the item's to delete or change.
	ReleaseLeave Release = iota
	// ReleaseOrphan removes the item's owner reference, by way of LetGo.
	ReleaseOrphan
	// ReleaseReturn leaves the Secret to the controller that it was taken over from, by way of Disown.
	ReleaseReturn
	ReleaseDelete
)

// ReleaseOf says how an item lets go of a Secret, which is nil if it does not exist.
func ReleaseOf(item *opv1.OnePasswordItem, secret *corev1.Secret) Release {
	controls := func(o metav1.OwnerReference) bool { return ptr.Deref(o.Controller, false) }
	switch {
	case secret == nil, !Owns(item, &secret.ObjectMeta), item.WritePolicy() == opv1.WritePolicySync && !HasOwner(secret, item.UID):
		return ReleaseLeave
	case Retains(item, &secret.ObjectMeta):
		return ReleaseOrphan
	case slices.ContainsFunc(foreignOwners(item, &secret.ObjectMeta), controls):
		return ReleaseReturn
	}
	return ReleaseDelete
}
