package secretplan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// The functions in this file protect a Secret that has outlived its item from the next one.

// hasWritten reports whether this very item, and not an earlier one of its name, has written the Secret.
func (c Claim) hasWritten() bool {
	if status := c.Item.Status; status.SecretName == c.Secret.Name && status.DataDigest != "" {
		return true
	}
	own := ViewOf(c.Item.Name, c.Secret, nil)
	return c.wasWritten() || HasOwner(c.Secret, c.Item.UID) || c.Digest(own.Data) == RecordOf(own).Digest
}

// holdsEarlierData reports whether an earlier item of this name has left data that this one would lose. If it reads the
// same 1Password items and keeps every key, it only goes on where that one ended, with the edits made there since.
func (c Claim) holdsEarlierData() bool {
	// A user who clears the source in the status asks for the data of the shared Connect.
	cleared := c.Item.Status.SecretName == c.Secret.Name && c.Item.Status.SecretsCluster == ""
	if cleared || c.hasWritten() || isHandedOver(c.Item, &c.Secret.ObjectMeta) {
		return false
	}
	own, edited := ViewOf(c.Item.Name, c.Secret, nil), false
	versions := RecordOf(own).Versions
	if len(versions) == 0 {
		return false
	}
	for _, earlier := range versions {
		at := slices.IndexFunc(c.Versions, func(v opv1.ItemVersion) bool { return v.ItemID == earlier.ItemID })
		if at < 0 {
			return true
		}
		edited = edited || c.Versions[at].Version != earlier.Version
	}
	for key := range own.Data {
		if _, isWanted := c.Data[key]; c.Data != nil && !c.keeps(key) && (!isWanted || !edited) {
			return true
		}
	}
	return false
}

// isHandedOver reports whether a user, and not the operator, has put the item's name in the owner annotation, and no item
// has acted on that yet. The operator always writes that annotation together with a revision.
func isHandedOver(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) bool {
	switch annotations := secret.Annotations; {
	case annotations[opv1.AnnotationOwner] != item.Name:
		return false
	case annotations[opv1.AnnotationRevision] == "":
		return true
	case annotations[opv1.AnnotationHandedOver] == item.Name:
		return false
	}
	return !slices.EqualFunc(ManagersOf(secret, opv1.AnnotationOwner), ManagersOf(secret, opv1.AnnotationRevision),
		func(a, b metav1.ManagedFieldsEntry) bool { return a.Manager == b.Manager })
}

// SpendHandOver notes on a Secret that the item is about to act on a hand-over, if there is one.
func SpendHandOver(item *opv1.OnePasswordItem, secret *metav1.ObjectMeta) {
	if item.Status.SecretName != secret.Name && isHandedOver(item, secret) {
		metav1.SetMetaDataAnnotation(secret, opv1.AnnotationHandedOver, item.Name)
	} else if secret.Annotations[opv1.AnnotationHandedOver] != item.Name {
		delete(secret.Annotations, opv1.AnnotationHandedOver)
	}
}

// HandOver lets another item replace the data of an item's Secret, as a user would.
func HandOver(from *opv1.OnePasswordItem, to string, secret *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(secret, opv1.AnnotationOwner, to)
	delete(secret.Annotations, opv1.AnnotationRevision)
	Disown(from, secret)
}

// checkRetained lets an item have the Secret of one that is gone, where that loses no data.
func (c Claim) checkRetained() error {
	// With an owner reference, the Secret was not retained, and is about to be collected.
	collected := slices.ContainsFunc(c.Secret.OwnerReferences, func(o metav1.OwnerReference) bool { return IsOwnerOfKind(o, opv1.KindOnePasswordItem) })
	if differences := c.differences(); len(differences) > 0 && !collected {
		return c.conflict("was retained by an earlier OnePasswordItem %q, and is left alone, because it differs from what this item would write: %s. "+
			"Correct the item, %s", c.Secret.Annotations[opv1.AnnotationOwner], strings.Join(differences, "; "), c.otherWays())
	}
	return nil
}

// Adopts reports whether the item, which has passed Check, takes over a Secret that has no owner.
func (c Claim) Adopts() bool {
	mergedIntoTheirs := hadOtherWriters(c.Secret) && c.Secret.Annotations[opv1.AnnotationCreatedBy] != c.Item.Name
	// The status may describe an earlier Secret of this name.
	madeByHand := !hadOtherWriters(c.Secret) && c.Secret.Annotations[opv1.AnnotationRevision] == "" && !c.wasWritten()
	return c.Item.WritePolicy() == opv1.WritePolicySync && len(c.Secret.OwnerReferences) == 0 && (mergedIntoTheirs || madeByHand || !c.hasWritten())
}

// WasMarkedBy reports whether a field manager has set a Secret's owner annotation.
func WasMarkedBy(secret metav1.Object, manager string) bool {
	return slices.ContainsFunc(ManagersOf(secret, opv1.AnnotationOwner), func(m metav1.ManagedFieldsEntry) bool { return m.Manager == manager })
}
