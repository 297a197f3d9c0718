package onepassword

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// Index finds a vault's items by ID or title.
type Index struct {
	summaries []Summary
	byID      map[string]int32
	byTitle   map[string][]int32
	// only hides the other items from lookups, selections and suggestions.
	only *Titles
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
		title := looseKey(s.Title)
		index.byTitle[title] = append(index.byTitle[title], index.byID[s.ID])
	}
	return index
}

// Only returns the index as it is for a namespace that may read only some titles.
func (x *Index) Only(titles Titles) *Index {
	view := *x
	view.only = &titles
	return &view
}

func (x *Index) shows(s Summary) bool { return x.only == nil || x.only.Has(s.Title) }

// titled returns the positions of the items whose title matches at some Precision. Those are all shown, or all hidden.
func (x *Index) titled(name string) []int32 {
	if x.only != nil && !x.only.Has(name) {
		return nil
	}
	return x.byTitle[looseKey(name)]
}

// Hides reports whether the vault has an item with this ID and a selection's tags, which the index does not show.
func (x *Index) Hides(id string, selection *Selection) bool {
	at, listed := x.byID[id]
	return listed && !x.shows(x.summaries[at]) && (selection == nil || selection.Matches(x.summaries[at].Tags))
}

// HidesAny reports whether the vault has an item with a selection's tags, which the index does not show.
func (x *Index) HidesAny(selection Selection) bool {
	return slices.ContainsFunc(x.summaries, func(s Summary) bool { return !x.shows(s) && selection.Matches(s.Tags) })
}

// Get returns the item with this ID.
func (x *Index) Get(id string) (Summary, bool) {
	if i, ok := x.byID[id]; ok && x.shows(x.summaries[i]) {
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

// Newest returns when the newest item was created.
func (x *Index) Newest() (newest time.Time) {
	for _, s := range x.summaries {
		if s.CreatedAt.After(newest) {
			newest = s.CreatedAt
		}
	}
	return newest
}

// Find tries the ID, and then the title at each Precision. The oldest match wins, with a warning if there
// were several.
func (x *Index) Find(name string) (summary Summary, warning string, found bool) {
	if summary, found = x.Get(name); found {
		return summary, "", true
	}
	positions := x.titled(name)
	if len(positions) == 1 && x.summaries[positions[0]].Title == name {
		return x.summaries[positions[0]], "", true
	}
	var candidates []Summary
	for _, i := range positions {
		candidates = append(candidates, x.summaries[i])
	}
	matches := bestMatches(candidates, func(s Summary) string { return s.Title }, name, Precisions)
	if len(matches) == 0 {
		summary, found = x.Get(Normalize(name))
		return summary, "", found
	}
	summary = slices.MinFunc(matches, func(a, b Summary) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	if len(matches) > 1 {
		warning = fmt.Sprintf("%d items are titled %q, so the oldest (%s) is used; name one by its ID", len(matches), name, summary.ID)
	}
	return summary, warning, true
}

// Tagged returns an index of those items with a title that have a tag.
func (x *Index) Tagged(title, tag string) *Index {
	var tagged []Summary
	for _, at := range x.titled(title) {
		if x.summaries[at].Tags.Has(tag) {
			tagged = append(tagged, x.summaries[at])
		}
	}
	return NewIndex(tagged)
}

// Without returns an index that lacks one item.
func (x *Index) Without(id string) *Index {
	return NewIndex(slices.DeleteFunc(slices.Clone(x.summaries), func(s Summary) bool { return s.ID == id || !x.shows(s) }))
}

// NotFound is ItemNotFound with the nearest title, if one is near. It searches all titles.
func (x *Index) NotFound(ref ItemRef) *failure.Error {
	return itemNotFound(ref, suggestion(ref.Item, func(yield func(key, title string) bool) {
		for key, at := range x.byTitle {
			if x.shows(x.summaries[at[0]]) && !yield(key, x.summaries[at[0]].Title) {
				return
			}
		}
	}))
}

// ItemNotFound is the failure for an item that its vault does not hold.
func ItemNotFound(ref ItemRef) *failure.Error { return itemNotFound(ref, "") }

func itemNotFound(ref ItemRef, suggestion string) *failure.Error {
	return failure.New(opv1.ReasonItemNotFound,
		"vault %q has no item %q%s; check the title, or create or restore the item in 1Password", ref.Vault, ref.Item, suggestion)
}

// NamedBy reports whether a path names this item, by IDs or titles.
func (i *Item) NamedBy(ref ItemRef) bool {
	return (ref.Vault == i.VaultID || looseKey(ref.Vault) == looseKey(i.VaultName)) &&
		(ref.Item == i.ID || looseKey(ref.Item) == looseKey(i.Title))
}

// IsEmpty reports whether the item has no value and no file.
func (i *Item) IsEmpty() bool {
	return len(i.Files) == 0 && !slices.ContainsFunc(i.Fields, func(f Field) bool { return f.Value != "" })
}

// FileTooLarge is the failure for a file that no Secret can hold.
func FileTooLarge(item *Item, file File) *failure.Error {
	return failure.New(opv1.ReasonInvalidSecret,
		"file %q of item %q is larger than the 1 MiB that a Secret can hold; remove it, or pick other keys with spec.data",
		file.Name, item.Title)
}

// OlderVersion is the failure for an item that Connect serves in an older version than was read before.
func OlderVersion(item *Item, known int64) *failure.Error {
	f := failure.New(opv1.ReasonConnectUnavailable, "Connect serves version %d of item %q, which had reached version %d; "+
		"check that every Connect pod syncs with 1Password, or accept the older version by giving the annotation %s a new value",
		item.Version, item.Title, known, opv1.AnnotationRefresh)
	f.OlderVersion = true
	return f
}
