package secretplan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// This file describes the OnePasswordItems that spec.copyTo makes.

// IsCopy reports whether an item is the copy of its namesake in the operator's namespace.
func IsCopy(item metav1.Object, operatorNamespace string) bool {
	original := item.GetAnnotations()[opv1.AnnotationCopyOf]
	return item.GetNamespace() != operatorNamespace && original == operatorNamespace+"/"+item.GetName()
}

// MakeCopy makes an item the copy of an original that reads through a SecretsCluster. It gets the metadata that the original
// propagates, and keeps all that others have put on it.
func MakeCopy(item, original *opv1.OnePasswordItem, cluster string, defaults MetadataDefaults) {
	item.Type, item.Spec = original.Type, *original.Spec.DeepCopy()
	item.Spec.CopyTo, item.Spec.SecretsClusterRef = nil, &opv1.SecretsClusterRef{Name: cluster, Shared: true}
	metadata := propagatedBy(original, defaults)
	if value, set := original.Annotations[opv1.AnnotationAutoRestart]; set {
		metadata.Annotations[opv1.AnnotationAutoRestart] = value
	}
	// That one would pass for a user's own manifest.
	delete(metadata.Annotations, corev1.LastAppliedConfigAnnotation)
	metadata.Apply(&item.ObjectMeta)
	if copies := original.Status.Copies; copies != nil && Refreshes(&item.Status).IsOpen(copies.Refresh) {
		metav1.SetMetaDataAnnotation(&item.ObjectMeta, opv1.AnnotationRefresh, copies.Refresh)
	}
	metav1.SetMetaDataAnnotation(&item.ObjectMeta, opv1.AnnotationCopyOf, original.Namespace+"/"+original.Name)
}

// WasApplied reports whether a user has applied a manifest over an item that the operator made.
func WasApplied(item *opv1.OnePasswordItem) bool {
	return item.Annotations[corev1.LastAppliedConfigAnnotation] != "" || slices.ContainsFunc(item.ManagedFields, appliesSpec)
}

func appliesSpec(entry metav1.ManagedFieldsEntry) bool {
	applies := entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil
	return applies && strings.Contains(entry.FieldsV1.GetRawString(), `"f:spec"`)
}

// AsApplied returns such a copy as the user's own item. Applying has added to the original's spec, of which nothing stays.
func AsApplied(item *opv1.OnePasswordItem) (*opv1.OnePasswordItem, error) {
	manifest := json.RawMessage(item.Annotations[corev1.LastAppliedConfigAnnotation])
	if at := slices.IndexFunc(item.ManagedFields, appliesSpec); at >= 0 {
		whole, err := json.Marshal(item)
		if err != nil {
			return nil, err
		}
		manifest = onlyFields(whole, item.ManagedFields[at].FieldsV1.GetRawBytes())
	}
	var applied opv1.OnePasswordItem
	err := json.Unmarshal(manifest, &applied)
	own := item.DeepCopy()
	own.Type, own.Spec = applied.Type, applied.Spec
	for _, annotation := range []string{opv1.AnnotationCopyOf, opv1.AnnotationManagedLabels, opv1.AnnotationManagedAnnotations} {
		delete(own.Annotations, annotation)
	}
	return own, err
}

// onlyFields returns the part of a JSON value that a set of managed fields names.
func onlyFields(value, fields json.RawMessage) json.RawMessage {
	var object, named map[string]json.RawMessage
	if json.Unmarshal(value, &object) != nil || json.Unmarshal(fields, &named) != nil ||
		!slices.ContainsFunc(slices.Collect(maps.Keys(named)), func(key string) bool { return strings.HasPrefix(key, "f:") }) {
		return value
	}
	for key := range object {
		if below, isNamed := named["f:"+key]; isNamed {
			object[key] = onlyFields(object[key], below)
		} else {
			delete(object, key)
		}
	}
	// What was just decoded encodes.
	text, _ := json.Marshal(object)
	return text
}
