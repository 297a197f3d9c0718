package ownership

import (
	"maps"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secret/merged"
)

// checkMerge lets an item write its keys into a Secret that it created, or that lists it.
func (c Claim) checkMerge() error {
	allowed := Owns(c.Item, &c.Secret.ObjectMeta) || slices.Contains(merged.Allowed(c.Secret), c.Item.Name)
	switch {
	case !allowed && c.Secret.Annotations[opv1.AnnotationCreatedBy] != c.Item.Name:
		return c.conflict("does not allow this item to merge keys into it; set another spec.secretName, or allow that with: %s", c.allowMerge())
	case c.Item.Type != "" && c.Secret.Type != c.Type:
		return c.conflict("has the type %.100s, which a merge does not change; remove the item's type, or set another spec.secretName", c.Secret.Type)
	}

	parts := merged.Parts(c.Secret)
	added := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Data)), func(key string) bool { return slices.Contains(parts[c.Item.Name].Keys, key) })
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
		return allowed || c.Untouched || !exists || c.keeps(key)
	})
	if len(overwritten) > 0 {
		return c.conflict("holds values that this item did not write, under %s; leave those keys out, set another spec.secretName, "+
			"or let the item overwrite them with: %s", failure.Names(overwritten), c.allowMerge())
	}
	return nil
}
