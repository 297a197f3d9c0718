// Package ownership decides whether a Secret is an item's to write, and what happens to one that the item
// no longer writes.
package ownership

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/owner"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Claim is an item's claim to a Secret that exists.
type Claim struct {
	Item   *opv1.OnePasswordItem
	Secret *corev1.Secret
	// Primary is the 1Password item at itemPath, if there is one.
	Primary *onepassword.Item
	// Written is the UID of the Secret that this process last wrote for the item. That Secret stays the item's
	// even if an edit removes its annotations and owner references.
	Written types.UID
	// OtherOwnerExists says whether the item that OtherOwner names exists.
	OtherOwnerExists bool
}

// OtherOwner returns the name of another OnePasswordItem that the Secret's owner annotation names, or "".
func OtherOwner(item *opv1.OnePasswordItem, secret *corev1.Secret) string {
	if name := secret.Annotations[opv1.AnnotationOwner]; name != item.Name && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return ""
}

// Check fails with SecretConflict unless the Secret is the item's to write.
func (c Claim) Check() error {
	recognised := (c.Written != "" && c.Secret.UID == c.Written) || c.adoptable()
	other := OtherOwner(c.Item, c.Secret)
	var ours bool
	switch {
	case owner.IsGenerated(c.Item) && len(c.Secret.OwnerReferences) == 0 && !recognised:
		// A workload's annotation must not overwrite a Secret that someone retained, and later delete it.
	case c.Secret.Annotations[opv1.AnnotationOwner] == c.Item.Name:
		ours = true
	case other != "" && c.OtherOwnerExists:
		return failure.New(opv1.ReasonSecretConflict,
			"Secret %q belongs to OnePasswordItem %q; delete that one, or set another spec.secretName", c.Secret.Name, other)
	case other != "":
		ours = len(foreignOwners(c.Item, c.Secret.OwnerReferences)) == 0
	default:
		ours = recognised
	}
	if !ours {
		return failure.New(opv1.ReasonSecretConflict,
			"Secret %q exists and is not this item's, so it is left alone; delete it, or set another spec.secretName", c.Secret.Name)
	}
	return nil
}

// adoptable reports whether the Secret is one that the official operator made for this item, or for the
// workloads that it was generated for.
func (c Claim) adoptable() bool {
	if len(c.Secret.OwnerReferences) > 0 {
		return slices.ContainsFunc(c.Secret.OwnerReferences, func(o metav1.OwnerReference) bool {
			return (owner.Is(o, opv1.KindOnePasswordItem) && o.Name == c.Item.Name) || generatedFor(c.Item, o)
		})
	}
	path, err := onepassword.ParseItem(c.Secret.Annotations[opv1.AnnotationItemPath])
	return err == nil && c.Primary != nil && c.Primary.NamedBy(path)
}

func generatedFor(item *opv1.OnePasswordItem, reference metav1.OwnerReference) bool {
	return owner.IsGenerated(item) && owner.Has(item, reference.UID)
}

// foreignOwners returns the owners that the item does not take the place of.
func foreignOwners(item *opv1.OnePasswordItem, owners []metav1.OwnerReference) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(owners), func(o metav1.OwnerReference) bool {
		return owner.Is(o, opv1.KindOnePasswordItem) || generatedFor(item, o)
	})
}

// Retains reports whether the item's Secret outlives it.
func Retains(item *opv1.OnePasswordItem) bool {
	return item.Spec.DeletionPolicy == opv1.DeletionPolicyRetain
}

// Mark marks a Secret as the item's: with the owner annotation and, except under Retain, an owner reference.
func Mark(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(secret, opv1.AnnotationOwner, item.Name)
	if secret.OwnerReferences = foreignOwners(item, secret.OwnerReferences); Retains(item) {
		return
	}
	reference := owner.Controller(item, opv1.KindOnePasswordItem)
	if metav1.GetControllerOfNoCopy(secret) != nil {
		reference.Controller = nil
	}
	secret.OwnerReferences = append(secret.OwnerReferences, reference)
}

// Release is what to do with a Secret that an item lets go of.
type Release int

// The ways to release a Secret.
const (
	// Leave means that the Secret is not the item's to delete or change.
	Leave Release = iota
	// Orphan removes the item's owner reference, by way of Mark.
	Orphan
	Delete
)

// ReleaseOf says how an item lets go of a Secret, which is nil if it does not exist.
func ReleaseOf(item *opv1.OnePasswordItem, secret *corev1.Secret) Release {
	switch {
	case secret == nil, !owner.Has(secret, item.UID), cmp.Or(secret.Annotations[opv1.AnnotationOwner], item.Name) != item.Name:
		return Leave
	case Retains(item):
		return Orphan
	}
	return Delete
}
