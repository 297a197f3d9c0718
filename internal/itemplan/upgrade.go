package itemplan

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file brings what earlier releases have stored up to date, in memory, so that an upgrade writes nothing.

// upgradeItem returns a shallow copy of an item with some status, as this release would have stored that.
func upgradeItem(stored *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus) *opv1.OnePasswordItem {
	item := *stored
	item.Status = *status
	// The official operator's condition has no reason and no generation.
	if ready := status.Ready(); ready.Reason == "" && ready.Status == metav1.ConditionTrue {
		ready.Reason, ready.ObservedGeneration = opv1.ReasonSynced, item.Generation
		item.Status.Conditions = []opv1.ItemCondition{ready}
	}
	// Up to 0324b66 a status had no spec hash, and in 3d079cc that told the type Opaque from none.
	noHash := status.SpecHash == 0 && status.Revision != "" && status.ObservedGeneration == item.Generation
	isOpaque := item.Type == string(corev1.SecretTypeOpaque)
	if noHash || (isOpaque && status.SpecHash == secretplan.HashWithType(&item.Spec, item.Type)) {
		item.Status.SpecHash = secretplan.SpecHash(&item)
	}
	return &item
}

// formerName returns the Secret that an item has last held. The official operator's has the item's name, and no status
// names it.
func formerName(item *opv1.OnePasswordItem) string { return cmp.Or(item.Status.SecretName, item.Name) }

// upgradeSaved reads saved data without a header, as up to 3d079cc. It has no checksum that holds for any token, so only
// the field managers can show an edit.
func upgradeSaved(secret *corev1.Secret) *saved {
	s := &saved{data: maps.Clone(secret.Data)}
	if encoded, isCopy := s.data[secret.Name]; isCopy {
		// The copy for a change of type had the rest of the Secret under its own name.
		delete(s.data, secret.Name)
		s.Of = &corev1.Secret{}
		if s.Of.Unmarshal(encoded) == nil {
			return s
		}
	}
	precedes, err := strconv.Atoi(secret.Annotations[opv1.AnnotationPrecedes])
	if err != nil || !secretplan.IsUnedited(secret, secret.Data) {
		return &saved{edited: true}
	}
	s.Revision, s.Precedes = secret.Annotations[opv1.AnnotationRevision], precedes
	// Without the annotation, no item had a date.
	_ = json.Unmarshal([]byte(secret.Annotations[opv1.AnnotationExpiry]), &s.Expiry)
	return s
}
