package secretplan

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// This file describes the Secret that holds an item's previous data. It is written before the change, so it names the
// revisions that it comes before, and is of no use for any other.

// PreviousName returns its name. A part of the item's UID keeps that apart from the names that people choose.
func PreviousName(item *opv1.OnePasswordItem) string {
	return fmt.Sprintf("%s-previous-%.8s", strings.TrimRight(item.Name[:min(len(item.Name), 230)], ".-"), item.UID)
}

// NewPrevious returns that Secret for the data of a record.
func NewPrevious(item *opv1.OnePasswordItem, of Record, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: item.Namespace, Name: PreviousName(item), OwnerReferences: []metav1.OwnerReference{ControllerRef(item, opv1.KindOnePasswordItem)},
			Annotations: map[string]string{opv1.AnnotationRevision: of.Revision.String(), opv1.AnnotationDataDigest: of.Digest},
		},
		Type: opv1.SecretTypePreviousData, Data: data,
	}
}

// Precede makes that Secret the previous data of every later revision up to this one.
func Precede(previous *corev1.Secret, revision Revision) {
	metav1.SetMetaDataAnnotation(&previous.ObjectMeta, opv1.AnnotationPrecedes, strconv.Itoa(revision.Count))
}

// IsPreviousOf reports whether a Secret is the one with an item's previous data.
func IsPreviousOf(item *opv1.OnePasswordItem, secret *corev1.Secret) bool {
	return secret.Type == opv1.SecretTypePreviousData && HasOwner(secret, item.UID)
}

// Precedes reports whether that Secret, which may be nil, holds the data that an undo of a record restores or has restored.
func Precedes(previous *corev1.Secret, r Record) bool {
	if previous == nil {
		return false
	}
	through, _ := strconv.Atoi(previous.Annotations[opv1.AnnotationPrecedes])
	if r.Undone != "" {
		return through >= r.Revision.Count-1
	}
	return RecordOf(previous).Revision.Count < r.Revision.Count && r.Revision.Count <= through
}
