package secretplan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// This file reads and makes the owner references between the operator's objects.

// IsOwnerOfKind reports whether a reference points to one of the operator's kinds.
func IsOwnerOfKind(reference metav1.OwnerReference, kind string) bool {
	return reference.Kind == kind && reference.APIVersion == opv1.GroupVersion.String()
}

// HasOwner reports whether an object has the owner with this UID.
func HasOwner(object metav1.Object, uid types.UID) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == uid })
}

// ControllerRef returns a controller reference to an object of one of the operator's kinds. It does not block
// the owner's deletion, because that would need a right on its finalizers.
func ControllerRef(object metav1.Object, kind string) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: opv1.GroupVersion.String(), Kind: kind, Name: object.GetName(), UID: object.GetUID(), Controller: new(true),
	}
}

// IsGenerated reports whether a OnePasswordItem was generated for annotated workloads, which then own it.
func IsGenerated(item metav1.Object) bool {
	return item.GetAnnotations()[opv1.AnnotationGeneratedFrom] != ""
}

// FieldManager is the operator's name as a field manager, a user agent and the source of Events.
const FieldManager = "secretscluster"

// managersOf returns the field managers that have set a key of a Secret's data, labels or annotations.
func managersOf(secret metav1.Object, key string) (names []string) {
	for _, entry := range secret.GetManagedFields() {
		if entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+key+`":{}`) {
			names = append(names, entry.Manager)
		}
	}
	return names
}

// isSetByOthers reports whether a key has another field manager than the one that has written the Secret's record.
func isSetByOthers(secret metav1.Object, key string) bool {
	writers := slices.Concat(managersOf(secret, opv1.AnnotationMerged), managersOf(secret, opv1.AnnotationDataDigest))
	return slices.ContainsFunc(managersOf(secret, key), func(name string) bool { return !slices.Contains(writers, name) })
}

// IsUnedited reports whether a Secret has some data, and nobody else has set one of its keys.
func IsUnedited(secret metav1.Object, data Data) bool {
	for key := range data {
		if isSetByOthers(secret, key) {
			return false
		}
	}
	return len(data) > 0
}

// WasMarkedByOperator tells a Secret that the operator has marked as an item's from a copy of it.
func WasMarkedByOperator(secret metav1.Object) bool {
	return slices.Contains(managersOf(secret, opv1.AnnotationOwner), FieldManager)
}
