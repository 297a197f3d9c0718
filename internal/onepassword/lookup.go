package onepassword

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// AllowList holds the names and IDs of the vaults that may be read. An empty one allows all.
type AllowList []string

// Allows reports whether the vault may be read.
func (a AllowList) Allows(v Vault) bool {
	return len(a) == 0 || slices.ContainsFunc(a, func(s string) bool { return s == v.ID || strings.EqualFold(s, v.Name) })
}

// FindVault tries the name, in any case, and then the ID. The oldest allowed match wins, with a warning
// if there were several.
func FindVault(vaults []Vault, allowed AllowList, name string) (vault Vault, warning string, err *failure.Error) {
	var byName, byID []Vault
	forbidden := false
	for _, v := range vaults {
		named := strings.EqualFold(v.Name, name)
		switch {
		case !named && v.ID != name:
		case !allowed.Allows(v):
			forbidden = true
		case named:
			byName = append(byName, v)
		default:
			byID = append(byID, v)
		}
	}
	switch {
	case len(byName) > 0:
		vault = slices.MinFunc(byName, func(a, b Vault) int {
			return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
		})
		if len(byName) > 1 {
			warning = fmt.Sprintf("%d vaults are named %q, so the oldest (%s) is used; name one by its ID", len(byName), name, vault.ID)
		}
		return vault, warning, nil
	case len(byID) > 0:
		return byID[0], "", nil
	case forbidden:
		return Vault{}, "", failure.New(opv1.ReasonVaultNotAllowed,
			"vault %q is not among the SecretsCluster's spec.vaults; add it there, or use another vault", name)
	}
	return Vault{}, "", failure.New(opv1.ReasonVaultNotFound,
		"the token sees no vault %q; check the name, and give the Connect server and the token access to it", name)
}

// Index finds a vault's items by ID or title.
type Index struct {
	summaries []Summary
	byID      map[string]int32
	byTitle   map[string][]int32
}

// NewIndex indexes a vault's item list.
func NewIndex(summaries []Summary) *Index {
	index := &Index{
		summaries: summaries,
		byID:      make(map[string]int32, len(summaries)),
		byTitle:   make(map[string][]int32, len(summaries)),
	}
	for i, s := range summaries {
		index.byID[s.ID] = int32(i)
		title := fold(s.Title)
		index.byTitle[title] = append(index.byTitle[title], index.byID[s.ID])
	}
	return index
}

func fold(s string) string { return strings.ToLower(strings.ToUpper(s)) }

// Get returns the item with this ID.
func (x *Index) Get(id string) (Summary, bool) {
	if i, ok := x.byID[id]; ok {
		return x.summaries[i], true
	}
	return Summary{}, false
}

// Same reports whether two lists hold the same items in the same versions.
func (x *Index) Same(other *Index) bool {
	return len(x.summaries) == len(other.summaries) && !slices.ContainsFunc(x.summaries, func(s Summary) bool {
		o, ok := other.Get(s.ID)
		return !ok || o.Version != s.Version || !o.UpdatedAt.Equal(s.UpdatedAt)
	})
}

// Shared reports whether several items have this title, in any case.
func (x *Index) Shared(title string) bool { return len(x.byTitle[fold(title)]) > 1 }

// Find tries the ID, the exact title, and the title in any case. The oldest match wins, with a warning if
// there were several.
func (x *Index) Find(name string) (summary Summary, warning string, found bool) {
	if summary, found = x.Get(name); found {
		return summary, "", true
	}
	var exact, matches []Summary
	for _, i := range x.byTitle[fold(name)] {
		matches = append(matches, x.summaries[i])
		if x.summaries[i].Title == name {
			exact = append(exact, x.summaries[i])
		}
	}
	if len(exact) > 0 {
		matches = exact
	}
	if len(matches) == 0 {
		return Summary{}, "", false
	}
	summary = slices.MinFunc(matches, func(a, b Summary) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	if len(matches) > 1 {
		warning = fmt.Sprintf("%d items are titled %q, so the oldest (%s) is used; name one by its ID", len(matches), name, summary.ID)
	}
	return summary, warning, true
}

// ItemNotFound is the failure for an item that its vault does not hold.
func ItemNotFound(ref ItemRef) *failure.Error {
	return failure.New(opv1.ReasonItemNotFound,
		"vault %q has no item %q; check the title, or create or restore the item in 1Password", ref.Vault, ref.Item)
}

// NamedBy reports whether a path names this item, by IDs or titles.
func (i *Item) NamedBy(ref ItemRef) bool {
	return (ref.Vault == i.VaultID || strings.EqualFold(ref.Vault, i.VaultName)) &&
		(ref.Item == i.ID || strings.EqualFold(ref.Item, i.Title))
}

// FileTooLarge is the failure for a file that no Secret can hold.
func FileTooLarge(item *Item, file File) *failure.Error {
	return failure.New(opv1.ReasonInvalidSecret,
		"file %q of item %q is larger than the 1 MiB that a Secret can hold; remove it, or pick other keys with spec.data",
		file.Name, item.Title)
}
