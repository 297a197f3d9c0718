package secretplan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// This file keeps apart what each item has merged into a Secret that others write too. ViewOf gives an item
// its part as if that were the whole Secret, so that the rules for a Secret of its own apply, and Fold puts the
// result back.

// Part is what one item has merged into a Secret.
type Part struct {
	Keys []string `json:"keys"`
	// Shared holds those of Keys that another writer has set too. They stay when the item drops them.
	Shared []string `json:"shared,omitempty"`
	// Annotations holds those of recordAnnotations, without their prefix.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Released means that the item has gone over to CreateOnce, so others may have changed its keys since.
	Released bool `json:"released,omitempty"`
}

func short(annotation string) string { return strings.TrimPrefix(annotation, opv1.AnnotationPrefix) }

// Parts returns a Secret's parts by the names of their items. An annotation that cannot be read has none.
func Parts(secret metav1.Object) map[string]Part {
	var parts map[string]Part
	text := secret.GetAnnotations()[opv1.AnnotationMerged]
	if text == "" || json.Unmarshal([]byte(text), &parts) != nil || parts == nil {
		return map[string]Part{}
	}
	return parts
}

func setParts(secret *metav1.ObjectMeta, parts map[string]Part) {
	// Maps and lists of strings always encode.
	text, _ := json.Marshal(parts)
	metav1.SetMetaDataAnnotation(secret, opv1.AnnotationMerged, string(text))
}

// releasePart marks an item's part as Released, if it has one.
func releasePart(item string, secret *metav1.ObjectMeta) {
	parts := Parts(secret)
	if part, exists := parts[item]; exists {
		part.Released = true
		parts[item] = part
		setParts(secret, parts)
	}
}

// AllowedMergers returns the items that a Secret's allow-merge annotation lists.
func AllowedMergers(secret metav1.Object) []string {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;[]"'`, r) }
	return slices.DeleteFunc(strings.FieldsFunc(secret.GetAnnotations()[opv1.AnnotationAllowMerge], separates),
		func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 })
}

// ViewOf returns a copy of a Secret, or nil for nil, with the item's annotations and with no other keys than
// those that it has or wants. Without wanted data, an item that is still the Secret's owner has all keys.
func ViewOf(item string, secret *corev1.Secret, wanted map[string][]byte) *corev1.Secret {
	if secret == nil {
		return nil
	}
	view := secret.DeepCopy()
	part, hasPart := Parts(secret)[item]
	owns := secret.Annotations[opv1.AnnotationOwner] == item
	// Under an earlier write policy, the Secret's own annotations were the item's.
	if hasPart || (!owns && secret.Annotations[opv1.AnnotationCreatedBy] != item) {
		for _, annotation := range recordAnnotations {
			SetOrRemove(&view.ObjectMeta, annotation, part.Annotations[short(annotation)])
		}
	}
	maps.DeleteFunc(view.Data, func(key string, _ []byte) bool {
		_, isWanted := wanted[key]
		return !isWanted && !slices.Contains(part.Keys, key) && (wanted != nil || !owns)
	})
	return view
}

// unclaimed returns the metadata without the keys that the item's peers have set, which stay theirs.
func unclaimed(peers []string, secret *corev1.Secret, wanted Metadata) Metadata {
	wanted.Labels, wanted.Annotations = maps.Clone(wanted.Labels), maps.Clone(wanted.Annotations)
	for name, part := range Parts(secret) {
		if !slices.Contains(peers, name) {
			continue
		}
		for key := range strings.SplitSeq(part.Annotations[short(opv1.AnnotationManagedLabels)], ",") {
			delete(wanted.Labels, key)
		}
		for key := range strings.SplitSeq(part.Annotations[short(opv1.AnnotationManagedAnnotations)], ",") {
			delete(wanted.Annotations, key)
		}
	}
	return wanted
}

// SharedKeys returns the keys of an item's view that another writer has set: those that were there before the item, and
// those that have changed since its last write. wanted is nil while the Secret is frozen.
func SharedKeys(item *opv1.OnePasswordItem, secret *corev1.Secret, wanted Data, digestKey Key) []string {
	part, hasPart := Parts(secret)[item.Name]
	if wanted == nil {
		return part.Shared
	}
	own := ViewOf(item.Name, secret, nil)
	written := own.Annotations[opv1.AnnotationDataDigest]
	if !hasPart && isAsWritten(item, digestKey, secret.Data, written) {
		// It is as the item wrote it under an earlier write policy.
		own.Data = secret.Data
	}
	untouched := isAsWritten(item, digestKey, own.Data, written)
	return keysWhere(ViewOf(item.Name, secret, wanted).Data, func(key string) bool {
		_, isOwn := own.Data[key]
		wantedValue, isWanted := wanted[key]
		// The digest does not say which key has changed. Without field managers, each counts that is not as wanted.
		theirs := isSetByOthers(secret, key) || (len(managersOf(secret, key)) == 0 && !untouched)
		differs := !isWanted || !bytes.Equal(secret.Data[key], wantedValue)
		return !isOwn || slices.Contains(part.Shared, key) || (theirs && differs)
	})
}

// isAsWritten reports whether some data is what an item last wrote. A new token changes the digest without a write of the
// Secret, so the status may have a newer one than the Secret records.
func isAsWritten(item *opv1.OnePasswordItem, key Key, data Data, recorded string) bool {
	return recorded != "" && (key.Matches(data, recorded) || key.Matches(data, item.Status.DataDigest))
}

// ownView returns a Secret as if all of it were the item's.
func ownView(item *opv1.OnePasswordItem, secret *corev1.Secret) *corev1.Secret {
	if item.WritePolicy() == opv1.WritePolicyMerge {
		return ViewOf(item.Name, secret, nil)
	}
	return secret
}

// OwnData returns the data of a Secret that is the item's.
func OwnData(item *opv1.OnePasswordItem, secret *corev1.Secret) Data {
	return ownView(item, secret).Data
}

// Fold returns the whole Secret for a view that has been changed. before is empty for a Secret that is new. No shared
// key is removed.
func Fold(item string, before, view *corev1.Secret, shared []string) *corev1.Secret {
	parts, next := Parts(before), view.DeepCopy()
	next.Data = map[string][]byte{}
	maps.Copy(next.Data, before.Data)
	for _, key := range parts[item].Keys {
		if !slices.Contains(shared, key) {
			delete(next.Data, key)
		}
	}
	maps.Copy(next.Data, view.Data)

	// The caller has checked that a key of another part is taken only where that item is gone.
	for name, part := range parts {
		had := len(part.Keys)
		part.Keys = slices.DeleteFunc(part.Keys, func(key string) bool {
			_, taken := view.Data[key]
			return taken
		})
		parts[name] = part
		if had > 0 && len(part.Keys) == 0 {
			delete(parts, name)
		}
	}
	own := Part{Keys: slices.Sorted(maps.Keys(view.Data)), Annotations: map[string]string{}}
	own.Shared = slices.DeleteFunc(slices.Clone(shared), func(key string) bool { return !slices.Contains(own.Keys, key) })
	for _, annotation := range recordAnnotations {
		if value := next.Annotations[annotation]; value != "" {
			own.Annotations[short(annotation)] = value
		}
		delete(next.Annotations, annotation)
	}
	parts[item] = own

	// An owner that is gone must not come back to all of the data.
	delete(next.Annotations, opv1.AnnotationOwner)
	setParts(&next.ObjectMeta, parts)
	return next
}
