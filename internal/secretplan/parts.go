package secretplan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"bytes"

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
	// Annotations holds those of perItem, without their prefix.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Released means that the item has gone over to CreateOnce, so others may have changed its keys since.
	Released bool `json:"released,omitempty"`
}

// Digest returns the digest of the part's last write.
func (p Part) Digest() string { return p.Annotations[short(opv1.AnnotationDataDigest)] }

// perItem are the annotations that describe one item's last write.
var perItem = []string{
	opv1.AnnotationItemPath, opv1.AnnotationItemVersion, opv1.AnnotationReferencedVersions, opv1.AnnotationSource,
	opv1.AnnotationRevision, opv1.AnnotationDataDigest, opv1.AnnotationManagedLabels, opv1.AnnotationManagedAnnotations,
	opv1.AnnotationUntaggedVersions, opv1.AnnotationChangedKeys, opv1.AnnotationUndone,
}

func short(annotation string) string { return strings.TrimPrefix(annotation, opv1.AnnotationPrefix) }

// Parts returns a Secret's parts by the names of their items. An annotation that cannot be read has none.
func Parts(secret metav1.Object) map[string]Part {
	var parts map[string]Part
	if json.Unmarshal([]byte(secret.GetAnnotations()[opv1.AnnotationMerged]), &parts) != nil || parts == nil {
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
		for _, annotation := range perItem {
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
func SharedKeys(item string, secret *corev1.Secret, wanted map[string][]byte, isAsWritten func(data map[string][]byte, digest string) bool) []string {
	part, hasPart := Parts(secret)[item]
	if wanted == nil {
		return part.Shared
	}
	own := ViewOf(item, secret, nil)
	written := own.Annotations[opv1.AnnotationDataDigest]
	if !hasPart && isAsWritten(secret.Data, written) {
		// It is as the item wrote it under an earlier write policy.
		own.Data = secret.Data
	}
	untouched := isAsWritten(own.Data, written)
	var shared []string
	for key, value := range ViewOf(item, secret, wanted).Data {
		_, isOwn := own.Data[key]
		wantedValue, isWanted := wanted[key]
		// The digest does not say which key has changed. Without field managers, each counts that is not as the item wants it.
		managers := ManagersOf(secret, key)
		theirs := slices.ContainsFunc(managers, func(m metav1.ManagedFieldsEntry) bool { return !isOperator(secret, m) }) || (len(managers) == 0 && !untouched)
		if !isOwn || slices.Contains(part.Shared, key) || (theirs && (!isWanted || !bytes.Equal(value, wantedValue))) {
			shared = append(shared, key)
		}
	}
	slices.Sort(shared)
	return shared
}

// isOperator reports whether a field manager is the one that has written the Secret's record.
func isOperator(secret *corev1.Secret, m metav1.ManagedFieldsEntry) bool {
	writers := slices.Concat(ManagersOf(secret, opv1.AnnotationMerged), ManagersOf(secret, opv1.AnnotationDataDigest))
	return slices.ContainsFunc(writers, func(w metav1.ManagedFieldsEntry) bool { return w.Manager == m.Manager })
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
		if parts[name] = part; had > 0 && len(part.Keys) == 0 {
			delete(parts, name)
		}
	}
	own := Part{Keys: slices.Sorted(maps.Keys(view.Data)), Annotations: map[string]string{}}
	own.Shared = slices.DeleteFunc(slices.Clone(shared), func(key string) bool { return !slices.Contains(own.Keys, key) })
	for _, annotation := range perItem {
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
