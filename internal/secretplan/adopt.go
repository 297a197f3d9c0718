package secretplan

import (
	"fmt"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// checkAdoption lets an item with adopt have someone else's Secret, where that changes no byte of its data.
func (c Claim) checkAdoption() error {
	for _, reference := range c.Secret.OwnerReferences {
		if IsOwnerOfKind(reference, opv1.KindOnePasswordItem) && c.other(reference.Name) != nil {
			return c.anothersSecret(reference.Name)
		}
	}
	switch differences := c.differences(); {
	case IsGenerated(c.Item):
		return c.conflict("exists and is not this item's, so it is left alone; delete it, give the workloads another %s, "+
			"or apply a OnePasswordItem of your own with spec.adopt or writePolicy: Merge", opv1.AnnotationItemName)
	case !c.Item.Spec.Adopt:
		return c.conflict("exists and is not this item's, so it is left alone; if its data is the same, take it over with spec.adopt: true. "+
			"Otherwise delete it, %s", c.otherWays())
	case len(differences) > 0 || c.Data == nil:
		return c.conflict("is not adopted, because it differs from what this item would write: %s. Correct the item, %s",
			strings.Join(differences, "; "), c.otherWays())
	}
	return nil
}

// differences describes how the Secret differs from what the item would write, by keys alone.
func (c Claim) differences() []string {
	var changed, extra, empty, missing []string
	for key, value := range c.Secret.Data {
		switch _, isWanted := c.Data[key]; {
		case c.keeps(key):
		case isWanted:
			changed = append(changed, key)
		case len(value) == 0:
			empty = append(empty, key)
		default:
			extra = append(extra, key)
		}
	}
	for key := range c.Data {
		if _, exists := c.Secret.Data[key]; !exists {
			missing = append(missing, key)
		}
	}

	var differences []string
	if c.Secret.Type != c.Type {
		differences = append(differences, fmt.Sprintf("its type is %.100s and not %.100s", c.Secret.Type, c.Type))
	}
	add := func(format string, keys []string) {
		if len(keys) > 0 {
			differences = append(differences, fmt.Sprintf(format, failure.Names(slices.Sorted(slices.Values(keys)))))
		}
	}
	add("it has other values under %s", changed)
	add("it lacks %s", missing)
	add("it also has %s", extra)
	add("it also has the empty %s, which spec.includeEmptyKeys would keep", empty)
	return differences
}
