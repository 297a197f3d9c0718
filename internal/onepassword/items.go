package onepassword

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// Index finds a vault's items by ID or title.
type Index struct {
	// summaries are ordered by ID, and titles by key. That takes half the memory of maps.
	summaries []Summary
	titles    []titleEntry
	// only hides the other items from lookups, selections and suggestions.
	only *Titles
}

// titleEntry has an item under the looseKey of its title.
type titleEntry struct {
	key string
	*Summary
}

// NewIndex indexes a vault's item list.
func NewIndex(summaries []Summary) *Index {
	x := &Index{summaries: slices.Clone(summaries), titles: make([]titleEntry, len(summaries))}
	slices.SortFunc(x.summaries, func(a, b Summary) int {
		// Of an item that is listed twice, the newer version is found.
		return cmp.Or(strings.Compare(a.ID, b.ID), cmp.Compare(b.Version, a.Version))
	})
	for i, s := range x.summaries {
		x.titles[i] = titleEntry{looseKey(s.Title), &x.summaries[i]}
	}
	slices.SortFunc(x.titles, func(a, b titleEntry) int { return strings.Compare(a.key, b.key) })
	return x
}

func (x *Index) byID(id string) (Summary, bool) {
	at, listed := slices.BinarySearchFunc(x.summaries, id, func(s Summary, id string) int { return strings.Compare(s.ID, id) })
	if !listed {
		return Summary{}, false
	}
	return x.summaries[at], true
}

// Only returns the index as it is for a namespace that may read only some titles.
func (x *Index) Only(titles Titles) *Index {
	view := *x
	view.only = &titles
	return &view
}

func (x *Index) shows(s Summary) bool { return x.only == nil || x.only.Has(s.Title) }

// titled returns the items whose title matches at some Precision. Those are all shown, or all hidden.
func (x *Index) titled(name string) (items []Summary) {
	if x.only != nil && !x.only.Has(name) {
		return nil
	}
	key := looseKey(name)
	at, _ := slices.BinarySearchFunc(x.titles, key, func(e titleEntry, key string) int { return strings.Compare(e.key, key) })
	for ; at < len(x.titles) && x.titles[at].key == key; at++ {
		items = append(items, *x.titles[at].Summary)
	}
	return items
}

// Hides reports whether the vault has an item with this ID and a selection's tags, which the index does not show.
func (x *Index) Hides(id string, selection *Selection) bool {
	item, listed := x.byID(id)
	return listed && !x.shows(item) && (selection == nil || selection.Matches(item.Tags))
}

// HidesAny reports whether the vault has an item with a selection's tags, which the index does not show.
func (x *Index) HidesAny(selection Selection) bool {
	return slices.ContainsFunc(x.summaries, func(s Summary) bool { return !x.shows(s) && selection.Matches(s.Tags) })
}

// Get returns the item with this ID.
func (x *Index) Get(id string) (Summary, bool) {
	if item, listed := x.byID(id); listed && x.shows(item) {
		return item, true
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
	candidates := x.titled(name)
	if len(candidates) == 1 && candidates[0].Title == name {
		return candidates[0], "", true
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
	return NewIndex(slices.DeleteFunc(x.titled(title), func(s Summary) bool { return !s.Tags.Has(tag) }))
}

// Without returns an index that lacks one item.
func (x *Index) Without(id string) *Index {
	return NewIndex(slices.DeleteFunc(slices.Clone(x.summaries), func(s Summary) bool { return s.ID == id || !x.shows(s) }))
}

// NotFound is ItemNotFound with the nearest title, if one is near. It searches all titles.
func (x *Index) NotFound(ref ItemRef) *failure.Error {
	return itemNotFound(ref, suggestion(ref.Item, func(yield func(key, title string) bool) {
		for _, e := range x.titles {
			if x.shows(*e.Summary) && !yield(e.key, e.Title) {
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
