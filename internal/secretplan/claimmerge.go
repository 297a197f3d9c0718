package secretplan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// checkMerge lets an item write its keys into a Secret that it created, or that lists it. With adopt, it may also take the place
// of External Secrets as the writer of keys that have its values already.
func (c Claim) checkMerge() error {
	owns := Owns(c.Item, &c.Secret.ObjectMeta)
	allowed := (owns && !c.holdsEarlierData()) || slices.Contains(AllowedMergers(c.Secret), c.Item.Name)
	switch {
	case allowed, owns, c.Secret.Annotations[opv1.AnnotationCreatedBy] == c.Item.Name:
	case c.Item.Spec.Adopt && HasRecordOf(c.Item, c.Secret):
	case c.Item.Spec.Adopt && isExternalSecrets(&c.Secret.ObjectMeta):
		if differing := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Data)), c.keeps); len(differing) > 0 || len(c.Data) == 0 {
			return c.conflict("is not adopted, because it does not have this item's values under %s; correct the item, "+
				"or let it write them with: %s", failure.Names(differing), c.allowMerge())
		}
	default:
		return c.conflict("does not allow this item to merge keys into it; set another spec.secretName, or allow that with: %s", c.allowMerge())
	}
	if c.Item.Type != "" && c.Secret.Type != c.Type {
		return c.conflict("has the type %.100s, which a merge does not change; remove the item's type, or set another spec.secretName", c.Secret.Type)
	}

	parts, own := Parts(c.Secret), c.ownKeys()
	added := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Data)), func(key string) bool { return slices.Contains(own, key) })
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		both := slices.DeleteFunc(slices.Clone(added), func(key string) bool { return !slices.Contains(parts[name].Keys, key) })
		if len(both) > 0 && c.stillWrites(name) {
			return c.conflict("has the keys %s from OnePasswordItem %q; keep each key in one of the two items, for example with a prefix, "+
				"or set another spec.secretName", failure.Names(both), name)
		}
	}
	// Having created the Secret is no licence to overwrite what others have put there since.
	overwritten := slices.DeleteFunc(added, func(key string) bool {
		_, exists := c.Secret.Data[key]
		return allowed || !exists || c.keeps(key)
	})
	if len(overwritten) > 0 {
		return c.conflict("holds values that this item did not write, under %s; leave those keys out, set another spec.secretName, "+
			"or let the item overwrite them with: %s", failure.Names(overwritten), c.allowMerge())
	}
	return nil
}

// CheckCreate keeps an item from creating a missing Secret that one of the others is about to put back under Sync.
func CheckCreate(item *opv1.OnePasswordItem, others []opv1.OnePasswordItem) error {
	for _, other := range others {
		if other.WritePolicy() == opv1.WritePolicySync && other.Status.SecretName == item.SecretName() && other.Status.Ready().Reason != opv1.ReasonSecretConflict {
			return Claim{Item: item, Secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: item.SecretName()}}}.anothersSecret(other.Name)
		}
	}
	return nil
}

// Peers returns the names of those of some items that merge.
func Peers(others []opv1.OnePasswordItem) []string {
	var names []string
	for _, other := range others {
		if other.WritePolicy() == opv1.WritePolicyMerge {
			names = append(names, other.Name)
		}
	}
	return names
}
