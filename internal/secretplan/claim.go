package secretplan

import (
	"bytes"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// This file decides whether an item may write a Secret of some class.

// ownership has the check for each class under Sync and under Merge. CreateOnce leaves every class alone.
var ownership = map[Class]struct{ sync, merge func(Claim) error }{
	OtherItems: {Claim.refuse, Claim.refuse},
	Own:        {Claim.allow, Claim.mergeOverwriting},
	Namesakes:  {Claim.ifSameData, Claim.mergeAdding},
	Created:    {Claim.ifNothingIsLost, Claim.mergeAdding},
	Shared:     {Claim.ifAdopted, Claim.mergeIfAllowed},
	Retained:   {Claim.ifSameData, Claim.mergeIfAllowed},
	Unmarked:   {Claim.allow, Claim.mergeIfAllowed},
	Foreign:    {Claim.ifAdopted, Claim.mergeIfAllowed},
}

// Check fails with SecretConflict unless the Secret is the item's to write.
func (c Claim) Check() error {
	checks := ownership[c.Classify()]
	if c.Item.WritePolicy() == opv1.WritePolicyMerge {
		return checks.merge(c)
	}
	return checks.sync(c)
}

func (Claim) allow() error { return nil }

func (c Claim) refuse() error { return c.anothersSecret(c.Secret.Annotations[opv1.AnnotationOwner]) }

// ifSameData lets an item have the Secret of one that is gone, where that loses no data.
func (c Claim) ifSameData() error {
	// With an owner reference, the Secret was not retained, and is about to be collected.
	differences := c.differences()
	if differences == "" || len(itemOwners(c.Secret)) > 0 {
		return nil
	}
	return c.conflict("was retained by an earlier OnePasswordItem %q, and is left alone, because it differs from what "+
		"this item would write: %s. Correct the item, %s", writerOf(c.Secret), differences, c.otherWays())
}

// ifAdopted lets an item with adopt have someone else's Secret, where that changes no byte of its data.
func (c Claim) ifAdopted() error {
	if err := c.checkOtherWriters(); err != nil {
		return err
	}
	for _, name := range itemOwners(c.Secret) {
		if c.other(name) != nil {
			return c.anothersSecret(name)
		}
	}
	const foreign = "exists and is not this item's, so it is left alone; "
	switch differences := c.differences(); {
	case IsGenerated(c.Item):
		return c.conflict(foreign+"delete it, give the workloads another %s, or apply a OnePasswordItem of your own "+
			"with spec.adopt or writePolicy: Merge", opv1.AnnotationItemName)
	case !c.Item.Spec.Adopt:
		return c.conflict(foreign+"if its data is the same, take it over with spec.adopt: true. Otherwise delete it, %s",
			c.otherWays())
	case differences != "" || c.Data == nil:
		return c.conflict("is not adopted, because it differs from what this item would write: %s. Correct the item, %s",
			differences, c.otherWays())
	}
	return nil
}

// ifNothingIsLost lets an item go from Merge or CreateOnce to Sync only where that loses nobody's data.
func (c Claim) ifNothingIsLost() error {
	if err := c.checkOtherWriters(); err != nil {
		return err
	}
	own := c.ownKeys()
	lost := keysWhere(c.Secret.Data, func(key string) bool { return !slices.Contains(own, key) && !c.keeps(key) })
	if len(lost) > 0 {
		return c.conflict("holds values that this item did not write, under %s, and writePolicy Sync would lose them; "+
			"go back to the former policy, or %s", failure.Names(lost), c.otherWays())
	}
	return nil
}

func (c Claim) checkOtherWriters() error {
	writers := append(slices.Sorted(maps.Keys(Parts(c.Secret))), c.Secret.Annotations[opv1.AnnotationCreatedBy])
	for _, name := range writers {
		if c.stillWrites(name) {
			return c.conflict("is also written by OnePasswordItem %q; delete that one, or %s", name, c.otherWays())
		}
	}
	return nil
}

// mergeIfAllowed is for a Secret that must list the item. With adopt, the item may also take the place of External Secrets
// as the writer of keys that have its values already.
func (c Claim) mergeIfAllowed() error {
	differing := keysWhere(c.Data, func(key string) bool { return !c.keeps(key) })
	switch adopts := c.Item.Spec.Adopt; {
	case c.isListed(), adopts && HasRecordOf(c.Item, c.Secret):
	case !adopts || !isExternalSecrets(&c.Secret.ObjectMeta):
		return c.conflict("does not allow this item to merge keys into it; set another spec.secretName, "+
			"or allow that with: %s", c.allowMerge())
	case len(differing) > 0 || len(c.Data) == 0:
		return c.conflict("is not adopted, because it does not have this item's values under %s; correct the item, "+
			"or let it write them with: %s", failure.Names(differing), c.allowMerge())
	}
	return c.mergeAdding()
}

// mergeAdding overwrites the values of others only where the Secret lists the item.
func (c Claim) mergeAdding() error {
	if err := c.mergeOverwriting(); err != nil || c.isListed() {
		return err
	}
	overwritten := slices.DeleteFunc(c.addedKeys(), func(key string) bool {
		_, exists := c.Secret.Data[key]
		return !exists || c.keeps(key)
	})
	if len(overwritten) > 0 {
		return c.conflict("holds values that this item did not write, under %s; leave those keys out, set another "+
			"spec.secretName, or let the item overwrite them with: %s", failure.Names(overwritten), c.allowMerge())
	}
	return nil
}

// mergeOverwriting spares only the type, and the keys of other items.
func (c Claim) mergeOverwriting() error {
	if c.Item.Type != "" && c.Secret.Type != c.Type {
		return c.conflict("has the type %.100s, which a merge does not change; remove the item's type, "+
			"or set another spec.secretName", c.Secret.Type)
	}
	parts, added := Parts(c.Secret), c.addedKeys()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		both := slices.DeleteFunc(slices.Clone(added), func(key string) bool { return !slices.Contains(parts[name].Keys, key) })
		if len(both) > 0 && c.stillWrites(name) {
			return c.conflict("has the keys %s from OnePasswordItem %q; keep each key in one of the two items, "+
				"for example with a prefix, or set another spec.secretName", failure.Names(both), name)
		}
	}
	return nil
}

func (c Claim) isListed() bool { return slices.Contains(AllowedMergers(c.Secret), c.Item.Name) }

// stillWrites reports whether another item of this name is set to write the Secret.
func (c Claim) stillWrites(name string) bool {
	other := c.other(name)
	return other != nil && other.SecretName() == c.Secret.Name
}

func (c Claim) addedKeys() []string {
	own := c.ownKeys()
	return keysWhere(c.Data, func(key string) bool { return !slices.Contains(own, key) })
}

// ownKeys returns the keys whose values are the item's, in a Secret that others may write too. After CreateOnce, a digest
// or the field managers must show that.
func (c Claim) ownKeys() []string {
	part, hasPart := Parts(c.Secret)[c.Item.Name]
	own := c.Secret
	switch {
	case c.holdsEarlierData():
		return nil
	case hasPart && !part.Released:
		return part.Keys
	case hasPart:
		own = ViewOf(c.Item.Name, c.Secret, nil)
	case writerOf(c.Secret) != c.Item.Name:
		return nil
	}
	asWritten := isAsWritten(c.Item, c.Key, own.Data, RecordOf(own).Digest)
	// The operator's field manager also stands for other items, and for earlier ones of this name.
	status := c.Item.Status
	soleWriter := (hasPart || len(Parts(c.Secret)) == 0) && status.SecretName == c.Secret.Name && status.DigestKey != 0
	return keysWhere(own.Data, func(key string) bool {
		return asWritten || (soleWriter && slices.Equal(managersOf(c.Secret, key), []string{FieldManager}))
	})
}

// keeps reports whether the item would write the value that the Secret has under a key.
func (c Claim) keeps(key string) bool {
	wanted, isWanted := c.Data[key]
	value, exists := c.Secret.Data[key]
	return isWanted && exists && bytes.Equal(wanted, value)
}

// keysWhere returns some of the keys, in order.
func keysWhere(data Data, wanted func(key string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool { return !wanted(key) })
}

func itemOwners(secret *corev1.Secret) (names []string) {
	for _, reference := range secret.OwnerReferences {
		if IsOwnerOfKind(reference, opv1.KindOnePasswordItem) {
			names = append(names, reference.Name)
		}
	}
	return names
}

// CheckCreate keeps an item from creating a missing Secret that one of the others is about to put back under Sync.
func CheckCreate(item *opv1.OnePasswordItem, others []opv1.OnePasswordItem) error {
	missing := Claim{Item: item, Secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: item.SecretName()}}}
	for _, other := range others {
		owned := other.WritePolicy() == opv1.WritePolicySync && other.Status.SecretName == item.SecretName()
		if owned && other.Status.Ready().Reason != opv1.ReasonSecretConflict {
			return missing.anothersSecret(other.Name)
		}
	}
	return nil
}
