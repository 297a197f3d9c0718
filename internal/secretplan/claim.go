package secretplan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"

	"github.com/secretscluster/operator/internal/onepassword"
)

// This file decides whether a Secret is an item's to write, and what happens to one that the item
// no longer writes.

// Claim is an item's claim to a Secret that exists.
type Claim struct {
	Item   *opv1.OnePasswordItem
	Secret *corev1.Secret
	// Primary is the 1Password item at itemPath, if there is one.
	Primary *onepassword.Item
	// Versions are those of all the 1Password items that the item reads.
	Versions []opv1.ItemVersion
	// Type and Data are what the item would write. Data is nil while the Secret is frozen.
	Type corev1.SecretType
	Data map[string][]byte
	// Written is the UID of a Secret that was written for the item under Sync, where the status may not have it yet.
	Written types.UID
	// Digest sums up data as the item's record does.
	Digest func(map[string][]byte) string
	// Find returns another OnePasswordItem of the namespace, or nil.
	Find func(name string) *opv1.OnePasswordItem
}

// Check fails with SecretConflict unless the Secret is the item's to write.
func (c Claim) Check() error {
	ownerName := c.Secret.Annotations[opv1.AnnotationOwner]
	recognised := c.wasWritten() || c.fromOfficialOperator()
	switch {
	case c.other(ownerName) != nil:
		return c.anothersSecret(ownerName)
	case c.Item.WritePolicy() == opv1.WritePolicyMerge:
		return c.checkMerge()
	case IsGenerated(c.Item) && len(c.Secret.OwnerReferences) == 0 && !recognised:
		// A workload's annotation must not overwrite a Secret that someone retained, and later delete it.
	case ownerName == c.Item.Name && !c.holdsEarlierData():
		return nil
	case ownerName == c.Item.Name:
		return c.checkRetained()
	case hadOtherWriters(c.Secret):
		return c.checkOtherWriters()
	case isName(ownerName) && len(foreignOwners(c.Item, &c.Secret.ObjectMeta)) == 0 && !c.Item.Spec.Adopt:
		return c.checkRetained()
	case !isName(ownerName) && recognised:
		return nil
	}
	return c.checkAdoption()
}

// wasWritten reports whether the item has written this very Secret under Sync. It then stays the item's, even if an edit
// removes its annotations and owner references.
func (c Claim) wasWritten() bool {
	return c.Secret.UID != "" && (c.Secret.UID == c.Written || c.Secret.UID == c.Item.Status.SecretUID)
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// other returns the item of this name if it exists and is not the claim's own.
func (c Claim) other(name string) *opv1.OnePasswordItem {
	if name == c.Item.Name || !isName(name) {
		return nil
	}
	return c.Find(name)
}

// stillWrites reports whether another item of this name is set to write the Secret.
func (c Claim) stillWrites(name string) bool {
	other := c.other(name)
	return other != nil && other.SecretName() == c.Secret.Name
}

// hadOtherWriters reports whether the Secret was last written under Merge or CreateOnce.
func hadOtherWriters(secret *corev1.Secret) bool {
	return secret.Annotations[opv1.AnnotationCreatedBy] != "" || secret.Annotations[opv1.AnnotationMerged] != ""
}

// checkOtherWriters lets an item go from Merge or CreateOnce to Sync only where that loses nobody's data.
func (c Claim) checkOtherWriters() error {
	parts, creator := Parts(c.Secret), c.Secret.Annotations[opv1.AnnotationCreatedBy]
	for _, name := range append(slices.Sorted(maps.Keys(parts)), creator) {
		if c.stillWrites(name) {
			return c.conflict("is also written by OnePasswordItem %q; delete that one, or %s", name, c.otherWays())
		}
	}
	if creator != c.Item.Name {
		return c.checkAdoption()
	}
	own := c.ownKeys()
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Secret.Data)), func(key string) bool { return slices.Contains(own, key) || c.keeps(key) })
	if len(lost) > 0 {
		return c.conflict("holds values that this item did not write, under %s, and writePolicy Sync would lose them; "+
			"go back to the former policy, or %s", failure.Names(lost), c.otherWays())
	}
	return nil
}

// ownKeys returns the keys whose values are the item's, in a Secret that others may write too. After CreateOnce,
// only a digest can show that. A new token makes the digest differ, which errs on the safe side.
func (c Claim) ownKeys() []string {
	part, hasPart := Parts(c.Secret)[c.Item.Name]
	switch {
	case c.holdsEarlierData():
	case hasPart && (!part.Released || IsAsWritten(c.Item, c.Digest(ViewOf(c.Item.Name, c.Secret, nil).Data), part.Digest())):
		return part.Keys
	case !hasPart && IsAsWritten(c.Item, c.Digest(c.Secret.Data), c.Secret.Annotations[opv1.AnnotationDataDigest]):
		return slices.Collect(maps.Keys(c.Secret.Data))
	}
	return nil
}

// keeps reports whether the item would write the value that the Secret has under a key.
func (c Claim) keeps(key string) bool {
	wanted, isWanted := c.Data[key]
	value, exists := c.Secret.Data[key]
	return isWanted && exists && bytes.Equal(wanted, value)
}

// fromOfficialOperator reports whether the Secret is one that the official operator made for this item, or for
// the workloads that it was generated for.
func (c Claim) fromOfficialOperator() bool {
	if len(c.Secret.OwnerReferences) > 0 {
		return slices.ContainsFunc(c.Secret.OwnerReferences, func(o metav1.OwnerReference) bool {
			return (IsOwnerOfKind(o, opv1.KindOnePasswordItem) && o.Name == c.Item.Name) || generatedFor(c.Item, o)
		})
	}
	path, err := onepassword.ParseItem(c.Secret.Annotations[opv1.AnnotationItemPath])
	return err == nil && c.Primary != nil && c.Primary.NamedBy(path)
}

// IsNewTo reports whether an item has yet to write to a Secret, and must know its data to adopt or merge into it.
func IsNewTo(item *opv1.OnePasswordItem, secret *corev1.Secret) bool {
	retained := isName(secret.Annotations[opv1.AnnotationOwner])
	return (item.Spec.Adopt || retained || item.WritePolicy() == opv1.WritePolicyMerge) && !HasRecordOf(item, secret)
}

// HasRecordOf reports whether the record on a Secret, or one of its parts, is the item's.
func HasRecordOf(item *opv1.OnePasswordItem, secret *corev1.Secret) bool {
	_, hasPart := Parts(secret)[item.Name]
	return hasPart || cmp.Or(secret.Annotations[opv1.AnnotationOwner], secret.Annotations[opv1.AnnotationCreatedBy]) == item.Name
}
