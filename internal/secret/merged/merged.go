// Package merged keeps apart what each item has merged into a Secret that others write too. View gives an item
// its part as if that were the whole Secret, so that the rules for a Secret of its own apply, and Fold puts the
// result back.
package merged

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secret/metadata"
)

// Part is what one item has merged into a Secret.
type Part struct {
	Keys []string `json:"keys"`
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

// Release marks an item's part as Released, if it has one.
func Release(item string, secret *metav1.ObjectMeta) {
	parts := Parts(secret)
	if part, exists := parts[item]; exists {
		part.Released = true
		parts[item] = part
		setParts(secret, parts)
	}
}

// Allowed returns the items that a Secret's allow-merge annotation lists.
func Allowed(secret metav1.Object) []string {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;[]"'`, r) }
	return slices.DeleteFunc(strings.FieldsFunc(secret.GetAnnotations()[opv1.AnnotationAllowMerge], separates),
		func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 })
}

// View returns a copy of a Secret, or nil for nil, with the item's annotations and with no other keys than
// those that it has or wants. Without wanted data, an item that is still the Secret's owner has all keys.
func View(item string, secret *corev1.Secret, wanted map[string][]byte) *corev1.Secret {
	if secret == nil {
		return nil
	}
	view := secret.DeepCopy()
	part, hasPart := Parts(secret)[item]
	owns := secret.Annotations[opv1.AnnotationOwner] == item
	// Under an earlier write policy, the Secret's own annotations were the item's.
	if hasPart || (!owns && secret.Annotations[opv1.AnnotationCreatedBy] != item) {
		for _, annotation := range perItem {
			metadata.SetOrRemove(&view.ObjectMeta, annotation, part.Annotations[short(annotation)])
		}
	}
	maps.DeleteFunc(view.Data, func(key string, _ []byte) bool {
		_, isWanted := wanted[key]
		return !isWanted && !slices.Contains(part.Keys, key) && (wanted != nil || !owns)
	})
	return view
}

// Unclaimed returns the metadata without the keys that the item's peers have set, which stay theirs.
func Unclaimed(peers []string, secret *corev1.Secret, wanted metadata.Metadata) metadata.Metadata {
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

// Fold returns the whole Secret for a view that has been changed. before is empty for a Secret that is new.
func Fold(item string, before, view *corev1.Secret) *corev1.Secret {
	parts, next := Parts(before), view.DeepCopy()
	next.Data = map[string][]byte{}
	maps.Copy(next.Data, before.Data)
	for _, key := range parts[item].Keys {
		delete(next.Data, key)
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
