package itemplan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file brings what earlier releases have stored up to date, in memory, so that an upgrade writes nothing.

// upgradeItem returns an item as this release would have stored it. It copies only one that differs.
func upgradeItem(stored *opv1.OnePasswordItem) *opv1.OnePasswordItem {
	status, ready := &stored.Status, stored.Status.Ready()
	// The official operator's condition has no reason and no generation.
	official := ready.Reason == "" && ready.Status == metav1.ConditionTrue
	// Up to 0324b66 a status had no spec hash, and in 3d079cc that told the type Opaque from none.
	noHash := status.SpecHash == 0 && status.Revision != "" && status.ObservedGeneration == stored.Generation
	opaqueHash := stored.Type == string(corev1.SecretTypeOpaque) &&
		status.SpecHash == secretplan.HashWithType(&stored.Spec, stored.Type)
	if !official && !noHash && !opaqueHash {
		return stored
	}
	item := stored.DeepCopy()
	if official {
		ready.Reason, ready.ObservedGeneration = opv1.ReasonSynced, item.Generation
		item.Status.Conditions = []opv1.ItemCondition{ready}
	} else {
		item.Status.SpecHash = secretplan.SpecHash(item)
	}
	return item
}

// isUntouchedSinceUpgrade reports whether an earlier release has last written the Secret, and nothing has happened since.
func (p *planner) isUntouchedSinceUpgrade(plan *Plan) bool {
	before := &p.item.Status
	startsToHold := plan.Status.PendingChange != nil && before.PendingChange == nil
	hasHash := secretplan.RecordsOf(plan.Secret)[p.item.Name].SpecHash != 0
	return !hasHash && !startsToHold && before.ObservedGeneration == p.item.Generation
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

// undoneEdits returns a copy of a record's. Up to 3d079cc an undo held for the keys that it had changed, in one item alone.
func undoneEdits(r secretplan.Record) []opv1.UndoneEdit {
	if r.Undone != "" && len(r.UndoneEdits) == 0 {
		return []opv1.UndoneEdit{{Keys: r.Keys.All(), At: metav1.NewMicroTime(r.Revision.Time)}}
	}
	return slices.Clone(r.UndoneEdits)
}
