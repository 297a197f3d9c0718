package pushplan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
)

// The functions in this file decide which item a push writes to.

// AtPath returns the ID of the item at the push's path, or "". Of several with the title, one with the push's tag wins.
func (w Wanted) AtPath(ref onepassword.ItemRef, index *onepassword.Index) (id string, tagged bool) {
	if summary, isID := index.Get(ref.Item); isID {
		return summary.ID, summary.Tags.Has(Tag(w.push))
	}
	if summary, _, found := index.Tagged(ref.Item, Tag(w.push)).Find(ref.Item); found {
		return summary.ID, true
	}
	summary, _, _ := index.Find(ref.Item)
	return summary.ID, false
}

// ByTag returns the ID of the item for a new push that generates values, and whose path leads to no item with its tag. Its
// item may have been retitled, so one of the vault's tagged items wins. That may also be another cluster's, so a push that
// copies a Secret as well does not take it. atPath may be empty.
func (w Wanted) ByTag(ref onepassword.ItemRef, atPath string, candidates []*onepassword.Item) (string, error) {
	var id string
	var titles []string
	for _, item := range candidates {
		if w.hasTag(item) {
			id, titles = item.ID, append(titles, item.Title)
		}
	}
	if len(titles) > 1 || (len(titles) == 1 && atPath != id && (atPath != "" || w.push.Spec.SecretName != "")) {
		return "", conflict("it is not clear which item is this push's: its tag %s is on %s, and not on an item %q; "+
			"set spec.itemPath to the right one, or remove the tag from the others in 1Password", Tag(w.push), failure.Names(titles), ref.Item)
	}
	return cmp.Or(id, atPath), nil
}

// CheckTitle fails if readers of the push's path may get another item than the push's own. Its note is for an item
// that the path no longer leads to.
func (w Wanted) CheckTitle(ref onepassword.ItemRef, index *onepassword.Index, own *onepassword.Item) (note string, _ *failure.Error) {
	other, _, found := index.Find(ref.Item)
	if !found {
		return fmt.Sprintf("it is now titled %q, so readers of spec.itemPath do not find it", own.Title), nil
	}
	if other.ID == own.ID {
		other, _, found = index.Tagged(ref.Item, Tag(w.push)).Without(own.ID).Find(ref.Item)
	}
	if !found {
		return "", nil
	}
	return "", conflict("another item (%s) has the title %q, so readers may get it in place of this push's item (%s); "+
		"archive the one that is not in use in 1Password. If that is this push's, then run: %s", other.ID, other.Title, own.ID, w.RefreshCommand())
}

// Holding is a Secret that holds values from a 1Password item.
type Holding struct{ Secret, ItemID string }

// MayHoldGenerated returns the Secrets' items that could be a former item of the push. Their records have only IDs,
// so that is each item of the vault, unless the Secret's OnePasswordItem is known to read other paths.
func (w Wanted) MayHoldGenerated(ref onepassword.ItemRef, vaultID string, secrets []corev1.Secret, find func(name string) *opv1.OnePasswordItem) []Holding {
	var found []Holding
	for i := range secrets {
		secret := &secrets[i]
		for name, written := range secretplan.RecordsOf(secret) {
			inVault := slices.DeleteFunc(written.Versions, func(v opv1.ItemVersion) bool { return v.VaultID != vaultID })
			if len(inVault) == 0 || w.readsElsewhere(find(name), ref) {
				continue
			}
			for _, version := range inVault {
				found = append(found, Holding{Secret: secret.Name, ItemID: version.ItemID})
			}
		}
	}
	return found
}

// AnyHolds reports whether one of some Secrets holds values from an item.
func AnyHolds(secrets []corev1.Secret, item *onepassword.Item) bool {
	for i := range secrets {
		for _, written := range secretplan.RecordsOf(&secrets[i]) {
			if written.Holds(item) {
				return true
			}
		}
	}
	return false
}

// readsElsewhere reports whether a OnePasswordItem exists, and would not read the item that the push creates.
func (w Wanted) readsElsewhere(item *opv1.OnePasswordItem, ref onepassword.ItemRef) bool {
	if item == nil {
		return false
	}
	plan, err := render.NewPlan(item, false)
	tags := onepassword.NewTagSet(w.tags())
	return err == nil &&
		!slices.ContainsFunc(plan.Paths(), func(path onepassword.ItemRef) bool { return path.Key().Item == ref.Key().Item }) &&
		!slices.ContainsFunc(plan.Selections(), func(s onepassword.Selection) bool { return s.Matches(tags) })
}
