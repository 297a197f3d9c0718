package secretplan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file tells whose an existing Secret is. claim.go says what follows from that.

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
	Data Data
	Key  Key
	// Find returns another OnePasswordItem of the namespace, or nil.
	Find func(name string) *opv1.OnePasswordItem
}

// Class is whose a Secret is, as one item sees it.
type Class string

// The classes, in the order in which they are tried.
const (
	// OtherItems means that it names another item as its owner, and that one exists.
	OtherItems Class = "another item's"
	// Own means that it names this item, which has written it, continues an earlier item's work, or was given it.
	Own Class = "own"
	// Namesakes means that an earlier item of this name has left data that this one would lose.
	Namesakes Class = "a namesake's"
	// Created means that an item of this name has created or owned it, and has then let others write too.
	Created Class = "created"
	// Shared means that it is not this item's, and was last written under Merge or CreateOnce.
	Shared Class = "shared"
	// Retained means that an item of another name has left it.
	Retained Class = "retained"
	// Unmarked means that it is the item's without saying so: the official operator made it, or an edit has stripped it.
	Unmarked Class = "unmarked"
	// Foreign is any other.
	Foreign Class = "foreign"
)

// Classify returns the Secret's class.
func (c Claim) Classify() Class {
	annotations := c.Secret.Annotations
	owner, creator := annotations[opv1.AnnotationOwner], annotations[opv1.AnnotationCreatedBy]
	recognised := c.hasRecordedUID() || c.isFromOfficialOperator()
	owns := Owns(c.Item, &c.Secret.ObjectMeta)
	switch {
	case c.other(owner) != nil:
		return OtherItems
	case IsGenerated(c.Item) && len(c.Secret.OwnerReferences) == 0 && !recognised:
		// A workload's annotation must not overwrite a Secret that someone retained, and later delete it.
		return Foreign
	case owns && c.holdsEarlierData():
		return Namesakes
	case owns:
		return Own
	case creator == c.Item.Name:
		return Created
	case creator != "" || annotations[opv1.AnnotationMerged] != "":
		return Shared
	case isName(owner) && len(foreignOwners(c.Item, &c.Secret.ObjectMeta)) == 0 && !c.Item.Spec.Adopt:
		return Retained
	case !isName(owner) && recognised:
		return Unmarked
	}
	return Foreign
}

// Adopts reports whether the item, which has passed Check, takes over a Secret that has no owner.
func (c Claim) Adopts() bool {
	if c.Item.WritePolicy() != opv1.WritePolicySync || len(c.Secret.OwnerReferences) > 0 {
		return false
	}
	class := c.Classify()
	// The status may describe an earlier Secret of this name.
	madeByHand := class != Created && c.Secret.Annotations[opv1.AnnotationRevision] == "" && !c.hasRecordedUID()
	restored := class == Own && c.isRecreated() && c.continues()
	return class == Shared || madeByHand || (!c.hasWritten() && !restored)
}

func isName(text string) bool { return text != "" && len(validation.IsDNS1123Subdomain(text)) == 0 }

// other returns the item of this name if it exists and is not the claim's own.
func (c Claim) other(name string) *opv1.OnePasswordItem {
	if name == c.Item.Name || !isName(name) {
		return nil
	}
	return c.Find(name)
}

// hasRecordedUID reports whether the item has written this very Secret under Sync.
func (c Claim) hasRecordedUID() bool {
	return c.Secret.UID != "" && c.Secret.UID == c.Item.Status.SecretUID
}

// hasWritten reports whether this very item, and not an earlier one of its name, has written the Secret.
func (c Claim) hasWritten() bool {
	inStatus := c.Item.Status.SecretName == c.Secret.Name && c.Item.Status.DataDigest != ""
	if inStatus || c.hasRecordedUID() || HasOwner(c.Secret, c.Item.UID) {
		return true
	}
	own := ViewOf(c.Item.Name, c.Secret, nil)
	return c.Key.Matches(own.Data, RecordOf(own).Digest)
}

// isFromOfficialOperator reports whether the Secret is one that the official operator made for this item, or for
// the workloads that it was generated for.
func (c Claim) isFromOfficialOperator() bool {
	if len(c.Secret.OwnerReferences) > 0 {
		return slices.ContainsFunc(c.Secret.OwnerReferences, func(o metav1.OwnerReference) bool {
			return (IsOwnerOfKind(o, opv1.KindOnePasswordItem) && o.Name == c.Item.Name) || generatedFor(c.Item, o)
		})
	}
	path, err := onepassword.ParseItem(c.Secret.Annotations[opv1.AnnotationItemPath])
	return err == nil && c.Primary != nil && c.Primary.NamedBy(path)
}

// isRecreated reports whether the Secret is newer than its own record, as after a restore from a backup.
func (c Claim) isRecreated() bool {
	revision := RecordOf(ViewOf(c.Item.Name, c.Secret, nil)).Revision
	return revision.Count > 0 && c.Secret.CreationTimestamp.After(revision.Time.Add(ClockSkew))
}

// ClockSkew is how far the time of a revision may be from the API server's time for the same write.
const ClockSkew = 5 * time.Second

// continues reports whether the item only goes on where an earlier one of its name has ended: it has the same spec and
// 1Password items, and nobody else has edited the data.
func (c Claim) continues() bool {
	own := ViewOf(c.Item.Name, c.Secret, nil)
	earlier := RecordOf(own)
	sameSpec := earlier.SpecHash == SpecHash(c.Item)
	if earlier.SpecHash == 0 {
		sameSpec = earlier.Undone != "" || c.isRecreated()
	}
	return sameSpec && c.readsAll(earlier.Versions) && IsUnedited(c.Secret, own.Data)
}

func (c Claim) readsAll(versions []opv1.ItemVersion) bool {
	return !slices.ContainsFunc(versions, func(earlier opv1.ItemVersion) bool {
		return !slices.ContainsFunc(c.Versions, func(v opv1.ItemVersion) bool { return v.ItemID == earlier.ItemID })
	})
}

// holdsEarlierData reports whether an earlier item of this name has left data that this one would lose. With another
// spec, it must read the same 1Password items, keep every key, and bring only the edits made there since.
func (c Claim) holdsEarlierData() bool {
	// A user who clears the source in the status asks for the data of the shared Connect.
	cleared := c.Item.Status.SecretName == c.Secret.Name && c.Item.Status.SecretsCluster == ""
	if cleared || c.hasWritten() || IsHandedOver(c.Item, &c.Secret.ObjectMeta) || c.continues() {
		return false
	}
	own := ViewOf(c.Item.Name, c.Secret, nil)
	versions := RecordOf(own).Versions
	if len(versions) == 0 || !c.readsAll(versions) {
		return len(versions) > 0
	}
	edited := slices.ContainsFunc(versions, func(earlier opv1.ItemVersion) bool {
		return slices.ContainsFunc(c.Versions, func(v opv1.ItemVersion) bool {
			return v.ItemID == earlier.ItemID && v.Version != earlier.Version
		})
	})
	for key := range own.Data {
		_, isWanted := c.Data[key]
		if c.Data != nil && !c.keeps(key) && (!isWanted || !edited) {
			return true
		}
	}
	return false
}
