package secretplan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"strings"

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

// ManagersOf returns the field managers that have set a key of a Secret's data, labels or annotations.
func ManagersOf(secret metav1.Object, key string) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(slices.Clone(secret.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 == nil || !strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+key+`":{}`)
	})
}
